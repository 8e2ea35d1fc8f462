/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One worker's armed timers, in the order of their expiry and then of their starts.
 *
 * A timer that is put off stays where it is, and moves only when its old time comes. So a session
 * whose every packet starts its timer again touches the queue once for each timeout.
 */
#ifndef XDPB_MAP_TIMER_QUEUE_H
#define XDPB_MAP_TIMER_QUEUE_H

#include <stdalign.h>

#include "common/arena.h"
#include "map/timer.h"

struct xdpb_timer_entry {
	uint64_t time;
	struct xdpb_timers *timers;
	uint32_t index;
	uint32_t turn;
};

struct xdpb_timer_queue {
	alignas(64) uint64_t first_time; /* atomic: nothing is due before it */
	/* The worker's alone. */
	struct xdpb_timer *running;
	uint32_t turns;

	struct xdpb_spin lock;
	XDPB_VECTOR(struct xdpb_timer_entry) heap;
};

/* What a callback runs with. */
struct xdpb_firing {
	const struct xdpb_target *target;
	struct xdpb_map *map;
	void *value;
	uint64_t expiry;
	uint32_t index;
	uint32_t function;
	uint32_t cpu;
};

void xdpb_timer_queue_init(struct xdpb_timer_queue *queue);
void xdpb_timer_queue_release(struct xdpb_timer_queue *queue);

static inline uint64_t
xdpb_timer_queue_first_time(const struct xdpb_timer_queue *queue)
{
	return __atomic_load_n(&queue->first_time, __ATOMIC_RELAXED);
}

uint64_t xdpb_timer_queue_length(struct xdpb_timer_queue *queue);

/* Under the timer's lock, for the queue that it names. Adding fails only for lack of memory. */
bool xdpb_timer_enqueue(struct xdpb_timer_ref ref);
void xdpb_timer_dequeue(struct xdpb_timer *timer);
/* Likewise: adds a timer that is armed, if it has left the queue because it could not run. */
void xdpb_timer_requeue(struct xdpb_timer_ref ref);

/*
 * For the worker, inside an RCU section: deals with the first timer, if its time is at most `now`.
 * True if its callback is to run, after which xdpb_timer_queue_finish() must follow.
 */
bool xdpb_timer_queue_take(struct xdpb_timer_queue *queue, uint64_t now,
                           struct xdpb_firing *firing);
void xdpb_timer_queue_finish(struct xdpb_timer_queue *queue);

#endif
