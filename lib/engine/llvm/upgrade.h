/* SPDX-License-Identifier: BSD-3-Clause */
/* Replaces a running program's code with that of the llvm engine, once a thread has compiled it. */
#ifndef XDPB_ENGINE_LLVM_UPGRADE_H
#define XDPB_ENGINE_LLVM_UPGRADE_H

#include "engine/llvm/llvm.h"

struct xdpb_upgrade;

/* A failure, now or later, is reported, and the program goes on as it is. The others take NULL. */
struct xdpb_upgrade *xdpb_upgrade_prepare(struct xdpb_ir *ir, uint32_t disabled);

/*
 * Starts the thread. It changes the target's `exec`, and then *engine_name. Once no burst can be in
 * the rte engine's code, it frees `*first` and sets that to NULL.
 */
void xdpb_upgrade_start(struct xdpb_upgrade *upgrade, struct xdpb_target *target,
                        struct xdpb_generated **first, const char **engine_name);

/* Ends the thread, and LLVM if it is at work. */
void xdpb_upgrade_stop(struct xdpb_upgrade *upgrade);

/* Stops it too. Nothing may still run the program. */
void xdpb_upgrade_free(struct xdpb_upgrade *upgrade);

#endif
