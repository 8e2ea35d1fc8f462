/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds our maps and linked instructions against libbpf's, for the objects on the command line.
 * With --kernel first, libbpf loads them for real, which applies CO-RE for the running kernel.
 */
#include <stdio.h>
#include <unistd.h>

#include <bpf/libbpf.h>

#include "objects.h"

enum {
	LIBBPF_POISON = 0xbad2310,
};

static char **paths;
static bool use_kernel;

/* Programs named so fail to load in the kernel, or differ from it on purpose. */
static bool
is_comparable(const char *name)
{
	return strncmp(name, "own_", 4) != 0 && strncmp(name, "unresolved_", 11) != 0;
}

static void
compare_maps(const struct xdpb_image *image, struct bpf_object *object)
{
	struct bpf_map *map;
	uint32_t count = 0;

	bpf_object__for_each_map(map, object) {
		const struct xdpb_map_def *def;

		REQUIRE(count < image->map_count);
		def = &image->maps[count++].def;
		CU_ASSERT(bpf_map__is_internal(map) || strcmp(def->name, bpf_map__name(map)) == 0);
		CU_ASSERT_EQUAL(def->type, bpf_map__type(map));
		CU_ASSERT_EQUAL(def->key_size, bpf_map__key_size(map));
		CU_ASSERT_EQUAL(def->value_size, bpf_map__value_size(map));
		CU_ASSERT_EQUAL(def->max_entries, bpf_map__max_entries(map));
		CU_ASSERT_EQUAL(def->flags, bpf_map__map_flags(map));
		CU_ASSERT_EQUAL(def->extra, bpf_map__map_extra(map));
		bpf_map__set_pin_path(map, NULL);
	}
	CU_ASSERT_EQUAL(count, image->map_count);
}

static void
compare_code(const struct xdpb_image *image, const struct bpf_program *program)
{
	struct xdpb_code *code = object_link(image, bpf_program__name(program));
	const struct bpf_insn *theirs = bpf_program__insns(program);

	REQUIRE(code->insn_count == bpf_program__insn_cnt(program));
	for (uint32_t i = 0; i < code->insn_count; i++) {
		const struct bpf_insn *ours = &code->insns[i];
		bool same = memcmp(ours, &theirs[i], sizeof(*ours)) == 0;

		if (ours->code == CALL && ours->src_reg == XDPB_PSEUDO_UNRESOLVED)
			same = theirs[i].imm == LIBBPF_POISON;
		else if (ours->code == CALL && ours->src_reg == BPF_PSEUDO_KFUNC_CALL)
			same = theirs[i].src_reg == BPF_PSEUDO_KFUNC_CALL;
		if (!same)
			printf("%s differs at instruction %u\n", code->name, i);
		CU_ASSERT(same);
	}
	xdpb_code_free(code);
}

static void
compare_object(const char *path)
{
	LIBBPF_OPTS(gen_loader_opts, without_kernel);
	struct xdpb_image *image = object_open_path(path);
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program;
	uint32_t compared = 0;

	REQUIRE(image != NULL && object != NULL);
	compare_maps(image, object);
	bpf_object__for_each_program(program, object) {
		const char *name = bpf_program__name(program);

		bpf_program__set_type(program, BPF_PROG_TYPE_XDP);
		bpf_program__set_autoload(program,
		                          image->programs[object_program(image, name)].is_xdp &&
		                                  is_comparable(name));
	}
	REQUIRE(use_kernel || bpf_object__gen_loader(object, &without_kernel) == 0);
	REQUIRE(bpf_object__load(object) == 0);
	bpf_object__for_each_program(program, object) {
		if (bpf_program__autoload(program)) {
			compare_code(image, program);
			compared++;
		}
	}
	CU_ASSERT_NOT_EQUAL(compared, 0);
	bpf_object__close(object);
	xdpb_image_close(image);
}

static void
objects_link_as_in_libbpf(void)
{
	REQUIRE(*paths != NULL);
	for (char **path = paths; *path != NULL; path++)
		compare_object(*path);
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {UNIT_TEST(objects_link_as_in_libbpf)};

	use_kernel = argc > 1 && strcmp(argv[1], "--kernel") == 0;
	paths = argv + 1 + use_kernel;
	if (use_kernel && (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_XDP, NULL) != 1 ||
	                   access("/sys/kernel/btf/vmlinux", R_OK) != 0))
		return unit_skip("needs a kernel with BTF, and the privilege to load XDP programs");
	return UNIT_RUN("libbpf", tests);
}
