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
	} else {
		machine_expect(machine, pointer, WORD_PACKET);
	}
	if (pointer.bits > length || size > length - pointer.bits)
		machine_stop(machine, ENDS_IN_VIOLATION, "an access is out of bounds");
	return start + pointer.bits;
}

static bool
is_known(const struct machine *machine, struct word pointer, uint64_t size)
{
	return pointer.kind != WORD_STACK ||
	       memchr(&machine->frames[pointer.owner].known[pointer.bits], false, size) == NULL;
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

	for (uint64_t i = 0; pointer.kind == WORD_STACK && i < size; i++) {
		machine->frames[pointer.owner].known[pointer.bits + i] = true;
		machine->frames[pointer.owner].spills[(pointer.bits + i) / 8] = number_word(0);
	}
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
	for (uint32_t i = 0; i < machine->depth; i++) {
		revoke_words(machine->frames[i].registers, BPF_REG_10, kind, owner);
		revoke_words(machine->frames[i].spills, FRAME_SIZE / 8, kind, owner);
	}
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
		return vague;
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

	struct word spill = machine->frames[pointer.owner].spills[pointer.bits / 8];
	return size == 8 && pointer.bits % 8 == 0 && spill.kind != WORD_NUMBER ? spill : vague;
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
	if (pointer.kind == WORD_PACKET || pointer.bits % size != 0)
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

static bool
same_object(struct word a, struct word b)
{
	return has_offset(a) && a.kind == b.kind && a.owner == b.owner && a.value == b.value;
}

static struct word
move_pointer(unsigned int op, struct word dst, struct word src)
{
	uint64_t bits = op == BPF_ADD ? dst.bits + src.bits : dst.bits - src.bits;
	struct word result = vague;

	if (has_offset(dst) && src.kind == WORD_NUMBER)
		result = dst;
	else if (op == BPF_ADD && dst.kind == WORD_NUMBER && has_offset(src))
		result = src;
	else if (op == BPF_SUB && same_object(dst, src))
		result = number_word(0);
	result.bits = bits;
	return result;
}

static struct word
compute(const struct bpf_insn *insn, struct word dst, struct word src)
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
		return width == 64 && (op == BPF_ADD || op == BPF_SUB) ? move_pointer(op, dst, src)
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
		if (same_object(dst, src) && src.bits + NEAR < 2 * NEAR)
			return holds(op, 64, dst.bits + NEAR, src.bits + NEAR);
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
		return (struct word){WORD_VALUE, insn->imm, (uint32_t)insn[1].imm,
		                     machine->tables[insn->imm].entries[0].value};
	case BPF_PSEUDO_FUNC:
		return (struct word){.kind = WORD_FUNCTION, .owner = at + 1 + insn->imm};
	default:
		return number_word((uint64_t)(uint32_t)insn[1].imm << 32 | (uint32_t)insn->imm);
	}
}

static void
run_call(struct machine *machine, struct word *registers, const struct bpf_insn *insn, uint32_t at)
{
	registers[0] = insn->src_reg == BPF_PSEUDO_CALL
	                       ? machine_call(machine, at + 1 + insn->imm, &registers[1])
	                       : machine_call_helper(machine, insn->imm, &registers[1]);
	for (int i = 1; i <= XDPB_MAX_ARGS; i++)
		registers[i] = vague;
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
		if (insn->code == CALL)
			run_call(machine, registers, insn, at);
		else if (insn->code == WIDE_LOAD)
			*dst = load_wide(machine, insn, at++);
		else if (insn_is_jump(insn))
			at += jumps(machine, insn, *dst, src) ? insn_distance(insn) : 0;
		else if (BPF_CLASS(insn->code) <= BPF_STX)
			run_access(machine, registers, insn);
		else
			*dst = compute(insn, *dst, src);
	}
	machine_stop(machine, ENDS_IN_VIOLATION, "control runs off a function's end");
}

struct word
machine_call(struct machine *machine, uint32_t start, const struct word *arguments)
{
	if (machine->depth == MAX_DEPTH)
		machine_stop(machine, ENDS_IN_VIOLATION, "calls nest too deep");

	uint32_t index = machine->depth++;
	struct frame *frame = memset(&machine->frames[index], 0, sizeof(*frame));
	for (int i = 0; i < BPF_REG_10; i++)
		frame->registers[i] = i >= 1 && i <= XDPB_MAX_ARGS ? arguments[i - 1] : vague;
	frame->registers[BPF_REG_10] = (struct word){WORD_STACK, index, FRAME_SIZE, NULL};
	run_function(machine, frame->registers, start);
	machine_revoke(machine, WORD_STACK, index);
	machine->depth--;
	return frame->registers[0];
}

static void
run_packet(struct machine *machine, struct packet *packet)
{
	const struct word arguments[] = {{.kind = WORD_CONTEXT}, vague, vague, vague, vague};

	memset(machine->buffer, 0, sizeof(machine->buffer));
	memcpy(machine->buffer + HEADROOM, packet->bytes, packet->length);
	machine->head = HEADROOM;
	machine->tail = HEADROOM + packet->length;

	uint64_t result = machine_number(machine, machine_call(machine, 0, arguments));
	world_set_packet(packet, (uint32_t)result, machine->buffer + machine->head,
	                 machine->tail - machine->head);
}

struct reference_stop
reference_run(const struct program *program, struct world *world, uint64_t max_steps,
              struct claims *claims)
{
	static struct machine machine;

	machine = (struct machine){.program = program, .claims = claims};
	memcpy(machine.tables, world->tables, sizeof(machine.tables));
	if (setjmp(machine.on_stop) != 0)
		return machine.stop;
	for (; machine.stop.packet < PACKET_COUNT; machine.stop.packet++) {
		machine.steps_left = max_steps;
		run_packet(&machine, &world->packets[machine.stop.packet]);
		memcpy(world->tables, machine.tables, sizeof(machine.tables));
	}
	return machine.stop;
}
