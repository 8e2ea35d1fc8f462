/* SPDX-License-Identifier: BSD-3-Clause */
/* A burst handled as a kernel driver does it, packet by packet, to measure what bulking gains. */
#include "datapath/ingress.h"
#include "datapath/recycle.h"
#include "datapath/redirect.h"

enum {
	KERNEL_BULK = 16
};

/* What even a driver leaves for the end of its poll. */
struct backlog {
	uint32_t verdicts[XDPB_VERDICT_FAULT + 1];
	uint32_t tx_count;
	uint32_t pass_count;
	struct rte_mbuf *tx[KERNEL_BULK];
	struct rte_mbuf *passed[XDPB_MAX_BURST];
	struct xdpb_head passed_heads[XDPB_MAX_BURST];
};

static void
flush_tx(const struct xdpb_burst *burst, struct backlog *backlog)
{
	struct xdpb_burst bulk = *burst;

	bulk.mbufs = backlog->tx;
	bulk.count = backlog->tx_count;
	if (bulk.count != 0)
		xdpb_transmit(&bulk, xdpb_set_all(bulk.count), burst->port->ifindex, XDPB_TX);
	backlog->tx_count = 0;
}

static __rte_always_inline void
act_on_one(const struct xdpb_burst *burst, uint32_t index, uint8_t verdict, uint32_t features,
           struct backlog *backlog)
{
	backlog->verdicts[verdict]++;
	if (verdict == XDPB_REDIRECT) {
		xdpb_redirect_one(burst, index, features, KERNEL_BULK);
	} else if (verdict == XDPB_TX) {
		backlog->tx[backlog->tx_count++] = burst->mbufs[index];
		if (backlog->tx_count == KERNEL_BULK)
			flush_tx(burst, backlog);
	} else if (verdict == XDPB_PASS) {
		backlog->passed_heads[backlog->pass_count] = burst->heads[index];
		backlog->passed[backlog->pass_count++] = burst->mbufs[index];
	} else {
		xdpb_show_drop(burst->worker->datapath, burst->mbufs[index],
		               xdpb_ingress_causes[verdict]);
		xdpb_recycle(burst->counts, burst->pool, &burst->mbufs[index], 1);
	}
}

static void
finish(struct xdpb_burst *burst, struct backlog *backlog)
{
	for (size_t verdict = 0; verdict < RTE_DIM(backlog->verdicts); verdict++) {
		enum xdpb_action action = xdpb_action_of(verdict);
		uint32_t count = backlog->verdicts[verdict];

		xdpb_count(burst->counts, XDPB_COUNT_XDP_ABORTED + action, count);
		if (action <= XDPB_DROP)
			xdpb_count(burst->counts, xdpb_ingress_causes[verdict], count);
	}
	flush_tx(burst, backlog);
	xdpb_redirect_flush(burst);
	if (backlog->pass_count != 0) {
		burst->mbufs = backlog->passed;
		burst->heads = backlog->passed_heads;
		burst->count = backlog->pass_count;
		xdpb_pass(burst, xdpb_set_all(burst->count));
		xdpb_pass_flush(burst->worker);
	}
}

void
xdpb_process_unsorted(const struct xdpb_burst *whole)
{
	const struct xdpb_exec *exec = xdpb_port_exec(whole->port);
	struct xdpb_burst burst = *whole;
	struct xdpb_verdicts verdicts;
	struct backlog backlog;

	memset(&backlog, 0, offsetof(struct backlog, tx));
	if ((whole->baselines & XDPB_BASELINE_PER_PACKET) != 0) {
		for (uint32_t i = 0; i < whole->count; i++) {
			burst.mbufs = &whole->mbufs[i];
			burst.count = 1;

			uint32_t features = xdpb_judge(&burst, exec, &verdicts);
			act_on_one(&burst, 0, verdicts.of[0], features, &backlog);
		}
	} else {
		uint32_t features = xdpb_judge(&burst, exec, &verdicts);

		for (uint32_t i = 0; i < whole->count; i++)
			act_on_one(&burst, i, verdicts.of[i], features, &backlog);
	}
	finish(&burst, &backlog);
}
