/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets a packet that leaves the hot paths early start again in the untuned program. */
#ifndef XDPB_ENGINE_TUNE_RESTART_H
#define XDPB_ENGINE_TUNE_RESTART_H

#include "engine/ir/builder.h"

/* For tuned code whose blocks have all ended. It will refer to `original`. */
void xdpb_restart_early_exits(struct xdpb_builder *builder, const struct xdpb_ir *original);

#endif
