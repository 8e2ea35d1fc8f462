/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds our model of rte_bpf's x86 JIT to the installed DPDK, with regions full of jumps near the
 * short form's limit. Where the model is wrong the JIT misplaces them, or never returns.
 */
#include <string.h>

#include "analysis/isa.h"
#include "dice.h"
#include "engine/rte/jit_check.h"
#include "engine/rte/jit_layout.h"
#include "harness.h"

enum {
	BODY_LENGTH = 90,
	MAX_LENGTH = BODY_LENGTH + 10,
	SHORTEST_JUMP = 26,
	JUMP_LENGTHS = 12,
	MAX_CODE_SIZE = 256,
	EMPTY_REX_PREFIX = 0x40,
};

static uint64_t
callee(void)
{
	return 0;
}

static void
write_region(struct xdpb_emitter *emitter, struct dice *dice)
{
	const struct xdpb_host_symbol symbol = {.address = (uintptr_t)callee, .is_function = true};
	uint32_t last_saved = BPF_REG_6 + roll(dice, 4);

	for (uint32_t reg = BPF_REG_6; reg <= last_saved; reg++)
		xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, reg, BPF_REG_1, 0, 0);
	if (chance(dice, 50))
		xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_10, 0, 0);
	if (chance(dice, 75))
		xdpb_emit(emitter, XDPB_CODE_CALL, 0, 0, 0,
		          (int32_t)xdpb_emit_symbol(emitter, symbol));
	xdpb_emit(emitter, BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_6, 0, 0);
	xdpb_emit(emitter, BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_6, 8, 0);
	for (uint32_t at = 0; at < BODY_LENGTH; at++) {
		uint32_t distance = SHORTEST_JUMP + roll(dice, JUMP_LENGTHS);

		if (at + distance < BODY_LENGTH && chance(dice, 20))
			xdpb_emit(emitter, BPF_JMP | BPF_JNE | BPF_X, BPF_REG_0, BPF_REG_2,
			          (int32_t)distance, 0);
		else if (chance(dice, 50))
			xdpb_emit(emitter, BPF_ALU64 | BPF_ADD, BPF_REG_0, 0, 0, 1);
		else
			xdpb_emit(emitter, BPF_ALU64 | BPF_ADD | BPF_X, BPF_REG_0, BPF_REG_2, 0, 0);
	}
	xdpb_emit(emitter, XDPB_CODE_EXIT, 0, 0, 0, 0);
}

static void
steadied_regions_come_out_sound(void)
{
	uint64_t cases = setting("XDPB_TEST_COUNT", 5000);
	uint64_t padded = 0;

	for (uint64_t i = 0; i < cases; i++) {
		struct dice dice = {derive(setting("XDPB_TEST_SEED", 1), i)};
		struct xdpb_emitter emitter = {0};
		struct xdpb_jit_span spans[MAX_LENGTH];
		size_t size = 0;

		write_region(&emitter, &dice);

		uint32_t written = emitter.insns.count;
		REQUIRE(!emitter.failed && xdpb_jit_steady(&emitter) == 0);
		padded += emitter.insns.count != written;

		struct rte_bpf *program =
			xdpb_host_load(emitter.insns.items, emitter.insns.count,
		                       emitter.symbols.items, emitter.symbols.count);
		REQUIRE(program != NULL);

		const uint8_t *code = xdpb_host_native_code(program, &size);
		REQUIRE(code != NULL);
		CU_ASSERT_EQUAL(
			xdpb_jit_check(emitter.insns.items, emitter.insns.count, code, size),
			XDPB_JIT_SOUND);
		CU_ASSERT_EQUAL(xdpb_jit_locate(&emitter, code, size, spans), XDPB_JIT_SOUND);
		/* The last before the exit is `r0 += 1` or `r0 += r2`, wherever no-ops have put it.
		 */
		CU_ASSERT_EQUAL(spans[written - 2].size,
		                emitter.insns.items[emitter.insns.count - 2].imm == 1 ? 4 : 3);
		xdpb_host_destroy(program);
		xdpb_emitter_release(&emitter);
	}
	CU_ASSERT(padded > 0);
}

/* Of a region with the instruction, whose native code is first given the prefix unless it is 0. */
static enum xdpb_jit_finding
locate_among_others(struct bpf_insn insn, uint8_t prefix)
{
	struct xdpb_emitter emitter = {0};
	struct xdpb_jit_span spans[MAX_LENGTH];
	uint8_t copy[MAX_CODE_SIZE];
	size_t size = 0;

	xdpb_emit(&emitter, BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0);
	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		if (reg != BPF_REG_6 && BPF_CLASS(insn.code) <= BPF_STX)
			xdpb_emit(&emitter, BPF_ALU64 | BPF_MOV | BPF_X, reg, BPF_REG_6, 0, 0);
		else if (reg != BPF_REG_6)
			xdpb_emit(&emitter, BPF_LDX | BPF_MEM | BPF_DW, reg, BPF_REG_6, 0, 0);

	uint32_t at = emitter.insns.count;
	xdpb_emit(&emitter, insn.code, insn.dst_reg, insn.src_reg, insn.off, insn.imm);
	xdpb_emit(&emitter, XDPB_CODE_EXIT, 0, 0, 0, 0);
	REQUIRE(!emitter.failed && xdpb_jit_steady(&emitter) == 0);

	struct rte_bpf *program = xdpb_host_load(emitter.insns.items, emitter.insns.count, NULL, 0);
	REQUIRE(program != NULL);

	const uint8_t *code = xdpb_host_native_code(program, &size);
	REQUIRE(code != NULL && size < sizeof(copy));

	enum xdpb_jit_finding finding = xdpb_jit_locate(&emitter, code, size, spans);
	if (finding == XDPB_JIT_SOUND && prefix != 0) {
		memcpy(copy, code, spans[at].start);
		copy[spans[at].start] = prefix;
		memcpy(copy + spans[at].start + 1, code + spans[at].start, size - spans[at].start);
		finding = xdpb_jit_locate(&emitter, copy, size + 1, spans);
	}
	xdpb_host_destroy(program);
	xdpb_emitter_release(&emitter);
	return finding;
}

static void
expect_located(unsigned int code, unsigned int dst, unsigned int src, int16_t offset, int32_t imm)
{
	struct bpf_insn insn = {(uint8_t)code, dst & 0xf, src & 0xf, offset, imm};

	CU_ASSERT_EQUAL(locate_among_others(insn, 0), XDPB_JIT_SOUND);
}

static void
expect_forms_located(unsigned int dst, unsigned int src)
{
	static const uint8_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_MOD, BPF_OR,
	                                     BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH, BPF_MOV};
	static const uint8_t sizes[] = {BPF_B, BPF_H, BPF_W, BPF_DW};
	/* Each register meets both lengths of number. */
	int16_t number = src % 2 != 0 ? 8 : 1000;

	for (size_t i = 0; i < 2 * sizeof(operations); i++) {
		unsigned int code = (i % 2 != 0 ? BPF_ALU64 : BPF_ALU) | operations[i / 2];
		bool shifts = BPF_OP(code) == BPF_LSH || BPF_OP(code) == BPF_RSH;

		expect_located(code | BPF_X, dst, src, 0, 0);
		if (src <= BPF_REG_2)
			expect_located(code | BPF_K, dst, 0, 0, shifts ? 3 : number);
	}
	for (size_t i = 0; i < sizeof(sizes); i++) {
		expect_located(BPF_LDX | BPF_MEM | sizes[i], dst, src, number, 0);
		expect_located(BPF_STX | BPF_MEM | sizes[i], dst, src, number, 0);
		expect_located(BPF_ST | BPF_MEM | sizes[i], dst, 0, number, 1);
	}
	expect_located(BPF_ALU64 | BPF_ARSH | BPF_X, dst, src, 0, 0);
	expect_located(BPF_STX | BPF_ATOMIC | BPF_W, dst, src, number, 0);
	expect_located(BPF_STX | BPF_ATOMIC | BPF_DW, dst, src, number, 0);
	expect_located(BPF_ALU | BPF_END | BPF_TO_BE, dst, 0, 0, 16 << src % 3);
	expect_located(BPF_JMP | BPF_JGT | BPF_X, dst, src, 0, 0);
	expect_located(BPF_JMP | BPF_JEQ | BPF_K, dst, 0, 0, number);
}

/* A region with one that is not would keep its whole program from being linked. */
static void
every_form_of_instruction_is_located(void)
{
	for (unsigned int dst = 0; dst < BPF_REG_10; dst++)
		for (unsigned int src = 0; src < BPF_REG_10; src++)
			if (dst != src && dst != BPF_REG_6 && src != BPF_REG_6)
				expect_forms_located(dst, src);
}

static void
a_longer_encoding_is_not_located(void)
{
	const struct bpf_insn add = {BPF_ALU | BPF_ADD | BPF_X, BPF_REG_0, BPF_REG_2, 0, 0};

	CU_ASSERT_EQUAL(locate_among_others(add, EMPTY_REX_PREFIX), XDPB_JIT_UNKNOWN);
}

static void
unknown_code_is_not_called_sound(void)
{
	static const struct bpf_insn insns[] = {{.code = XDPB_CODE_EXIT}};
	static const uint8_t endbr64_ret[] = {0xf3, 0x0f, 0x1e, 0xfa, 0xc3};

	CU_ASSERT_EQUAL(xdpb_jit_check(insns, 1, endbr64_ret + 4, 1), XDPB_JIT_SOUND);
	CU_ASSERT_EQUAL(xdpb_jit_check(insns, 1, endbr64_ret, 5), XDPB_JIT_UNKNOWN);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(steadied_regions_come_out_sound),
		UNIT_TEST(every_form_of_instruction_is_located),
		UNIT_TEST(a_longer_encoding_is_not_located),
		UNIT_TEST(unknown_code_is_not_called_sound),
	};

	return UNIT_RUN("jit_layout", tests);
}
