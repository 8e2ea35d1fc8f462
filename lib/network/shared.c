/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "network/state.h"

/* The key has the digest, the size and the kind. Its id tells apart those that collide. */
struct shared {
	struct xdpb_index_key key;
	uint64_t holders;
	uint8_t bytes[];
};

static struct shared *
shared_of(const void *copy)
{
	return (struct shared *)((const uint8_t *)copy - offsetof(struct shared, bytes));
}

/* Sizes are multiples of 8. */
static uint64_t
digest(const uint8_t *bytes, size_t size)
{
	uint64_t sum = 0;

	for (size_t done = 0; done < size; done += sizeof(sum)) {
		uint64_t word;

		memcpy(&word, bytes + done, sizeof(word));
		sum = xdpb_net_mix(sum, word);
	}
	return sum;
}

const void *
xdpb_net_share(struct xdpb_net *net, enum xdpb_net_kind kind, const void *bytes, size_t size)
{
	struct xdpb_index_key key = {
		.address.halves = {digest(bytes, size), size}, .family = AF_INET, .length = kind};
	struct shared *shared;

	for (; (shared = xdpb_index_find(&net->shared, key)) != NULL; key.id++) {
		if (memcmp(shared->bytes, bytes, size) == 0) {
			shared->holders++;
			return shared->bytes;
		}
	}
	shared = malloc(sizeof(*shared) + size);
	if (shared == NULL || xdpb_index_reserve(&net->shared, &net->garbage) != 0) {
		free(shared);
		(void)xdpb_fail_memory();
		return NULL;
	}
	*shared = (struct shared){.key = key, .holders = 1};
	memcpy(shared->bytes, bytes, size);
	xdpb_index_insert(&net->shared, &shared->key);
	return shared->bytes;
}

const struct xdpb_net_routes *
xdpb_net_next_routes(const struct xdpb_net *net, uint64_t *cursor)
{
	const struct shared *shared;

	while ((shared = xdpb_index_next(&net->shared, cursor)) != NULL)
		if (shared->key.length == XDPB_NET_ROUTES)
			return (const void *)shared->bytes;
	return NULL;
}

void
xdpb_net_hold(const void *copy)
{
	shared_of(copy)->holders++;
}

uint64_t
xdpb_net_holders(const void *copy)
{
	return shared_of(copy)->holders;
}

void
xdpb_net_drop(struct xdpb_net *net, const void *copy)
{
	if (copy != NULL && --shared_of(copy)->holders == 0)
		xdpb_index_remove(&net->shared, &net->garbage, &shared_of(copy)->key);
}
