/* SPDX-License-Identifier: BSD-3-Clause */
/* The variables that an entry for a data section names. */
#ifndef XDPB_MAPFILE_SECTION_H
#define XDPB_MAPFILE_SECTION_H

#include "mapfile/entry.h"

static inline bool
xdpb_shape_is_section(const struct xdpb_shape *shape)
{
	return shape->value != NULL && shape->value->kind == XDPB_LAYOUT_SECTION;
}

/* Whether the variable is as the object has it, in `bytes` of the whole section. */
bool xdpb_section_is_initial(const struct xdpb_shape *shape, const struct xdpb_member *variable,
                             const uint8_t *bytes);

/* Whether the entry gives the whole section as raw bytes. */
bool xdpb_section_is_raw(const struct xdpb_entry *entry);

/*
 * `variable` is NULL if the section has none of that name. `given` is absent if the entry is raw.
 */
typedef int (*xdpb_variable_fn)(void *context, const char *name, const struct xdpb_member *variable,
                                struct xdpb_json given);

/* Visits the variables that the entry names, or all if it is raw, until that fails. */
int xdpb_section_walk(const struct xdpb_shape *shape, const struct xdpb_entry *entry,
                      xdpb_variable_fn visit, void *context);

/*
 * Stores the entry in the shape's buffers. Only the variables that it names are written, so that
 * what running programs write to the others is not lost.
 */
int xdpb_section_store(const struct xdpb_shape *shape, const struct xdpb_entry *entry);

#endif
