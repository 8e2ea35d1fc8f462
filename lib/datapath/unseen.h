/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells ThreadSanitizer of the ordering that DPDK provides where it cannot see: in assembly, and in
 * DPDK's own libraries. In other builds all this is nothing.
 */
#ifndef XDPB_DATAPATH_UNSEEN_H
#define XDPB_DATAPATH_UNSEEN_H

#include "common/sanitizer.h"

#ifdef XDPB_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#define XDPB_UNSEEN_ACQUIRE(address) __tsan_acquire(address)
#define XDPB_UNSEEN_RELEASE(address) __tsan_release(address)
#else
#define XDPB_UNSEEN_ACQUIRE(address) ((void)0)
#define XDPB_UNSEEN_RELEASE(address) ((void)0)
#endif

#endif
