/* SPDX-License-Identifier: BSD-3-Clause */
/* Statements that compute, load and store. */
#include <sys/param.h>

#include "writer.h"

static int
some_class(struct writer *w)
{
	return PICK(&w->dice, BPF_ALU, BPF_ALU64);
}

static void
write_unary(struct writer *w, int reg)
{
	switch (roll(&w->dice, 4)) {
	case 0:
		emit(w, some_class(w) | BPF_NEG, reg, 0, 0, 0);
		break;
	case 1:
		emit_imm(w, BPF_LSH, reg, 32);
		emit_imm(w, PICK(&w->dice, BPF_RSH, BPF_ARSH), reg, 32);
		break;
	default: {
		int code = PICK(&w->dice, BPF_ALU | BPF_TO_LE, BPF_ALU | BPF_TO_BE, BPF_ALU64);

		emit(w, code | BPF_END, reg, 0, 0, PICK(&w->dice, 16, 32, 64));
	}
	}
}

void
write_alu(struct writer *w)
{
	int class = some_class(w);
	int op = PICK(&w->dice, BINARY_OPERATIONS, BPF_ADD, BPF_ADD, BPF_SUB, BPF_XOR);
	bool divides = op == BPF_DIV || op == BPF_MOD;
	int is_signed = chance(&w->dice, 50) && divides;
	int32_t imm = (int32_t)some_number(w);
	uint32_t form = roll(&w->dice, 7);
	int reg = changeable(w, any_number);

	if (op == BPF_LSH || op == BPF_RSH || op == BPF_ARSH)
		imm &= class == BPF_ALU ? 31 : 63;
	if (form == 0)
		write_unary(w, reg);
	else if (form <= 3 || (divides && imm == 0))
		emit(w, class | op | BPF_X, reg, operand(w, any_number), is_signed, 0);
	else
		emit(w, class | op | BPF_K, reg, 0, is_signed, imm);
	set_type(w, reg, any_number);
}

void
create_any(struct writer *w, int reg)
{
	switch (roll(&w->dice, 8)) {
	case 0:
		produce(w, reg, any_number);
		break;
	case 1:
		create(w, reg, (struct type){.kind = NUMBER, .room = PICK(&w->dice, 1, 1, 8)});
		break;
	case 2:
		create(w, reg, the_context);
		break;
	case 3:
		create(w, reg, (struct type){.kind = MAP, .sources = w->any_map});
		break;
	default:
		produce(w, reg, memory_of(READABLE | OR_NULL, 1, 1));
	}
}

void
write_move(struct writer *w)
{
	int class = some_class(w);
	int width =
		class == BPF_ALU ? PICK(&w->dice, 0, 0, 8, 16) : PICK(&w->dice, 0, 0, 8, 16, 32);
	int reg = take_register(w);

	if (chance(&w->dice, 50)) {
		create_any(w, reg);
		return;
	}
	emit(w, class | BPF_MOV | BPF_X, reg, operand(w, any_number), width, 0);
	set_type(w, reg, any_number);
}

void
load_member(struct writer *w, int reg, int offset)
{
	int context = find_place(w, ALL_REGISTERS, the_context);

	if (context < 0) {
		context = reg;
		create(w, reg, the_context);
	}
	emit(w, BPF_LDX | BPF_MEM | BPF_W, reg, context, offset, 0);
	set_type(w, reg, junk);
}

void
load_packet_start(struct writer *w, int reg)
{
	load_member(w, reg, offsetof(struct xdp_md, data));
}

static void
check_room(struct writer *w, int pointer, uint32_t room, int end_member, struct label *label)
{
	uint32_t held = w->held;
	int probe = take_register(w);
	int end = take_register(w);
	bool strict = chance(&w->dice, 30) && room > 1;
	bool mirrored = chance(&w->dice, 50);
	int left = mirrored ? end : probe;
	int right = mirrored ? probe : end;
	static const int fails[2][2] = {{BPF_JGT, BPF_JLT}, {BPF_JGE, BPF_JLE}};
	static const int passes[2][2] = {{BPF_JLE, BPF_JGE}, {BPF_JLT, BPF_JGT}};

	load_member(w, end, end_member);
	emit_reg(w, BPF_MOV, probe, pointer);
	emit_imm(w, BPF_ADD, probe, (int32_t)room);
	set_type(w, probe, junk);
	if (chance(&w->dice, 70)) {
		jump(w, BPF_JMP | fails[strict][mirrored] | BPF_X, left, right, 0, label);
	} else {
		emit(w, BPF_JMP | passes[strict][mirrored] | BPF_X, left, right, 1, 0);
		jump(w, BPF_JMP | BPF_JA, 0, 0, 0, label);
	}
	set_type(w, pointer, memory_of(IN_PACKET, room, 1));
	w->held = held;
}

void
check_length(struct writer *w, int pointer, uint32_t room, struct label *label)
{
	check_room(w, pointer, room, offsetof(struct xdp_md, data_end), label);
}

void
check_metadata_length(struct writer *w, int pointer, uint32_t room, struct label *label)
{
	check_room(w, pointer, room, offsetof(struct xdp_md, data), label);
}

void
write_packet_pointer(struct writer *w)
{
	int pointer = take_register(w);

	load_packet_start(w, pointer);
	if (chance(&w->dice, 30))
		emit_imm(w, BPF_ADD, pointer, (int32_t)roll(&w->dice, 16));
	if (chance(&w->dice, 30))
		emit_reg(w, BPF_ADD, pointer, bounded_number(w, PICK(&w->dice, 4, 16, 61)));
	check_length(w, pointer, PICK(&w->dice, 1, 2, 8, 8, 14, 15, 16, 24, 32, 34), some_exit(w));
}

void
load_number(struct writer *w, int reg, int pointer, int offset, uint32_t size)
{
	bool is_signed = chance(&w->dice, 30) && size < 8;

	emit(w, BPF_LDX | (is_signed ? MODE_SIGNED : BPF_MEM) | size_code(size), reg, pointer,
	     offset, 0);
	set_type(w, reg, any_number);
}

void
write_input(struct writer *w)
{
	int reg = take_register(w);
	uint32_t choice = roll(&w->dice, 8);

	if (choice == 0) {
		load_member(w, reg,
		            PICK(&w->dice, offsetof(struct xdp_md, ingress_ifindex),
		                 offsetof(struct xdp_md, rx_queue_index)));
	} else if (choice == 1) {
		int start = take_register(w);

		load_packet_start(w, start);
		load_member(w, reg, offsetof(struct xdp_md, data_end));
		emit_reg(w, BPF_SUB, reg, start);
	} else {
		uint32_t word = roll(&w->dice, 3);
		struct label done = {0};

		load_packet_start(w, reg);
		check_length(w, reg, 8 * word + 8, &done);
		load_number(w, reg, reg, 8 * (int)word, PICK(&w->dice, 1, 2, 4, 8, 8, 8));
		emit(w, BPF_JMP | BPF_JA, 0, 0, 1, 0);
		place_label(w, &done, false);
		emit_imm(w, BPF_MOV, reg, (int32_t)some_number(w));
	}
	set_type(w, reg, any_number);
}

/* It adds, so that no packet's and no turn's result is lost. */
void
output_number(struct writer *w, int reg)
{
	int offset = INPUT_SIZE + 8 * (int)roll(&w->dice, (DATA_SIZE - INPUT_SIZE) / 8);
	uint32_t held = w->held;

	w->held |= 1U << reg;

	int pointer = take_register(w);
	emit_wide(w, pointer, BPF_PSEUDO_MAP_IDX_VALUE, MAP_DATA);
	emit(w, BPF_STX | BPF_ATOMIC | BPF_DW, pointer, reg, offset, BPF_ADD);
	set_type(w, pointer, memory_of(IN_ARRAY, DATA_SIZE, 8));
	w->held = held;
}

void
write_output(struct writer *w)
{
	output_number(w, operand(w, any_number));
}

static void
rule_out_null(struct writer *w, int pointer)
{
	struct type type = w->shape.of[pointer];
	int tested = pointer;

	if (!(type.sources & OR_NULL))
		return;
	if (chance(&w->dice, 25)) {
		tested = take_register(w);
		copy_place(w, tested, pointer);
	}
	jump(w, BPF_JMP | BPF_JEQ | BPF_K, tested, 0, 0, some_exit(w));
	type.sources &= ~OR_NULL;
	set_type(w, pointer, type);
}

void
write_null_test(struct writer *w)
{
	rule_out_null(w, operand(w, memory_of(READABLE | OR_NULL, 1, 1)));
}

static struct address
some_address(struct writer *w, uint32_t sources, uint32_t size, bool aligned)
{
	if (chance(&w->dice, 15))
		return (struct address){
			BPF_REG_10, -(int)size * (int)(1 + roll(&w->dice, SCRATCH_SIZE / size))};

	/* The kernel wants every access to the stack aligned. */
	aligned |= chance(&w->dice, 50) || size == 1;
	int reg = operand(w, aligned ? memory_of(sources | OR_NULL, size, size)
	                             : memory_of((sources | OR_NULL) & ~IN_STACK, size, 1));
	rule_out_null(w, reg);

	int step = aligned ? (int)size : 1;
	int first = -((int)w->shape.of[reg].below / step);
	int last = (int)(w->shape.of[reg].room - size) / step;
	int any = first + (int)roll(&w->dice, last - first + 1);
	return (struct address){reg, step * (int)PICK(&w->dice, first, 0, any, any, last, last)};
}

void
write_load(struct writer *w)
{
	uint32_t size = PICK(&w->dice, 1, 2, 4, 8);
	struct address address = some_address(w, READABLE, size, false);

	w->held = 0;
	load_number(w, take_register(w), address.reg, address.offset, size);
}

void
store_number(struct writer *w, struct address address, uint32_t size)
{
	if (chance(&w->dice, 25))
		emit(w, BPF_ST | BPF_MEM | size_code(size), address.reg, 0, address.offset,
		     (int32_t)some_number(w));
	else
		emit(w, BPF_STX | BPF_MEM | size_code(size), address.reg, operand(w, any_number),
		     address.offset, 0);
}

void
write_store(struct writer *w)
{
	uint32_t size = PICK(&w->dice, 1, 2, 4, 8);

	store_number(w, some_address(w, WRITABLE, size, false), size);
}

void
write_atomic(struct writer *w)
{
	int32_t op = PICK(&w->dice, BPF_ADD, BPF_AND, BPF_OR, BPF_XOR, BPF_XCHG, BPF_CMPXCHG,
	                  LOAD_ACQUIRE, STORE_RELEASE);
	bool is_plain = op == LOAD_ACQUIRE || op == STORE_RELEASE;
	uint32_t size = is_plain ? PICK(&w->dice, 1, 2, 4, 8) : PICK(&w->dice, 4, 8);
	int code = BPF_STX | BPF_ATOMIC | size_code(size);

	if (op == BPF_CMPXCHG && (w->pinned & 1))
		return;
	if (op == BPF_CMPXCHG) {
		w->held = 1;
		produce(w, BPF_REG_0, any_number);
	}

	struct address address = some_address(w, WRITABLE & ~IN_PACKET, size, true);
	int reg = changeable(w, any_number);
	if (op == BPF_CMPXCHG && chance(&w->dice, 50))
		load_number(w, BPF_REG_0, address.reg, address.offset, size);
	if (op == LOAD_ACQUIRE)
		emit(w, code, reg, address.reg, address.offset, op);
	else
		emit(w, code, address.reg, reg, address.offset,
		     !is_plain && chance(&w->dice, 50) ? op | BPF_FETCH : op);
	set_type(w, op == BPF_CMPXCHG ? BPF_REG_0 : reg, any_number);
}

/* Part of a slot that holds a number. */
static struct address
part_of(struct writer *w, int slot, uint32_t size)
{
	int part = chance(&w->dice, 60) ? 0 : (int)roll(&w->dice, 8 / size);

	return (struct address){BPF_REG_10, slot_offset(slot) + part * (int)size};
}

void
write_spill(struct writer *w)
{
	int slot = find_place(w, ALL_PLACES & ~ALL_REGISTERS & ~w->pinned, junk);
	int reg = (int)roll(&w->dice, REGISTERS);
	uint32_t size = PICK(&w->dice, 1, 2, 4, 4, 8, 8, 8);

	if (size < 8 && w->shape.of[slot].kind == NUMBER) {
		store_number(w, part_of(w, slot, size), size);
		set_type(w, slot, any_number);
	} else {
		copy_place(w, slot, w->shape.of[reg].kind != JUNK ? reg : operand(w, any_number));
	}
}

void
write_fill(struct writer *w)
{
	int slot = REGISTERS + (int)roll(&w->dice, SLOTS);
	uint32_t size = PICK(&w->dice, 1, 2, 4, 4, 8, 8, 8);
	int reg = take_register(w);

	if (size < 8 && w->shape.of[slot].kind == NUMBER)
		load_number(w, reg, BPF_REG_10, part_of(w, slot, size).offset, size);
	else if (w->shape.of[slot].kind != JUNK)
		copy_place(w, reg, slot);
}

/* Spills to, and fills from, one of two slots: which, shows only as the program runs. */
void
write_either_slot(struct writer *w)
{
	uint32_t free_slots = ALL_PLACES & ~ALL_REGISTERS & ~w->pinned;
	int first = find_place(w, free_slots, junk);
	int second = find_place(w, free_slots & ~(1U << first), junk);
	int condition = operand(w, any_number);
	int pointer = take_register(w);
	int reg = take_register(w);
	struct type wanted =
		chance(&w->dice, 25) ? any_number : memory_of(READABLE | OR_NULL, 8, 1);
	const int slots[] = {first, second};

	for (int i = 0; i < 2; i++) {
		if (!fits(w->shape.of[slots[i]], wanted)) {
			produce(w, reg, wanted);
			copy_place(w, slots[i], reg);
		}
	}
	produce(w, reg, wanted);
	emit_reg(w, BPF_MOV, pointer, BPF_REG_10);
	emit_imm(w, BPF_ADD, pointer, slot_offset(first));
	emit(w, BPF_JMP | BPF_JSET | BPF_K, condition, 0, 1, 1 << roll(&w->dice, 4));
	emit_imm(w, BPF_ADD, pointer, slot_offset(second) - slot_offset(first));
	set_type(w, pointer, junk);
	if (chance(&w->dice, 50)) {
		emit(w, BPF_STX | BPF_MEM | BPF_DW, pointer, reg, 0, 0);
		for (int i = 0; i < 2; i++)
			set_type(w, slots[i], join_types(w->shape.of[slots[i]], w->shape.of[reg]));
	}
	emit(w, BPF_LDX | BPF_MEM | BPF_DW, reg, pointer, 0, 0);
	set_type(w, reg, join_types(w->shape.of[first], w->shape.of[second]));
}

/* Sets `reg` to 0 unless the condition holds of `tested`. */
static void
clear_unless(struct writer *w, int code, int tested, int32_t bound, int reg)
{
	emit(w, code | BPF_K, tested, 0, 1, bound);
	emit_imm(w, BPF_MOV, reg, 0);
}

int
bounded_number(struct writer *w, uint32_t limit)
{
	int32_t last = (int32_t)limit - 1;
	uint32_t method = roll(&w->dice, 7);
	int reg = changeable(w, any_number);
	int copy = reg;

	if (method >= 2 && chance(&w->dice, 50))
		emit_imm(w, BPF_AND, reg, (int32_t)(4U << (31 - __builtin_clz(limit))) - 1);
	switch (method) {
	case 0:
		emit(w, some_class(w) | BPF_AND | BPF_K, reg, 0, 0, last);
		break;
	case 1:
		emit_imm(w, BPF_RSH, reg, 32);
		emit_imm(w, BPF_MUL, reg, (int32_t)limit);
		emit_imm(w, BPF_RSH, reg, 32);
		break;
	case 2:
		clear_unless(w, BPF_JMP | BPF_JSGE, reg, 0, reg);
		clear_unless(w, BPF_JMP | BPF_JSLE, reg, last, reg);
		break;
	case 3:
		clear_unless(w, BPF_JMP32 | BPF_JLE, reg, last, reg);
		emit(w, BPF_ALU | BPF_MOV | BPF_X, reg, reg, 0, 0);
		break;
	case 4:
		copy = take_register(w);
		emit_reg(w, BPF_MOV, copy, reg);
		set_type(w, copy, any_number);
		w->held &= ~(1U << copy);
		/* fallthrough */
	default:
		clear_unless(w, BPF_JMP | BPF_JLT, copy, last + 1, reg);
	}
	set_type(w, reg, (struct type){.kind = NUMBER, .room = limit});
	return reg;
}

void
write_index(struct writer *w)
{
	bounded_number(w, PICK(&w->dice, 2, 3, 4, 5, 8, 12));
}

static void
advance_by_constant(struct writer *w)
{
	int reg = changeable(w, memory_of(READABLE, 1, 1));
	struct type type = w->shape.of[reg];
	int32_t distance = (int32_t)roll(&w->dice, type.below + type.room) - (int32_t)type.below;

	if (chance(&w->dice, 70))
		distance = distance / 8 * 8;
	/* The kernel does not subtract from stack pointers. */
	if (chance(&w->dice, 30) && !(type.sources & IN_STACK))
		emit_imm(w, BPF_SUB, reg, -distance);
	else
		emit_imm(w, BPF_ADD, reg, distance);
	type.room -= distance;
	type.below += distance;
	type.align = 1U << __builtin_ctz(type.align | distance);
	set_type(w, reg, type);
}

void
write_advance(struct writer *w)
{
	if (chance(&w->dice, 30)) {
		advance_by_constant(w);
		return;
	}

	uint32_t unit = PICK(&w->dice, 1, 1, 2, 4, 8);
	int reg = changeable(w, memory_of(READABLE & ~IN_PACKET, 2 * unit, unit));
	struct type type = w->shape.of[reg];
	struct type wanted = {.kind = NUMBER, .room = type.room / unit};
	int index = find_place(w, ALL_PLACES, wanted);

	if (chance(&w->dice, 50) && index >= 0) {
		int known = index;

		index = take_register(w);
		copy_place(w, index, known);
	} else {
		index = bounded_number(w, wanted.room);
	}
	type.room -= (w->shape.of[index].room - 1) * unit;
	type.align = unit;
	if (unit > 1)
		emit_imm(w, BPF_LSH, index, __builtin_ctz(unit));
	set_type(w, index, any_number);

	int sum = chance(&w->dice, 30) ? index : reg;
	emit_reg(w, BPF_ADD, sum, sum == reg ? index : reg);
	set_type(w, sum, type);

	struct address last = {sum, (int)((type.room - unit) / unit * unit)};
	if (chance(&w->dice, 35) && !(type.sources & IN_CONSTANTS))
		store_number(w, last, unit);
	else if (chance(&w->dice, 50))
		load_number(w, take_register(w), sum, last.offset, unit);
}
