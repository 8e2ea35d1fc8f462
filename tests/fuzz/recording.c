/* SPDX-License-Identifier: BSD-3-Clause */
#include "recording.h"

#include "fuzz.h"

static const uint8_t frame[64] = "Any bytes will do, since nothing runs.";
static struct capture_packet packets[] = {
	{.data = frame, .length = sizeof(frame)},
	{.data = frame, .length = 3},
	{.data = frame, .length = 20},
	{.data = frame, .length = 30},
};

static enum status
read_map(const struct trial_map *map, struct contents *contents, const void *arg)
{
	(void)map;
	(void)arg;
	return contents_read(contents);
}

const struct trial *
recording_write(FILE *out)
{
	static const struct shared_options options = {
		.prog = "filter",
		.auto_llvm = XDPB_AUTO_LLVM_NEVER,
	};
	static struct subject subject;
	static struct trial trial;
	struct results_writer writer;

	CHECK(subject_open(&subject, every_map_path, &options, 0) == STATUS_OK);
	CHECK(subject_load(&subject) == STATUS_OK);
	CHECK(trial_open(&trial, &subject, subject.program, 1) == STATUS_OK);
	trial.capture = (struct packet_list){.packets = packets, .count = RTE_DIM(packets)};

	results_begin(&writer, out, &trial, "a seed");
	results_add_packet(&writer, XDPB_PASS, frame, sizeof(frame));
	results_add_packet(&writer, XDPB_TX, frame + 1, 24);
	results_add_packet(&writer, XDPB_ABORTED, frame, 30);
	results_add_fault(&writer, "a guard");
	results_add_event(&writer, trial_find_map(&trial, "ring"), frame, 8);
	results_add_event(&writer, trial_find_map(&trial, "perf"), frame, 5);
	CHECK(results_add_maps(&writer, read_map, NULL) == STATUS_OK);
	results_end(&writer);
	return &trial;
}
