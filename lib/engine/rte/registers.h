/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps variables in rte_bpf's registers, in one forward pass. A live variable that is in no
 * register, or in one that is not dirty, is in its home.
 */
#ifndef XDPB_ENGINE_RTE_REGISTERS_H
#define XDPB_ENGINE_RTE_REGISTERS_H

#include "engine/ir/ir.h"
#include "engine/rte/host.h"

enum {
	XDPB_CALLER_SAVED = 0x3f, /* r0 to r5, by bit */
	XDPB_CALLEE_SAVED = 0x3c0,
	XDPB_RUN_REGISTER = BPF_REG_6, /* points to the struct xdpb_run */
	XDPB_NO_REGISTER = BPF_REG_10,
};

enum xdpb_note {
	/* One of some instructions in a row that together change no variable, and may be left out.
	 */
	XDPB_NOTE_FOR_VALIDATOR = 1 << 0,
	XDPB_NOTE_ADDRESS = 1 << 1, /* a wide load whose value needs a symbol */
};

struct xdpb_registers {
	uint32_t holds[BPF_REG_10]; /* a variable, or XDPB_IR_NO_VARIABLE */
	uint16_t dirty;
	uint16_t typed; /* rte_bpf's validator takes it for a pointer, on every path */
};

/* Instructions being written. Running out of memory only sets `failed`. */
struct xdpb_emitter {
	const struct xdpb_ir *ir;
	XDPB_VECTOR(struct bpf_insn) insns;
	XDPB_VECTOR(uint8_t) notes; /* by instruction */
	XDPB_VECTOR(struct xdpb_host_symbol) symbols;
	struct xdpb_registers registers;
	uint32_t last_needed[BPF_REG_10];
	uint8_t *favourite; /* by variable: its last register, plus one, so that paths tend to agree
	                     */
	uint32_t exit_word;
	uint16_t pinned; /* in use by the current operation */
	bool failed;
};

void xdpb_emit(struct xdpb_emitter *emitter, unsigned int code, unsigned int dst, unsigned int src,
               int32_t offset, int32_t imm);

/* Loads an address that the validator takes for a pointer. */
void xdpb_emit_address(struct xdpb_emitter *emitter, unsigned int reg, uint64_t address);

void xdpb_emitter_release(struct xdpb_emitter *emitter);

/* The index of the symbol, which is added if it is new. */
uint32_t xdpb_emit_symbol(struct xdpb_emitter *emitter, struct xdpb_host_symbol symbol);

/* The offset in the struct xdpb_run of an XDPB_IR_IN_STACK or XDPB_IR_IN_RUN operand. */
int32_t xdpb_run_offset(struct xdpb_ir_operand operand);

void xdpb_registers_clear(struct xdpb_registers *registers);
/* Forgets the variables that are not in `live`. */
void xdpb_registers_keep(struct xdpb_registers *registers, const uint64_t *live);
/* The register that holds the variable, or XDPB_NO_REGISTER. */
unsigned int xdpb_registers_find(const struct xdpb_registers *registers, uint32_t variable);

/* Goes on where the registers are as given. */
void xdpb_registers_resume(struct xdpb_emitter *emitter, const struct xdpb_registers *registers);
/*
 * Stores, moves and loads variables until code that expects those registers may follow. Only those
 * that are in place already stay typed.
 */
void xdpb_registers_conform(struct xdpb_emitter *emitter, const struct xdpb_registers *expected);

/* Writes those of the registers that are dirty to their homes. */
void xdpb_registers_save(struct xdpb_emitter *emitter, unsigned int mask);
/* Leaves the register's variable, if it has one, only in its home. */
void xdpb_register_vacate(struct xdpb_emitter *emitter, unsigned int reg);

/* These three give a pinned register. `result` is the variable that it is meant for, if any. */
unsigned int xdpb_register_take(struct xdpb_emitter *emitter, uint32_t result);
unsigned int xdpb_register_read(struct xdpb_emitter *emitter, struct xdpb_ir_operand operand);
/* Like xdpb_register_read(), but the register may be overwritten. */
unsigned int xdpb_register_copy(struct xdpb_emitter *emitter, struct xdpb_ir_operand operand,
                                uint32_t result);

/* Puts the operand into a register whose contents are no longer needed. */
void xdpb_register_fill(struct xdpb_emitter *emitter, unsigned int reg,
                        struct xdpb_ir_operand operand);

/* Makes the validator take a register, which holds a valid address, for a pointer. */
void xdpb_register_retype(struct xdpb_emitter *emitter, unsigned int reg);

/* Makes the validator forget what it knows of a register. */
void xdpb_register_obscure(struct xdpb_emitter *emitter, unsigned int reg);

/* After an operation: lets go of its operands, and then names its result. */
void xdpb_registers_release(struct xdpb_emitter *emitter, struct xdpb_ir_operand operand);
void xdpb_register_bind(struct xdpb_emitter *emitter, unsigned int reg, uint32_t variable,
                        bool typed);

/* Puts the arguments into r1 to r5, and whatever outlives the call out of its way. */
void xdpb_registers_prepare_call(struct xdpb_emitter *emitter, const struct xdpb_ir_call *call);

static inline bool
xdpb_fits_immediate(struct xdpb_ir_operand operand, unsigned int width)
{
	return operand.kind == XDPB_IR_CONSTANT &&
	       (width < 64 || (int64_t)operand.value == (int32_t)operand.value);
}

/* Emits one operation. */
void xdpb_emit_operation(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op);

#endif
