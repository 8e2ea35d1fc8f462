/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/absent.h"

#include <stdlib.h>

#include "common/error.h"
#include "map/redirect.h"
#include "runtime/choices.h"
#include "runtime/describe.h"

enum {
	KEY_TEXT_SIZE = 16
};

bool
xdpb_absent_applies(const struct xdpb_map *map)
{
	return map->def.type == BPF_MAP_TYPE_DEVMAP || map->def.type == BPF_MAP_TYPE_DEVMAP_HASH ||
	       map->def.type == BPF_MAP_TYPE_CPUMAP;
}

static bool
holds_sockets(const struct xdpb_map *map)
{
	return map->def.type == BPF_MAP_TYPE_XSKMAP;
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

	if (xdpb_absent_applies(shape->map) || holds_sockets(shape->map))
		json_object_del(
			json_object_get(absent, xdpb_name_escape(name, shape->map->def.name)),
			key_text(key, shape));
}

static int
add_socket(const void *key, const void *value, void *rows)
{
	char name[KEY_TEXT_SIZE];
	json_t *entry =
		json_sprintf("{\"key\":%u,\"value\":%u}", first_word(key), first_word(value));

	snprintf(name, sizeof(name), "%u", first_word(key));
	return json_object_set_new(rows, name, json_pack("{s:o}", "entry", entry));
}

json_t *
xdpb_absent_sockets(const struct xdpb_object *object)
{
	json_t *sockets = json_object();
	char name[XDPB_NAME_SIZE];

	for (uint32_t i = 0; i < object->maps.count; i++) {
		struct xdpb_map *map = object->maps.items[i]->map;

		if (!holds_sockets(map))
			continue;

		json_t *rows = json_object();
		if (xdpb_map_for_each(map, add_socket, rows) != 0) {
			json_decref(rows);
			rows = NULL;
		}
		sockets = xdpb_describe_set(sockets, xdpb_name_escape(name, map->def.name), rows);
	}
	return sockets;
}

/* Succeeds also if another entry has taken the key. */
static int
store_entry(struct xdpb_snapshot *file, const struct xdpb_restore_opts *opts,
            const struct xdpb_shape *shape, const char *port)
{
	struct xdpb_redirect_entry present;

	if (xdpb_redirect_resolve(shape->map, first_word(shape->key_bytes), &present))
		return 0;
	if (opts != NULL && !xdpb_absent_resolve(file->state, opts, shape, port))
		return port != NULL ? xdpb_fail(ENODEV, "port %s is absent", port)
		                    : xdpb_fail(ENODEV, "its port or its CPU is absent");
	return xdpb_map_store(shape->map, shape->key_bytes, shape->value_bytes, BPF_ANY);
}

static int
retry_row(struct xdpb_snapshot *file, const struct xdpb_restore_opts *opts, struct xdpb_map *map,
          const json_t *row)
{
	const char *text = json_string_value(json_object_get(row, "entry")) ?: "";
	struct xdpb_encoder encoder = {.object = file->object};
	struct xdpb_json_document document;
	struct xdpb_arena arena = {0};
	struct xdpb_shape shape;
	struct xdpb_entry entry;

	if (map == NULL || map->unsupported != NULL ||
	    (!xdpb_absent_applies(map) && !holds_sockets(map)))
		return xdpb_fail(ENOENT, "%s has no such map", file->object->name);

	int err = xdpb_json_parse(text, strlen(text), &document);
	if (err == 0)
		err = xdpb_entry_split(document.root, &entry)
		              ?: xdpb_shape_init(&shape, &arena, file->object, map);
	if (err == 0)
		err = xdpb_entry_encode(&entry, &encoder, &shape);
	if (err == 0)
		err = store_entry(file, opts, &shape,
		                  json_string_value(json_object_get(row, "port")));
	xdpb_encoder_free(&encoder);
	xdpb_arena_free(&arena);
	free(document.extents.items);
	return err;
}

bool
xdpb_absent_retry(struct xdpb_snapshot *file, const struct xdpb_restore_opts *opts)
{
	bool changed = false;
	const char *name;
	json_t *rows;

	json_object_foreach(file->absent, name, rows) {
		struct xdpb_map *map = xdpb_object_map_by_name(file->object, name);
		const char *key;
		json_t *row;
		void *next;

		if ((map != NULL && holds_sockets(map)) != (opts == NULL))
			continue;
		json_object_foreach_safe(rows, next, key, row) {
			if (retry_row(file, opts, map, row) == 0)
				changed |= json_object_del(rows, key) == 0;
			else
				xdpb_statefile_warn(
					file->state,
					"%s: map '%s': the entry with key %s is not restored: %s; it "
					"waits in the file",
					file->read_path, name, key, xdpb_last_error());
		}
	}
	return changed;
}
