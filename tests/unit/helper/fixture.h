/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls helpers as generated code does, on mbufs that need no EAL. */
#ifndef XDPB_TEST_HELPER_FIXTURE_H
#define XDPB_TEST_HELPER_FIXTURE_H

#include <errno.h>
#include <string.h>

#include <rte_mbuf.h>

#include "harness.h"
#include "helper/helper.h"
#include "map/map.h"

enum {
	TEST_CPUS = 4,
	TEST_CPU = 1,
	TEST_INDEX = 5, /* the packet's place in its burst */
	TEST_STACK_SIZE = 8192,
};

struct segment {
	uint16_t headroom;
	uint16_t length;
	uint16_t tailroom;
};

extern struct xdpb_run *test_run;
extern uint8_t test_stack[TEST_STACK_SIZE];

/* Starts afresh, with a packet of 64 bytes, an empty stack and only the log for a map. */
void begin(void);

/* Replaces the packet. Its byte number n is pattern(n). */
struct rte_mbuf *set_segments(const struct segment *segments, size_t count);
#define SET_PACKET(...)                                     \
	set_segments((const struct segment[]){__VA_ARGS__}, \
	             RTE_DIM(((const struct segment[]){__VA_ARGS__})))

uint8_t pattern(uint32_t position);

/* Whether `length` bytes of the packet, from `offset`, are pattern(first) and those after it. */
bool packet_has_pattern(uint32_t offset, uint32_t first, uint32_t length);

unsigned int freed_segments(void);

/* Creates a map that is in the program's scope. It lasts until the next begin(). */
struct xdpb_map *add_map(uint32_t type, uint32_t key_size, uint32_t value_size, uint32_t entries);

/* The last record of a map, and how many there were. */
struct records {
	int count;
	uint32_t size;
	uint8_t data[2048];
};

struct records take_records(struct xdpb_map *map);

/*
 * Calls bpf_NAME with its arguments other than the context. Also checks what the analysis takes
 * on trust from the helper's row, and that the mbufs stay consistent.
 */
#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CALL_PADDED(name, a, b, c, d, e, ...)                                                     \
	call_helper("bpf_" #name, (const uint64_t[]){(uint64_t)(a), (uint64_t)(b), (uint64_t)(c), \
	                                             (uint64_t)(d), (uint64_t)(e)})
int64_t call_helper(const char *name, const uint64_t args[XDPB_MAX_ARGS]);

/* The same, for a helper that returns a pointer. */
#define CALL_FOR_POINTER(...) ((void *)(uintptr_t)CALL(__VA_ARGS__))

/* Whether a call since the last question has aborted the packet. */
bool misused(void);

#endif
