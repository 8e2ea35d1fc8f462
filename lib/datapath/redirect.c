/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/redirect.h"

#include "common/unseen.h"
#include "datapath/cpumap.h"
#include "datapath/recycle.h"
#include "datapath/xsk.h"

static const uint8_t egress_causes[] =
	XDPB_CAUSES(XDPB_COUNT_EGRESS_DROPPED, XDPB_COUNT_EGRESS_ABORTED);
static const uint8_t copy_causes[] =
	XDPB_CAUSES(XDPB_COUNT_COPIES_DROPPED, XDPB_COUNT_COPIES_DROPPED);

/* Runs a devmap entry's program over the first `count` frames, and sends those that pass. */
static void
send_through_program(const struct xdpb_burst *ingress, const struct xdpb_exit *exit,
                     struct xdpb_stage *stage, uint32_t count)
{
	const struct xdpb_exec *exec = xdpb_target_exec(stage->program);
	struct xdpb_run *run = ingress->worker->egress_run;
	struct xdpb_burst burst = *ingress;
	struct xdpb_verdicts verdicts;
	struct rte_mbuf *passed[XDPB_MAX_BURST];

	burst.mbufs = stage->mbufs;
	burst.heads = stage->heads;
	burst.count = count;
	burst.rx_queue = 0;
	run->egress_ifindex = exit->ifindex;
	if ((exec->features & XDPB_FEATURE_HEADS) != 0)
		memcpy(run->heads, stage->heads, count * sizeof(run->heads[0]));
	xdpb_burst_run(&burst, exec, run, &verdicts);

	struct xdpb_sorted sorted = xdpb_sort_verdicts(burst.worker->simd, &verdicts, count);
	uint64_t drops = xdpb_set_all(count) & ~sorted.pass;
	if (drops != 0)
		xdpb_drop_by_verdict(&burst, exit->counts, drops, &verdicts, &sorted,
		                     exit->copies ? copy_causes : egress_causes);
	if (sorted.pass != 0)
		xdpb_exit_send(&burst, exit, passed,
		               xdpb_burst_gather(&burst, sorted.pass, passed));
}

static void
flush_device(const struct xdpb_burst *burst, struct xdpb_stage *stage)
{
	struct xdpb_exit exit = xdpb_exit_to(burst, stage->index, XDPB_REDIRECT);

	exit.copies = stage->copies;
	uint32_t count = xdpb_exit_admit(burst, &exit, stage->mbufs, stage->heads, stage->count);
	if (count == 0)
		return;

	xdpb_count(exit.counts, XDPB_COUNT_DEVMAP_FRAMES, count);
	xdpb_count(exit.counts, XDPB_COUNT_DEVMAP_BULKS, 1);
	if (stage->program != NULL)
		send_through_program(burst, &exit, stage, count);
	else
		xdpb_exit_send(burst, &exit, stage->mbufs, count);
}

static void
flush(const struct xdpb_burst *burst, struct xdpb_stage *stage)
{
	/* Generated code may have read the entry, with the acquires of xdpb_slot_try_copy(). */
	XDPB_UNSEEN_ACQUIRE(stage->program);
	XDPB_UNSEEN_ACQUIRE(stage->attachment);
	if (stage->kind == XDPB_REDIRECT_DEVICE)
		flush_device(burst, stage);
	else if (stage->attachment == NULL) /* its map was created after the program was attached */
		xdpb_drop(burst, burst->counts, stage->mbufs, stage->count, XDPB_COUNT_NO_TARGET);
	else if (stage->kind == XDPB_REDIRECT_CPU)
		xdpb_cpu_ring_enqueue(stage->attachment, burst, stage->mbufs, stage->heads,
		                      stage->count);
	else
		xdpb_xsk_enqueue(stage->attachment, burst, stage->mbufs, stage->count);
	stage->count = 0;
}

void
xdpb_redirect_flush(const struct xdpb_burst *burst)
{
	struct xdpb_stages *stages = burst->worker->stages;

	for (uint32_t i = 0; i < stages->count; i++) {
		flush(burst, &stages->open[i]);
		stages->open[i].kind = XDPB_REDIRECT_NONE;
	}
	stages->count = 0;
	stages->copies = 0;
}

static __rte_always_inline bool
same_destination(const struct xdpb_stage *stage, const struct xdpb_redirect *to)
{
	return stage->kind == to->kind && stage->index == to->index &&
	       (to->kind == XDPB_REDIRECT_DEVICE || stage->attachment == to->attachment);
}

/* A destination has one stage at most, which keeps its frames in order. */
static __rte_noinline struct xdpb_stage *
prepare_stage(const struct xdpb_burst *burst, const struct xdpb_redirect *to, bool copies)
{
	struct xdpb_stages *stages = burst->worker->stages;
	uint32_t i = 0;

	while (i < stages->count && !same_destination(&stages->open[i], to))
		i++;
	if (i == RTE_DIM(stages->open)) {
		xdpb_redirect_flush(burst);
		i = 0;
	}

	struct xdpb_stage *stage = &stages->open[i];
	if (i == stages->count)
		stages->count++;
	else if (stage->program != to->program || stage->copies != copies ||
	         stage->count == XDPB_MAX_BURST)
		flush(burst, stage);
	stage->kind = to->kind;
	stage->index = to->index;
	stage->attachment = to->attachment;
	stage->program = to->program;
	stage->copies = copies;
	stages->guesses[(uint8_t)to->index] = i;
	return stage;
}

/* The destination's stage, with room for one frame at least. */
static __rte_always_inline struct xdpb_stage *
find_stage(const struct xdpb_burst *burst, struct xdpb_stages *stages,
           const struct xdpb_redirect *to, bool copies)
{
	struct xdpb_stage *stage = &stages->open[stages->guesses[(uint8_t)to->index]];

	if (unlikely(!same_destination(stage, to) || stage->program != to->program ||
	             stage->copies != copies || stage->count == XDPB_MAX_BURST))
		return prepare_stage(burst, to, copies);
	return stage;
}

static __rte_always_inline void
stage_frame(struct xdpb_stage *stage, struct rte_mbuf *mbuf, struct xdpb_head head)
{
	uint32_t position = stage->count++;

	stage->mbufs[position] = mbuf;
	stage->heads[position] = head;
}

void
xdpb_stage_copy(const struct xdpb_burst *burst, const struct xdpb_redirect *to,
                struct rte_mbuf *mbuf, struct xdpb_head head)
{
	struct xdpb_stages *stages = burst->worker->stages;

	stages->copies += mbuf->nb_segs;
	stage_frame(find_stage(burst, stages, to, true), mbuf, head);
	if (stages->copies >= XDPB_MAX_STAGED_COPIES)
		xdpb_redirect_flush(burst);
}

static __rte_always_inline bool
has_one_target(const struct xdpb_redirect *record)
{
	return record->kind != XDPB_REDIRECT_NONE && record->kind != XDPB_REDIRECT_BROADCAST;
}

/* Whether the whole burst goes one way. It has no branch for each packet. */
static bool
all_alike(const struct xdpb_redirect *records, uint32_t count)
{
	typedef uint64_t half __attribute__((vector_size(sizeof(*records) / 2), aligned(8)));
	const half *halves = (const half *)records;
	half differences = {0};

	RTE_BUILD_BUG_ON(sizeof(half) != 2 * sizeof(uint64_t));
	for (uint32_t i = 2; i < 2 * count; i += 2)
		differences |= (halves[i] ^ halves[0]) | (halves[i + 1] ^ halves[1]);
	return (differences[0] | differences[1]) == 0;
}

static void
stage_whole(const struct xdpb_burst *burst, const struct xdpb_redirect *to)
{
	struct xdpb_stage *stage = prepare_stage(burst, to, false);

	memcpy(stage->mbufs, burst->mbufs, burst->count * sizeof(struct rte_mbuf *));
	memcpy(stage->heads, burst->heads, burst->count * sizeof(struct xdpb_head));
	stage->count = burst->count;
}

/* Returns the set of those that have no target. */
static uint64_t
stage_each(const struct xdpb_burst *burst, uint64_t set, const struct xdpb_redirect *records)
{
	struct xdpb_stages *stages = burst->worker->stages;
	struct rte_mbuf *const *mbufs = burst->mbufs;
	const struct xdpb_head *heads = burst->heads;
	uint64_t aimless = 0;

	while (set != 0) {
		uint32_t i = xdpb_set_take(&set);

		if (likely(has_one_target(&records[i])))
			stage_frame(find_stage(burst, stages, &records[i], false), mbufs[i],
			            heads[i]);
		else if (records[i].kind == XDPB_REDIRECT_BROADCAST)
			xdpb_broadcast(burst, i, &records[i]);
		else
			aimless |= UINT64_C(1) << i;
	}
	return aimless;
}

void
xdpb_redirect(const struct xdpb_burst *burst, uint64_t set, uint32_t features)
{
	const struct xdpb_redirect *records = burst->worker->run->redirects;
	uint64_t aimless = 0;

	/* A program that calls no redirect helper leaves another's records. */
	if ((features & XDPB_FEATURE_REDIRECTS) == 0)
		aimless = set;
	else if (set == xdpb_set_all(burst->count) && has_one_target(records) &&
	         records[0].index == records[burst->count - 1].index &&
	         all_alike(records, burst->count))
		stage_whole(burst, records);
	else
		aimless = stage_each(burst, set, records);
	if (aimless != 0) {
		struct rte_mbuf *drops[XDPB_MAX_BURST];
		uint32_t count = xdpb_burst_gather(burst, aimless, drops);

		xdpb_drop(burst, burst->counts, drops, count, XDPB_COUNT_NO_TARGET);
	}
	xdpb_redirect_flush(burst);
}

void
xdpb_redirect_one(const struct xdpb_burst *burst, uint32_t packet, uint32_t features, uint32_t bulk)
{
	const struct xdpb_redirect *record = &burst->worker->run->redirects[packet];

	if ((features & XDPB_FEATURE_REDIRECTS) == 0 || record->kind == XDPB_REDIRECT_NONE) {
		xdpb_drop(burst, burst->counts, &burst->mbufs[packet], 1, XDPB_COUNT_NO_TARGET);
	} else if (record->kind == XDPB_REDIRECT_BROADCAST) {
		xdpb_broadcast(burst, packet, record);
	} else {
		struct xdpb_stage *stage = find_stage(burst, burst->worker->stages, record, false);

		if (stage->count >= bulk)
			flush(burst, stage);
		stage_frame(stage, burst->mbufs[packet], burst->heads[packet]);
	}
}
