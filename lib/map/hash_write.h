/* SPDX-License-Identifier: BSD-3-Clause */
/* The update of a hash, inline so that it can be compiled for one key size. */
#ifndef XDPB_MAP_HASH_WRITE_H
#define XDPB_MAP_HASH_WRITE_H

#include "map/hash_clock.h"
#include "map/hash_direct.h"
#include "map/hash_index.h"
#include "map/hash_pool.h"
#include "map/hash_replace.h"
#include "map/timer.h"
#include "map/torn.h"
#include "map/type.h"
#include "map/value.h"

/* The control plane's `cpu` is the map's `cpus`, and its value has every CPU's slot. */
struct xdpb_hash_change {
	const void *value;
	uint64_t flags;
	uint32_t cpu;
	uint64_t digest;
	bool has_timer; /* a constant, so that other maps pay nothing */
};

XDPB_INLINE void
xdpb_hash_store_value(const struct xdpb_hash *hash, uint32_t number, struct xdpb_hash_change change)
{
	const struct xdpb_map *map = &hash->map;
	const struct xdpb_hash_table *table = &hash->table;

	if (change.cpu == map->cpus || (change.flags & BPF_F_LOCK) != 0)
		xdpb_value_write(map, xdpb_hash_value(table, number, 0), table->values.cpu_stride,
		                 change.value, change.flags);
	else
		xdpb_copy_torn(xdpb_hash_value(table, number, change.cpu), change.value,
		               map->def.value_size);
}

/* Fills an element that is about to enter the bucket. */
XDPB_INLINE void
xdpb_hash_fill(struct xdpb_hash *hash, uint32_t number, const struct xdpb_key *key,
               struct xdpb_hash_change change, bool idle)
{
	struct xdpb_element *element = xdpb_hash_element(&hash->table, number);

	if (change.has_timer)
		xdpb_timer_reset(hash->map.timers, number);
	xdpb_direct_note(hash, key, number);
	xdpb_key_store(key, element->key);
	xdpb_hash_store_value(hash, number, change);
	__atomic_store_n(&element->idle, idle, __ATOMIC_RELAXED);
}

XDPB_INLINE int
xdpb_hash_insert(struct xdpb_hash *hash, struct xdpb_bucket *bucket, const struct xdpb_key *key,
                 struct xdpb_hash_change change)
{
	struct xdpb_hash_writer *writer = &hash->writers[change.cpu];
	uint32_t number = 0;
	bool full;

	do {
		full = xdpb_hash_is_full(hash);
		if (full && !hash->lru) {
			xdpb_map_count_one(&writer->refusals);
			return -E2BIG;
		}
		number = full ? xdpb_hash_evict(hash, bucket, writer) : xdpb_hash_pool_get(hash);
	} while (number == 0);
	xdpb_hash_fill(hash, number, key, change, hash->lru);
	if (hash->per_cpu && change.cpu != hash->map.cpus)
		xdpb_hash_zero_other_cpus(hash, &hash->table, number, change.cpu);
	/* A victim's element is at its position already. */
	if (!full)
		__atomic_store_n(&hash->order[hash->table.links[number].position], number,
		                 __ATOMIC_RELEASE);
	xdpb_hash_link(&hash->table, bucket, number, change.digest);
	return 0;
}

XDPB_INLINE void
xdpb_hash_replace(struct xdpb_hash *hash, struct xdpb_bucket *bucket, struct xdpb_found found,
                  const struct xdpb_key *key, struct xdpb_hash_change change)
{
	xdpb_hash_fill(hash, xdpb_hash_spare(hash, change.cpu), key, change, false);
	xdpb_hash_swap_spare(hash, &hash->table, bucket, found, change.cpu);
	if (change.has_timer)
		xdpb_timer_reset(hash->map.timers, found.number);
}

XDPB_INLINE int
xdpb_hash_update(struct xdpb_hash *hash, const void *bytes, uint32_t key_size,
                 struct xdpb_hash_change change)
{
	const struct xdpb_hash_table *table = &hash->table;
	struct xdpb_key key;

	if (!xdpb_value_flags_valid(&hash->map, change.flags))
		return -EINVAL;
	if (xdpb_hash_refuses(hash, table, xdpb_hash_place(table, change.digest), change.flags,
	                      change.cpu))
		return -E2BIG;
	xdpb_key_init(&key, bytes, key_size);

	struct xdpb_bucket *bucket = xdpb_hash_lock(table, xdpb_digest_hash(change.digest));
	struct xdpb_found found = xdpb_hash_search(table, bucket, xdpb_digest_tag(change.digest),
	                                           &key, bucket->version);
	int err = xdpb_map_check_presence(change.flags, found.number != 0);

	if (err == 0 && found.number == 0) {
		err = xdpb_hash_insert(hash, bucket, &key, change);
	} else if (err == 0 && (hash->per_cpu || (change.flags & BPF_F_LOCK) != 0)) {
		xdpb_hash_store_value(hash, found.number, change);
		xdpb_element_touch(xdpb_hash_element(table, found.number));
	} else if (err == 0) {
		xdpb_hash_replace(hash, bucket, found, &key, change);
	}
	xdpb_spin_unlock(&bucket->lock);
	if (xdpb_hash_is_crowded(hash))
		xdpb_hash_grow(hash);
	return err;
}

#endif
