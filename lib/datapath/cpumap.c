/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * cpumap: any worker enqueues, and the worker with the entry's CPU id dequeues.
 *
 * A control thread creates a ring and pushes it to that worker. When the entry is replaced or
 * deleted, the control thread only starts a grace period. Once that is over no producer can reach
 * the ring, so the worker lets go of it as soon as it finds it empty. The next control thread to
 * make a ring frees it.
 */
#include "common/unseen.h" /* before rte_ring.h */

#include "datapath/cpumap.h"

#include <stdlib.h>

#include "common/error.h"
#include "datapath/recycle.h"
#include "datapath/ring.h"
#include "runtime/object.h"

enum {
	MAX_HOPS = 32,
};

static struct xdpb_worker *
consumer_of(const struct xdpb_datapath *datapath, uint32_t cpu)
{
	if (datapath->opts.stand_in != NULL && xdpb_worker_count(datapath) > 0)
		return datapath->workers[0];
	return xdpb_worker_find(datapath, cpu);
}

static void
destroy_ring(struct xdpb_cpu_ring *ring)
{
	xdpb_ring_destroy(ring->frames, sizeof(struct xdpb_queued_frame));
	free(ring);
}

/* Lists a new ring, and frees those that are finished. */
static bool
keep_ring(struct xdpb_datapath *datapath, struct xdpb_cpu_ring *ring)
{
	uint32_t count = 0;

	pthread_mutex_lock(&datapath->rings_lock);
	for (uint32_t i = 0; i < datapath->cpu_rings.count; i++) {
		struct xdpb_cpu_ring *old = datapath->cpu_rings.items[i];

		/* Pairs with the release in xdpb_worker_drain(). */
		if (__atomic_load_n(&old->finished, __ATOMIC_ACQUIRE))
			destroy_ring(old);
		else
			datapath->cpu_rings.items[count++] = old;
	}
	datapath->cpu_rings.count = count;

	bool kept = XDPB_PUSH(&datapath->cpu_rings, ring);
	pthread_mutex_unlock(&datapath->rings_lock);
	return kept;
}

static struct xdpb_cpu_ring *
create_ring(struct xdpb_datapath *datapath, const struct xdpb_map *map,
            const struct xdpb_redirect_entry *entry)
{
	/* A simulation drains after every burst, so a ring that holds one loses nothing. */
	uint32_t capacity = datapath->opts.stand_in != NULL ? XDPB_MAX_BURST : entry->value;
	size_t name_size = strlen(map->def.name) + 1;
	struct xdpb_cpu_ring *ring = xdpb_alloc_lines(sizeof(*ring) + name_size);

	if (ring == NULL)
		return NULL;
	ring->program = entry->program;
	ring->cpu = entry->key;
	ring->program_id = entry->program != NULL ? entry->program->id : 0;
	memcpy(ring->map_name, map->def.name, name_size);
	ring->frames = xdpb_ring_create(capacity, sizeof(struct xdpb_queued_frame),
	                                datapath->opts.workers == 1);
	if (ring->frames == NULL || !keep_ring(datapath, ring)) {
		destroy_ring(ring);
		return NULL;
	}
	return ring;
}

int
xdpb_cpumap_change(void *context, struct xdpb_map *map,
                   const struct xdpb_redirect_entry *before __rte_unused,
                   struct xdpb_redirect_entry *after)
{
	struct xdpb_datapath *datapath = context;

	if (after == NULL)
		return 0;

	struct xdpb_worker *worker = consumer_of(datapath, after->key);
	if (worker == NULL)
		return xdpb_fail(ENODEV, "map '%s': no worker runs as CPU %u", map->def.name,
		                 after->key);

	struct xdpb_cpu_ring *ring = create_ring(datapath, map, after);
	if (ring == NULL)
		return -ENOMEM;
	ring->next = __atomic_load_n(&worker->new_rings, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(&worker->new_rings, &ring->next, ring, true,
	                                    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		continue;
	after->attachment = ring;
	return 0;
}

void
xdpb_cpumap_retire(void *context __rte_unused, struct xdpb_map *map __rte_unused,
                   const struct xdpb_redirect_entry *entry)
{
	struct xdpb_cpu_ring *ring = entry->attachment;

	__atomic_store_n(&ring->retired, xdpb_rcu_start(), __ATOMIC_RELEASE);
}

bool
xdpb_cpumap_has_queued_frames(struct xdpb_datapath *datapath, const struct xdpb_context *context,
                              const struct xdpb_object *object, uint32_t *entered)
{
	bool queued = false;

	pthread_mutex_lock(&datapath->rings_lock);
	for (uint32_t i = 0; i < datapath->cpu_rings.count; i++) {
		const struct xdpb_cpu_ring *ring = datapath->cpu_rings.items[i];
		const struct xdpb_program *program =
			context != NULL ? xdpb_ids_find(&context->programs, ring->program_id)
					: NULL;

		if (ring->program_id == 0 ||
		    (object != NULL ? program == NULL || program->object != object
		                    : program != NULL))
			continue;

		uint32_t produced = __atomic_load_n(&ring->frames->prod.tail, __ATOMIC_ACQUIRE);
		queued |= produced != __atomic_load_n(&ring->frames->cons.tail, __ATOMIC_ACQUIRE);
		*entered += produced;
	}
	pthread_mutex_unlock(&datapath->rings_lock);
	return queued;
}

void
xdpb_cpu_ring_enqueue(struct xdpb_cpu_ring *ring, const struct xdpb_burst *burst,
                      struct rte_mbuf *const *mbufs, const struct xdpb_head *heads, uint32_t count)
{
	struct xdpb_queued_frame frames[XDPB_MAX_BURST];

	if (burst->hops == MAX_HOPS) {
		xdpb_drop(burst, burst->counts, mbufs, count, XDPB_COUNT_CPUMAP_LOOP);
		return;
	}
	for (uint32_t i = 0; i < count; i++)
		frames[i] = (struct xdpb_queued_frame){
			.mbuf = mbufs[i],
			.growth = heads[i].growth,
			.port_slot = burst->port->slot,
			.meta_length = heads[i].meta_length,
			.hops = burst->hops + 1,
		};

	uint32_t queued =
		rte_ring_enqueue_burst_elem(ring->frames, frames, sizeof(frames[0]), count, NULL);
	xdpb_count(burst->counts, XDPB_COUNT_CPUMAP_ENQUEUED, queued);
	xdpb_count(burst->counts, XDPB_COUNT_CPUMAP_ENQUEUE_BULKS, 1);
	xdpb_drop(burst, burst->counts, mbufs + queued, count - queued, XDPB_COUNT_CPUMAP_FULL);
}

void
xdpb_cpu_rings_destroy(struct xdpb_datapath *datapath)
{
	for (uint32_t i = 0; i < datapath->cpu_rings.count; i++)
		destroy_ring(datapath->cpu_rings.items[i]);
	free(datapath->cpu_rings.items);
}
