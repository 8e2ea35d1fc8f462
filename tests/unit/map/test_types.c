/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <xdpburst/base.h>

#include "common/error.h"
#include "common/rcu.h"
#include "fixture.h"
#include "map/contents.h"
#include "map/events.h"
#include "map/redirect.h"
#include "probe.h"

static bool
error_has(const char *text)
{
	return strstr(xdpb_last_error(), text) != NULL;
}

static void
what_is_missing_or_too_large_is_named(void)
{
	struct xdpb_map *map = xdpb_map_create(&(struct xdpb_map_def){DEF(SOCKMAP, 4, 4, 1)}, 1);

	REQUIRE(map != NULL && map->unsupported != NULL);
	CU_ASSERT_STRING_EQUAL(map->unsupported, "map type sockmap");
	CU_ASSERT(store(map, 0, 0, NULL) == -EOPNOTSUPP && error_has("sockmap"));
	xdpb_map_destroy(map);
	map = xdpb_map_create(&(struct xdpb_map_def){DEF(ARRAY, 4, 1 << 20, 1 << 30)}, 1);
	CU_ASSERT(map == NULL && errno == ENOMEM);
	CU_ASSERT(error_has("'ARRAY'") && error_has("1125899906842624 bytes"));
}

static long
peak_kilobytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void
sparse_maps_cost_little(void)
{
	long before = peak_kilobytes();
	struct xdpb_map *maps[] = {MAKE(DEF(ARRAY, 4, 8, 1 << 25)),
	                           MAKE(DEF(LRU_HASH, 4, 8, 1 << 23)),
	                           MAKE(DEF(PERCPU_HASH, 4, 8, 1 << 22))};

	for (uint32_t i = 0; i < 300; i++)
		CU_ASSERT_EQUAL(put(maps[i % 3], i * 100000, 1, 0), 0);
	CU_ASSERT(peak_kilobytes() - before < 32 * 1024);
	for (uint32_t i = 0; i < 3; i++)
		xdpb_map_destroy(maps[i]);
}

static void
look_ahead_takes_any_key_and_hint(void)
{
	const struct xdpb_map_def model = {DEF(ARRAY, 4, 8, 1)};
	const struct xdpb_map_def defs[] = {
		{DEF(PERCPU_ARRAY, 4, 8, 500)},
		{DEF(HASH, 7, 8, 500)},
		{DEF(LRU_PERCPU_HASH, 16, 8, 500)},
		{DEF(LPM_TRIE, 5, 8, 500), .flags = BPF_F_NO_PREALLOC},
		{DEF(LPM_TRIE, 20, 8, 500), .flags = BPF_F_NO_PREALLOC},
		{DEF(HASH_OF_MAPS, 4, 4, 500), .inner = &model},
		{DEF(DEVMAP, 4, 4, 500)},
	};
	__u64 state = 1;

	for (size_t i = 0; i < RTE_DIM(defs); i++) {
		struct xdpb_map *map = make_map(&defs[i]);
		uint8_t *key = malloc(defs[i].key_size); /* so that a sanitizer sees its end */
		struct xdpb_map_usage before;
		struct xdpb_map_usage after;
		bool unchanged = true;

		REQUIRE(key != NULL);
		for (uint32_t turn = 0; turn < 2000; turn++) {
			for (uint32_t at = 0; at < defs[i].key_size; at++)
				key[at] = at == 0 || at >= 4 ? probe_draw(&state, 256) & 0x9f : 0;
			map->update(map, key, &state, BPF_ANY, 0);
			xdpb_map_get_usage(map, &before);
			map->prefetch_value(map, map->prefetch(map, key, 1), 1);
			map->prefetch_value(map, state >> turn % 64, 1);
			xdpb_map_get_usage(map, &after);
			unchanged &= memcmp(&before, &after, sizeof(before)) == 0;
		}
		CU_ASSERT(unchanged && !xdpb_map_prefetch_pays(map));
		free(key);
		xdpb_map_destroy(map);
	}
}

static void
look_ahead_pays_only_while_a_map_holds_much(void)
{
	struct xdpb_map *map = MAKE(DEF(HASH, 4, 8, 1 << 22));
	uint32_t keys = 0;

	while (!xdpb_map_prefetch_pays(map))
		REQUIRE(put(map, keys++, 0, 0) == 0);
	CU_ASSERT(keys > 1024);
	/* The last key may have added a bucket too, which stays. */
	for (uint32_t key = 0; key < 4; key++)
		REQUIRE(xdpb_map_program_delete(map, &key) == 0);
	CU_ASSERT(!xdpb_map_prefetch_pays(map));
	xdpb_map_destroy(map);
}

static void
array(void)
{
	struct xdpb_map *map = MAKE(DEF(PERCPU_ARRAY, 4, 8, 2));
	uint64_t slots[CPUS];
	uint32_t cursor[2] = {0};

	CU_ASSERT(put(map, 1, 7, 2) == 0 && put(map, 2, 7, 2) == -E2BIG);
	CU_ASSERT_EQUAL(xdpb_map_control_lookup(map, &(uint32_t){1}, slots, 0), 0);
	CU_ASSERT(slots[0] == 0 && slots[2] == 7);
	for (uint32_t key = 0; key < 3; key++)
		CU_ASSERT_PTR_EQUAL(xdpb_map_next_value(map, cursor, 2), find(map, key, 2));
	CU_ASSERT_EQUAL(*(const uint32_t *)xdpb_map_cursor_key(map, cursor), 1);
	CU_ASSERT(xdpb_map_owns(map, find(map, 1, 2), 8) &&
	          !xdpb_map_owns(map, find(map, 1, 2) + 1, 1));
	map->frozen = true;
	CU_ASSERT(xdpb_map_control_update(map, cursor, slots, 0, NULL) == -EPERM &&
	          error_has("frozen"));
	xdpb_map_destroy(map);
}

static void
lpm_keeps_old_values_for_a_grace_period(void)
{
	struct xdpb_map *map = MAKE(DEF(LPM_TRIE, 8, 8, 2), .flags = BPF_F_NO_PREALLOC);
	const uint32_t net[] = {8, 0x0a0a0a0a};
	const uint32_t host[] = {32, 0x0a00000a};
	struct xdpb_rcu_reader reader;
	uint64_t value = 1;

	REQUIRE(xdpb_rcu_register(&reader) == 0 && map->update(map, net, &value, 0, 0) == 0);
	xdpb_rcu_enter(&reader);

	const uint64_t *old = map->lookup(map, host, 0);

	for (value = 2; map->update(map, net, &value, 0, 0) == 0;)
		value++;
	CU_ASSERT(value > 65536 && old != NULL && *old == 1 && xdpb_map_owns(map, old, 8));
	xdpb_rcu_leave(&reader);
	CU_ASSERT_EQUAL(map->update(map, net, &value, 0, 0), 0);
	xdpb_rcu_unregister(&reader);
	xdpb_map_destroy(map);
}

static void
stack(void)
{
	struct xdpb_map *map = MAKE(DEF(STACK, 0, 8, 2));
	struct xdpb_queue_cursor cursor = {0};
	uint64_t value;

	for (value = 1; value <= 5; value++)
		CU_ASSERT_EQUAL(xdpb_map_program_push(map, &value, BPF_EXIST), 0);
	CU_ASSERT(xdpb_queue_read(map, &cursor, &value) && value == 4);
	CU_ASSERT(xdpb_queue_read(map, &cursor, &value) && value == 5);
	CU_ASSERT_FALSE(xdpb_queue_read(map, &cursor, &value));
	CU_ASSERT_EQUAL(xdpb_map_program_push(map, &value, BPF_ANY), -E2BIG);
	CU_ASSERT(usage_is(map, 2, 3, 1));
	CU_ASSERT(xdpb_map_program_pop(map, &value) == 0 && value == 5);
	xdpb_map_destroy(map);
}

static void
bloom_has_few_false_positives(void)
{
	struct xdpb_map *map = MAKE(DEF(BLOOM_FILTER, 0, 8, 9000));
	uint32_t found[2] = {0};

	for (uint64_t value = 0; value < 9000; value++)
		xdpb_map_program_push(map, &value, 0);
	for (uint64_t value = 0; value < 18000; value++)
		found[value / 9000] += xdpb_map_program_peek(map, &value) == 0;
	/* Five hashes and 65,536 bits give 3%. */
	CU_ASSERT(found[0] == 9000 && found[1] < 360);
	xdpb_map_destroy(map);
}

static void
references(void)
{
	const struct xdpb_map_def model = {DEF(ARRAY, 4, 8, 2)};
	struct xdpb_map *maps[] = {MAKE(DEF(HASH_OF_MAPS, 4, 4, 2), .inner = &model),
	                           make_map(&model), MAKE(DEF(ARRAY, 4, 8, 3)),
	                           MAKE(DEF(PROG_ARRAY, 4, 4, 2))};
	uint32_t id = 9;

	CU_ASSERT(store(maps[0], 5, 1, maps[1]) == 0 && (void *)find(maps[0], 5, 0) == maps[1]);
	CU_ASSERT(store(maps[0], 5, 1, maps[2]) == -EINVAL && store(maps[0], 5, 1, NULL) == -EBADF);
	CU_ASSERT_EQUAL(xdpb_map_value_reference(maps[3], &id, &(uint32_t){0}),
	                XDPB_MAP_REFERS_TO_PROGRAM);
	CU_ASSERT(store(maps[3], 1, 4, &model) == 0 && (void *)find(maps[3], 1, 0) == &model);
	CU_ASSERT(xdpb_map_control_lookup(maps[3], &(uint32_t){1}, &id, 0) == 0 && id == 4);
	CU_ASSERT_EQUAL(xdpb_map_program_delete(maps[3], &(uint32_t){1}), -EINVAL);
	for (uint32_t i = 0; i < 4; i++)
		xdpb_map_destroy(maps[i]);
}

static void
sum_sizes(void *context, uint32_t slot, const void *data, uint32_t size)
{
	(void)data;
	*(uint32_t *)context += slot * 1000 + size;
}

static void
ring_buffer_survives_any_bytes(void)
{
	struct xdpb_map *map = MAKE(DEF(RINGBUF, 0, 0, 4096));
	uint8_t *first = xdpb_ringbuf_reserve(map, 2001);
	uint32_t sum = 0;
	uint64_t lost;

	CU_ASSERT_EQUAL(xdpb_ringbuf_output(map, first, 2000, 0), 0);
	CU_ASSERT_EQUAL(xdpb_ringbuf_output(map, first, 57, 0), -EAGAIN);
	CU_ASSERT_PTR_NULL(xdpb_ringbuf_reserve(map, UINT64_MAX));
	CU_ASSERT(xdpb_events_consume(map, sum_sizes, &sum, 9, &lost) == 0 && lost == 2);
	memset(first, 0xff, 4096);
	xdpb_ringbuf_commit(map, first, true, 0);
	CU_ASSERT(xdpb_events_consume(map, sum_sizes, &sum, 9, &lost) == 1 && sum == 2000 &&
	          lost == 0);
	CU_ASSERT_EQUAL(xdpb_ringbuf_query(map, BPF_RB_CONS_POS), 2016 + 2008);
	xdpb_map_destroy(map);
}

static void
perf_array(void)
{
	struct xdpb_map *map = MAKE(DEF(PERF_EVENT_ARRAY, 4, 4, 0));
	uint32_t sum = 0;
	uint64_t lost;
	struct xdpb_perf_sample sample;

	CU_ASSERT_EQUAL(xdpb_perf_reserve(map, CPUS, 0, 5, &sample), -E2BIG);
	CU_ASSERT_EQUAL(xdpb_perf_reserve(map, 1, 0, 5, &sample), -EOPNOTSUPP);
	CU_ASSERT_EQUAL(xdpb_perf_reserve(map, 1, 1, 1 << 20, &sample), -ENOSPC);
	REQUIRE(xdpb_perf_reserve(map, 2, 2, 5, &sample) == 0);
	xdpb_perf_commit(map, 2, &sample);
	CU_ASSERT(xdpb_events_consume(map, sum_sizes, &sum, 9, &lost) == 1 && sum == 2005 &&
	          lost == 1);
	xdpb_map_destroy(map);
}

static int
refuse_13(void *context, struct xdpb_map *map __rte_unused,
          const struct xdpb_redirect_entry *before __rte_unused, struct xdpb_redirect_entry *after)
{
	if (after == NULL)
		return 0;
	if (after->value == 13)
		return xdpb_fail(ENODEV, "unlucky");
	after->attachment = context;
	++*(int *)context;
	return 0;
}

static void
count_down(void *context __rte_unused, struct xdpb_map *map __rte_unused,
           const struct xdpb_redirect_entry *entry)
{
	--*(int *)entry->attachment;
}

static void
hooks_see_every_entry_once(void)
{
	const struct xdpb_map_def defs[] = {{DEF(DEVMAP, 4, 4, 8)},
	                                    {DEF(DEVMAP_HASH, 4, 8, 8)},
	                                    {DEF(CPUMAP, 4, 8, 8)},
	                                    {DEF(XSKMAP, 4, 4, 8)}};

	for (size_t i = 0; i < RTE_DIM(defs); i++) {
		struct xdpb_map *map = make_map(&defs[i]);
		int attached = 0;
		const struct xdpb_redirect_hook hook = {refuse_13, count_down, &attached};
		struct xdpb_redirect_entry entry;
		uint64_t cursor = 0;

		CU_ASSERT(store(map, 1, 5, NULL) == 0 && store(map, 2, 13, NULL) == 0);
		CU_ASSERT(xdpb_redirect_install_hook(map, &hook) == -ENODEV && attached == 0);
		CU_ASSERT_EQUAL(store(map, 2, 6, NULL), 0);
		CU_ASSERT(xdpb_redirect_install_hook(map, &hook) == 0 && attached == 2);
		CU_ASSERT(store(map, 2, 13, NULL) == -ENODEV && error_has("unlucky"));
		CU_ASSERT(store(map, 2, 7, NULL) == 0 && attached == 2);
		CU_ASSERT(xdpb_map_control_delete(map, &(uint32_t){1}) == 0 && attached == 1);
		CU_ASSERT(xdpb_redirect_resolve(map, 2, &entry) && entry.attachment == &attached);
		xdpb_redirect_remove_hook(map);
		CU_ASSERT(xdpb_redirect_next(map, &cursor, &entry) && entry.value == 7);
		CU_ASSERT(attached == 0 && entry.attachment == NULL);
		CU_ASSERT_FALSE(xdpb_redirect_next(map, &cursor, &entry));
		xdpb_map_destroy(map);
	}
}

static void
a_devmap_hash_finds_keys_that_share_their_low_bits(void)
{
	struct xdpb_map *map = MAKE(DEF(DEVMAP_HASH, 4, 4, 5));
	const uint32_t keys[] = {2, 10, 0, 7, UINT32_MAX};
	struct xdpb_redirect_entry entry;

	for (uint32_t i = 0; i < RTE_DIM(keys); i++)
		CU_ASSERT_EQUAL(store(map, keys[i], i + 1, NULL), 0);
	CU_ASSERT(store(map, 18, 1, NULL) == -E2BIG && find(map, 18, 0) == NULL);
	CU_ASSERT(xdpb_map_control_delete(map, &keys[0]) == 0 && find(map, keys[0], 0) == NULL);
	for (uint32_t i = 1; i < RTE_DIM(keys); i++) {
		const uint32_t *ifindex = map->lookup(map, &keys[i], 0);

		CU_ASSERT(ifindex != NULL && *ifindex == i + 1 && xdpb_map_owns(map, ifindex, 4));
		CU_ASSERT(xdpb_redirect_resolve(map, keys[i], &entry) && entry.value == i + 1);
	}
	xdpb_map_destroy(map);
}

static void
small_values_are_packed_unless_a_mapping_could_show_it(void)
{
	static const uint32_t strides[] = {[1] = 1, 2, 4, 4, 8, 8, 8, 8, 16};

	for (uint32_t size = 1; size < RTE_DIM(strides); size++) {
		struct xdpb_map *map = MAKE(DEF(ARRAY, 4, size, 3));
		struct xdpb_map *mapped = MAKE(DEF(ARRAY, 4, size, 3), .flags = BPF_F_MMAPABLE);
		uint8_t value[16];

		CU_ASSERT_EQUAL(map->array.stride, strides[size]);
		CU_ASSERT_EQUAL(mapped->array.stride, RTE_ALIGN_CEIL(size, 8));
		memset(value, 0xff, sizeof(value));
		CU_ASSERT_EQUAL(map->update(map, &(uint32_t){1}, value, BPF_ANY, 0), 0);
		CU_ASSERT_EQUAL(xdpb_map_control_update(map, &(uint32_t){1}, value, 0, NULL), 0);
		for (uint32_t key = 0; key < 3; key++) {
			memset(value, 1, sizeof(value));
			CU_ASSERT_EQUAL(xdpb_map_control_lookup(map, &key, value, 0), 0);
			CU_ASSERT(value[0] == (key == 1 ? 0xff : 0) &&
			          value[size - 1] == value[0] && value[size] == 1);
			CU_ASSERT(xdpb_map_owns(map, find(map, key, 0), size) &&
			          !xdpb_map_owns(map, find(map, key, 0), size + 1));
		}
		xdpb_map_destroy(map);
		xdpb_map_destroy(mapped);
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(what_is_missing_or_too_large_is_named),
		UNIT_TEST(sparse_maps_cost_little),
		UNIT_TEST(look_ahead_takes_any_key_and_hint),
		UNIT_TEST(look_ahead_pays_only_while_a_map_holds_much),
		UNIT_TEST(array),
		UNIT_TEST(small_values_are_packed_unless_a_mapping_could_show_it),
		UNIT_TEST(lpm_keeps_old_values_for_a_grace_period),
		UNIT_TEST(stack),
		UNIT_TEST(bloom_has_few_false_positives),
		UNIT_TEST(references),
		UNIT_TEST(ring_buffer_survives_any_bytes),
		UNIT_TEST(perf_array),
		UNIT_TEST(hooks_see_every_entry_once),
		UNIT_TEST(a_devmap_hash_finds_keys_that_share_their_low_bits),
	};

	return UNIT_RUN("map types", tests);
}
