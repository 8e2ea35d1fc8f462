/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that programs make on a hash, compiled for each common key size. */
#include <rte_common.h>

#include "map/hash_write.h"

static uint32_t
prefetch_value(const struct xdpb_map *map, uint64_t digest, uint32_t cpu)
{
	const struct xdpb_hash *hash = (const struct xdpb_hash *)map;
	uint32_t number = xdpb_hash_prefetch_element(&hash->table, digest, cpu);

	/* In a flood a missing key is inserted, and the other writers have read its bucket. */
	if (hash->writers[cpu].shares_clock && number == 0)
		xdpb_hash_prefetch_to_insert(&hash->table, digest);
	return number;
}

/* Only the calls for any size can take either digest, which spares the others a test. */
XDPB_INLINE uint32_t
with_usual_digest(const struct xdpb_map *map, uint32_t key_size)
{
	if (xdpb_hash_table_of(map)->seed.aes != XDPB_DIGEST_USUALLY_AES)
		__builtin_unreachable();
	return key_size;
}

XDPB_INLINE bool
displace(struct xdpb_hash *hash, const void *key_bytes, uint32_t key_size, const void *value_bytes,
         uint32_t cpu, uint64_t digest)
{
	const struct xdpb_probe probe = {xdpb_hash_last_bucket(&hash->table, digest >> 32),
	                                 hash->table.last_extent, xdpb_digest_tag(digest)};
	struct xdpb_key key;
	struct xdpb_key value;

	xdpb_key_init(&key, key_bytes, key_size);
	xdpb_key_init(&value, value_bytes, hash->map.def.value_size);
	return xdpb_hash_displace(
		hash, &hash->table,
		(struct xdpb_hash_entry){&key, &value, hash->per_cpu, digest, probe}, cpu);
}

#define UPDATE_PARAMETERS \
	struct xdpb_map *map, const void *key, const void *value, uint64_t flags, uint32_t cpu

/* The two ways to update are functions of their own, so that neither saves the other's registers.
 */
#define DEFINE_SIZED(name, key_size)                                                               \
	static __rte_noinline void *find_##name(struct xdpb_map *map, const void *key,             \
	                                        uint32_t cpu)                                      \
	{                                                                                          \
		return xdpb_hash_lookup(map, xdpb_hash_table_of(map), key, key_size, cpu);         \
	}                                                                                          \
	static void *lookup_##name(struct xdpb_map *map, const void *bytes, uint32_t cpu)          \
	{                                                                                          \
		struct xdpb_key key;                                                               \
		void *value;                                                                       \
                                                                                                   \
		xdpb_key_init(&key, bytes, key_size);                                              \
		return xdpb_direct_find(xdpb_hash_of(map), &key, cpu, &value)                      \
		               ? value                                                             \
		               : find_##name(map, bytes, cpu);                                     \
	}                                                                                          \
	static void *lookup_by_hint_##name(struct xdpb_map *map, const void *key, uint32_t cpu,    \
	                                   uint32_t number)                                        \
	{                                                                                          \
		void *value = number != 0 ? xdpb_hash_lookup_by_hint(xdpb_hash_table_of(map), key, \
		                                                     key_size, cpu, number)        \
		                          : NULL;                                                  \
                                                                                                   \
		return value ?: map->lookup(map, key, cpu);                                        \
	}                                                                                          \
	static __rte_noinline int update_fully_##name(UPDATE_PARAMETERS, uint64_t digest)          \
	{                                                                                          \
		return xdpb_hash_update(                                                           \
			xdpb_hash_of(map), key, key_size,                                          \
			(struct xdpb_hash_change){value, flags, cpu, digest, false});              \
	}                                                                                          \
	static __rte_noinline int displace_##name(UPDATE_PARAMETERS, uint64_t digest)              \
	{                                                                                          \
		if (displace(xdpb_hash_of(map), key, key_size, value, cpu, digest))                \
			return 0;                                                                  \
		return update_fully_##name(map, key, value, flags, cpu, digest);                   \
	}                                                                                          \
	XDPB_INLINE int update_by_digest_##name(UPDATE_PARAMETERS, uint64_t digest)                \
	{                                                                                          \
		if (xdpb_hash_may_displace(xdpb_hash_of(map), flags, cpu))                         \
			return displace_##name(map, key, value, flags, cpu, digest);               \
		return update_fully_##name(map, key, value, flags, cpu, digest);                   \
	}                                                                                          \
	static int update_##name(UPDATE_PARAMETERS)                                                \
	{                                                                                          \
		return update_by_digest_##name(                                                    \
			map, key, value, flags, cpu,                                               \
			xdpb_hash_digest(xdpb_hash_table_of(map), key, key_size));                 \
	}                                                                                          \
	static uint64_t digest_##name(const struct xdpb_map *map, const void *key)                 \
	{                                                                                          \
		return xdpb_hash_digest(xdpb_hash_table_of(map), key, key_size);                   \
	}                                                                                          \
	static uint64_t prefetch_##name(const struct xdpb_map *map, const void *key,               \
	                                uint32_t cpu __rte_unused)                                 \
	{                                                                                          \
		return xdpb_hash_prefetch(xdpb_hash_table_of(map), key, key_size);                 \
	}

/* Ports, addresses, prefixes and flows, packed or padded, for IPv4 and IPv6. */
#define SHORT_KEY_SIZES(X) X(1) X(2) X(4) X(6) X(8) X(12) X(13) X(16) X(20) X(24) X(28)
#define LONG_KEY_SIZES(X) X(32) X(36) X(37) X(40) X(44) X(48) X(52) X(56) X(64)
#define COMMON_KEY_SIZES(X) SHORT_KEY_SIZES(X) LONG_KEY_SIZES(X)
#define DEFINE_COMMON(size) DEFINE_SIZED(size, with_usual_digest(map, size))
#define CALLS(name)                                                                    \
	{lookup_##name,           find_##name,   lookup_by_hint_##name, update_##name, \
	 update_by_digest_##name, digest_##name, prefetch_##name}
#define LIST_COMMON(size) [size] = CALLS(size),

DEFINE_SIZED(any, map->def.key_size)
COMMON_KEY_SIZES(DEFINE_COMMON)

static const struct {
	xdpb_map_lookup_fn lookup;
	xdpb_map_lookup_fn find; /* without the direct index */
	xdpb_hash_lookup_fn lookup_by_hint;
	xdpb_map_update_fn update;
	xdpb_hash_update_fn update_by_digest;
	xdpb_hash_digest_fn digest;
	xdpb_map_prefetch_fn prefetch;
} by_key_size[] = {CALLS(any), COMMON_KEY_SIZES(LIST_COMMON)};

/* It never takes xdpb_hash_displace(), which knows nothing of the victim's timer. */
static int
timed_update_by_digest(UPDATE_PARAMETERS, uint64_t digest)
{
	return xdpb_hash_update(xdpb_hash_of(map), key, map->def.key_size,
	                        (struct xdpb_hash_change){value, flags, cpu, digest, true});
}

static int
timed_update(UPDATE_PARAMETERS)
{
	return timed_update_by_digest(
		map, key, value, flags, cpu,
		xdpb_hash_digest(xdpb_hash_table_of(map), key, map->def.key_size));
}

void
xdpb_hash_choose_calls(struct xdpb_map *map)
{
	uint32_t size = map->def.key_size;
	bool common = size < RTE_DIM(by_key_size) && by_key_size[size].lookup != NULL &&
	              xdpb_hash_table_of(map)->seed.aes == XDPB_DIGEST_USUALLY_AES;
	uint32_t row = common ? size : 0;

	map->lookup = xdpb_hash_of(map)->lru ? by_key_size[row].find : by_key_size[row].lookup;
	xdpb_hash_of(map)->lookup_by_hint = by_key_size[row].lookup_by_hint;
	map->update = by_key_size[row].update;
	xdpb_hash_of(map)->update_by_digest = by_key_size[row].update_by_digest;
	xdpb_hash_of(map)->digest = by_key_size[row].digest;
	map->prefetch = by_key_size[row].prefetch;
	map->prefetch_value = prefetch_value;
	if (map->def.has_timer) {
		map->update = timed_update;
		xdpb_hash_of(map)->update_by_digest = timed_update_by_digest;
	}
}
