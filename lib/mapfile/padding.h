/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bytes of a data section that no member has. Programs can see them, as when a global is a key,
 * but the typed form leaves them out. So an entry may have
 *
 *     "padding": {VARIABLE: RAW BYTES, ..., SECTION: RAW BYTES}
 *
 * for those within each variable, and those between the variables.
 */
#ifndef XDPB_MAPFILE_PADDING_H
#define XDPB_MAPFILE_PADDING_H

#include "mapfile/entry.h"
#include "mapfile/format.h"

/* Writes a comma and that member, unless the typed form reads back as `value`. Errors: ENOMEM. */
int xdpb_padding_write(const struct xdpb_writer *writer, const struct xdpb_shape *shape,
                       const uint8_t *value);

/* Adds it to shape->value_bytes, except where a variable is gone or has another size. */
int xdpb_padding_encode(struct xdpb_encoder *encoder, const struct xdpb_shape *shape,
                        struct xdpb_json padding);

#endif
