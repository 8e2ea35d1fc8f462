/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding what an ELF file declares to an object, which may have other files already. */
#include "common/error.h"
#include "runtime/choices.h"
#include "runtime/object.h"

struct job {
	struct xdpb_object *object;
	struct xdpb_object_file *file;
	const struct xdpb_image *image;
	const char *name;
	const char *const *shared;
	/* What the object had before. */
	uint32_t map_count;
	uint32_t program_count;
	uint32_t global_count;
};

/* A name that an earlier file has gets this file's before it: "balancer/.bss" for balancer.o. */
static const char *
choose_name(const struct job *job, const char *name, bool is_taken)
{
	if (!is_taken)
		return name;

	const char *stem = basename(job->name);
	const size_t length = strcspn(stem, ".");
	const size_t size = length + strlen(name) + sizeof("/");
	char *longer = xdpb_arena_alloc(&job->object->arena, size, 1);

	if (longer != NULL)
		snprintf(longer, size, "%.*s/%s", (int)length, stem, name);
	return longer;
}

static int
fail_twice(const char *what, const char *name)
{
	return xdpb_fail(EEXIST, "the object has a %s '%s' already: give the files different names",
	                 what, name);
}

static bool
is_listed(const char *const *names, const char *name)
{
	for (; names != NULL && *names != NULL; names++)
		if (xdpb_name_matches(name, *names))
			return true;
	return false;
}

static struct xdpb_object_map *
earlier_map(const struct job *job, const char *name)
{
	struct xdpb_object_map *entry = xdpb_object_entry_by_name(job->object, name);

	return entry != NULL && entry->index < job->map_count ? entry : NULL;
}

static int
declare_map(const struct job *job, uint32_t index)
{
	struct xdpb_image_map source = job->image->maps[index];
	struct xdpb_object_map *earlier = earlier_map(job, source.def.name);
	struct xdpb_map_def *def = &source.def;

	/* The programs that leave these to their loader index them by CPU. */
	if (def->max_entries == 0 &&
	    (def->type == BPF_MAP_TYPE_ARRAY || def->type == BPF_MAP_TYPE_CPUMAP))
		def->max_entries = job->object->cpus;
	if (earlier != NULL && is_listed(job->shared, def->name)) {
		job->file->maps[index] = earlier;
		if (source.is_section)
			return xdpb_fail(EINVAL, "map '%s' holds variables, and cannot be shared",
			                 def->name);
		if (xdpb_map_def_compare(&earlier->source.def, def, true) != 0)
			return xdpb_fail(EINVAL, "map '%s' cannot be shared: %s", def->name,
			                 xdpb_last_error());
		return 0;
	}
	def->name = choose_name(job, def->name, earlier != NULL);
	if (def->name == NULL)
		return -ENOMEM;
	if (earlier_map(job, def->name) != NULL)
		return fail_twice("map", def->name);
	source.slot_count = 0;
	job->file->maps[index] = xdpb_object_declare_map(job->object, &source, job->file->btf);
	return job->file->maps[index] != NULL ? 0 : -errno;
}

static int
declare_slots(const struct job *job, uint32_t index)
{
	const struct xdpb_image_map *own = &job->image->maps[index];
	struct xdpb_image_map *source = &job->file->maps[index]->source;

	if (own->slot_count == 0)
		return 0;

	struct xdpb_image_slot *slots =
		XDPB_ARENA_NEW(&job->object->arena, struct xdpb_image_slot,
	                       (size_t)source->slot_count + own->slot_count);
	if (slots == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < source->slot_count; i++)
		slots[i] = source->slots[i];
	for (uint32_t i = 0; i < own->slot_count; i++) {
		const uint32_t target = own->slots[i].target;

		slots[source->slot_count++] = (struct xdpb_image_slot){
			own->slots[i].key, own->def.type == BPF_MAP_TYPE_PROG_ARRAY
						   ? job->program_count + target
						   : job->file->maps[target]->index};
	}
	source->slots = slots;
	return 0;
}

static bool
is_earlier_program(const struct job *job, const char *name)
{
	const struct xdpb_program *program = xdpb_object_program_by_name(job->object, name);

	return program != NULL && program->file != job->file;
}

static int
declare_program(const struct job *job, uint32_t index)
{
	struct xdpb_object *object = job->object;
	struct xdpb_image_program def = job->image->programs[index];

	def.name = choose_name(job, def.name, is_earlier_program(job, def.name));
	if (def.name == NULL)
		return -ENOMEM;
	if (is_earlier_program(job, def.name))
		return fail_twice("program", def.name);

	struct xdpb_program *program =
		xdpb_context_add_program(object->context, &def, object->origin, job->file->btf);
	if (program == NULL)
		return -ENOMEM;
	program->file = job->file;
	program->index = index;
	return xdpb_object_list_program(object, program);
}

static int
declare_global(const struct job *job, uint32_t index)
{
	struct xdpb_image_global global = job->image->globals[index];
	bool is_taken = false;

	for (uint32_t i = 0; i < job->global_count && !is_taken; i++)
		is_taken = strcmp(job->object->globals.items[i].name, global.name) == 0;
	global.map = job->file->maps[global.map]->index;
	global.name = choose_name(job, global.name, is_taken);
	return global.name != NULL && XDPB_PUSH(&job->object->globals, global) ? 0 : -ENOMEM;
}

static int
each(const struct job *job, uint32_t count, int (*declare)(const struct job *job, uint32_t index))
{
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < count; i++)
		err = declare(job, i);
	return err;
}

int
xdpb_object_declare(struct xdpb_object *object, const char *name, struct xdpb_image *image,
                    const char *const *shared)
{
	struct xdpb_btf *btf = xdpb_btf_create(object->context, image);
	struct xdpb_object_file *file = XDPB_ARENA_NEW(&object->arena, struct xdpb_object_file, 1);

	if (btf == NULL || file == NULL || !XDPB_PUSH(&object->files, file)) {
		xdpb_btf_put(btf);
		return -ENOMEM;
	}
	file->btf = btf;
	file->maps = XDPB_ARENA_NEW(&object->arena, struct xdpb_object_map *, image->map_count);
	if (file->maps == NULL)
		return -ENOMEM;

	const struct job job = {object,
	                        file,
	                        image,
	                        name,
	                        shared,
	                        object->maps.count,
	                        object->programs.count,
	                        object->globals.count};
	int err = each(&job, image->map_count, declare_map);
	if (err == 0)
		err = each(&job, image->program_count, declare_program);
	if (err == 0)
		err = each(&job, image->map_count, declare_slots);
	return err ?: each(&job, image->global_count, declare_global);
}
