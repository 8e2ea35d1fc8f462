/* SPDX-License-Identifier: BSD-3-Clause */
/* XDP_REDIRECT: each packet goes where the record of its redirect helper says. */
#ifndef XDPB_DATAPATH_REDIRECT_H
#define XDPB_DATAPATH_REDIRECT_H

#include "datapath/burst.h"

/* Sees the set to its destinations, by the records of a program with these features. */
void xdpb_redirect(const struct xdpb_burst *burst, uint64_t set, uint32_t features);

#endif
