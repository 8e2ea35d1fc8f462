/* SPDX-License-Identifier: BSD-3-Clause */
#include "speed.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "child.h"
#include "omissions.h"
#include "report.h"

enum {
	ROUNDS = 7,
	ROUND_NS = 5000000,
	MIN_WARM_UP_PACKETS = 256,
	MAX_FRAMES = 1 << 20,
	MAX_FRAME_BYTES = 256 << 20, /* In the kernel, each frame takes as much as the longest. */
};

/* The kernel reports whole nanoseconds, so a shorter time gives no ratio worth the name. */
#define MIN_RESOLVED_NS 2.0

enum status
speed_measure(const struct workload *workload, speed_run_fn run, void *side, FILE *out)
{
	/* Whole passes, so that every frame counts the same. The first fills the maps. */
	double estimate = run(side, false, roundup(MIN_WARM_UP_PACKETS, workload->count));

	if (estimate < 0)
		return STATUS_MACHINE;

	uint32_t packets = roundup((uint32_t)(ROUND_NS / MAX(estimate, 1)) + 1, workload->count);
	struct timing best = {DBL_MAX, DBL_MAX};

	/* Whatever else the machine does can only add time, so the best round counts. */
	for (int round = 0; round < ROUNDS; round++) {
		double overhead = run(side, true, packets);
		double program = overhead < 0 ? overhead : run(side, false, packets);

		if (program < 0)
			return STATUS_MACHINE;
		best.program = MIN(best.program, program);
		best.overhead = MIN(best.overhead, overhead);
	}
	fwrite(&best, sizeof(best), 1, out);
	return STATUS_OK;
}

/* The first frames without fragments, which the feeder cannot restore. */
static struct workload
choose_workload(const struct trial *trial)
{
	const struct packet_list *capture = &trial->capture;
	struct workload workload = {
		.trial = trial,
		.frames = must(calloc(MIN(capture->count, MAX_FRAMES), sizeof(*workload.frames))),
	};

	for (size_t i = 0; i < capture->count && workload.count < MAX_FRAMES; i++) {
		const struct capture_packet *packet = &capture->packets[i];
		size_t max_length = MAX(workload.max_length, packet->length);

		if (frame_is_runt(packet) || packet->length > FRAME_MAX_LINEAR)
			continue;
		if (max_length * (workload.count + 1) > MAX_FRAME_BYTES)
			break;
		workload.max_length = max_length;
		workload.frames[workload.count++] = *packet;
	}
	return workload;
}

static bool
time_side(child_job side, const struct workload *workload, struct timing *timing)
{
	void *bytes;
	size_t size;
	bool timed = child_run("the timing", side, workload, &bytes, &size) == STATUS_OK &&
	             size == sizeof(*timing);

	if (timed)
		memcpy(timing, bytes, size);
	free(bytes);
	return timed;
}

static double
net_ns(const struct timing *timing)
{
	return MAX(timing->program - timing->overhead, 0);
}

static json_t *
describe_timing(const struct timing *timing)
{
	return json_pack("{s:o, s:o}", "net_ns", report_real(net_ns(timing)), "overhead_ns",
	                 report_real(timing->overhead));
}

/* They decide what the kernel's indirect calls cost. */
static json_t *
describe_mitigations(void)
{
	FILE *file = fopen("/sys/devices/system/cpu/vulnerabilities/spectre_v2", "re");
	char line[256] = "";

	if (file == NULL)
		return json_null();
	if (fgets(line, sizeof(line), file) != NULL)
		line[strcspn(line, "\n")] = '\0';
	fclose(file);
	return report_string(line);
}

/* Returns why there is no speed, or NULL. */
static const char *
time_workload(const struct workload *workload, json_t *report)
{
	struct timing here;
	struct timing kernel;

	if (workload->count == 0)
		return "only frames without fragments can be timed";
	if (trial_calls(workload->trial, "bpf_xdp_adjust_meta"))
		return "a repeated test run cannot take metadata off again";
	if (!time_side(speed_here, workload, &here) || !time_side(speed_kernel, workload, &kernel))
		return "the timing failed";

	bool resolved = MIN(net_ns(&here), net_ns(&kernel)) >= MIN_RESOLVED_NS;

	json_object_set_new(
		report, "speed",
		json_pack("{s:i, s:o, s:o, s:o, s:o}", "frames", (int)workload->count, "here",
	                  describe_timing(&here), "kernel", describe_timing(&kernel),
	                  "times_faster_here",
	                  resolved ? report_real(net_ns(&kernel) / net_ns(&here)) : json_null(),
	                  "kernel_spectre_v2", describe_mitigations()));
	return NULL;
}

void
speed_report(const struct trial *trial, json_t *report)
{
	struct workload workload = choose_workload(trial);
	const char *obstacle = time_workload(&workload, report);

	if (obstacle != NULL)
		omissions_add(json_object_get(report, "not_compared"), "speed",
		              format_string("%s", obstacle));
	free(workload.frames);
}
