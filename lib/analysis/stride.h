/* SPDX-License-Identifier: BSD-3-Clause */
/* A range's stride. These take whole ranges, since a constant low half has no stride of its own. */
#ifndef XDPB_ANALYSIS_STRIDE_H
#define XDPB_ANALYSIS_STRIDE_H

#include "analysis/range.h"

struct xdpb_stride xdpb_stride_join(const struct xdpb_range *a, const struct xdpb_range *b);

/* Of a sum or a difference, in 32 bits or in 64. */
struct xdpb_stride xdpb_stride_add(const struct xdpb_range *a, const struct xdpb_range *b,
                                   bool subtracts);

/* Moves the signed bounds of the low half in to the nearest steps. False if there is none. */
bool xdpb_stride_settle(struct xdpb_range *range);

#endif
