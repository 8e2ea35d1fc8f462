/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/header.h"

#include <inttypes.h>

#include "common/error.h"
#include "mapfile/dump.h"
#include "runtime/choices.h"
#include "runtime/describe.h"
#include "runtime/holder.h"
#include "state/absent.h"
#include "state/contents.h"
#include "state/times.h"

json_t *
xdpb_header_ports(const struct xdpb_statefile *state)
{
	json_t *ports = json_object();

	for (uint32_t i = 0; i < state->ports.count; i++)
		ports = xdpb_describe_set(ports, state->ports.items[i].name,
		                          json_integer(state->ports.items[i].ifindex));
	return ports;
}

json_t *
xdpb_header_digest(const struct xdpb_object *object)
{
	return json_sprintf("%016" PRIx64, object->digest);
}

json_t *
xdpb_header_shape(const struct xdpb_object *object, const struct xdpb_map *map)
{
	const struct xdpb_image_map *source = xdpb_contents_source(object, map);
	char name[XDPB_NAME_SIZE];
	json_t *names;

	if (source != NULL && source->is_section) {
		names = json_object();
		for (uint32_t i = 0; i < source->variables->count; i++) {
			const struct xdpb_member *variable = &source->variables->members[i];

			names = xdpb_describe_set(names, xdpb_name_escape(name, variable->name),
			                          json_integer(variable->layout->size));
		}
		return json_pack("{s:o}", "variables", names);
	}
	if (map->def.inner == NULL && !xdpb_map_routes(&map->def))
		return json_pack("{s:I, s:I, s:b}", "key_size", (json_int_t)map->def.key_size,
		                 "value_size", (json_int_t)map->def.value_size, "per_cpu",
		                 xdpb_map_is_per_cpu(map));
	names = json_object();
	for (uint32_t i = 0; source != NULL && i < source->slot_count; i++) {
		const uint32_t target = source->slots[i].target;
		const char *held = map->def.inner != NULL
		                           ? object->maps.items[target]->source.def.name
		                           : object->programs.items[target]->name;

		snprintf(name, sizeof(name), "%u", source->slots[i].key);
		names = xdpb_describe_set(names, name, xdpb_describe_text(held));
	}
	return json_pack("{s:o}", "slots", names);
}

struct survey {
	const struct xdpb_object *object;
	json_t *shapes;
};

static int
add_shape(void *context, struct xdpb_map *map)
{
	struct survey *survey = context;
	char name[XDPB_NAME_SIZE];

	xdpb_map_state(map)->is_saved = true;
	return json_object_set_new(survey->shapes, xdpb_name_escape(name, map->def.name),
	                           xdpb_header_shape(survey->object, map));
}

json_t *
xdpb_header_shapes(const struct xdpb_object *object)
{
	struct survey survey = {object, json_object()};

	if (xdpb_dump_walk_state(object, add_shape, &survey) == 0)
		return survey.shapes;
	json_decref(survey.shapes);
	return NULL;
}

json_t *
xdpb_header_facts(const struct xdpb_snapshot *file)
{
	const struct xdpb_statefile *state = file->state;
	const struct xdpb_object *object = file->object;
	const char *program = NULL;
	json_t *ports = json_array();

	/* The file's own port comes first. */
	for (uint32_t i = 0; i < state->ports.count; i++) {
		const struct xdpb_statefile_port *port =
			&state->ports.items[(file->port + i) % state->ports.count];

		if (port->program == NULL || port->program->object != object)
			continue;
		program = program ?: port->program->def.name;
		ports = xdpb_describe_append(ports, json_string(port->name));
	}
	return json_pack("{s:o, s:o, s:o?, s:b, s:o, s:O, s:O*, s:o}", "object",
	                 xdpb_describe_text(object->name), "digest", xdpb_header_digest(object),
	                 "program", xdpb_describe_text(program), "loaded", file->loaded, "runs_on",
	                 ports, "settings", object->settings, "absent", file->absent, "sockets",
	                 xdpb_absent_sockets(object));
}

json_t *
xdpb_header_make(const struct xdpb_snapshot *file)
{
	json_t *header = json_pack("{s:i, s:i, s:o, s:o, s:O*}", "version", XDPB_STATE_VERSION,
	                           "cpus", (int)file->object->cpus, "clock", xdpb_times_read(),
	                           "ports", xdpb_header_ports(file->state), "given", file->given);

	if (json_object_update_new(header, xdpb_header_facts(file)) != 0) {
		json_decref(header);
		return NULL;
	}
	return xdpb_describe_set(header, "maps", xdpb_header_shapes(file->object));
}

static bool
share_a_name(json_t *first, const json_t *second)
{
	const char *name;
	json_t *value;

	json_object_foreach(first, name, value)
		if (json_object_get(second, name) != NULL)
			return true;
	return json_object_size(first) == 0 && json_object_size(second) == 0;
}

static int
compare_shapes(const json_t *saved, const json_t *ours)
{
	static const char *const sizes[] = {"key_size", "value_size"};
	json_t *variables = json_object_get(saved, "variables");

	if (json_object_size(saved) != json_object_size(ours) ||
	    json_is_object(variables) != json_is_object(json_object_get(ours, "variables")) ||
	    json_object_get(saved, "per_cpu") != json_object_get(ours, "per_cpu"))
		return xdpb_fail(EINVAL, "it is of another type now");
	if (variables != NULL && !share_a_name(variables, json_object_get(ours, "variables")))
		return xdpb_fail(EINVAL, "it has other variables now");
	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		json_int_t then = json_integer_value(json_object_get(saved, sizes[i]));
		json_int_t now = json_integer_value(json_object_get(ours, sizes[i]));

		if (then != now)
			return xdpb_fail(EINVAL, "its %s has changed from %lld to %lld", sizes[i],
			                 then, now);
	}
	return 0;
}

int
xdpb_header_check_shape(const json_t *saved, const struct xdpb_object *object,
                        const struct xdpb_map *map)
{
	if (saved == NULL)
		return 0;

	json_t *ours = xdpb_header_shape(object, map);
	int err = ours != NULL ? compare_shapes(saved, ours) : xdpb_fail_memory();
	json_decref(ours);
	return err;
}
