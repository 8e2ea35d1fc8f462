/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_ENGINE_FALLBACK_H
#define XDPB_ENGINE_FALLBACK_H

#include "engine/backend.h"

/* Tells DPDK's log, as "lib.xdpburst", that "auto" does without an engine, and why. */
void xdpb_report_fallback(const char *program, const struct xdpb_engine *engine, const char *why);

/* Tells the same log that a program keeps the code that it has, and why. */
void xdpb_report_untuned(const char *program, const char *why);

/* Tells the same log that rte_bpf made native code whose jumps cannot be checked. */
void xdpb_report_unchecked_jit(const char *program);

#endif
