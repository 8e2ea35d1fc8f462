/* SPDX-License-Identifier: BSD-3-Clause */
/* What a map type implements. Private to this directory. */
#ifndef XDPB_MAP_TYPE_H
#define XDPB_MAP_TYPE_H

#include <errno.h>

#include "map/bytes.h"
#include "map/map.h"

/* The kernel's limit on one allocation, from which its limits on keys and values follow. */
#define XDPB_KMALLOC_MAX (UINT32_C(4) << 20)

/* Element operations return 0 or -errno and set no message. One that is NULL is refused. */
struct xdpb_map_ops {
	size_t size; /* of the type's structure, which begins with struct xdpb_map */
	/* Optional: the creation checks that the type's row cannot express. Sets the message. */
	int (*check)(const struct xdpb_map_def *def);
	/* Gets the storage, and sets `lookup` and `update` if programs have them. */
	int (*init)(struct xdpb_map *map);
	void (*release)(struct xdpb_map *map); /* optional; also after a failed init */

	/* For programs and the control plane. */
	int (*remove)(struct xdpb_map *map, const void *key);
	int (*push)(struct xdpb_map *map, const void *value, uint64_t flags);
	int (*pop)(struct xdpb_map *map, void *value);
	int (*peek)(struct xdpb_map *map, void *value);

	/* For programs. */
	void *(*next_value)(struct xdpb_map *map, void *cursor, uint32_t cpu);
	const void *(*cursor_key)(const struct xdpb_map *map, const void *cursor);
	uint64_t (*count)(const struct xdpb_map *map);
	/* For types that prefetch: the bytes that one worker's lookups of all keys would touch. */
	uint64_t (*footprint)(const struct xdpb_map *map);
	bool (*owns)(const struct xdpb_map *map, const void *address, size_t size);

	/* For the control plane, which holds control_lock around those that write. */
	int (*read)(struct xdpb_map *map, const void *key, void *value, uint64_t flags);
	int (*write)(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
	             const void *referent);
	int (*take)(struct xdpb_map *map, const void *key, void *value, uint64_t flags);
	int (*next_key)(struct xdpb_map *map, const void *key, void *next_key);
	/* See xdpb_map_scan(). `read_exact` is for types whose `read` also matches other keys. */
	int (*scan)(struct xdpb_map *map, uint32_t *position, void *key);
	int (*read_exact)(struct xdpb_map *map, const void *key, void *value);
	struct xdpb_map_usage (*usage)(const struct xdpb_map *map);
	const uint64_t *(*slot_words)(const struct xdpb_map *map);
	int refusal; /* the errno for a missing remove or next_key; ENOTSUPP if 0 */
};

struct xdpb_size_range {
	uint32_t min;
	uint32_t max;
};

struct xdpb_map_type {
	const struct xdpb_map_ops *ops;
	uint32_t flags; /* the BPF_F_ values that creation accepts */
	uint32_t traits;
	struct xdpb_size_range key;
	struct xdpb_size_range value;
};

extern const struct xdpb_map_ops xdpb_array_ops;
extern const struct xdpb_map_ops xdpb_bloom_ops;
extern const struct xdpb_map_ops xdpb_cpumap_ops;
extern const struct xdpb_map_ops xdpb_devmap_hash_ops;
extern const struct xdpb_map_ops xdpb_devmap_ops;
extern const struct xdpb_map_ops xdpb_hash_of_maps_ops;
extern const struct xdpb_map_ops xdpb_hash_ops;
extern const struct xdpb_map_ops xdpb_lpm_ops;
extern const struct xdpb_map_ops xdpb_perf_array_ops;
extern const struct xdpb_map_ops xdpb_queue_ops;
extern const struct xdpb_map_ops xdpb_reference_array_ops;
extern const struct xdpb_map_ops xdpb_ringbuf_ops;
extern const struct xdpb_map_ops xdpb_xskmap_ops;

static inline bool
xdpb_map_has(const struct xdpb_map *map, enum xdpb_map_trait trait)
{
	return (map->type->traits & trait) != 0;
}

/* For a counter that one thread at a time writes and any may read. */
XDPB_INLINE void
xdpb_map_count_one(uint64_t *counter)
{
	__atomic_store_n(counter, *counter + 1, __ATOMIC_RELAXED);
}

/* Whether BPF_NOEXIST or BPF_EXIST forbids an update: -EEXIST, -ENOENT or 0. */
XDPB_INLINE int
xdpb_map_check_presence(uint64_t flags, bool present)
{
	if (present)
		return (flags & BPF_NOEXIST) != 0 ? -EEXIST : 0;
	return (flags & BPF_EXIST) != 0 ? -ENOENT : 0;
}

/* next_key for every type whose keys are the numbers below max_entries. */
int xdpb_map_next_index(struct xdpb_map *map, const void *key, void *next_key);

/* 0 if `inner` may be stored in `outer`; -EBADF for NULL, else -EINVAL. */
int xdpb_map_check_inner(const struct xdpb_map *outer, const struct xdpb_map *inner);

/*
 * A plain hash from the keys of `map` to values of `value_size`, for types that are built on one.
 * NULL with the message set.
 */
struct xdpb_map *xdpb_map_create_index(const struct xdpb_map *map, uint32_t value_size);

#endif
