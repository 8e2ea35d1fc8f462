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
	MAP_COUNTERS,   /* most programs only add to its values */
	MAP_FLOWS,      /* safe programs use only the keys of world_flow() */

	/* Most programs only read these, though nothing forbids them to write. */
	MAP_GLOBALS,
	MAP_SETTINGS,
	MAP_CPU_SETTINGS,
	MAP_TINY_HASH,
	MAP_EMPTY_HASH, /* it too gets no keys */

	/* Safe programs reach these only through a map of maps. */
	MAP_INNER_ARRAY,
	MAP_INNER_HASH,

	/* A value in their tables is the `enum world_map` of an inner map. */
	MAP_ARRAY_OF_ARRAYS,
	MAP_ARRAY_OF_HASHES,
	MAP_HASH_OF_ARRAYS,

	MAP_PROGRAMS, /* a value in its table is a number for program_target() */
	MAP_RING,     /* its table is empty */
	MAP_COUNT,
};

enum {
	DATA_SIZE = 256, /* inputs, then outputs */
	INPUT_SIZE = 64,
	CONSTANTS_SIZE = 64, /* and that of the globals */
	MAX_ENTRIES = 8,
	RING_SIZE = 4096,
	PACKET_COUNT = 16,
	/* As in the kernel's test run. */
	HEADROOM = 256,
	RESERVED_HEADROOM = 40,
	LINEAR_SIZE = 3520,
	MIN_PACKET = 14,
	INGRESS_IFINDEX = 1,
};

struct flow {
	uint32_t address[4];
	uint16_t port;
	uint8_t protocol;
	uint8_t padding;
};

/* Bytes past the map's key size are zero. */
union key {
	uint64_t words[3];
	struct flow flow;
};

struct entry {
	union key key;
	uint8_t value[DATA_SIZE];
};

/* Sorted by key. Unused bytes are zero. */
struct table {
	uint64_t count;
	struct entry entries[MAX_ENTRIES];
};

/* What a consumer gets from the ring buffer: each record's size in 8 bytes, then its bytes. */
struct records {
	uint32_t length;
	uint8_t bytes[RING_SIZE];
};

struct packet {
	uint32_t verdict;
	uint32_t meta_length; /* the first of the bytes are metadata */
	uint32_t length;      /* with those */
	uint8_t bytes[HEADROOM + LINEAR_SIZE];
};

struct world {
	struct packet packets[PACKET_COUNT];
	struct table tables[MAP_COUNT];
	struct records records;
};

extern const struct xdpb_map_def world_maps[MAP_COUNT];

bool world_map_is_hash(enum world_map map);
/* Whether its values are bytes, which programs can point to. */
bool world_map_has_values(enum world_map map);
/* The maps, by bit, that a map of maps may hold. */
uint32_t world_inner_maps(enum world_map map);

/* One of eight keys. Those that are not `wide` use only the first word of the address. */
struct flow world_flow(bool wide, bool second_host, bool second_port);

/* Often one of a few numbers that the seed favours, so that programs and their data meet. */
uint64_t world_number(uint64_t seed, struct dice *dice);

void world_create(struct world *world, uint64_t seed);
void world_set_packet(struct packet *packet, uint32_t result, const void *bytes,
                      uint32_t meta_length, uint32_t length);
void world_add_record(struct records *records, const void *bytes, uint64_t size);

/* NULL if the key is missing. */
uint8_t *table_find(struct table *table, union key key);
/* The key must be missing, and the table not full. */
uint8_t *table_insert(struct table *table, union key key);
void table_remove(struct table *table, union key key);

/* These describe the first difference. The maps include the records. */
bool world_packets_differ(const struct world *expected, const struct world *found, uint32_t count,
                          char *text, size_t size);
bool world_maps_differ(const struct world *expected, const struct world *found, char *text,
                       size_t size);

#endif
