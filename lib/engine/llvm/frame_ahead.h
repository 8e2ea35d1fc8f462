/* SPDX-License-Identifier: BSD-3-Clause */
/* What the llvm engine's burst loop shares with the stages of look-ahead. */
#ifndef XDPB_ENGINE_LLVM_FRAME_AHEAD_H
#define XDPB_ENGINE_LLVM_FRAME_AHEAD_H

#include "engine/llvm/frame.h"

enum {
	XDPB_MAX_FETCHES = 4 * XDPB_MAX_BURST,
	XDPB_MAX_ASKED = XDPB_MAX_SITES + 8,
};

_Static_assert(XDPB_MAX_BURST <= 64, "a word has a bit for each packet");

/* What a stage leaves for the next. Only what the slice has reached is valid. */
struct xdpb_found_ahead {
	/* Those of the digest sites are in the struct xdpb_run. */
	struct xdpb_digests digests[XDPB_MAX_HINTED_SITES];
	const struct xdpb_element_links
		*links[XDPB_MAX_SITES][XDPB_MAX_BURST]; /* at swapping sites */

	/* The lookups that have no site. */
	struct xdpb_fetch {
		const struct xdpb_map *map;
		uint64_t value;
	} fetches[XDPB_MAX_FETCHES];
	uint32_t fetches_end[XDPB_MAX_BURST]; /* by packet */
};

/* Nothing in it has a variable index, so it can stay in registers. */
struct xdpb_ahead {
	struct xdpb_found_ahead *found;
	struct xdpb_run *run;
	uint32_t look;
	uint32_t cpu;
	size_t packet;                    /* the slice's */
	uint64_t reached[XDPB_MAX_SITES]; /* the packets, by bit */
	uint32_t far_sites;               /* by bit, those that need the second stage */
	uint32_t fetched_sites;           /* likewise, those that have had it for the whole burst */
	uint32_t swapping_sites;          /* likewise, those whose keys will be replaced */
	bool spreads_buckets;             /* the second stage prefetches the later ones */
	uint32_t fetch_count;
	uint32_t followed; /* the fetches that the second stage has had */
	/* A map is asked once a burst what it needs. */
	const struct xdpb_map *asked[XDPB_MAX_ASKED];
	uint8_t needs[XDPB_MAX_ASKED];
	uint8_t need; /* of the map that is about to be fetched from */
};

/* Ends the first stage, once the slice has left the sites' keys. */
void xdpb_ahead_fetch_buckets(struct xdpb_ahead *ahead);

/*
 * For XDPB_LOOK_IN_DEPTH. Gives the second stage to the leading sites that the slice has newly
 * reached. True if there are any: the slice is then to run again, and reads their elements.
 */
bool xdpb_ahead_go_deeper(struct xdpb_ahead *ahead);

/* The second stage, for the packets from `first` to before `end`. */
void xdpb_ahead_fetch_elements(struct xdpb_ahead *ahead, uint32_t first, uint32_t end);

/* The third, for some packets that have had the second: what the replacement of a key writes. */
void xdpb_ahead_fetch_positions(const struct xdpb_ahead *ahead, uint32_t first, uint32_t end);

#endif
