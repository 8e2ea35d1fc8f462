/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_DATAPATH_WATCH_H
#define XDPB_DATAPATH_WATCH_H

#include "datapath/burst.h"

/* Calls each watch for the packets that it chose. Inside the RCU section that ran the burst. */
void xdpb_watches_show(const struct xdpb_burst *burst, const struct xdpb_verdicts *verdicts);

#endif
