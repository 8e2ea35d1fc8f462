/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums that a sender on this machine left to hardware, where nothing says that it did. */
#ifndef XDPB_DRIVERS_CHECKSUM_H
#define XDPB_DRIVERS_CHECKSUM_H

#include <rte_mbuf.h>

/*
 * Finishes the TCP or UDP checksum of a frame in one mbuf, if the field holds just the sum of the
 * pseudo-header. A checksum that is right stays right.
 */
void xdpb_checksum_finish(struct rte_mbuf *mbuf);

#endif
