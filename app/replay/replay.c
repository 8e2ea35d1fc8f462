/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst replay: streams a capture through the data path. */
#include "command.h"
#include "counters.h"
#include "events.h"
#include "input.h"
#include "network_source.h"
#include "out_dir.h"
#include "report.h"
#include "subject.h"
#include "testbed.h"
#include "trace.h"

struct replay_config {
	struct shared_options shared;
	struct events events;
	const char *trace;
	const char *out;
};

struct replay {
	struct replay_config config;
	struct subject subject;
	struct input input;
	struct outputs outputs;
	struct trace_file trace;
	struct out_dir out;
	struct testbed testbed;
	struct rte_mbuf *burst[XDPB_MAX_BURST];
	uint32_t burst_length;
	uint64_t runts;
};

static void
on_verdict(const struct xdpb_trace *trace, void *arg)
{
	struct replay *replay = arg;

	trace_write(&replay->trace, &replay->testbed.frames, trace);
}

static void
write_frame(struct replay *replay, struct place place, const struct rte_mbuf *mbuf)
{
	struct capture_packet packet = frames_read(&replay->testbed.frames, mbuf);

	out_dir_write(&replay->out, place, &packet);
}

static void
on_drop(const struct rte_mbuf *mbuf, uint32_t counter __rte_unused, void *arg)
{
	write_frame(arg, (struct place){PLACE_DROP, 0}, mbuf);
}

static void
on_deliver(const struct xdpb_batch *batch, void *arg)
{
	for (uint32_t i = 0; i < batch->count; i++)
		write_frame(arg, place_of_batch(batch), batch->mbufs[i]);
}

static enum status
open_outputs(struct replay *replay, const struct operands *operands)
{
	struct replay_config *config = &replay->config;
	enum status status = STATUS_OK;

	subject_protect_inputs(&replay->subject, &replay->outputs);
	outputs_protect(&replay->outputs, operands->items[1]);
	/* First, since the other files may be in it. */
	if (config->out != NULL)
		status = out_dir_open(&replay->out, config->out, &replay->outputs);
	if (status != STATUS_OK)
		return status;

	if (config->trace != NULL) {
		replay->trace.out = outputs_open(&replay->outputs, config->trace);
		if (replay->trace.out == NULL)
			return STATUS_USAGE;
	}
	return events_open(&config->events, &replay->outputs)
	               ?: subject_open_dump(&replay->subject, &replay->outputs);
}

static enum status
replay_open(struct replay *replay, const struct operands *operands)
{
	const struct replay_config *config = &replay->config;
	struct testbed_opts opts = {
		.on_verdict = config->trace != NULL ? on_verdict : NULL,
		.on_drop = config->out != NULL ? on_drop : NULL,
		.on_deliver = config->out != NULL ? on_deliver : NULL,
		.arg = replay,
		.gro = config->shared.gro,
	};
	enum status status = subject_open(&replay->subject, operands->items[0], &config->shared, 0);

	if (status == STATUS_OK)
		status = subject_load(&replay->subject)
		                 ?: subject_open_network(&replay->subject, NETWORK_NONE);
	opts.network = replay->subject.network;
	if (status == STATUS_OK)
		status = input_open(&replay->input, operands->items[1]);
	if (status == STATUS_OK)
		status = testbed_open(&replay->testbed, replay->subject.program, &opts);
	if (status == STATUS_OK)
		status = open_outputs(replay, operands);
	return status;
}

static enum status
run_burst(struct replay *replay)
{
	if (replay->burst_length > 0)
		xdpb_queue_process(replay->testbed.queue, replay->burst, replay->burst_length);
	replay->burst_length = 0;
	events_poll(&replay->config.events, replay->subject.object);
	return replay->out.status != STATUS_OK ? replay->out.status
	                                       : outputs_check(&replay->outputs);
}

static enum status
take_runt(struct replay *replay, const struct capture_packet *packet)
{
	/* The packets before it come first in the outputs. */
	enum status status = run_burst(replay);

	replay->runts++;
	if (replay->config.trace != NULL)
		trace_write_runt(&replay->trace, packet);
	if (replay->config.out != NULL)
		out_dir_write(&replay->out, (struct place){PLACE_DROP, 0}, packet);
	return status;
}

static enum status
take_packet(struct replay *replay, const struct capture_packet *packet)
{
	if (capture_reader_notes(replay->input.reader)->fine_times)
		replay->out.precision = CAPTURE_NANOSECONDS;
	if (frame_is_runt(packet))
		return take_runt(replay, packet);
	replay->burst[replay->burst_length++] = frames_make(&replay->testbed.frames, packet);
	return replay->burst_length == replay->config.shared.burst ? run_burst(replay) : STATUS_OK;
}

static enum status
replay_run(struct replay *replay)
{
	struct capture_packet packet;
	enum status status = STATUS_OK;

	while (status == STATUS_OK && input_next(&replay->input, &packet))
		status = take_packet(replay, &packet);
	if (status == STATUS_OK)
		status = replay->input.status;
	if (status == STATUS_OK)
		status = run_burst(replay);
	if (status == STATUS_OK)
		status = subject_write_dump(&replay->subject);
	if (status != STATUS_OK)
		return status;
	out_dir_finish(&replay->out);
	return outputs_commit(&replay->outputs);
}

static void
print_summary(const struct replay *replay)
{
	bool as_json = replay->config.shared.json;
	json_t *report = subject_report(&replay->subject);

	report_set_count(report, "packets", replay->input.packets);
	if (as_json || replay->runts > 0)
		report_set_count(report, "runts", replay->runts);
	testbed_report(&replay->testbed, report, as_json);
	events_report(&replay->config.events, report, replay->config.shared.json);
	faults_report(replay->subject.object, report);
	report_print(outputs_summary_stream(&replay->outputs), report, as_json);
	json_decref(report);
}

static enum status
run_replay(int argc, char **argv)
{
	struct replay replay = {0};
	struct operands operands = options_parse(&replay_command, argc, argv, &replay.config);
	enum status status = replay_open(&replay, &operands);

	if (status == STATUS_OK)
		status = replay_run(&replay);
	if (status == STATUS_OK)
		print_summary(&replay);

	testbed_close(&replay.testbed);
	out_dir_close(&replay.out);
	outputs_close(&replay.outputs);
	input_close(&replay.input);
	subject_close(&replay.subject);
	options_release(&replay_command, &replay.config);
	return status;
}

#define OPTION(...) OPTION_IN(struct replay_config, __VA_ARGS__)

static const struct option_spec replay_option_specs[] = {
	OPTION("trace", "FILE", STRING, trace,
               "Write each packet's verdict and bytes as JSON Lines"),
	OPTION("out", "DIR", STRING, out,
               "Write pass.pcap, tx.pcap, drop.pcap and, for redirects, dev-IFINDEX.pcap and "
               "xsk-SOCKET.pcap"),
	{0},
};

static const struct option_group replay_options[] = {
	{object_option_specs, offsetof(struct replay_config, shared)},
	{network_option_specs, offsetof(struct replay_config, shared)},
	{burst_option_specs, offsetof(struct replay_config, shared)},
	{gro_option_specs, offsetof(struct replay_config, shared)},
	{replay_option_specs, 0},
	{event_option_specs, offsetof(struct replay_config, events)},
	{dump_option_specs, offsetof(struct replay_config, shared)},
	{json_option_specs, offsetof(struct replay_config, shared)},
	{0},
};

/* A replay waits for its files, not for the program, and LLVM would double its memory. */
static const struct replay_config replay_defaults = {
	.shared = {.burst = DEFAULT_BURST, .auto_llvm = XDPB_AUTO_LLVM_NEVER},
};

const struct command replay_command = {
	.name = "replay",
	.synopsis = "[OPTION...] OBJ CAPTURE",
	.summary = "Run a capture through the data path",
	.description =
		"CAPTURE is pcap or pcapng, gzipped or not, or - for standard input. Packets arrive\n"
		"on ifindex 1, queue 0, CPU 0. The clock follows the capture and random numbers\n"
		"are seeded, so runs repeat. An output FILE may be - for standard output.\n",
	.min_operands = 2,
	.max_operands = 2,
	.options = replay_options,
	.defaults = &replay_defaults,
	.config_size = sizeof(replay_defaults),
	.run = run_replay,
};
