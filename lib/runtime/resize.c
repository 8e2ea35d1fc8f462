/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/resize.h"

#include <stdlib.h>

#include "map/contents.h"
#include "map/timer.h"
#include "map/writes.h"
#include "runtime/bursts.h"
#include "runtime/walk.h"

struct record {
	uint32_t position; /* in a scan, or the index in an array */
	uint8_t bytes[];   /* the key, and then the value */
};

/* A walk over the old map, beside the records of an earlier one. */
struct pass {
	struct xdpb_object_map *entry;
	uint32_t key_size;
	uint32_t value_size;
	size_t record_size;
	uint32_t earlier; /* how many records there were; new ones follow them */
	uint32_t next;
	uint8_t *value; /* room for one, and then for the bytes of a record */
};

static struct record *
record_at(const struct pass *pass, uint32_t index)
{
	return RTE_PTR_ADD(pass->entry->records.items, index * pass->record_size);
}

static int
add_record(struct pass *pass, uint32_t position, const void *key, const void *value)
{
	struct xdpb_object_map *entry = pass->entry;

	if (entry->records.count == entry->records.capacity &&
	    !xdpb_vector_grow((void *)&entry->records.items, &entry->records.capacity,
	                      pass->record_size))
		return -ENOMEM;

	struct record *record = record_at(pass, entry->records.count++);
	record->position = position;
	if (key != NULL)
		memcpy(record->bytes, key, pass->key_size);
	memcpy(record->bytes + pass->key_size, value, pass->value_size);
	return 0;
}

/* The old map no longer has what the record says. */
static void
copy_again(const struct pass *pass, const struct record *record)
{
	struct xdpb_map *to = pass->entry->map;
	const uint8_t *key = record->bytes;

	if (xdpb_map_read_entry(to, key, pass->value) &&
	    memcmp(pass->value, key + pass->key_size, pass->value_size) != 0)
		return;
	if (xdpb_map_read_entry(pass->entry->resized, key, pass->value))
		xdpb_map_control_update(to, key, pass->value, BPF_ANY, NULL);
	else
		xdpb_map_control_delete(to, key);
}

static int
compare(struct pass *pass, uint32_t position, const void *key, const void *value)
{
	while (pass->next < pass->earlier && record_at(pass, pass->next)->position <= position) {
		const struct record *record = record_at(pass, pass->next++);
		const bool is_there = memcmp(record->bytes, key, pass->key_size) == 0;

		if (!is_there ||
		    memcmp(record->bytes + pass->key_size, value, pass->value_size) != 0)
			copy_again(pass, record);
		if (is_there)
			return 0;
	}
	return add_record(pass, position, key, value);
}

static int
compare_index(const void *key, const void *value, void *pass)
{
	return compare(pass, *(const uint32_t *)key, key, value);
}

/* Passes over the entries of a hash that are as they were, without a visit to their buckets. */
static void
skip_unchanged(struct pass *pass, uint32_t *position, uint8_t *bytes)
{
	for (uint32_t ahead = *position; pass->next < pass->earlier; pass->next++) {
		const struct record *record = record_at(pass, pass->next);

		if (!xdpb_hash_peek(pass->entry->resized, &ahead, bytes, bytes + pass->key_size) ||
		    ahead != record->position ||
		    memcmp(record->bytes, bytes, (size_t)pass->key_size + pass->value_size) != 0)
			return;
		*position = ahead;
	}
}

/* xdpb_map_for_each() would sort the keys, while packets wait. */
static int
compare_keyed(struct pass *pass)
{
	struct xdpb_map *from = pass->entry->resized;
	uint8_t *key = pass->value + pass->value_size;
	uint8_t *value = key + pass->key_size;
	int err = 0;

	for (uint32_t position = 0; err == 0 && xdpb_map_scan(from, &position, key);) {
		if (xdpb_map_read_entry(from, key, value))
			err = compare(pass, position, key, value);
		if (xdpb_map_type_has(from->def.type, XDPB_MAP_HASH))
			skip_unchanged(pass, &position, key);
	}
	return err;
}

static int
insert(const struct pass *pass, const struct record *record)
{
	struct xdpb_map *to = pass->entry->map;
	const uint8_t *key = record->bytes;
	const uint8_t *given = pass->value;
	const bool is_keyed = xdpb_map_storage(to) == XDPB_STORAGE_KEYED;

	if (!is_keyed && xdpb_map_read_entry(to, key, pass->value) &&
	    (given[0] != 0 || memcmp(given, given + 1, pass->value_size - 1) != 0))
		return 0;

	int err = xdpb_map_control_update(to, key, key + pass->key_size,
	                                  is_keyed ? BPF_NOEXIST : BPF_ANY, NULL);
	return err == -EEXIST ? 0 : err;
}

/* New keys come last, when the deleted ones have made room. */
static int
copy_table(struct pass *pass)
{
	struct xdpb_object_map *entry = pass->entry;
	int err = xdpb_map_storage(entry->map) == XDPB_STORAGE_KEYED
	                  ? compare_keyed(pass)
	                  : xdpb_map_for_each(entry->resized, compare_index, pass);

	while (pass->next < pass->earlier)
		copy_again(pass, record_at(pass, pass->next++));
	for (uint32_t i = pass->earlier; i < entry->records.count; i++)
		err = insert(pass, record_at(pass, i)) ?: err;
	return err;
}

static int
record_value(const void *key, const void *value, void *pass)
{
	return add_record(pass, 0, key, value);
}

/* A queue or a stack is filled anew: the old map's values, and then those that it was given. */
static int
copy_sequence(struct pass *pass)
{
	struct xdpb_object_map *entry = pass->entry;

	entry->records.count = 0;

	int err = xdpb_map_for_each(entry->resized, record_value, pass);
	const uint32_t count = entry->records.count;

	err = err ?: xdpb_map_for_each(entry->map, record_value, pass);
	while (err == 0 && xdpb_map_program_pop(entry->map, pass->value) == 0)
		continue;
	for (uint32_t i = 0; err == 0 && i < entry->records.count; i++)
		if (i < count || i >= count + pass->earlier)
			err = xdpb_map_control_update(entry->map, NULL, record_at(pass, i)->bytes,
			                              BPF_ANY, NULL);
	entry->records.count = count;
	return err;
}

static int
copy(struct xdpb_object_map *entry)
{
	const enum xdpb_storage storage = xdpb_map_storage(entry->map);
	struct pass pass = {
		.entry = entry,
		.key_size = entry->map->def.key_size,
		.value_size = xdpb_map_value_buffer_size(entry->map),
		.earlier = entry->records.count,
	};

	if (storage == XDPB_STORAGE_NONE)
		return 0;
	pass.record_size = RTE_ALIGN_CEIL(sizeof(struct record) + pass.key_size + pass.value_size,
	                                  sizeof(uint32_t));
	pass.value = malloc(((size_t)pass.value_size * 2) + pass.key_size);
	if (pass.value == NULL)
		return xdpb_fail_memory();

	int err = storage == XDPB_STORAGE_SEQUENCE ? copy_sequence(&pass) : copy_table(&pass);
	free(pass.value);
	return err;
}

static bool
is_pending(const struct xdpb_object *object)
{
	return object != NULL && object->has_resized;
}

int
xdpb_resize_copy(struct xdpb_object *object)
{
	if (!is_pending(object))
		return 0;
	for (uint32_t i = 0; i < object->maps.count; i++) {
		struct xdpb_object_map *entry = object->maps.items[i];

		if (entry->resized != NULL && !entry->has_copied)
			entry->copy_result = copy(entry);
		entry->has_copied = true;
		if (entry->copy_result == -ENOMEM)
			return xdpb_fail_memory();
		if (entry->copy_result != 0)
			return xdpb_fail(
				EEXIST,
				"map '%s' cannot be carried over: its entries do not fit its "
				"max_entries of %u; reset it to start afresh",
				entry->map->def.name, entry->map->def.max_entries);
	}
	return 0;
}

static bool
may_programs_write(const struct xdpb_object *object)
{
	for (uint32_t i = 0; i < object->maps.count; i++) {
		const struct xdpb_map *from = object->maps.items[i]->resized;
		uint64_t writes;

		if (from != NULL && (xdpb_map_state(from)->counted.holders != 0 ||
		                     xdpb_map_get_activity(from, XDPB_MAP_WHOLE, &writes) ==
		                             XDPB_MAP_WRITTEN_BY_PROGRAMS))
			return true;
	}
	return false;
}

void
xdpb_resize_hold_bursts(struct xdpb_object *object)
{
	if (is_pending(object) && may_programs_write(object))
		xdpb_hold_bursts(object->context);
}

/* A new key that finds the map full is refused and counted, as it would be a moment later. */
void
xdpb_resize_finish(struct xdpb_object *object, bool has_switched)
{
	if (!is_pending(object))
		return;
	for (uint32_t i = 0; has_switched && i < object->maps.count; i++) {
		struct xdpb_object_map *entry = object->maps.items[i];

		if (entry->resized != NULL)
			copy(entry);
		if (entry->resized != NULL && entry->map->timers != NULL)
			xdpb_timers_copy(entry->map, entry->resized);
	}
	xdpb_release_bursts(object->context);
	for (uint32_t i = 0; has_switched && i < object->maps.count; i++)
		xdpb_object_map_end_resize(object->maps.items[i]);
	object->has_resized = !has_switched;
}
