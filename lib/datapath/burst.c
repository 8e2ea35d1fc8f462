/* SPDX-License-Identifier: BSD-3-Clause */
/* The way of a received burst: run the port's program, sort the verdicts, act on each set. */
#include "datapath/recycle.h"
#include "datapath/redirect.h"

static const struct xdpb_head untouched_heads[XDPB_MAX_BURST];

static const uint8_t drop_causes[] = {
	[XDPB_ABORTED] = XDPB_COUNT_ABORTED,
	[XDPB_DROP] = XDPB_COUNT_DROPPED,
	[XDPB_VERDICT_INVALID] = XDPB_COUNT_INVALID_VERDICT,
	[XDPB_VERDICT_FAULT] = XDPB_COUNT_FAULT,
};

static enum xdpb_action
action_of(uint8_t verdict)
{
	return verdict <= XDPB_REDIRECT ? verdict : XDPB_ABORTED;
}

static __rte_noinline void
trace_burst(const struct xdpb_burst *burst, const struct xdpb_verdicts *verdicts)
{
	const struct xdpb_datapath_opts *opts = &burst->worker->datapath->opts;

	for (uint32_t i = 0; i < burst->count; i++) {
		struct xdpb_fault fault;
		struct xdpb_trace trace = {
			.mbuf = burst->mbufs[i],
			.action = action_of(verdicts->of[i]),
			.ifindex = burst->port->ifindex,
			.meta_length = burst->heads[i].meta_length,
		};

		if (verdicts->of[i] == XDPB_VERDICT_FAULT) {
			const struct xdpb_site *site = burst->worker->run->faults[i];

			fault = (struct xdpb_fault){
				.check = site->check,
				.function = site->function,
				.file = site->file,
				.source = site->source,
				.line = site->line,
				.insn = site->insn,
			};
			trace.fault = &fault;
		}
		opts->on_verdict(&trace, opts->arg);
	}
}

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
	};

	xdpb_count(burst.counts, XDPB_COUNT_RECEIVED, burst.count);
	xdpb_count(burst.counts, XDPB_COUNT_BURSTS, 1);
	return burst;
}

/* Gives each packet its verdict, and returns the features of the program that did. */
static __rte_always_inline uint32_t
judge(struct xdpb_burst *burst, struct xdpb_verdicts *verdicts)
{
	/* Pairs with the release in xdpb_port_attach(). */
	const struct xdpb_target *program =
		__atomic_load_n(&burst->port->program, __ATOMIC_ACQUIRE);
	struct xdpb_run *run = burst->worker->run;
	uint32_t features = 0;

	if (program != NULL) {
		const struct xdpb_exec *exec = xdpb_target_exec(program);

		features = exec->features;
		if ((features & XDPB_FEATURE_HEADS) != 0) {
			memset(run->heads, 0, burst->count * sizeof(run->heads[0]));
			burst->heads = run->heads;
		}
		xdpb_burst_run(burst, exec, run, verdicts);
	} else {
		memset(verdicts, XDPB_PASS, sizeof(*verdicts));
	}
	if (unlikely(burst->worker->datapath->opts.on_verdict != NULL))
		trace_burst(burst, verdicts);
	return features;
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

static __rte_noinline void
act(const struct xdpb_burst *burst, const struct xdpb_verdicts *verdicts,
    const struct xdpb_sorted *sorted, uint32_t features)
{
	uint64_t drops =
		xdpb_set_all(burst->count) & ~(sorted->pass | sorted->tx | sorted->redirect);

	count_verdicts(burst, sorted);
	if (drops != 0)
		xdpb_drop_by_verdict(burst, burst->counts, drops, verdicts, sorted, drop_causes);
	if (sorted->tx != 0)
		xdpb_transmit(burst, sorted->tx, burst->port->ifindex, XDPB_TX);
	if (sorted->redirect != 0)
		xdpb_redirect(burst, sorted->redirect, features);
	if (sorted->pass != 0) {
		xdpb_pass(burst, sorted->pass);
		xdpb_pass_flush(burst->worker);
	}
}

void
xdpb_queue_process(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct xdpb_worker *worker = queue->worker;
	const struct xdpb_datapath_opts *opts = &worker->datapath->opts;

	for (size_t done = 0; done < count; done += XDPB_MAX_BURST) {
		struct xdpb_burst burst = receive(queue, mbufs + done, count - done);
		struct xdpb_verdicts verdicts;

		xdpb_rcu_enter(&worker->reader);
		uint32_t features = judge(&burst, &verdicts);
		struct xdpb_sorted sorted = xdpb_sort_verdicts(&verdicts, burst.count);

		/* A flood, which is when time is shortest. */
		if (sorted.drop == xdpb_set_all(burst.count) && opts->on_drop == NULL) {
			xdpb_count(burst.counts, XDPB_COUNT_XDP_DROP, burst.count);
			xdpb_count(burst.counts, XDPB_COUNT_DROPPED, burst.count);
			xdpb_recycle(burst.counts, burst.pool, burst.mbufs, burst.count);
		} else {
			act(&burst, &verdicts, &sorted, features);
		}
		xdpb_rcu_leave(&worker->reader);

		if (opts->stand_in != NULL && sorted.redirect != 0)
			while (xdpb_worker_drain(worker) != 0)
				continue;
	}
}

void
xdpb_queue_run(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs, uint8_t *actions,
               uint32_t count)
{
	for (size_t done = 0; done < count; done += XDPB_MAX_BURST) {
		struct xdpb_burst burst = receive(queue, mbufs + done, count - done);
		struct xdpb_verdicts verdicts;

		xdpb_rcu_enter(&queue->worker->reader);
		judge(&burst, &verdicts);
		xdpb_rcu_leave(&queue->worker->reader);

		struct xdpb_sorted sorted = xdpb_sort_verdicts(&verdicts, burst.count);
		count_verdicts(&burst, &sorted);
		xdpb_count(burst.counts, XDPB_COUNT_RETURNED, burst.count);
		for (uint32_t i = 0; i < burst.count; i++)
			actions[done + i] = action_of(verdicts.of[i]);
	}
}
