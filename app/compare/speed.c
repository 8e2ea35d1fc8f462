/* SPDX-License-Identifier: BSD-3-Clause */
#include "speed.h"

#include <stdlib.h>
#include <string.h>

#include "kernel/speed_kernel.h"
#include "machine.h"
#include "report.h"
#include "trial/child.h"
#include "trial/omissions.h"
#include "trial/speed_here.h"

enum {
	ROUNDS = 41,
	ROUND_NS = 2000000,
};

enum side {
	KERNEL,
	HERE,
	SIDE_COUNT,
};

/* The kernel reports whole nanoseconds, so a shorter time gives no ratio worth the name. */
#define MIN_RESOLVED_NS 2.0

struct job {
	const struct trial *trial;
	struct workload workload;
};

/* A child_job that writes a struct timing_result for each side. */
static enum status
time_sides(const void *arg, FILE *out)
{
	const struct job *job = arg;
	const struct timing_rules rules = {ROUNDS, ROUND_NS, job->workload.count};
	struct timing sides[SIDE_COUNT] = {0};
	enum status status = pin_to_cpu(first_allowed_cpu());

	if (status == STATUS_OK)
		status = speed_open_kernel(&sides[KERNEL], job->trial, &job->workload);
	if (status == STATUS_OK)
		status = speed_open_here(&sides[HERE], job->trial->subject, &job->workload);
	if (status == STATUS_OK)
		status = timing_warm_up(sides, SIDE_COUNT, &rules);
	if (status == STATUS_OK)
		status = timing_take_turns(sides, SIDE_COUNT, &rules);
	for (int side = 0; side < SIDE_COUNT; side++) {
		fwrite(&sides[side].result, sizeof(sides[side].result), 1, out);
		timing_close(&sides[side]);
	}
	return status;
}

static json_t *
describe_side(const struct timing_result *result, uint32_t round)
{
	return json_pack("{s:o, s:o, s:o, s:o}", "net_ns", report_real(result->net[round]),
	                 "overhead_ns", report_real(result->overhead[round]), "fastest_round_ns",
	                 report_real(result->fastest), "slowest_round_ns",
	                 report_real(result->slowest));
}

static json_t *
describe_speed(const struct workload *workload, const struct timing_result *results)
{
	uint32_t round = timing_typical_round(&results[KERNEL], &results[HERE]);
	double here = results[HERE].net[round];
	double kernel = results[KERNEL].net[round];
	bool resolved = RTE_MIN(here, kernel) >= MIN_RESOLVED_NS;

	/* The mitigations decide what the kernel's indirect calls cost. */
	return json_pack("{s:i, s:o, s:o, s:o, s:o}", "frames", (int)workload->count, "here",
	                 describe_side(&results[HERE], round), "kernel",
	                 describe_side(&results[KERNEL], round), "times_faster_here",
	                 resolved ? report_real(kernel / here) : json_null(), "kernel_spectre_v2",
	                 machine_vulnerability("spectre_v2"));
}

/* Returns why there is no speed, or NULL. */
static const char *
time_job(const struct job *job, json_t *report)
{
	void *results;
	size_t size;

	if (job->workload.count == 0)
		return "only frames without fragments can be timed";
	if (trial_calls(job->trial, "bpf_xdp_adjust_meta"))
		return "a repeated test run cannot take metadata off again";

	bool timed = child_run("the timing", time_sides, job, &results, &size) == STATUS_OK &&
	             size == SIDE_COUNT * sizeof(struct timing_result);

	if (timed)
		json_object_set_new(report, "speed", describe_speed(&job->workload, results));
	free(results);
	return timed ? NULL : "the timing failed";
}

void
speed_report(const struct trial *trial, json_t *report)
{
	struct job job = {trial, workload_choose(&trial->capture)};
	const char *obstacle = time_job(&job, report);

	if (obstacle != NULL)
		omissions_add(json_object_get(report, "not_compared"), "speed",
		              format_string("%s", obstacle));
	free(job.workload.frames);
}
