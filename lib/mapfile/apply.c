/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stores a map file in an object. The entries are encoded twice, to check them and then to store
 * them, which takes no memory for each.
 */
#include <string.h>

#include "common/error.h"
#include "mapfile/check.h"
#include "mapfile/mapfile.h"
#include "mapfile/settings.h"
#include "runtime/choices.h"

/* A map that the file has entries for. */
struct target {
	struct xdpb_shape shape;
	struct xdpb_check check;
	size_t count;
	bool saved;
};

struct job {
	const struct xdpb_mapfile *file;
	const struct xdpb_mapfile *saved;     /* whose maps are left alone, or NULL */
	const struct xdpb_observer *observer; /* or NULL */
	struct xdpb_object *object;
	struct xdpb_encoder encoder;
	struct xdpb_arena arena;
	struct target *targets;  /* by the map's place in the object */
	struct target **of_list; /* by the list's place in the file */
	struct target *current;
	enum xdpb_store_scope scope;
	bool storing;
};

static struct target *
target_of(const struct job *job, const struct xdpb_map *map)
{
	return &job->targets[xdpb_object_entry_of(job->object, map)->index];
}

static int
find_targets(struct job *job)
{
	const struct xdpb_mapfile *file = job->file;

	job->targets = XDPB_ARENA_NEW(&job->arena, struct target, job->object->maps.count);
	job->of_list = XDPB_ARENA_NEW(&job->arena, struct target *, file->lists.count);
	if (job->targets == NULL || job->of_list == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < file->lists.count; i++) {
		const struct xdpb_map *map =
			xdpb_list_target(file, &file->lists.items[i], job->object);

		if (map == NULL)
			return errno == ENOMEM ? -ENOMEM : -EINVAL;
		job->of_list[i] = target_of(job, map);
		if (job->scope != XDPB_STORE_SHARED ||
		    xdpb_object_entry_of(job->object, map)->is_live)
			job->of_list[i]->count += file->lists.items[i].count;
	}
	for (uint32_t i = 0; job->saved != NULL && i < job->saved->list_names.count; i++) {
		const struct xdpb_map *map =
			xdpb_object_map_by_name(job->object, job->saved->list_names.items[i].name);

		if (map != NULL)
			target_of(job, map)->saved = true;
	}
	return 0;
}

static int
start_checks(struct job *job)
{
	uint64_t growth = 0;
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < job->object->maps.count; i++) {
		struct target *target = &job->targets[i];

		if (target->count == 0)
			continue;
		err = xdpb_shape_init(&target->shape, &job->arena, job->object,
		                      job->object->maps.items[i]->map);
		if (err == 0)
			err = xdpb_check_start(&target->check, &target->shape, target->count);
		if (err != 0)
			break;
		growth += xdpb_check_growth(&target->shape, target->count);
		if (xdpb_context_check_memory(job->object->context, growth) != 0)
			err = xdpb_fail(ENOMEM, "map '%s': %s", target->shape.map->def.name,
			                xdpb_last_error());
	}
	return err;
}

static int
store_entry(const struct job *job, const struct xdpb_shape *shape, const struct xdpb_entry *entry)
{
	if (!xdpb_shape_is_section(shape))
		return xdpb_map_store(shape->map, shape->key_bytes, shape->value_bytes, BPF_ANY);

	int err = shape->map->frozen ? 0 : xdpb_section_store(shape, entry);
	return err != 0 ? err : xdpb_settings_note(&job->encoder, shape, entry);
}

static int
tell(const struct job *job, const struct xdpb_entry *entry)
{
	if (job->storing && job->observer != NULL)
		job->observer->stored(job->observer->context, &job->encoder, &job->current->shape,
		                      entry);
	return 0;
}

static int
apply_entry(void *context, const struct xdpb_entry *entry)
{
	struct job *job = context;
	const struct xdpb_shape *shape = &job->current->shape;

	if (xdpb_entry_has(entry, XDPB_FIELD_MAX_ENTRIES) && shape->map->def.inner == NULL)
		return xdpb_fail(EINVAL, "max_entries: it sizes an inner map, in a map of maps");
	if (xdpb_entry_has(entry, XDPB_FIELD_BLOOM))
		return xdpb_bloom_apply_piece(entry, &job->encoder, shape, job->storing)
		               ?: tell(job, entry);
	if (xdpb_entry_is_vacant(entry, shape))
		return 0;

	int err = xdpb_entry_encode(entry, &job->encoder, shape);
	if (err != 0)
		return err;
	if (!job->storing)
		return xdpb_check_entry(&job->current->check, shape);
	return store_entry(job, shape, entry) ?: tell(job, entry);
}

static bool
is_spared(const struct job *job, const struct target *target)
{
	return target->saved ||
	       !xdpb_store_reaches(job->scope,
	                           xdpb_object_entry_of(job->object, target->shape.map));
}

static int
apply_list(struct job *job, uint32_t index)
{
	job->current = job->of_list[index];
	job->encoder.order = job->file->lists.items[index].order;
	if (job->storing && is_spared(job, job->current))
		return 0;
	return xdpb_list_walk(job->file, &job->file->lists.items[index],
	                      job->current->shape.map->def.name, apply_entry, job);
}

/* Maps of maps come last, so that running programs never find an inner map half filled. */
static int
apply_lists(struct job *job)
{
	int err = 0;

	for (int outer = 0; outer <= 1; outer++)
		for (uint32_t i = 0; err == 0 && i < job->file->lists.count; i++)
			if (job->of_list[i]->count != 0 &&
			    (job->of_list[i]->shape.map->def.inner != NULL) == outer)
				err = apply_list(job, i);
	return err;
}

static int
check_file(struct job *job)
{
	int err = xdpb_mapfile_create_inner_maps(job->file, job->object);

	if (err == 0)
		err = find_targets(job);
	if (err == 0)
		err = start_checks(job);
	if (err == 0)
		err = apply_lists(job);
	for (uint32_t i = 0; job->targets != NULL && i < job->object->maps.count; i++)
		xdpb_check_free(&job->targets[i].check);
	return err;
}

static int
store(const struct xdpb_mapfile *file, struct xdpb_object *object, enum xdpb_store_scope scope,
      const struct xdpb_mapfile *saved, const struct xdpb_observer *observer)
{
	struct job job = {
		.file = file,
		.saved = saved,
		.observer = observer,
		.object = object,
		.encoder = {.object = object},
		.scope = scope,
	};

	xdpb_context_lock(object->context);
	uint32_t map_count = object->maps.count;
	int err = object->has_maps ? check_file(&job)
	                           : xdpb_fail(EINVAL, "the maps are not created yet");
	job.storing = true;
	if (err == 0)
		err = apply_lists(&job);
	else
		xdpb_object_drop_maps(object, map_count);
	xdpb_context_unlock(object->context);
	xdpb_encoder_free(&job.encoder);
	xdpb_arena_free(&job.arena);
	return err != 0 ? xdpb_fail(-err, "%s: %s", file->path, xdpb_last_error()) : 0;
}

int
xdpb_mapfile_store(const struct xdpb_mapfile *file, struct xdpb_object *object,
                   enum xdpb_store_scope scope, const struct xdpb_observer *observer)
{
	return store(file, object, scope, NULL, observer);
}

int
xdpb_mapfile_apply(const struct xdpb_mapfile *file, struct xdpb_object *object)
{
	return store(file, object, XDPB_STORE_ALL, NULL, NULL);
}

int
xdpb_mapfile_apply_except(const struct xdpb_mapfile *file, struct xdpb_object *object,
                          const struct xdpb_mapfile *saved)
{
	return store(file, object, XDPB_STORE_ALL, saved, NULL);
}
