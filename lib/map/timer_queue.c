/* SPDX-License-Identifier: BSD-3-Clause */
/* The queue is a heap. Unlike a wheel's, none of its steps moves more than a few timers. */
#include "map/timer_queue.h"

#include <rte_common.h>

enum {
	CHILDREN = 4
};

void
xdpb_timer_queue_init(struct xdpb_timer_queue *queue)
{
	*queue = (struct xdpb_timer_queue){.first_time = XDPB_NEVER};
}

static struct xdpb_timer *
timer_in(const struct xdpb_timer_entry *entry)
{
	return &entry->timers->items[entry->index];
}

static bool
precedes(const struct xdpb_timer_entry *a, const struct xdpb_timer_entry *b)
{
	return a->time != b->time ? a->time < b->time : (int32_t)(a->turn - b->turn) < 0;
}

static void
put(struct xdpb_timer_queue *queue, uint32_t position, struct xdpb_timer_entry entry)
{
	queue->heap.items[position] = entry;
	timer_in(&entry)->position = position;
}

/* Fills the hole at `position` with the entry, which goes up or down from there. */
static void
settle(struct xdpb_timer_queue *queue, uint32_t position, struct xdpb_timer_entry entry)
{
	const struct xdpb_timer_entry *heap = queue->heap.items;

	while (position != 0 && precedes(&entry, &heap[(position - 1) / CHILDREN])) {
		put(queue, position, heap[(position - 1) / CHILDREN]);
		position = (position - 1) / CHILDREN;
	}
	for (;;) {
		const uint64_t first = ((uint64_t)position * CHILDREN) + 1;
		const uint64_t end = RTE_MIN(first + CHILDREN, (uint64_t)queue->heap.count);
		const struct xdpb_timer_entry *least = &entry;

		for (uint64_t child = first; child < end; child++)
			if (precedes(&heap[child], least))
				least = &heap[child];
		put(queue, position, *least);
		if (least == &entry)
			return;
		position = (uint32_t)(least - heap);
	}
}

static void
remove_at(struct xdpb_timer_queue *queue, uint32_t position)
{
	if (position != --queue->heap.count)
		settle(queue, position, queue->heap.items[queue->heap.count]);
}

static void
unlock(struct xdpb_timer_queue *queue)
{
	__atomic_store_n(&queue->first_time,
	                 queue->heap.count != 0 ? queue->heap.items[0].time : XDPB_NEVER,
	                 __ATOMIC_RELAXED);
	xdpb_spin_unlock(&queue->lock);
}

static struct xdpb_timer_entry
entry_of(struct xdpb_timer_ref ref)
{
	const struct xdpb_timer *timer = xdpb_timer_of(ref);

	return (struct xdpb_timer_entry){timer->expiry, ref.timers, ref.index, timer->turn};
}

bool
xdpb_timer_enqueue(struct xdpb_timer_ref ref)
{
	struct xdpb_timer *timer = xdpb_timer_of(ref);
	struct xdpb_timer_queue *queue = timer->queue;

	xdpb_spin_lock(&queue->lock);
	timer->is_queued = XDPB_PUSH(&queue->heap, entry_of(ref));
	if (timer->is_queued)
		settle(queue, queue->heap.count - 1, entry_of(ref));
	unlock(queue);
	return timer->is_queued;
}

void
xdpb_timer_dequeue(struct xdpb_timer *timer)
{
	if (!timer->is_queued)
		return;
	xdpb_spin_lock(&timer->queue->lock);
	remove_at(timer->queue, timer->position);
	unlock(timer->queue);
	timer->is_queued = false;
}

void
xdpb_timer_requeue(struct xdpb_timer_ref ref)
{
	const struct xdpb_timer *timer = xdpb_timer_of(ref);

	if (timer->is_armed && !timer->is_queued && timer->queue != NULL)
		xdpb_timer_enqueue(ref);
}

uint64_t
xdpb_timer_queue_length(struct xdpb_timer_queue *queue)
{
	xdpb_spin_lock(&queue->lock);

	const uint32_t length = queue->heap.count;

	xdpb_spin_unlock(&queue->lock);
	return length;
}

/* One that cannot run now stays armed, and whoever changes that queues it again. */
static bool
begin_firing(struct xdpb_timer_ref ref, struct xdpb_firing *firing)
{
	const struct xdpb_timers *timers = ref.timers;
	struct xdpb_timer *timer = xdpb_timer_of(ref);
	const struct xdpb_callback *callback = timer->callback;
	const struct xdpb_target *target =
		callback != NULL ? __atomic_load_n(&callback->target, __ATOMIC_ACQUIRE) : NULL;

	timer->is_queued = false;
	timer->is_armed = callback != NULL;
	if (target == NULL || __atomic_load_n(&timers->is_stopped, __ATOMIC_ACQUIRE))
		return false;
	*firing = (struct xdpb_firing){
		.target = target,
		.map = timers->map,
		.value = timers->values + (ref.index * timers->stride),
		.expiry = timer->expiry,
		.index = ref.index,
		.function = callback->function,
		.cpu = timer->cpu,
	};
	timer->is_armed = false;
	timer->is_running = true;
	timer->queue->running = timer;
	return true;
}

bool
xdpb_timer_queue_take(struct xdpb_timer_queue *queue, uint64_t now, struct xdpb_firing *firing)
{
	xdpb_spin_lock(&queue->lock);

	const struct xdpb_timer_entry *first = queue->heap.items;

	/* Whoever has the timer's lock may be waiting for ours. */
	if (queue->heap.count == 0 || first->time > now || !xdpb_spin_try(&timer_in(first)->lock)) {
		unlock(queue);
		return false;
	}

	const struct xdpb_timer_ref ref = {first->timers, first->index};
	struct xdpb_timer *timer = xdpb_timer_of(ref);
	const bool was_put_off = timer->expiry != first->time || timer->turn != first->turn;

	if (was_put_off)
		settle(queue, 0, entry_of(ref));
	else
		remove_at(queue, 0);
	unlock(queue);

	const bool fires = !was_put_off && begin_firing(ref, firing);

	xdpb_spin_unlock(&timer->lock);
	return fires;
}

void
xdpb_timer_queue_finish(struct xdpb_timer_queue *queue)
{
	struct xdpb_timer *timer = queue->running;

	xdpb_spin_lock(&timer->lock);
	/* If its element was reused meanwhile, it may be another worker's by now. */
	if (timer->queue == queue) {
		timer->is_running = false;
		__atomic_store_n(&timer->is_awaited, false, __ATOMIC_RELAXED);
	}
	xdpb_spin_unlock(&timer->lock);
	queue->running = NULL;
}
