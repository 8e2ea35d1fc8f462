/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/lock.h"

struct xdpb_stripe xdpb_stripes[1 << XDPB_STRIPE_BITS];
