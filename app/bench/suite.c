/* SPDX-License-Identifier: BSD-3-Clause */
#include "suite.h"

#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "embedded.h"
#include "kernel/verify.h"
#include "machine.h"
#include "measurement.h"
#include "progress.h"
#include "report.h"
#include "trial/omissions.h"

#ifdef XDPB_RETPOLINE
#define HAS_RETPOLINES true
#else
#define HAS_RETPOLINES false
#endif

#define QUICK_MAX_ENTRIES 100000U

static const struct timing_rules full_rules = {.rounds = 63, .round_ns = 3000000};
static const struct timing_rules quick_rules = {.rounds = 3, .round_ns = 1000000};

const struct option_spec suite_option_specs[] = {
	{
		.name = "only",
		.value_name = "NAME",
		.help = "Of the suite, run only this experiment",
		.kind = OPTION_LIST,
		.offset = offsetof(struct suite_options, only),
	},
	{
		.name = "job",
		.value_name = "TEXT",
		.help = "Of the suite, run only the jobs that have this in their names",
		.kind = OPTION_STRING,
		.offset = offsetof(struct suite_options, job),
	},
	{
		.name = "way",
		.value_name = "TEXT",
		.help = "Likewise for the ways of doing them",
		.kind = OPTION_STRING,
		.offset = offsetof(struct suite_options, way),
	},
	{
		.name = "quick",
		.help = "Run the suite for rough figures: short rounds, and small tables only",
		.kind = OPTION_FLAG,
		.offset = offsetof(struct suite_options, quick),
	},
	{0},
};

static void
check_name(const char *name)
{
	char *known = NULL;

	for (const struct experiment *each = experiments; each->name != NULL; each++) {
		if (strcmp(each->name, name) == 0) {
			free(known);
			return;
		}

		char *longer = known == NULL ? format_string("%s", each->name)
		                             : format_string("%s, %s", known, each->name);

		free(known);
		known = longer;
	}
	options_fail(&bench_command, "no experiment is named '%s': there are %s", name, known);
}

static bool
is_chosen(const struct experiment *experiment, const struct string_list *only)
{
	for (size_t i = 0; i < only->count; i++) {
		if (strcmp(only->items[i], experiment->name) == 0)
			return true;
	}
	return only->count == 0;
}

static bool
engine_exists(unsigned int engine)
{
	const struct embedded *file = embedded_find("drop.o");
	const struct xdpb_object_opts opts = {.size = sizeof(opts), .engine = engine_names[engine]};
	struct xdpb_object *object =
		xdpb_object_open_memory(file->name, file->bytes, file->size, &opts);
	bool exists = object != NULL;

	xdpb_object_close(object);
	return exists;
}

/* Unless one is named, all that compile: the interpreter would only stretch the scale. */
static enum status
choose_engines(struct conditions *conditions, json_t *omissions)
{
	unsigned int named = conditions->shared->engine;

	if (strcmp(engine_names[named], "auto") != 0) {
		conditions->engines = 1U << named;
		return engine_exists(named) ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
	}
	for (unsigned int engine = 0; engine_names[engine] != NULL; engine++) {
		if (engine == named || strcmp(engine_names[engine], "rte-interp") == 0)
			continue;
		if (engine_exists(engine))
			conditions->engines |= 1U << engine;
		else
			omissions_add(omissions, engine_names[engine],
			              format_string("%s", xdpb_last_error()));
	}
	if (conditions->engines == 0)
		return FAIL(STATUS_MACHINE, "no engine compiles here: try --engine rte-interp");
	return STATUS_OK;
}

static enum status
find_conditions(struct conditions *conditions, json_t *omissions)
{
	char *obstacle = kernel_obstacle();

	conditions->has_kernel = obstacle == NULL;
	if (obstacle != NULL)
		omissions_add(omissions, "kernel", obstacle);
	conditions->second_core = second_allowed_core();
	for (int i = 0; conditions->second_core < 0 && i < 2; i++)
		omissions_add(omissions, i == 0 ? "two workers" : "updates",
		              format_string("this process may use one core only"));
	if (conditions->quick)
		omissions_add(omissions, "a million flows",
		              format_string("--quick leaves them out"));
	omissions_add(omissions, "wire rates", format_string("no NIC is involved"));
	return choose_engines(conditions, omissions);
}

static bool
is_job_chosen(const struct job *job, const struct suite_options *options)
{
	return (!options->quick ||
	        RTE_MAX(job->traffic.flows, job->map_size) <= QUICK_MAX_ENTRIES) &&
	       (options->job == NULL || strstr(job->name, options->job) != NULL);
}

static enum status
run_experiment(const struct conditions *conditions, const struct suite_options *options,
               const struct experiment *experiment, json_t *reports)
{
	json_t *rows = must(json_array());
	enum status status = STATUS_OK;

	for (const struct job *job = experiment->jobs; status == STATUS_OK && job->name != NULL;
	     job++) {
		if (!is_job_chosen(job, options))
			continue;
		progress_announce(experiment->name, job->name);
		status = measurement_run(conditions, experiment, job, rows);
	}
	if (json_array_size(rows) > 0)
		json_array_append_new(reports,
		                      json_pack("{s:s, s:s, s:s, s:O}", "name", experiment->name,
		                                "measures", experiment->measures, "speedup_over",
		                                experiment->ways[0].name, "results", rows));
	json_decref(rows);
	return status;
}

enum status
suite_run(const struct shared_options *shared, const struct suite_options *options)
{
	struct conditions conditions = {
		.shared = shared,
		.quick = options->quick,
		.way = options->way,
		.rules = options->quick ? quick_rules : full_rules,
	};

	for (size_t i = 0; i < options->only.count; i++)
		check_name(options->only.items[i]);

	json_t *report =
		must(json_pack("{s:s, s:b, s:i, s:i, s:o, s:[], s:[]}", "version", xdpb_version(),
	                       "retpoline_build", HAS_RETPOLINES, "burst", (int)shared->burst,
	                       "rounds", (int)conditions.rules.rounds, "machine", machine_report(),
	                       "experiments", "not_measured"));
	json_t *reports = json_object_get(report, "experiments");
	enum status status = find_conditions(&conditions, json_object_get(report, "not_measured"));

	for (const struct experiment *each = experiments; status == STATUS_OK && each->name != NULL;
	     each++) {
		if (is_chosen(each, &options->only))
			status = run_experiment(&conditions, options, each, reports);
	}
	if (status == STATUS_OK && json_array_size(reports) == 0)
		status = FAIL(STATUS_USAGE, "no job that can run here fits --job and --way");
	if (status == STATUS_OK)
		report_print(stdout, report, shared->json);
	json_decref(report);
	return status;
}
