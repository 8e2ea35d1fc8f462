/* SPDX-License-Identifier: BSD-3-Clause */
/* Questions about a file and an object that change neither, such as which map a list is for. */
#include <string.h>

#include "common/error.h"
#include "mapfile/mapfile.h"
#include "runtime/choices.h"

enum {
	KERNEL_NAME_LENGTH = BPF_OBJ_NAME_LEN - 1
};

enum fit {
	FIT_NO_MEMORY = -1,
	FIT_NONE,
	FIT_LOOSE, /* the entries could be stored */
	FIT_EXACT, /* and they are as bpftool would print this map's */
};

/* A walk over a list for a map that it may or may not be meant for. */
struct probe {
	struct xdpb_shape shape;
	struct xdpb_encoder encoder;
	bool loose;
	uint32_t cpus;
	xdpb_map_entry_fn callback;
	void *arg;
	int result; /* of the callback */
};

static int
run_probe(struct probe *probe, const struct xdpb_mapfile *file, const struct xdpb_list *list,
          const struct xdpb_object *object, struct xdpb_map *map, xdpb_entry_fn visit)
{
	struct xdpb_arena arena = {0};
	int err = xdpb_shape_init(&probe->shape, &arena, object, map);

	probe->encoder = (struct xdpb_encoder){object, .order = list->order};
	if (err == 0)
		err = xdpb_list_walk(file, list, map->def.name, visit, probe);
	xdpb_encoder_free(&probe->encoder);
	xdpb_arena_free(&arena);
	return err;
}

static int
try_entry(void *context, const struct xdpb_entry *entry)
{
	struct probe *probe = context;
	const struct xdpb_shape *shape = &probe->shape;
	struct xdpb_entry formatted;

	if (xdpb_entry_is_vacant(entry, shape))
		return 0;

	int err = xdpb_entry_encode(entry, &probe->encoder, shape);
	if (err != 0 || probe->loose)
		return err;
	probe->loose = xdpb_entry_has(entry, XDPB_FIELD_VALUES) != xdpb_map_is_per_cpu(shape->map);
	if (xdpb_entry_has(entry, XDPB_FIELD_FORMATTED))
		probe->loose |=
			xdpb_entry_split(entry->fields[XDPB_FIELD_FORMATTED], &formatted) != 0 ||
			xdpb_entry_encode(&formatted, &probe->encoder, shape) != 0;
	return 0;
}

static enum fit
try_map(const struct xdpb_mapfile *file, const struct xdpb_list *list,
        const struct xdpb_object *object, struct xdpb_map *map)
{
	struct probe probe = {0};

	if (xdpb_map_storage(map) == XDPB_STORAGE_NONE)
		return FIT_NONE;

	int err = run_probe(&probe, file, list, object, map, try_entry);
	if (err != 0)
		return err == -ENOMEM ? FIT_NO_MEMORY : FIT_NONE;
	return probe.loose ? FIT_LOOSE : FIT_EXACT;
}

static struct xdpb_map *
find_by_entries(const struct xdpb_mapfile *file, const struct xdpb_list *list,
                const struct xdpb_object *object)
{
	struct xdpb_choices choices = {0};
	struct xdpb_map *found = NULL;
	enum fit best = FIT_NONE;

	/* With one map there is nothing to tell apart, and its own errors say more. */
	if (object->maps.count == 1)
		return object->maps.items[0]->map;
	for (uint32_t i = 0; i < object->maps.count; i++) {
		struct xdpb_map *map = object->maps.items[i]->map;
		enum fit fit = try_map(file, list, object, map);

		if (fit == FIT_NO_MEMORY) {
			xdpb_fail_memory();
			return NULL;
		}
		if (fit > best) {
			choices = (struct xdpb_choices){0};
			best = fit;
			found = map;
		}
		if (fit == best)
			xdpb_choices_add(&choices, map->def.name);
	}
	if (found != NULL && choices.count == 1)
		return found;
	xdpb_set_error(
		EINVAL,
		"the list names no map, and its entries fit %s, so write it as " XDPB_BPFTOOL_WRAPPING
		": %s",
		found != NULL ? "several" : "none", xdpb_choices_hint(&choices));
	return NULL;
}

/* The kernel keeps only the start of a name. NULL unless exactly one map has it. */
static struct xdpb_map *
find_by_kernel_name(const struct xdpb_object *object, const char *name)
{
	struct xdpb_map *found = NULL;

	for (uint32_t i = 0; i < object->maps.count; i++) {
		if (strncmp(object->maps.items[i]->map->def.name, name, KERNEL_NAME_LENGTH) != 0)
			continue;
		if (found != NULL)
			return NULL;
		found = object->maps.items[i]->map;
	}
	return found;
}

/* As xdpb_list_target(), without the cost of a message for a name that no map has. */
static struct xdpb_map *
find_target(const struct xdpb_mapfile *file, const struct xdpb_list *list,
            const struct xdpb_object *object)
{
	if (list->name == NULL)
		return find_by_entries(file, list, object);

	struct xdpb_map *map = xdpb_object_map_by_name(object, list->name);
	return map == NULL && file->from_bpftool ? find_by_kernel_name(object, list->name) : map;
}

struct xdpb_map *
xdpb_list_target(const struct xdpb_mapfile *file, const struct xdpb_list *list,
                 const struct xdpb_object *object)
{
	struct xdpb_map *map = find_target(file, list, object);

	return map == NULL && list->name != NULL ? xdpb_object_need_map(object, list->name) : map;
}

static bool
is_cpumap(const struct xdpb_map *map)
{
	return map != NULL && map->def.type == BPF_MAP_TYPE_CPUMAP && map->unsupported == NULL;
}

static bool
has_cpumap(const struct xdpb_object *object)
{
	for (uint32_t i = 0; i < object->maps.count; i++)
		if (is_cpumap(object->maps.items[i]->map))
			return true;
	return false;
}

static int
count_cpumap_key(void *context, const struct xdpb_entry *entry)
{
	struct probe *probe = context;
	uint32_t cpu = 0;

	if (xdpb_entry_is_vacant(entry, &probe->shape))
		return 0;

	int err = xdpb_encode(&probe->encoder, "key", probe->shape.key,
	                      entry->fields[XDPB_FIELD_KEY], &cpu);
	if (err == 0 && cpu < XDPB_MAP_MAX_CPUS)
		probe->cpus = RTE_MAX(probe->cpus, cpu + 1);
	return err;
}

/* What is wrong with the file is left for xdpb_mapfile_apply() to report. */
uint32_t
xdpb_mapfile_cpus(const struct xdpb_mapfile *file, const struct xdpb_object *object)
{
	struct probe probe = {.cpus = file->cpus};

	if (!has_cpumap(object))
		return probe.cpus;
	for (uint32_t i = 0; i < file->lists.count; i++) {
		const struct xdpb_list *list = &file->lists.items[i];
		struct xdpb_map *map = find_target(file, list, object);

		if (is_cpumap(map))
			run_probe(&probe, file, list, object, map, count_cpumap_key);
	}
	return probe.cpus;
}

static int
hand_over(void *context, const struct xdpb_entry *entry)
{
	struct probe *probe = context;
	const struct xdpb_shape *shape = &probe->shape;

	if (xdpb_entry_has(entry, XDPB_FIELD_BLOOM))
		return xdpb_fail(ENOTSUP, "it has the filter's bits, which do not tell its values");
	if (probe->result != 0 || xdpb_entry_is_vacant(entry, shape))
		return 0;

	int err = xdpb_entry_encode(entry, &probe->encoder, shape);
	if (err == 0)
		probe->result = probe->callback(shape->key != NULL ? shape->key_bytes : NULL,
		                                shape->value_bytes, probe->arg);
	return err;
}

int
xdpb_mapfile_for_each(const struct xdpb_mapfile *file, const struct xdpb_object *object,
                      struct xdpb_map *map, xdpb_map_entry_fn callback, void *arg)
{
	struct probe probe = {.callback = callback, .arg = arg};
	int err = 0;

	if (map == NULL || xdpb_map_storage(map) == XDPB_STORAGE_NONE)
		return 0;
	for (uint32_t i = 0; err == 0 && probe.result == 0 && i < file->lists.count; i++)
		if (find_target(file, &file->lists.items[i], object) == map)
			err = run_probe(&probe, file, &file->lists.items[i], object, map,
			                hand_over);
	return err != 0 ? xdpb_fail(-err, "%s: %s", file->path, xdpb_last_error()) : probe.result;
}
