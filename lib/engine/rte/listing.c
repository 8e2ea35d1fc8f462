/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/listing.h"

#include <inttypes.h>

static void
print_source(FILE *listing, const struct bpf_insn *insn, bool is_register, char prefix)
{
	if (is_register)
		fprintf(listing, "%c%u", prefix, insn->src_reg);
	else
		fprintf(listing, "%d", insn->imm);
}

static void
print_arithmetic(FILE *listing, const struct bpf_insn *insn)
{
	static const char *const operators[16] = {"+",  "-",  "*", "/", "|", "&",  "<<",
	                                          ">>", NULL, "%", "^", "",  "s>>"};
	char prefix = xdpb_insn_width(insn) == 64 ? 'r' : 'w';

	if (BPF_OP(insn->code) == BPF_END) {
		fprintf(listing, "r%u = be%d r%u", insn->dst_reg, insn->imm, insn->dst_reg);
		return;
	}
	fprintf(listing, "%c%u %s= ", prefix, insn->dst_reg, operators[BPF_OP(insn->code) >> 4]);
	print_source(listing, insn, BPF_SRC(insn->code) == BPF_X, prefix);
}

static void
print_jump(FILE *listing, const struct bpf_insn *insn, uint32_t at)
{
	static const char *const conditions[16] = {NULL,  "==", ">",  ">=", "&",  "!=", "s>",
	                                           "s>=", NULL, NULL, "<",  "<=", "s<", "s<="};
	const char *condition = conditions[BPF_OP(insn->code) >> 4];

	if (condition != NULL) {
		fprintf(listing, "if r%u %s ", insn->dst_reg, condition);
		print_source(listing, insn, BPF_SRC(insn->code) == BPF_X, 'r');
		fputc(' ', listing);
	}
	if (xdpb_insn_is_jump(insn))
		fprintf(listing, "goto %" PRId64, xdpb_insn_jump_target(insn, at));
	else if (insn->code == XDPB_CODE_CALL)
		fprintf(listing, "call %d", insn->imm);
	else
		fputs("exit", listing);
}

static void
print_insn(FILE *listing, const struct bpf_insn *insn, uint32_t at)
{
	bool atomic = BPF_MODE(insn->code) == BPF_ATOMIC;

	switch (BPF_CLASS(insn->code)) {
	case BPF_LD:
		fprintf(listing, "r%u = 0x%" PRIx64 " ll", insn->dst_reg,
		        (uint64_t)(uint32_t)insn[1].imm << 32 | (uint32_t)insn->imm);
		break;
	case BPF_LDX:
		fprintf(listing, "r%u = *(u%u *)(r%u + %d)", insn->dst_reg,
		        8 * xdpb_insn_bytes(insn), insn->src_reg, insn->off);
		break;
	case BPF_ST:
	case BPF_STX:
		fprintf(listing, "%s*(u%u *)(r%u + %d) %s ", atomic ? "lock " : "",
		        8 * xdpb_insn_bytes(insn), insn->dst_reg, insn->off, atomic ? "+=" : "=");
		print_source(listing, insn, BPF_CLASS(insn->code) == BPF_STX, 'r');
		break;
	case BPF_JMP:
		print_jump(listing, insn, at);
		break;
	default:
		print_arithmetic(listing, insn);
	}
}

void
xdpb_region_list(FILE *listing, uint32_t index, const struct xdpb_exits *exits,
                 const struct bpf_insn *insns, uint32_t count)
{
	fprintf(listing, "region %u:\n", index);
	for (uint32_t i = 0; i < exits->targets.count; i++) {
		uint32_t target = exits->targets.items[i];

		if (target == XDPB_EXIT_TAIL_CALL || target == XDPB_EXIT_FAULT)
			fprintf(listing, "  ; -%u is a %s\n", i + 1,
			        target == XDPB_EXIT_FAULT ? "fault" : "tail call");
		else
			fprintf(listing, "  ; -%u leads to region %u\n", i + 1, target);
	}
	for (uint32_t at = 0; at < count; at += xdpb_insn_slots(&insns[at])) {
		fprintf(listing, "%6u: ", at);
		print_insn(listing, &insns[at], at);
		fputc('\n', listing);
	}
}
