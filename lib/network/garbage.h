/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that packets may still be reading. The writer never waits for them. */
#ifndef XDPB_NETWORK_GARBAGE_H
#define XDPB_NETWORK_GARBAGE_H

#include "common/arena.h"

/* For what packets read while the writer changes it. Each acquire pairs with such a release. */
#define XDPB_NET_READ(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define XDPB_NET_PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* Ready when zeroed. */
struct xdpb_garbage {
	XDPB_VECTOR(void *) fresh, waiting;
	uint64_t token; /* of the grace period that `waiting` waits for */
};

/* Takes memory from malloc() that no new reader can reach, or NULL. */
void xdpb_garbage_add(struct xdpb_garbage *garbage, const void *memory);

/* Frees what has waited long enough. */
void xdpb_garbage_collect(struct xdpb_garbage *garbage);

/* Frees everything. There must be no readers. */
void xdpb_garbage_release(struct xdpb_garbage *garbage);

#endif
