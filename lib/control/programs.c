/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replacing the programs on ports.
 *
 * The new object is opened, filled, compiled and checked against the data path while the old one
 * runs. Only then do the shared maps and the ports change. The old object goes once no frame that
 * is queued in a cpumap needs it.
 */
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "common/clock.h"
#include "common/error.h"
#include "control/commands.h"
#include "control/constants.h"
#include "mapfile/mapfile.h"
#include "mapfile/scope.h"
#include "runtime/describe.h"
#include "runtime/inherit.h"

enum {
	LAST_BATCHES = 256 /* of events: more than the buffer of bpf_printk() holds */
};

/* The ports that a request is for, and what runs on them. */
struct stage {
	struct xdpb_request *request;
	struct xdpb_port *ports[XDPB_MAX_PORTS];
	uint32_t port_count;
	struct xdpb_running old;
};

struct replacement {
	struct stage stage;
	struct xdpb_legacy legacy;
	struct xdpb_carry carry;
	struct xdpb_mapfile *map_file;
	struct xdpb_object *object;
	struct xdpb_program *program;
};

static int
add_tenant(struct xdpb_control *control, struct xdpb_object *object, bool owned)
{
	for (uint32_t i = 0; i < control->tenants.count; i++)
		if (control->tenants.items[i].object == object)
			return 0;
	return XDPB_PUSH(&control->tenants, (struct xdpb_tenant){.object = object, .owned = owned})
	               ? 0
	               : -ENOMEM;
}

static void
hurry(struct xdpb_tenant *tenant, bool wanted)
{
	if (tenant->hurried != wanted)
		xdpb_budget_hurry(&tenant->object->budget, wanted);
	tenant->hurried = wanted;
}

bool
xdpb_tenants_evict(struct xdpb_control *control)
{
	bool waiting = false;

	for (uint32_t i = control->tenants.count; i-- > 0;) {
		struct xdpb_tenant *tenant = &control->tenants.items[i];
		bool running = false;

		XDPB_FOR_EACH_PORT(port, control) {
			const struct xdpb_program *program = xdpb_port_program(port);

			running |= program != NULL && program->object == tenant->object;
		}

		bool lingers = !running &&
		               xdpb_datapath_release_object(control->datapath, tenant->object) != 0;
		tenant->leaving_ns = running ? 0 : tenant->leaving_ns ?: xdpb_clock_ns();
		hurry(tenant, lingers && xdpb_patience_is_over(tenant->leaving_ns));
		waiting |= lingers;
		if (running || lingers)
			continue;
		/* A shared map may never run dry, but then its other object goes on with it. */
		for (int batch = 0;
		     batch < LAST_BATCHES && xdpb_events_forward(control, tenant->object);)
			batch++;
		if (tenant->owned)
			xdpb_object_close(tenant->object);
		*tenant = control->tenants.items[--control->tenants.count];
	}
	return waiting;
}

void
xdpb_tenants_close(struct xdpb_control *control)
{
	for (uint32_t i = 0; i < control->tenants.count; i++) {
		struct xdpb_object *object = control->tenants.items[i].object;

		hurry(&control->tenants.items[i], false);
		if (!control->tenants.items[i].owned)
			continue;
		XDPB_FOR_EACH_PORT(port, control) {
			const struct xdpb_program *program = xdpb_port_program(port);

			if (program != NULL && program->object == object)
				xdpb_port_attach(port, NULL);
		}
		xdpb_datapath_forget(control->datapath, object);
		xdpb_object_close(object);
	}
	free(control->tenants.items);
}

/* By default, the ports that have had a program: others, such as a way to Linux, want none. */
static int
set_stage(struct stage *stage, struct xdpb_request *request)
{
	struct xdpb_control *control = request->control;
	struct xdpb_port *chosen = NULL;
	bool any_had = false;
	int err = xdpb_request_port(request, &chosen);

	stage->request = request;
	XDPB_FOR_EACH_PORT(port, control) {
		control->ports[port->slot].had_program |= xdpb_port_program(port) != NULL;
		any_had |= control->ports[port->slot].had_program;
	}
	XDPB_FOR_EACH_PORT(port, control) {
		if (chosen != NULL ? port == chosen
		                   : control->ports[port->slot].had_program || !any_had) {
			stage->ports[stage->port_count++] = port;
			xdpb_running_add(&stage->old, port);
		}
	}
	for (uint32_t i = 0; err == 0 && i < stage->old.count; i++)
		err = add_tenant(control, stage->old.objects[i], false);
	return err == 0 && stage->port_count == 0 ? xdpb_fail(ENODEV, "there is no port") : err;
}

/* They outlast an unload too: the next object would otherwise run with its defaults. */
static json_t *
settings_of(const struct xdpb_control *control, const struct xdpb_port *port)
{
	const struct xdpb_program *program = xdpb_port_program(port);

	return program != NULL ? program->object->settings : control->ports[port->slot].settings;
}

/* The program is prepared, so this cannot fail. */
static void
put_on_stage(const struct stage *stage, struct xdpb_program *program)
{
	struct xdpb_control *control = stage->request->control;

	for (uint32_t i = 0; i < stage->port_count; i++) {
		struct xdpb_port_notes *notes = &control->ports[stage->ports[i]->slot];
		json_t *settings = json_incref(settings_of(control, stage->ports[i]));

		json_decref(notes->settings);
		notes->settings = settings;
		xdpb_port_attach(stage->ports[i], program);
	}
	xdpb_control_update_state(control);
}

int
xdpb_command_prog_unload(struct xdpb_request *request)
{
	struct stage stage = {0};
	int err = set_stage(&stage, request);

	if (err == 0)
		put_on_stage(&stage, NULL);
	return err;
}

static uint32_t
default_cpus(const struct xdpb_control *control)
{
	const struct xdpb_datapath *datapath = control->datapath;
	uint32_t cpus = control->opts.cpus ?: RTE_MIN(get_nprocs_conf(), XDPB_MAP_MAX_CPUS);

	for (uint32_t i = 0; i < xdpb_worker_count(datapath); i++)
		cpus = RTE_MAX(cpus, datapath->workers[i]->cpu + 1);
	return cpus;
}

static int
choose_options(struct replacement *job, struct xdpb_object_opts *opts)
{
	struct xdpb_request *request = job->stage.request;
	const struct xdpb_running *old = &job->stage.old;

	opts->cpus = default_cpus(request->control);
	if (old->count != 0) {
		opts->cpus = old->objects[0]->cpus;
		opts->loop_budget = old->objects[0]->budget.whole;
		opts->auto_llvm = old->objects[0]->auto_llvm;
	}
	for (uint32_t i = 1; i < old->count; i++)
		if (old->objects[i]->cpus != opts->cpus)
			return xdpb_request_fail_ambiguous(request, old);
	return xdpb_request_text(request, XDPB_PARAM_ENGINE, &opts->engine);
}

static int
choose_legacy(struct replacement *job)
{
	struct xdpb_request *request = job->stage.request;
	struct xdpb_json given = request->params[XDPB_PARAM_RESET];
	const char **names = NULL;
	int err = 0;

	if (xdpb_json_kind(given) == XDPB_JSON_BOOL)
		job->legacy.reset_all = *given.start == 't';
	else
		err = xdpb_request_list(request, XDPB_PARAM_RESET, &names);
	job->legacy.predecessors = job->stage.old.objects;
	job->legacy.predecessor_count = job->stage.old.count;
	job->legacy.reset = names;
	return err;
}

static int
open_files(struct replacement *job)
{
	struct xdpb_request *request = job->stage.request;
	const struct xdpb_attachment *maps = &request->map_file;
	const struct xdpb_attachment *file = &request->object_file;
	struct xdpb_object_opts opts = {.size = sizeof(opts)};
	const char *name = NULL;
	int err = choose_options(job, &opts);

	if (err == 0)
		err = choose_legacy(job);
	if (err == 0)
		err = xdpb_request_text(request, XDPB_PARAM_PROG, &name);
	if (err != 0)
		return err;
	job->object =
		xdpb_object_open_heir(file->name, file->bytes, file->size, &opts, &job->legacy);
	if (job->object == NULL) {
		if (errno == ENOTSUP)
			request->failure = XDPB_FAILURE_UNAVAILABLE;
		return errno == EEXIST ? xdpb_request_refuse(request, -EEXIST) : -errno;
	}
	job->program = xdpb_object_find_program(job->object, name);
	if (job->program == NULL)
		return -errno;
	if (maps->bytes == NULL)
		return 0;
	job->map_file = xdpb_mapfile_open_bytes(maps->name, maps->bytes, maps->size);
	return job->map_file != NULL ? 0 : -errno;
}

static int
fill(const struct replacement *job, enum xdpb_store_scope scope)
{
	struct xdpb_request *request = job->stage.request;
	struct xdpb_json globals = request->params[XDPB_PARAM_SET];
	struct xdpb_json name = {0};
	struct xdpb_json value = {0};
	/* The object's own maps go to the journal whole, once it is certain to run. */
	struct xdpb_statefile *state = scope == XDPB_STORE_SHARED ? request->control->state : NULL;
	const struct xdpb_observer journal = {xdpb_statefile_note_update, state};
	int err = job->map_file != NULL
	                  ? xdpb_mapfile_store(job->map_file, job->object, scope, &journal)
	                  : 0;

	if (err != 0 || globals.start == NULL)
		return err;
	if (xdpb_json_kind(globals) != XDPB_JSON_OBJECT)
		return xdpb_param_blame(XDPB_PARAM_SET,
		                        xdpb_json_expected("{GLOBAL: VALUE, ...}", globals));
	while (err == 0 && xdpb_json_next_member(globals, &name, &value)) {
		const char *text = xdpb_request_quote(request, value);
		const char *global = NULL;

		err = text != NULL ? xdpb_request_decode(request, name, &global) : -ENOMEM;
		if (err == 0)
			err = xdpb_global_store(job->object, global, text, scope);
		if (err == 0)
			xdpb_statefile_note_global(state, job->object, global);
	}
	return xdpb_object_blame(job->object, err);
}

static json_t *
maps_with_fate(const struct replacement *job, enum xdpb_fate fate)
{
	json_t *names = json_array();

	for (uint32_t i = 0; i < job->object->maps.count; i++) {
		const struct xdpb_map *map = job->object->maps.items[i];

		if (!map->frozen && xdpb_legacy_fate(&job->legacy, job->object, i) == fate)
			names = xdpb_describe_append(names, xdpb_describe_text(map->def.name));
	}
	return names;
}

static json_t *
maps_left_behind(const struct replacement *job)
{
	json_t *names = json_array();

	for (uint32_t i = 0; i < job->stage.old.count; i++) {
		const struct xdpb_object *old = job->stage.old.objects[i];

		for (uint32_t j = 0; j < old->maps.count; j++) {
			const struct xdpb_map *map = old->maps.items[j];
			bool is_listed = !xdpb_object_map_by_name(job->object, map->def.name);

			for (uint32_t earlier = 0; is_listed && earlier < i; earlier++)
				is_listed = !xdpb_object_map_by_name(
					job->stage.old.objects[earlier], map->def.name);
			if (is_listed && !map->frozen)
				names = xdpb_describe_append(names,
				                             xdpb_describe_text(map->def.name));
		}
	}
	return names;
}

static json_t *
describe_replacement(const struct replacement *job)
{
	json_t *ports = json_array();

	for (uint32_t i = 0; i < job->stage.port_count; i++)
		ports = xdpb_describe_append(
			ports, json_string(xdpb_control_port_name(job->stage.request->control,
		                                                  job->stage.ports[i])));
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "object",
	                 xdpb_describe_text(job->object->name), "program",
	                 xdpb_describe_text(job->program->def->name), "ports", ports, "carried",
	                 maps_with_fate(job, XDPB_FATE_CARRIED), "reset",
	                 maps_with_fate(job, XDPB_FATE_RESET), "created",
	                 maps_with_fate(job, XDPB_FATE_CREATED), "dropped", maps_left_behind(job),
	                 "set", xdpb_carry_describe(job->object, true), "set_unused",
	                 xdpb_carry_describe(job->object, false));
}

static int
fill_own_maps(struct replacement *job)
{
	const struct stage *stage = &job->stage;
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < stage->port_count; i++)
		err = xdpb_carry_add(&job->carry,
		                     settings_of(stage->request->control, stage->ports[i]));
	if (err == 0)
		err = xdpb_carry_apply(&job->carry, &job->legacy, job->object);
	if (err == 0)
		err = fill(job, XDPB_STORE_OWN);
	if (err != 0)
		return err;
	return xdpb_request_refuse(stage->request, xdpb_carry_check(&job->carry, job->object));
}

static int
prepare(struct replacement *job)
{
	struct xdpb_request *request = job->stage.request;
	int err = open_files(job);

	if (err == 0)
		err = fill_own_maps(job);
	if (err == 0)
		err = xdpb_request_refuse(request, xdpb_program_load(job->program));
	if (err == 0)
		err = xdpb_request_reply(request, describe_replacement(job));
	if (err == 0)
		err = add_tenant(request->control, job->object, true);
	return err;
}

/* Whether there is one old object, and it leaves all of its ports. */
static bool
replaces_one_object(const struct stage *stage)
{
	uint32_t ports = 0;

	if (stage->old.count != 1)
		return false;
	XDPB_FOR_EACH_PORT(port, stage->request->control) {
		const struct xdpb_program *program = xdpb_port_program(port);

		ports += program != NULL && program->object == stage->old.objects[0];
	}
	return ports <= stage->port_count;
}

int
xdpb_command_prog_load(struct xdpb_request *request)
{
	struct replacement job = {0};
	int err = set_stage(&job.stage, request);

	if (err == 0)
		err = prepare(&job);
	/* From here on it is a tenant, and goes the way of any that is on no port. */
	if (err != 0)
		xdpb_object_close(job.object);
	if (err == 0)
		err = xdpb_datapath_prepare(request->control->datapath, job.program);
	if (err == 0)
		err = fill(&job, XDPB_STORE_SHARED);
	if (err == 0 && replaces_one_object(&job.stage))
		xdpb_statefile_note_replacement(request->control->state, job.stage.old.objects[0],
		                                job.object);
	if (err == 0)
		put_on_stage(&job.stage, job.program);
	xdpb_mapfile_close(job.map_file);
	xdpb_carry_free(&job.carry);
	return err;
}
