/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes one of the library's allocations fail, and knows which it has not given back. The linker
 * sends them here, with --wrap. A load by libbpf or rte_bpf counts as one allocation.
 */
#ifndef XDPB_TEST_SCARCITY_H
#define XDPB_TEST_SCARCITY_H

#include <stdbool.h>
#include <stddef.h>

/* Fails the allocation with this number, counted from 1 and from now. 0 fails none. */
void scarcity_arm(size_t number);

/* Whether that allocation has been asked for since the last call. */
bool scarcity_struck(void);

/* The blocks, handles and mapped bytes that are held. */
size_t scarcity_held(void);

#endif
