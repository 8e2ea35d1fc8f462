/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst bench: how long the data path takes for each packet of a capture. */
#include <math.h>
#include <stdlib.h>

#include "command.h"
#include "counters.h"
#include "cycle.h"
#include "network_source.h"
#include "progress.h"
#include "report.h"
#include "suite.h"
#include "timing.h"

enum {
	ROUNDS = 15,
	ROUND_NS = 40000000,
	/* Long enough for reading the clock to cost nothing, and short enough for progress. */
	SLICE_NS = 10000000,
};

struct bench_config {
	struct shared_options shared;
	struct suite_options suite;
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

/* A timing_fn. */
static double
run_whole_path(void *arg, uint64_t packets)
{
	struct bench *bench = arg;
	uint64_t goal = bench->config.packets;
	uint64_t total_ns = 0;

	for (uint64_t done = 0; done < packets;) {
		uint64_t count = RTE_MIN(bench->slice, packets - done);
		uint64_t nanoseconds = cycle_run(&bench->cycle, count);

		if (count == bench->slice && nanoseconds < SLICE_NS / 2)
			bench->slice *= 2;
		done += count;
		total_ns += nanoseconds;
		bench->packets += count;
		progress_update("ran", bench->packets,
		                goal != 0 ? (double)bench->packets / (double)goal : -1);
	}
	return (double)total_ns / (double)packets;
}

static double
run_feed_only(void *cycle, uint64_t packets)
{
	return (double)cycle_feed_only(cycle, packets) / (double)packets;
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
	uint64_t packets = bench->config.packets;
	double nanoseconds = run_whole_path(bench, packets);

	report_rate(report, nanoseconds);
	json_object_set_new(report, "seconds", json_real(nanoseconds * (double)packets / 1e9));
}

static void
measure_rounds(struct bench *bench, json_t *report)
{
	/* A round is whole passes, so that each has the same mix of packets. */
	const struct timing_rules rules = {ROUNDS, ROUND_NS, bench->cycle.count};
	struct timing timings[] = {
		{.run = run_whole_path, .arg = bench, .program = bench->subject.program},
		{.run = run_feed_only, .arg = &bench->cycle},
	};
	const struct timing_result *whole = &timings[0].result;

	timing_warm_up(timings, RTE_DIM(timings), &rules);
	timing_take_turns(timings, RTE_DIM(timings), &rules);
	report_rate(report, whole->median);
	json_object_set_new(report, "fastest_round_ns", report_real(whole->fastest));
	json_object_set_new(report, "slowest_round_ns", report_real(whole->slowest));
	json_object_set_new(report, "restoring_alone_ns", report_real(timings[1].result.median));
	json_object_set_new(report, "instructions_per_cycle",
	                    report_real(whole->instructions_per_cycle));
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
	events_report(&bench->cycle.events, report, bench->config.shared.json);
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

	subject_protect_inputs(&bench->subject, &bench->outputs);
	outputs_protect(&bench->outputs, operands->items[1]);
	if (status == STATUS_OK)
		status = subject_load(&bench->subject)
		                 ?: subject_open_network(&bench->subject, NETWORK_NONE);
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
bench_object(struct bench *bench, const struct operands *operands)
{
	enum status status = bench_open(bench, operands);

	if (status == STATUS_OK)
		status = bench_run(bench);
	cycle_close(&bench->cycle);
	outputs_close(&bench->outputs);
	packet_list_free(&bench->list);
	subject_close(&bench->subject);
	return status;
}

static void
check_usage(const struct bench_config *config, unsigned int operand_count)
{
	const struct shared_options *shared = &config->shared;
	const struct {
		const char *name;
		bool given;
		unsigned int operand_count;
	} options[] = {
		{"prog", shared->prog != NULL, 2},
		{"maps", shared->maps != NULL, 2},
		{"set", shared->globals.count > 0, 2},
		{"gro", shared->gro, 2},
		{"network", shared->network != NULL, 2},
		{"packets", config->packets != 0, 2},
		{"dump-maps", shared->dump_maps != NULL, 2},
		{"only-map", shared->only_maps.count > 0, 2},
		{"only", config->suite.only.count > 0, 0},
		{"job", config->suite.job != NULL, 0},
		{"way", config->suite.way != NULL, 0},
		{"quick", config->suite.quick, 0},
	};

	if (operand_count == 1)
		options_fail(&bench_command, "give both OBJ and CAPTURE, or neither for the suite");
	for (size_t i = 0; i < RTE_DIM(options); i++) {
		if (options[i].given && options[i].operand_count != operand_count)
			options_fail(&bench_command, "--%s %s OBJ and CAPTURE", options[i].name,
			             operand_count == 0 ? "needs" : "is for the suite, without");
	}
}

static enum status
run_bench(int argc, char **argv)
{
	struct bench bench = {0};
	struct operands operands = options_parse(&bench_command, argc, argv, &bench.config);

	check_usage(&bench.config, operands.count);

	enum status status = operands.count == 0
	                             ? suite_run(&bench.config.shared, &bench.config.suite)
	                             : bench_object(&bench, &operands);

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
	{network_option_specs, offsetof(struct bench_config, shared)},
	{burst_option_specs, offsetof(struct bench_config, shared)},
	{gro_option_specs, offsetof(struct bench_config, shared)},
	{bench_option_specs, 0},
	{suite_option_specs, offsetof(struct bench_config, suite)},
	{dump_option_specs, offsetof(struct bench_config, shared)},
	{json_option_specs, offsetof(struct bench_config, shared)},
	{0},
};

static const struct bench_config bench_defaults = {
	.shared = {.burst = DEFAULT_BURST, .auto_llvm = XDPB_AUTO_LLVM_AT_LOAD},
};

const struct command bench_command = {
	.name = "bench",
	.synopsis = "[OPTION...] [OBJ CAPTURE]",
	.summary = "Time the data path on a capture held in memory, or run the benchmark suite",
	.description =
		"Cycles CAPTURE through the whole data path on one thread, as CPU 0. Every pass\n"
		"sees the original bytes, and restoring them is part of the time. After a warm-up\n"
		"it reports the median round. No NIC is involved: this is no wire rate.\n"
		"\n"
		"With no operands it runs the benchmark suite, for about three minutes: the example\n"
		"programs on each engine, as hand-tuned C and, as root, in the kernel; then under\n"
		"floods and updates; then the data path with each of its ways of going faster on\n"
		"and off.\n",
	.max_operands = 2,
	.options = bench_options,
	.defaults = &bench_defaults,
	.config_size = sizeof(bench_defaults),
	.run = run_bench,
};
