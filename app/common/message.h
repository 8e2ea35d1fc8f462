/* SPDX-License-Identifier: BSD-3-Clause */
/* Exit statuses, and messages on standard error. Messages are escaped, so any text may go in. */
#ifndef XDPBURST_APP_MESSAGE_H
#define XDPBURST_APP_MESSAGE_H

enum status {
	STATUS_OK = 0,
	STATUS_NO = 1,      /* The program is refused, or results differ. */
	STATUS_USAGE = 2,   /* Wrong usage, bad input, or an output that cannot be written. */
	STATUS_MACHINE = 3, /* The machine cannot do it. */
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Each prints one line; the format has no newline. */
void message_error(const char *format, ...) PRINTF_LIKE(1);
void message_warning(const char *format, ...) PRINTF_LIKE(1);
void message_notice(const char *format, ...) PRINTF_LIKE(1);

/* Prints an error and yields `status`: `return FAIL(STATUS_USAGE, "%s: ...", path);` */
#define FAIL(status, ...) (message_error(__VA_ARGS__), (status))

/* The same with xdpb_last_error() as the message. */
#define FAIL_LIBRARY(status) FAIL(status, "%s", xdpb_last_error())

/* Returns `allocation`, or ends the process with STATUS_MACHINE if it is NULL. */
void *must(void *allocation) __attribute__((returns_nonnull));

/* A string for the caller to free(). */
char *format_string(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

#endif
