/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens an object, loads its programs, and writes its maps by their BTF. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "runtime/object.h"
#include "trial/digest.h"

enum {
	MAX_DUMPED_BYTES = 1 << 16,
	REMEMBERED_PROGRAMS = 1 << 16,
	/* So that changed names, source lines and constants are compiled too. */
	ALWAYS_LOAD_EVERY = 16,
};

/*
 * Compiling is most of a run, and most changes leave the code alone. Whether an input fails does
 * not depend on this memory, once it is run alone.
 */
static bool
is_compiled_before(const struct xdpb_program *program)
{
	static uint64_t seen[REMEMBERED_PROGRAMS];
	struct xdpb_code *code = xdpb_image_link(program->btf->image, program->index);

	if (code == NULL)
		return false;

	uint64_t digest =
		digest_add(DIGEST_START, code->insns, code->insn_count * sizeof(code->insns[0]));
	digest = digest_add(digest, &code->attach, sizeof(code->attach));
	for (uint32_t i = 0; i < code->name_count; i++)
		digest = digest_add(digest, code->names[i], strlen(code->names[i]));
	for (uint32_t i = 0; i < code->function_count; i++) {
		const struct xdpb_function *function = &code->functions[i];

		digest = digest_add(digest, &function->length, sizeof(function->length));
		for (int j = 0; function->global && j < XDPB_MAX_ARGS; j++)
			digest = digest_add(digest, &function->params[j],
			                    offsetof(typeof(function->params[j]), nonnull) + 1);
	}
	for (uint32_t i = 0; i < program->btf->image->map_count; i++) {
		const struct xdpb_image_map *map = &program->btf->image->maps[i];
		const uint32_t shape[] = {map->def.type,       map->def.key_size,
		                          map->def.value_size, map->def.max_entries,
		                          map->def.flags,      map->def.lock_offset};

		digest = digest_add(digest, shape, sizeof(shape));
	}
	xdpb_code_free(code);

	bool found = seen[digest % REMEMBERED_PROGRAMS] == digest;
	seen[digest % REMEMBERED_PROGRAMS] = digest;
	return found;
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
	static unsigned int runs;
	struct xdpb_object *object =
		xdpb_object_open_memory("input", data, size, &fuzz_object_opts);
	struct xdpb_program *program = NULL;
	struct xdpb_map *map = NULL;

	if (object == NULL) {
		check_last_error();
		return false;
	}
	runs++;
	while ((program = xdpb_object_next_program(object, program)) != NULL)
		if (!is_compiled_before(program) || runs % ALWAYS_LOAD_EVERY == 0)
			load(program);
	while ((map = xdpb_object_next_map(object, map)) != NULL)
		dump(object, map);
	xdpb_object_close(object);
	return true;
}
