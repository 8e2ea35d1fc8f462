/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A second index for a hash that has never had many keys, such as a table of services. A lookup
 * through it waits a third as long as one through the digest and the bucket.
 *
 * Each place has the element that was last filled with a key of that place, or 0 if none ever was.
 * So 0 is a miss, and anything else a hint.
 */
#ifndef XDPB_MAP_HASH_DIRECT_H
#define XDPB_MAP_HASH_DIRECT_H

#include "map/hash.h"

enum {
	XDPB_DIRECT_PLACES_PER_KEY = 16,
	XDPB_DIRECT_MAX_KEYS = 128,
};

_Static_assert(XDPB_MAP_MAX_CPUS + 2 + XDPB_DIRECT_MAX_KEYS <= UINT16_MAX,
               "a place holds the number of any spare or key");

XDPB_INLINE uint64_t
xdpb_direct_place(const struct xdpb_hash *hash, const struct xdpb_key *key)
{
	return xdpb_key_mix(key) >> hash->direct_shift;
}

/* Before the element enters its bucket. */
XDPB_INLINE void
xdpb_direct_note(struct xdpb_hash *hash, const struct xdpb_key *key, uint32_t number)
{
	uint16_t *places = __atomic_load_n(&hash->direct, __ATOMIC_RELAXED);

	if (places == NULL)
		return;
	if (number > hash->spares + XDPB_DIRECT_MAX_KEYS)
		__atomic_store_n(&hash->direct, NULL, __ATOMIC_RELAXED);
	else
		__atomic_store_n(&places[xdpb_direct_place(hash, key)], number, __ATOMIC_RELAXED);
}

/* False if only a full lookup can tell. */
XDPB_INLINE bool
xdpb_direct_find(const struct xdpb_hash *hash, const struct xdpb_key *key, uint32_t cpu,
                 void **value)
{
	uint16_t *places = __atomic_load_n(&hash->direct, __ATOMIC_RELAXED);

	if (places == NULL)
		return false;

	const uint32_t number =
		__atomic_load_n(&places[xdpb_direct_place(hash, key)], __ATOMIC_ACQUIRE);

	*value = number != 0 ? xdpb_hash_try_element(&hash->table, key, cpu, number) : NULL;
	return number == 0 || *value != NULL;
}

#endif
