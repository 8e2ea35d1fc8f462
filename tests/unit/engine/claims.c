/* SPDX-License-Identifier: BSD-3-Clause */
#include "claims.h"

#include <assert.h>

#include "analysis/routine.h"
#include "machine.h"

static void
add_node(struct claims *claims, uint32_t start, const struct xdpb_node *node)
{
	const struct xdpb_routine *routine = node->instance->routine;

	for (uint32_t i = 0; routine->function != NULL && i < node->fact_count; i++) {
		const struct xdpb_fact *fact = &node->facts[i];
		struct instruction_claims *of =
			&claims->of[start + routine->function->start + fact->index];
		struct claim *claim = XDPB_ARENA_NEW(&claims->arena, struct claim, 1);

		assert(claim != NULL);
		*claim = (struct claim){
			.fact = fact,
			.traps = node->ending == XDPB_END_TRAP && i + 1 == node->fact_count,
			.next = of->first,
		};
		of->first = claim;
		if (fact->insn.code != routine->insns[fact->index].code)
			of[1].merged = true;
	}
}

bool
claims_create(struct claims *claims, const struct program *program, struct xdpb_map *const *maps)
{
	*claims = (struct claims){0};
	claims->of = XDPB_ARENA_NEW(&claims->arena, struct instruction_claims, program->length);
	assert(claims->of != NULL);
	program_split(program, &claims->parts);
	for (uint32_t i = 0; i < claims->parts.count; i++) {
		const struct part *part = &claims->parts.of[i];
		struct xdpb_analysis *analysis = xdpb_analyse(&part->code, maps, MAP_COUNT);

		if (analysis == NULL)
			return false;
		claims->analyses[i] = analysis;
		for (uint32_t node = 0; node < analysis->nodes.count; node++)
			add_node(claims, part->start, analysis->nodes.items[node]);
	}
	return true;
}

void
claims_destroy(struct claims *claims)
{
	for (uint32_t i = 0; i < claims->parts.count; i++)
		xdpb_analysis_free(claims->analyses[i]);
	xdpb_arena_free(&claims->arena);
}

static bool
admits(const struct xdpb_known *known, struct word word)
{
	bool says_nothing = known->form == XDPB_FORM_VARIABLE && known->max == 0;

	if (says_nothing || word.kind == WORD_VAGUE)
		return true;
	if (word.kind == WORD_NUMBER)
		return word.bits <= known->max && (word.bits != 0 || !known->nonzero) &&
		       (known->form == XDPB_FORM_VARIABLE ||
		        (!known->may_point && known->value == word.bits));
	/* Built-in functions have frames too, so the two sides number them differently. */
	if (known->form == XDPB_FORM_STACK)
		return word.kind == WORD_STACK && (known->value - word.bits) % FRAME_SIZE == 0;
	if (known->form == XDPB_FORM_CONTEXT)
		return word.kind == WORD_CONTEXT && word.bits == 0;
	return known->max == UINT64_MAX;
}

static bool
admits_operands(const struct xdpb_fact *fact, const struct word *registers)
{
	const struct bpf_insn *insn = &fact->insn;
	unsigned int class = BPF_CLASS(insn->code);
	bool reads_src = class <= BPF_STX ? class != BPF_ST && class != BPF_LD
	                                  : BPF_SRC(insn->code) == BPF_X;
	bool swaps = (class == BPF_ALU || class == BPF_ALU64) && BPF_OP(insn->code) == BPF_END;

	if (insn->code == EXIT)
		return admits(&fact->src, registers[BPF_REG_0]);
	if (insn->code != CALL)
		return admits(&fact->dst, registers[insn->dst_reg]) &&
		       (!reads_src || swaps || admits(&fact->src, registers[insn->src_reg]));
	for (int i = 0; fact->call != NULL && i < XDPB_MAX_ARGS; i++)
		if (!admits(&fact->call->args[i], registers[BPF_REG_1 + i]))
			return false;
	return true;
}

static void
refute(struct claims *claims, uint32_t packet, uint32_t at, const char *falsehood)
{
	claims->falsehood = falsehood;
	claims->packet = packet;
	claims->insn = at;
}

void
claims_check_insn(struct claims *claims, uint32_t packet, uint32_t at, const struct word *registers)
{
	struct instruction_claims *of = &claims->of[at];
	const struct claim *claim = of->first;

	if (claims->falsehood != NULL || of->merged)
		return;
	while (claim != NULL && !admits_operands(claim->fact, registers))
		claim = claim->next;
	if (claim != NULL)
		of->ran_in = packet + 1;
	else if (of->first != NULL)
		refute(claims, packet, at, "an operand is not what the analysis says");
	else
		refute(claims, packet, at, "the analysis calls it unreachable");
}

static bool
is_proven(const struct claim *claim)
{
	const struct xdpb_fact *fact = claim->fact;
	unsigned int guards = fact->check.guards;

	/* The callback is checked inside the built-in function. */
	if (fact->insn.code == CALL && fact->insn.imm == BPF_FUNC_loop)
		return false;
	for (int i = 0; fact->call != NULL && i < XDPB_MAX_ARGS; i++)
		guards |= fact->call->checks[i].guards;
	return guards == 0 && !claim->traps;
}

bool
claims_prove(const struct claims *claims, uint32_t at)
{
	const struct claim *claim = claims->of[at].first;

	while (claim != NULL && is_proven(claim))
		claim = claim->next;
	return claim == NULL && claims->of[at].first != NULL;
}

void
claims_check_stop(struct claims *claims, const struct reference_stop *stop)
{
	if (claims->falsehood == NULL && stop->ending == ENDS_IN_VIOLATION && !stop->is_misuse &&
	    claims_prove(claims, stop->insn))
		refute(claims, stop->packet, stop->insn, stop->reason);
}

bool
claims_are_false(const struct claims *claims, uint32_t aborted_packet, uint32_t aborted_insn)
{
	if (claims->falsehood == NULL || aborted_packet < claims->packet)
		return false;
	return aborted_packet > claims->packet ||
	       claims->of[aborted_insn].ran_in != claims->packet + 1;
}
