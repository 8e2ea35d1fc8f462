/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds our model of rte_bpf's x86 JIT to the installed DPDK, with regions full of jumps near the
 * short form's limit. Where the model is wrong the JIT misplaces them, or never returns.
 */
#include "analysis/isa.h"
#include "dice.h"
#include "engine/rte/jit_check.h"
#include "engine/rte/jit_layout.h"
#include "harness.h"

enum {
	BODY_LENGTH = 90,
	SHORTEST_JUMP = 26,
	JUMP_LENGTHS = 12,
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

	emitter->run = BPF_REG_6;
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
		xdpb_host_destroy(program);
		free(emitter.insns.items);
		free(emitter.symbols.items);
	}
	CU_ASSERT(padded > 0);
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
		UNIT_TEST(unknown_code_is_not_called_sound),
	};

	return UNIT_RUN("jit_layout", tests);
}
