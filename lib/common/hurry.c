/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/hurry.h"

#include <stdalign.h>

alignas(64) uint32_t xdpb_hurries;

void
xdpb_hurry(bool *current, bool wanted)
{
	if (__atomic_exchange_n(current, wanted, __ATOMIC_RELAXED) != wanted)
		__atomic_fetch_add(&xdpb_hurries, wanted ? 1 : UINT32_MAX, __ATOMIC_RELAXED);
}
