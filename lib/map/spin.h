/* SPDX-License-Identifier: BSD-3-Clause */
/* A one-byte lock for short sections. Zeroed, it is free. */
#ifndef XDPB_MAP_SPIN_H
#define XDPB_MAP_SPIN_H

#include "map/bytes.h"

struct xdpb_spin {
	uint8_t held;
};

XDPB_INLINE bool
xdpb_spin_try(struct xdpb_spin *spin)
{
	return __atomic_exchange_n(&spin->held, 1, __ATOMIC_ACQUIRE) == 0;
}

/* Unlike the kernel's, our holders can be preempted, so a long wait yields the core. */
void xdpb_spin_wait(struct xdpb_spin *spin) __attribute__((cold));

XDPB_INLINE void
xdpb_spin_lock(struct xdpb_spin *spin)
{
	if (!xdpb_spin_try(spin))
		xdpb_spin_wait(spin);
}

XDPB_INLINE void
xdpb_spin_unlock(struct xdpb_spin *spin)
{
	__atomic_store_n(&spin->held, 0, __ATOMIC_RELEASE);
}

#endif
