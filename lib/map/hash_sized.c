/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that programs make on a hash, compiled for each common key size. */
#include <rte_common.h>

#include "map/hash_write.h"

/* No branch depends on the bucket: without a matching tag, the overflow chain's head is taken. */
static void
prefetch_value(const struct xdpb_map *map, uint64_t digest, uint32_t cpu)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_probe probe = xdpb_hash_place(table, digest);
	uint32_t slot =
		__builtin_ctz(xdpb_bucket_match(probe.bucket, probe.tag) | 1U << XDPB_BUCKET_SLOTS);
	uint32_t number = __atomic_load_n(&probe.bucket->numbers[slot], __ATOMIC_RELAXED);
	const uint8_t *first = (const uint8_t *)xdpb_hash_element(table, number);

	__builtin_prefetch(first);
	__builtin_prefetch(first + table->prefetch_reach);
	if (table->prefetch_value_apart)
		__builtin_prefetch(xdpb_hash_value(table, number, cpu));
}

/* Only the calls for any size can take either digest, which spares the others a test. */
XDPB_INLINE uint32_t
with_usual_digest(const struct xdpb_map *map, uint32_t key_size)
{
	if (xdpb_hash_table_of(map)->seed.aes != XDPB_DIGEST_USUALLY_AES)
		__builtin_unreachable();
	return key_size;
}

#define DEFINE_SIZED(name, key_size)                                                       \
	static void *lookup_##name(struct xdpb_map *map, const void *key, uint32_t cpu)    \
	{                                                                                  \
		return xdpb_hash_lookup(map, xdpb_hash_table_of(map), key, key_size, cpu); \
	}                                                                                  \
	static int update_##name(struct xdpb_map *map, const void *key, const void *value, \
	                         uint64_t flags, uint32_t cpu)                             \
	{                                                                                  \
		return xdpb_hash_update(xdpb_hash_of(map), key, key_size,                  \
		                        (struct xdpb_hash_change){value, flags, cpu});     \
	}                                                                                  \
	static uint64_t prefetch_##name(const struct xdpb_map *map, const void *key,       \
	                                uint32_t cpu __rte_unused)                         \
	{                                                                                  \
		return xdpb_hash_prefetch(xdpb_hash_table_of(map), key, key_size);         \
	}

/* Ports, addresses, prefixes and flows, packed or padded, for IPv4 and IPv6. */
#define COMMON_KEY_SIZES(X) \
	X(1)                \
	X(2) X(4) X(6) X(8) X(12) X(13) X(16) X(20) X(24) X(28) X(32) X(36) X(37) X(40) X(44) X(48)
#define DEFINE_COMMON(size) DEFINE_SIZED(size, with_usual_digest(map, size))
#define LIST_COMMON(size) [size] = {lookup_##size, update_##size, prefetch_##size},

DEFINE_SIZED(any, map->def.key_size)
COMMON_KEY_SIZES(DEFINE_COMMON)

static const struct {
	xdpb_map_lookup_fn lookup;
	xdpb_map_update_fn update;
	xdpb_map_prefetch_fn prefetch;
} by_key_size[] = {{lookup_any, update_any, prefetch_any}, COMMON_KEY_SIZES(LIST_COMMON)};

void
xdpb_hash_choose_calls(struct xdpb_map *map)
{
	uint32_t size = map->def.key_size;
	bool common = size < RTE_DIM(by_key_size) && by_key_size[size].lookup != NULL &&
	              xdpb_hash_table_of(map)->seed.aes == XDPB_DIGEST_USUALLY_AES;
	uint32_t row = common ? size : 0;

	map->lookup = by_key_size[row].lookup;
	map->update = by_key_size[row].update;
	map->prefetch = by_key_size[row].prefetch;
	map->prefetch_value = prefetch_value;
}
