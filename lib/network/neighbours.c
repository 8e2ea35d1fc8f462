/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "common/error.h"
#include "common/sized.h"
#include "network/state.h"

static int
read_neighbour(const struct xdpb_neighbour *theirs, struct xdpb_net_neighbour *ours)
{
	struct xdpb_neighbour given;

	if (xdpb_sized_read(&given, sizeof(given), theirs) != 0 ||
	    xdpb_net_check_prefix(given.family, 0) != 0)
		return -EINVAL;
	*ours = (struct xdpb_net_neighbour){
		.key = {xdpb_ip_of(given.family, given.address), given.ifindex, given.family, 0},
		.now.state = given.state,
	};
	memcpy(ours->now.mac, given.mac, sizeof(ours->now.mac));
	return 0;
}

struct xdpb_neighbour
xdpb_net_describe_neighbour(const struct xdpb_net_neighbour *neighbour)
{
	struct xdpb_neighbour shown = {
		.size = sizeof(shown),
		.ifindex = neighbour->key.id,
		.family = neighbour->key.family,
		.state = neighbour->now.state,
	};

	memcpy(shown.address, &neighbour->key.address, sizeof(shown.address));
	memcpy(shown.mac, neighbour->now.mac, sizeof(neighbour->now.mac));
	return shown;
}

static int
set_neighbour(struct xdpb_net *net, const struct xdpb_net_neighbour *given)
{
	struct xdpb_net_neighbour *neighbour = xdpb_index_find(&net->neighbours, given->key);

	if (neighbour != NULL) {
		XDPB_NET_PUBLISH(neighbour->now.word, given->now.word);
		return 0;
	}
	if (xdpb_net_need_link(net, given->key.id) == NULL)
		return -ENODEV;
	if (xdpb_index_reserve(&net->neighbours, &net->garbage) != 0)
		return -ENOMEM;
	neighbour = malloc(sizeof(*neighbour));
	if (neighbour == NULL)
		return xdpb_fail_memory();
	*neighbour = *given;
	xdpb_index_insert(&net->neighbours, &neighbour->key);
	return 0;
}

int
xdpb_network_set_neighbour(struct xdpb_network *network, const struct xdpb_neighbour *neighbour)
{
	struct xdpb_net_neighbour given;

	if (read_neighbour(neighbour, &given) != 0)
		return -EINVAL;
	return xdpb_net_unlock(network, set_neighbour(xdpb_net_lock(network), &given));
}

int
xdpb_network_delete_neighbour(struct xdpb_network *network, const struct xdpb_neighbour *neighbour)
{
	struct xdpb_net_neighbour given;

	if (read_neighbour(neighbour, &given) != 0)
		return -EINVAL;

	struct xdpb_net *net = xdpb_net_lock(network);
	const struct xdpb_index_key *known = xdpb_index_find(&net->neighbours, given.key);

	if (known == NULL)
		return xdpb_net_unlock(network, xdpb_fail(ENOENT, "there is no such neighbour"));
	xdpb_index_remove(&net->neighbours, &net->garbage, known);
	return xdpb_net_unlock(network, 0);
}

void
xdpb_net_forget_neighbours(struct xdpb_net *net, uint32_t ifindex)
{
	const struct xdpb_index_key *key;

	XDPB_INDEX_FOR_EACH(key, &net->neighbours)
		if (key->id == ifindex)
			xdpb_index_remove(&net->neighbours, &net->garbage, key);
}

int
xdpb_network_take_used_neighbours(struct xdpb_network *network,
                                  int (*visit)(const struct xdpb_neighbour *neighbour, void *arg),
                                  void *arg)
{
	const struct xdpb_net *net = xdpb_net_lock(network);
	struct xdpb_net_neighbour *neighbour;

	XDPB_INDEX_FOR_EACH(neighbour, &net->neighbours) {
		if (!XDPB_NET_READ(neighbour->used))
			continue;
		XDPB_NET_PUBLISH(neighbour->used, false);

		const struct xdpb_neighbour shown = xdpb_net_describe_neighbour(neighbour);
		const int result = visit(&shown, arg);
		if (result != 0)
			return xdpb_net_unlock(network, result);
	}
	return xdpb_net_unlock(network, 0);
}
