/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst bench: how long the data path takes for each packet of a capture. */
#include <math.h>
#include <stdlib.h>

#include "command.h"
#include "counters.h"
#include "cycle.h"
#include "progress.h"
#include "report.h"

enum {
	ROUNDS = 9,
	ROUND_NS = 100000000,
	/* Long enough for reading the clock to cost nothing, and short enough for progress. */
	SLICE_NS = 10000000,
};

struct bench_config {
	struct shared_options shared;
	uint64_t packets;
};

struct bench {
	struct bench_config config;
	struct subject subject;
	struct packet_list list;
	struct outputs outputs;
	struct cycle cycle;
	uint64_t slice;   /* Packets between two looks at the clock: whole bursts. */
	uint64_t packets; /* All that have run, with the warm-up. */
};

struct timing {
	uint64_t packets;
	uint64_t nanoseconds;
};

static double
ns_per_packet(struct timing timing)
{
	return (double)timing.nanoseconds / (double)timing.packets;
}

/* Runs until either limit is reached. */
static struct timing
run_until(struct bench *bench, struct timing limit)
{
	uint64_t goal = bench->config.packets;
	struct timing done = {0};

	while (done.packets < limit.packets && done.nanoseconds < limit.nanoseconds) {
		uint64_t count = RTE_MIN(bench->slice, limit.packets - done.packets);
		uint64_t nanoseconds = cycle_run(&bench->cycle, count);

		if (count == bench->slice && nanoseconds < SLICE_NS / 2)
			bench->slice *= 2;
		done.packets += count;
		done.nanoseconds += nanoseconds;
		bench->packets += count;
		progress_update("ran", bench->packets,
		                goal != 0 ? (double)bench->packets / (double)goal : -1);
	}
	return done;
}

static void
report_rate(json_t *report, double nanoseconds)
{
	json_object_set_new(report, "ns_per_packet", report_real(nanoseconds));
	json_object_set_new(report, "mpps", json_real(round(1e6 / nanoseconds) / 1000));
}

static void
measure_once(struct bench *bench, json_t *report)
{
	struct timing timing = run_until(bench, (struct timing){bench->config.packets, UINT64_MAX});

	report_rate(report, ns_per_packet(timing));
	json_object_set_new(report, "seconds", json_real((double)timing.nanoseconds / 1e9));
}

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

static void
measure_rounds(struct bench *bench, json_t *report)
{
	const struct timing round = {UINT64_MAX, ROUND_NS};
	/* A round is whole passes, so that each has the same mix of packets. */
	uint64_t pass = bench->cycle.count;
	uint64_t warm_up = run_until(bench, round).packets;
	uint64_t packets = RTE_MAX(warm_up / pass, UINT64_C(1)) * pass;
	double whole[ROUNDS];
	double feed[ROUNDS];

	/* The first pass is the one that fills the maps. */
	if (warm_up < pass)
		run_until(bench, (struct timing){pass - warm_up, UINT64_MAX});
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t sample = RTE_MAX(packets / 8, pass);

		whole[i] = ns_per_packet(run_until(bench, (struct timing){packets, UINT64_MAX}));
		feed[i] = ns_per_packet(
			(struct timing){sample, cycle_feed_only(&bench->cycle, sample)});
	}
	qsort(whole, ROUNDS, sizeof(whole[0]), compare_doubles);
	qsort(feed, ROUNDS, sizeof(feed[0]), compare_doubles);

	report_rate(report, whole[ROUNDS / 2]);
	json_object_set_new(report, "fastest_round_ns", report_real(whole[0]));
	json_object_set_new(report, "slowest_round_ns", report_real(whole[ROUNDS - 1]));
	json_object_set_new(report, "restoring_alone_ns", report_real(feed[ROUNDS / 2]));
}

static json_t *
measure(struct bench *bench)
{
	const struct shared_options *shared = &bench->config.shared;
	json_t *report = subject_report(&bench->subject);

	report_set_count(report, "burst", shared->burst);
	bench->slice = shared->burst;
	if (bench->config.packets != 0)
		measure_once(bench, report);
	else
		measure_rounds(bench, report);
	json_object_set_new(
		report, "time_includes",
		json_string("restoring each packet, the program and its verdict; no NIC"));
	report_set_count(report, "packets", bench->packets);
	testbed_report(&bench->cycle.testbed, report, shared->json);
	events_report(&bench->cycle.events, report);
	faults_report(bench->subject.object, report);
	return report;
}

static enum status
read_packets(struct packet_list *list, const char *path)
{
	enum status status = packet_list_read(list, path);
	size_t runts = 0;

	if (status != STATUS_OK)
		return status;
	for (size_t i = 0; i < list->count; i++)
		runts += frame_is_runt(&list->packets[i]);
	if (runts > 0)
		message_notice("%s: left out %zu frame%s shorter than an Ethernet header", path,
		               runts, plural(runts));
	return runts < list->count ? STATUS_OK : FAIL(STATUS_USAGE, "%s: no packets to run", path);
}

static enum status
bench_open(struct bench *bench, const struct operands *operands)
{
	enum status status =
		subject_open(&bench->subject, operands->items[0], &bench->config.shared, 0);

	bench->outputs.inputs = operands;
	if (status == STATUS_OK)
		status = subject_load(&bench->subject);
	if (status == STATUS_OK)
		status = read_packets(&bench->list, operands->items[1]);
	if (status == STATUS_OK)
		status = cycle_open(&bench->cycle, &bench->subject, &bench->list);
	if (status == STATUS_OK)
		status = subject_open_dump(&bench->subject, &bench->outputs);
	return status;
}

static enum status
bench_run(struct bench *bench)
{
	json_t *report = measure(bench);
	enum status status = subject_write_dump(&bench->subject);

	if (status == STATUS_OK)
		status = outputs_commit(&bench->outputs);
	if (status == STATUS_OK)
		report_print(outputs_summary_stream(&bench->outputs), report,
		             bench->config.shared.json);
	json_decref(report);
	return status;
}

static enum status
run_bench(int argc, char **argv)
{
	struct bench bench = {0};
	struct operands operands = options_parse(&bench_command, argc, argv, &bench.config);
	enum status status = bench_open(&bench, &operands);

	if (status == STATUS_OK)
		status = bench_run(&bench);

	cycle_close(&bench.cycle);
	outputs_close(&bench.outputs);
	packet_list_free(&bench.list);
	subject_close(&bench.subject);
	options_release(&bench_command, &bench.config);
	return status;
}

static const struct option_spec bench_option_specs[] = {
	{
		.name = "packets",
		.value_name = "N",
		.help = "Run exactly N packets once, with no warm-up or calibration",
		.kind = OPTION_U64,
		.offset = offsetof(struct bench_config, packets),
		.min = 1,
		.max = INT64_MAX,
	},
	{0},
};

static const struct option_group bench_options[] = {
	{object_option_specs, offsetof(struct bench_config, shared)},
	{burst_option_specs, offsetof(struct bench_config, shared)},
	{gro_option_specs, offsetof(struct bench_config, shared)},
	{bench_option_specs, 0},
	{dump_option_specs, offsetof(struct bench_config, shared)},
	{json_option_specs, offsetof(struct bench_config, shared)},
	{0},
};

static const struct bench_config bench_defaults = {.shared.burst = DEFAULT_BURST};

const struct command bench_command = {
	.name = "bench",
	.synopsis = "[OPTION...] OBJ CAPTURE",
	.summary = "Time the data path on a capture held in memory",
	.description =
		"Cycles CAPTURE through the whole data path on one thread, as CPU 0. Every pass\n"
		"sees the original bytes, and restoring them is part of the time. After a warm-up\n"
		"it reports the median of nine rounds. No NIC is involved: this is no wire rate.\n",
	.min_operands = 2,
	.max_operands = 2,
	.options = bench_options,
	.defaults = &bench_defaults,
	.config_size = sizeof(bench_defaults),
	.run = run_bench,
};
