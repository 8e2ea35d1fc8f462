/* SPDX-License-Identifier: BSD-3-Clause */
/* Saved per-CPU values, for an object with another number of CPUs. */
#ifndef XDPB_STATE_PER_CPU_H
#define XDPB_STATE_PER_CPU_H

#include "mapfile/entry.h"

/*
 * As xdpb_entry_encode(). A value that was the same on all CPUs is taken for a setting, and is so
 * again. Of any other, the numbers of a CPU that is gone are added to another's, as suits counters.
 *
 * @return 1 if CPUs were gone, 0, or an error.
 */
int xdpb_per_cpu_encode(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                        const struct xdpb_shape *shape);

/* Whether the first `count` CPUs in the shape's buffer have the same value. */
bool xdpb_per_cpu_is_uniform(const struct xdpb_shape *shape, uint32_t count);

#endif
