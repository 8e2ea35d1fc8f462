/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/timers.h"

#include <rte_cycles.h>

#include "datapath/burst.h"
#include "map/bytes.h"
#include "runtime/context.h"

enum {
	/* Timers that expire together must not starve the worker's RX queues. */
	STEPS_PER_DRAIN = XDPB_MAX_BURST,
	/* How often a busy worker reads the clock. */
	LOOK_EVERY_NS = 20000,
	MAX_BLIND_POLLS = 128,
	/* Between two packets, beside some for each timer. A capture's clock can leap by years. */
	TIMELY_STEPS = 1 << 20,
	TIMELY_STEPS_PER_TIMER = 16,
};

/* A callback has no context, and so cannot reach the packet that the engines expect. */
static void
call_back(struct xdpb_worker *worker, const struct xdpb_firing *firing)
{
	static struct rte_mbuf no_packet;
	struct rte_mbuf *const mbufs[XDPB_MAX_BURST] = {&no_packet};
	const struct xdpb_exec *exec = xdpb_target_exec(firing->target);
	const struct xdpb_map *map = firing->map;
	struct xdpb_run *run = worker->timer_run;
	struct xdpb_verdicts verdicts;

	/* With a stand-in, the worker has run the programs of every CPU. */
	run->cpu = worker->datapath->opts.stand_in != NULL && firing->cpu < map->cpus ? firing->cpu
	                                                                              : worker->cpu;
	run->call_back = (struct xdpb_call_back){
		.map = firing->map,
		.key = map->def.type == BPF_MAP_TYPE_ARRAY
	                       ? (uint8_t *)&run->call_back.index
	                       : (uint8_t *)firing->value - xdpb_round8(map->def.key_size),
		.value = firing->value,
		.function = firing->function,
		.index = firing->index,
	};
	__atomic_load_n(&exec->run_burst, __ATOMIC_ACQUIRE)(exec, run, mbufs, verdicts.of, 1);
	xdpb_timer_queue_finish(worker->timers);
	xdpb_count(&worker->counts[0], XDPB_COUNT_TIMER_CALLBACKS, 1);
	xdpb_count(&worker->counts[0], XDPB_COUNT_TIMER_FAULTS,
	           verdicts.of[0] == XDPB_VERDICT_FAULT);
}

/* On the packets' clock, a callback sees its own expiry, but no time before `earliest`. */
static void
take_step(struct xdpb_worker *worker, uint64_t earliest, uint64_t now)
{
	struct xdpb_firing firing;

	xdpb_rcu_enter(&worker->reader);
	/* Pairs with the release in hold_bursts(). */
	if (!__atomic_load_n(&worker->datapath->is_held, __ATOMIC_ACQUIRE) &&
	    xdpb_timer_queue_take(worker->timers, now, &firing)) {
		worker->times[0] = RTE_MAX(firing.expiry, earliest);
		call_back(worker, &firing);
	}
	xdpb_rcu_leave(&worker->reader);
}

static uint64_t
read_clock(struct xdpb_worker *worker)
{
	return xdpb_fast_clock_read(&worker->timer_run->clock, rte_rdtsc());
}

static bool
runs_on_real_clock(const struct xdpb_datapath *datapath)
{
	return datapath->opts.clock_field == 0 && !datapath->has_paused_timers;
}

/* From the pace of the polls since the last look. It at most doubles, since that may change. */
static void
plan_next_look(struct xdpb_worker *worker, uint64_t now)
{
	const uint64_t polls = worker->blind_polls - worker->blind_polls_left + 1;
	const uint64_t fitting = polls * LOOK_EVERY_NS / (now - worker->last_look_ns + 1);
	const bool is_behind = xdpb_timer_queue_first_time(worker->timers) <= now;

	worker->blind_polls = is_behind ? 0 : RTE_MIN(fitting, 2 * polls);
	worker->blind_polls = RTE_MIN(worker->blind_polls, (uint32_t)MAX_BLIND_POLLS);
	worker->blind_polls_left = worker->blind_polls;
	worker->last_look_ns = now;
}

void
xdpb_worker_run_timers(struct xdpb_worker *worker)
{
	const uint64_t now = read_clock(worker);

	for (uint32_t i = 0; xdpb_timer_queue_first_time(worker->timers) <= now &&
	                     i < STEPS_PER_DRAIN && runs_on_real_clock(worker->datapath);
	     i++)
		take_step(worker, now, now);
	plan_next_look(worker, now);
}

uint64_t
xdpb_worker_next_timer(struct xdpb_worker *worker)
{
	const uint64_t first = xdpb_timer_queue_first_time(worker->timers);

	worker->blind_polls = worker->blind_polls_left = 0;
	if (first == XDPB_NEVER || !runs_on_real_clock(worker->datapath))
		return UINT64_MAX;

	const uint64_t now = read_clock(worker);

	return first > now ? first - now : 0;
}

uint32_t
xdpb_worker_reach_packet(struct xdpb_worker *worker, struct rte_mbuf *const *mbufs, uint32_t count)
{
	const struct xdpb_datapath *datapath = worker->datapath;
	const struct xdpb_binding *binding = xdpb_datapath_binding(datapath);

	if (binding == NULL || datapath->has_paused_timers ||
	    __atomic_load_n(&binding->context->timer_programs, __ATOMIC_RELAXED) == 0)
		return count;

	const uint64_t time = *RTE_MBUF_DYNFIELD(mbufs[0], datapath->opts.clock_field, uint64_t *);
	const uint64_t now = RTE_MIN(time, XDPB_NEVER - 1);
	const uint64_t earliest = RTE_MIN(worker->last_packet_time, now);
	const uint64_t timely =
		TIMELY_STEPS + (TIMELY_STEPS_PER_TIMER * xdpb_timer_queue_length(worker->timers));

	for (uint64_t i = 0; xdpb_timer_queue_first_time(worker->timers) <= now; i++)
		take_step(worker, i < timely ? earliest : now, now);
	worker->last_packet_time = now;
	/* Any packet may start a timer that is due before the next. */
	return 1;
}

void
xdpb_datapath_pause_timers(struct xdpb_datapath *datapath)
{
	datapath->has_paused_timers = true;
}
