/* SPDX-License-Identifier: BSD-3-Clause */
/* The way of a received burst: run the port's program, sort the verdicts, act on each set. */
#include "datapath/ingress.h"
#include "datapath/recycle.h"
#include "datapath/redirect.h"

static const struct xdpb_head untouched_heads[XDPB_MAX_BURST];

const uint8_t xdpb_ingress_causes[] = {
	[XDPB_ABORTED] = XDPB_COUNT_ABORTED,
	[XDPB_DROP] = XDPB_COUNT_DROPPED,
	[XDPB_VERDICT_INVALID] = XDPB_COUNT_INVALID_VERDICT,
	[XDPB_VERDICT_FAULT] = XDPB_COUNT_FAULT,
};

static __rte_always_inline struct xdpb_burst
receive(const struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct xdpb_burst burst = {
		.worker = queue->worker,
		.port = queue->port,
		.counts = &queue->worker->counts[queue->port->slot],
		.pool = queue->pool,
		.mbufs = mbufs,
		.heads = untouched_heads,
		.count = RTE_MIN(count, (uint32_t)XDPB_MAX_BURST),
		.rx_queue = queue->index,
		.cpu = queue->worker->cpu,
		.baselines = queue->baselines,
	};

	xdpb_count(burst.counts, XDPB_COUNT_RECEIVED, burst.count);
	xdpb_count(burst.counts, XDPB_COUNT_BURSTS, 1);
	return burst;
}

static void
count_verdicts(const struct xdpb_burst *burst, const struct xdpb_sorted *sorted)
{
	uint64_t valid = sorted->drop | sorted->pass | sorted->tx | sorted->redirect;

	xdpb_count(burst->counts, XDPB_COUNT_XDP_ABORTED, burst->count - xdpb_set_size(valid));
	xdpb_count(burst->counts, XDPB_COUNT_XDP_DROP, xdpb_set_size(sorted->drop));
	xdpb_count(burst->counts, XDPB_COUNT_XDP_PASS, xdpb_set_size(sorted->pass));
	xdpb_count(burst->counts, XDPB_COUNT_XDP_TX, xdpb_set_size(sorted->tx));
	xdpb_count(burst->counts, XDPB_COUNT_XDP_REDIRECT, xdpb_set_size(sorted->redirect));
}

/* Sees all packets to their end but those that pass. */
static __rte_noinline void
act(const struct xdpb_burst *burst, const struct xdpb_verdicts *verdicts,
    const struct xdpb_sorted *sorted, uint32_t features)
{
	uint64_t drops =
		xdpb_set_all(burst->count) & ~(sorted->pass | sorted->tx | sorted->redirect);

	count_verdicts(burst, sorted);
	if (drops != 0)
		xdpb_drop_by_verdict(burst, burst->counts, drops, verdicts, sorted,
		                     xdpb_ingress_causes);
	if (sorted->tx != 0)
		xdpb_transmit(burst, sorted->tx, burst->port->ifindex, XDPB_TX);
	if (sorted->redirect != 0)
		xdpb_redirect(burst, sorted->redirect, features);
}

static void
simulate_cpus(struct xdpb_worker *worker)
{
	if (worker->datapath->opts.stand_in != NULL)
		while (xdpb_worker_drain(worker) != 0)
			continue;
}

static __rte_noinline void
process_unsorted(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct xdpb_burst burst = receive(queue, mbufs, count);

	xdpb_rcu_enter(&queue->worker->reader);
	xdpb_process_unsorted(&burst);
	xdpb_rcu_leave(&queue->worker->reader);
	simulate_cpus(queue->worker);
}

/* Processes one burst. With `keep_passed`, returns the set that passes and leaves it alone. */
static __rte_always_inline uint64_t
process(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint32_t count, bool keep_passed)
{
	struct xdpb_worker *worker = queue->worker;
	const struct xdpb_datapath_opts *opts = &worker->datapath->opts;
	struct xdpb_verdicts verdicts;

	xdpb_rcu_enter(&worker->reader);

	struct xdpb_burst burst = receive(queue, mbufs, count);
	uint32_t features = xdpb_judge(&burst, xdpb_port_exec(burst.port), &verdicts);
	struct xdpb_sorted sorted = xdpb_sort_verdicts(worker->simd, &verdicts, burst.count);

	/* A flood, which is when time is shortest. */
	if (sorted.drop == xdpb_set_all(burst.count) && opts->on_drop == NULL) {
		xdpb_rcu_leave(&worker->reader);
		xdpb_count(burst.counts, XDPB_COUNT_XDP_DROP, burst.count);
		xdpb_count(burst.counts, XDPB_COUNT_DROPPED, burst.count);
		xdpb_recycle(burst.counts, burst.pool, burst.mbufs, burst.count);
		return 0;
	}
	act(&burst, &verdicts, &sorted, features);
	if (keep_passed) {
		xdpb_count(burst.counts, XDPB_COUNT_PASSED, xdpb_set_size(sorted.pass));
	} else if (sorted.pass != 0) {
		xdpb_pass(&burst, sorted.pass);
		xdpb_pass_flush(worker);
	}
	xdpb_rcu_leave(&worker->reader);

	if (sorted.redirect != 0)
		simulate_cpus(worker);
	return sorted.pass;
}

void
xdpb_queue_process(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint32_t count)
{
	for (size_t done = 0; done < count; done += XDPB_MAX_BURST) {
		if (unlikely(queue->baselines &
		             (XDPB_BASELINE_PER_PACKET | XDPB_BASELINE_UNSORTED)))
			process_unsorted(queue, mbufs + done, count - done);
		else
			process(queue, mbufs + done, count - done, false);
	}
}

uint16_t
xdpb_queue_rx_callback(uint16_t port_id __rte_unused, uint16_t queue_id __rte_unused,
                       struct rte_mbuf **mbufs, uint16_t count, uint16_t room __rte_unused,
                       void *queue)
{
	uint16_t kept = 0;

	for (uint32_t done = 0; done < count; done += XDPB_MAX_BURST) {
		uint64_t passed = process(queue, mbufs + done, count - done, true);

		while (passed != 0)
			mbufs[kept++] = mbufs[done + xdpb_set_take(&passed)];
	}
	xdpb_worker_drain(((struct xdpb_queue *)queue)->worker);
	return kept;
}

void
xdpb_queue_run(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint8_t *actions,
               uint32_t count)
{
	for (size_t done = 0; done < count; done += XDPB_MAX_BURST) {
		struct xdpb_burst burst = receive(queue, mbufs + done, count - done);
		struct xdpb_verdicts verdicts;

		xdpb_rcu_enter(&queue->worker->reader);
		xdpb_judge(&burst, xdpb_port_exec(burst.port), &verdicts);
		xdpb_rcu_leave(&queue->worker->reader);

		struct xdpb_sorted sorted =
			xdpb_sort_verdicts(queue->worker->simd, &verdicts, burst.count);
		count_verdicts(&burst, &sorted);
		xdpb_count(burst.counts, XDPB_COUNT_RETURNED, burst.count);
		for (uint32_t i = 0; i < burst.count; i++)
			actions[done + i] = xdpb_action_of(verdicts.of[i]);
	}
}
