/* SPDX-License-Identifier: BSD-3-Clause */
#include "writer.h"

#include <assert.h>
#include <sys/param.h>

void
emit(struct writer *w, int code, int dst, int src, int off, int32_t imm)
{
	struct program *program = w->program;

	assert(program->length < MAX_LENGTH);
	program->tags[program->length] = derive(~w->id, w->emitted++);
	program->insns[program->length++] = (struct bpf_insn){code, dst, src, off, imm};
}

void
emit_wide(struct writer *w, int dst, int src, uint64_t imm)
{
	emit(w, WIDE_LOAD, dst, src, 0, (int32_t)imm);
	emit(w, 0, 0, 0, 0, (int32_t)(imm >> 32));
}

void
emit_imm(struct writer *w, int op, int dst, int32_t imm)
{
	emit(w, BPF_ALU64 | op | BPF_K, dst, 0, 0, imm);
}

void
emit_reg(struct writer *w, int op, int dst, int src)
{
	emit(w, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

int
size_code(uint32_t bytes)
{
	return (const int[]){BPF_B, BPF_H, BPF_W, BPF_DW}[__builtin_ctz(bytes)];
}

struct type
join_types(struct type a, struct type b)
{
	if (a.kind != b.kind)
		return junk;
	if (a.kind == NUMBER)
		return (struct type){.kind = NUMBER,
		                     .room = a.room != 0 && b.room != 0 ? MAX(a.room, b.room) : 0};
	return (struct type){a.kind, a.sources | b.sources, MIN(a.room, b.room),
	                     MIN(a.below, b.below), MIN(a.align, b.align)};
}

static void
join_shapes(struct shape *shape, const struct shape *other)
{
	for (int place = 0; place < PLACES; place++)
		shape->of[place] = join_types(shape->of[place], other->of[place]);
}

void
jump(struct writer *w, int code, int dst, int src, int32_t imm, struct label *label)
{
	if (label->last_jump == 0)
		label->shape = w->shape;
	join_shapes(&label->shape, &w->shape);
	emit(w, code, dst, src, 0, imm);
	insn_set_distance(&w->program->insns[w->program->length - 1], (int32_t)label->last_jump);
	label->last_jump = w->program->length;
}

void
place_label(struct writer *w, struct label *label, bool falls_in)
{
	if (!falls_in)
		w->shape = label->shape;
	else if (label->last_jump != 0)
		join_shapes(&w->shape, &label->shape);
	for (uint32_t after = label->last_jump; after != 0;) {
		struct bpf_insn *insn = &w->program->insns[after - 1];
		uint32_t earlier = (uint32_t)insn_distance(insn);

		insn_set_distance(insn, (int32_t)(w->program->length - after));
		after = earlier;
	}
}

struct label *
some_exit(struct writer *w)
{
	struct label *label = w->exits;

	while (chance(&w->dice, 15) && label->outer != NULL)
		label = label->outer;
	return label;
}

void
set_type(struct writer *w, int place, struct type type)
{
	w->shape.of[place] = type;
	w->changed |= 1U << place;
}

void
spoil(struct writer *w, uint32_t sources)
{
	for (int place = 0; sources != 0 && place < PLACES; place++) {
		struct type type = w->shape.of[place];

		/* Junk may be such a pointer on some path. */
		if (type.kind == JUNK || (type.kind == MEMORY && (type.sources & sources)))
			set_type(w, place, junk);
	}
}

bool
fits(struct type type, struct type wanted)
{
	if (wanted.kind == JUNK || type.kind != wanted.kind)
		return wanted.kind == JUNK;
	if (type.kind == NUMBER)
		return wanted.room == 0 || (type.room != 0 && type.room <= wanted.room);
	return (type.sources & ~wanted.sources) == 0 && type.room >= wanted.room &&
	       type.below >= wanted.below && type.align >= wanted.align;
}

int
find_place(struct writer *w, uint32_t places, struct type wanted)
{
	/* Each place has its own rank, so that the choice survives changes to the others. */
	uint64_t ranking = roll64(&w->dice);
	int best = -1;

	for (int place = 0; place < PLACES; place++)
		if ((places >> place & 1) != 0 && fits(w->shape.of[place], wanted) &&
		    (best < 0 || derive(ranking, place) > derive(ranking, best)))
			best = place;
	return best;
}

uint64_t
some_number(struct writer *w)
{
	return world_number(w->recipe->seed, &w->dice);
}

int
take_register(struct writer *w)
{
	int reg = find_place(w, ALL_REGISTERS & ~w->pinned & ~w->held, junk);

	assert(reg >= 0);
	w->held |= 1U << reg;
	return reg;
}

int
take_saved_register(struct writer *w)
{
	int reg = find_place(w, ALL_REGISTERS & ~CALL_CLOBBERED & ~w->pinned & ~w->held, junk);

	assert(reg >= 0);
	w->held |= 1U << reg;
	return reg;
}

static int
operand_among(struct writer *w, uint32_t registers, struct type wanted)
{
	int reg = find_place(w, registers, wanted);

	if (reg < 0) {
		reg = take_register(w);
		produce(w, reg, wanted);
	}
	w->held |= 1U << reg;
	return reg;
}

int
operand(struct writer *w, struct type wanted)
{
	return operand_among(w, ALL_REGISTERS, wanted);
}

int
changeable(struct writer *w, struct type wanted)
{
	return operand_among(w, chance(&w->dice, 70) ? ALL_REGISTERS & ~w->pinned & ~w->held : 0,
	                     wanted);
}

void
copy_place(struct writer *w, int to, int from)
{
	if (to >= REGISTERS)
		emit(w, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, from, slot_offset(to), 0);
	else if (from >= REGISTERS)
		emit(w, BPF_LDX | BPF_MEM | BPF_DW, to, BPF_REG_10, slot_offset(from), 0);
	else if (to != from)
		emit_reg(w, BPF_MOV, to, from);
	set_type(w, to, w->shape.of[from]);
}

static void
create_number(struct writer *w, int reg, uint32_t limit)
{
	uint64_t number = limit != 0 ? roll(&w->dice, limit) : some_number(w);

	if (limit == 0 && chance(&w->dice, 50)) {
		emit_wide(w, reg, BPF_PSEUDO_MAP_IDX_VALUE, MAP_DATA);
		emit(w, BPF_LDX | BPF_MEM | BPF_DW, reg, reg,
		     8 * (int)roll(&w->dice, INPUT_SIZE / 8), 0);
	} else if (chance(&w->dice, 30)) {
		emit_wide(w, reg, 0, number);
	} else {
		emit(w, PICK(&w->dice, BPF_ALU, BPF_ALU64) | BPF_MOV | BPF_K, reg, 0, 0,
		     (int32_t)number);
	}
	set_type(w, reg, (struct type){.kind = NUMBER, .room = limit != 0 ? number + 1 : 0});
}

static void
create_pointer(struct writer *w, int reg, struct type wanted)
{
	uint32_t below = roundup(wanted.below, 8);
	uint32_t source = PICK(&w->dice, IN_STACK, IN_STACK, IN_ARRAY, IN_CONSTANTS);
	uint32_t size = source == IN_STACK ? SCRATCH_SIZE : CONSTANTS_SIZE;

	if (source == IN_ARRAY || !(wanted.sources & source) || below + wanted.room > size) {
		source = IN_ARRAY;
		size = DATA_SIZE;
	}

	/* Often as near the object's end as it can be. */
	uint32_t last = (size - below - MAX(wanted.room, 1)) / 8;
	uint32_t offset = below + 8 * (chance(&w->dice, 30) ? last : roll(&w->dice, last + 1));
	if (source == IN_STACK) {
		emit_reg(w, BPF_MOV, reg, BPF_REG_10);
		emit_imm(w, BPF_ADD, reg, (int32_t)offset - SCRATCH_SIZE);
	} else {
		uint32_t map =
			source == IN_ARRAY ? MAP_DATA : PICK(&w->dice, MAP_CONSTANTS, MAP_GLOBALS);

		emit_wide(w, reg, BPF_PSEUDO_MAP_IDX_VALUE, (uint64_t)offset << 32 | map);
	}
	set_type(w, reg, (struct type){MEMORY, source, size - offset, offset, 8});
}

void
create(struct writer *w, int reg, struct type wanted)
{
	if (wanted.kind == NUMBER) {
		create_number(w, reg, wanted.room);
	} else if (wanted.kind == MEMORY) {
		create_pointer(w, reg, wanted);
	} else if (wanted.kind == CONTEXT) {
		emit(w, BPF_LDX | BPF_MEM | BPF_DW, reg, BPF_REG_10, CONTEXT_OFFSET, 0);
		set_type(w, reg, the_context);
	} else if (wanted.kind == MAP) {
		uint32_t map = roll(&w->dice, MAP_COUNT);

		while (((wanted.sources & ~INNER_MAPS) >> map & 1) == 0)
			map = roll(&w->dice, MAP_COUNT);
		emit_wide(w, reg, BPF_PSEUDO_MAP_IDX, map);
		set_type(w, reg, (struct type){.kind = MAP, .sources = 1U << map});
	}
}

void
produce(struct writer *w, int reg, struct type wanted)
{
	int place = find_place(w, ALL_PLACES, wanted);

	if (chance(&w->dice, 80) && place >= 0 && wanted.kind != JUNK)
		copy_place(w, reg, place);
	else
		create(w, reg, wanted);
}
