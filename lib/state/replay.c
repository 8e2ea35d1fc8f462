/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/replay.h"

#include <search.h>
#include <stdlib.h>

#include "common/error.h"
#include "map/writes.h"
#include "mapfile/mapfile.h"
#include "mapfile/padding.h"
#include "mapfile/scalar.h"
#include "mapfile/section.h"
#include "mapfile/timer.h"
#include "state/absent.h"
#include "state/contents.h"
#include "state/header.h"
#include "state/per_cpu.h"

static int
compare_outcomes(const void *first, const void *second)
{
	return strcmp(((const struct xdpb_outcome *)first)->name,
	              ((const struct xdpb_outcome *)second)->name);
}

static struct xdpb_outcome *
outcome_of(struct xdpb_replay *replay, const char *name)
{
	struct xdpb_outcome **found =
		tfind(&(struct xdpb_outcome){.name = name}, &replay->by_name, compare_outcomes);

	if (found != NULL)
		return *found;

	size_t size = strlen(name) + 1;
	struct xdpb_outcome *outcome = xdpb_arena_alloc(&replay->arena, 1, sizeof(*outcome) + size);
	if (outcome == NULL)
		return NULL;
	outcome->name = memcpy(outcome + 1, name, size);
	if (tsearch(outcome, &replay->by_name, compare_outcomes) != NULL &&
	    XDPB_PUSH(&replay->outcomes, outcome))
		return outcome;
	xdpb_fail_memory();
	return NULL;
}

/* Takes the last error as the reason. Returns 0, since the rest is still restored. */
static int
note_unused(struct xdpb_outcome *outcome, uint64_t entries)
{
	outcome->failed += entries;
	outcome->reason = outcome->reason ?: strdup(xdpb_last_error());
	return outcome->reason != NULL ? 0 : xdpb_fail_memory();
}

static int
check_map(const struct xdpb_object *object, const struct xdpb_map *map, const json_t *saved_shape)
{
	if (map == NULL)
		return xdpb_fail(ENOENT, "%s has no such map", object->name);
	if (xdpb_map_storage(map) == XDPB_STORAGE_NONE || map->def.type == BPF_MAP_TYPE_XSKMAP)
		return xdpb_fail(EINVAL, "a %s takes no saved entries",
		                 xdpb_map_type_name(map->def.type));
	return xdpb_header_check_shape(saved_shape, object, map);
}

/* Variables that the saved section lacks keep their values. */
static int
clear_section(const struct xdpb_outcome *outcome)
{
	const struct xdpb_layout *section = outcome->shape.value;
	const json_t *variables = json_object_get(outcome->saved_shape, "variables");
	char name[XDPB_NAME_SIZE];
	const uint32_t key = 0;

	if (section->count == 0)
		return xdpb_contents_revert(&outcome->shape, &key);
	for (uint32_t i = 0; i < section->count; i++)
		if (json_object_get(variables, xdpb_name_escape(name, section->members[i].name)))
			xdpb_contents_revert_variable(&outcome->shape, &section->members[i]);
	return 0;
}

/* The entries that follow are all that the map had, so the slots that the source filled go. */
static int
begin_map(struct xdpb_replay *replay, struct xdpb_outcome *outcome, json_t *saved_shape,
          bool afresh)
{
	struct xdpb_object *object = replay->file->object;
	struct xdpb_map *map = xdpb_object_map_by_name(object, outcome->name);
	bool again = outcome->begun;

	if (again && !afresh)
		return 0;
	if (check_map(object, map, saved_shape) != 0) {
		outcome->shape.map = NULL;
		return note_unused(outcome, 0);
	}
	free(outcome->reason);
	json_decref(outcome->saved_shape);
	*outcome = (struct xdpb_outcome){.name = outcome->name,
	                                 .shape = outcome->shape,
	                                 .saved_shape = json_incref(saved_shape),
	                                 .begun = true};
	json_object_del(replay->absent, outcome->name);
	if (outcome->shape.map != map &&
	    xdpb_shape_init(&outcome->shape, &replay->arena, object, map) != 0)
		return -ENOMEM;
	if (xdpb_shape_is_section(&outcome->shape))
		return again ? clear_section(outcome) : 0;
	/* Each object that shares a queue has all of it in its file. */
	again |= xdpb_map_state(map)->is_shared && xdpb_map_storage(map) == XDPB_STORAGE_SEQUENCE;
	return again || outcome->shape.has_rules ? xdpb_contents_clear(&outcome->shape) : 0;
}

struct section_job {
	struct xdpb_replay *replay;
	struct xdpb_outcome *outcome;
};

static int
restore_variable(void *context, const char *name, const struct xdpb_member *variable,
                 struct xdpb_json given)
{
	const struct section_job *job = context;
	struct xdpb_outcome *outcome = job->outcome;
	const struct xdpb_shape *shape = &outcome->shape;

	if (variable == NULL) {
		xdpb_set_error(ENOENT, "the variable '%s' is gone", name);
		return note_unused(outcome, 1);
	}

	size_t offset = variable->bit_offset / 8;
	if (xdpb_encode(&job->replay->encoder, name, variable->layout, given,
	                shape->value_bytes + offset) != 0)
		return note_unused(outcome, 1);
	xdpb_map_write_bytes(shape->map, offset, shape->value_bytes + offset,
	                     variable->layout->size);
	outcome->used++;
	return 0;
}

/* Variable by variable, so that one which is gone or has changed does not cost the others. */
static int
restore_variables(struct xdpb_replay *replay, struct xdpb_outcome *outcome,
                  const struct xdpb_entry *entry)
{
	const struct xdpb_shape *shape = &outcome->shape;
	const uint32_t key = 0;
	int err = xdpb_section_walk(shape, entry, restore_variable,
	                            &(struct section_job){replay, outcome});

	if (err != 0 || (!xdpb_entry_has(entry, XDPB_FIELD_PADDING) && replay->guess.unit_ns == 0))
		return err;
	err = xdpb_map_control_lookup(shape->map, &key, shape->value_bytes, 0);
	xdpb_times_consider(&replay->guess, shape);
	if (err == 0 && xdpb_entry_has(entry, XDPB_FIELD_PADDING))
		err = xdpb_padding_encode(&replay->encoder, shape,
		                          entry->fields[XDPB_FIELD_PADDING]);
	return err ?: xdpb_map_store(shape->map, &key, shape->value_bytes, BPF_ANY);
}

static const char *
saved_slot(const struct xdpb_outcome *outcome, const void *key)
{
	const json_t *slots = json_object_get(outcome->saved_shape, "slots");
	char text[XDPB_NUMBER_TEXT_SIZE];
	uint32_t index;

	if (slots == NULL || outcome->shape.map->def.key_size != sizeof(index))
		return NULL;
	memcpy(&index, key, sizeof(index));
	return json_string_value(json_object_get(slots, xdpb_number_text(text, index, false)));
}

/* An entry that names a program or an inner map. */
static int
restore_reference(struct xdpb_replay *replay, struct xdpb_outcome *outcome,
                  const struct xdpb_entry *entry)
{
	const struct xdpb_shape *shape = &outcome->shape;
	struct xdpb_object *object = replay->file->object;
	char name[XDPB_NAME_SIZE] = "";
	uint32_t size = 0;
	int err = xdpb_entry_encode_key(entry, &replay->encoder, shape);

	if (err != 0)
		return err;
	xdpb_json_text(xdpb_entry_named_value(entry), name, sizeof(name));
	xdpb_number_read_u32(entry->fields[XDPB_FIELD_MAX_ENTRIES], &size);

	/* What the old source put in a slot is for the new source to decide. */
	const char *initial = saved_slot(outcome, shape->key_bytes);
	if (initial != NULL && strcmp(initial, name) == 0)
		return xdpb_contents_revert(shape, shape->key_bytes);

	/* With another size, it is a new map that has the name of one which was freed. */
	const struct xdpb_map *known = xdpb_object_map_by_name(object, name);
	if (shape->map->def.inner != NULL && known != NULL && size != 0 &&
	    known->def.max_entries != size)
		xdpb_object_note_unheld(object, known);
	if (shape->map->def.inner != NULL && name[0] != '\0' &&
	    xdpb_object_map_by_name(object, name) == NULL &&
	    xdpb_object_add_inner_map(object, shape->map, name, size) == NULL)
		err = -errno;
	if (err == 0)
		err = xdpb_entry_encode(entry, &replay->encoder, shape);
	if (err == 0)
		err = xdpb_map_store(shape->map, shape->key_bytes, shape->value_bytes, BPF_ANY);
	if (err == 0)
		return 0;
	note_unused(outcome, 0);
	/* Nobody emptied the slot, so the source's is better than none. */
	xdpb_contents_revert(shape, shape->key_bytes);
	return err;
}

static const char *
saved_port(const struct xdpb_replay *replay, const struct xdpb_shape *shape)
{
	const char *name;
	json_t *number;
	uint32_t ifindex;

	if (shape->map->def.type == BPF_MAP_TYPE_CPUMAP)
		return NULL;
	memcpy(&ifindex, shape->value_bytes, sizeof(ifindex));
	json_object_foreach(json_object_get(replay->saved->header, "ports"), name, number)
		if (json_integer_value(number) == ifindex)
			return name;
	return NULL;
}

static int
restore_entry(struct xdpb_replay *replay, struct xdpb_outcome *outcome, struct xdpb_json text,
              const struct xdpb_entry *entry)
{
	const struct xdpb_shape *shape = &outcome->shape;

	if (xdpb_entry_has(entry, XDPB_FIELD_BLOOM))
		return xdpb_bloom_apply_piece(entry, &replay->encoder, shape, true);
	if (shape->value->kind == XDPB_LAYOUT_PROGRAM || shape->value->kind == XDPB_LAYOUT_MAP)
		return restore_reference(replay, outcome, entry);

	int result = xdpb_per_cpu_encode(entry, &replay->encoder, shape);
	if (result < 0)
		return result;
	outcome->folded += result;
	if (xdpb_absent_applies(shape->map)) {
		const char *port = saved_port(replay, shape);

		xdpb_absent_forget(replay->absent, shape);
		if (!xdpb_absent_resolve(replay->file->state, replay->opts, shape, port)) {
			xdpb_map_remove(shape->map, shape->key_bytes);
			return xdpb_absent_add(replay->absent, shape, text, port);
		}
	}
	xdpb_times_consider(&replay->guess, shape);
	if (xdpb_entry_has(entry, XDPB_FIELD_TIMER))
		return xdpb_timer_store_entry(shape->map, shape->key_bytes, shape->value_bytes,
		                              entry->fields[XDPB_FIELD_TIMER]);
	return xdpb_map_store(shape->map, shape->key_bytes, shape->value_bytes, BPF_ANY);
}

static int
update(struct xdpb_replay *replay, struct xdpb_outcome *outcome, struct xdpb_json text)
{
	struct xdpb_entry entry;

	if (outcome->shape.map == NULL) {
		xdpb_set_error(ENOENT, "%s has no such map", replay->file->object->name);
		return note_unused(outcome, 1);
	}

	int err = xdpb_entry_split(text, &entry);
	if (err == 0 && xdpb_shape_is_section(&outcome->shape) && !xdpb_section_is_raw(&entry)) {
		err = restore_variables(replay, outcome, &entry);
	} else if (err == 0) {
		err = restore_entry(replay, outcome, text, &entry);
		outcome->used += err == 0;
	}
	return err != 0 ? note_unused(outcome, 1) : 0;
}

static int
read_entry(struct xdpb_replay *replay, struct xdpb_outcome *outcome,
           const struct xdpb_reader *reader)
{
	struct xdpb_json_document document;

	if (outcome->shape.map == NULL) {
		outcome->failed++;
		return 0;
	}

	int err = xdpb_json_parse(reader->text, reader->length, &document);
	if (err == 0) {
		err = update(replay, outcome, document.root);
	} else {
		xdpb_set_error(EINVAL, "the entry in line %zu is damaged", reader->line);
		err = note_unused(outcome, 1);
	}
	free(document.extents.items);
	return err;
}

static bool
is_wanted(const struct xdpb_replay *replay, const json_t *only, const char *name)
{
	return (only == NULL || json_object_get(only, name) != NULL) &&
	       !xdpb_restore_resets(replay->opts, name);
}

static int
read_list(struct xdpb_replay *replay, struct xdpb_reader *reader, const char *name, bool wanted)
{
	json_t *shape = json_object_get(json_object_get(replay->saved->header, "maps"), name);
	struct xdpb_outcome *outcome = NULL;
	struct xdpb_map_usage usage;
	int result = xdpb_reader_enter(reader, '[');

	if (result == 0 && wanted) {
		outcome = outcome_of(replay, name);
		result = outcome != NULL ? begin_map(replay, outcome, shape, false) : -ENOMEM;
	}
	while (result == 0 && (result = xdpb_reader_item(reader)) > 0)
		result = wanted ? read_entry(replay, outcome, reader) : 0;
	if (outcome == NULL)
		return result;
	outcome->cut_short = result != 0;
	if (result != 0 || outcome->shape.map == NULL ||
	    !xdpb_map_get_usage(outcome->shape.map, &usage) || usage.evictions == 0)
		return result;
	outcome->used -= usage.evictions;
	xdpb_set_error(E2BIG, "the map is full: its max_entries is %u",
	               outcome->shape.map->def.max_entries);
	return note_unused(outcome, usage.evictions);
}

static int
read_member(struct xdpb_replay *replay, struct xdpb_reader *reader, const char *name,
            const json_t *only)
{
	if (strcmp(name, XDPB_BASE_MEMBER) == 0) {
		xdpb_base_release(replay->base);
		replay->base = xdpb_base_create();
		return replay->base != NULL ? xdpb_base_read(replay->base, reader) : -ENOMEM;
	}
	if (strcmp(name, XDPB_HEADER_MEMBER) != 0 && strcmp(name, XDPB_CLOCK_MEMBER) != 0)
		return read_list(replay, reader, name, is_wanted(replay, only, name));

	int err = xdpb_reader_value(reader);
	if (err == 0 && strcmp(name, XDPB_CLOCK_MEMBER) == 0) {
		json_t *reading = json_loadb(reader->text, reader->length, 0, NULL);

		replay->has_clock |= xdpb_times_resume(reading);
		json_decref(reading);
	} else if (err == 0 && replay->saved->header == NULL) {
		replay->damage = replay->damage ?: strdup("its header is damaged");
	}
	return err;
}

static int
read_file(struct xdpb_replay *replay, const json_t *only)
{
	struct xdpb_reader reader;
	char name[XDPB_NAME_SIZE];
	int result = xdpb_reader_open(&reader, replay->saved->path);

	if (result == 0)
		result = xdpb_reader_enter(&reader, '{');
	while (result == 0 && (result = xdpb_reader_member(&reader, name)) > 0)
		result = read_member(replay, &reader, name, only);
	if (result == 0)
		result = xdpb_reader_finish(&reader);
	xdpb_reader_close(&reader);
	if (result != -EINVAL)
		return result;
	replay->damage = replay->damage ?: strdup(xdpb_last_error());
	return replay->damage != NULL ? 0 : xdpb_fail_memory();
}

/* An inner map exists once an outer map's entry names it, which may be after its own entries. */
static int
read_late_maps(struct xdpb_replay *replay)
{
	json_t *late = json_object();
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < replay->outcomes.count; i++) {
		const struct xdpb_outcome *outcome = replay->outcomes.items[i];
		const struct xdpb_map *map =
			xdpb_object_map_by_name(replay->file->object, outcome->name);

		if (!outcome->begun && map != NULL &&
		    xdpb_contents_source(replay->file->object, map) == NULL &&
		    json_object_set_new(late, outcome->name, json_true()) != 0)
			err = xdpb_fail_memory();
	}
	for (uint32_t i = 0; i < replay->outcomes.count; i++)
		if (json_object_get(late, replay->outcomes.items[i]->name) != NULL)
			replay->outcomes.items[i]->failed = 0;
	if (err == 0 && json_object_size(late) != 0)
		err = read_file(replay, late);
	json_decref(late);
	return err;
}

static void
remove_entry(struct xdpb_replay *replay, const struct xdpb_shape *shape, struct xdpb_json text)
{
	struct xdpb_entry entry;

	if (shape->map == NULL || xdpb_entry_split(text, &entry) != 0 ||
	    xdpb_entry_encode_key(&entry, &replay->encoder, shape) != 0)
		return;
	xdpb_absent_forget(replay->absent, shape);
	xdpb_contents_remove(shape, shape->key_bytes);
}

static int
apply_record(void *context, struct xdpb_json record)
{
	struct xdpb_replay *replay = context;
	struct xdpb_json updated = xdpb_json_member(record, "update");
	struct xdpb_json deleted = xdpb_json_member(record, "delete");
	struct xdpb_json cleared = xdpb_json_member(record, "clear");
	char name[XDPB_NAME_SIZE];

	if ((!xdpb_json_text(updated, name, sizeof(name)) &&
	     !xdpb_json_text(deleted, name, sizeof(name)) &&
	     !xdpb_json_text(cleared, name, sizeof(name))) ||
	    !is_wanted(replay, replay->only, name))
		return 0;

	struct xdpb_outcome *outcome = outcome_of(replay, name);
	if (outcome == NULL)
		return -ENOMEM;
	if (cleared.start != NULL) {
		json_t *shape = xdpb_saved_parse(xdpb_json_member(record, "shape"));
		int err = begin_map(replay, outcome, shape, true);

		json_decref(shape);
		return err;
	}
	/* The file ended before this map, but the changes to it are still worth having. */
	if (!outcome->begun && outcome->reason == NULL) {
		const json_t *shapes = json_object_get(replay->saved->header, "maps");
		int err = begin_map(replay, outcome, json_object_get(shapes, name), false);

		outcome->cut_short = true;
		if (err != 0)
			return err;
	}
	if (updated.start != NULL)
		return update(replay, outcome, xdpb_json_member(record, "entry"));
	remove_entry(replay, &outcome->shape, xdpb_json_member(record, "entry"));
	return 0;
}

/* An empty slot was deleted only if the saved source filled it too, and all entries were read. */
static int
fill_new_slots(const struct xdpb_replay *replay, struct xdpb_outcome *outcome)
{
	const struct xdpb_shape *shape = &outcome->shape;
	const struct xdpb_image_map *source =
		shape->map != NULL ? xdpb_contents_source(replay->file->object, shape->map) : NULL;
	bool is_whole = !outcome->cut_short && outcome->failed == 0;
	int err = 0;

	for (uint32_t i = 0; err == 0 && source != NULL && i < source->slot_count; i++) {
		const uint32_t *key = &source->slots[i].key;

		if (xdpb_map_control_lookup(shape->map, key, shape->value_bytes, 0) == 0 ||
		    (!outcome->cut_short && saved_slot(outcome, key) != NULL))
			continue;
		if (outcome->saved_shape == NULL && is_whole)
			xdpb_statefile_warn(
				replay->file->state,
				"%s: map '%s': slot %u stays empty as it was saved, although "
				"the source fills it",
				replay->saved->path, outcome->name, *key);
		else if (xdpb_contents_revert(shape, key) != 0)
			err = note_unused(outcome, 0);
	}
	return err;
}

int
xdpb_replay_run(struct xdpb_replay *replay)
{
	replay->encoder.object = replay->file->object;
	replay->absent = json_object();
	if (replay->absent == NULL)
		return xdpb_fail_memory();
	if (!replay->saved->exists)
		return 0;
	replay->has_clock = xdpb_times_resume(json_object_get(replay->saved->header, "clock"));
	if (!replay->has_clock)
		replay->guess = xdpb_times_start_guess(replay->file->object);

	int err = read_file(replay, replay->only);
	if (err == 0)
		err = read_late_maps(replay);
	if (err == 0)
		err = xdpb_saved_walk_journal(replay->saved, apply_record, replay);
	for (uint32_t i = 0; err == 0 && i < replay->outcomes.count; i++)
		err = fill_new_slots(replay, replay->outcomes.items[i]);
	return err;
}

static void
free_outcome(void *item)
{
	struct xdpb_outcome *outcome = item;

	json_decref(outcome->saved_shape);
	free(outcome->reason);
}

void
xdpb_replay_free(struct xdpb_replay *replay)
{
	tdestroy(replay->by_name, free_outcome);
	free((void *)replay->outcomes.items);
	xdpb_base_release(replay->base);
	json_decref(replay->absent);
	free(replay->damage);
	xdpb_encoder_free(&replay->encoder);
	xdpb_arena_free(&replay->arena);
}
