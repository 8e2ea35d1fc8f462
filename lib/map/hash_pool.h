/* SPDX-License-Identifier: BSD-3-Clause */
/* The elements of a hash that hold no key. */
#ifndef XDPB_MAP_HASH_POOL_H
#define XDPB_MAP_HASH_POOL_H

#include "map/hash.h"
#include "map/torn.h"
#include "map/type.h"

/* Lays out the map's memory. */
int xdpb_hash_pool_init(struct xdpb_hash *hash);

/* An unused element, whose position is IN_TRANSIT. 0 if the map is full. */
uint32_t xdpb_hash_pool_get(struct xdpb_hash *hash);

void xdpb_hash_pool_put(struct xdpb_hash *hash, uint32_t number);

/* Where iteration can start. */
uint32_t xdpb_hash_pool_first(struct xdpb_hash *hash);

XDPB_INLINE bool
xdpb_hash_is_full(const struct xdpb_hash *hash)
{
	return __atomic_load_n(&hash->count, __ATOMIC_RELAXED) == hash->map.def.max_entries;
}

/*
 * The update that a flood makes once a hash that does not evict is full. True, and counted, if it
 * fails with E2BIG. That needs no lock: the key has been missing since the map was full, unless its
 * deletion was under way, and then the kernel may refuse it too.
 */
XDPB_INLINE bool
xdpb_hash_refuses(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                  struct xdpb_probe probe, uint64_t flags, uint32_t cpu)
{
	if (hash->lru || flags > BPF_NOEXIST ||
	    __atomic_load_n(&hash->count, __ATOMIC_ACQUIRE) != hash->map.def.max_entries)
		return false;
	/* Its holder may have taken the last element for this very key. */
	if (__atomic_load_n(&probe.bucket->lock.held, __ATOMIC_ACQUIRE) != 0)
		return false;
	/* In the order of xdpb_hash_find_at(). */
	if (__atomic_load_n(&probe.bucket->overflow, __ATOMIC_ACQUIRE) != 0 ||
	    !xdpb_bucket_lacks(probe.bucket, probe.tag) || xdpb_hash_has_grown(table, probe.extent))
		return false;
	xdpb_map_count_one(&hash->writers[cpu].refusals);
	return true;
}

/* For a new key of a per-CPU map. */
XDPB_INLINE void
xdpb_hash_zero_other_cpus(const struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                          uint32_t number, uint32_t cpu)
{
	for (uint32_t other = 0; other < hash->map.cpus; other++) {
		if (other != cpu)
			xdpb_zero_torn(xdpb_hash_value(table, number, other), table->values.stride);
	}
}

#endif
