/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens an object, loads its programs, and writes its maps by their BTF. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"

enum {
	MAX_DUMPED_BYTES = 1 << 16,
	MUTATED_BYTES = 32,
};

/* An ELF file is full of offsets, so nearly every change of length is refused at once. */
size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	if (size == 0 || seed % 16 == 0)
		return LLVMFuzzerMutate(data, size, max_size);

	size_t start = seed / 16 % size;
	size_t length = MIN(size - start, MUTATED_BYTES);
	LLVMFuzzerMutate(data + start, length, length);
	return size;
}

static void
load(struct xdpb_program *program)
{
	if (xdpb_program_load(program) != 0)
		check_last_error();

	char *description = xdpb_program_describe(program);
	CHECK(description != NULL);
	check_json(description, strlen(description));
	free(description);
}

static void
dump(struct xdpb_object *object, const struct xdpb_map *map)
{
	struct xdpb_map_info info = {.size = sizeof(info)};

	CHECK(xdpb_map_get_info(map, &info) == 0);
	if ((uint64_t)info.max_entries * info.value_size > MAX_DUMPED_BYTES)
		return;

	const char *const names[] = {info.name, NULL};
	const struct xdpb_dump_opts opts = {.size = sizeof(opts), .only = names};
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	CHECK(out != NULL && xdpb_object_dump_maps(object, out, &opts) == 0 && fclose(out) == 0);
	check_json(text, length);
	free(text);
}

bool
fuzz_one(const uint8_t *data, size_t size)
{
	struct xdpb_object *object =
		xdpb_object_open_memory("input", data, size, &fuzz_object_opts);
	struct xdpb_program *program = NULL;
	struct xdpb_map *map = NULL;

	if (object == NULL) {
		check_last_error();
		return false;
	}
	while ((program = xdpb_object_next_program(object, program)) != NULL)
		load(program);
	while ((map = xdpb_object_next_map(object, map)) != NULL)
		dump(object, map);
	xdpb_object_close(object);
	return true;
}
