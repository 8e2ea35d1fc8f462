/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The burst loop of the llvm engine. This is compiled to bitcode, not into the
 * library: each program gets its own copy, with the settings as constants.
 */
#include "engine/llvm/frame.h"

#include <rte_mbuf.h>

#include "engine/backend.h"
#include "engine/llvm/frame_ahead.h"

enum {
	PART = 8, /* packets that run between two turns of the second stage */
};

uint64_t
xdpb_frame_fault(struct xdpb_run *run, uint64_t index, struct xdpb_site *site)
{
	run->index = (uint32_t)index;
	return xdpb_run_fault(run, site);
}

uint64_t
xdpb_frame_tail_call(struct xdpb_run *run, const struct xdpb_exec *target)
{
	return __atomic_load_n(&target->run_one, __ATOMIC_ACQUIRE)(target, run);
}

static void
prefetch_packets(struct rte_mbuf *const *mbufs, size_t first, size_t end)
{
#pragma nounroll
	for (size_t i = first; xdpb_settings.prefetch && i < end; i++)
		__builtin_prefetch(rte_pktmbuf_mtod(mbufs[i], void *));
}

static const uint32_t slice_loop_budget = XDPB_LOOK_LOOP_BUDGET;

static struct xdpb_ends
set_up(struct xdpb_run *run, const struct rte_mbuf *mbuf, const uint32_t *loop_budget)
{
	struct xdpb_ends ends = {0};

	if (xdpb_settings.needs & XDPB_IR_NEEDS_DATA) {
		ends.data = (uintptr_t)mbuf->buf_addr + mbuf->data_off;
		ends.data_end = ends.data + mbuf->data_len;
		/* Then no sum wraps, and a check of bounds is one of the length. */
		__builtin_assume(ends.data >> 62 == 0);
	}
	if (xdpb_settings.needs & XDPB_IR_NEEDS_BUDGET)
		run->loop_turns_left = __atomic_load_n(loop_budget, __ATOMIC_RELAXED);
	if (xdpb_settings.needs & XDPB_IR_NEEDS_TAIL_CALLS)
		run->tail_calls = 0;
	return ends;
}

/* The first stage, for the whole burst. */
static void
look_ahead(struct xdpb_ahead *ahead, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
           uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct rte_mbuf *mbuf = mbufs[i];
		const struct xdpb_ends ends = set_up(run, mbuf, &slice_loop_budget);

		ahead->packet = i;
		if (xdpb_mbuf_reaches(mbuf, xdpb_settings.slice_reach))
			xdpb_program_slice(run, &mbufs[i], i, ahead->cpu, ends.data, ends.data_end,
			                   ahead);
		if (xdpb_settings.has_fetches)
			ahead->found->fetches_end[i] = ahead->fetch_count;
	}
	xdpb_ahead_fetch_buckets(ahead);
	if (run->routes.count != 0)
		xdpb_net_fetch(&run->routes);
}

/* Fills in the hints of packets, except at the sites that look-ahead has served. */
static __rte_noinline void
recall(struct xdpb_run *run, struct rte_mbuf *const *mbufs, size_t first, size_t end,
       uint32_t far_sites)
{
	const uint32_t cpu = run->cpu;
	uint32_t by_flow = 0; /* the sites, by bit */

	for (uint32_t site = 0; site < xdpb_settings.hinted_sites; site++) {
		struct xdpb_recent *recent = &xdpb_frame_recent(cpu)->sites[site];
		const bool is_far = (far_sites >> site & 1) != 0;

		run->hint_ways[site] =
			is_far ? XDPB_RECENT_UNUSED : xdpb_recent_choose(recent, end - first);
		if (run->hint_ways[site] == XDPB_RECENT_BY_FLOW)
			by_flow |= 1U << site;
		else if (!is_far)
			memset(run->elements[site], 0, sizeof(run->elements[site]));
	}
	if (by_flow == 0) {
		if (far_sites == 0)
			prefetch_packets(mbufs, first, end);
		return;
	}
#pragma nounroll
	for (size_t i = first; i < end; i++) {
		const uint16_t place = run->flow_places[i] = xdpb_recent_flow_place(mbufs[i]);

#pragma unroll
		for (uint32_t site = 0; site < XDPB_MAX_HINTED_SITES; site++)
			if (site < xdpb_settings.hinted_sites && (by_flow >> site & 1) != 0)
				run->elements[site][i] = *xdpb_frame_hint(cpu, site, place);
	}
}

/* It takes nothing from the tuned code, which then need not keep anything for it. */
static __rte_noinline uint64_t
restart(struct xdpb_run *run, struct rte_mbuf *const *mbufs, size_t index)
{
	const struct xdpb_ends ends = set_up(run, mbufs[index], xdpb_settings.loop_budget);

	return xdpb_program_restart(run, &mbufs[index], index, run->cpu, ends.data, ends.data_end);
}

/* Runs the packets from `first` to before `end`. All else stays out of this loop, for speed. */
static __rte_noinline void
run_part(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, size_t first,
         size_t end)
{
	uint32_t cpu = run->cpu;

#pragma nounroll
	for (size_t i = first; i < end; i++) {
		const struct xdpb_ends ends = set_up(run, mbufs[i], xdpb_settings.loop_budget);
		uint64_t result =
			xdpb_program_run(run, &mbufs[i], i, cpu, ends.data, ends.data_end);
		if (xdpb_settings.may_restart && unlikely(result == XDPB_RESULT_RESTART))
			result = restart(run, mbufs, i);
		if (unlikely(result > XDP_REDIRECT))
			result = result == XDPB_RESULT_FAULT ? XDPB_VERDICT_FAULT
			                                     : XDPB_VERDICT_INVALID;
		verdicts[i] = (uint8_t)result;
	}
}

/* Without look-ahead. With hints, recall() reaches each frame in time. */
static void
run_from(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t first,
         uint32_t count, bool prefetch)
{
	if (xdpb_settings.hinted_sites != 0)
		recall(run, mbufs, first, count, 0);
	else if (prefetch)
		prefetch_packets(mbufs, first + 1, count);
	run_part(run, mbufs, verdicts, first, count);
}

static __rte_noinline void
run_looking_ahead(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts,
                  uint32_t count, enum xdpb_look look)
{
	struct xdpb_found_ahead found;
	struct xdpb_ahead ahead = {.found = &found, .run = run, .look = look, .cpu = run->cpu};

	prefetch_packets(mbufs, 1, count);
	do
		look_ahead(&ahead, run, mbufs, count);
	while (look == XDPB_LOOK_IN_DEPTH && xdpb_ahead_go_deeper(&ahead));
	if (xdpb_settings.hinted_sites != 0)
		recall(run, mbufs, 0, count, ahead.far_sites);
	if (ahead.fetch_count == 0 && ahead.far_sites == 0 && !ahead.spreads_buckets) {
		run_part(run, mbufs, verdicts, 0, count);
		return;
	}

	const uint32_t part = ahead.spreads_buckets && ahead.far_sites != 0 ? PART / 2 : PART;
	for (uint32_t first = 0, ready = 0; first < count; first += part) {
		const uint32_t end = RTE_MIN(count, first + part + XDPB_PREFETCH_DISTANCE);

		xdpb_ahead_fetch_elements(&ahead, ready, end);
		ready = end;
		xdpb_ahead_fetch_positions(&ahead, first, RTE_MIN(count, first + part));
		run_part(run, mbufs, verdicts, first, RTE_MIN(count, first + part));
	}
}

static void
run_burst(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	struct xdpb_sampler *sampler = xdpb_settings.sampler;

	if (sampler != NULL && __atomic_load_n(&sampler->wanted, __ATOMIC_RELAXED) > 0 &&
	    unlikely(run->bursts_until_sample-- == 0)) {
		uint32_t sampled = xdpb_sample(sampler, run, mbufs, verdicts, count);

		if (sampled != 0) {
			run_from(run, mbufs, verdicts, sampled, count, true);
			return;
		}
	}
	if (xdpb_settings.choices == NULL || count < XDPB_LOOK_MIN_BURST) {
		run_from(run, mbufs, verdicts, 0, count, true);
		return;
	}

	struct xdpb_look_choice *choice = &xdpb_settings.choices[run->cpu];
	/* The last choice is not even to prefetch frames, which pays where they are in the cache.
	 */
	const uint32_t look = xdpb_look_begin(choice, xdpb_settings.looks + xdpb_settings.prefetch);
	if (look != XDPB_LOOK_NOWHERE && look < xdpb_settings.looks)
		run_looking_ahead(run, mbufs, verdicts, count, look);
	else
		run_from(run, mbufs, verdicts, 0, count, look == XDPB_LOOK_NOWHERE);
	xdpb_look_end(choice, count);
}

void
xdpb_frame_burst(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run,
                 struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	/* They may be another program's, for other maps. */
	for (uint32_t site = 0; site < xdpb_settings.digest_sites; site++)
		__builtin_memset_inline(run->digests[site].digests, 0,
		                        sizeof(run->digests[site].digests));
	run_burst(run, mbufs, verdicts, count);
	if (xdpb_settings.sum_count != 0)
		xdpb_frame_add_sums(run);
}

uint64_t
xdpb_frame_one(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run)
{
	return xdpb_program_run(run, &run->mbuf, run->index, run->cpu, (uintptr_t)run->data,
	                        (uintptr_t)run->data_end);
}
