/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects that the command line names, and the program that each port starts with. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "forwarder.h"

static void
print_warning(const char *text, void *arg __rte_unused)
{
	message_warning("%s", text);
}

enum status
programs_lock_state(struct forwarder *forwarder)
{
	const struct xdpb_statefile_opts opts = {.size = sizeof(opts), .on_warning = print_warning};

	if (forwarder->config.shared.state == NULL)
		return STATUS_OK;
	forwarder->state = xdpb_statefile_open(forwarder->config.shared.state, &opts);
	if (forwarder->state == NULL) {
		enum status status = errno == ENOMEM ? STATUS_MACHINE : STATUS_USAGE;

		return FAIL_LIBRARY(status);
	}
	return STATUS_OK;
}

static enum status
declare_ports(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder)
		if (forwarder->state != NULL &&
		    xdpb_statefile_add_port(forwarder->state, port->name, port->info->ifindex) != 0)
			return FAIL_LIBRARY(STATUS_MACHINE);
	return STATUS_OK;
}

static enum status
check_port_settings(struct forwarder *forwarder)
{
	uint64_t named = forwarder->config.ports_with_settings;

	FOR_EACH_PORT(port, forwarder)
		named &= ~RTE_BIT64(port->number);
	if (named != 0)
		return FAIL(STATUS_USAGE, "an option names port %u, which is not in use",
		            rte_bsf64(named));
	return STATUS_OK;
}

/* Any lcore can get a worker, if some object's cpumap names it. */
static uint32_t
count_cpu_ids(const struct fwd_config *config)
{
	uint32_t count = config->cores;
	unsigned int lcore;

	if (config->eal_argv != NULL)
		RTE_LCORE_FOREACH(lcore)
			count = RTE_MAX(count, lcore + 1);
	return count;
}

/* Whether workers_serve_maps() can give the CPU a worker. */
static bool
can_serve_cpu(uint32_t cpu, void *arg)
{
	const struct fwd_config *config = arg;

	if (config->eal_argv != NULL)
		return rte_lcore_is_enabled(cpu);
	return cpu < config->cores || cpu < sysconf(_SC_NPROCESSORS_CONF);
}

static const char *
program_name(const struct fwd_config *config, const struct port *port)
{
	const struct port_settings *settings = &config->ports[port->number];

	return settings->prog != NULL || settings->object != NULL ? settings->prog
	                                                          : config->shared.prog;
}

static void
list_earlier_objects(const struct forwarder *forwarder, struct hosted_object *hosted)
{
	size_t count = 0;

	for (const struct hosted_object *other = forwarder->objects; other < hosted; other++)
		if (other->subject.object != NULL)
			hosted->earlier[count++] = other->subject.object;
	hosted->options.other_objects = hosted->earlier;
}

/* Opens an object for the first port that runs it. */
static enum status
open_object(struct forwarder *forwarder, const struct port *first)
{
	struct fwd_config *config = &forwarder->config;
	const struct port_settings *settings = &config->ports[first->number];
	struct hosted_object *hosted = &forwarder->objects[forwarder->object_count++];
	const char *ports[MAX_PORTS + 1] = {first->name};
	const struct xdpb_restore_opts opts = {
		.size = sizeof(opts),
		.ports = ports,
		.program = program_name(config, first),
		.has_cpu = can_serve_cpu,
		.arg = config,
	};
	size_t count = 1;

	FOR_EACH_PORT(port, forwarder)
		if (port > first && !port->is_tap && settings->object == NULL &&
		    config->ports[port->number].object == NULL)
			ports[count++] = port->name;
	hosted->options = config->shared;
	if (settings->object != NULL)
		hosted->options = (struct shared_options){
			.engine = config->shared.engine,
			.maps = settings->maps,
			.state = config->shared.state,
			.map_sizes = config->shared.map_sizes,
			.map_flags = config->shared.map_flags,
			.inner_maps = config->shared.inner_maps,
			.shared_maps = config->shared.shared_maps,
		};
	if (config->port_objects.count != 0)
		list_earlier_objects(forwarder, hosted);
	if (settings->object == NULL && config->object_path == NULL) {
		hosted->subject.options = &hosted->options;
		return STATUS_OK;
	}
	return subject_restore(&hosted->subject, settings->object ?: config->object_path,
	                       &hosted->options, count_cpu_ids(config), forwarder->state, &opts);
}

static enum status
load_port_program(struct forwarder *forwarder, struct port *port)
{
	const struct port_settings *settings = &forwarder->config.ports[port->number];
	struct hosted_object *hosted = settings->object == NULL ? forwarder->operand : NULL;
	enum status status = STATUS_OK;

	if (hosted == NULL) {
		status = open_object(forwarder, port);
		hosted = &forwarder->objects[forwarder->object_count - 1];
	}
	if (settings->object == NULL && forwarder->operand == NULL) {
		forwarder->operand = hosted;
		forwarder->operand_port = port;
	}
	hosted->options.prog = program_name(&forwarder->config, port);
	if (status == STATUS_OK && hosted->subject.object == NULL && settings->prog != NULL)
		return FAIL(STATUS_USAGE, "--port-prog needs an object file for port %u",
		            port->number);
	if (status == STATUS_OK && hosted->subject.object != NULL)
		status = subject_load(&hosted->subject);
	port->first_program = hosted->subject.program;
	return status;
}

static enum status
check_map_name(const struct forwarder *forwarder, const char *name)
{
	for (unsigned int i = 0; i < forwarder->object_count; i++) {
		struct xdpb_object *object = forwarder->objects[i].subject.object;

		if (object != NULL && xdpb_object_find_map(object, name) != NULL)
			return STATUS_OK;
	}
	return FAIL(STATUS_USAGE, "an option names map '%s', which none of the objects has", name);
}

/* Each of several objects has passed over the names that it lacks. */
static enum status
check_map_names(const struct forwarder *forwarder)
{
	const struct shared_options *options = &forwarder->config.shared;
	struct map_changes changes;
	enum status status = map_changes_parse(&changes, options);

	for (size_t i = 0; status == STATUS_OK && i < changes.count; i++)
		status = check_map_name(forwarder, changes.items[i].name);
	for (size_t i = 0; status == STATUS_OK && i < options->shared_maps.count; i++)
		status = check_map_name(forwarder, options->shared_maps.items[i]);
	map_changes_free(&changes);
	return status;
}

enum status
programs_load(struct forwarder *forwarder)
{
	enum status status = check_port_settings(forwarder) ?: declare_ports(forwarder);
	const struct fwd_config *config = &forwarder->config;

	if (config->object_path == NULL && config->mode != MODE_XDP)
		return status;
	FOR_EACH_PORT(port, forwarder)
		if (status == STATUS_OK && !port->is_tap)
			status = load_port_program(forwarder, port);
	if (status == STATUS_OK && forwarder->operand == NULL &&
	    (config->object_path != NULL || config->shared.dump_maps != NULL))
		return FAIL(STATUS_USAGE, "no port is left to run %s: each has a --port-object",
		            config->object_path ?: "the object of --dump-maps");
	return status ?: check_map_names(forwarder);
}

enum status
programs_attach(struct forwarder *forwarder)
{
	if (forwarder->config.mode != MODE_XDP) {
		if (forwarder->operand != NULL)
			message_notice("the program does not run in this --forward-mode");
		return STATUS_OK;
	}
	FOR_EACH_PORT(port, forwarder) {
		int err = xdpb_port_attach(port->handle, port->first_program);

		if (err == 0 && !port->is_tap)
			err = xdpb_control_expect_program(forwarder->control, port->handle);
		if (err != 0)
			return FAIL_LIBRARY(err == -ENOMEM ? STATUS_MACHINE : STATUS_USAGE);
	}
	/* The ports keep them now, so that what a swap leaves behind is freed. */
	for (unsigned int i = 0; i < forwarder->object_count; i++) {
		xdpb_object_close(forwarder->objects[i].subject.object);
		forwarder->objects[i].subject.object = NULL;
	}
	return STATUS_OK;
}

struct xdpb_program *
programs_running_on(const struct forwarder *forwarder, const struct port *port)
{
	return xdpb_control_program(forwarder->control, port->handle);
}

enum status
programs_write_dump(const struct forwarder *forwarder)
{
	struct xdpb_program *running;
	struct subject subject;

	if (forwarder->operand == NULL)
		return STATUS_OK;
	subject = forwarder->operand->subject;
	running = programs_running_on(forwarder, forwarder->operand_port);
	if (running != NULL)
		subject.object = xdpb_program_object(running);
	if (subject.object == NULL && subject.dump != NULL)
		return FAIL(STATUS_USAGE, "%s: no program is loaded, so there are no maps",
		            subject.options->dump_maps);
	return subject_write_dump(&subject);
}

void
programs_close(struct forwarder *forwarder)
{
	for (unsigned int i = 0; i < forwarder->object_count; i++)
		subject_close(&forwarder->objects[i].subject);
	xdpb_statefile_close(forwarder->state);
	forwarder->state = NULL;
	forwarder->object_count = 0;
}
