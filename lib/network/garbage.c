/* SPDX-License-Identifier: BSD-3-Clause */
#include "network/garbage.h"

#include <stdlib.h>

#include "common/rcu.h"

void
xdpb_garbage_add(struct xdpb_garbage *garbage, const void *memory)
{
	if (memory == NULL || XDPB_PUSH(&garbage->fresh, (void *)memory))
		return;
	xdpb_rcu_synchronize();
	free((void *)memory);
}

/* Frees what was waiting, and lets the rest wait. */
static void
rotate(struct xdpb_garbage *garbage)
{
	__typeof__(garbage->waiting) emptied = garbage->waiting;

	while (emptied.count > 0)
		free(emptied.items[--emptied.count]);
	garbage->waiting = garbage->fresh;
	garbage->fresh = emptied;
}

void
xdpb_garbage_collect(struct xdpb_garbage *garbage)
{
	if (garbage->waiting.count > 0 && !xdpb_rcu_poll(garbage->token))
		return;
	rotate(garbage);
	if (garbage->waiting.count > 0)
		garbage->token = xdpb_rcu_start();
}

void
xdpb_garbage_release(struct xdpb_garbage *garbage)
{
	rotate(garbage);
	rotate(garbage);
	free((void *)garbage->fresh.items);
	free((void *)garbage->waiting.items);
}
