/* SPDX-License-Identifier: BSD-3-Clause */
/* Exit statuses, and messages on standard error. Messages are escaped, so any text may go in. */
#ifndef XDPBURST_APP_MESSAGE_H
#define XDPBURST_APP_MESSAGE_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

enum status {
	STATUS_OK = 0,
	STATUS_NO = 1,      /* The program is refused, or results differ. */
	STATUS_USAGE = 2,   /* Wrong usage, bad input, or an output that cannot be written. */
	STATUS_MACHINE = 3, /* The machine cannot do it. */
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Each prints one line; the format has no newline. */
void message_print(const char *label, const char *format, ...) PRINTF_LIKE(2);
#define message_error(...) message_print("", __VA_ARGS__)
#define message_warning(...) message_print("warning: ", __VA_ARGS__)
#define message_notice(...) message_print("note: ", __VA_ARGS__)

/* Prints an error and yields `status`: `return FAIL(STATUS_USAGE, "%s: ...", path);` */
#define FAIL(status, ...) (message_error(__VA_ARGS__), (status))

/* The same with xdpb_last_error() as the message. */
#define FAIL_LIBRARY(status) FAIL(status, "%s", xdpb_last_error())

/* Says so, and ends the process with STATUS_MACHINE. */
_Noreturn void out_of_memory(void);

static inline void *
must(void *allocation)
{
	if (allocation == NULL)
		out_of_memory();
	return allocation;
}

/* Strings for the caller to free(). escape_string() applies xdpb_text_escape(). */
char *format_string(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *vformat_string(const char *format, va_list args)
	__attribute__((format(printf, 1, 0), returns_nonnull));
char *escape_string(const char *text, size_t length) __attribute__((returns_nonnull));

/* Takes over `list`, which is NULL at first, and returns it with one more word. */
char *join_string(char *list, const char *separator, const char *word);

/* The ending of a noun that follows `count`. */
static inline const char *
plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
