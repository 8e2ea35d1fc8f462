/* SPDX-License-Identifier: BSD-3-Clause */
/* What the helpers add to the maps: the worker's CPU, locks, tail calls and redirects. */
#include "fixture.h"

static const uint32_t key = 2;
static const uint32_t value = 77;

static void
per_cpu_maps_use_the_workers_slot(void)
{
	begin();

	struct xdpb_map *map = add_map(BPF_MAP_TYPE_PERCPU_ARRAY, 4, 4, 4);

	CU_ASSERT_EQUAL(CALL(map_update_elem, map, &key, &value, BPF_ANY), 0);
	for (uint32_t cpu = 0; cpu < TEST_CPUS; cpu++) {
		const uint32_t *slot = CALL_FOR_POINTER(map_lookup_percpu_elem, map, &key, cpu);

		REQUIRE(slot != NULL);
		CU_ASSERT_EQUAL(*slot, cpu == TEST_CPU ? value : 0);
		CU_ASSERT_EQUAL(slot == CALL_FOR_POINTER(map_lookup_elem, map, &key),
		                cpu == TEST_CPU);
	}
	CU_ASSERT_EQUAL(CALL(map_lookup_percpu_elem, map, &key, TEST_CPUS), 0);
}

static void
a_misused_lock_aborts_and_cannot_deadlock(void)
{
	begin();

	struct xdpb_map *map = add_map(BPF_MAP_TYPE_HASH, 4, 4, 4);

	CALL(spin_unlock, test_stack);
	CU_ASSERT(misused());
	CALL(spin_lock, test_stack);
	CU_ASSERT(!misused());
	CALL(spin_lock, test_stack);
	CU_ASSERT(misused());
	CALL(spin_unlock, test_stack + 4);
	CU_ASSERT(misused());
	CALL(map_update_elem, map, &key, &value, BPF_ANY);
	CU_ASSERT(misused() && CALL(map_sum_elem_count, map) == 0);
	CALL(map_delete_elem, map, &key);
	CU_ASSERT(misused());

	CU_ASSERT(xdpb_run_release(test_run));
	CALL(spin_lock, test_stack);
	CALL(spin_unlock, test_stack);
	CU_ASSERT(!misused() && !xdpb_run_release(test_run));
}

static void
only_tail_calls_that_happen_count(void)
{
	static const struct xdpb_exec exec;
	static const struct xdpb_target target = {.exec = &exec, .id = value};

	begin();

	struct xdpb_map *map = add_map(BPF_MAP_TYPE_PROG_ARRAY, 4, 4, 4);

	REQUIRE(xdpb_map_control_update(map, &key, &value, BPF_ANY, &target) == 0);
	for (int call = 0; call < XDPB_MAX_TAIL_CALLS; call++) {
		CU_ASSERT(CALL(tail_call, map, 1) == 0 && CALL(tail_call, map, 4) == 0);
		CU_ASSERT_PTR_EQUAL(CALL_FOR_POINTER(tail_call, map, key), &exec);
	}
	CU_ASSERT_EQUAL(CALL(tail_call, map, key), 0);
}

static struct xdpb_map *
add_table(uint32_t type, uint32_t entry)
{
	struct xdpb_map *map = add_map(type, 4, 4, 4);

	REQUIRE(xdpb_map_control_update(map, &key, &entry, BPF_ANY, NULL) == 0);
	return map;
}

static bool
target_is(enum xdpb_redirect_kind kind, uint32_t index)
{
	const struct xdpb_redirect *target = &test_run->redirects[TEST_INDEX];

	return target->kind == kind && target->index == index;
}

static void
the_last_redirect_wins(void)
{
	begin();

	struct xdpb_map *devices = add_table(BPF_MAP_TYPE_DEVMAP, 9);
	struct xdpb_map *cpus = add_table(BPF_MAP_TYPE_CPUMAP, 64);
	struct xdpb_map *sockets = add_table(BPF_MAP_TYPE_XSKMAP, 1);

	CU_ASSERT(CALL(redirect, 5) == XDP_REDIRECT && target_is(XDPB_REDIRECT_DEVICE, 5));
	CU_ASSERT(CALL(redirect_map, cpus, key) == XDP_REDIRECT &&
	          target_is(XDPB_REDIRECT_CPU, key));
	CU_ASSERT(CALL(redirect_map, sockets, key) == XDP_REDIRECT &&
	          target_is(XDPB_REDIRECT_SOCKET, key));
	CU_ASSERT(CALL(redirect_map, devices, UINT64_C(1) << 32 | key) == XDP_REDIRECT &&
	          target_is(XDPB_REDIRECT_DEVICE, 9));

	/* Bad flags leave the target, and a miss cancels it. */
	CU_ASSERT_EQUAL(CALL(redirect, 5, 1), XDP_ABORTED);
	CU_ASSERT_EQUAL(CALL(redirect_map, devices, key, XDP_REDIRECT), XDP_ABORTED);
	CU_ASSERT_EQUAL(CALL(redirect_map, cpus, key, BPF_F_BROADCAST), XDP_ABORTED);
	CU_ASSERT(target_is(XDPB_REDIRECT_DEVICE, 9));
	CU_ASSERT_EQUAL(CALL(redirect_map, devices, 3, XDP_TX), XDP_TX);
	CU_ASSERT_EQUAL(test_run->redirects[TEST_INDEX].kind, XDPB_REDIRECT_NONE);
}

static void
a_broadcast_ignores_the_key(void)
{
	begin();

	struct xdpb_map *devices = add_map(BPF_MAP_TYPE_DEVMAP_HASH, 4, 4, 4);
	const struct xdpb_redirect *target = &test_run->redirects[TEST_INDEX];

	CU_ASSERT_EQUAL(
		CALL(redirect_map, devices, 99, BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS | XDP_DROP),
		XDP_REDIRECT);
	CU_ASSERT(target->kind == XDPB_REDIRECT_BROADCAST && target->map == devices);
	CU_ASSERT_EQUAL(target->flags, BPF_F_EXCLUDE_INGRESS);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(per_cpu_maps_use_the_workers_slot),
		UNIT_TEST(a_misused_lock_aborts_and_cannot_deadlock),
		UNIT_TEST(only_tail_calls_that_happen_count),
		UNIT_TEST(the_last_redirect_wins),
		UNIT_TEST(a_broadcast_ignores_the_key),
	};

	return UNIT_RUN("map helpers", tests);
}
