/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/restore.h"

#include "common/error.h"
#include "control/commands.h"

uint32_t
xdpb_first_load_plan(struct xdpb_first_load *load, struct xdpb_control *control,
                     struct xdpb_port *const *ports, uint32_t port_count)
{
	struct xdpb_statefile *state = control->state;
	const struct xdpb_restore_opts opts = {.size = sizeof(opts), .ports = load->ports};

	if (state == NULL || state->saves_only)
		return 0;
	for (uint32_t i = 0; i < port_count; i++) {
		load->ports[i] = xdpb_control_port_name(control, ports[i]);

		const struct xdpb_statefile_port *known =
			xdpb_statefile_find_port(state, load->ports[i]);
		if (known == NULL || known->file != NULL || xdpb_port_program(ports[i]) != NULL)
			return 0;
	}
	load->is_due = true;
	return xdpb_statefile_cpus(state, &opts);
}

static bool
has_worker(uint32_t cpu, void *datapath)
{
	return xdpb_worker_find(datapath, cpu) != NULL;
}

static int
write_assignment(struct xdpb_request *request, struct xdpb_json key, struct xdpb_json value,
                 const char **assignment)
{
	const char *name = NULL;
	int err = xdpb_request_decode(request, key, &name);

	if (err != 0)
		return err;

	int length = (int)(value.end - value.start);
	size_t size = strlen(name) + (size_t)length + sizeof("=");
	char *text = xdpb_arena_alloc(&request->arena, size, 1);

	if (text == NULL)
		return -ENOMEM;
	snprintf(text, size, "%s=%.*s", name, length, value.start);
	*assignment = text;
	return 0;
}

static int
list_globals(struct xdpb_request *request, struct xdpb_restore_opts *opts)
{
	struct xdpb_json given = request->params[XDPB_PARAM_SET];
	struct xdpb_json value = {0};
	size_t count = 0;
	int err = 0;

	if (given.start == NULL)
		return 0;
	if (xdpb_json_kind(given) != XDPB_JSON_OBJECT)
		return xdpb_json_expected("{GLOBAL: VALUE, ...}", given);
	for (struct xdpb_json key = {0}; xdpb_json_next_member(given, &key, &value);)
		count++;

	const char **next = XDPB_ARENA_NEW(&request->arena, const char *, count + 1);
	if (next == NULL)
		return -ENOMEM;
	opts->globals = next;
	value = (struct xdpb_json){0};
	for (struct xdpb_json key = {0}; err == 0 && xdpb_json_next_member(given, &key, &value);)
		err = write_assignment(request, key, value, next++);
	return err;
}

int
xdpb_first_load_restore(struct xdpb_first_load *load, struct xdpb_request *request,
                        struct xdpb_program *program, const struct xdpb_mapfile *maps)
{
	struct xdpb_statefile *state = request->control->state;
	struct xdpb_restore_opts opts = {
		.size = sizeof(opts),
		.ports = load->ports,
		.maps = maps,
		.reset = load->reset,
		.program = xdpb_program_name(program),
		.has_cpu = has_worker,
		.arg = request->control->datapath,
	};
	int err = xdpb_param_blame(XDPB_PARAM_SET, list_globals(request, &opts));

	if (err == 0)
		err = xdpb_statefile_restore(state, program->object, &opts);
	if (err != 0)
		return err;
	load->file = xdpb_statefile_find_port(state, load->ports[0])->file;
	load->file->loaded = true;
	load->file->stale = true;
	return 0;
}
