/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting an element into its locked bucket, and taking it out. */
#include "map/hash.h"
#include "map/torn.h"

/* A free slot keeps its number for readers that saw the tag, so only tagged slots count. */
static int
slot_of(const struct xdpb_bucket *bucket, uint32_t number)
{
	uint32_t matches = 0;

#pragma GCC unroll 11
	for (uint32_t slot = 0; slot < XDPB_BUCKET_SLOTS; slot++)
		matches |= (uint32_t)(bucket->slots[slot] == number) << slot;
	return __builtin_ffs((int)(matches & ~xdpb_bucket_match(bucket, 0))) - 1;
}

static uint32_t *
chain_link_to(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket, uint32_t number)
{
	uint32_t *link = &bucket->overflow;

	while (*link != number)
		link = &table->links[*link].next;
	return link;
}

static void
set_order(struct xdpb_hash *hash, uint32_t number, uint32_t shown)
{
	__atomic_store_n(&hash->order[hash->table.links[number].position], shown, __ATOMIC_RELEASE);
}

void
xdpb_hash_unlink(struct xdpb_hash *hash, struct xdpb_bucket *bucket, uint32_t number)
{
	int slot = slot_of(bucket, number);

	set_order(hash, number, XDPB_HASH_IN_TRANSIT);
	if (slot >= 0)
		__atomic_store_n(&bucket->tags[slot], 0, __ATOMIC_RELAXED);
	else
		__atomic_store_n(chain_link_to(&hash->table, bucket, number),
		                 hash->table.links[number].next, __ATOMIC_RELEASE);
	xdpb_hash_retire(bucket, xdpb_hash_element(&hash->table, number));
}

void
xdpb_hash_link(struct xdpb_hash *hash, struct xdpb_probe probe, uint32_t number, uint32_t cpu)
{
	const struct xdpb_hash_table *table = &hash->table;
	struct xdpb_bucket *bucket = probe.bucket;
	uint32_t free_slots = xdpb_bucket_match(bucket, 0);

	if (hash->per_cpu && cpu != hash->map.cpus) {
		for (uint32_t other = 0; other < hash->map.cpus; other++) {
			if (other != cpu)
				xdpb_zero_torn(xdpb_hash_value(table, number, other),
				               table->values.stride);
		}
	}
	set_order(hash, number, number);
	if (free_slots != 0) {
		int slot = __builtin_ctz(free_slots);

		__atomic_store_n(&bucket->slots[slot], number, __ATOMIC_RELEASE);
		__atomic_store_n(&bucket->tags[slot], probe.tag, __ATOMIC_RELEASE);
	} else {
		__atomic_store_n(&table->links[number].next, bucket->overflow, __ATOMIC_RELEASE);
		__atomic_store_n(&bucket->overflow, number, __ATOMIC_RELEASE);
	}
}
