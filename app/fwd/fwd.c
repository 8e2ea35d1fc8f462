/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst fwd: runs a program on live ports until it is told to stop. */
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>

#include "capture.h"
#include "eal.h"
#include "progress.h"
#include "report.h"
#include "stats.h"

/* For the EAL's own tables and the data path's rings. */
#define EAL_OTHER_MEGABYTES 64

static enum status
start_users_eal(struct forwarder *forwarder)
{
	return forwarder->config.eal_argv != NULL ? dpdk_start(forwarder) : STATUS_OK;
}

static enum status
load_program(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;
	enum status status;
	uint32_t cpus = 0;

	if (config->object_path == NULL)
		return STATUS_OK;
	for (unsigned int i = 0; i < forwarder->worker_count; i++)
		cpus = RTE_MAX(cpus, forwarder->workers[i].cpu + 1);
	status = subject_open(&forwarder->subject, config->object_path, &config->shared, cpus);
	if (status == STATUS_OK)
		status = subject_load(&forwarder->subject);
	return status == STATUS_OK ? workers_serve_maps(forwarder) : status;
}

static enum status
open_outputs(struct forwarder *forwarder)
{
	struct fwd_config *config = &forwarder->config;
	enum status status = events_open(&config->events, &forwarder->outputs);

	if (status == STATUS_OK && config->object_path != NULL)
		status = subject_open_dump(&forwarder->subject, &forwarder->outputs);
	if (status != STATUS_OK || config->xsk_path == NULL)
		return status;
	if (!forwarder->has_xskmap)
		return FAIL(STATUS_USAGE, "--xsk-out needs an object with an XSKMAP");
	forwarder->xsk_file = outputs_open(&forwarder->outputs, config->xsk_path);
	if (forwarder->xsk_file == NULL)
		return STATUS_USAGE;
	capture_write_header(&(struct capture_writer){forwarder->xsk_file, CAPTURE_MICROSECONDS});
	return STATUS_OK;
}

static enum status
start_own_eal(struct forwarder *forwarder)
{
	if (forwarder->config.eal_argv != NULL)
		return STATUS_OK;
	return eal_start_private((unsigned int)(pools_bytes(forwarder) >> 20) +
	                         EAL_OTHER_MEGABYTES);
}

static enum status
create_datapath(struct forwarder *forwarder)
{
	const struct xdpb_datapath_opts opts = {.size = sizeof(opts),
	                                        .workers = forwarder->worker_count};

	forwarder->datapath = xdpb_datapath_create(&opts);
	return forwarder->datapath != NULL ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
}

static enum status
attach_program(struct forwarder *forwarder)
{
	if (forwarder->config.mode == MODE_XDP)
		return ports_attach(forwarder, forwarder->subject.program);
	if (forwarder->config.object_path != NULL)
		message_notice("the program does not run in this --forward-mode");
	return STATUS_OK;
}

/* No port is touched until the object, the maps and the options are known to be good. */
static enum status (*const set_up_steps[])(struct forwarder *) = {
	control_open,    start_users_eal, workers_choose,  load_program,
	open_outputs,    ports_choose,    start_own_eal,   pools_create,
	create_datapath, ports_open,      workers_connect, attach_program,
};

/* Returns how many mbufs had not come back. */
static uint64_t
take_down(struct forwarder *forwarder)
{
	xdpb_datapath_destroy(forwarder->datapath);
	forwarder->datapath = NULL;
	workers_free(forwarder);
	ports_close(forwarder);
	return pools_free(forwarder);
}

static enum status
finish(struct forwarder *forwarder)
{
	enum status status = STATUS_OK;
	json_t *report;

	if (forwarder->subject.object != NULL) {
		events_poll(&forwarder->config.events, forwarder->subject.object);
		status = subject_write_dump(&forwarder->subject);
	}
	if (status == STATUS_OK)
		status = outputs_commit(&forwarder->outputs);
	report = stats_report(forwarder);
	stats_add_rates(report, NULL);
	report_set_count(report, "mbufs_not_returned", take_down(forwarder));
	stats_print(forwarder, report);
	json_decref(report);
	return status;
}

static enum status
forward(struct forwarder *forwarder)
{
	enum status status;

	forwarder->start_ns = clock_now_ns();
	status = workers_start(forwarder);
	if (status == STATUS_OK) {
		message_notice("forwarding on %u worker%s; stop with Ctrl-C",
		               forwarder->worker_count, forwarder->worker_count == 1 ? "" : "s");
		status = control_run(forwarder);
	}
	workers_stop(forwarder);
	return status == STATUS_OK ? finish(forwarder) : status;
}

static enum status
run_fwd(int argc, char **argv)
{
	struct forwarder *forwarder = must(calloc(1, sizeof(*forwarder)));
	enum status status = STATUS_OK;

	fwd_config_parse(&forwarder->config, argc, argv);
	for (size_t i = 0; status == STATUS_OK && i < RTE_DIM(set_up_steps); i++)
		status = set_up_steps[i](forwarder);
	if (status == STATUS_OK)
		status = forward(forwarder);

	take_down(forwarder);
	subject_close(&forwarder->subject);
	outputs_close(&forwarder->outputs);
	if (forwarder->eal_started)
		rte_eal_cleanup();
	if (forwarder->signal_fd >= 0)
		close(forwarder->signal_fd);
	options_release(&fwd_command, &forwarder->config);
	free(forwarder);
	return status;
}

const struct command fwd_command = {
	.name = "fwd",
	.synopsis = "[EAL OPTIONS --] OBJ [OPTIONS]",
	.summary = "run a program on DPDK ports or Linux interfaces",
	.description =
		"Forwards until SIGINT or SIGTERM, then prints the counts.\n"
		"\n"
		"  xdpburst fwd --iface veth0 --iface veth1 filter.o\n"
		"  xdpburst fwd -l 0-2 -a 0000:01:00.0 -- filter.o --rxq 2 --nb-cores 2\n"
		"  xdpburst fwd --no-huge --vdev net_null0 -- filter.o --stats-period 1\n"
		"\n"
		"A port that Linux knows keeps its ifindex. Any other has its port number plus 1.\n",
	.max_operands = 1,
	.options = fwd_option_groups,
	.defaults = &fwd_defaults,
	.config_size = sizeof(struct fwd_config),
	.run = run_fwd,
};
