/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/registers.h"

#include <stdlib.h>

/* User addresses have at most this many bits, also with five-level page tables. */
#define ADDRESS_MASK ((UINT64_C(1) << 56) - 1)

void
xdpb_emit(struct xdpb_emitter *emitter, unsigned int code, unsigned int dst, unsigned int src,
          int32_t offset, int32_t imm)
{
	struct bpf_insn insn = {(uint8_t)code, dst & 0xf, src & 0xf, (int16_t)offset, imm};

	emitter->failed |= !XDPB_PUSH(&emitter->insns, insn) || !XDPB_PUSH(&emitter->notes, 0);
}

/* Of the instructions from `first` on. */
static void
note(struct xdpb_emitter *emitter, uint32_t first, enum xdpb_note what)
{
	for (uint32_t at = first; at < emitter->notes.count; at++)
		emitter->notes.items[at] |= what;
}

void
xdpb_emit_address(struct xdpb_emitter *emitter, unsigned int reg, uint64_t address)
{
	xdpb_emit(emitter, XDPB_CODE_WIDE_LOAD, reg, 0, 0, (int32_t)address);
	note(emitter, emitter->insns.count - 1, XDPB_NOTE_ADDRESS);
	xdpb_emit(emitter, 0, 0, 0, 0, (int32_t)(address >> 32));
}

void
xdpb_emitter_release(struct xdpb_emitter *emitter)
{
	free(emitter->insns.items);
	free(emitter->notes.items);
	free(emitter->symbols.items);
}

uint32_t
xdpb_emit_symbol(struct xdpb_emitter *emitter, struct xdpb_host_symbol symbol)
{
	for (uint32_t i = 0; i < emitter->symbols.count; i++) {
		const struct xdpb_host_symbol *known = &emitter->symbols.items[i];

		if (known->address == symbol.address && known->is_function == symbol.is_function &&
		    known->returns_pointer == symbol.returns_pointer &&
		    known->arg_count == symbol.arg_count)
			return i;
	}
	emitter->failed |= !XDPB_PUSH(&emitter->symbols, symbol);
	return emitter->symbols.count - 1;
}

int32_t
xdpb_run_offset(struct xdpb_ir_operand operand)
{
	return (int32_t)(operand.value + (operand.kind == XDPB_IR_IN_STACK
	                                          ? offsetof(struct xdpb_run, engine_area)
	                                          : 0));
}

static int32_t
home_of(const struct xdpb_emitter *emitter, uint64_t variable)
{
	return (int32_t)(emitter->exit_word + (variable + 1) * sizeof(uint64_t));
}

static void
forget(struct xdpb_registers *registers, unsigned int reg)
{
	registers->holds[reg] = XDPB_IR_NO_VARIABLE;
	registers->dirty &= (uint16_t)~(1U << reg);
}

void
xdpb_registers_clear(struct xdpb_registers *registers)
{
	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		registers->holds[reg] = XDPB_IR_NO_VARIABLE;
	registers->dirty = registers->typed = 0;
}

void
xdpb_registers_keep(struct xdpb_registers *registers, const uint64_t *live)
{
	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		if (registers->holds[reg] != XDPB_IR_NO_VARIABLE &&
		    !xdpb_bit_is_set(live, registers->holds[reg]))
			forget(registers, reg);
}

unsigned int
xdpb_registers_find(const struct xdpb_registers *registers, uint32_t variable)
{
	unsigned int reg = 0;

	while (reg != XDPB_NO_REGISTER && registers->holds[reg] != variable)
		reg++;
	return reg;
}

void
xdpb_registers_resume(struct xdpb_emitter *emitter, const struct xdpb_registers *registers)
{
	emitter->registers = *registers;
	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		if (registers->holds[reg] != XDPB_IR_NO_VARIABLE)
			emitter->favourite[registers->holds[reg]] = (uint8_t)(reg + 1);
}

void
xdpb_registers_save(struct xdpb_emitter *emitter, unsigned int mask)
{
	struct xdpb_registers *registers = &emitter->registers;

	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		if ((registers->dirty & mask) >> reg & 1)
			xdpb_emit(emitter, BPF_STX | BPF_MEM | BPF_DW, XDPB_RUN_REGISTER, reg,
			          home_of(emitter, registers->holds[reg]), 0);
	registers->dirty &= (uint16_t)~mask;
}

static unsigned int
holder_of(const struct xdpb_emitter *emitter, struct xdpb_ir_operand operand)
{
	if (operand.kind != XDPB_IR_VARIABLE)
		return XDPB_NO_REGISTER;
	return xdpb_registers_find(&emitter->registers, (uint32_t)operand.value);
}

static unsigned int
free_registers(const struct xdpb_emitter *emitter)
{
	unsigned int mask = 0;

	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		if (emitter->registers.holds[reg] == XDPB_IR_NO_VARIABLE)
			mask |= 1U << reg;
	return mask & ~(emitter->pinned | 1U << XDPB_RUN_REGISTER);
}

static unsigned int
pin(struct xdpb_emitter *emitter, unsigned int reg)
{
	emitter->pinned |= (uint16_t)(1U << reg);
	emitter->last_needed[reg] = emitter->insns.count;
	return reg;
}

static void
set_typed(struct xdpb_emitter *emitter, unsigned int reg, bool typed)
{
	emitter->registers.typed =
		(uint16_t)((emitter->registers.typed & ~(1U << reg)) | (unsigned int)typed << reg);
}

void
xdpb_register_vacate(struct xdpb_emitter *emitter, unsigned int reg)
{
	xdpb_registers_save(emitter, 1U << reg);
	forget(&emitter->registers, reg);
}

static unsigned int
evict(struct xdpb_emitter *emitter)
{
	unsigned int victim = XDPB_NO_REGISTER;

	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		if (reg != XDPB_RUN_REGISTER && !(emitter->pinned >> reg & 1) &&
		    (victim == XDPB_NO_REGISTER ||
		     emitter->last_needed[reg] < emitter->last_needed[victim]))
			victim = reg;
	xdpb_register_vacate(emitter, victim);
	return victim;
}

unsigned int
xdpb_register_take(struct xdpb_emitter *emitter, uint32_t result)
{
	unsigned int free = free_registers(emitter);
	unsigned int best = free & XDPB_CALLER_SAVED;

	if (free == 0)
		return pin(emitter, evict(emitter));
	if (result != XDPB_IR_NO_VARIABLE) {
		unsigned int favourite = 1U << emitter->favourite[result] >> 1;

		if (xdpb_bit_is_set(emitter->ir->outlives_calls, result))
			best = free & XDPB_CALLEE_SAVED;
		if (favourite & (best != 0 ? best : free))
			best = favourite;
	}
	return pin(emitter, (unsigned int)__builtin_ctz(best != 0 ? best : free));
}

static void
emit_wide_load(struct xdpb_emitter *emitter, unsigned int reg, uint64_t value)
{
	xdpb_emit(emitter, XDPB_CODE_WIDE_LOAD, reg, 0, 0, (int32_t)value);
	xdpb_emit(emitter, 0, 0, 0, 0, (int32_t)(value >> 32));
}

void
xdpb_register_fill(struct xdpb_emitter *emitter, unsigned int reg, struct xdpb_ir_operand operand)
{
	unsigned int holder = holder_of(emitter, operand);
	bool typed = false;

	if (holder == reg)
		return;
	forget(&emitter->registers, reg);
	if (holder != XDPB_NO_REGISTER) {
		xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, reg, holder, 0, 0);
		emitter->last_needed[holder] = emitter->insns.count;
		typed = emitter->registers.typed >> holder & 1;
	} else if (operand.kind == XDPB_IR_VARIABLE) {
		xdpb_emit(emitter, BPF_LDX | BPF_MEM | BPF_DW, reg, XDPB_RUN_REGISTER,
		          home_of(emitter, operand.value), 0);
	} else if (operand.kind != XDPB_IR_CONSTANT) {
		xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, reg, XDPB_RUN_REGISTER, 0, 0);
		if (xdpb_run_offset(operand) != 0)
			xdpb_emit(emitter, BPF_ALU64 | BPF_ADD, reg, 0, 0,
			          xdpb_run_offset(operand));
		typed = true;
	} else if (operand.value <= UINT32_MAX || xdpb_fits_immediate(operand, 64)) {
		xdpb_emit(emitter,
		          (operand.value <= UINT32_MAX ? BPF_ALU : BPF_ALU64) | BPF_MOV | BPF_K,
		          reg, 0, 0, (int32_t)operand.value);
	} else {
		emit_wide_load(emitter, reg, operand.value);
	}
	set_typed(emitter, reg, typed);
}

unsigned int
xdpb_register_read(struct xdpb_emitter *emitter, struct xdpb_ir_operand operand)
{
	uint32_t variable =
		operand.kind == XDPB_IR_VARIABLE ? (uint32_t)operand.value : XDPB_IR_NO_VARIABLE;
	unsigned int reg = holder_of(emitter, operand);

	if (reg != XDPB_NO_REGISTER)
		return pin(emitter, reg);
	reg = xdpb_register_take(emitter, operand.last_use ? XDPB_IR_NO_VARIABLE : variable);
	xdpb_register_fill(emitter, reg, operand);
	emitter->registers.holds[reg] = variable;
	return reg;
}

unsigned int
xdpb_register_copy(struct xdpb_emitter *emitter, struct xdpb_ir_operand operand, uint32_t result)
{
	unsigned int holder = holder_of(emitter, operand);

	if (holder != XDPB_NO_REGISTER && operand.last_use && !(emitter->pinned >> holder & 1)) {
		forget(&emitter->registers, holder);
		return pin(emitter, holder);
	}
	if (holder != XDPB_NO_REGISTER)
		pin(emitter, holder);

	unsigned int reg = xdpb_register_take(emitter, result);
	xdpb_register_fill(emitter, reg, operand);
	return reg;
}

/* Fills the registers that are free and should not be. False if there are none. */
static bool
fill_expected(struct xdpb_emitter *emitter, const struct xdpb_registers *expected)
{
	struct xdpb_registers *registers = &emitter->registers;
	bool filled = false;

	for (unsigned int reg = 0; reg < BPF_REG_10; reg++) {
		uint32_t variable = expected->holds[reg];

		if (variable == XDPB_IR_NO_VARIABLE || registers->holds[reg] != XDPB_IR_NO_VARIABLE)
			continue;

		unsigned int holder = xdpb_registers_find(registers, variable);
		xdpb_register_fill(emitter, reg, xdpb_ir_variable(variable));
		if (holder != XDPB_NO_REGISTER)
			forget(registers, holder);
		registers->holds[reg] = variable;
		filled = true;
	}
	return filled;
}

void
xdpb_registers_conform(struct xdpb_emitter *emitter, const struct xdpb_registers *expected)
{
	struct xdpb_registers *registers = &emitter->registers;

	for (unsigned int reg = 0; reg < BPF_REG_10; reg++) {
		if (registers->holds[reg] == XDPB_IR_NO_VARIABLE)
			continue;

		unsigned int place = xdpb_registers_find(expected, registers->holds[reg]);
		if (place == XDPB_NO_REGISTER)
			xdpb_register_vacate(emitter, reg);
		else if (!(expected->dirty >> place & 1))
			xdpb_registers_save(emitter, 1U << reg);
	}
	for (unsigned int reg = 0; reg < BPF_REG_10; reg++) {
		while (registers->holds[reg] != expected->holds[reg] &&
		       fill_expected(emitter, expected))
			continue;
		if (registers->holds[reg] == expected->holds[reg])
			continue;
		/* Variables are in each other's places, so one goes through its home. */
		xdpb_register_vacate(emitter, reg);
		while (fill_expected(emitter, expected))
			continue;
	}
}

static void
access_exit_word(struct xdpb_emitter *emitter, unsigned int class, unsigned int reg)
{
	xdpb_emit(emitter, class | BPF_MEM | BPF_DW, class == BPF_STX ? XDPB_RUN_REGISTER : reg,
	          class == BPF_STX ? reg : XDPB_RUN_REGISTER, (int32_t)emitter->exit_word, 0);
	if (class == BPF_LDX)
		set_typed(emitter, reg, false);
}

/* To the validator it is then a bounded offset in an external variable that lies at address 0. */
void
xdpb_register_retype(struct xdpb_emitter *emitter, unsigned int reg)
{
	if (emitter->registers.typed >> reg & 1)
		return;

	unsigned int free = free_registers(emitter);
	unsigned int offset = (unsigned int)__builtin_ctz(
		free != 0 ? free : ~(emitter->pinned | 1U << XDPB_RUN_REGISTER));
	uint32_t first = emitter->insns.count;

	if (free == 0)
		access_exit_word(emitter, BPF_STX, offset);
	emit_wide_load(emitter, offset, ADDRESS_MASK);
	xdpb_emit(emitter, BPF_ALU64 | BPF_AND | BPF_X, offset, reg, 0, 0);
	xdpb_emit_address(emitter, reg, 0);
	xdpb_emit(emitter, BPF_ALU64 | BPF_ADD | BPF_X, reg, offset, 0, 0);
	if (free == 0)
		access_exit_word(emitter, BPF_LDX, offset);
	note(emitter, first, XDPB_NOTE_FOR_VALIDATOR);
	set_typed(emitter, reg, true);
}

/* Of what has been in memory it believes nothing. */
void
xdpb_register_obscure(struct xdpb_emitter *emitter, unsigned int reg)
{
	uint32_t first = emitter->insns.count;

	access_exit_word(emitter, BPF_STX, reg);
	access_exit_word(emitter, BPF_LDX, reg);
	note(emitter, first, XDPB_NOTE_FOR_VALIDATOR);
}

void
xdpb_registers_release(struct xdpb_emitter *emitter, struct xdpb_ir_operand operand)
{
	unsigned int holder = holder_of(emitter, operand);

	if (holder != XDPB_NO_REGISTER && operand.last_use)
		forget(&emitter->registers, holder);
	emitter->pinned = 0;
}

void
xdpb_register_bind(struct xdpb_emitter *emitter, unsigned int reg, uint32_t variable, bool typed)
{
	xdpb_registers_release(emitter, (struct xdpb_ir_operand){variable, XDPB_IR_VARIABLE, true});
	emitter->registers.holds[reg] = variable;
	emitter->registers.dirty |= (uint16_t)(1U << reg);
	emitter->favourite[variable] = (uint8_t)(reg + 1);
	set_typed(emitter, reg, typed);
}

/* Whether an argument from `first` on is the variable; with `last_use`, for the last time. */
static bool
is_argument(const struct xdpb_ir_call *call, unsigned int first, uint32_t variable, bool last_use)
{
	for (unsigned int i = first; i < call->arg_count; i++)
		if (call->args[i].kind == XDPB_IR_VARIABLE && call->args[i].value == variable &&
		    (call->args[i].last_use || !last_use))
			return true;
	return false;
}

/* Moves a variable to a free register among `choice`, or else to its home. */
static void
move_away(struct xdpb_emitter *emitter, unsigned int reg, unsigned int choice)
{
	struct xdpb_registers *registers = &emitter->registers;
	uint32_t variable = registers->holds[reg];
	unsigned int favourite = 1U << emitter->favourite[variable] >> 1;

	choice &= free_registers(emitter);
	if (choice == 0) {
		xdpb_registers_save(emitter, 1U << reg);
		return;
	}

	unsigned int target = pin(
		emitter, (unsigned int)__builtin_ctz((choice & favourite) ? favourite : choice));
	xdpb_register_fill(emitter, target, xdpb_ir_variable(variable));
	registers->holds[target] = variable;
	registers->dirty |= (uint16_t)((registers->dirty >> reg & 1) << target);
	emitter->favourite[variable] = (uint8_t)(target + 1);
	forget(registers, reg);
}

void
xdpb_registers_prepare_call(struct xdpb_emitter *emitter, const struct xdpb_ir_call *call)
{
	struct xdpb_registers *registers = &emitter->registers;

	for (unsigned int reg = BPF_REG_0; reg <= BPF_REG_5; reg++)
		if (registers->holds[reg] != XDPB_IR_NO_VARIABLE &&
		    !is_argument(call, 0, registers->holds[reg], true))
			move_away(emitter, reg, XDPB_CALLEE_SAVED);
	for (unsigned int i = 0; i < call->arg_count; i++) {
		unsigned int reg = BPF_REG_1 + i;

		if (holder_of(emitter, call->args[i]) != reg &&
		    is_argument(call, i + 1, registers->holds[reg], false))
			move_away(emitter, reg, XDPB_CALLER_SAVED);
		xdpb_register_fill(emitter, pin(emitter, reg), call->args[i]);
	}
	for (unsigned int reg = BPF_REG_0; reg <= BPF_REG_5; reg++)
		forget(registers, reg);
	for (unsigned int i = 0; i < call->arg_count; i++)
		xdpb_registers_release(emitter, call->args[i]);
}
