/* SPDX-License-Identifier: BSD-3-Clause */
/* A stem is the first bytes of an address, where several of a trie's prefixes have the same. */
#ifndef XDPB_ENGINE_TUNE_INDEX_STEM_H
#define XDPB_ENGINE_TUNE_INDEX_STEM_H

#include "engine/tune/index.h"

struct xdpb_stem {
	uint32_t size;
	uint8_t bytes[XDPB_INDEX_MAX_KEY_SIZE];
};

/* In bits. */
static inline uint32_t
xdpb_entry_length(const struct xdpb_index_entry *entry)
{
	return (uint32_t)entry->words[0];
}

static inline const uint8_t *
xdpb_entry_address(const struct xdpb_index_entry *entry)
{
	return (const uint8_t *)entry->words + XDPB_INDEX_ADDRESS;
}

/* The one that spares the most steps, or an empty one. Two bytes follow it. Reorders the entries.
 */
struct xdpb_stem xdpb_stem_choose(struct xdpb_index_entry *entries, uint32_t count,
                                  uint32_t key_size, const struct xdpb_stem *last);

/* Whether an address can begin with the stem and be in the prefix. */
bool xdpb_stem_meets(const struct xdpb_stem *stem, const struct xdpb_index_entry *entry);

/* Moves the prefixes that begin with the whole stem to the end, and counts those before them. */
uint32_t xdpb_stem_set_aside(const struct xdpb_stem *stem, struct xdpb_index_entry *entries,
                             uint32_t count);

#endif
