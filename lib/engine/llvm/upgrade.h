/* SPDX-License-Identifier: BSD-3-Clause */
/* Replaces a running program's code with that of the llvm engine, once a thread has compiled it. */
#ifndef XDPB_ENGINE_LLVM_UPGRADE_H
#define XDPB_ENGINE_LLVM_UPGRADE_H

#include "engine/llvm/llvm.h"

struct xdpb_upgrade;

/*
 * The swap changes the functions of `exec` and then *engine_name. The old code must stay, as bursts
 * may still be in it. A failure, now or later, is reported, and the program goes on as it is.
 */
struct xdpb_upgrade *xdpb_upgrade_start(struct xdpb_ir *ir, uint32_t disabled,
                                        struct xdpb_exec *exec, const char **engine_name);

/* Takes NULL. Stops LLVM if it is at work. Nothing may still run the program. */
void xdpb_upgrade_free(struct xdpb_upgrade *upgrade);

#endif
