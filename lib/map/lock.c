/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/lock.h"

struct xdpb_stripe xdpb_stripes[1 << XDPB_STRIPE_BITS];

void
xdpb_value_lock(const void *field)
{
	xdpb_spin_lock(&xdpb_stripes[xdpb_stripe_index(field)].spin);
}

void
xdpb_value_unlock(const void *field)
{
	xdpb_spin_unlock(&xdpb_stripes[xdpb_stripe_index(field)].spin);
}
