/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/index_stem.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

enum {
	/* A shorter stem pays only if many of the prefixes have it. */
	LONG_STEM = 8,
	MANY = 4, /* one in so many */
};

static int
compare_addresses(const void *left, const void *right)
{
	return memcmp(xdpb_entry_address(left), xdpb_entry_address(right),
	              XDPB_INDEX_MAX_KEY_SIZE - XDPB_INDEX_ADDRESS);
}

struct xdpb_stem
xdpb_stem_choose(struct xdpb_index_entry *entries, uint32_t count, uint32_t key_size,
                 const struct xdpb_stem *last)
{
	struct xdpb_stem best = {0};
	uint32_t most_spared = 0;

	qsort(entries, count, sizeof(*entries), compare_addresses);
	for (uint32_t size = XDPB_INDEX_FIRST_BYTES + 1;
	     XDPB_INDEX_ADDRESS + size + XDPB_INDEX_FIRST_BYTES <= key_size; size++) {
		for (uint32_t i = 0, prefixes = 0; i < count; i++) {
			const uint8_t *address = xdpb_entry_address(&entries[i]);

			if (i > 0 &&
			    memcmp(address, xdpb_entry_address(&entries[i - 1]), size) != 0)
				prefixes = 0;
			prefixes += xdpb_entry_length(&entries[i]) >= 8 * size;
			/* Such as a lone IPv4 address beside many of one network, all behind
			 * ::ffff:. */
			const bool is_beside_last =
				size <= last->size && memcmp(address, last->bytes, size) == 0;
			if (prefixes + is_beside_last < 2 ||
			    (size < LONG_STEM && prefixes * MANY < count) ||
			    prefixes * size <= most_spared)
				continue;
			most_spared = prefixes * size;
			best.size = size;
			memcpy(best.bytes, address, size);
		}
	}
	return best;
}

bool
xdpb_stem_meets(const struct xdpb_stem *stem, const struct xdpb_index_entry *entry)
{
	const uint32_t bits = RTE_MIN(xdpb_entry_length(entry), 8 * stem->size);
	const uint8_t *address = xdpb_entry_address(entry);

	return memcmp(address, stem->bytes, bits / 8) == 0 &&
	       (address[bits / 8] ^ stem->bytes[bits / 8]) >> (8 - bits % 8) == 0;
}

uint32_t
xdpb_stem_set_aside(const struct xdpb_stem *stem, struct xdpb_index_entry *entries, uint32_t count)
{
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (xdpb_entry_length(&entries[i]) < 8 * stem->size ||
		    !xdpb_stem_meets(stem, &entries[i])) {
			RTE_SWAP(entries[left], entries[i]);
			left++;
		}
	}
	return left;
}
