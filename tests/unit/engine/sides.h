/* SPDX-License-Identifier: BSD-3-Clause */
/* The programs of one object twice: as tuned code, and on the interpreter. */
#ifndef XDPB_TEST_SIDES_H
#define XDPB_TEST_SIDES_H

#include "dice.h"
#include "harness.h"
#include "runtime/context.h"
#include "tuning.h"

enum {
	BURST = 32,
	CPUS = 2,
	ADDRESSES = 400,
	FLOWS = 1 << 15, /* as many as the table holds */
};

enum {
	TUNED,
	PLAIN,
	SIDES
};

extern struct side {
	struct xdpb_object *object;
	struct xdpb_program *program;
	struct xdpb_run *run;
	struct frame frames[BURST];
	uint8_t verdicts[BURST];
} sides[SIDES];

/* Packets take their addresses from these, or else their flows from the first so many numbers. */
extern struct address addresses[ADDRESSES];
extern uint32_t flow_count;
extern struct dice dice;

void open_sides(const char *entry);
void open_sides_with_budget(const char *entry, uint32_t loop_budget);
void close_sides(void);

/* These write to both sides. `target` names a program for "chain", and else a map. */
void put_bytes(const char *name, const void *key, size_t key_size, uint32_t value);
void put(const char *name, uint32_t key, uint32_t value);
void put_reference(const char *name, uint32_t key, const char *target);

void run_side(struct side *side, const struct xdpb_program *program);

/* Requires the same verdicts and frames of both sides. */
void compare_bursts(uint32_t count);

/* No thread takes the code away afterwards, so only its guards can notice a change. */
void tune(void);

/* "" if the code is not specialised on the map. */
const char *use_of(const char *map);

/* Opens and tunes for more flows than the map "flows" holds, which then counts as far. */
void open_flooded(const char *entry);

/* Compares bursts, in some of which look-ahead must reach the digest site. */
void compare_with_digests(uint32_t site);

#endif
