/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing objects. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include <jansson.h>

#include "common/error.h"
#include "common/fnv.h"
#include "common/sized.h"
#include "runtime/inherit.h"
#include "runtime/load.h"

static const struct xdpb_legacy no_legacy;

static const struct xdpb_map_def log_def = {
	.name = "bpf_printk",
	.type = BPF_MAP_TYPE_RINGBUF,
	.max_entries = 1 << 20,
};

int
xdpb_object_blame(const struct xdpb_object *object, int result)
{
	return result < 0 ? xdpb_fail(-result, "%s: %s", object->name, xdpb_last_error()) : result;
}

static int
take_options(struct xdpb_object *object, const struct xdpb_object_opts *given,
             const struct xdpb_legacy *legacy)
{
	struct xdpb_object_opts opts;
	int err = xdpb_sized_read(&opts, sizeof(opts), given);

	if (err != 0)
		return err;
	if (opts.cpus > XDPB_MAP_MAX_CPUS)
		return xdpb_fail(E2BIG, "%u CPUs are past the limit of %d", opts.cpus,
		                 XDPB_MAP_MAX_CPUS);
	if (opts.loop_budget > UINT32_MAX)
		return xdpb_fail(E2BIG, "a loop budget must be below 2^32");
	if (opts.auto_llvm > XDPB_AUTO_LLVM_NEVER)
		return xdpb_fail(EINVAL, "unknown value of the option 'auto_llvm'");
	object->auto_llvm = opts.auto_llvm;
	object->cpus = opts.cpus;
	if (object->cpus == 0)
		object->cpus = MIN(get_nprocs_conf(), XDPB_MAP_MAX_CPUS);
	object->budget.whole = opts.loop_budget != 0 ? opts.loop_budget : XDPB_DEFAULT_LOOP_BUDGET;
	object->budget.turns = object->budget.whole;
	if (opts.engine == NULL && legacy->predecessor_count != 0)
		object->engine = legacy->predecessors[0]->engine;
	else
		object->engine = xdpb_engine_find(opts.engine);
	return object->engine != NULL ? 0 : -errno;
}

static int
create_programs(struct xdpb_object *object)
{
	const struct xdpb_image *image = object->image;

	object->programs = calloc(image->program_count + 1, sizeof(*object->programs));
	if (object->programs == NULL)
		return xdpb_fail_memory();
	for (uint32_t i = 0; i < image->program_count; i++)
		object->programs[i] = (struct xdpb_program){
			.target.id = i + 1,
			.object = object,
			.def = &image->programs[i],
		};
	return 0;
}

/* As in the kernel, a slot's program is not judged until another that can call it is loaded. */
static int
fill_slot(struct xdpb_object *object, struct xdpb_map *map, const struct xdpb_image_slot *slot)
{
	uint32_t id = slot->target + 1;

	if (map->def.key_size != sizeof(slot->key) || map->def.value_size != sizeof(id))
		return xdpb_fail(EINVAL, "map '%s': initial values need 4-byte keys and values",
		                 map->def.name);
	if (map->def.type == BPF_MAP_TYPE_PROG_ARRAY)
		return xdpb_map_control_update(map, &slot->key, &id, BPF_ANY,
		                               &object->programs[slot->target].target);
	/* The slot stays empty, so nothing may run on the outer map either. */
	if (object->maps.items[slot->target]->unsupported != NULL) {
		map->unsupported = object->maps.items[slot->target]->unsupported;
		return 0;
	}
	return xdpb_map_store(map, &slot->key, &id, BPF_ANY);
}

static int
fill_map(struct xdpb_object *object, struct xdpb_map *map, const struct xdpb_image_map *source)
{
	const uint32_t key = 0;
	int err = 0;

	if (source->initial != NULL && map->unsupported == NULL && !xdpb_map_is_shared(map))
		err = xdpb_map_control_update(map, &key, source->initial, BPF_ANY, NULL);
	for (uint32_t i = 0; err == 0 && i < source->slot_count && map->unsupported == NULL; i++)
		err = fill_slot(object, map, &source->slots[i]);
	return err;
}

static struct xdpb_map *
create_map(struct xdpb_object *object, struct xdpb_map_def def)
{
	/* The programs that leave these to their loader index them by CPU. */
	if (def.max_entries == 0 &&
	    (def.type == BPF_MAP_TYPE_ARRAY || def.type == BPF_MAP_TYPE_CPUMAP))
		def.max_entries = object->cpus;
	return xdpb_object_add_map(object, &def);
}

static int
create_maps(struct xdpb_object *object, const struct xdpb_legacy *legacy)
{
	const struct xdpb_image *image = object->image;

	for (uint32_t i = 0; i < image->map_count; i++)
		if (create_map(object, image->maps[i].def) == NULL)
			return errno == ENOMEM || errno == E2BIG ? -errno : -EINVAL;

	int err = xdpb_legacy_share(legacy, object);
	for (uint32_t i = 0; err == 0 && i < image->map_count; i++)
		err = fill_map(object, object->maps.items[i], &image->maps[i]);
	if (err == 0)
		err = xdpb_legacy_copy(legacy, object);
	if (err != 0)
		return err;
	object->log = xdpb_map_create(&log_def, object->cpus);
	return object->log != NULL ? 0 : -errno;
}

static struct xdpb_object *
create(const char *name, const void *bytes, size_t length, const struct xdpb_object_opts *opts,
       const struct xdpb_legacy *legacy)
{
	struct xdpb_image *image = xdpb_image_open(bytes, length);

	if (image == NULL) {
		xdpb_set_error(errno, "%s: %s", name, xdpb_last_error());
		return NULL;
	}

	size_t name_size = strlen(name) + 1;
	struct xdpb_object *object = calloc(1, sizeof(*object) + name_size);
	if (object == NULL) {
		xdpb_image_close(image);
		xdpb_set_error(ENOMEM, "%s: out of memory", name);
		return NULL;
	}
	object->name = memcpy(object + 1, name, name_size);
	object->image = image;
	object->digest = xdpb_fnv(XDPB_FNV_START, bytes, length);
	object->settings = json_object();
	pthread_mutex_init(&object->lock, NULL);

	int err =
		object->settings != NULL ? take_options(object, opts, legacy) : xdpb_fail_memory();
	if (err == 0)
		err = create_programs(object);
	if (err == 0)
		err = create_maps(object, legacy);
	if (err == 0)
		return object;
	xdpb_object_close(object);
	xdpb_set_error(-err, "%s: %s", name, xdpb_last_error());
	return NULL;
}

struct xdpb_object *
xdpb_object_open(const char *path, const struct xdpb_object_opts *opts)
{
	struct xdpb_object *object = NULL;
	char *bytes;
	size_t length;
	int err = xdpb_file_read(&xdpb_object_file, path, &bytes, &length);

	if (err == 0)
		object = create(path, bytes, length, opts, &no_legacy);
	else
		xdpb_set_error(-err, "%s: %s", path, xdpb_last_error());
	free(bytes);
	return object;
}

struct xdpb_object *
xdpb_object_open_memory(const char *name, const void *bytes, size_t length,
                        const struct xdpb_object_opts *opts)
{
	return create(name != NULL ? name : "object", bytes, length, opts, &no_legacy);
}

struct xdpb_object *
xdpb_object_open_heir(const char *name, const void *bytes, size_t length,
                      const struct xdpb_object_opts *opts, const struct xdpb_legacy *legacy)
{
	return create(name, bytes, length, opts, legacy);
}

const char *
xdpb_object_name(const struct xdpb_object *object)
{
	return object->name;
}

void
xdpb_object_disable(struct xdpb_object *object, uint32_t disabled)
{
	object->disabled = disabled;
}

void
xdpb_object_keep_code(struct xdpb_object *object)
{
	object->keep_code = true;
}

void
xdpb_object_close(struct xdpb_object *object)
{
	if (object == NULL)
		return;
	for (uint32_t i = 0; object->programs != NULL && i < object->image->program_count; i++)
		xdpb_program_unload(&object->programs[i]);
	xdpb_object_drop_maps(object, 0);
	xdpb_map_destroy(object->log);
	free((void *)object->maps.items);
	free(object->programs);
	json_decref(object->settings);
	xdpb_image_close((struct xdpb_image *)object->image);
	pthread_mutex_destroy(&object->lock);
	free(object);
}
