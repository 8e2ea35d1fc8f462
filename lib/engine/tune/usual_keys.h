/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The key that nearly all packets look up in a table, as when a flood aims at one service. Tuned
 * code only compares the key, and has the entry's address and often its fields as constants.
 */
#ifndef XDPB_ENGINE_TUNE_USUAL_KEYS_H
#define XDPB_ENGINE_TUNE_USUAL_KEYS_H

#include "engine/tune/index.h"
#include "engine/tune/lookups.h"

enum {
	XDPB_MAX_USUAL_KEYS = 32
};

struct xdpb_key_words {
	uint64_t words[XDPB_INDEX_MAX_KEY_SIZE / sizeof(uint64_t)];
};

/* Of one lookup. */
struct xdpb_usual_key {
	const struct xdpb_ir_op *op;

	/* Atomic. Workers that count at once may lose counts or tear the key, which costs only
	 * time. */
	struct xdpb_key_words leader;
	uint32_t votes;
	uint32_t lookups; /* in this window */
	uint32_t others;  /* of those, with another key than the leader */

	struct xdpb_key_words last; /* the leader when the last window ended */
	uint32_t steady_windows;    /* the last ones in a row in which it was usual */
	uint32_t failures;          /* how often code has relied on a key that did not stay */
	bool is_adopted;
	bool has_failed; /* since then */
	struct xdpb_key_words adopted;
};

/* Starts as zeros. */
struct xdpb_usual_keys {
	struct xdpb_usual_key items[XDPB_MAX_USUAL_KEYS];
	uint32_t count;
};

/* Writes the code that counts the operation's keys, if it is such a lookup and there is room. */
void xdpb_usual_keys_count(struct xdpb_usual_keys *keys, struct xdpb_builder *builder,
                           const struct xdpb_ir_op *op);

/* Ends a window of so many packets, and tells how the adopted keys fit it. */
enum xdpb_lookups_fit xdpb_usual_keys_read(struct xdpb_usual_keys *keys, uint64_t packets);

/* Before tuning. Traffic that swings gets none. */
void xdpb_usual_keys_adopt(struct xdpb_usual_keys *keys, bool swings);

/* The lookup's adopted key, or NULL. */
const struct xdpb_key_words *xdpb_usual_keys_find(const struct xdpb_usual_keys *keys,
                                                  const struct xdpb_ir_op *op);

#endif
