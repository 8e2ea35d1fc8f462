/* SPDX-License-Identifier: BSD-3-Clause */
/* BPF_F_BROADCAST. Each port gets a private frame, since its egress program may write. */
#ifndef XDPB_DATAPATH_BROADCAST_H
#define XDPB_DATAPATH_BROADCAST_H

#include "datapath/burst.h"

/* Stages the packet for each port of the record's map, and leaves the flush to the caller. */
void xdpb_broadcast(const struct xdpb_burst *burst, uint32_t packet,
                    const struct xdpb_redirect *record);

#endif
