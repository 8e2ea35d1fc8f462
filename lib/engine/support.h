/* SPDX-License-Identifier: BSD-3-Clause */
/* C functions that generated code calls for what no helper does. */
#ifndef XDPB_ENGINE_SUPPORT_H
#define XDPB_ENGINE_SUPPORT_H

#include "helper/run.h"

/*
 * A BPF atomic instruction with this `imm`, on `bytes` aligned bytes. `expected` is r0 for a
 * compare-and-exchange. Returns the old value.
 */
uint64_t xdpb_support_atomic(void *address, uint64_t value, uint64_t imm, uint64_t bytes,
                             uint64_t expected);

uint64_t xdpb_support_has_nul(const char *text, uint64_t size);

/* Runs a tail call from a subprogram, and restores what its callers keep in run->engine_area. */
uint64_t xdpb_support_nested_call(struct xdpb_run *run, const struct xdpb_exec *target,
                                  uint64_t area_size);

#endif
