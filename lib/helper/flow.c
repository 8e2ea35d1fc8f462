/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that steer the program. The analysis and the engines do most of their work. */
#include "helper/table.h"

#include "map/map.h"

#define ARG_NUMBER_ITERATOR ARG_FIXED(8, XDPB_ARG_ON_STACK | XDPB_ARG_WRITTEN)

/* Workers are never preempted by other programs, and a burst is one RCU read section. */
#define WITHOUT_EFFECT(kfunc)           \
	{.name = (kfunc),               \
	 .fn = do_nothing,              \
	 .result = RETURNS(VOID),       \
	 .flags = XDPB_HELPER_GPL_ONLY, \
	 .intrinsic = XDPB_INTRINSIC_NOTHING}

HELPER(tail_call, map_arg, index)
{
	struct xdpb_map *map = as_pointer(map_arg);
	uint32_t key = (uint32_t)index;

	if (run->tail_calls >= XDPB_MAX_TAIL_CALLS || key >= map->def.max_entries)
		return 0;

	const struct xdpb_target *target = __atomic_load_n(&map->referents[key], __ATOMIC_ACQUIRE);

	if (target == NULL)
		return 0;

	/* Pairs with the release store that publishes a loaded program. */
	const struct xdpb_exec *exec = __atomic_load_n(&target->exec, __ATOMIC_ACQUIRE);

	run->tail_calls += exec != NULL;
	return from_pointer(exec);
}

HELPER(do_nothing)
{
	return 0;
}

const struct xdpb_helper xdpb_flow_helpers[] = {
	{
		.name = "bpf_tail_call",
		INLINED(tail_call),
		.args = {ARG(CONTEXT), ARG(MAP), ARG(NUMBER)},
		.result = RETURNS(VOID),
		.intrinsic = XDPB_INTRINSIC_TAIL_CALL,
		.map_types = MAP_TYPE(PROG_ARRAY),
	},
	{
		.name = "bpf_loop",
		.args = {ARG(NUMBER), ARG(CALLBACK), ARG(NUMBER), ARG(NUMBER)},
		.intrinsic = XDPB_INTRINSIC_LOOP,
	},
	{
		.name = "bpf_iter_num_new",
		.args = {ARG_NUMBER_ITERATOR, ARG(NUMBER), ARG(NUMBER)},
		.flags = XDPB_HELPER_GPL_ONLY,
		.intrinsic = XDPB_INTRINSIC_ITER_NUM_NEW,
	},
	{
		.name = "bpf_iter_num_next",
		.args = {ARG_NUMBER_ITERATOR},
		.flags = XDPB_HELPER_GPL_ONLY,
		.intrinsic = XDPB_INTRINSIC_ITER_NUM_NEXT,
	},
	{
		.name = "bpf_iter_num_destroy",
		.args = {ARG_NUMBER_ITERATOR},
		.result = RETURNS(VOID),
		.flags = XDPB_HELPER_GPL_ONLY,
		.intrinsic = XDPB_INTRINSIC_ITER_NUM_DESTROY,
	},
	{
		.name = "bpf_throw",
		.args = {ARG(NUMBER)},
		.result = RETURNS(VOID),
		.flags = XDPB_HELPER_GPL_ONLY,
		.intrinsic = XDPB_INTRINSIC_THROW,
	},
	WITHOUT_EFFECT("bpf_rcu_read_lock"),
	WITHOUT_EFFECT("bpf_rcu_read_unlock"),
	WITHOUT_EFFECT("bpf_preempt_disable"),
	WITHOUT_EFFECT("bpf_preempt_enable"),
	{0},
};
