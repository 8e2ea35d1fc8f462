/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells ThreadSanitizer of ordering that it cannot see: in assembly, in generated code, and in
 * DPDK's own libraries. In other builds all this is nothing.
 */
#ifndef XDPB_COMMON_UNSEEN_H
#define XDPB_COMMON_UNSEEN_H

#include "common/sanitizer.h"

#ifdef XDPB_THREAD_SANITIZER
#include <rte_pause.h>
#include <sanitizer/tsan_interface.h>

/*
 * A ring's producer waits for the one before it with a relaxed load, then publishes the entries of
 * both. On x86 that load acquires. This takes effect only if it comes before rte_ring.h.
 */
#define rte_wait_until_equal_32(address, expected, order) \
	rte_wait_until_equal_32(address, expected, __ATOMIC_ACQUIRE)

static inline void
xdpb_unseen(void (*tell)(void *), const void *address)
{
	if (address != NULL)
		tell((void *)address);
}

#define XDPB_UNSEEN_ACQUIRE(address) xdpb_unseen(__tsan_acquire, address)
#define XDPB_UNSEEN_RELEASE(address) xdpb_unseen(__tsan_release, address)
#else
#define XDPB_UNSEEN_ACQUIRE(address) ((void)0)
#define XDPB_UNSEEN_RELEASE(address) ((void)0)
#endif

#endif
