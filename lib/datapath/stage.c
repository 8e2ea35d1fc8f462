/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/stage.h"

#include "common/unseen.h"
#include "datapath/cpumap.h"
#include "datapath/recycle.h"
#include "datapath/transmit.h"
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

void
xdpb_stage_flush(const struct xdpb_burst *burst, struct xdpb_stage *stage)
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
xdpb_stages_flush(const struct xdpb_burst *burst)
{
	struct xdpb_stages *stages = burst->worker->stages;

	for (uint32_t i = 0; i < stages->count; i++) {
		xdpb_stage_flush(burst, &stages->open[i]);
		stages->open[i].kind = XDPB_REDIRECT_NONE;
	}
	stages->count = 0;
	stages->copies = 0;
}

/* A destination has one stage at most, which keeps its frames in order. */
__rte_noinline struct xdpb_stage *
xdpb_stage_open(const struct xdpb_burst *burst, const struct xdpb_redirect *to, bool copies)
{
	struct xdpb_stages *stages = burst->worker->stages;
	uint32_t i = 0;

	while (i < stages->count && !xdpb_stage_leads_to(&stages->open[i], to))
		i++;
	if (i == RTE_DIM(stages->open)) {
		xdpb_stages_flush(burst);
		i = 0;
	}

	struct xdpb_stage *stage = &stages->open[i];
	if (i == stages->count)
		stages->count++;
	else if (stage->program != to->program || stage->copies != copies ||
	         stage->count == XDPB_MAX_BURST)
		xdpb_stage_flush(burst, stage);
	stage->kind = to->kind;
	stage->index = to->index;
	stage->attachment = to->attachment;
	stage->program = to->program;
	stage->copies = copies;
	stages->guesses[(uint8_t)to->index] = i;
	return stage;
}

void
xdpb_stage_copy(const struct xdpb_burst *burst, const struct xdpb_redirect *to,
                struct rte_mbuf *mbuf, struct xdpb_head head)
{
	struct xdpb_stages *stages = burst->worker->stages;

	stages->copies += mbuf->nb_segs;
	xdpb_stage_add(xdpb_stage_find(burst, stages, to, true), mbuf, head);
	if (stages->copies >= XDPB_MAX_STAGED_COPIES)
		xdpb_stages_flush(burst);
}
