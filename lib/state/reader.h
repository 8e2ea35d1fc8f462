/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads JSON of any size as a stream, with one value at a time in memory. It only finds where
 * values end: xdpb_json_parse() checks each, so one that is damaged need not cost those after it.
 */
#ifndef XDPB_STATE_READER_H
#define XDPB_STATE_READER_H

#include <stdio.h>

#include "runtime/choices.h"

/* Calls fail with EINVAL where the file is damaged or cannot be read, and with ENOMEM. */
struct xdpb_reader {
	FILE *in;
	char *text; /* the last value, followed by a NUL */
	size_t length;
	size_t capacity;
	size_t line;
};

/* Errors: those of open(2). Close it whatever happens. */
int xdpb_reader_open(struct xdpb_reader *reader, const char *path);
void xdpb_reader_close(struct xdpb_reader *reader);

/* Steps into the list or the object that comes next, whose first character is `opening`. */
int xdpb_reader_enter(struct xdpb_reader *reader, char opening);

/* 1 with the next member's name, whose value is then next; 0 past the object's end. */
int xdpb_reader_member(struct xdpb_reader *reader, char name[XDPB_NAME_SIZE]);

/* 1 with the list's next item in `text`; 0 past its end. */
int xdpb_reader_item(struct xdpb_reader *reader);

/* Reads a member's value into `text`. */
int xdpb_reader_value(struct xdpb_reader *reader);

/* Fails unless nothing follows. */
int xdpb_reader_finish(struct xdpb_reader *reader);

#endif
