/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes to the buckets of a hash, inline so that they can be compiled for one key size. */
#ifndef XDPB_MAP_HASH_WRITE_H
#define XDPB_MAP_HASH_WRITE_H

#include "map/hash.h"
#include "map/torn.h"
#include "map/type.h"
#include "map/value.h"

/* The control plane's `cpu` is the map's `cpus`, and its value has every CPU's slot. */
struct xdpb_hash_change {
	const void *value;
	uint64_t flags;
	uint32_t cpu;
};

/* Locks the key's bucket and searches it. */
XDPB_INLINE struct xdpb_found
xdpb_hash_lock_key(const struct xdpb_hash_table *table, const struct xdpb_key *key,
                   struct xdpb_probe *probe)
{
	*probe = xdpb_hash_probe(table, key);
	/* Taking the lock waits for all earlier stores, and the bucket can arrive meanwhile. */
	__builtin_prefetch(probe->bucket, 1);
	xdpb_spin_lock(&probe->bucket->lock);
	return xdpb_hash_search(table, *probe, key, probe->bucket->version);
}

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
xdpb_hash_fill(const struct xdpb_hash *hash, const struct xdpb_bucket *bucket, uint32_t number,
               const struct xdpb_key *key, struct xdpb_hash_change change, bool idle)
{
	const struct xdpb_hash_table *table = &hash->table;
	struct xdpb_element *element = xdpb_hash_element(table, number);

	xdpb_key_store(key, element->key);
	xdpb_hash_store_value(hash, number, change);
	__atomic_store_n(&element->idle, idle, __ATOMIC_RELAXED);
	__atomic_store_n(&element->home, bucket - table->buckets + 1, __ATOMIC_RELEASE);
}

XDPB_INLINE int
xdpb_hash_insert(struct xdpb_hash *hash, struct xdpb_probe probe, const struct xdpb_key *key,
                 struct xdpb_hash_change change)
{
	uint32_t number = xdpb_hash_pool_get(hash, probe.bucket, &hash->writers[change.cpu]);

	if (number == 0) {
		xdpb_map_count_one(&hash->writers[change.cpu].refusals);
		return -E2BIG;
	}
	xdpb_hash_fill(hash, probe.bucket, number, key, change, hash->lru);
	xdpb_hash_link(hash, probe, number, change.cpu);
	return 0;
}

/* As in the kernel, the key moves to a new element and older pointers keep the old value. */
XDPB_INLINE void
xdpb_hash_replace(struct xdpb_hash *hash, struct xdpb_bucket *bucket, struct xdpb_found found,
                  const struct xdpb_key *key, struct xdpb_hash_change change)
{
	struct xdpb_hash_writer *writer = &hash->writers[change.cpu];
	uint32_t number = writer->spare != 0 ? writer->spare : 1 + change.cpu;
	struct xdpb_element_links *links = hash->table.links;
	uint32_t position = links[found.number].position;

	xdpb_hash_fill(hash, bucket, number, key, change, false);
	links[number].position = position;
	__atomic_store_n(&links[number].next, links[found.number].next, __ATOMIC_RELEASE);
	__atomic_store_n(&hash->order[position], number, __ATOMIC_RELEASE);
	__atomic_store_n(found.link, number, __ATOMIC_RELEASE);
	xdpb_hash_retire(bucket, xdpb_hash_element(&hash->table, found.number));
	writer->spare = found.number;
}

XDPB_INLINE int
xdpb_hash_update(struct xdpb_hash *hash, const void *bytes, uint32_t key_size,
                 struct xdpb_hash_change change)
{
	struct xdpb_probe probe;
	struct xdpb_key key;

	if (!xdpb_value_flags_valid(&hash->map, change.flags))
		return -EINVAL;
	xdpb_key_init(&key, bytes, key_size);

	struct xdpb_found found = xdpb_hash_lock_key(&hash->table, &key, &probe);
	int err = xdpb_map_check_presence(change.flags, found.number != 0);

	if (err == 0 && found.number == 0) {
		err = xdpb_hash_insert(hash, probe, &key, change);
	} else if (err == 0 && (hash->per_cpu || (change.flags & BPF_F_LOCK) != 0)) {
		xdpb_hash_store_value(hash, found.number, change);
		xdpb_element_touch(xdpb_hash_element(&hash->table, found.number));
	} else if (err == 0) {
		xdpb_hash_replace(hash, probe.bucket, found, &key, change);
	}
	xdpb_spin_unlock(&probe.bucket->lock);
	return err;
}

#endif
