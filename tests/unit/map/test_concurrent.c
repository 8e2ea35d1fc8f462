/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers beside a control thread. Clean under ThreadSanitizer. */
#include <string.h>

#include "common/rcu.h"
#include "fixture.h"
#include "map/events.h"
#include "map/hash_replace.h"
#include "map/lock.h"
#include "map/lpm.h"
#include "map/redirect_read.h"
#include "probe.h"

enum {
	TURNS = 100000,
	CONTROL = CPUS, /* the thread that is no worker */
	STEADY = 40,    /* keys that are replaced but never deleted */
};

/* Returns whether all was as it must be. */
typedef bool (*step_fn)(struct xdpb_map *map, uint32_t thread, uint32_t random);

struct thread {
	pthread_t handle;
	struct xdpb_map *map;
	step_fn step;
	uint32_t id;
	uint32_t wrong;
};

static int64_t balance;

static void *
run_thread(void *argument)
{
	struct thread *thread = argument;
	struct xdpb_rcu_reader reader = {0};
	__u64 state = thread->id;

	thread->wrong = xdpb_rcu_register(&reader) != 0;
	for (uint32_t turn = 0; turn < TURNS; turn++) {
		if (thread->id != CONTROL)
			xdpb_rcu_enter(&reader);
		thread->wrong +=
			!thread->step(thread->map, thread->id, probe_draw(&state, UINT32_MAX));
		xdpb_rcu_leave(&reader);
	}
	xdpb_rcu_unregister(&reader);
	return NULL;
}

static void
race(struct xdpb_map *map, step_fn step)
{
	struct thread threads[CPUS + 1];

	balance = 0;
	for (uint32_t id = 0; id <= CPUS; id++) {
		threads[id] = (struct thread){.map = map, .step = step, .id = id};
		REQUIRE(pthread_create(&threads[id].handle, NULL, run_thread, &threads[id]) == 0);
	}
	for (uint32_t id = 0; id <= CPUS; id++) {
		pthread_join(threads[id].handle, NULL);
		CU_ASSERT_EQUAL(threads[id].wrong, 0);
	}
}

/* As a hash key it is unique; in a trie it is a /25 to /32 that covers no other. */
static void
make_key(uint32_t key[2], uint32_t index)
{
	key[0] = 25 + index % 8;
	key[1] = index * 0x00010101;
}

/* As tuned code does. The element may have become another key's since the lookup. */
static bool
replace_what_is_found(struct xdpb_map *map, const uint32_t key[2], uint64_t value, uint32_t cpu)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	const void *found = map->lookup(map, key, cpu);
	struct xdpb_key words[2];

	if (found == NULL)
		return false;
	xdpb_key_init(&words[0], key, 2 * sizeof(*key));
	xdpb_key_init(&words[1], &value, sizeof(value));

	const uint32_t number = xdpb_hash_number_of(table, found, cpu);
	const struct xdpb_hash_entry entry = {
		.key = &words[0], .value = &words[1], .per_cpu = xdpb_map_is_per_cpu(map)};

	xdpb_hash_try_replace(xdpb_hash_of(map), table, xdpb_hash_likely_bucket(table, number),
	                      number, entry, cpu);
	return true;
}

static bool
churn(struct xdpb_map *map, uint32_t thread, uint32_t random)
{
	uint64_t value = random % (2 * STEADY);
	bool lru = map->def.type == BPF_MAP_TYPE_LRU_HASH;
	uint32_t key[2];
	uint32_t next[2];
	uint64_t read[CPUS];
	struct xdpb_map_usage usage;

	make_key(key, value);
	if (value >= STEADY && (random & 1 << 20) != 0)
		return xdpb_map_program_delete(map, key) != -EINVAL;
	if (thread != CONTROL)
		map->prefetch_value(map, map->prefetch(map, key, thread), thread);
	if (thread == CONTROL)
		return xdpb_map_get_usage(map, &usage) && usage.entries <= map->def.max_entries &&
		       xdpb_map_control_update(map, key, (uint64_t[CPUS]){value}, BPF_ANY, NULL) ==
		               0 &&
		       xdpb_map_control_next_key(map, key, next) != -EINVAL &&
		       (xdpb_map_control_lookup(map, key, read, 0) == 0
		                ? read[0] == value || (read[0] == 0 && xdpb_map_is_per_cpu(map))
		                : lru || value >= STEADY);
	if ((random & 1 << 21) != 0)
		return map->update(map, key, &value, BPF_ANY, thread) != -E2BIG;
	if ((random & 1 << 22) != 0 && map->def.type != BPF_MAP_TYPE_LPM_TRIE)
		return replace_what_is_found(map, key, value, thread) || value >= STEADY || lru;
	return map->lookup(map, key, thread) != NULL || value >= STEADY || lru;
}

static void
steady_keys_are_never_missed(void)
{
	const struct xdpb_map_def defs[] = {
		{DEF(HASH, 8, 8, 2 * STEADY)},
		{DEF(LRU_HASH, 8, 8, 2)},
		{DEF(PERCPU_HASH, 8, 8, 2 * STEADY)},
		{DEF(LRU_HASH, 8, 8, STEADY)},
		{DEF(LPM_TRIE, 8, 8, 2 * STEADY), .flags = BPF_F_NO_PREALLOC},
		{DEF(LPM_TRIE, 8, 8, 2 * STEADY + XDPB_LPM_DIRECT_ENTRIES),
	         .flags = BPF_F_NO_PREALLOC},
	};

	for (size_t i = 0; i < RTE_DIM(defs); i++) {
		struct xdpb_map *map = make_map(&defs[i]);
		uint32_t key[2];

		for (uint64_t value = 0; value < STEADY; value++) {
			make_key(key, value);
			map->update(map, key, &value, BPF_ANY, 0);
		}
		/* Where there is room, prefixes that cover no key bring the direct tables in. */
		for (uint32_t other = 2 * STEADY; other < map->def.max_entries; other++)
			map->update(map, (uint32_t[]){32, ~other}, &(uint64_t){0}, BPF_ANY, 0);
		race(map, churn);
		while (xdpb_map_control_next_key(map, NULL, key) == 0)
			REQUIRE(xdpb_map_control_delete(map, key) == 0);
		CU_ASSERT_EQUAL(xdpb_map_element_count(map), 0);
		xdpb_map_destroy(map);
	}
}

static bool
count_under_lock(struct xdpb_map *map, uint32_t thread, uint32_t random)
{
	uint64_t *value = find(map, 0, 0);
	uint64_t copy[3];

	if (thread == CONTROL)
		return xdpb_map_control_lookup(map, &(uint32_t){0}, copy, BPF_F_LOCK) == 0 &&
		       (uint32_t)copy[0] == 0 && copy[1] == copy[2];
	xdpb_value_lock(value);
	value[0] = random;
	value[1]++;
	value[2]++;
	xdpb_value_unlock(value);
	return true;
}

static void
locks_exclude_whatever_their_word_holds(void)
{
	struct xdpb_map *map = MAKE(DEF(ARRAY, 4, 24, 1), .has_lock = true);

	race(map, count_under_lock);
	CU_ASSERT_EQUAL(find(map, 0, 0)[1], CPUS * TURNS);
	xdpb_map_destroy(map);
}

static void
add_to_balance(int64_t amount)
{
	__atomic_fetch_add(&balance, amount, __ATOMIC_RELAXED);
}

static bool
push_or_pop(struct xdpb_map *map, uint32_t thread, uint32_t random)
{
	int64_t value[5] = {random, 0, 0, 0, random};

	if (thread == CONTROL)
		xdpb_map_program_peek(map, value);
	else if (random % 2 == 0 && xdpb_map_program_push(map, value, 0) == 0)
		add_to_balance(value[0]);
	else if (xdpb_map_program_pop(map, value) == 0)
		add_to_balance(-value[0]);
	return value[0] == value[4];
}

static void
a_stack_loses_and_tears_nothing(void)
{
	struct xdpb_map *map = MAKE(DEF(STACK, 0, 40, 4));
	int64_t value[5];

	race(map, push_or_pop);
	while (xdpb_map_program_pop(map, value) == 0)
		balance -= value[0];
	CU_ASSERT_EQUAL(balance, 0);
	xdpb_map_destroy(map);
}

static void
take_record(void *context __rte_unused, uint32_t slot __rte_unused, const void *data, uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		add_to_balance(-((const uint8_t *)data)[i]);
}

static bool
produce_or_consume(struct xdpb_map *map, uint32_t thread, uint32_t random)
{
	uint8_t bytes[40];
	uint32_t size = random % sizeof(bytes);
	uint64_t lost;

	if (thread == CONTROL)
		return xdpb_events_consume(map, take_record, NULL, UINT32_MAX, &lost) >= 0;
	memset(bytes, (uint8_t)random, size);
	if (xdpb_ringbuf_output(map, bytes, size, 0) == 0)
		add_to_balance(size * (uint8_t)random);
	return true;
}

static void
a_ring_delivers_what_it_accepted(void)
{
	struct xdpb_map *map = MAKE(DEF(RINGBUF, 0, 0, 4096));

	race(map, produce_or_consume);
	produce_or_consume(map, CONTROL, 0);
	CU_ASSERT_EQUAL(balance, 0);
	xdpb_map_destroy(map);
}

static bool
retarget(struct xdpb_map *map, uint32_t thread, uint32_t random)
{
	static const char programs[64];
	uint32_t key = random % 4 * 2; /* two keys want each of two slots */
	uint32_t ifindex = 4 + random % 60;
	struct xdpb_redirect_entry entry;

	if (thread == CONTROL && (random & 1 << 20) != 0)
		return xdpb_map_control_delete(map, &key) != -EINVAL;
	if (thread == CONTROL)
		return xdpb_map_control_update(map, &key, (uint32_t[]){ifindex, 1}, 0,
		                               &programs[ifindex]) == 0;
	return !(xdpb_redirect_resolve_quickly(map, key, &entry) ||
	         xdpb_redirect_resolve(map, key, &entry)) ||
	       (entry.value % 4 * 2 == key &&
	        (const char *)entry.program == &programs[entry.value]);
}

static void
redirect_entries_are_never_torn(void)
{
	struct xdpb_map *map = MAKE(DEF(DEVMAP_HASH, 4, 8, 4));

	race(map, retarget);
	xdpb_map_destroy(map);
}

static struct xdpb_map *inner_maps[2];

/* The control thread spoils the inner map that it has just replaced. */
static bool
swap_inner(struct xdpb_map *map, uint32_t thread, uint32_t random)
{
	if (thread != CONTROL)
		return holds((struct xdpb_map *)find(map, 0, thread), 0, 0, thread);
	if (random % 2000 != 0)
		return true;
	balance ^= 1;
	return put(inner_maps[balance], 0, 0, 0) == 0 &&
	       store(map, 0, 1, inner_maps[balance]) == 0 &&
	       put(inner_maps[balance ^ 1], 0, 1, 0) == 0;
}

static void
an_outer_update_waits_for_readers(void)
{
	const struct xdpb_map_def model = {DEF(ARRAY, 4, 8, 1)};
	struct xdpb_map *map = MAKE(DEF(ARRAY_OF_MAPS, 4, 4, 1), .inner = &model);

	inner_maps[0] = make_map(&model);
	inner_maps[1] = make_map(&model);
	REQUIRE(store(map, 0, 1, inner_maps[0]) == 0);
	race(map, swap_inner);
	xdpb_map_destroy(map);
	xdpb_map_destroy(inner_maps[0]);
	xdpb_map_destroy(inner_maps[1]);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(steady_keys_are_never_missed),
		UNIT_TEST(locks_exclude_whatever_their_word_holds),
		UNIT_TEST(a_stack_loses_and_tears_nothing),
		UNIT_TEST(a_ring_delivers_what_it_accepted),
		UNIT_TEST(redirect_entries_are_never_torn),
		UNIT_TEST(an_outer_update_waits_for_readers),
	};

	return UNIT_RUN("maps under concurrent use", tests);
}
