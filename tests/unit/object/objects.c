/* SPDX-License-Identifier: BSD-3-Clause */
#include "objects.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FIND(items, count, member, wanted)                                            \
	({                                                                            \
		uint32_t index = 0;                                                   \
		while (index < (count) && strcmp((items)[index].member, wanted) != 0) \
			index++;                                                      \
		if (index == (count))                                                 \
			unit_stop(wanted, __FILE__, __LINE__);                        \
		index;                                                                \
	})

const char *
object_path(const char *name)
{
	static char path[PATH_MAX];
	const char *variant = getenv("OBJECT_VARIANT");

	snprintf(path, sizeof(path), "%s/%s.%s.o", OBJECT_DIRECTORY, name,
	         variant != NULL ? variant : "v3");
	return path;
}

uint8_t *
object_bytes(const char *name, size_t *length)
{
	FILE *file = fopen(object_path(name), "rb");
	struct stat status;
	uint8_t *bytes;

	REQUIRE(file != NULL && fstat(fileno(file), &status) == 0);
	*length = status.st_size;
	bytes = malloc(*length);
	REQUIRE(bytes != NULL && fread(bytes, 1, *length, file) == *length);
	fclose(file);
	return bytes;
}

struct xdpb_image *
object_open_path(const char *path)
{
	char *bytes;
	size_t length;
	int err = xdpb_file_read(&xdpb_object_file, path, &bytes, &length);
	struct xdpb_image *image = err == 0 ? xdpb_image_open(bytes, length) : NULL;

	free(bytes);
	return image;
}

struct xdpb_image *
object_open(const char *name)
{
	struct xdpb_image *image = object_open_path(object_path(name));

	if (image == NULL)
		unit_stop(xdpb_last_error(), __FILE__, __LINE__);
	return image;
}

const struct xdpb_image_map *
object_map(const struct xdpb_image *image, const char *name)
{
	return &image->maps[FIND(image->maps, image->map_count, def.name, name)];
}

const struct xdpb_image_global *
object_global(const struct xdpb_image *image, const char *name)
{
	return &image->globals[FIND(image->globals, image->global_count, name, name)];
}

uint32_t
object_program(const struct xdpb_image *image, const char *name)
{
	return FIND(image->programs, image->program_count, name, name);
}

struct xdpb_code *
object_link(const struct xdpb_image *image, const char *name)
{
	struct xdpb_code *code = xdpb_image_link(image, object_program(image, name));

	REQUIRE(code != NULL);
	return code;
}

uint64_t
object_value(const struct xdpb_image *image, const char *name)
{
	const struct xdpb_image_global *global = object_global(image, name);
	const uint8_t *initial = image->maps[global->map].initial;
	uint64_t value = 0;

	REQUIRE(global->size <= sizeof(value));
	if (initial != NULL)
		memcpy(&value, initial + global->offset, global->size);
	return value;
}

const struct xdpb_function *
code_function(const struct xdpb_code *code, const char *name)
{
	return &code->functions[FIND(code->functions, code->function_count, name, name)];
}

const struct bpf_insn *
code_reference(const struct xdpb_code *code, uint8_t opcode, uint8_t kind, uint32_t skip)
{
	for (uint32_t i = 0; i < code->insn_count; i++)
		if (code->insns[i].code == opcode && code->insns[i].src_reg == kind && skip-- == 0)
			return &code->insns[i];
	unit_stop("the program has the reference", __FILE__, __LINE__);
}
