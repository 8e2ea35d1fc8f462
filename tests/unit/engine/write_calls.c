/* SPDX-License-Identifier: BSD-3-Clause */
/* Statements that call helpers and functions. */
#include <sys/param.h>

#include "writer.h"

enum {
	GET_NO_KEYS = 1 << MAP_LARGE_HASH | 1 << MAP_EMPTY_HASH,
	HASH_MAPS = GET_NO_KEYS | 1 << MAP_SMALL_HASH | 1 << MAP_TINY_HASH | 1 << MAP_INNER_HASH,
	SECTIONS = 1 << MAP_DATA | 1 << MAP_CONSTANTS | 1 << MAP_GLOBALS,
	MAX_CALL_TURNS = 30,
};

bool
can_call(const struct writer *w)
{
	return (w->pinned & CALL_CLOBBERED) == 0;
}

void
argument(struct writer *w, int reg, struct type type)
{
	w->held |= 1U << reg;
	produce(w, reg, type);
}

void
constant_argument(struct writer *w, int reg, int32_t number)
{
	w->held |= 1U << reg;
	emit_imm(w, BPF_MOV, reg, number);
	set_type(w, reg, any_number);
}

void
small_argument(struct writer *w, int reg, uint32_t limit)
{
	uint32_t held = w->held;

	if (chance(&w->dice, 50))
		produce(w, reg, (struct type){.kind = NUMBER, .room = limit});
	else
		copy_place(w, reg, bounded_number(w, limit));
	w->held = held | 1U << reg;
}

void
map_argument(struct writer *w, int reg, enum world_map map)
{
	w->held |= 1U << reg;
	emit_wide(w, reg, BPF_PSEUDO_MAP_IDX, map);
	set_type(w, reg, junk);
}

void
stack_argument(struct writer *w, int reg, int offset)
{
	w->held |= 1U << reg;
	emit_reg(w, BPF_MOV, reg, BPF_REG_10);
	emit_imm(w, BPF_ADD, reg, offset);
	set_type(w, reg, junk);
}

void
call(struct writer *w, int kind, int32_t id, struct type result)
{
	emit(w, CALL, 0, kind, 0, id);
	for (int reg = BPF_REG_1; reg <= BPF_REG_5; reg++)
		set_type(w, reg, junk);
	set_type(w, BPF_REG_0, result);
	w->held = 0;
}

struct type
value_in(const struct writer *w, uint32_t maps)
{
	struct type value = memory_of(OR_NULL, DATA_SIZE, 8);

	for (int map = 0; map < MAP_COUNT; map++) {
		if ((maps >> map & 1) == 0)
			continue;
		value.room = MIN(value.room, world_maps[map].value_size);
		value.sources |= world_map_is_hash(map) ? IN_HASH : IN_ARRAY;
	}
	value.sources |= (maps & w->unwritten) != 0 ? IN_CONSTANTS : 0;
	return value;
}

void
check_result(struct writer *w, struct label *label)
{
	struct type type = w->shape.of[BPF_REG_0];

	jump(w, BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 0, label);
	if (type.kind == MEMORY)
		type.sources &= ~OR_NULL;
	set_type(w, BPF_REG_0, type);
	w->held |= 1U << BPF_REG_0;
}

/* Sets r1 and r2, and returns the maps that r1 may be. */
static uint32_t
map_and_key(struct writer *w, uint32_t maps)
{
	struct type wanted = {.kind = MAP, .sources = maps};

	if (chance(&w->dice, 25)) {
		argument(w, BPF_REG_2, memory_of(READABLE, 8, 1));
	} else {
		int offset = -8 * (int)(1 + roll(&w->dice, SCRATCH_SIZE / 8));

		small_argument(w, BPF_REG_2, PICK(&w->dice, 3, 4, 5, 10));
		emit(w, BPF_STX | BPF_MEM | PICK(&w->dice, BPF_W, BPF_DW, BPF_DW), BPF_REG_10,
		     BPF_REG_2, offset, 0);
		stack_argument(w, BPF_REG_2, offset);
	}
	argument(w, BPF_REG_1, wanted);
	if (chance(&w->dice, 20)) {
		struct label chosen = {0};

		jump(w, BPF_JMP | BPF_JSET | BPF_K, operand(w, any_number), 0, 1, &chosen);
		create(w, BPF_REG_1, wanted);
		place_label(w, &chosen, true);
	}
	return w->shape.of[BPF_REG_1].sources;
}

void
write_lookup(struct writer *w)
{
	if (!can_call(w))
		return;

	uint32_t maps = map_and_key(w, chance(&w->dice, 25) ? 1 << MAP_LARGE_HASH : w->any_map);

	call(w, 0, BPF_FUNC_map_lookup_elem, value_in(w, maps));
	if (chance(&w->dice, 50))
		copy_place(w, take_register(w), BPF_REG_0);
}

void
write_map_change(struct writer *w)
{
	if (!can_call(w))
		return;

	uint32_t maps = map_and_key(w, w->any_map & ~w->unwritten & ~SECTIONS &
	                                       ~((w->may_spoil & IN_HASH) ? 0 : HASH_MAPS));
	if (chance(&w->dice, 30)) {
		call(w, 0, BPF_FUNC_map_delete_elem, any_number);
	} else {
		int32_t flags = PICK(&w->dice, BPF_ANY, BPF_ANY, BPF_NOEXIST, BPF_EXIST);

		argument(w, BPF_REG_3, memory_of(READABLE, SCRATCH_SIZE, 1));
		constant_argument(w, BPF_REG_4, (maps & GET_NO_KEYS) != 0 ? BPF_EXIST : flags);
		call(w, 0, BPF_FUNC_map_update_elem, any_number);
	}
	spoil(w, (maps & HASH_MAPS) ? IN_HASH : 0);
}

static void
copy_bytes(struct writer *w, bool loads)
{
	small_argument(w, BPF_REG_2, PICK(&w->dice, 8, 40));
	argument(w, BPF_REG_3, memory_of((loads ? WRITABLE : READABLE) & ~IN_PACKET, 1, 1));

	uint32_t room = MIN(w->shape.of[BPF_REG_3].room, SCRATCH_SIZE);
	if (chance(&w->dice, 30)) {
		constant_argument(w, BPF_REG_4, (int32_t)room);
	} else {
		small_argument(w, BPF_REG_4, room);
		emit_imm(w, BPF_ADD, BPF_REG_4, 1);
	}
	call(w, 0, loads ? BPF_FUNC_xdp_load_bytes : BPF_FUNC_xdp_store_bytes, any_number);
}

void
write_packet_helper(struct writer *w)
{
	uint32_t choice = roll(&w->dice, 6);

	if (!can_call(w))
		return;
	argument(w, BPF_REG_1, the_context);
	if (choice <= 2) {
		copy_bytes(w, choice <= 1);
	} else if (choice == 3 || !(w->may_spoil & IN_PACKET)) {
		call(w, 0, BPF_FUNC_xdp_get_buff_len, any_number);
	} else {
		if (chance(&w->dice, 20))
			argument(w, BPF_REG_2, any_number);
		else
			constant_argument(w, BPF_REG_2, (int32_t)roll(&w->dice, 41) - 20);
		call(w, 0, choice == 4 ? BPF_FUNC_xdp_adjust_head : BPF_FUNC_xdp_adjust_tail,
		     any_number);
		spoil(w, IN_PACKET);
	}
}

void
write_checksum(struct writer *w)
{
	if (!can_call(w))
		return;
	for (int reg = BPF_REG_1; reg <= BPF_REG_3; reg += 2) {
		argument(w, reg, memory_of(READABLE, 4, 1));
		constant_argument(w, reg + 1,
		                  (int32_t)MIN(w->shape.of[reg].room, SCRATCH_SIZE) / 4 * 4);
	}
	argument(w, BPF_REG_5, any_number);
	call(w, 0, BPF_FUNC_csum_diff, any_number);
}

/* The index may be past the array's end, and its slot empty. */
void
write_tail_call(struct writer *w)
{
	uint32_t slots = world_maps[MAP_PROGRAMS].max_entries;

	if (!can_call(w) || !(w->may_spoil & BY_TAIL_CALL) || !(w->may_spoil & IN_PACKET))
		return;
	if (chance(&w->dice, 50))
		constant_argument(w, BPF_REG_3, (int32_t)roll(&w->dice, slots + 1));
	else
		small_argument(w, BPF_REG_3, PICK(&w->dice, slots, slots, slots + 2));
	argument(w, BPF_REG_1, the_context);
	map_argument(w, BPF_REG_2, MAP_PROGRAMS);
	call(w, 0, BPF_FUNC_tail_call, junk);
	spoil(w, IN_PACKET);
}

/* Until the functions are laid out, instructions name them by their index. */
void
write_call(struct writer *w)
{
	uint32_t index = 1 + roll(&w->dice, SIGNATURES - 1);
	struct signature *callee = &w->signatures[index];

	if (!can_call(w) || w->turns > MAX_CALL_TURNS || callee->linkage == BALLAST ||
	    callee->level <= w->function->level || (callee->spoils & ~w->may_spoil) != 0)
		return;
	callee->used = true;
	if (callee->linkage == CALLBACK) {
		small_argument(w, BPF_REG_1, 5);
		emit_wide(w, BPF_REG_2, BPF_PSEUDO_FUNC, index);
		emit_reg(w, BPF_MOV, BPF_REG_3, BPF_REG_10);
		emit_imm(w, BPF_ADD, BPF_REG_3, -SCRATCH_SIZE);
		emit_imm(w, BPF_MOV, BPF_REG_4, 0);
		call(w, 0, BPF_FUNC_loop, any_number);
		spoil(w, callee->spoils);
		return;
	}
	for (int i = 0; i < XDPB_MAX_ARGS; i++)
		argument(w, BPF_REG_1 + i, callee->params[i]);
	spoil(w, callee->spoils);
	call(w, BPF_PSEUDO_CALL, (int32_t)index, callee->result);
}
