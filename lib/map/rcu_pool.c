/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/rcu_pool.h"

#include "common/rcu.h"

/* Tokens and polls touch the readers' cache lines, so they are spent on this many items. */
enum {
	BATCH = 64
};

static void
reclaim(struct xdpb_rcu_pool *pool)
{
	if (pool->waiting == 0 && pool->retired != 0) {
		pool->waiting = pool->retired;
		pool->retired = 0;
		pool->retired_count = 0;
		pool->token = xdpb_rcu_start();
	}
	if (pool->waiting != 0 && xdpb_rcu_poll(pool->token)) {
		pool->free = pool->waiting;
		pool->waiting = 0;
	}
}

uint32_t
xdpb_rcu_pool_get(struct xdpb_rcu_pool *pool)
{
	bool has_fresh = pool->used + 1 < pool->capacity;

	if (pool->free == 0 &&
	    (!has_fresh || (pool->retired_count >= BATCH && pool->used % BATCH == 0)))
		reclaim(pool);
	if (pool->free == 0)
		return has_fresh ? ++pool->used : 0;

	uint32_t item = pool->free;

	pool->free = pool->links[item];
	return item;
}

void
xdpb_rcu_pool_put(struct xdpb_rcu_pool *pool, uint32_t item)
{
	pool->links[item] = pool->retired;
	pool->retired = item;
	pool->retired_count++;
}
