/* SPDX-License-Identifier: BSD-3-Clause */
/* The packets and maps that random programs work on, as plain data that can be compared. */
#ifndef XDPB_TEST_WORLD_H
#define XDPB_TEST_WORLD_H

#include <stddef.h>

#include "dice.h"
#include "object/map_def.h"

enum world_map {
	MAP_DATA,
	MAP_CONSTANTS,
	MAP_SMALL_ARRAY,
	MAP_LARGE_ARRAY,
	MAP_PER_CPU,
	MAP_SMALL_HASH,
	MAP_LARGE_HASH, /* safe programs add no keys to it, so that they fit in a table */
	MAP_COUNT,
};

enum {
	DATA_SIZE = 256, /* inputs, then outputs */
	INPUT_SIZE = 64,
	CONSTANTS_SIZE = 64,
	MAX_ENTRIES = 8,
	PACKET_COUNT = 16,
	/* As in the kernel's test run. */
	HEADROOM = 256,
	RESERVED_HEADROOM = 40,
	LINEAR_SIZE = 3520,
	MIN_PACKET = 14,
	INGRESS_IFINDEX = 1,
};

struct entry {
	uint64_t key;
	uint8_t value[DATA_SIZE];
};

/* Sorted by key. Unused bytes are zero. */
struct table {
	uint64_t count;
	struct entry entries[MAX_ENTRIES];
};

struct packet {
	uint32_t verdict;
	uint32_t length;
	uint8_t bytes[HEADROOM + LINEAR_SIZE];
};

struct world {
	struct packet packets[PACKET_COUNT];
	struct table tables[MAP_COUNT];
};

extern const struct xdpb_map_def world_maps[MAP_COUNT];

bool world_map_is_hash(enum world_map map);

/* Often one of a few numbers that the seed favours, so that programs and their data meet. */
uint64_t world_number(uint64_t seed, struct dice *dice);

void world_create(struct world *world, uint64_t seed);
void world_set_packet(struct packet *packet, uint32_t result, const void *bytes, uint32_t length);

/* NULL if the key is missing. */
uint8_t *table_find(struct table *table, uint64_t key);
/* The key must be missing, and the table not full. */
uint8_t *table_insert(struct table *table, uint64_t key);
void table_remove(struct table *table, uint64_t key);

/* These describe the first difference. */
bool world_packets_differ(const struct world *expected, const struct world *found, uint32_t count,
                          char *text, size_t size);
bool world_maps_differ(const struct world *expected, const struct world *found, char *text,
                       size_t size);

#endif
