/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/xsk.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/sized.h"
#include "datapath/recycle.h"
#include "datapath/ring.h"

enum {
	DEFAULT_FRAMES = 2048,
	MAX_FRAMES = 1 << 24,
};

/* Under rings_lock. */
static struct xdpb_xsk *
keep_socket(struct xdpb_datapath *datapath, struct xdpb_xsk contents)
{
	struct xdpb_xsk *socket = xdpb_alloc_lines(sizeof(*socket));

	if (socket == NULL || !XDPB_PUSH(&datapath->sockets, socket)) {
		free(socket);
		return NULL;
	}
	*socket = contents;
	return socket;
}

struct xdpb_xsk *
xdpb_port_add_xsk(struct xdpb_port *port, uint32_t index, const struct xdpb_xsk_opts *theirs)
{
	struct xdpb_datapath *datapath = port->datapath;
	struct xdpb_xsk contents = {.port = port, .rx_queue = index};
	struct xdpb_xsk_opts opts;

	if (xdpb_sized_read(&opts, sizeof(opts), theirs) != 0)
		return NULL;
	if (opts.frames > MAX_FRAMES) {
		xdpb_set_error(EINVAL, "a socket holds at most %d frames, not %zu", MAX_FRAMES,
		               opts.frames);
		return NULL;
	}
	contents.frames = xdpb_ring_create(opts.frames != 0 ? opts.frames : DEFAULT_FRAMES,
	                                   sizeof(struct rte_mbuf *), datapath->opts.workers == 1);
	if (contents.frames == NULL)
		return NULL;

	pthread_mutex_lock(&datapath->rings_lock);
	contents.id = ++datapath->last_socket_id;
	struct xdpb_xsk *socket = keep_socket(datapath, contents);
	pthread_mutex_unlock(&datapath->rings_lock);
	if (socket == NULL)
		xdpb_ring_destroy(contents.frames, sizeof(struct rte_mbuf *));
	return socket;
}

void
xdpb_xsk_destroy(struct xdpb_xsk *socket)
{
	xdpb_ring_destroy(socket->frames, sizeof(struct rte_mbuf *));
	free(socket);
}

uint32_t
xdpb_xsk_id(const struct xdpb_xsk *socket)
{
	return socket->id;
}

uint32_t
xdpb_xsk_receive(struct xdpb_xsk *socket, struct rte_mbuf **mbufs, uint32_t count)
{
	return rte_ring_sc_dequeue_burst(socket->frames, (void **)mbufs, count, NULL);
}

/* Under rings_lock. From the newest, so that a real socket hides a simulated one. */
static struct xdpb_xsk *
find_socket(struct xdpb_datapath *datapath, const struct xdpb_map *map, uint32_t id)
{
	for (uint32_t i = datapath->sockets.count; i-- > 0;)
		if (datapath->sockets.items[i]->id == id)
			return datapath->sockets.items[i];
	if (datapath->opts.stand_in != NULL)
		return keep_socket(datapath, (struct xdpb_xsk){.id = id});
	xdpb_set_error(EINVAL, "map '%s': there is no socket %u", map->def.name, id);
	return NULL;
}

int
xdpb_xskmap_change(void *context, struct xdpb_map *map,
                   const struct xdpb_redirect_entry *before __rte_unused,
                   struct xdpb_redirect_entry *after)
{
	struct xdpb_datapath *datapath = context;

	if (after == NULL)
		return 0;
	pthread_mutex_lock(&datapath->rings_lock);
	after->attachment = find_socket(datapath, map, after->value);
	int err = after->attachment != NULL ? 0 : -errno;
	pthread_mutex_unlock(&datapath->rings_lock);
	return err;
}

void
xdpb_xsk_enqueue(const struct xdpb_xsk *socket, const struct xdpb_burst *burst,
                 struct rte_mbuf **mbufs, uint32_t count)
{
	const struct xdpb_datapath_opts *opts = &burst->worker->datapath->opts;
	uint32_t taken = 0;

	if (socket->frames == NULL) {
		struct xdpb_batch batch = {
			.mbufs = mbufs,
			.count = count,
			.action = XDPB_REDIRECT,
			.xsk = socket->id,
		};

		taken = xdpb_call_sink(opts->stand_in, opts->arg, &batch);
	} else if (xdpb_xsk_is_bound_to(socket, burst)) {
		taken = rte_ring_enqueue_burst(socket->frames, (void *const *)mbufs, count, NULL);
	} else {
		xdpb_drop(burst, burst->counts, mbufs, count, XDPB_COUNT_XSK_MISMATCH);
		return;
	}
	xdpb_count(burst->counts, XDPB_COUNT_TO_XSK, taken);
	xdpb_drop(burst, burst->counts, mbufs + taken, count - taken, XDPB_COUNT_XSK_FULL);
}
