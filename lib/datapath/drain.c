/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's side of its cpumap rings. cpumap.c says how a ring comes and goes. */
#include "common/unseen.h" /* before rte_ring.h */

#include "datapath/cpumap.h"
#include "datapath/pass.h"
#include "datapath/recycle.h"
#include "datapath/redirect.h"
#include "datapath/ring.h"
#include "datapath/timers.h"
#include "datapath/transmit.h"

enum {
	/* Enough for GRO to find its merges; little enough not to starve the worker's RX queues. */
	BURSTS_PER_DRAIN = 4,
};

static const uint8_t drop_causes[] =
	XDPB_CAUSES(XDPB_COUNT_CPUMAP_DROPPED, XDPB_COUNT_CPUMAP_ABORTED);

static void
run_second_program(const struct xdpb_burst *burst, const struct xdpb_exec *exec)
{
	struct xdpb_verdicts verdicts;

	xdpb_burst_run(burst, exec, burst->worker->run, &verdicts);

	struct xdpb_sorted sorted =
		xdpb_sort_verdicts(burst->worker->simd, &verdicts, burst->count);
	uint64_t drops = xdpb_set_all(burst->count) & ~(sorted.pass | sorted.redirect);
	if (drops != 0)
		xdpb_drop_by_verdict(burst, burst->counts, drops, &verdicts, &sorted, drop_causes);
	if (sorted.redirect != 0)
		xdpb_redirect(burst, sorted.redirect, exec->features);
	if (sorted.pass != 0)
		xdpb_pass(burst, sorted.pass);
}

/* Handles as one burst the leading frames that came the same way, and returns their number. */
static uint32_t
handle_alike(struct xdpb_worker *worker, const struct xdpb_cpu_ring *ring,
             const struct xdpb_queued_frame *frames, uint32_t limit)
{
	struct xdpb_head *heads = worker->run->heads;
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	uint32_t count = 0;

	do {
		rte_prefetch0(frames[count].mbuf);
		mbufs[count] = frames[count].mbuf;
		heads[count].growth = frames[count].growth;
		heads[count].meta_length = frames[count].meta_length;
		count++;
	} while (count < limit && frames[count].port_slot == frames[0].port_slot &&
	         frames[count].hops == frames[0].hops);

	struct xdpb_burst burst = {
		.worker = worker,
		.port = worker->datapath->ports[frames[0].port_slot],
		.counts = &worker->counts[frames[0].port_slot],
		.mbufs = mbufs,
		.heads = heads,
		.count = count,
		.cpu = ring->cpu,
		.hops = frames[0].hops,
	};
	xdpb_count(burst.counts, XDPB_COUNT_CPUMAP_DEQUEUED, count);
	xdpb_count(burst.counts, XDPB_COUNT_CPUMAP_DEQUEUE_BULKS, 1);
	if (ring->program != NULL)
		run_second_program(&burst, xdpb_target_exec(ring->program));
	else
		xdpb_pass(&burst, xdpb_set_all(count));
	return count;
}

static uint32_t
drain_ring(struct xdpb_worker *worker, const struct xdpb_cpu_ring *ring)
{
	struct xdpb_queued_frame frames[XDPB_MAX_BURST];
	uint32_t total = 0;
	uint32_t left = 1;

	xdpb_rcu_enter(&worker->reader);
	for (uint32_t round = 0; round < BURSTS_PER_DRAIN && left > 0; round++) {
		uint32_t count = rte_ring_sc_dequeue_burst_elem(
			ring->frames, frames, sizeof(frames[0]), XDPB_MAX_BURST, &left);

		for (uint32_t done = 0; done < count;)
			done += handle_alike(worker, ring, frames + done, count - done);
		total += count;
	}
	xdpb_pass_flush(worker);
	xdpb_rcu_leave(&worker->reader);
	return total;
}

/* Appends the rings that control threads have pushed, so that older ones are drained first. */
static void
adopt_rings(struct xdpb_worker *worker)
{
	/* Pairs with the release in xdpb_cpumap_change(). */
	struct xdpb_cpu_ring *ring =
		__atomic_exchange_n(&worker->new_rings, NULL, __ATOMIC_ACQUIRE);
	struct xdpb_cpu_ring **end = &worker->rings;

	while (*end != NULL)
		end = &(*end)->next;
	while (ring != NULL) {
		struct xdpb_cpu_ring *older = ring->next;

		ring->next = *end;
		*end = ring;
		ring = older;
	}
}

uint32_t
xdpb_worker_drain(struct xdpb_worker *worker)
{
	uint32_t total = 0;

	if (unlikely(__atomic_load_n(&worker->new_rings, __ATOMIC_RELAXED) != NULL))
		adopt_rings(worker);
	if (unlikely(__atomic_load_n(&worker->datapath->has_bond, __ATOMIC_RELAXED)))
		xdpb_transmit_for_bonds(worker);
	xdpb_worker_poll_timers(worker);
	for (struct xdpb_cpu_ring **link = &worker->rings; *link != NULL;) {
		struct xdpb_cpu_ring *ring = *link;
		/* Pairs with the release in xdpb_cpumap_retire(). Asked before the ring is. */
		uint64_t token = __atomic_load_n(&ring->retired, __ATOMIC_ACQUIRE);
		bool unreachable = token != 0 && xdpb_rcu_poll(token);

		if (xdpb_ring_depth(ring->frames) != 0) {
			total += drain_ring(worker, ring);
		} else if (unreachable) {
			*link = ring->next;
			__atomic_store_n(&ring->finished, true, __ATOMIC_RELEASE);
			continue;
		}
		link = &ring->next;
	}
	return total;
}
