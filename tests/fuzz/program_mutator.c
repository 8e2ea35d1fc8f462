/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes a program by whole instructions, so that most of the results still load. */
#include <string.h>
#include <sys/param.h>

#include "arithmetic.h"
#include "claims.h"
#include "fuzz.h"
#include "on_engine.h"
#include "program_input.h"

enum {
	MAX_CHANGES = 3,
	MAX_RUN = 8,
	FRESH_PERCENT = 10,
	/* LLVM takes as long as some twenty runs without it. */
	LLVM_PERCENT = 1,
	MAX_PROBE_DISTANCE = 256,
	HELPER_IDS = 212,
};

static struct program_input input;
static struct program *const program = &input.program;

/* Never the second half of a wide load. */
static uint32_t
some_place(struct dice *dice)
{
	uint32_t at = roll(dice, program->length);

	return at > 0 && program->insns[at].code == 0 ? at - 1 : at;
}

/* One that the instructions around there use, and so is likely to be set and to matter. */
static uint8_t
nearby_register(struct dice *dice, uint32_t at)
{
	const struct bpf_insn *insn = &program->insns[at - roll(dice, MIN(at, 3) + 1)];
	uint8_t reg = chance(dice, 70) ? insn->dst_reg : insn->src_reg;

	return reg < BPF_REG_10 ? reg : roll(dice, BPF_REG_10);
}

static int32_t
some_immediate(struct dice *dice)
{
	return (int32_t)(chance(dice, 40) ? roll(dice, 34) : world_number(input.seed, dice));
}

static void
change_insn(struct dice *dice, uint32_t at)
{
	program->tags[at] = roll64(dice);
	program_mutate(program, program->tags[at]);
}

/* libFuzzer knows what the analysis has compared it with. */
static void
change_immediate(struct dice *dice, uint32_t at)
{
	struct bpf_insn *insn = &program->insns[at];

	if (insn->code == CALL && insn->src_reg == 0)
		insn->imm = (int32_t)roll(dice, HELPER_IDS);
	else if (insn->code == CALL && insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		insn->imm = (int32_t)roll(dice, KFUNC_COUNT);
	else if (insn->imm == 0 || insn->code == CALL || insn->code == WIDE_LOAD)
		change_insn(dice, at);
	else
		LLVMFuzzerMutate((uint8_t *)&insn->imm, sizeof(insn->imm), sizeof(insn->imm));
}

static void
remove_run(struct dice *dice, uint32_t at)
{
	for (uint32_t count = 1 + roll(dice, MAX_RUN); count > 0; count--)
		program_remove(program, at);
}

static void
insert_operation(struct dice *dice, uint32_t at)
{
	struct bpf_insn insn = {.dst_reg = nearby_register(dice, at)};

	if (chance(dice, 50)) {
		insn.code = PICK(dice, BPF_JMP, BPF_JMP32);
		insn.code |= PICK(dice, CONDITIONS);
		insn.off = (int16_t)PICK(dice, -4, 0, 1, 1, 1, 2, 3, 6);
	} else {
		insn.code = PICK(dice, BPF_ALU, BPF_ALU64);
		insn.code |= PICK(dice, BINARY_OPERATIONS, BPF_MOV, BPF_ADD, BPF_AND);
	}
	if (chance(dice, 40)) {
		insn.code |= BPF_X;
		insn.src_reg = nearby_register(dice, at);
	} else {
		insn.imm = some_immediate(dice);
	}
	program_insert(program, at, &insn, 1);
}

static void
insert_access(struct dice *dice, uint32_t at)
{
	bool on_stack = chance(dice, 50);
	uint8_t pointer = on_stack ? BPF_REG_10 : nearby_register(dice, at);
	uint8_t other = nearby_register(dice, at);
	uint8_t size = PICK(dice, BPF_B, BPF_H, BPF_W, BPF_DW, BPF_DW);
	int16_t offset = (int16_t)(on_stack ? -4 * (1 + (int)roll(dice, 24)) : (int)roll(dice, 34));
	const struct bpf_insn load = {BPF_LDX | BPF_MEM | size, other, pointer, offset, 0};
	const struct bpf_insn store = {BPF_STX | BPF_MEM | size, pointer, other, offset, 0};

	program_insert(program, at, chance(dice, 50) ? &load : &store, 1);
}

static void
copy_run(struct dice *dice, uint32_t at)
{
	struct bpf_insn run[MAX_RUN + 1];
	uint32_t from = some_place(dice);
	uint32_t count = 1 + roll(dice, MIN(MAX_RUN, program->length - from));

	count += program->insns[from + count - 1].code == WIDE_LOAD;
	memcpy(run, &program->insns[from], count * sizeof(run[0]));
	program_insert(program, at, run, count);
}

static bool
analyse(struct claims *claims)
{
	static struct loaded loaded; /* only its maps are wanted */
	static struct world world;

	if (loaded.run == NULL)
		engine_load(&loaded, "rte-interp", program, &world, 0);
	if (claims_create(claims, program, loaded.maps))
		return true;
	claims_destroy(claims);
	return false;
}

static bool
is_proven(uint32_t at)
{
	struct claims claims;

	if (!analyse(&claims))
		return false;

	bool proven = claims_prove(&claims, at);
	claims_destroy(&claims);
	return proven;
}

/* Moves `at` on to an access whose address is not known at load, and returns its register, or -1.
 */
static int
find_varying_pointer(uint32_t *at)
{
	struct claims claims;
	int found = -1;

	if (!analyse(&claims))
		return -1;
	for (uint32_t i = 0; found < 0 && i < program->length; i++) {
		*at = (*at + 1) % program->length;

		const struct claim *claim = claims.of[*at].first;
		if (claim == NULL || !(claim->fact->check.kinds & XDPB_KINDS_MEMORY))
			continue;

		const struct xdpb_fact *fact = claim->fact;
		if ((fact->check.writes ? fact->dst : fact->src).form == XDPB_FORM_VARIABLE)
			found = fact->check.writes ? fact->insn.dst_reg : fact->insn.src_reg;
	}
	claims_destroy(&claims);
	return found;
}

/*
 * Before an access, writes the farthest byte that the analysis proves for the same pointer. An
 * error of one shows only there, and chance seldom finds the place.
 */
static void
insert_probe(struct dice *dice, uint32_t at)
{
	int direction = chance(dice, 60) ? 1 : -1;
	int pointer = find_varying_pointer(&at);

	if (pointer < 0)
		return;

	struct bpf_insn *probe = &program->insns[at];
	program_insert(program, at,
	               &(struct bpf_insn){BPF_ST | BPF_MEM | BPF_B, pointer, 0, probe->off, 1}, 1);
	if (!is_proven(at)) {
		program_remove(program, at);
		return;
	}
	for (int step = MAX_PROBE_DISTANCE / 2; step > 0; step /= 2) {
		int16_t proven_offset = probe->off;

		probe->off = (int16_t)(proven_offset + direction * step);
		if (!is_proven(at))
			probe->off = proven_offset;
	}
}

static void
change_world(struct dice *dice, uint32_t at)
{
	(void)at;
	input.seed = roll64(dice);
}

size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	static void (*const changes[])(struct dice *dice, uint32_t at) = {
		change_insn,      change_insn,      change_insn,   change_insn,  change_immediate,
		insert_operation, insert_operation, insert_access, remove_run,   remove_run,
		copy_run,         change_world,     insert_probe,  insert_probe,
	};
	struct dice dice = {seed};

	if (chance(&dice, FRESH_PERCENT) || !input_decode(&input, data, size))
		input_generate(&input, seed);
	for (uint32_t count = 1 + roll(&dice, 1 + roll(&dice, MAX_CHANGES)); count > 0; count--) {
		uint32_t at = some_place(&dice);

		changes[roll(&dice, sizeof(changes) / sizeof(changes[0]))](&dice, at);
	}
	input.with_llvm = chance(&dice, LLVM_PERCENT);

	size_t new_size = input_encode(&input, data, max_size);
	return new_size != 0 ? new_size : size;
}
