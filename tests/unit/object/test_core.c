/* SPDX-License-Identifier: BSD-3-Clause */
/* CO-RE against the built-in types. test_libbpf.c holds the same programs against the kernel. */
#include <stdio.h>

#include <bpf/btf.h>

#include "objects.h"

static struct bpf_insn
first_insn(const struct xdpb_image *image, const char *program)
{
	struct xdpb_code *code = object_link(image, program);
	struct bpf_insn insn = code->insns[0];

	xdpb_code_free(code);
	return insn;
}

static void
questions_get_the_targets_answers(void)
{
	static const struct {
		const char *program;
		int32_t value;
	} cases[] = {
#define CASE(name, expected, expression) {#name, expected},
#include "core_cases.h"
	};
	struct xdpb_image *image = object_open("core");
	size_t count = COUNT(cases);

	/* The last cases need bpf_core_type_matches(), which came with clang 15. */
	if (btf__find_by_name(image->btf, "matching_type") < 0)
		count -= 3;
	for (size_t i = 0; i < count; i++) {
		int32_t value = first_insn(image, cases[i].program).imm;

		if (value != cases[i].value)
			printf("%s gives %d\n", cases[i].program, value);
		CU_ASSERT_EQUAL(value, cases[i].value);
	}
	CU_ASSERT_EQUAL(first_insn(image, "own_local_id").imm,
	                btf__find_by_name(image->btf, "homemade"));
	CU_ASSERT_NOT_EQUAL(first_insn(image, "own_target_id").imm, 0);
	xdpb_image_close(image);
}

static void
loads_take_the_targets_layout_if_it_has_one(void)
{
	struct xdpb_image *image = object_open("core");
	struct bpf_insn narrowed = first_insn(image, "narrowed_load");
	struct bpf_insn own = first_insn(image, "own_layout");

	CU_ASSERT(narrowed.code == (BPF_LDX | BPF_MEM | BPF_W) && narrowed.off == 16);
	CU_ASSERT(own.code == (BPF_LDX | BPF_MEM | BPF_W) && own.off == 4);
	xdpb_image_close(image);
}

static void
failures_are_named(void)
{
	static const char *const cases[][2] = {
		{"unresolved_field", "'imaginary' of 'xdp_md___moved'"},
		{"unresolved_signed_load", "size differs"},
		{"unresolved_enumerator", "'XDP_IMAGINARY'"},
	};
	struct xdpb_image *image = object_open("core");

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct xdpb_code *code = object_link(image, cases[i][0]);
		const struct bpf_insn *insn = code_reference(code, CALL, XDPB_PSEUDO_UNRESOLVED, 0);

		CU_ASSERT_PTR_NOT_NULL(strstr(code->names[insn->imm], cases[i][1]));
		xdpb_code_free(code);
	}
	xdpb_image_close(image);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(questions_get_the_targets_answers),
		UNIT_TEST(loads_take_the_targets_layout_if_it_has_one),
		UNIT_TEST(failures_are_named),
	};

	return UNIT_RUN("core", tests);
}
