/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a running data path's counters and rings, from any thread. */
#include "datapath/cpumap.h"
#include "datapath/xsk.h"

static void
add_share(const struct xdpb_worker *worker, const struct xdpb_port *port, uint64_t *values,
          uint32_t count)
{
	uint32_t ports = __atomic_load_n(&worker->datapath->port_count, __ATOMIC_RELAXED);
	uint32_t end = port != NULL ? port->slot + 1U : ports + 1;

	for (uint32_t slot = port != NULL ? port->slot : 0; slot < end; slot++)
		for (uint32_t i = 0; i < count; i++)
			values[i] +=
				__atomic_load_n(&worker->counts[slot].values[i], __ATOMIC_RELAXED);
}

void
xdpb_datapath_read_counters(const struct xdpb_datapath *datapath, const struct xdpb_port *port,
                            const struct xdpb_worker *worker, uint64_t *values, uint32_t count)
{
	uint32_t workers = xdpb_worker_count(datapath);

	memset(values, 0, count * sizeof(*values));
	for (uint32_t i = 0; i < workers; i++)
		if (worker == NULL || worker == datapath->workers[i])
			add_share(datapath->workers[i], port, values,
			          RTE_MIN(count, (uint32_t)XDPB_COUNTS));
}

void
xdpb_datapath_for_each_ring(struct xdpb_datapath *datapath, xdpb_ring_visitor visit, void *arg)
{
	pthread_mutex_lock(&datapath->rings_lock);
	for (uint32_t i = 0; i < datapath->cpu_rings.count; i++) {
		const struct xdpb_cpu_ring *ring = datapath->cpu_rings.items[i];

		if (__atomic_load_n(&ring->retired, __ATOMIC_RELAXED) == 0)
			visit(ring->map_name, ring->cpu, ring->frames, arg);
	}
	for (uint32_t i = 0; i < datapath->sockets.count; i++) {
		const struct xdpb_xsk *socket = datapath->sockets.items[i];

		if (socket->frames != NULL)
			visit(NULL, socket->id, socket->frames, arg);
	}
	pthread_mutex_unlock(&datapath->rings_lock);
}
