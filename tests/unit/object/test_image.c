/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs, maps, data and linking. Runs once for each compiler and instruction set. */
#include <errno.h>

#include <bpf/btf.h>

#include "objects.h"

static void
check_sections(const char *object, bool typed)
{
	const struct xdpb_image_program expected[] = {
		{"first", "xdp", true, XDPB_ATTACH_PORT, false},
		{"second", "xdp", true, XDPB_ATTACH_PORT, false},
		{"frags", "xdp.frags", true, XDPB_ATTACH_PORT, true},
		{"devmap", "xdp/devmap", true, XDPB_ATTACH_DEVMAP, false},
		{"cpumap", "xdp/cpumap", true, XDPB_ATTACH_CPUMAP, false},
		{"frags_devmap", "xdp.frags/devmap", true, XDPB_ATTACH_DEVMAP, true},
		{"frags_cpumap", "xdp.frags/cpumap", true, XDPB_ATTACH_CPUMAP, true},
		{"optional", "?xdp", true, XDPB_ATTACH_PORT, false},
		{"underscore", "xdp_pass", true, XDPB_ATTACH_PORT, false},
		{"slash", "xdp/devmapper", true, XDPB_ATTACH_PORT, false},
		{"iproute", "prog", true, XDPB_ATTACH_PORT, false},
		{"old_devmap", "xdp_devmap/egress", true, XDPB_ATTACH_DEVMAP, false},
		{"old_cpumap", "xdp_cpumap/remote", true, XDPB_ATTACH_CPUMAP, false},
		{"any_name", "dropper", typed, XDPB_ATTACH_PORT, false},
		{"misnamed", "xdp_companion", !typed, XDPB_ATTACH_PORT, false},
		{"classifier", "tc", false, XDPB_ATTACH_PORT, false},
		{"extension", "freplace/first", false, XDPB_ATTACH_PORT, false},
	};
	struct xdpb_image *image = object_open(object);
	int32_t last_result = 0;

	REQUIRE(image->program_count == COUNT(expected));
	CU_ASSERT_EQUAL(image->btf != NULL, typed);
	for (uint32_t i = 0; i < COUNT(expected); i++) {
		struct xdpb_code *code = xdpb_image_link(image, i);

		CU_ASSERT_STRING_EQUAL(image->programs[i].name, expected[i].name);
		CU_ASSERT_STRING_EQUAL(image->programs[i].section, expected[i].section);
		CU_ASSERT_EQUAL(image->programs[i].is_xdp, expected[i].is_xdp);
		CU_ASSERT_EQUAL(code != NULL, expected[i].is_xdp);
		if (code == NULL)
			continue;
		CU_ASSERT(code->attach == expected[i].attach && code->frags == expected[i].frags);
		/* Each returns its own line number. */
		CU_ASSERT(code->insn_count == 2 && code->insns[0].imm > last_result);
		last_result = code->insns[0].imm;
		CU_ASSERT(typed ? code->lines[0].line == (uint32_t)last_result
		                : code->line_count == 0);
		xdpb_code_free(code);
	}
	xdpb_image_close(image);
}

static void
section_names_give_the_kind_of_program(void)
{
	check_sections("sections", true);
	check_sections("sections-plain", false);
}

static void
maps_have_their_attributes(void)
{
	struct xdpb_image *image = object_open("maps");
	const struct xdpb_map_def *locks = &object_map(image, "locks")->def;
	const struct xdpb_map_def *bloom = &object_map(image, "bloom")->def;

	CU_ASSERT(locks->type == BPF_MAP_TYPE_HASH && locks->flags == BPF_F_NO_PREALLOC);
	CU_ASSERT(locks->key_size == 2 && locks->value_size == 16 && locks->max_entries == 7);
	CU_ASSERT(locks->has_lock && locks->lock_offset == 8 && locks->unsupported_field == NULL);
	CU_ASSERT_EQUAL((int)locks->btf_value_type, btf__find_by_name(image->btf, "locked"));
	CU_ASSERT(bloom->extra == 3 && bloom->value_size == 6 && bloom->max_entries == 1U << 31);
	CU_ASSERT_EQUAL(object_map(image, "wide_extra")->def.extra, 5);
	CU_ASSERT(bloom->btf_value_type == 0 && !bloom->has_lock);
	CU_ASSERT_PTR_NULL(object_map(image, "timers")->def.unsupported_field);
	xdpb_image_close(image);
}

static void
slots_are_filled(void)
{
	struct xdpb_image *image = object_open("maps");
	const struct xdpb_image_map *outer = object_map(image, "outer");
	const struct xdpb_image_map *jumps = object_map(image, "jumps");

	REQUIRE(outer->slot_count == 2 && jumps->slot_count == 1 && outer->def.inner != NULL);
	CU_ASSERT(outer->def.value_size == 4 && outer->def.inner->value_size == 8);
	CU_ASSERT(outer->slots[0].key == 0 && outer->slots[1].key == 4);
	CU_ASSERT_STRING_EQUAL(image->maps[outer->slots[0].target].def.name, "exported");
	CU_ASSERT_STRING_EQUAL(image->maps[outer->slots[1].target].def.name, "private_b");
	CU_ASSERT(jumps->slots[0].key == 2 &&
	          jumps->slots[0].target == object_program(image, "tail"));
	xdpb_image_close(image);
}

static void
static_maps_are_told_apart(void)
{
	static const char *const used[] = {"private_b", "private_a", "jumps"};
	struct xdpb_image *image = object_open("maps");
	struct xdpb_code *code = object_link(image, "user");

	for (uint32_t i = 0; i < COUNT(used); i++)
		CU_ASSERT_STRING_EQUAL(
			image->maps[code_reference(code, WIDE, BPF_PSEUDO_MAP_IDX, i)->imm]
				.def.name,
			used[i]);
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
typed_maps_need_btf(void)
{
	CU_ASSERT_PTR_NULL(object_open_path(object_path("maps-plain")));
	CU_ASSERT(errno == EINVAL && strstr(xdpb_last_error(), "clang -g") != NULL);
}

static void
legacy_objects_load(void)
{
	struct xdpb_image *image = object_open("legacy-plain");
	struct xdpb_code *code = object_link(image, "only");
	const struct xdpb_map_def *def =
		&image->maps[code_reference(code, WIDE, BPF_PSEUDO_MAP_IDX, 0)->imm].def;

	CU_ASSERT_STRING_EQUAL(def->name, "flows");
	CU_ASSERT(def->type == BPF_MAP_TYPE_HASH && def->key_size == 4 && def->value_size == 8);
	CU_ASSERT(def->max_entries == 100 && def->flags == BPF_F_NO_PREALLOC);
	CU_ASSERT(image->map_count == 2 && !code->gpl_compatible);
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
check_data(const char *object, bool typed)
{
	struct xdpb_image *image = object_open(object);
	struct xdpb_code *code = object_link(image, "alone");
	const struct bpf_insn *address = code_reference(code, WIDE, BPF_PSEUDO_MAP_IDX_VALUE, 0);
	const struct xdpb_image_global *global = object_global(image, "initialised");
	const struct xdpb_image_map *strings = object_map(image, ".rodata.str1.1");

	CU_ASSERT_EQUAL(image->global_count, 8);
	CU_ASSERT_STRING_EQUAL(image->maps[object_global(image, "pooled")->map].def.name,
	                       ".rodata.cst32");
	CU_ASSERT_EQUAL(object_value(image, "initialised"), 0x1122334455667788);
	CU_ASSERT(object_value(image, "private_count") == 5 && object_value(image, "port") == 443);
	CU_ASSERT(object_value(image, "apart") == 9 && object_value(image, "zeroed") == 0);
	CU_ASSERT_EQUAL(global->btf_type != 0, typed);
	CU_ASSERT(address[0].imm == (int32_t)global->map &&
	          address[1].imm == (int32_t)global->offset);
	CU_ASSERT(object_map(image, ".rodata")->read_only &&
	          !object_map(image, ".data.apart")->read_only);
	CU_ASSERT(strings->is_section && strings->def.flags == BPF_F_RDONLY_PROG);
	CU_ASSERT_STRING_EQUAL(strings->initial, "literal");
	CU_ASSERT(code->function_count == 1 && code->gpl_compatible);
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
data_sections_become_maps(void)
{
	check_data("calls", true);
	check_data("calls-plain", false);
}

static void
functions_are_appended_once(void)
{
	static const char *const order[] = {"caller", "turn",      "checked",
	                                    "leaf",   "concealed", "replaceable"};
	struct xdpb_image *image = object_open("calls");
	struct xdpb_code *code = object_link(image, "caller");
	const struct bpf_insn *callback = code_reference(code, WIDE, BPF_PSEUDO_FUNC, 0);
	const struct bpf_insn *call = code_reference(code, CALL, BPF_PSEUDO_CALL, 4);
	uint32_t covered = 0;

	REQUIRE(code->function_count == COUNT(order));
	for (uint32_t i = 0; i < COUNT(order); i++) {
		CU_ASSERT_STRING_EQUAL(code->functions[i].name, order[i]);
		CU_ASSERT_EQUAL(code->functions[i].start, covered);
		covered += code->functions[i].length;
	}
	CU_ASSERT_EQUAL(covered, code->insn_count);
	CU_ASSERT_EQUAL(callback + 1 + callback->imm,
	                &code->insns[code_function(code, "turn")->start]);
	CU_ASSERT_EQUAL(call + 1 + call->imm, &code->insns[code_function(code, "leaf")->start]);
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
functions_have_linkage_parameters_and_lines(void)
{
	struct xdpb_image *image = object_open("calls");
	struct xdpb_code *code = object_link(image, "caller");
	const struct xdpb_function *checked = code_function(code, "checked");
	const struct xdpb_line *last = &code->lines[code->line_count - 1];

	CU_ASSERT(checked->global && code_function(code, "replaceable")->global);
	CU_ASSERT(!code_function(code, "leaf")->global &&
	          !code_function(code, "concealed")->global);
	CU_ASSERT_EQUAL(checked->params[0].kind, XDPB_PARAM_CONTEXT);
	CU_ASSERT(checked->params[1].kind == XDPB_PARAM_MEMORY && checked->params[1].size == 12);
	CU_ASSERT_EQUAL(checked->params[2].kind, XDPB_PARAM_NUMBER);
	CU_ASSERT_EQUAL(checked->params[3].kind, XDPB_PARAM_NONE);
	CU_ASSERT(last->insn >= code_function(code, "replaceable")->start);
	CU_ASSERT_STRING_EQUAL(last->text, "return number + apart;");
	CU_ASSERT_PTR_NOT_NULL(strstr(last->file, "calls.c"));
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
tags_are_read(void)
{
	struct xdpb_image *image = object_open("externs");
	struct xdpb_code *code = object_link(image, "thrower");
	const struct xdpb_function *tagged = code_function(code, "tagged");

	CU_ASSERT_EQUAL(tagged->params[0].kind, XDPB_PARAM_CONTEXT);
	CU_ASSERT(tagged->params[1].kind == XDPB_PARAM_MEMORY && tagged->params[1].nonnull);
	CU_ASSERT_EQUAL(tagged->params[2].kind, XDPB_PARAM_OTHER);
	CU_ASSERT_STRING_EQUAL(code->functions[code->exception_callback].name, "handler");
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
kconfig_is_a_frozen_map(void)
{
	struct xdpb_image *image = object_open("externs");
	struct xdpb_code *code = object_link(image, "configured");

	CU_ASSERT(object_map(image, ".kconfig")->read_only);
	CU_ASSERT_EQUAL(object_value(image, "LINUX_KERNEL_VERSION"), XDPB_LINUX_VERSION);
	CU_ASSERT_EQUAL(object_value(image, "LINUX_HAS_BPF_COOKIE"), 1);
	CU_ASSERT_EQUAL(object_value(image, "CONFIG_HZ"), 1000);
	CU_ASSERT_EQUAL(object_value(image, "CONFIG_OPTIONAL"), 0);
	CU_ASSERT_EQUAL(object_global(image, "CONFIG_HZ")->offset % 8, 0);
	CU_ASSERT_EQUAL(code_reference(code, WIDE, BPF_PSEUDO_MAP_IDX_VALUE, 3)->imm,
	                object_map(image, ".kconfig") - image->maps);
	CU_ASSERT_EQUAL(code->name_count, 0);
	xdpb_code_free(code);
	xdpb_image_close(image);
}

static void
externs_are_named(void)
{
	static const struct {
		const char *program;
		uint8_t opcode;
		uint8_t kind;
		uint32_t skip;
		const char *name;
	} uses[] = {
		{"kfuncs", CALL, BPF_PSEUDO_KFUNC_CALL, 0, "bpf_rcu_read_lock"},
		{"kfuncs", CALL, BPF_PSEUDO_KFUNC_CALL, 1, "maybe"},
		{"kfuncs", WIDE, BPF_PSEUDO_BTF_ID, 0, "maybe"},
		{"unconfigured", CALL, XDPB_PSEUDO_UNRESOLVED, 1,
	         "kconfig extern 'CONFIG_REQUIRED', which has no value here"},
		{"kernel_variable", CALL, XDPB_PSEUDO_UNRESOLVED, 0,
	         "extern 'bpf_prog_active', which the object does not define"},
	};
	struct xdpb_image *image = object_open("externs");

	for (size_t i = 0; i < COUNT(uses); i++) {
		struct xdpb_code *code = object_link(image, uses[i].program);

		CU_ASSERT_STRING_EQUAL(
			code->names[code_reference(code, uses[i].opcode, uses[i].kind, uses[i].skip)
		                            ->imm],
			uses[i].name);
		xdpb_code_free(code);
	}
	xdpb_image_close(image);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(section_names_give_the_kind_of_program),
		UNIT_TEST(maps_have_their_attributes),
		UNIT_TEST(slots_are_filled),
		UNIT_TEST(static_maps_are_told_apart),
		UNIT_TEST(typed_maps_need_btf),
		UNIT_TEST(legacy_objects_load),
		UNIT_TEST(data_sections_become_maps),
		UNIT_TEST(functions_are_appended_once),
		UNIT_TEST(functions_have_linkage_parameters_and_lines),
		UNIT_TEST(tags_are_read),
		UNIT_TEST(kconfig_is_a_frozen_map),
		UNIT_TEST(externs_are_named),
	};

	return UNIT_RUN("image", tests);
}
