/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A map's storage: one mapping of zeros that costs memory only where it is written.
 *
 * It starts on small pages, so that sparse use stays cheap. Types move the parts that they know to
 * be dense to transparent huge pages.
 */
#ifndef XDPB_MAP_MEMORY_H
#define XDPB_MAP_MEMORY_H

#include "map/map.h"

enum {
	XDPB_SMALL_PAGE = 4096,
	XDPB_HUGE_PAGE = 2 << 20,
};

/* `count` items, rounded up to whole cache lines. */
uint64_t xdpb_memory_span(uint64_t count, uint64_t item_size);

/* Adds a span to `*total` and returns its offset. */
uint64_t xdpb_memory_place(uint64_t *total, uint64_t count, uint64_t item_size);

/*
 * Sets map->memory, which xdpb_map_destroy() releases, and map->promised. Fails with ENOMEM, and
 * the size in the message.
 */
int xdpb_memory_reserve(struct xdpb_map *map, uint64_t size);

/* Likewise, at the start of a page, for what may move to a file. */
int xdpb_memory_reserve_pages(struct xdpb_map *map, uint64_t size);

/*
 * As xdpb_memory_reserve(), where the bytes before `end` are used densely and are read at
 * random: all but the first `small`, which are whole pages, get huge pages when touched. None of it
 * can be promoted.
 */
int xdpb_memory_reserve_growing(struct xdpb_map *map, uint64_t size, uint64_t small, uint64_t end);

void xdpb_memory_release(struct xdpb_map *map);

/* For a span that fills from its start: all but the beginning gets huge pages when touched. */
void xdpb_memory_expect_dense(uint8_t *start, uint64_t size);

/* Moves the huge page at `offset` to a real one, if the map has all of it and uses `one_in` its
 * pages. */
void xdpb_memory_promote(const struct xdpb_map *map, uint64_t offset, unsigned int one_in);

/* After a write to a table. Those are filled in order, so a huge page's end is the time to try. */
void xdpb_memory_promote_behind(const struct xdpb_map *map, uint64_t offset, uint64_t size);

/* The bytes of a core's second-level cache. */
uint64_t xdpb_memory_cache_size(void);

/* Equal items, of which programs may point to the bytes [from, to). */
struct xdpb_memory_items {
	const uint8_t *start;
	uint64_t count;
	uint64_t stride;
	uint64_t from;
	uint64_t to;
};

bool xdpb_memory_within(const struct xdpb_memory_items *items, const void *address, size_t size);

#endif
