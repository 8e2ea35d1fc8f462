/* SPDX-License-Identifier: BSD-3-Clause */
/* From bytes to JSON that reads back as the same bytes. The caller holds the stream's lock. */
#ifndef XDPB_MAPFILE_FORMAT_H
#define XDPB_MAPFILE_FORMAT_H

#include <stdio.h>

#include "mapfile/json.h"
#include "object/layout.h"

struct xdpb_object;

struct xdpb_writer {
	FILE *out;
	const struct xdpb_object *object;
};

static inline void
xdpb_write(const struct xdpb_writer *writer, const char *text)
{
	fputs_unlocked(text, writer->out);
}

void xdpb_write_number(FILE *out, uint64_t number);

/* A string, whatever bytes the name holds. xdpb_name_matches() knows it again. */
void xdpb_write_name(FILE *out, const char *name);

/* Any bytes as a string, through xdpb_text_escape(). Past 2,048 of them it may be cut. */
void xdpb_write_escaped(FILE *out, const char *text, size_t length);

/* A name without quotes, for text. */
void xdpb_write_bare_name(FILE *out, const char *name);

/* A value as it was written, but on one line. */
void xdpb_write_json(FILE *out, struct xdpb_json value);

/* Two hexadecimal digits for each byte, without quotes. */
void xdpb_write_hex(FILE *out, const void *bytes, size_t size);

void xdpb_write_raw(FILE *out, const uint8_t *bytes, size_t size);
void xdpb_write_typed(const struct xdpb_writer *writer, const struct xdpb_layout *layout,
                      const uint8_t *bytes);

#endif
