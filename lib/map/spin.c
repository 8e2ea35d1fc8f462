/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/spin.h"

#include <sched.h>

#include <rte_pause.h>

enum {
	SPINS_BEFORE_YIELD = 512,
};

void
xdpb_spin_wait(struct xdpb_spin *spin)
{
	for (uint64_t spins = 0;; spins++) {
		if (__atomic_load_n(&spin->held, __ATOMIC_RELAXED) == 0 && xdpb_spin_try(spin))
			return;
		if (spins < SPINS_BEFORE_YIELD)
			rte_pause();
		else
			sched_yield();
	}
}
