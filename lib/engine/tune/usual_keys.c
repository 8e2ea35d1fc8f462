/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/usual_keys.h"

#include <string.h>

#include <rte_common.h>

enum {
	MAX_VOTES = 32, /* so that a sample of other packets does not end the lead */
	/* Other keys take the cold copy. One in so many may, and twice as many once it is adopted.
	 */
	OTHERS_RATIO = 32,
	MAX_FAILURES = 3, /* that lengthen the wait for the next key, to about a minute */
};

static void
set(uint32_t *counter, uint32_t number)
{
	__atomic_store_n(counter, number, __ATOMIC_RELAXED);
}

static uint32_t
get(const uint32_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

static struct xdpb_key_words
leader_of(const struct xdpb_usual_key *usual)
{
	struct xdpb_key_words leader;

	for (size_t i = 0; i < RTE_DIM(leader.words); i++)
		leader.words[i] = __atomic_load_n(&usual->leader.words[i], __ATOMIC_RELAXED);
	return leader;
}

static bool
are_same(struct xdpb_key_words a, struct xdpb_key_words b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

/* Boyer and Moore's vote for a majority. The counting code calls it. */
static uint64_t
vote(struct xdpb_usual_key *usual, const void *bytes, uint64_t size)
{
	struct xdpb_key_words key = {0};
	const uint32_t votes = get(&usual->votes);

	memcpy(&key, bytes, size);
	for (size_t i = 0; votes == 0 && i < RTE_DIM(key.words); i++)
		__atomic_store_n(&usual->leader.words[i], key.words[i], __ATOMIC_RELAXED);

	const bool agrees = votes == 0 || are_same(key, leader_of(usual));
	set(&usual->votes, agrees ? RTE_MIN(votes + 1, (uint32_t)MAX_VOTES) : votes - 1);
	set(&usual->lookups, get(&usual->lookups) + 1);
	set(&usual->others, get(&usual->others) + (!agrees || votes == 0));
	return 0;
}

static bool
may_have_usual_key(const struct xdpb_ir_op *op)
{
	if (op->code != XDPB_IR_CALL || op->call->role != XDPB_IR_CALL_LOOKUP ||
	    op->call->map == NULL)
		return false;

	const struct xdpb_map *map = op->call->map;
	uint64_t writes;
	return xdpb_lookup_is_pure(map) && map->def.key_size <= sizeof(struct xdpb_key_words) &&
	       xdpb_map_get_activity(map, XDPB_MAP_KEYS, &writes) != XDPB_MAP_WRITTEN_BY_PROGRAMS;
}

void
xdpb_usual_keys_count(struct xdpb_usual_keys *keys, struct xdpb_builder *builder,
                      const struct xdpb_ir_op *op)
{
	if (keys->count == XDPB_MAX_USUAL_KEYS || !may_have_usual_key(op))
		return;

	const struct xdpb_ir_call *lookup = op->call;
	struct xdpb_usual_key *usual = &keys->items[keys->count++];
	const struct xdpb_ir_call call = {
		.function = (uintptr_t)vote,
		.args = {xdpb_ir_constant((uintptr_t)usual), lookup->args[lookup->key_arg],
	                 xdpb_ir_constant(lookup->map->def.key_size)},
		.read_size = {[1] = lookup->read_size[lookup->key_arg]},
		.arg_count = 3,
	};

	usual->op = op;
	builder->temporaries_used = 0;
	xdpb_build_call(builder, &call, 64);
}

/* The wait grows with each failure, or keys that come and go would be compiled for without end. */
static bool
is_steady(const struct xdpb_usual_key *usual)
{
	return usual->steady_windows >= 2U << 2 * RTE_MIN(usual->failures, (uint32_t)MAX_FAILURES);
}

static enum xdpb_lookups_fit
end_window(struct xdpb_usual_key *usual, uint64_t packets)
{
	const uint64_t lookups = __atomic_exchange_n(&usual->lookups, 0, __ATOMIC_RELAXED);
	const uint64_t others = __atomic_exchange_n(&usual->others, 0, __ATOMIC_RELAXED);
	const struct xdpb_key_words leader = leader_of(usual);

	if (!are_same(leader, usual->last))
		usual->steady_windows = 0;
	usual->last = leader;
	if (lookups >= packets / 2 && others * OTHERS_RATIO <= RTE_MIN(lookups, packets))
		usual->steady_windows++;
	else
		usual->steady_windows = 0;
	if (!usual->is_adopted)
		return is_steady(usual) ? XDPB_LOOKUPS_COULD_GAIN : XDPB_LOOKUPS_FIT;

	const uint64_t misses = are_same(leader, usual->adopted) ? others : lookups;
	usual->has_failed = misses * OTHERS_RATIO > 2 * packets;
	if (usual->has_failed)
		usual->steady_windows = 0;
	return usual->has_failed ? XDPB_LOOKUPS_MISFIT : XDPB_LOOKUPS_FIT;
}

enum xdpb_lookups_fit
xdpb_usual_keys_read(struct xdpb_usual_keys *keys, uint64_t packets)
{
	enum xdpb_lookups_fit worst = XDPB_LOOKUPS_FIT;

	for (uint32_t i = 0; i < keys->count; i++)
		worst = RTE_MAX(worst, end_window(&keys->items[i], packets));
	return worst;
}

void
xdpb_usual_keys_adopt(struct xdpb_usual_keys *keys, bool swings)
{
	for (struct xdpb_usual_key *usual = keys->items; usual != keys->items + keys->count;
	     usual++) {
		usual->failures += usual->has_failed;
		usual->has_failed = false;
		usual->is_adopted = !swings && is_steady(usual);
		usual->adopted = usual->last;
	}
}

const struct xdpb_key_words *
xdpb_usual_keys_find(const struct xdpb_usual_keys *keys, const struct xdpb_ir_op *op)
{
	for (uint32_t i = 0; keys != NULL && i < keys->count; i++)
		if (keys->items[i].op == op && keys->items[i].is_adopted)
			return &keys->items[i].adopted;
	return NULL;
}
