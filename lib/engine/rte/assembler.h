/* SPDX-License-Identifier: BSD-3-Clause */
/* x86-64 code with labels. */
#ifndef XDPB_ENGINE_RTE_ASSEMBLER_H
#define XDPB_ENGINE_RTE_ASSEMBLER_H

#include "common/arena.h"
#include "engine/native.h"

enum xdpb_x86_condition {
	XDPB_X86_BELOW = 0x2,
	XDPB_X86_NOT_BELOW = 0x3,
	XDPB_X86_EQUAL = 0x4,
	XDPB_X86_NOT_EQUAL = 0x5,
	XDPB_X86_NOT_ABOVE = 0x6,
	XDPB_X86_ABOVE = 0x7,
	XDPB_X86_NOT_NEGATIVE = 0x9,
	XDPB_X86_LESS = 0xc,
	XDPB_X86_NOT_LESS = 0xd,
	XDPB_X86_NOT_GREATER = 0xe,
	XDPB_X86_GREATER = 0xf,
	XDPB_X86_ALWAYS = 0x10,
};

struct xdpb_reference {
	uint32_t end; /* of the 32-bit distance */
	uint32_t label;
};

/* Ready when zeroed. Running out of memory only sets `failed`. */
struct xdpb_assembler {
	XDPB_VECTOR(uint8_t) bytes;
	XDPB_VECTOR(uint32_t) labels;
	XDPB_VECTOR(struct xdpb_reference) references;
	bool failed;
};

void xdpb_assemble_bytes(struct xdpb_assembler *assembler, const void *bytes, size_t size);

#define XDPB_ASSEMBLE(assembler, ...)                                  \
	xdpb_assemble_bytes(assembler, (const uint8_t[]){__VA_ARGS__}, \
	                    sizeof((const uint8_t[]){__VA_ARGS__}))

/* The first of `count` new labels. */
uint32_t xdpb_assemble_labels(struct xdpb_assembler *assembler, uint32_t count);
void xdpb_assemble_here(struct xdpb_assembler *assembler, uint32_t label);

void xdpb_assemble_call(struct xdpb_assembler *assembler, uint32_t label);
void xdpb_assemble_jump(struct xdpb_assembler *assembler, enum xdpb_x86_condition condition,
                        uint32_t label);

/* Makes it executable. `code` needs releasing after a failure too. */
int xdpb_assemble_finish(const struct xdpb_assembler *assembler, struct xdpb_native *code);
void xdpb_assembler_release(struct xdpb_assembler *assembler);

#endif
