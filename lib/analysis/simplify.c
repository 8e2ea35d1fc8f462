/* SPDX-License-Identifier: BSD-3-Clause */
#include "analysis/simplify.h"

static bool
shifts_half(const struct bpf_insn *insn, unsigned int op)
{
	return insn->code == (BPF_ALU64 | op | BPF_K) && insn->imm == 32;
}

static bool
shifts_half_down(const struct bpf_insn *insn, unsigned int reg)
{
	return insn->dst_reg == reg && (shifts_half(insn, BPF_RSH) || shifts_half(insn, BPF_ARSH));
}

/* Whether the number is copied between the two shifts, and the copy goes down. */
static bool
extends_copy(const struct bpf_insn *insn, uint32_t available)
{
	return available >= 3 && shifts_half(&insn[0], BPF_LSH) &&
	       insn[1].code == (BPF_ALU64 | BPF_MOV | BPF_X) && insn[1].off == 0 &&
	       insn[1].src_reg == insn[0].dst_reg && insn[1].dst_reg != insn[0].dst_reg &&
	       shifts_half_down(&insn[2], insn[1].dst_reg);
}

static struct bpf_insn
extension(const struct bpf_insn *up, const struct bpf_insn *down)
{
	const bool is_signed = shifts_half(down, BPF_ARSH);

	return (struct bpf_insn){
		.code = (is_signed ? BPF_ALU64 : BPF_ALU) | BPF_MOV | BPF_X,
		.dst_reg = down->dst_reg,
		.src_reg = up->dst_reg,
		.off = is_signed ? 32 : 0,
	};
}

uint32_t
xdpb_simplify(const struct bpf_insn *block, uint32_t count, uint32_t at, struct bpf_insn *simple)
{
	const struct bpf_insn *insn = &block[at];

	if (count - at >= 2 && shifts_half(insn, BPF_LSH) &&
	    shifts_half_down(&insn[1], insn->dst_reg)) {
		*simple = extension(insn, &insn[1]);
		return 2;
	}
	/* The copy is extended first, and the original goes up afterwards. */
	if (extends_copy(insn, count - at)) {
		*simple = extension(insn, &insn[2]);
		return 1;
	}
	if (at != 0 && extends_copy(&insn[-1], count - at + 1)) {
		*simple = insn[-1];
		return 2;
	}
	*simple = *insn;
	return xdpb_insn_slots(insn);
}
