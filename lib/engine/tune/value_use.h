/* SPDX-License-Identifier: BSD-3-Clause */
/* Look-ahead cannot prefetch all of a large value, so tuning notes which parts the hot paths use.
 */
#ifndef XDPB_ENGINE_TUNE_VALUE_USE_H
#define XDPB_ENGINE_TUNE_VALUE_USE_H

#include "engine/tune/known.h"

/* The `use` of what a lookup gives. */
uint8_t xdpb_value_use_of(struct xdpb_ir *ir, const struct xdpb_ir_call *lookup);

/* For a hot operation that is about to be added to `ir`. */
void xdpb_value_use_note(struct xdpb_ir *ir, const struct xdpb_ir_op *op,
                         const struct xdpb_path *path);

/* Bytes of a value whose cache lines hold what is used, however it is aligned. 0 if none is known.
 */
uint32_t xdpb_value_use_offsets(const struct xdpb_ir *ir, const struct xdpb_map_def *shape,
                                uint16_t *offsets, uint32_t room);

#endif
