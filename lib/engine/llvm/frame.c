/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The burst loop and look-ahead of the llvm engine. This is compiled to bitcode, not into the
 * library: each program gets its own copy, with the settings as constants.
 */
#include "engine/llvm/frame.h"

#include <rte_mbuf.h>

#include "engine/backend.h"

enum {
	MAX_HINTS = 4 * XDPB_MAX_BURST,
	FAR_SITES = 8,
	PART = 4, /* packets that run between two turns of the second stage */
};

struct xdpb_ahead {
	uint32_t look;
	uint32_t hint_count;
	struct {
		const struct xdpb_map *map;
		uint64_t value;
	} hints[MAX_HINTS];
	uint32_t hints_end[XDPB_MAX_BURST]; /* by packet */
	/* xdpb_map_prefetch_pays(), asked once a burst. */
	const struct xdpb_map *asked[FAR_SITES];
	bool pays[FAR_SITES];
};

uint64_t
xdpb_frame_fault(struct xdpb_run *run, uint32_t index, struct xdpb_site *site)
{
	run->index = index;
	return xdpb_run_fault(run, site);
}

uint64_t
xdpb_frame_tail_call(struct xdpb_run *run, const struct xdpb_exec *target)
{
	return __atomic_load_n(&target->run_one, __ATOMIC_ACQUIRE)(target, run);
}

static const struct xdpb_hash_table *
table_of(const struct xdpb_map *map, const struct xdpb_hash_table *copy)
{
	const struct xdpb_hash_table *table = copy != NULL ? copy : xdpb_hash_table_of(map);

	/* The engine inlines hashes only on a CPU with AES. */
	__builtin_assume(table->seed.aes);
	return table;
}

void *
xdpb_frame_lookup(const struct xdpb_map *map, const struct xdpb_hash_table *table, const void *key,
                  uint32_t key_size, uint32_t cpu)
{
	return xdpb_hash_lookup(map, table_of(map, table), key, key_size, cpu);
}

void *
xdpb_frame_peek(struct xdpb_map *map, const struct xdpb_hash_table *table, const void *key,
                uint32_t key_size, uint32_t cpu)
{
	struct xdpb_key words;

	if (key_size == 0)
		return map->lookup(map, key, cpu);
	table = table_of(map, table);
	xdpb_key_init(&words, key, key_size);

	/* It trusts a matching tag without comparing keys, since any element is safe to read. */
	struct xdpb_probe probe = xdpb_hash_probe(table, &words);
	uint32_t matches = xdpb_bucket_match(probe.bucket, probe.tag);
	if (matches == 0)
		return NULL;
	return xdpb_hash_value(
		table,
		__atomic_load_n(&probe.bucket->slots[__builtin_ctz(matches)], __ATOMIC_RELAXED),
		cpu);
}

uint32_t
xdpb_frame_is_far(struct xdpb_ahead *ahead, uint32_t site, const struct xdpb_map *map)
{
	site %= FAR_SITES;
	if (unlikely(ahead->asked[site] != map)) {
		ahead->asked[site] = map;
		ahead->pays[site] = xdpb_map_prefetch_pays(map);
	}
	return ahead->pays[site];
}

uint32_t
xdpb_frame_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map,
                 const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                 uint32_t cpu)
{
	uint64_t hint = key_size != 0 ? xdpb_hash_prefetch(table_of(map, table), key, key_size)
	                              : map->prefetch(map, key, cpu);

	if (ahead->hint_count == MAX_HINTS)
		return true;
	ahead->hints[ahead->hint_count].map = map;
	ahead->hints[ahead->hint_count++].value = hint;
	return ahead->look == XDPB_LOOK_TO_FIRST;
}

uint32_t
xdpb_frame_fetch_element(const struct xdpb_ahead *ahead, const void *element)
{
	__builtin_prefetch(element);
	return ahead->look == XDPB_LOOK_TO_FIRST;
}

static void
prefetch_packet(struct rte_mbuf *const *mbufs, uint32_t index, uint32_t count)
{
	if (xdpb_settings.prefetch && index < count)
		__builtin_prefetch(rte_pktmbuf_mtod(mbufs[index], void *));
}

static const uint32_t slice_loop_budget = XDPB_LOOK_LOOP_BUDGET;

static void
set_up(struct xdpb_run *run, struct rte_mbuf *mbuf, uint32_t index, const uint32_t *loop_budget)
{
	if (xdpb_settings.needs & XDPB_IR_NEEDS_BUDGET)
		run->loop_turns_left = __atomic_load_n(loop_budget, __ATOMIC_RELAXED);
	if (xdpb_settings.needs & XDPB_IR_NEEDS_MBUF) {
		run->mbuf = mbuf;
		run->index = index;
	}
	if (xdpb_settings.needs & XDPB_IR_NEEDS_DATA) {
		uint8_t *data = rte_pktmbuf_mtod(mbuf, uint8_t *);

		run->data_end = data + mbuf->data_len;
		run->data = data;
	}
	if (xdpb_settings.needs & XDPB_IR_NEEDS_TAIL_CALLS)
		run->tail_calls = 0;
}

/* The second stage, for the hints from `first` up to the packet's last. Returns their end. */
static uint32_t
follow_hints(const struct xdpb_ahead *ahead, uint32_t first, uint32_t packet, uint32_t cpu)
{
	for (; first < ahead->hints_end[packet]; first++) {
		const struct xdpb_map *map = ahead->hints[first].map;

		map->prefetch_value(map, ahead->hints[first].value, cpu);
	}
	return first;
}

/* The first stage, for the whole burst. */
static void
look_ahead(struct xdpb_ahead *ahead, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
           uint32_t count)
{
	uint32_t cpu = run->cpu;

	memset((void *)ahead->asked, 0, sizeof(ahead->asked));
	ahead->hint_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		prefetch_packet(mbufs, i + XDPB_PREFETCH_DISTANCE, count);
		set_up(run, mbufs[i], i, &slice_loop_budget);
		xdpb_program_slice(run, ahead, cpu);
		ahead->hints_end[i] = ahead->hint_count;
	}
}

/* Runs the packets from `first` to before `end`. Look-ahead stays out of this loop, for speed. */
static __rte_noinline void
run_part(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t first,
         uint32_t end)
{
	uint32_t cpu = run->cpu;

#pragma nounroll
	for (uint32_t i = first; i < end; i++) {
		prefetch_packet(mbufs, i + XDPB_PREFETCH_DISTANCE, end);
		set_up(run, mbufs[i], i, xdpb_settings.loop_budget);

		uint64_t result = xdpb_program_run(run, i, cpu);
		if (unlikely(result > XDP_REDIRECT))
			result = result == XDPB_RESULT_FAULT ? XDPB_VERDICT_FAULT
			                                     : XDPB_VERDICT_INVALID;
		verdicts[i] = (uint8_t)result;
	}
}

static __rte_noinline void
run_looking_ahead(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts,
                  uint32_t count, enum xdpb_look look)
{
	struct xdpb_ahead ahead;
	uint32_t followed = 0;

	ahead.look = look;
	look_ahead(&ahead, run, mbufs, count);
	for (uint32_t first = 0; first < count; first += PART) {
		followed = follow_hints(&ahead, followed,
		                        RTE_MIN(count, first + PART + XDPB_PREFETCH_DISTANCE) - 1,
		                        run->cpu);
		run_part(run, mbufs, verdicts, first, RTE_MIN(count, first + PART));
	}
}

static void
run_packets(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count,
            enum xdpb_look look)
{
#pragma nounroll
	for (uint32_t i = 1; i < RTE_MIN(count, (uint32_t)XDPB_PREFETCH_DISTANCE); i++)
		prefetch_packet(mbufs, i, count);
	if (look == XDPB_LOOK_NOWHERE)
		run_part(run, mbufs, verdicts, 0, count);
	else
		run_looking_ahead(run, mbufs, verdicts, count, look);
}

void
xdpb_frame_burst(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run,
                 struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	if (xdpb_settings.choices == NULL || count < XDPB_LOOK_MIN_BURST) {
		run_packets(run, mbufs, verdicts, count, XDPB_LOOK_NOWHERE);
		return;
	}

	struct xdpb_look_choice *choice = &xdpb_settings.choices[run->cpu];
	run_packets(run, mbufs, verdicts, count, xdpb_look_begin(choice));
	xdpb_look_end(choice, count);
}

uint64_t
xdpb_frame_one(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run)
{
	return xdpb_program_run(run, run->index, run->cpu);
}
