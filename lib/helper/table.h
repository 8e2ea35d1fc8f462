/* SPDX-License-Identifier: BSD-3-Clause */
/* How the table is put together: each family of helpers keeps its rows beside its functions. */
#ifndef XDPB_HELPER_TABLE_H
#define XDPB_HELPER_TABLE_H

#include <rte_common.h>

#include "helper/helper.h"

/* Each ends with a row that has no name. */
extern const struct xdpb_helper xdpb_map_helpers[];
extern const struct xdpb_helper xdpb_flow_helpers[];
extern const struct xdpb_helper xdpb_packet_helpers[];
extern const struct xdpb_helper xdpb_checksum_helpers[];
extern const struct xdpb_helper xdpb_device_helpers[];
extern const struct xdpb_helper xdpb_route_helpers[];
extern const struct xdpb_helper xdpb_redirect_helpers[];
extern const struct xdpb_helper xdpb_system_helpers[];
extern const struct xdpb_helper xdpb_timer_helpers[];
extern const struct xdpb_helper xdpb_output_helpers[];
extern const struct xdpb_helper xdpb_dynptr_helpers[];
extern const struct xdpb_helper xdpb_bits_helpers[];
extern const struct xdpb_helper xdpb_print_helpers[];
extern const struct xdpb_helper xdpb_string_helpers[];
extern const struct xdpb_helper xdpb_probe_helpers[];
extern const struct xdpb_helper xdpb_probe_text_helpers[];
extern const struct xdpb_helper xdpb_cookie_helpers[];

/*
 * No program can name it. (address, length, word size, whether to swap each word's bytes) gives the
 * sum of the words, which have 1, 2 or 4 bytes. The length is a multiple of that, and at least 8.
 */
extern const struct xdpb_helper xdpb_helper_add_words;

/* The helpers and kfuncs by position, from 0. NULL follows the last. */
const struct xdpb_helper *xdpb_helper_at(size_t position);

/* The kernel's number for a helper, or 0 for a kfunc. */
int32_t xdpb_helper_id(const struct xdpb_helper *helper);

/* Begins an xdpb_helper_fn: HELPER(name, parameters...), with `run` implied. */
#define HELPER(...) HELPER_PADDED(__VA_ARGS__, unused1, unused2, unused3, unused4, 0)
#define HELPER_PADDED(name, a, b, c, d, ...)                                             \
	static uint64_t name(__rte_unused struct xdpb_run *run, __rte_unused uint64_t a, \
	                     __rte_unused uint64_t b, __rte_unused uint64_t c,           \
	                     __rte_unused uint64_t d)

/* In a row, in place of .fn. The build puts each file that has one into LLVM's bitcode. */
#define INLINED(function) .fn = (function), .bitcode_name = #function

/* Shorthand for rows. Registers are numbered from 1, as the program sees them. */
#define ARG(name) {.kind = XDPB_ARG_##name}
#define ARG_VALUE(arg_flags) {.kind = XDPB_ARG_VALUE, .flags = (arg_flags)}
#define ARG_SIZED_BY(reg, arg_flags) \
	{.kind = XDPB_ARG_BYTES, .flags = (arg_flags), .size_arg = (reg)}
#define ARG_FIXED(bytes, arg_flags) {.kind = XDPB_ARG_BYTES, .flags = (arg_flags), .size = (bytes)}
#define RETURNS(name) {.kind = XDPB_RESULT_##name}
#define RETURNS_RANGE(low, high) {.kind = XDPB_RESULT_NUMBER, .min = (low), .max = (high)}
#define RETURNS_UP_TO(high) RETURNS_RANGE(-4095, high) /* or a negative errno value */
#define RETURNS_STATUS RETURNS_UP_TO(0)
#define MAP_TYPE(name) (UINT64_C(1) << BPF_MAP_TYPE_##name)

static inline void *
as_pointer(uint64_t reg)
{
	return (void *)(uintptr_t)reg; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t
from_pointer(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* Signed results fill the register. */
static inline uint64_t
from_signed(int64_t value)
{
	return (uint64_t)value;
}

/* Aborts the packet, for what the kernel's verifier would have refused. */
static inline uint64_t
misuse(struct xdpb_run *run)
{
	run->misuse = 1;
	return 0;
}

#endif
