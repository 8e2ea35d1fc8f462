/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that are no objects, and objects that are damaged. $MUTATIONS makes the search longer. */
#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "object/types.h"
#include "objects.h"

enum {
	DEFAULT_MUTATIONS = 3000,
	THREADS = 4,
};

static atomic_uint libbpf_messages;

static int
count_message(enum libbpf_print_level level, const char *format, va_list args)
{
	(void)level;
	(void)format;
	(void)args;
	libbpf_messages++;
	return 0;
}

static bool
refused(struct xdpb_image *image, int code, const char *cause)
{
	bool as_expected =
		image == NULL && errno == code && strstr(xdpb_last_error(), cause) != NULL;

	if (!as_expected)
		printf("expected '%s', got '%s'\n", cause, xdpb_last_error());
	xdpb_image_close(image);
	return as_expected;
}

static void
other_files_are_named(void)
{
	CU_ASSERT(refused(object_open_path("/"), EISDIR, "directory"));
	CU_ASSERT(refused(object_open_path("/no/such/object"), ENOENT, "No such file"));
	CU_ASSERT(refused(object_open_path("/dev/null"), EINVAL, "empty"));
	CU_ASSERT(refused(object_open_path("/dev/zero"), EINVAL, "not an ELF object"));
	CU_ASSERT(refused(object_open_path("/proc/self/exe"), EINVAL, "not a BPF object"));
	CU_ASSERT(refused(xdpb_image_open("#include <x>\n", 13), EINVAL, "C source"));
	CU_ASSERT(refused(xdpb_image_open("BC\xc0\xde", 4), EINVAL, "bitcode"));
}

static void
foreign_objects_are_named(void)
{
	static const struct {
		size_t offset;
		uint8_t value;
		const char *cause;
	} edits[] = {
		{EI_CLASS, ELFCLASS32, "32-bit"},
		{EI_DATA, ELFDATA2MSB, "big-endian"},
		{offsetof(Elf64_Ehdr, e_type), ET_EXEC, "relocatable"},
	};
	size_t length;
	uint8_t *bytes = object_bytes("calls", &length);

	for (size_t i = 0; i < COUNT(edits); i++) {
		uint8_t original = bytes[edits[i].offset];

		bytes[edits[i].offset] = edits[i].value;
		CU_ASSERT(refused(xdpb_image_open(bytes, length), EINVAL, edits[i].cause));
		bytes[edits[i].offset] = original;
	}
	for (size_t kept = SELFMAG; kept < length; kept += 13)
		CU_ASSERT(refused(xdpb_image_open(bytes, kept), EINVAL, "truncated"));
	CU_ASSERT(refused(xdpb_image_open(bytes, XDPB_MAX_OBJECT_BYTES + 1), E2BIG, "128 MiB"));
	free(bytes);
}

/* Type 1 is an int, and each of `count` more is a typedef of the type `distance` after it. */
static int
open_typedef_chain(int count, int distance)
{
	struct btf *btf = btf__new_empty();
	struct xdpb_arena arena = {0};
	struct xdpb_types types = {0};
	const void *bytes;
	uint32_t size;
	int err;

	btf__add_int(btf, "int", 4, 0);
	for (int id = 2; id < 2 + count; id++)
		btf__add_typedef(btf, "link", id + distance);
	bytes = btf__raw_data(btf, &size);
	err = xdpb_types_open(&types, &arena, bytes, size);
	btf__free(types.btf);
	btf__free(btf);
	xdpb_arena_free(&arena);
	return err;
}

static void
types_nest_to_a_limit(void)
{
	CU_ASSERT_EQUAL(open_typedef_chain(XDPB_MAX_TYPE_DEPTH - 1, -1), 0);
	CU_ASSERT_EQUAL(open_typedef_chain(XDPB_MAX_TYPE_DEPTH, -1), -E2BIG);
	CU_ASSERT_EQUAL(open_typedef_chain(1, 0), -E2BIG);
	CU_ASSERT_EQUAL(open_typedef_chain(1, 1), -EINVAL);
}

static bool
starts_function(const struct xdpb_code *code, int64_t insn)
{
	for (uint32_t i = 0; i < code->function_count; i++)
		if (code->functions[i].start == insn)
			return true;
	return false;
}

/* What code.h promises about a reference. */
static bool
reference_holds(const struct xdpb_image *image, const struct xdpb_code *code, uint32_t at)
{
	const struct bpf_insn *insn = &code->insns[at];
	uint32_t index = insn->imm;

	if ((insn->code != CALL && insn->code != WIDE) || insn->src_reg == 0)
		return true;
	if (insn->src_reg == (insn->code == CALL ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC))
		return starts_function(code, (int64_t)at + 1 + insn->imm);
	if (insn->code == WIDE && insn->src_reg != BPF_PSEUDO_BTF_ID)
		return index < image->map_count;
	return index < code->name_count && strlen(code->names[index]) <= XDPB_MAX_NAME;
}

static bool
image_holds(const struct xdpb_image *image)
{
	bool holds = true;

	for (uint32_t i = 0; i < image->global_count; i++) {
		const struct xdpb_image_global *global = &image->globals[i];

		holds &= (uint64_t)global->offset + global->size <=
		         image->maps[global->map].def.value_size;
	}
	for (uint32_t i = 0; i < image->map_count; i++) {
		const struct xdpb_image_map *map = &image->maps[i];

		holds &= !map->def.has_lock ||
		         (uint64_t)map->def.lock_offset + 4 <= map->def.value_size;
		for (uint32_t j = 0; j < map->slot_count; j++)
			holds &= map->slots[j].target <
			         (map->def.inner != NULL ? image->map_count : image->program_count);
	}
	for (uint32_t i = 0; i < image->program_count; i++) {
		struct xdpb_code *code = xdpb_image_link(image, i);

		for (uint32_t j = 0; code != NULL && j < code->insn_count; j++)
			holds &= reference_holds(image, code, j);
		xdpb_code_free(code);
	}
	return holds;
}

static void
mutate(uint8_t *bytes, size_t length, unsigned short seed[3])
{
	static const uint32_t edges[] = {0, 1, 4, 8, 0xffff, INT32_MAX, 1U << 31, UINT32_MAX};
	size_t at = nrand48(seed) % (length - sizeof(edges[0]));

	switch (nrand48(seed) % 4) {
	case 0:
		bytes[at] ^= 1 << nrand48(seed) % 8;
		break;
	case 1:
		bytes[at] = nrand48(seed);
		break;
	case 2:
		bytes[at - at % 4] = nrand48(seed) % 32; /* a plausible index */
		break;
	default:
		memcpy(bytes + at - at % 4, &edges[nrand48(seed) % COUNT(edges)], sizeof(edges[0]));
	}
}

static void
mutants_are_refused_or_consistent(void)
{
	static const char *const objects[] = {"calls", "maps", "externs", "core", "legacy-plain"};
	const char *wanted = getenv("MUTATIONS");
	unsigned long rounds = wanted != NULL ? strtoul(wanted, NULL, 10) : DEFAULT_MUTATIONS;
	unsigned short seed[3] = {1, 2, 3};

	for (size_t i = 0; i < COUNT(objects); i++) {
		size_t length;
		uint8_t *original = object_bytes(objects[i], &length);
		uint8_t *bytes = malloc(length);
		unsigned long opened = 0;

		REQUIRE(bytes != NULL);
		for (unsigned long round = 0; round < rounds; round++) {
			struct xdpb_image *image;

			memcpy(bytes, original, length);
			for (unsigned long edits = 1 + round % 6; edits != 0; edits--)
				mutate(bytes, length, seed);
			image = xdpb_image_open(bytes, length);
			CU_ASSERT(image != NULL ? image_holds(image) : errno != ENOMEM);
			opened += image != NULL;
			xdpb_image_close(image);
		}
		CU_ASSERT(opened > 0 && opened < rounds);
		free(bytes);
		free(original);
	}
}

/* Returns NULL on a failure. */
static void *
open_repeatedly(void *path)
{
	for (int i = 0; i < 50; i++) {
		struct xdpb_image *image = object_open_path(path);
		bool holds = image != NULL && image_holds(image);

		xdpb_image_close(image);
		if (!holds)
			return NULL;
	}
	return path;
}

static void
threads_open_at_once(void)
{
	void *path = (void *)object_path("core");
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, open_repeatedly, path) == 0);
	for (size_t i = 0; i < THREADS; i++) {
		void *result = NULL;

		pthread_join(threads[i], &result);
		CU_ASSERT_PTR_NOT_NULL(result);
	}
}

static void
libbpf_stayed_silent_and_kept_our_callback(void)
{
	CU_ASSERT_EQUAL(libbpf_messages, 0);
	CU_ASSERT(libbpf_set_print(NULL) == count_message);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(threads_open_at_once),
		UNIT_TEST(other_files_are_named),
		UNIT_TEST(foreign_objects_are_named),
		UNIT_TEST(types_nest_to_a_limit),
		UNIT_TEST(mutants_are_refused_or_consistent),
		UNIT_TEST(libbpf_stayed_silent_and_kept_our_callback),
	};

	libbpf_set_print(count_message);
	return UNIT_RUN("damage", tests);
}
