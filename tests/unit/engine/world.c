/* SPDX-License-Identifier: BSD-3-Clause */
#include "world.h"

#include <assert.h>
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
	[MAP_PER_CPU] = MAP("per_cpu", PERCPU_ARRAY, 4, 24, 1),
	[MAP_SMALL_HASH] = MAP("small_hash", HASH, 4, 16, MAX_ENTRIES),
	[MAP_LARGE_HASH] = MAP("large_hash", HASH, 8, 32, FAR_ENTRIES, .flags = BPF_F_NO_PREALLOC),
	[MAP_COUNTERS] = MAP("counters", PERCPU_ARRAY, 4, 16, 4),
	[MAP_FLOWS] = MAP("flows", LRU_HASH, sizeof(struct flow), 16, FAR_ENTRIES),
	[MAP_GLOBALS] = MAP("globals", ARRAY, 4, CONSTANTS_SIZE, 1),
	[MAP_SETTINGS] = MAP("settings", ARRAY, 4, 16, 6),
	[MAP_CPU_SETTINGS] = MAP("cpu_settings", PERCPU_ARRAY, 4, 8, 3),
	[MAP_TINY_HASH] = MAP("tiny_hash", HASH, 4, 8, MAX_ENTRIES),
	[MAP_EMPTY_HASH] = MAP("empty_hash", HASH, 8, 16, FAR_ENTRIES, .flags = BPF_F_NO_PREALLOC),
	[MAP_INNER_ARRAY] = MAP("inner_array", ARRAY, 4, 12, 4),
	[MAP_INNER_HASH] = MAP("inner_hash", HASH, 4, 16, MAX_ENTRIES),
	[MAP_ARRAY_OF_ARRAYS] = MAP("array_of_arrays", ARRAY_OF_MAPS, 4, 4, 2,
                                    .inner = &world_maps[MAP_INNER_ARRAY]),
	[MAP_ARRAY_OF_HASHES] = MAP("array_of_hashes", ARRAY_OF_MAPS, 4, 4, 3,
                                    .inner = &world_maps[MAP_INNER_HASH]),
	[MAP_HASH_OF_ARRAYS] =
		MAP("hash_of_arrays", HASH_OF_MAPS, 4, 4, 3, .inner = &world_maps[MAP_INNER_ARRAY]),
	[MAP_PROGRAMS] = MAP("programs", PROG_ARRAY, 4, 4, 4),
	[MAP_RING] = MAP("ring", RINGBUF, 0, 0, RING_SIZE),
};

bool
world_map_is_hash(enum world_map map)
{
	uint32_t type = world_maps[map].type;

	return type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_LRU_HASH;
}

bool
world_map_has_values(enum world_map map)
{
	return world_maps[map].inner == NULL && map != MAP_PROGRAMS && map != MAP_RING;
}

/* One of the two is a map that programs also name, so that a value has two ways to it. */
uint32_t
world_inner_maps(enum world_map map)
{
	if (world_maps[map].inner == NULL)
		return 0;
	return world_maps[map].inner->type == BPF_MAP_TYPE_ARRAY
	               ? 1 << MAP_INNER_ARRAY | 1 << MAP_SMALL_ARRAY
	               : 1 << MAP_INNER_HASH | 1 << MAP_SMALL_HASH;
}

struct flow
world_flow(bool wide, bool second_host, bool second_port)
{
	struct flow flow = {.port = 80 + second_port, .protocol = 6};

	for (uint32_t i = 0; i < (wide ? 4 : 1); i++)
		flow.address[i] = 0x0a000010 * (i + 1) + second_host;
	return flow;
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

static uint32_t
percent_of_keys(enum world_map map)
{
	if (map == MAP_EMPTY_HASH || map == MAP_RING)
		return 0;
	if (map == MAP_TINY_HASH)
		return 25;
	if (!world_map_has_values(map))
		return 80;
	return world_map_is_hash(map) ? 65 : 100;
}

static void
fill_value(uint8_t *value, enum world_map map, uint64_t seed, struct dice *dice)
{
	uint32_t inner = world_inner_maps(map);
	uint32_t size = world_maps[map].value_size;

	if (inner != 0) {
		*value = chance(dice, 50) ? __builtin_ctz(inner) : 31 - __builtin_clz(inner);
		return;
	}
	if (map == MAP_PROGRAMS) {
		*value = roll(dice, UINT8_MAX);
		return;
	}
	fill(value, size, seed, dice);
	/* Settings are often switches. */
	for (uint32_t at = 0; map >= MAP_GLOBALS && map <= MAP_CPU_SETTINGS && at < size; at += 4)
		if (chance(dice, 40))
			memcpy(value + at, &(uint32_t){roll(dice, 2)}, sizeof(uint32_t));
}

static void
fill_table(struct table *table, enum world_map map, uint64_t seed, struct dice *dice)
{
	for (uint32_t i = 0; i < MIN(world_maps[map].max_entries, MAX_ENTRIES); i++) {
		union key key = {{i}};

		if (map == MAP_FLOWS)
			key.flow = world_flow(i & 1, i & 2, i & 4);
		if (chance(dice, percent_of_keys(map)))
			fill_value(table_insert(table, key), map, seed, dice);
	}
}

void
world_create(struct world *world, uint64_t seed)
{
	struct dice dice = {seed};
	uint32_t percent_with_metadata = PICK(&dice, 0, 30, 80);

	memset(world, 0, sizeof(*world));
	for (int i = 0; i < PACKET_COUNT; i++) {
		struct packet *packet = &world->packets[i];

		if (chance(&dice, percent_with_metadata))
			packet->meta_length = PICK(&dice, 4, 8, 16, 32);
		packet->length = packet->meta_length + MIN_PACKET +
		                 roll(&dice, i < PACKET_COUNT / 2 ? 120 : 30);
		fill(packet->bytes, packet->length, seed, &dice);
	}
	for (int map = 0; map < MAP_COUNT; map++)
		fill_table(&world->tables[map], map, seed, &dice);
}

void
world_set_packet(struct packet *packet, uint32_t result, const void *bytes, uint32_t meta_length,
                 uint32_t length)
{
	*packet = (struct packet){.verdict = MIN(result, XDPB_VERDICT_INVALID),
	                          .meta_length = meta_length,
	                          .length = length};
	memcpy(packet->bytes, bytes, length);
}

void
world_add_record(struct records *records, const void *bytes, uint64_t size)
{
	assert(records->length + sizeof(size) + size <= sizeof(records->bytes));
	memcpy(records->bytes + records->length, &size, sizeof(size));
	memcpy(records->bytes + records->length + sizeof(size), bytes, size);
	records->length += sizeof(size) + size;
}

static int
compare_keys(const union key *a, const union key *b)
{
	return memcmp(a->words, b->words, sizeof(a->words));
}

static uint64_t
position(const struct table *table, const union key *key)
{
	uint64_t at = 0;

	while (at < table->count && compare_keys(&table->entries[at].key, key) < 0)
		at++;
	return at;
}

uint8_t *
table_find(struct table *table, union key key)
{
	uint64_t at = position(table, &key);
	struct entry *entry = &table->entries[at];

	return at < table->count && compare_keys(&entry->key, &key) == 0 ? entry->value : NULL;
}

uint8_t *
table_insert(struct table *table, union key key)
{
	uint64_t at = position(table, &key);
	struct entry *entry = &table->entries[at];

	assert(table->count < MAX_ENTRIES);
	memmove(entry + 1, entry, (table->count++ - at) * sizeof(*entry));
	*entry = (struct entry){.key = key};
	return entry->value;
}

void
table_remove(struct table *table, union key key)
{
	uint64_t at = position(table, &key);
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
		if (right->meta_length != wrong->meta_length) {
			snprintf(text, size, "packet[%u] has %u bytes of metadata, not %u", i,
			         wrong->meta_length, right->meta_length);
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
			    compare_keys(&right->key, &wrong->key) != 0) {
				snprintf(text, size, "%s has other keys", def->name);
				return true;
			}
			if (bytes_differ(def->name, right->key.words[0], right->value, wrong->value,
			                 def->value_size, text, size))
				return true;
		}
	}
	if (expected->records.length != found->records.length) {
		snprintf(text, size, "the records take %u bytes, not %u", found->records.length,
		         expected->records.length);
		return true;
	}
	return bytes_differ("records", 0, expected->records.bytes, found->records.bytes,
	                    expected->records.length, text, size);
}
