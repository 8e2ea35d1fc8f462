/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/link.h"

#include <stdlib.h>

#include "common/error.h"

/* A piece's native code, which ends with its branch's comparison. */
struct native_piece {
	uint32_t first_byte;
	uint32_t size;
	uint32_t stand_in; /* itself, or where it leads if it has no code */
	bool is_taken;
};

struct xdpb_linker {
	const struct xdpb_translation *translation;
	struct native_piece *pieces;
	struct xdpb_assembler store; /* only its bytes */
	XDPB_VECTOR(uint32_t) order;

	struct xdpb_assembler *assembler;
	uint32_t first_label; /* by piece */
	struct xdpb_exit_labels exits;
};

struct xdpb_linker *
xdpb_linker_create(const struct xdpb_translation *translation)
{
	struct xdpb_linker *linker = calloc(1, sizeof(*linker));
	struct native_piece *pieces = calloc(translation->pieces.count, sizeof(*pieces));

	if (linker == NULL || pieces == NULL) {
		free(linker);
		free(pieces);
		xdpb_fail_memory();
		return NULL;
	}
	linker->translation = translation;
	linker->pieces = pieces;
	return linker;
}

void
xdpb_linker_destroy(struct xdpb_linker *linker)
{
	if (linker == NULL)
		return;
	xdpb_assembler_release(&linker->store);
	free(linker->order.items);
	free(linker->pieces);
	free(linker);
}

static void
take_piece(struct xdpb_linker *linker, uint32_t index, const struct xdpb_jit_span *spans,
           const uint8_t *code)
{
	const struct xdpb_piece *piece = &linker->translation->pieces.items[index];
	const uint8_t *notes = linker->translation->emitter.notes.items;
	struct native_piece *native = &linker->pieces[index];
	uint32_t count = piece->insn_count + (piece->next[1] != XDPB_NO_PIECE);

	native->first_byte = linker->store.bytes.count;
	for (uint32_t i = 0; i < count; i++)
		if (i == piece->insn_count ||
		    !(notes[piece->first_insn + i] & XDPB_NOTE_FOR_VALIDATOR))
			xdpb_assemble_bytes(&linker->store, code + spans[i].start, spans[i].size);
	native->size = linker->store.bytes.count - native->first_byte;
	native->is_taken = true;
}

enum xdpb_jit_finding
xdpb_linker_add(struct xdpb_linker *linker, const struct xdpb_bytecode *bytecode,
                const uint8_t *code, size_t size)
{
	struct xdpb_jit_span *spans = calloc(bytecode->emitter.insns.count, sizeof(*spans));
	enum xdpb_jit_finding finding = XDPB_JIT_NO_MEMORY;

	if (spans != NULL)
		finding = xdpb_jit_locate(&bytecode->emitter, code, size, spans);
	for (uint32_t i = 0; i < bytecode->pieces.count && finding == XDPB_JIT_SOUND; i++) {
		uint32_t index = bytecode->pieces.items[i];

		if (!linker->pieces[index].is_taken)
			take_piece(linker, index, spans + bytecode->positions[index], code);
	}
	free(spans);
	return linker->store.failed ? XDPB_JIT_NO_MEMORY : finding;
}

static uint32_t
stand_in_for(const struct xdpb_linker *linker, uint32_t next)
{
	return xdpb_is_exit(next) ? next : linker->pieces[next].stand_in;
}

/* Only those that lead forward are skipped, so each stand-in is final. */
static void
skip_empty_blocks(struct xdpb_linker *linker)
{
	const struct xdpb_translation *translation = linker->translation;

	for (uint32_t i = translation->pieces.count; i-- > 1;) {
		const uint32_t *next = translation->pieces.items[i].next;
		bool is_skipped = i < translation->block_count && linker->pieces[i].size == 0 &&
		                  next[0] > i && !xdpb_is_edge(translation, next[0]);

		linker->pieces[i].stand_in = is_skipped ? stand_in_for(linker, next[0]) : i;
	}
}

/* The code on a taken branch goes behind the blocks. */
static bool
order_pieces(struct xdpb_linker *linker)
{
	const struct xdpb_translation *translation = linker->translation;
	bool ordered = true;

	for (unsigned int edge = 0; edge < 2; edge++) {
		for (uint32_t i = 0; i < translation->block_count; i++) {
			uint32_t next = translation->pieces.items[i].next[edge];

			if (edge == 0 && linker->pieces[i].is_taken &&
			    linker->pieces[i].stand_in == i)
				ordered &= XDPB_PUSH(&linker->order, i);
			if (xdpb_is_edge(translation, next))
				ordered &= XDPB_PUSH(&linker->order, next);
		}
	}
	return ordered;
}

static void
jump(const struct xdpb_linker *linker, enum xdpb_x86_condition condition, uint32_t target)
{
	uint32_t label = linker->first_label + target;

	if (target == XDPB_EXIT_TAIL_CALL)
		label = linker->exits.tail_call;
	else if (target == XDPB_EXIT_FAULT)
		label = linker->exits.fault;
	else if (target == XDPB_EXIT_RETURN)
		label = linker->exits.done;
	xdpb_assemble_jump(linker->assembler, condition, label);
}

static void
write_jumps(const struct xdpb_linker *linker, const struct xdpb_piece *piece, uint32_t following)
{
	static const uint8_t conditions[16] = {
		[BPF_JEQ >> 4] = XDPB_X86_EQUAL,    [BPF_JNE >> 4] = XDPB_X86_NOT_EQUAL,
		[BPF_JGT >> 4] = XDPB_X86_ABOVE,    [BPF_JLE >> 4] = XDPB_X86_NOT_ABOVE,
		[BPF_JLT >> 4] = XDPB_X86_BELOW,    [BPF_JGE >> 4] = XDPB_X86_NOT_BELOW,
		[BPF_JSGT >> 4] = XDPB_X86_GREATER, [BPF_JSLE >> 4] = XDPB_X86_NOT_GREATER,
		[BPF_JSLT >> 4] = XDPB_X86_LESS,    [BPF_JSGE >> 4] = XDPB_X86_NOT_LESS,
	};
	uint32_t next[] = {stand_in_for(linker, piece->next[0]),
	                   stand_in_for(linker, piece->next[1])};
	bool branches = next[1] != XDPB_NO_PIECE;
	bool negate = branches && next[1] == following;
	unsigned int condition = BPF_OP(piece->branch.code);

	if (branches)
		jump(linker,
		     conditions[(negate ? xdpb_condition_negate(condition) : condition) >> 4],
		     next[!negate]);
	if (next[negate] != following)
		jump(linker, XDPB_X86_ALWAYS, next[negate]);
}

int
xdpb_linker_finish(struct xdpb_linker *linker, struct xdpb_assembler *assembler,
                   struct xdpb_exit_labels exits)
{
	linker->assembler = assembler;
	linker->first_label = xdpb_assemble_labels(assembler, linker->translation->pieces.count);
	linker->exits = exits;
	skip_empty_blocks(linker);
	if (!order_pieces(linker))
		return -ENOMEM;
	for (uint32_t i = 0; i < linker->order.count; i++) {
		uint32_t index = linker->order.items[i];
		const struct native_piece *native = &linker->pieces[index];

		xdpb_assemble_here(assembler, linker->first_label + index);
		if (native->size != 0)
			xdpb_assemble_bytes(assembler,
			                    linker->store.bytes.items + native->first_byte,
			                    native->size);
		write_jumps(linker, &linker->translation->pieces.items[index],
		            i + 1 < linker->order.count ? linker->order.items[i + 1]
		                                        : XDPB_NO_PIECE);
	}
	return 0;
}
