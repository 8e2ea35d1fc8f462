/* SPDX-License-Identifier: BSD-3-Clause */
/* Statements that use maps as real programs do, since that is what optimisers look for. */
#include "writer.h"

/* Places in the scratch space. */
enum {
	KEY = -SCRATCH_SIZE,
	SECOND_KEY = KEY + 8,
	SUM = KEY + 16,
	WANTED = KEY + 24,
};

static void
put_constant(struct writer *w, int offset, uint32_t size, int32_t number)
{
	emit(w, BPF_ST | BPF_MEM | size_code(size), BPF_REG_10, 0, offset, number);
}

static void
put_register(struct writer *w, int offset, uint32_t size, int reg)
{
	emit(w, BPF_STX | BPF_MEM | size_code(size), BPF_REG_10, reg, offset, 0);
}

/* Now and then it is one too many for the map. */
static void
put_key(struct writer *w, int offset, enum world_map map, uint32_t percent_constant)
{
	const struct xdpb_map_def *def = &world_maps[map];
	uint32_t limit = (def->max_entries < MAX_ENTRIES ? def->max_entries : MAX_ENTRIES) +
	                 chance(&w->dice, 20);

	if (chance(&w->dice, percent_constant))
		put_constant(w, offset, def->key_size, (int32_t)roll(&w->dice, limit));
	else
		put_register(w, offset, def->key_size, bounded_number(w, limit + (limit == 1)));
	w->held = 0;
}

static void
look_up(struct writer *w, enum world_map map)
{
	map_argument(w, BPF_REG_1, map);
	stack_argument(w, BPF_REG_2, KEY);
	call(w, 0, BPF_FUNC_map_lookup_elem,
	     world_map_has_values(map) ? value_in(w, 1U << map) : junk);
}

/* Reads from what r0 points to, into a new register. */
static int
load_field(struct writer *w)
{
	uint32_t size = PICK(&w->dice, 1, 2, 4, 4, 4, 8);
	uint32_t fields = w->shape.of[BPF_REG_0].room / size;
	int reg = take_register(w);

	load_number(w, reg, BPF_REG_0, (int)(size * roll(&w->dice, fields)), size);
	return reg;
}

/* Adds to eight bytes of what r0 points to. */
static void
add_to_field(struct writer *w, int offset, bool adds_one)
{
	int amount = adds_one ? take_register(w) : operand(w, any_number);

	if (adds_one)
		constant_argument(w, amount, 1);
	if (chance(&w->dice, 15)) {
		emit(w, BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_0, amount, offset, BPF_ADD);
	} else {
		int sum = take_register(w);

		load_number(w, sum, BPF_REG_0, offset, 8);
		if (adds_one)
			emit_imm(w, BPF_ADD, sum, 1);
		else
			emit_reg(w, BPF_ADD, sum, amount);
		emit(w, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_0, sum, offset, 0);
		set_type(w, sum, chance(&w->dice, 80) ? junk : any_number);
	}
	w->held = 1U << BPF_REG_0;
}

void
find_setting(struct writer *w, struct label *missing)
{
	enum world_map map = PICK(&w->dice, MAP_GLOBALS, MAP_SETTINGS, MAP_CPU_SETTINGS);

	if (map == MAP_GLOBALS && chance(&w->dice, 80)) {
		struct type type = value_in(w, 1U << map);

		type.sources &= ~OR_NULL;
		emit_wide(w, BPF_REG_0, BPF_PSEUDO_MAP_IDX_VALUE, map);
		set_type(w, BPF_REG_0, type);
		w->held = 1U << BPF_REG_0;
		return;
	}
	put_key(w, KEY, map, 85);
	look_up(w, map);
	check_result(w, missing);
}

/* A field of what r0 points to decides whether a block runs. */
static void
obey_field(struct writer *w, struct label *done)
{
	int field = load_field(w);

	if (chance(&w->dice, 50))
		output_number(w, field);
	if (chance(&w->dice, 80))
		jump(w, BPF_JMP | PICK(&w->dice, BPF_JEQ, BPF_JNE, BPF_JSET, BPF_JGT) | BPF_K,
		     field, 0, (int32_t)roll(&w->dice, 2), done);
	/* In a program that may write settings, the next read must see it. */
	if (!(w->shape.of[BPF_REG_0].sources & IN_CONSTANTS) && chance(&w->dice, 50))
		add_to_field(w, 0, true);
	write_block(w, w->size + 1);
	place_label(w, done, true);
}

void
write_setting(struct writer *w)
{
	struct label done = {0};

	if (!can_call(w))
		return;
	find_setting(w, &done);
	obey_field(w, &done);
}

/* A lookup in a list of exceptions, which has few entries or none. */
void
write_rare_match(struct writer *w)
{
	enum world_map map = PICK(&w->dice, MAP_TINY_HASH, MAP_TINY_HASH, MAP_EMPTY_HASH);
	struct label done = {0};

	if (!can_call(w))
		return;
	put_key(w, KEY, map, 20);
	look_up(w, map);
	check_result(w, &done);
	obey_field(w, &done);
}

static void
find_row(struct writer *w, enum world_map map, int index, struct label *missing)
{
	if (map == MAP_GLOBALS) {
		emit_wide(w, BPF_REG_0, BPF_PSEUDO_MAP_IDX_VALUE, map);
		emit_reg(w, BPF_MOV, BPF_REG_1, index);
		emit_imm(w, BPF_LSH, BPF_REG_1, 3);
		emit_reg(w, BPF_ADD, BPF_REG_0, BPF_REG_1);
		set_type(w, BPF_REG_0, memory_of(IN_CONSTANTS, 8, 8));
	} else {
		put_register(w, KEY, 4, index);
		look_up(w, map);
		check_result(w, missing);
	}
}

/* Goes through a table of rules until one matches. */
void
write_table_loop(struct writer *w)
{
	enum world_map map = PICK(&w->dice, MAP_SETTINGS, MAP_SETTINGS, MAP_CPU_SETTINGS,
	                          MAP_GLOBALS, MAP_TINY_HASH);
	struct label next = {0};
	struct label done = {0};

	if (!can_call(w))
		return;
	put_register(w, WANTED, 8, operand(w, any_number));
	w->held = 0;

	int index = take_saved_register(w);
	constant_argument(w, index, 0);
	for (int reg = BPF_REG_0; reg <= BPF_REG_5; reg++)
		set_type(w, reg, junk);

	uint32_t head = w->program->length;
	find_row(w, map, index, chance(&w->dice, 50) ? &next : &done);
	load_number(w, BPF_REG_1, BPF_REG_0, 0, 4);
	if (chance(&w->dice, 50))
		jump(w, BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_1, 0, 0, &next);
	load_number(w, BPF_REG_2, BPF_REG_10, SUM, 8);
	emit_imm(w, BPF_MUL, BPF_REG_2, 3);
	emit_reg(w, BPF_ADD, BPF_REG_2, BPF_REG_1);
	put_register(w, SUM, 8, BPF_REG_2);
	load_number(w, BPF_REG_1, BPF_REG_0, 4, PICK(&w->dice, 1, 4));
	load_number(w, BPF_REG_2, BPF_REG_10, WANTED, PICK(&w->dice, 1, 4));
	jump(w, BPF_JMP | PICK(&w->dice, BPF_JEQ, BPF_JEQ, BPF_JGT, BPF_JSET) | BPF_X, BPF_REG_1,
	     BPF_REG_2, 0, &done);
	place_label(w, &next, true);
	emit_imm(w, BPF_ADD, index, 1);
	emit(w, BPF_JMP | BPF_JLT | BPF_K, index, 0, (int)head - (int)w->program->length - 1,
	     1 + (int32_t)roll(&w->dice, CONSTANTS_SIZE / 8));
	place_label(w, &done, true);
	load_number(w, BPF_REG_1, BPF_REG_10, SUM, 8);
	emit_reg(w, BPF_ADD, BPF_REG_1, index);
	output_number(w, BPF_REG_1);
}

/* Packets and bytes. */
void
write_counter(struct writer *w)
{
	enum world_map map = chance(&w->dice, 80) ? MAP_COUNTERS : MAP_PER_CPU;
	struct label done = {0};

	if (!can_call(w))
		return;
	put_key(w, KEY, map, 70);
	look_up(w, map);
	check_result(w, &done);
	add_to_field(w, 0, true);
	if (chance(&w->dice, 60))
		add_to_field(w, 8, false);
	if (chance(&w->dice, 10))
		output_number(w, load_field(w));
	set_type(w, BPF_REG_0, junk);
	place_label(w, &done, true);
}

static void
change_entry(struct writer *w, enum world_map map, bool deletes)
{
	if (!deletes) {
		argument(w, BPF_REG_3, memory_of(READABLE, world_maps[map].value_size, 1));
		constant_argument(w, BPF_REG_4,
		                  PICK(&w->dice, BPF_ANY, BPF_ANY, BPF_NOEXIST, BPF_EXIST));
	}
	map_argument(w, BPF_REG_1, map);
	stack_argument(w, BPF_REG_2, KEY);
	call(w, 0, deletes ? BPF_FUNC_map_delete_elem : BPF_FUNC_map_update_elem, any_number);
	spoil(w, IN_HASH);
	if (chance(&w->dice, 50))
		output_number(w, BPF_REG_0);
}

/*
 * Counts in the key's entry, or makes one. The key stays valid if the lowest bit of its byte at
 * `flippable` changes, as it sometimes does between the two calls.
 */
static void
find_or_insert(struct writer *w, enum world_map map, int flippable)
{
	bool may_change = (w->may_spoil & IN_HASH) != 0;
	struct label missing = {0};
	struct label done = {0};

	look_up(w, map);
	check_result(w, &missing);
	output_number(w, load_field(w));
	if (chance(&w->dice, 50))
		add_to_field(w, 0, true);
	if (chance(&w->dice, 25) && may_change)
		change_entry(w, map, true);
	jump_always(w, &done);

	place_label(w, &missing, false);
	w->held = 0;
	if (chance(&w->dice, 15)) {
		load_number(w, BPF_REG_1, BPF_REG_10, KEY + flippable, 1);
		emit_imm(w, BPF_XOR, BPF_REG_1, 1);
		put_register(w, KEY + flippable, 1, BPF_REG_1);
	}
	if (chance(&w->dice, 85) && may_change)
		change_entry(w, map, false);
	if (chance(&w->dice, 25)) {
		look_up(w, map);
		check_result(w, &done);
		add_to_field(w, 8, true);
	}
	place_label(w, &done, true);
}

void
write_lookup_and_insert(struct writer *w)
{
	if (!can_call(w))
		return;
	put_key(w, KEY, MAP_SMALL_HASH, 15);
	find_or_insert(w, MAP_SMALL_HASH, 0);
}

/* Stores a word of a flow, with `bit` added to it. It may take several stores. */
static void
put_part(struct writer *w, int offset, uint32_t size, uint32_t number, int bit)
{
	uint32_t piece = chance(&w->dice, 75) ? size : size / 2;
	uint32_t held = w->held;
	int reg = take_register(w);

	constant_argument(w, reg, (int32_t)number);
	emit_reg(w, BPF_ADD, reg, bit);
	for (uint32_t done = 0; done < size; done += piece) {
		if (done != 0)
			emit_imm(w, BPF_RSH, reg, 8 * (int32_t)piece);
		put_register(w, offset + (int)done, piece, reg);
	}
	w->held = held;
}

static void
put_flow(struct writer *w, bool wide, bool is_cleared)
{
	struct flow flow = world_flow(wide, false, false);
	int bit = bounded_number(w, 2);

	for (int i = 0; i < 4; i++) {
		if (flow.address[i] != 0)
			put_part(w, KEY + 4 * i, 4, flow.address[i], bit);
		else if (!is_cleared)
			put_constant(w, KEY + 4 * i, 4, 0);
	}
	w->held = 0;
	put_part(w, KEY + (int)offsetof(struct flow, port), 2, flow.port, bounded_number(w, 2));
	put_constant(w, KEY + (int)offsetof(struct flow, protocol), is_cleared ? 1 : 2,
	             flow.protocol);
	w->held = 0;
}

/* The key is built on two or three paths, as for IPv4 and IPv6, which join before the lookup. */
void
write_flow_lookup(struct writer *w)
{
	bool is_cleared = chance(&w->dice, 70);
	bool wide = chance(&w->dice, 50);
	struct label built = {0};

	if (!can_call(w))
		return;
	for (int at = 0; is_cleared && at < (int)sizeof(union key); at += 8)
		put_constant(w, KEY + at, 8, 0);
	for (uint32_t others = PICK(&w->dice, 1, 1, 2); others > 0; others--, wide = !wide) {
		struct label other = {0};

		jump_maybe(w, &other);
		put_flow(w, wide, is_cleared);
		jump_always(w, &built);
		place_label(w, &other, false);
	}
	put_flow(w, wide, is_cleared);
	place_label(w, &built, true);
	find_or_insert(w, MAP_FLOWS, offsetof(struct flow, port));
}

void
write_inner_map(struct writer *w)
{
	enum world_map outer =
		PICK(&w->dice, MAP_ARRAY_OF_ARRAYS, MAP_ARRAY_OF_HASHES, MAP_HASH_OF_ARRAYS);
	uint32_t inner = world_inner_maps(outer);
	struct label done = {0};

	if (!can_call(w))
		return;
	put_key(w, SECOND_KEY, __builtin_ctz(inner), 30);
	put_key(w, KEY, outer, 50);
	look_up(w, outer);
	check_result(w, chance(&w->dice, 50) ? &done : some_exit(w));
	set_type(w, BPF_REG_0, (struct type){.kind = MAP, .sources = inner});
	copy_place(w, take_saved_register(w), BPF_REG_0);
	copy_place(w, BPF_REG_1, BPF_REG_0);
	stack_argument(w, BPF_REG_2, SECOND_KEY);
	call(w, 0, BPF_FUNC_map_lookup_elem, value_in(w, inner));
	check_result(w, &done);
	output_number(w, load_field(w));
	if (chance(&w->dice, 50))
		add_to_field(w, 0, true);
	/* These are likely to take the same inner map. */
	if (chance(&w->dice, 50))
		write_statement(w, chance(&w->dice, 60) ? write_map_change : write_lookup, 0);
	place_label(w, &done, true);
}
