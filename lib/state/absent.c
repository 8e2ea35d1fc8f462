/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/absent.h"

#include <stdlib.h>

#include "common/error.h"
#include "runtime/choices.h"

enum {
	KEY_TEXT_SIZE = 16
};

bool
xdpb_absent_applies(const struct xdpb_map *map)
{
	return map->def.type == BPF_MAP_TYPE_DEVMAP || map->def.type == BPF_MAP_TYPE_DEVMAP_HASH ||
	       map->def.type == BPF_MAP_TYPE_CPUMAP;
}

static uint32_t
first_word(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

bool
xdpb_absent_resolve(const struct xdpb_statefile *state, const struct xdpb_restore_opts *opts,
                    const struct xdpb_shape *shape, const char *port)
{
	uint32_t cpu = first_word(shape->key_bytes);

	if (shape->map->def.type == BPF_MAP_TYPE_CPUMAP)
		return cpu < shape->map->cpus &&
		       (opts->has_cpu == NULL || opts->has_cpu(cpu, opts->arg));
	for (uint32_t i = 0; i < state->ports.count; i++) {
		const struct xdpb_statefile_port *each = &state->ports.items[i];

		if (port != NULL ? strcmp(each->name, port) != 0
		                 : each->ifindex != first_word(shape->value_bytes))
			continue;
		memcpy(shape->value_bytes, &each->ifindex, sizeof(each->ifindex));
		return true;
	}
	return false;
}

static const char *
key_text(char out[KEY_TEXT_SIZE], const struct xdpb_shape *shape)
{
	snprintf(out, KEY_TEXT_SIZE, "%u", first_word(shape->key_bytes));
	return out;
}

int
xdpb_absent_add(json_t *absent, const struct xdpb_shape *shape, struct xdpb_json entry,
                const char *port)
{
	char name[XDPB_NAME_SIZE];
	char key[KEY_TEXT_SIZE];

	if (json_object_get(absent, xdpb_name_escape(name, shape->map->def.name)) == NULL)
		json_object_set_new(absent, name, json_object());

	json_t *row = json_pack("{s:s%, s:s*}", "entry", entry.start,
	                        (size_t)(entry.end - entry.start), "port", port);
	if (json_object_set_new(json_object_get(absent, name), key_text(key, shape), row) != 0)
		return xdpb_fail_memory();
	return 0;
}

void
xdpb_absent_forget(json_t *absent, const struct xdpb_shape *shape)
{
	char name[XDPB_NAME_SIZE];
	char key[KEY_TEXT_SIZE];

	if (xdpb_absent_applies(shape->map))
		json_object_del(
			json_object_get(absent, xdpb_name_escape(name, shape->map->def.name)),
			key_text(key, shape));
}

/* True if the row has no more use. */
static bool
retry_row(struct xdpb_snapshot *file, const struct xdpb_restore_opts *opts,
          const struct xdpb_shape *shape, const json_t *row)
{
	const char *text = json_string_value(json_object_get(row, "entry")) ?: "";
	const char *port = json_string_value(json_object_get(row, "port"));
	struct xdpb_encoder encoder = {.object = file->object};
	struct xdpb_json_document document;
	struct xdpb_entry entry;
	uint32_t present[2];
	bool done = xdpb_json_parse(text, strlen(text), &document) == 0 &&
	            xdpb_entry_split(document.root, &entry) == 0 &&
	            xdpb_entry_encode(&entry, &encoder, shape) == 0;

	pthread_mutex_lock(&file->object->lock);
	if (done && xdpb_map_control_lookup(shape->map, shape->key_bytes, present, 0) != 0)
		done = xdpb_absent_resolve(file->state, opts, shape, port) &&
		       xdpb_map_store(shape->map, shape->key_bytes, shape->value_bytes, BPF_ANY) ==
		               0;
	pthread_mutex_unlock(&file->object->lock);
	xdpb_encoder_free(&encoder);
	free(document.extents.items);
	return done;
}

bool
xdpb_absent_retry(struct xdpb_snapshot *file, const struct xdpb_restore_opts *opts)
{
	struct xdpb_arena arena = {0};
	bool changed = false;
	const char *name;
	json_t *rows;

	json_object_foreach(file->absent, name, rows) {
		struct xdpb_map *map = xdpb_object_map_by_name(file->object, name);
		struct xdpb_shape shape;
		const char *key;
		json_t *row;
		void *next;

		if (map == NULL || map->unsupported != NULL || !xdpb_absent_applies(map) ||
		    xdpb_shape_init(&shape, &arena, map) != 0)
			continue;
		json_object_foreach_safe(rows, next, key, row)
			if (retry_row(file, opts, &shape, row))
				changed |= json_object_del(rows, key) == 0;
	}
	xdpb_arena_free(&arena);
	return changed;
}

void
xdpb_absent_report(const struct xdpb_snapshot *file)
{
	const char *name;
	json_t *rows;

	json_object_foreach(file->absent, name, rows) {
		const char *key;
		json_t *row;

		json_object_foreach(rows, key, row) {
			const char *port = json_string_value(json_object_get(row, "port"));

			xdpb_statefile_warn(
				file->state,
				"%s: map '%s': the entry %s is not restored, since %s%s "
				"is absent; it waits in the file",
				file->read_path, name,
				json_string_value(json_object_get(row, "entry")) ?: key,
				port != NULL ? "port " : "its port or its CPU", port ?: "");
		}
	}
}
