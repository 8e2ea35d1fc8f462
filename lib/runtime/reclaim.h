/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_RUNTIME_RECLAIM_H
#define XDPB_RUNTIME_RECLAIM_H

struct xdpb_context;

/* Frees what nothing refers to. The caller holds the lock, and nothing that is only lent. */
void xdpb_reclaim(struct xdpb_context *context);

#endif
