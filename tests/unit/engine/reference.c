/* SPDX-License-Identifier: BSD-3-Clause */
#include <string.h>

#include "arithmetic.h"
#include "claims.h"
#include "machine.h"

enum {
	/* Addresses this near their object do not wrap around, and are not NULL. */
	NEAR = 1 << 16
};

static const struct word vague = {.kind = WORD_VAGUE};

void
machine_stop(struct machine *machine, enum ending ending, const char *reason)
{
	machine->stop.ending = ending;
	machine->stop.reason = reason;
	longjmp(machine->on_stop, 1);
}

void
machine_misuse(struct machine *machine, const char *reason)
{
	machine->stop.is_misuse = true;
	machine_stop(machine, ENDS_IN_VIOLATION, reason);
}

uint64_t
machine_number(struct machine *machine, struct word word)
{
	if (word.kind != WORD_NUMBER)
		machine_stop(machine, ENDS_UNDEFINED,
		             "a result depends on an address or on unwritten bits");
	return word.bits;
}

void
machine_expect(struct machine *machine, struct word word, enum word_kind kind)
{
	if (word.kind == WORD_VAGUE)
		machine_stop(machine, ENDS_UNDEFINED, "a stale or garbled pointer is used");
	if (word.kind != kind)
		machine_stop(machine, ENDS_IN_VIOLATION,
		             "a pointer is forged, NULL or of the wrong kind");
}

void
machine_expect_map(struct machine *machine, struct word word, enum world_map map)
{
	machine_expect(machine, word, WORD_MAP);
	if (word.owner != map)
		machine_stop(machine, ENDS_IN_VIOLATION, "a map is of the wrong type");
}

uint8_t *
machine_reach(struct machine *machine, struct word pointer, uint64_t size, bool writes)
{
	uint8_t *start = machine->buffer + machine->head;
	uint64_t length = machine->tail - machine->head;

	if (pointer.kind == WORD_STACK) {
		start = machine->frames[pointer.owner].bytes;
		length = FRAME_SIZE;
	} else if (pointer.kind == WORD_VALUE) {
		start = pointer.value;
		length = world_maps[pointer.owner].value_size;
		if (writes && pointer.owner == MAP_CONSTANTS)
			machine_stop(machine, ENDS_IN_VIOLATION, "a constant is written");
	} else if (pointer.kind == WORD_BORROWED) {
		start = pointer.value;
		length = pointer.length;
		if (writes && pointer.read_only)
			machine_stop(machine, ENDS_IN_VIOLATION, "a read-only slice is written");
	} else if (pointer.kind == WORD_META) {
		start = machine->buffer + machine->meta;
		length = machine->head - machine->meta;
		machine_note(machine, EVENT_METADATA_ACCESS);
	} else {
		machine_expect(machine, pointer, WORD_PACKET);
	}
	if (pointer.bits > length || size > length - pointer.bits)
		machine_stop(machine, ENDS_IN_VIOLATION, "an access is out of bounds");
	return start + pointer.bits;
}

/* Which of the bytes from the pointer on have been written. NULL where all always are. */
static bool *
known_at(struct machine *machine, struct word pointer)
{
	if (pointer.kind == WORD_STACK)
		return &machine->frames[pointer.owner].known[pointer.bits];
	if (pointer.kind == WORD_BORROWED && pointer.owner < MAX_RECORDS)
		return &machine->ring.known[pointer.value + pointer.bits - machine->ring.bytes];
	return NULL;
}

static bool
is_known(struct machine *machine, struct word pointer, uint64_t size)
{
	const bool *known = known_at(machine, pointer);

	return known == NULL || memchr(known, false, size) == NULL;
}

const uint8_t *
machine_read(struct machine *machine, struct word pointer, uint64_t size)
{
	const uint8_t *bytes = machine_reach(machine, pointer, size, false);

	if (!is_known(machine, pointer, size))
		machine_stop(machine, ENDS_UNDEFINED,
		             "a helper reads an address or unwritten bytes");
	return bytes;
}

uint8_t *
machine_write(struct machine *machine, struct word pointer, uint64_t size)
{
	uint8_t *bytes = machine_reach(machine, pointer, size, true);
	bool *known = known_at(machine, pointer);

	if (known != NULL)
		memset(known, true, size);
	for (uint64_t i = 0; pointer.kind == WORD_STACK && i < size; i++)
		machine->frames[pointer.owner].spills[(pointer.bits + i) / 8] = number_word(0);
	return bytes;
}

static void
revoke_words(struct word *words, size_t count, enum word_kind kind, uint32_t owner)
{
	for (size_t i = 0; i < count; i++)
		if (words[i].kind == kind && words[i].owner == owner)
			words[i] = vague;
}

void
machine_revoke(struct machine *machine, enum word_kind kind, uint32_t owner)
{
	/* Pointers to a frame do not cross a tail call. */
	for (uint32_t i = kind == WORD_STACK ? machine->first_frame : 0; i < machine->depth; i++) {
		revoke_words(machine->frames[i].registers, BPF_REG_10, kind, owner);
		revoke_words(machine->frames[i].spills, FRAME_SIZE / 8, kind, owner);
	}
}

void
machine_revoke_packet(struct machine *machine)
{
	machine_revoke(machine, WORD_PACKET, 0);
	machine_revoke(machine, WORD_META, 0);
	machine_revoke(machine, WORD_BORROWED, LENT_BY_PACKET);
}

static struct word
read_context(struct machine *machine, struct word pointer, const struct bpf_insn *insn)
{
	if (pointer.bits != (uint64_t)insn->off || insn_bytes(insn) != 4)
		machine_stop(machine, ENDS_UNDEFINED, "the context is read in an odd way");
	switch (insn->off) {
	case offsetof(struct xdp_md, data):
		return (struct word){.kind = WORD_PACKET};
	case offsetof(struct xdp_md, data_end):
		return (struct word){.kind = WORD_PACKET, .bits = machine->tail - machine->head};
	case offsetof(struct xdp_md, data_meta):
		return (struct word){.kind = WORD_META};
	case offsetof(struct xdp_md, ingress_ifindex):
		return number_word(INGRESS_IFINDEX);
	case offsetof(struct xdp_md, rx_queue_index):
		return number_word(0);
	default:
		machine_stop(machine, ENDS_IN_VIOLATION, "the context has no such member");
	}
}

static struct word
load(struct machine *machine, struct word pointer, const struct bpf_insn *insn)
{
	unsigned int size = insn_bytes(insn);
	uint64_t bits = 0;

	if (pointer.kind == WORD_CONTEXT)
		return read_context(machine, pointer, insn);
	memcpy(&bits, machine_reach(machine, pointer, size, false), size);
	if (is_known(machine, pointer, size))
		return number_word(BPF_MODE(insn->code) == MODE_SIGNED
		                           ? (uint64_t)as_signed(bits, 8 * size)
		                           : bits);
	if (pointer.kind != WORD_STACK || size != 8 || pointer.bits % 8 != 0)
		return vague;

	struct word spill = machine->frames[pointer.owner].spills[pointer.bits / 8];
	return spill.kind != WORD_NUMBER && spill.kind != WORD_DYNPTR ? spill : vague;
}

static void
store(struct machine *machine, struct word pointer, unsigned int size, struct word word)
{
	memcpy(machine_write(machine, pointer, size), &word.bits, size);
	if (word.kind == WORD_NUMBER || pointer.kind != WORD_STACK) {
		machine_number(machine, word);
		return;
	}
	memset(&machine->frames[pointer.owner].known[pointer.bits], false, size);
	if (size == 8 && pointer.bits % 8 == 0)
		machine->frames[pointer.owner].spills[pointer.bits / 8] = word;
}

static void
run_atomic(struct machine *machine, struct word *registers, struct word pointer,
           const struct bpf_insn *insn)
{
	unsigned int size = insn_bytes(insn);
	struct word operand = registers[insn->src_reg];

	machine_reach(machine, pointer, size, insn->imm != LOAD_ACQUIRE);
	if (pointer.kind == WORD_BORROWED && pointer.owner == LENT_BY_PACKET)
		machine_stop(machine, ENDS_UNDEFINED, "alignment depends on the packet's address");
	if (word_is_in_packet(pointer) || ((uintptr_t)pointer.value + pointer.bits) % size != 0)
		machine_stop(machine, ENDS_IN_VIOLATION, "an atomic operation is misplaced");

	struct word old = load(machine, pointer, insn);
	if (insn->imm == LOAD_ACQUIRE) {
		registers[insn->dst_reg] = old;
	} else if (insn->imm == STORE_RELEASE) {
		store(machine, pointer, size, operand);
	} else if (insn->imm == BPF_CMPXCHG) {
		if (machine_number(machine, old) ==
		    as_unsigned(machine_number(machine, registers[0]), 8 * size))
			store(machine, pointer, size, operand);
		registers[0] = old;
	} else {
		if (insn->imm != BPF_XCHG)
			operand = number_word(evaluate(BPF_OP(insn->imm), false, 64,
			                               machine_number(machine, old),
			                               machine_number(machine, operand)));
		store(machine, pointer, size, operand);
		if (insn->imm & BPF_FETCH)
			registers[insn->src_reg] = old;
	}
}

static void
run_access(struct machine *machine, struct word *registers, const struct bpf_insn *insn)
{
	bool atomic = BPF_MODE(insn->code) == BPF_ATOMIC;
	bool loads = BPF_CLASS(insn->code) == BPF_LDX || (atomic && insn->imm == LOAD_ACQUIRE);
	struct word pointer = registers[loads ? insn->src_reg : insn->dst_reg];

	pointer.bits += (uint64_t)insn->off;
	if (atomic)
		run_atomic(machine, registers, pointer, insn);
	else if (loads)
		registers[insn->dst_reg] = load(machine, pointer, insn);
	else if (BPF_CLASS(insn->code) == BPF_ST)
		store(machine, pointer, insn_bytes(insn), number_word((uint64_t)insn->imm));
	else
		store(machine, pointer, insn_bytes(insn), registers[insn->src_reg]);
}

static bool
has_offset(struct word word)
{
	return word.kind >= WORD_CONTEXT && word.kind <= WORD_VALUE;
}

/* The packet and its metadata lie side by side, so pointers to the two can be compared. */
static struct word
from_packet_start(const struct machine *machine, struct word word)
{
	if (word.kind != WORD_META)
		return word;
	return (struct word){.kind = WORD_PACKET,
	                     .bits = word.bits - (machine->head - machine->meta)};
}

/* False unless both point to one object. */
static bool
find_offsets(const struct machine *machine, struct word a, struct word b, uint64_t *offsets)
{
	a = from_packet_start(machine, a);
	b = from_packet_start(machine, b);
	offsets[0] = a.bits;
	offsets[1] = b.bits;
	return has_offset(a) && a.kind == b.kind && a.owner == b.owner && a.value == b.value;
}

static struct word
move_pointer(const struct machine *machine, unsigned int op, struct word dst, struct word src)
{
	uint64_t bits = op == BPF_ADD ? dst.bits + src.bits : dst.bits - src.bits;
	uint64_t offsets[2];
	struct word result = vague;

	if (has_offset(dst) && src.kind == WORD_NUMBER)
		result = dst;
	else if (op == BPF_ADD && dst.kind == WORD_NUMBER && has_offset(src))
		result = src;
	else if (op == BPF_SUB && find_offsets(machine, dst, src, offsets))
		return number_word(offsets[0] - offsets[1]);
	result.bits = bits;
	return result;
}

static struct word
compute(const struct machine *machine, const struct bpf_insn *insn, struct word dst,
        struct word src)
{
	unsigned int op = BPF_OP(insn->code);
	unsigned int width = insn_width(insn);

	if (op == BPF_MOV && width == 64 && insn->off == 0)
		return src;
	if (op == BPF_MOV)
		dst = src;
	if (op == BPF_END)
		src = dst;
	if (dst.kind != WORD_NUMBER || src.kind != WORD_NUMBER)
		return width == 64 && (op == BPF_ADD || op == BPF_SUB)
		               ? move_pointer(machine, op, dst, src)
		               : vague;

	if (op == BPF_MOV)
		return number_word(
			as_unsigned((uint64_t)as_signed(src.bits, insn->off ?: 64), width));
	if (op == BPF_NEG)
		return number_word(as_unsigned(-dst.bits, width));
	if (insn->code == (BPF_ALU | BPF_END | BPF_TO_LE))
		return number_word(as_unsigned(dst.bits, insn->imm));
	if (op == BPF_END)
		return number_word(swapped(dst.bits, insn->imm));
	return number_word(evaluate(op, insn->off == 1, width, dst.bits, src.bits));
}

static bool
jumps(struct machine *machine, const struct bpf_insn *insn, struct word dst, struct word src)
{
	unsigned int op = BPF_OP(insn->code);

	/* The steps run out before may_goto's budget does. */
	if (op == BPF_JA || insn->code == MAY_GOTO)
		return op == BPF_JA;
	if (insn_width(insn) == 64 && op != BPF_JSET && dst.kind > WORD_VAGUE &&
	    dst.bits + NEAR < 2 * NEAR) {
		uint64_t offsets[2];

		if (find_offsets(machine, dst, src, offsets) && src.bits + NEAR < 2 * NEAR)
			return holds(op, 64, offsets[0] + 2 * NEAR, offsets[1] + 2 * NEAR);
		if (src.kind == WORD_NUMBER && src.bits == 0)
			return holds(op, 64, 1, 0);
	}
	return holds(op, insn_width(insn), machine_number(machine, dst),
	             machine_number(machine, src));
}

static struct word
load_wide(struct machine *machine, const struct bpf_insn *insn, uint32_t at)
{
	switch (insn->src_reg) {
	case BPF_PSEUDO_MAP_IDX:
		return (struct word){.kind = WORD_MAP, .owner = insn->imm};
	case BPF_PSEUDO_MAP_IDX_VALUE:
		return (struct word){.kind = WORD_VALUE,
		                     .owner = insn->imm,
		                     .bits = (uint32_t)insn[1].imm,
		                     .value = machine->tables[insn->imm].entries[0].value};
	case BPF_PSEUDO_BTF_ID:
		return vague;
	case BPF_PSEUDO_FUNC:
		return (struct word){.kind = WORD_FUNCTION, .owner = at + 1 + insn->imm};
	default:
		return number_word((uint64_t)(uint32_t)insn[1].imm << 32 | (uint32_t)insn->imm);
	}
}

static bool
is_tail_call(const struct bpf_insn *insn)
{
	return insn->code == CALL && insn->src_reg == 0 && insn->imm == BPF_FUNC_tail_call;
}

/* A tail call gets here only if it has failed. */
static void
run_call(struct machine *machine, struct word *registers, const struct bpf_insn *insn, uint32_t at)
{
	if (insn->src_reg == BPF_PSEUDO_CALL)
		registers[0] = machine_call(machine, at + 1 + insn->imm, &registers[1]);
	else if (insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		registers[0] = machine_call_kfunc(machine, insn->imm, &registers[1]);
	else if (is_tail_call(insn))
		registers[0] = vague;
	else
		registers[0] = machine_call_helper(machine, insn->imm, &registers[1]);
	for (int i = 1; i <= XDPB_MAX_ARGS; i++)
		registers[i] = vague;
}

static void
require_release(struct machine *machine)
{
	if (machine->ring.open != 0)
		machine_misuse(machine, "a record is left reserved");
}

static uint32_t
run_program(struct machine *machine, uint32_t start)
{
	const struct word arguments[] = {{.kind = WORD_CONTEXT}, vague, vague, vague, vague};
	uint32_t first_frame = machine->first_frame;

	machine->first_frame = machine->depth;

	struct word result = machine_call(machine, start, arguments);
	require_release(machine);
	machine->first_frame = first_frame;
	return (uint32_t)machine_number(machine, result);
}

/* If it succeeds, the target's verdict is what the running function returns. */
static bool
run_tail_call(struct machine *machine, struct word *registers)
{
	machine_expect(machine, registers[1], WORD_CONTEXT);
	machine_expect_map(machine, registers[2], MAP_PROGRAMS);

	union key key = {{(uint32_t)machine_number(machine, registers[3])}};
	const uint8_t *value = table_find(&machine->tables[MAP_PROGRAMS], key);
	int target = value != NULL ? program_target(&machine->parts, value) : -1;
	if (target < 0)
		return false;
	if (machine->tail_calls == MAX_TAIL_CALLS) {
		machine_note(machine, EVENT_TAIL_CALL_LIMIT);
		return false;
	}

	require_release(machine);
	machine->tail_calls++;
	machine_note(machine, machine->depth - machine->first_frame > 1
	                              ? EVENT_TAIL_CALL_FROM_FUNCTION
	                              : EVENT_TAIL_CALL);
	machine_revoke_packet(machine);
	registers[0] = number_word(run_program(machine, machine->parts.of[target].start));
	return true;
}

static void
run_function(struct machine *machine, struct word *registers, uint32_t start)
{
	const struct xdpb_function *function = machine->program->functions;

	while (function->start != start)
		function++;
	for (uint32_t at = start; at < start + function->length; at++) {
		const struct bpf_insn *insn = &machine->program->insns[at];
		struct word *dst = &registers[insn->dst_reg];
		struct word src = BPF_SRC(insn->code) == BPF_X ? registers[insn->src_reg]
		                                               : number_word((uint64_t)insn->imm);

		machine->stop.insn = at;
		claims_check_insn(machine->claims, machine->stop.packet, at, registers);
		if (machine->steps_left-- == 0)
			machine_stop(machine, ENDS_UNDEFINED, "the program takes too long");
		if (insn->code == EXIT)
			return;
		if (is_tail_call(insn) && run_tail_call(machine, registers))
			return;
		if (insn->code == CALL)
			run_call(machine, registers, insn, at);
		else if (insn->code == WIDE_LOAD)
			*dst = load_wide(machine, insn, at++);
		else if (insn_is_jump(insn))
			at += jumps(machine, insn, *dst, src) ? insn_distance(insn) : 0;
		else if (BPF_CLASS(insn->code) <= BPF_STX)
			run_access(machine, registers, insn);
		else
			*dst = compute(machine, insn, *dst, src);
	}
	machine_stop(machine, ENDS_IN_VIOLATION, "control runs off a function's end");
}

struct word
machine_call(struct machine *machine, uint32_t start, const struct word *arguments)
{
	if (machine->depth - machine->first_frame == MAX_DEPTH)
		machine_stop(machine, ENDS_IN_VIOLATION, "calls nest too deep");

	uint32_t index = machine->depth++;
	struct frame *frame = memset(&machine->frames[index], 0, sizeof(*frame));
	for (int i = 0; i < BPF_REG_10; i++)
		frame->registers[i] = i >= 1 && i <= XDPB_MAX_ARGS ? arguments[i - 1] : vague;
	frame->registers[BPF_REG_10] =
		(struct word){.kind = WORD_STACK, .owner = index, .bits = FRAME_SIZE};
	run_function(machine, frame->registers, start);
	machine_revoke(machine, WORD_STACK, index);
	machine->depth--;
	return frame->registers[0];
}

static void
run_packet(struct machine *machine, struct packet *packet)
{
	machine->meta = HEADROOM - packet->meta_length;
	machine->head = HEADROOM;
	machine->tail = machine->meta + packet->length;
	machine->tail_calls = 0;
	memset(machine->buffer, 0, sizeof(machine->buffer));
	memcpy(machine->buffer + machine->meta, packet->bytes, packet->length);

	uint32_t result = run_program(machine, 0);
	world_set_packet(packet, result, machine->buffer + machine->meta,
	                 machine->head - machine->meta, machine->tail - machine->meta);
}

struct reference_stop
reference_run(const struct program *program, struct world *world, uint64_t max_steps,
              struct claims *claims)
{
	static struct frame frames[(MAX_TAIL_CALLS + 1) * MAX_DEPTH];
	static struct machine machine;

	machine = (struct machine){.program = program, .claims = claims, .frames = frames};
	program_split(program, &machine.parts);
	memcpy(machine.tables, world->tables, sizeof(machine.tables));
	if (setjmp(machine.on_stop) != 0)
		return machine.stop;
	for (; machine.stop.packet < PACKET_COUNT; machine.stop.packet++) {
		machine.steps_left = max_steps;
		run_packet(&machine, &world->packets[machine.stop.packet]);
		memcpy(world->tables, machine.tables, sizeof(machine.tables));
		machine_report_records(&machine, &world->records);
	}
	return machine.stop;
}
