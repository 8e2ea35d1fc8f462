/* SPDX-License-Identifier: BSD-3-Clause */
#include "world.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <linux/bpf.h>

#include "helper/run.h"

enum {
	FAVOURITE_NUMBERS = 6,
	/* Engines look ahead only into a map that could outgrow the caches. */
	FAR_ENTRIES = 16384,
};

#define MAP(title, kind, key, value, entries, ...) \
	{.name = (title),                          \
	 .type = BPF_MAP_TYPE_##kind,              \
	 .key_size = (key),                        \
	 .value_size = (value),                    \
	 .max_entries = (entries),                 \
	 __VA_ARGS__}

const struct xdpb_map_def world_maps[MAP_COUNT] = {
	[MAP_DATA] = MAP("data", ARRAY, 4, DATA_SIZE, 1),
	[MAP_CONSTANTS] = MAP("constants", ARRAY, 4, CONSTANTS_SIZE, 1, .flags = BPF_F_RDONLY_PROG),
	[MAP_SMALL_ARRAY] = MAP("small_array", ARRAY, 4, 12, 4),
	[MAP_LARGE_ARRAY] = MAP("large_array", ARRAY, 4, 32, 3),
	[MAP_PER_CPU] = MAP("per_cpu", PERCPU_ARRAY, 4, 24, 5),
	[MAP_SMALL_HASH] = MAP("small_hash", HASH, 4, 16, MAX_ENTRIES),
	[MAP_LARGE_HASH] = MAP("large_hash", HASH, 8, 32, FAR_ENTRIES, .flags = BPF_F_NO_PREALLOC),
};

bool
world_map_is_hash(enum world_map map)
{
	return world_maps[map].type == BPF_MAP_TYPE_HASH;
}

uint64_t
world_number(uint64_t seed, struct dice *dice)
{
	struct dice favourite = {derive(~seed, roll(dice, FAVOURITE_NUMBERS))};
	uint64_t nudge = (uint64_t)PICK(dice, -1, 0, 0, 0, 1);
	uint64_t any = roll_edge(dice);

	return chance(dice, 50) ? roll_edge(&favourite) + nudge : any;
}

static void
fill(uint8_t *bytes, uint32_t size, uint64_t seed, struct dice *dice)
{
	for (uint32_t at = 0; at < size; at += 8) {
		uint64_t number = world_number(seed, dice);

		memcpy(bytes + at, &number, MIN(size - at, 8));
	}
}

void
world_create(struct world *world, uint64_t seed)
{
	struct dice dice = {seed};

	memset(world, 0, sizeof(*world));
	for (int i = 0; i < PACKET_COUNT; i++) {
		struct packet *packet = &world->packets[i];

		packet->length = MIN_PACKET + roll(&dice, i < PACKET_COUNT / 2 ? 120 : 30);
		fill(packet->bytes, packet->length, seed, &dice);
	}
	for (int map = 0; map < MAP_COUNT; map++)
		for (uint32_t key = 0; key < MIN(world_maps[map].max_entries, MAX_ENTRIES); key++)
			if (!world_map_is_hash(map) || chance(&dice, 65))
				fill(table_insert(&world->tables[map], key),
				     world_maps[map].value_size, seed, &dice);
}

void
world_set_packet(struct packet *packet, uint32_t result, const void *bytes, uint32_t length)
{
	*packet = (struct packet){.verdict = MIN(result, XDPB_VERDICT_INVALID), .length = length};
	memcpy(packet->bytes, bytes, length);
}

static uint64_t
position(const struct table *table, uint64_t key)
{
	uint64_t at = 0;

	while (at < table->count && table->entries[at].key < key)
		at++;
	return at;
}

uint8_t *
table_find(struct table *table, uint64_t key)
{
	uint64_t at = position(table, key);

	return at < table->count && table->entries[at].key == key ? table->entries[at].value : NULL;
}

uint8_t *
table_insert(struct table *table, uint64_t key)
{
	uint64_t at = position(table, key);
	struct entry *entry = &table->entries[at];

	memmove(entry + 1, entry, (table->count++ - at) * sizeof(*entry));
	*entry = (struct entry){.key = key};
	return entry->value;
}

void
table_remove(struct table *table, uint64_t key)
{
	uint64_t at = position(table, key);
	struct entry *entry = &table->entries[at];

	memmove(entry, entry + 1, (--table->count - at) * sizeof(*entry));
	table->entries[table->count] = (struct entry){0};
}

static bool
bytes_differ(const char *name, uint64_t index, const uint8_t *expected, const uint8_t *found,
             uint32_t length, char *text, size_t size)
{
	for (uint32_t at = 0; at < length; at += 8) {
		uint64_t right = 0;
		uint64_t wrong = 0;

		memcpy(&right, expected + at, MIN(length - at, 8));
		memcpy(&wrong, found + at, MIN(length - at, 8));
		if (right != wrong) {
			snprintf(text, size,
			         "%s[%" PRIu64 "] has %#" PRIx64 " at offset %u, not %#" PRIx64,
			         name, index, wrong, at, right);
			return true;
		}
	}
	return false;
}

bool
world_packets_differ(const struct world *expected, const struct world *found, uint32_t count,
                     char *text, size_t size)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct packet *right = &expected->packets[i];
		const struct packet *wrong = &found->packets[i];

		if (right->verdict != wrong->verdict || right->length != wrong->length) {
			snprintf(text, size,
			         "packet[%u] has verdict %u and %u bytes, not %u and %u", i,
			         wrong->verdict, wrong->length, right->verdict, right->length);
			return true;
		}
		if (bytes_differ("packet", i, right->bytes, wrong->bytes, right->length, text,
		                 size))
			return true;
	}
	return false;
}

bool
world_maps_differ(const struct world *expected, const struct world *found, char *text, size_t size)
{
	for (int map = 0; map < MAP_COUNT; map++) {
		const struct xdpb_map_def *def = &world_maps[map];

		for (int i = 0; i < MAX_ENTRIES; i++) {
			const struct entry *right = &expected->tables[map].entries[i];
			const struct entry *wrong = &found->tables[map].entries[i];

			if (expected->tables[map].count != found->tables[map].count ||
			    right->key != wrong->key) {
				snprintf(text, size, "%s has other keys", def->name);
				return true;
			}
			if (bytes_differ(def->name, right->key, right->value, wrong->value,
			                 def->value_size, text, size))
				return true;
		}
	}
	return false;
}
