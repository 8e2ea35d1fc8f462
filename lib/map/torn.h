/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies of values that race by design. As in the kernel, a value without a lock may be read or
 * written in place by anyone at any time, and the result may be torn. Nothing that a map relies on
 * is copied this way, unless a version is checked afterwards.
 */
#ifndef XDPB_MAP_TORN_H
#define XDPB_MAP_TORN_H

#include "common/sanitizer.h"
#include "map/bytes.h"

#ifdef XDPB_THREAD_SANITIZER
void AnnotateIgnoreWritesBegin(const char *file, int line); /* covers reads too */
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define XDPB_MAY_TEAR(access)                                           \
	(AnnotateIgnoreWritesBegin(__FILE__, __LINE__), (void)(access), \
	 AnnotateIgnoreWritesEnd(__FILE__, __LINE__))
#else
#define XDPB_MAY_TEAR(access) ((void)(access))
#endif

XDPB_INLINE void
xdpb_copy_torn(void *to, const void *from, uint32_t size)
{
	XDPB_MAY_TEAR(xdpb_copy(to, from, size));
}

XDPB_INLINE void
xdpb_zero_torn(void *to, uint32_t size)
{
	XDPB_MAY_TEAR(memset(to, 0, size));
}

#endif
