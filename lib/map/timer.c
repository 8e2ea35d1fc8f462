/* SPDX-License-Identifier: BSD-3-Clause */
/* What programs do to a timer, with the kernel's results. */
#include <errno.h>
#include <sched.h>
#include <time.h>

#include "map/timer_queue.h"

static void
store_callback(struct xdpb_timer *timer, const struct xdpb_callback *callback)
{
	__atomic_store_n(&timer->callback, callback, __ATOMIC_RELEASE);
}

static void
disarm(struct xdpb_timer *timer)
{
	xdpb_timer_dequeue(timer);
	timer->is_armed = false;
}

int
xdpb_timer_init(struct xdpb_timer_ref ref, uint64_t clock)
{
	struct xdpb_timer *timer = xdpb_timer_of(ref);
	uint32_t used = __atomic_load_n(&ref.timers->used, __ATOMIC_RELAXED);

	if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME && clock != CLOCK_BOOTTIME)
		return -EINVAL;
	while (used <= ref.index &&
	       !__atomic_compare_exchange_n(&ref.timers->used, &used, ref.index + 1, true,
	                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
	xdpb_spin_lock(&timer->lock);

	const bool is_new = timer->clock == 0;

	if (is_new)
		__atomic_store_n(&timer->clock, (uint8_t)(clock + 1), __ATOMIC_RELAXED);
	xdpb_spin_unlock(&timer->lock);
	return is_new ? 0 : -EBUSY;
}

int
xdpb_timer_set_callback(struct xdpb_timer_ref ref, const struct xdpb_callback *callback)
{
	struct xdpb_timer *timer = xdpb_timer_of(ref);

	/* Many programs set it for each packet. */
	if (__atomic_load_n(&timer->callback, __ATOMIC_RELAXED) == callback)
		return 0;
	xdpb_spin_lock(&timer->lock);

	const int err = timer->clock != 0 ? 0 : -EINVAL;

	if (err == 0)
		store_callback(timer, callback);
	xdpb_timer_requeue(ref);
	xdpb_spin_unlock(&timer->lock);
	return err;
}

static int
arm(struct xdpb_timer_ref ref, uint64_t expiry, struct xdpb_timer_queue *queue, uint32_t cpu)
{
	struct xdpb_timer *timer = xdpb_timer_of(ref);
	/* A callback never runs beside itself, so a timer stays with the worker that runs it. */
	const bool moves = queue != timer->queue && !timer->is_running;

	if (moves || expiry < timer->expiry)
		xdpb_timer_dequeue(timer);
	if (moves)
		timer->queue = queue;
	if (queue == timer->queue)
		timer->cpu = (uint16_t)cpu;
	timer->expiry = expiry;
	timer->turn = queue != NULL ? queue->turns++ : 0;
	timer->is_armed = timer->is_queued || timer->queue == NULL || xdpb_timer_enqueue(ref);
	return timer->is_armed ? 0 : -ENOMEM;
}

int
xdpb_timer_start(struct xdpb_timer_ref ref, uint64_t expiry, struct xdpb_timer_queue *queue,
                 uint32_t cpu)
{
	struct xdpb_timer *timer = xdpb_timer_of(ref);

	xdpb_spin_lock(&timer->lock);

	const int err = timer->callback != NULL ? arm(ref, expiry, queue, cpu) : -EINVAL;

	xdpb_spin_unlock(&timer->lock);
	return err;
}

/* Of callbacks that would wait for one another in a circle, at least one sees the others' mark. */
static bool
may_wait_for(struct xdpb_timer *timer, const struct xdpb_timer_queue *queue)
{
	if (queue == NULL || queue->running == NULL)
		return true;
	if (timer->queue == queue)
		return false;
	__atomic_store_n(&timer->is_awaited, true, __ATOMIC_SEQ_CST);
	return !__atomic_load_n(&queue->running->is_awaited, __ATOMIC_SEQ_CST);
}

static int
cancel(struct xdpb_timer *timer, const struct xdpb_timer_queue *queue)
{
	if (timer->clock == 0)
		return -EINVAL;
	while (timer->is_running) {
		if (!may_wait_for(timer, queue))
			return -EDEADLK;
		/* Without it, the callback cannot start its timer again. */
		store_callback(timer, NULL);
		xdpb_spin_unlock(&timer->lock);
		sched_yield();
		xdpb_spin_lock(&timer->lock);
	}

	const bool was_armed = timer->is_armed;

	store_callback(timer, NULL);
	disarm(timer);
	return was_armed;
}

int
xdpb_timer_cancel(struct xdpb_timer_ref ref, const struct xdpb_timer_queue *queue)
{
	struct xdpb_timer *timer = xdpb_timer_of(ref);

	xdpb_spin_lock(&timer->lock);

	const int result = cancel(timer, queue);

	xdpb_spin_unlock(&timer->lock);
	return result;
}

void
xdpb_timer_reset(struct xdpb_timers *timers, uint32_t index)
{
	struct xdpb_timer *timer = &timers->items[index];

	if (index >= __atomic_load_n(&timers->used, __ATOMIC_RELAXED) ||
	    __atomic_load_n(&timer->clock, __ATOMIC_RELAXED) == 0)
		return;
	xdpb_spin_lock(&timer->lock);
	disarm(timer);
	store_callback(timer, NULL);
	timer->queue = NULL;
	timer->is_running = false;
	__atomic_store_n(&timer->is_awaited, false, __ATOMIC_RELAXED);
	__atomic_store_n(&timer->clock, 0, __ATOMIC_RELAXED);
	xdpb_spin_unlock(&timer->lock);
}
