/* SPDX-License-Identifier: BSD-3-Clause */
/* The entries of a map, in a form that is the same for both sides. */
#ifndef XDPBURST_APP_TRIAL_CONTENTS_H
#define XDPBURST_APP_TRIAL_CONTENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <xdpburst_internal.h>

#include "message.h"

enum map_kind {
	KIND_UNKNOWN,
	KIND_ARRAY, /* Slots that are all zero are left out. */
	KIND_HASH,  /* Or a trie. */
	KIND_LRU,
	KIND_QUEUE, /* Queues and stacks are listed oldest first. */
	KIND_STACK,
	KIND_BLOOM,
	KIND_RING,
	KIND_PERF,
	/* Programs cannot change the rest. */
	KIND_PROGRAMS,
	KIND_MAPS,
	KIND_DEVICES,
	KIND_CPUS,
	KIND_SOCKETS,
};

struct map_shape {
	struct xdpb_map *map;
	struct xdpb_map_info info;
	enum map_kind kind;
	uint32_t slots;      /* The CPUs that a value has here; 0 unless the map is per-CPU. */
	uint32_t slot_size;  /* The map's value size, rounded up to 8. */
	uint32_t value_size; /* With all slots. */
};

/* Zero all but `shape` to start. */
struct contents {
	const struct map_shape *shape;
	uint8_t *keys;
	uint8_t *values;
	size_t count;
	size_t capacity;
};

/* Per-CPU values are cut to the first `cpus` slots. */
struct map_shape map_shape_of(struct xdpb_map *map, uint32_t cpus);

/* Whether programs can change the map, and its entries can be listed. */
bool map_has_results(const struct map_shape *shape);

/* The id of the program that `value` names, or 0. */
uint32_t map_value_program(const struct map_shape *shape, const void *value);

bool is_all_zero(const void *bytes, size_t length);

/* Cuts a per-CPU value to the shape's slots. */
void contents_add(struct contents *contents, const void *key, const void *value);

/* Adds the entries of this side's map, which keeps them. */
enum status contents_read(struct contents *contents);

/* A Bloom filter cannot list its values, so they are taken from the map file that filled it. */
enum status contents_read_file(struct contents *contents, const struct xdpb_object *object,
                               const char *path);

void contents_reverse(struct contents *contents);

uint64_t contents_digest(const struct contents *contents);

void contents_free(struct contents *contents);

static inline const uint8_t *
contents_key(const struct contents *contents, size_t index)
{
	return contents->keys + index * contents->shape->info.key_size;
}

static inline const uint8_t *
contents_value(const struct contents *contents, size_t index)
{
	return contents->values + index * contents->shape->value_size;
}

#endif
