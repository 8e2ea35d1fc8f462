/* SPDX-License-Identifier: BSD-3-Clause */
/* Showing packets with their verdicts. */
#ifndef XDPB_DATAPATH_WATCH_H
#define XDPB_DATAPATH_WATCH_H

#include "datapath/burst.h"

/* Calls each watch for the packets that it chose. Inside an RCU section. */
void xdpb_watches_show(const struct xdpb_burst *burst, const struct xdpb_verdicts *verdicts);

#endif
