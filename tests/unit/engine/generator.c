/* SPDX-License-Identifier: BSD-3-Clause */
/* Functions, blocks and statements. Each statement has its own dice, so others can be left out. */
#include <string.h>
#include <sys/param.h>

#include "writer.h"

enum {
	MAX_LEVEL = 3,
	GROUP_SIZE = 12,
	MAX_FUNCTION_SIZE = 24,
	/* Three functions that are never run, but would be 27,000 instructions if inlined. */
	FIRST_BALLAST = SIGNATURES - 3,
	BALLAST_LENGTH = 30,
	/* A target may run 33 times for a packet. */
	MAX_TARGET_SIZE = 24,
};

static void write_statements(struct writer *w);

static const struct statement_kind {
	void (*write)(struct writer *w);
	uint32_t weight;
	bool nests;
} statement_kinds[] = {
	{write_alu, 24, false},
	{write_move, 8, false},
	{write_input, 8, false},
	{write_output, 10, false},
	{write_load, 8, false},
	{write_store, 8, false},
	{write_atomic, 3, false},
	{write_spill, 6, false},
	{write_fill, 6, false},
	{write_index, 2, false},
	{write_either_slot, 2, false},
	{write_advance, 5, false},
	{write_packet_pointer, 3, false},
	{write_null_test, 2, false},
	{write_lookup, 4, false},
	{write_map_change, 1, false},
	{write_packet_helper, 2, false},
	{write_checksum, 1, false},
	{write_call, 5, false},
	{write_tail_call, 3, false},
	{write_table_loop, 1, false},
	{write_array_walk, 2, false},
	{write_payload_sum, 1, false},
	{write_counter, 2, false},
	{write_flow_lookup, 1, false},
	{write_lookup_and_insert, 1, false},
	{write_inner_map, 1, false},
	{write_header_fields, 2, false},
	{write_byte_copy, 1, false},
	{write_new_head, 1, false},
	{write_metadata, 2, false},
	{write_ring_output, 1, false},
	{write_dynptr, 1, false},
	{write_forks, 3, false},
	{write_goto, 2, false},
	{write_return, 1, false},
	{write_statements, 3, true},
	{write_if, 8, true},
	{write_choice, 4, true},
	{write_loop, 3, true},
	{write_setting, 3, true},
	{write_rare_match, 2, true},
	{write_record, 1, true},
	{write_checksum_loop, 2, false},
	{write_payload_rewrite, 2, false},
};

#define STATEMENT_KINDS (sizeof(statement_kinds) / sizeof(statement_kinds[0]))
_Static_assert(STATEMENT_KINDS <= MAX_STATEMENT_KINDS, "each needs a weight");

static bool
is_left_out(const struct recipe *recipe, uint64_t id)
{
	for (uint32_t i = 0; i < recipe->left_out.count; i++)
		if (recipe->left_out.ids[i] == id)
			return true;
	return false;
}

static void
begin_statement(struct writer *w, uint64_t id, uint32_t size)
{
	w->id = id;
	w->dice.state = id;
	w->emitted = w->children = w->held = 0;
	w->size = size;
}

void
write_statement(struct writer *w, void (*write)(struct writer *w), uint32_t size)
{
	uint64_t id = derive(w->id, w->children++);
	struct writer outside = *w;

	if (is_left_out(w->recipe, id) || w->written->count == MAX_STATEMENTS)
		return;
	w->written->ids[w->written->count++] = id;
	begin_statement(w, id, size);
	write(w);
	begin_statement(w, outside.id, outside.size);
	w->dice = outside.dice;
	w->emitted = outside.emitted;
	w->children = outside.children;
}

static const struct statement_kind *
choose_kind(const struct writer *w, struct dice *dice)
{
	uint32_t ticket = roll(dice, w->weights[STATEMENT_KINDS - 1]);
	size_t kind = 0;

	while (w->weights[kind] <= ticket)
		kind++;
	return &statement_kinds[kind];
}

static void
write_statements(struct writer *w)
{
	struct label end = {.outer = w->exits};

	w->exits = &end;
	for (uint32_t left = w->size; left > 0;) {
		const struct statement_kind *kind = choose_kind(w, &w->dice);
		uint32_t inside =
			kind->nests ? roll(&w->dice, chance(&w->dice, 10) ? left : MIN(left, 10))
				    : 0;

		/* A jump to the end of a long block would leave most of it unused. */
		if (!kind->nests && left > 2 * GROUP_SIZE) {
			inside = GROUP_SIZE;
			write_block(w, inside);
		} else {
			write_statement(w, kind->write, inside);
		}
		left -= inside + 1;
	}
	w->exits = end.outer;
	place_label(w, &end, true);
}

void
write_block(struct writer *w, uint32_t size)
{
	write_statement(w, write_statements, size);
}

void
write_exit(struct writer *w)
{
	produce(w, BPF_REG_0, w->function->result);
	if (w->function->linkage == CALLBACK)
		emit_imm(w, BPF_AND, BPF_REG_0, 1);
	else if (w->function == &w->signatures[0] && chance(&w->dice, 70))
		emit_imm(w, BPF_AND, BPF_REG_0, 3);
	else if (w->function == &w->signatures[0] && w->is_target)
		emit(w, BPF_ALU | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_0, 0, 0); /* it is an int */
	emit(w, EXIT, 0, 0, 0, 0);
}

/* Adds all the numbers in registers, slots and scratch space to the outputs. */
static void
write_report(struct writer *w)
{
	int pointer = take_register(w);
	int spare = take_register(w);
	int output = INPUT_SIZE;

	emit_wide(w, pointer, BPF_PSEUDO_MAP_IDX_VALUE, MAP_DATA);
	set_type(w, pointer, junk);
	for (int place = 0; place < PLACES; place++, output += 8) {
		if (w->shape.of[place].kind != NUMBER)
			continue;
		if (place >= REGISTERS)
			copy_place(w, spare, place);
		emit(w, BPF_STX | BPF_ATOMIC | BPF_DW, pointer, place < REGISTERS ? place : spare,
		     output, BPF_ADD);
	}
	for (int offset = -SCRATCH_SIZE; offset < 0; offset += 8, output += 8) {
		emit(w, BPF_LDX | BPF_MEM | BPF_DW, spare, BPF_REG_10, offset, 0);
		emit(w, BPF_STX | BPF_ATOMIC | BPF_DW, pointer, spare, output, BPF_ADD);
	}
	set_type(w, spare, any_number);
}

/* A call that is never made, yet makes the program look too large for inlining. */
static void
write_ballast_call(struct writer *w)
{
	emit_imm(w, BPF_MOV, BPF_REG_0, 0);
	emit(w, BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 1, 0);
	emit(w, CALL, 0, BPF_PSEUDO_CALL, 0, FIRST_BALLAST);
	set_type(w, BPF_REG_1, junk);
	for (int i = FIRST_BALLAST; i < SIGNATURES; i++)
		w->signatures[i].used = true;
}

static void
write_ballast(struct writer *w, uint32_t index)
{
	for (int i = 0; i < BALLAST_LENGTH; i++)
		if (index + 1 < SIGNATURES)
			emit(w, CALL, 0, BPF_PSEUDO_CALL, 0, (int32_t)index + 1);
		else
			emit_imm(w, BPF_MOV, BPF_REG_0, 0);
	emit(w, EXIT, 0, 0, 0, 0);
}

static void
write_function(struct writer *w, uint32_t index)
{
	const struct signature *function = &w->signatures[index];
	uint32_t size = index == 0 ? w->size_limit
	                           : 1 + roll(&w->dice, MIN(w->size_limit, MAX_FUNCTION_SIZE));
	int context = BPF_REG_1;

	w->function = function;
	w->may_spoil = function->spoils;
	w->turns = index == 0 ? 1 : 10;
	w->shape = (struct shape){0};
	memcpy(&w->shape.of[BPF_REG_1], function->params, sizeof(function->params));
	if (function->linkage == CALLBACK) {
		context = BPF_REG_3;
		emit(w, BPF_LDX | BPF_MEM | BPF_DW, context, BPF_REG_2,
		     CONTEXT_OFFSET + SCRATCH_SIZE, 0);
	}
	emit(w, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, context, CONTEXT_OFFSET, 0);
	for (int offset = -SCRATCH_SIZE; offset < 0; offset += 8)
		emit(w, BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, offset, (int32_t)some_number(w));
	if (chance(&w->dice, 30) && index == 0)
		write_statement(w, write_ballast_call, 0);
	for (uint32_t inputs = roll(&w->dice, MIN(size, 8)); inputs > 0; inputs--)
		write_statement(w, write_input, 0);
	/* Real programs first count every packet. */
	for (uint32_t counters = index == 0 ? PICK(&w->dice, 0, 0, 1, 3) : 0; counters > 0;
	     counters--)
		write_statement(w, write_counter, 0);
	write_block(w, size);
	if (chance(&w->dice, index == 0 ? 90 : 30))
		write_statement(w, write_report, 0);
	if (chance(&w->dice, 60))
		write_statement(w, write_tail_call, 0);
	write_exit(w);
}

static struct type
some_param(const struct writer *w, struct dice *dice, enum linkage linkage)
{
	uint32_t room = PICK(dice, 4, 8, 16);
	uint32_t choice = roll(dice, 6);

	if (choice <= 2)
		return any_number;
	if (linkage == GLOBAL)
		return memory_of(WRITABLE | OR_NULL, room, 1);
	if (choice == 3)
		return (struct type){.kind = MAP, .sources = w->any_map};
	return memory_of(choice == 4 ? READABLE | OR_NULL : WRITABLE & ~IN_PACKET, room,
	                 choice == 4 ? 1 : 8);
}

static struct signature
some_signature(const struct writer *w, struct dice *dice, uint32_t index)
{
	struct signature signature = {
		.linkage = PICK(dice, STATIC, STATIC, GLOBAL, GLOBAL, CALLBACK),
		.params = {the_context},
		.result = any_number,
		.level = 1 + (index - 1) * MAX_LEVEL / (FIRST_BALLAST - 1),
	};

	signature.spoils = PICK(dice, 0, 0, IN_HASH, IN_HASH | IN_PACKET);
	if (index >= FIRST_BALLAST)
		return (struct signature){.linkage = BALLAST};
	if (signature.linkage == CALLBACK) {
		signature.params[0] = any_number;
		signature.params[1] = memory_of(IN_STACK, SCRATCH_SIZE, 8);
		signature.spoils &= ~IN_PACKET;
		return signature;
	}
	for (uint32_t i = 1, count = roll(dice, XDPB_MAX_ARGS); i <= count; i++)
		signature.params[i] = some_param(w, dice, signature.linkage);
	if (chance(dice, 60) && (w->signatures[0].spoils & BY_TAIL_CALL))
		signature.spoils = w->signatures[0].spoils;
	else if (chance(dice, 30) && signature.linkage == STATIC)
		signature.result = memory_of((READABLE | OR_NULL) & ~IN_STACK, 8, 1);
	return signature;
}

static void
describe(struct xdpb_function *function, const struct signature *signature, uint32_t index)
{
	static const char *const names[SIGNATURES] = {
		"main", "f1", "f2", "f3",       "f4",       "f5",
		"f6",   "f7", "f8", "ballast1", "ballast2", "ballast3",
	};
	static const enum xdpb_param_kind kinds[] = {
		[NUMBER] = XDPB_PARAM_NUMBER,
		[CONTEXT] = XDPB_PARAM_CONTEXT,
		[MEMORY] = XDPB_PARAM_MEMORY,
	};

	function->name = names[index];
	function->global = signature->linkage == GLOBAL;
	for (int i = 0; function->global && i < XDPB_MAX_ARGS; i++) {
		function->params[i].kind = kinds[signature->params[i].kind];
		function->params[i].size = signature->params[i].room;
	}
}

/* Each program favours some statements and lacks others, which reaches more extremes. */
static void
choose_weights(struct writer *w, struct dice *dice)
{
	uint32_t sum = 1;

	for (size_t kind = 0; kind < STATEMENT_KINDS; kind++) {
		sum += statement_kinds[kind].weight * PICK(dice, 0, 1, 1, 1, 1, 4);
		w->weights[kind] = sum;
	}
}

static void
write_program(struct writer *w, uint64_t seed, bool makes_tail_calls)
{
	struct program *program = w->program;
	struct dice dice = {derive(seed, SIGNATURES)};
	uint32_t spoils = IN_PACKET | IN_HASH | (makes_tail_calls ? BY_TAIL_CALL : 0);
	uint32_t starts[SIGNATURES];

	choose_weights(w, &dice);
	w->any_map = ORDINARY_MAPS | (chance(&dice, 15) ? 1 << MAP_COUNTERS : 0);
	w->unwritten = 1 << MAP_CONSTANTS | (chance(&dice, 85) ? SETTINGS_MAPS : 0);
	w->signatures[0] = (struct signature){GLOBAL, {the_context}, any_number, spoils, 0, true};
	for (uint32_t i = 1; i < SIGNATURES; i++)
		w->signatures[i] = some_signature(w, &dice, i);

	program->targets |= (uint64_t)w->is_target << program->function_count;
	for (uint32_t i = 0; i < SIGNATURES; i++) {
		starts[i] = program->length;
		if (!w->signatures[i].used)
			continue;
		begin_statement(w, derive(seed, i), 0);
		(w->signatures[i].linkage == BALLAST ? write_ballast : write_function)(w, i);

		struct xdpb_function *function = &program->functions[program->function_count++];
		*function = (struct xdpb_function){.start = starts[i],
		                                   .length = program->length - starts[i]};
		describe(function, &w->signatures[i], i);
	}
	for (uint32_t at = starts[0]; at < program->length; at++)
		if (insn_names_function(&program->insns[at]))
			program->insns[at].imm = (int32_t)(starts[program->insns[at].imm] - at - 1);
}

void
generate(const struct recipe *recipe, struct program *program, struct statement_list *written)
{
	struct dice dice = {recipe->seed};
	bool makes_tail_calls = chance(&dice, 25);
	bool for_any_kernel = chance(&dice, 75);
	bool first_is_target = chance(&dice, 40) && recipe->size <= MAX_TARGET_SIZE;
	uint32_t count =
		makes_tail_calls ? PICK(&dice, 2, 2, 3, MAX_PROGRAMS) - first_is_target : 1;

	program->length = program->function_count = written->count = 0;
	program->targets = 0;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t target_size = 1 + roll(&dice, MIN(recipe->size, MAX_TARGET_SIZE));
		struct writer w = {
			.recipe = recipe,
			.program = program,
			.written = written,
			.size_limit = i == 0 ? recipe->size : target_size,
			.is_target = makes_tail_calls && (i != 0 || first_is_target),
			.for_any_kernel = for_any_kernel,
		};

		write_program(&w, roll64(&dice), makes_tail_calls);
	}
}
