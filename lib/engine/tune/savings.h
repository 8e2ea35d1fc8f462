/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bounds the time that is spent on compiling one program. A compilation is paid for with ten times
 * its CPU time, which a busy machine does not lengthen, and five short ones can be saved up. Times
 * are those of xdpb_clock_ns().
 */
#ifndef XDPB_ENGINE_TUNE_SAVINGS_H
#define XDPB_ENGINE_TUNE_SAVINGS_H

#include <stdbool.h>
#include <stdint.h>

/* Ready when zeroed. */
struct xdpb_savings {
	uint64_t paid_until_ns;
	uint32_t compilations; /* since they were last whole */
};

bool xdpb_savings_allow(const struct xdpb_savings *savings, uint64_t now_ns);

/* Whether they are low after several compilations. A long one alone says nothing of the traffic. */
bool xdpb_savings_are_drained(const struct xdpb_savings *savings, uint64_t now_ns);

void xdpb_savings_charge(struct xdpb_savings *savings, uint64_t start_ns, uint64_t cpu_ns);

#endif
