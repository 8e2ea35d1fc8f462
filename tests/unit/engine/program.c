/* SPDX-License-Identifier: BSD-3-Clause */
#include "program.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "arithmetic.h"
#include "helper/helper.h"
#include "world.h"

const char *const kfunc_names[KFUNC_COUNT] = {
	[KFUNC_DYNPTR_FROM_XDP] = "bpf_dynptr_from_xdp",
	[KFUNC_DYNPTR_SLICE] = "bpf_dynptr_slice",
	[KFUNC_DYNPTR_SLICE_RDWR] = "bpf_dynptr_slice_rdwr",
	[KFUNC_DYNPTR_ADJUST] = "bpf_dynptr_adjust",
	[KFUNC_DYNPTR_SIZE] = "bpf_dynptr_size",
	[KFUNC_DYNPTR_CLONE] = "bpf_dynptr_clone",
};

void
program_split(const struct program *program, struct parts *parts)
{
	struct part *part = NULL;

	parts->count = 0;
	for (uint32_t i = 0; i < program->function_count; i++) {
		const struct xdpb_function *function = &program->functions[i];
		bool is_target = (program->targets >> i & 1) != 0;

		if (i == 0 || is_target) {
			assert(parts->count < MAX_PROGRAMS);
			part = &parts->of[parts->count++];
			*part = (struct part){.start = function->start, .is_target = is_target};
			part->code = (struct xdpb_code){
				.name = function->name,
				.gpl_compatible = true,
				.insns = &program->insns[function->start],
				.functions = &parts->functions[i],
				.names = kfunc_names,
				.name_count = KFUNC_COUNT,
			};
		}
		parts->functions[i] = *function;
		parts->functions[i].start -= part->start;
		part->code.insn_count += function->length;
		part->code.function_count++;
	}
}

int
program_target(const struct parts *parts, const uint8_t *value)
{
	uint32_t first = !parts->of[0].is_target;

	return parts->count > first ? (int)(first + *value % (parts->count - first)) : -1;
}

static const char *const operators[16] = {
	"+=", "-=", "*=", "/=", "|=", "&=", "<<=", ">>=", "?", "%=", "^=", "=", "s>>=",
};

static void
print_operand(const struct bpf_insn *insn, char prefix)
{
	if (BPF_SRC(insn->code) == BPF_X)
		printf("%c%u", prefix, insn->src_reg);
	else
		printf("%d", insn->imm);
}

static void
print_alu(const struct bpf_insn *insn)
{
	char prefix = insn_width(insn) == 32 ? 'w' : 'r';
	unsigned int op = BPF_OP(insn->code);

	if (op == BPF_END) {
		printf("r%u = %s%d r%u", insn->dst_reg,
		       insn->code == (BPF_ALU | BPF_END | BPF_TO_LE) ? "le" : "bswap", insn->imm,
		       insn->dst_reg);
	} else if (op == BPF_NEG) {
		printf("%c%u = -%c%u", prefix, insn->dst_reg, prefix, insn->dst_reg);
	} else {
		printf("%c%u %s%s ", prefix, insn->dst_reg, insn->off == 1 ? "s" : "",
		       operators[op >> 4]);
		if (insn->off > 1)
			printf("(s%d)", insn->off);
		print_operand(insn, prefix);
	}
}

static void
print_jump(const struct bpf_insn *insn, uint32_t at)
{
	static const char *const conditions[16] = {
		"?", "==", ">", ">=", "&", "!=", "s>", "s>=", "?", "?", "<", "<=", "s<", "s<=",
	};
	char prefix = insn_width(insn) == 32 ? 'w' : 'r';

	if (insn->code == MAY_GOTO) {
		printf("may_");
	} else if (BPF_OP(insn->code) != BPF_JA) {
		printf("if %c%u %s ", prefix, insn->dst_reg, conditions[insn->code >> 4]);
		print_operand(insn, prefix);
		printf(" ");
	}
	printf("goto %d", (int32_t)at + 1 + insn_distance(insn));
}

static void
print_memory(const struct bpf_insn *insn)
{
	bool atomic = BPF_MODE(insn->code) == BPF_ATOMIC;
	bool loads = BPF_CLASS(insn->code) == BPF_LDX || (atomic && insn->imm == LOAD_ACQUIRE);

	if (atomic)
		printf("atomic %#x: ", insn->imm);
	if (loads)
		printf("r%u = ", insn->dst_reg);
	printf("*(%c%u *)(r%u %+d)", BPF_MODE(insn->code) == MODE_SIGNED ? 's' : 'u',
	       8 * insn_bytes(insn), loads ? insn->src_reg : insn->dst_reg, insn->off);
	if (BPF_CLASS(insn->code) == BPF_ST)
		printf(" = %d", insn->imm);
	else if (!loads)
		printf(" = r%u", insn->src_reg);
}

static void
print_wide_load(const struct bpf_insn *insn, uint32_t at)
{
	printf("r%u = ", insn->dst_reg);
	if (insn->src_reg == 0)
		printf("0x%08x%08x", insn[1].imm, insn->imm);
	else if (insn->src_reg == BPF_PSEUDO_FUNC)
		printf("function %d", (int32_t)at + 1 + insn->imm);
	else if (insn->src_reg == BPF_PSEUDO_MAP_IDX)
		printf("map %s", world_maps[insn->imm].name);
	else
		printf("&%s + %d", world_maps[insn->imm].name, insn[1].imm);
}

static void
print_insn(const struct bpf_insn *insn, uint32_t at)
{
	printf("%5u: ", at);
	if (insn->code == EXIT)
		printf("exit");
	else if (insn->code == CALL && insn->src_reg == 0)
		printf("call %s", xdpb_helper_name(insn->imm));
	else if (insn->code == CALL && insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		printf("call %s", (uint32_t)insn->imm < KFUNC_COUNT ? kfunc_names[insn->imm] : "?");
	else if (insn->code == CALL)
		printf("call %d", (int32_t)at + 1 + insn->imm);
	else if (insn->code == WIDE_LOAD)
		print_wide_load(insn, at);
	else if (insn_is_jump(insn))
		print_jump(insn, at);
	else if (BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64)
		print_alu(insn);
	else
		print_memory(insn);
	printf("\n");
}

void
program_print(const struct program *program)
{
	for (uint32_t i = 0; i < program->function_count; i++) {
		const struct xdpb_function *function = &program->functions[i];

		printf("%s%s%s:\n", function->global ? "global " : "", function->name,
		       (program->targets >> i & 1) != 0 ? ", a target of tail calls" : "");
		for (uint32_t at = function->start; at < function->start + function->length; at++)
			if (program->insns[at].code != 0)
				print_insn(&program->insns[at], at);
	}
}

/* Keeps functions and jumps right, as `change` slots are about to come or go at `at`. */
static void
adjust_distances(struct program *program, uint32_t at, int32_t change)
{
	for (uint32_t i = 0; i < program->function_count; i++) {
		struct xdpb_function *function = &program->functions[i];

		if (function->start > at)
			function->start += change;
		else if (function->start + function->length > at)
			function->length += change;
	}
	for (uint32_t from = 0; from < program->length; from++) {
		struct bpf_insn *insn = &program->insns[from];
		int64_t to = (int64_t)from + 1 + insn_distance(insn);

		if (insn_is_jump(insn) || insn_names_function(insn))
			insn_set_distance(insn,
			                  (int32_t)(insn_distance(insn) +
			                            (int64_t)change * ((to > at) - (from >= at))));
	}
}

/* Moves the instructions from `from` on to `to`. */
static void
move_rest(struct program *program, uint32_t from, uint32_t to)
{
	uint32_t count = program->length - from;

	memmove(&program->insns[to], &program->insns[from], count * sizeof(program->insns[0]));
	memmove(&program->tags[to], &program->tags[from], count * sizeof(program->tags[0]));
	program->length = to + count;
}

bool
program_remove(struct program *program, uint32_t at)
{
	uint32_t slots = program->insns[at].code == WIDE_LOAD ? 2 : 1;

	if (program->insns[at].code == 0)
		return false;
	for (uint32_t i = 0; i < program->function_count; i++)
		if (program->functions[i].start + program->functions[i].length == at + slots)
			return false;

	adjust_distances(program, at, -(int32_t)slots);
	move_rest(program, at + slots, at);
	return true;
}

void
program_insert(struct program *program, uint32_t at, const struct bpf_insn *insns, uint32_t count)
{
	adjust_distances(program, at, (int32_t)count);
	move_rest(program, at, at + count);
	memcpy(&program->insns[at], insns, count * sizeof(*insns));
}

static int32_t
roll_nudge(struct dice *dice)
{
	return (int32_t)PICK(dice, -1, -1, 1, 1, 1, 2, -4, 4, -8, 8, 8, 32, -512, 512);
}

/* Arithmetic and conditional jumps. */
static void
mutate_operation(struct bpf_insn *insn, struct dice *dice)
{
	bool jumps = insn_is_jump(insn);
	uint8_t op = jumps ? PICK(dice, CONDITIONS) : PICK(dice, BINARY_OPERATIONS, BPF_MOV);
	uint32_t choice = roll(dice, 8);

	if (choice == 0)
		insn->code ^= BPF_JMP ^ BPF_JMP32; /* also tells BPF_ALU from BPF_ALU64 */
	else if (choice <= 2)
		insn->code = (uint8_t)(insn->code & 0x0f) | op;
	else if (choice == 3 && jumps)
		insn->off = (int16_t)(insn->off + PICK(dice, -8, -2, -1, 1, 2));
	else if (BPF_SRC(insn->code) == BPF_X)
		insn->src_reg = roll(dice, BPF_REG_10 + 1);
	else if (choice == 4)
		insn->imm = (int32_t)roll_edge(dice);
	else
		insn->imm = (int32_t)((uint32_t)insn->imm + roll_nudge(dice));
}

static void
mutate_access(struct bpf_insn *insn, struct dice *dice)
{
	if (chance(dice, 30))
		insn->code =
			(uint8_t)(insn->code & ~BPF_DW) | PICK(dice, BPF_B, BPF_H, BPF_W, BPF_DW);
	else if (chance(dice, 20) && BPF_CLASS(insn->code) != BPF_ST)
		insn->src_reg = roll(dice, BPF_REG_10 + 1);
	else
		insn->off = (int16_t)(insn->off + roll_nudge(dice));
}

static void
mutate(struct bpf_insn *insn, struct dice *dice)
{
	bool is_plain = insn->code != CALL && insn->code != EXIT && insn->code != MAY_GOTO &&
	                !(insn_is_jump(insn) && BPF_OP(insn->code) == BPF_JA);

	if (insn->code == WIDE_LOAD && insn->src_reg == BPF_PSEUDO_MAP_IDX)
		insn->imm = (int32_t)roll(dice, MAP_COUNT);
	else if (insn->code == WIDE_LOAD && insn->src_reg == BPF_PSEUDO_MAP_IDX_VALUE &&
	         chance(dice, 30))
		insn->imm = (int32_t)PICK(dice, MAP_DATA, MAP_CONSTANTS, MAP_GLOBALS);
	else if (insn->code == WIDE_LOAD)
		insn[1].imm = (int32_t)((uint32_t)insn[1].imm + roll_nudge(dice));
	else if (!is_plain || chance(dice, 20))
		*insn = (struct bpf_insn){.code = BPF_JMP | BPF_JA};
	else if (chance(dice, 10))
		insn->dst_reg = roll(dice, BPF_REG_10);
	else if (BPF_CLASS(insn->code) <= BPF_STX)
		mutate_access(insn, dice);
	else
		mutate_operation(insn, dice);
}

void
program_mutate(struct program *program, uint64_t tag)
{
	struct dice dice = {tag};

	for (uint32_t at = 0; at < program->length; at++)
		if (program->tags[at] == tag && program->insns[at].code != 0)
			mutate(&program->insns[at], &dice);
}
