/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_bpf behind a header that can stand beside <linux/bpf.h>, which its own cannot. */
#ifndef XDPB_ENGINE_RTE_HOST_H
#define XDPB_ENGINE_RTE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rte_bpf;

/* A function, which a call names by its index; or memory, which a wide load names by address. */
struct xdpb_host_symbol {
	uintptr_t address;
	bool is_function;
	bool returns_pointer;
	uint8_t arg_count;
};

/*
 * The program takes one pointer. Every pointer is declared to be of enormous size, as our own
 * analysis has seen to the bounds. Sets errno, but no message.
 */
struct rte_bpf *xdpb_host_load(const void *insns, uint32_t insn_count,
                               const struct xdpb_host_symbol *symbols, uint32_t symbol_count);

/* Takes NULL. */
void xdpb_host_destroy(struct rte_bpf *program);

uint64_t xdpb_host_interpret(const struct rte_bpf *program, void *argument);

/* NULL if rte_bpf made no native code. */
const uint8_t *xdpb_host_native_code(const struct rte_bpf *program, size_t *size);

#endif
