/* SPDX-License-Identifier: BSD-3-Clause */
/* One entry of a map file. Messages leave out the file, the map and the entry's number. */
#ifndef XDPB_MAPFILE_ENTRY_H
#define XDPB_MAPFILE_ENTRY_H

#include "mapfile/encode.h"
#include "mapfile/shape.h"

/* An unknown member is an error, so that later versions can give it a meaning. */
enum xdpb_field {
	XDPB_FIELD_KEY,
	XDPB_FIELD_VALUE,
	XDPB_FIELD_VALUES,
	XDPB_FIELD_FORMATTED,
	XDPB_FIELD_MAX_ENTRIES,
	XDPB_FIELD_BLOOM,
	XDPB_FIELD_PADDING,
	XDPB_FIELD_TIMER,
	XDPB_FIELD_COMMENT,
	XDPB_FIELD_COUNT,
};

struct xdpb_entry {
	struct xdpb_json fields[XDPB_FIELD_COUNT];
};

/* Finds the members. Those of "formatted" stand in for a key or a value that is missing. */
int xdpb_entry_split(struct xdpb_json object, struct xdpb_entry *entry);

/* Raises `*cpus` past every CPU in "values". */
int xdpb_entry_count_cpus(const struct xdpb_entry *entry, uint32_t *cpus);

/*
 * The value, where it names a program or a map. An id means little to another build of the object,
 * so the formatted value comes before raw bytes here.
 */
struct xdpb_json xdpb_entry_named_value(const struct xdpb_entry *entry);

/* Whether this is how bpftool shows an empty slot. */
bool xdpb_entry_is_vacant(const struct xdpb_entry *entry, const struct xdpb_shape *shape);

/* Fills shape->key_bytes. */
int xdpb_entry_encode_key(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                          const struct xdpb_shape *shape);

/* Fills shape->key_bytes and shape->value_bytes. */
int xdpb_entry_encode(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                      const struct xdpb_shape *shape);

/* Checks an entry with a piece of a Bloom filter's bits and, if `storing`, adds them. */
int xdpb_bloom_apply_piece(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                           const struct xdpb_shape *shape, bool storing);

static inline bool
xdpb_entry_has(const struct xdpb_entry *entry, enum xdpb_field field)
{
	return entry->fields[field].start != NULL;
}

#endif
