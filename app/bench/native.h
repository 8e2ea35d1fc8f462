/* SPDX-License-Identifier: BSD-3-Clause */
/* The example programs as native code with the library's maps: the ceiling for an engine. */
#ifndef XDPBURST_APP_BENCH_NATIVE_H
#define XDPBURST_APP_BENCH_NATIVE_H

#include <xdpburst.h>

/* As a judge_fn, for linear frames with 216 bytes of headroom. It runs as CPU 0. */
typedef void (*native_fn)(void *unused, struct rte_mbuf *const *mbufs, uint8_t *actions,
                          uint32_t count);

/* Points the example of that name at the object's maps, for the whole process. NULL if none. */
native_fn native_bind(struct xdpb_object *object, const char *program);

void native_empty(void *unused, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count);

#endif
