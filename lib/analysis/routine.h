/* SPDX-License-Identifier: BSD-3-Clause */
/* Functions and their control flow, before anything is known of their data. */
#ifndef XDPB_ANALYSIS_ROUTINE_H
#define XDPB_ANALYSIS_ROUTINE_H

#include "analysis/facts.h"

enum {
	XDPB_NO_BLOCK = UINT32_MAX,
	/* With calls inlined. The kernel walks at most half as many instructions. */
	XDPB_MAX_EXPANDED_LENGTH = 2 * XDPB_MAX_INSNS,
	/* The src_reg of calls that only built-in functions make; imm is an xdpb_builtin_call. */
	XDPB_PSEUDO_BUILTIN = 14,
};

enum xdpb_builtin_call {
	XDPB_BUILTIN_FOR_EACH_NEXT,
	XDPB_BUILTIN_FOR_EACH_KEY,
	XDPB_BUILTIN_EXCEPTION_CALLBACK,
};

struct xdpb_block {
	uint32_t start;
	uint32_t end;
	uint32_t next[2]; /* falling through, and jumping; an edge that does not go up is a loop */
	uint32_t predecessors;
	bool follows_call;
};

struct xdpb_routine {
	const struct xdpb_function *function; /* NULL if it is built in */
	const struct bpf_insn *insns;
	uint32_t length;
	/* In an order that keeps each loop together. A call ends its block. */
	struct xdpb_block *blocks;
	uint32_t block_count;

	uint64_t expanded_length; /* with every call inlined */
	uint32_t helper_flags;    /* of all that it may call */
	uint32_t call_sites;
	bool is_callback;
	bool shared; /* analysed once, from its parameters, instead of at each call */
	struct xdpb_instance *shared_instances[XDPB_MAX_FRAMES];
};

/* Refuses instructions that are malformed or leave their function. */
int xdpb_check_syntax(const struct xdpb_code *code);

/* The index of the function that the call or wide load at `at` refers to, or -1. */
int32_t xdpb_code_callee(const struct xdpb_code *code, uint32_t at);

/* The helper that a call instruction names. NULL if it names none that exists here. */
const struct xdpb_helper *xdpb_code_helper(const struct xdpb_code *code,
                                           const struct bpf_insn *insn);

int xdpb_routine_find_blocks(struct xdpb_routine *routine, struct xdpb_arena *arena);

/* Reorders the reachable blocks so that loops are contiguous, and drops the others. */
int xdpb_routine_order_blocks(struct xdpb_routine *routine, struct xdpb_arena *arena);

/* Measures the call graph, and shares global functions if inlining them would explode. */
int xdpb_routines_plan_sharing(const struct xdpb_code *code, struct xdpb_routine *routines);

/* Fails for a program past XDPB_MAX_EXPANDED_LENGTH. */
int xdpb_refuse_expansion(void);

/* Gives `routine` the instructions of an intrinsic. False if it is not a built-in function. */
bool xdpb_builtin_routine(const struct xdpb_code *code, enum xdpb_intrinsic intrinsic,
                          struct xdpb_routine *routine);

/* Fails with a message that starts with the place of instruction `at` of the linked code. */
int xdpb_refuse_at(int err, const struct xdpb_code *code, uint32_t at, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* Writes "instruction N in F (file:line)". */
void xdpb_format_place(char *out, size_t size, const struct xdpb_code *code, uint32_t at);

#endif
