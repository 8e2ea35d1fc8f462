/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/redirect.h"

#include "datapath/broadcast.h"
#include "datapath/recycle.h"
#include "datapath/stage.h"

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
	struct xdpb_stage *stage = xdpb_stage_open(burst, to, false);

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
	uint64_t no_target = 0;

	while (set != 0) {
		uint32_t i = xdpb_set_take(&set);

		if (likely(has_one_target(&records[i])))
			xdpb_stage_add(xdpb_stage_find(burst, stages, &records[i], false), mbufs[i],
			               heads[i]);
		else if (records[i].kind == XDPB_REDIRECT_BROADCAST)
			xdpb_broadcast(burst, i, &records[i]);
		else
			no_target |= UINT64_C(1) << i;
	}
	return no_target;
}

void
xdpb_redirect(const struct xdpb_burst *burst, uint64_t set, uint32_t features)
{
	const struct xdpb_redirect *records = burst->worker->run->redirects;
	uint64_t no_target = 0;

	/* A program that calls no redirect helper leaves another's records. */
	if ((features & XDPB_FEATURE_REDIRECTS) == 0)
		no_target = set;
	else if (set == xdpb_set_all(burst->count) && has_one_target(records) &&
	         records[0].index == records[burst->count - 1].index &&
	         all_alike(records, burst->count))
		stage_whole(burst, records);
	else
		no_target = stage_each(burst, set, records);
	if (no_target != 0) {
		struct rte_mbuf *drops[XDPB_MAX_BURST];
		uint32_t count = xdpb_burst_gather(burst, no_target, drops);

		xdpb_drop(burst, burst->counts, drops, count, XDPB_COUNT_NO_TARGET);
	}
	xdpb_stages_flush(burst);
}
