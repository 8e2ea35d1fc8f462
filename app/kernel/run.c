/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's side of a comparison: one BPF_PROG_TEST_RUN for each frame. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "kernel.h"
#include "machine.h"
#include "progress.h"
#include "substitute.h"

#define PERF_PAGES 256

/* Reads one ring buffer or perf event array. */
struct listener {
	struct results_writer *writer;
	const struct trial_map *map;
	struct ring_buffer *ring;
	struct perf_buffer *perf;
};

struct run {
	struct kernel kernel;
	struct results_writer writer;
	struct listener *listeners; /* By map. */
	int program_fd;
	uint8_t *output;
};

static int
on_record(void *arg, void *data, size_t size)
{
	struct listener *listener = arg;

	results_add_event(listener->writer, listener->map, data, size);
	return 0;
}

static void
on_sample(void *arg, int cpu, void *data, uint32_t size)
{
	(void)cpu;
	on_record(arg, data, size);
}

static enum status
listen_to_events(struct run *run)
{
	const struct trial *trial = run->kernel.trial;

	for (uint32_t i = 0; i < trial->map_count; i++) {
		const struct map_shape *shape = &trial->maps[i].shape;
		struct listener *listener = &run->listeners[i];
		int fd = run->kernel.map_fds[i];

		*listener = (struct listener){.writer = &run->writer, .map = &trial->maps[i]};
		if (shape->kind == KIND_RING)
			listener->ring = ring_buffer__new(fd, on_record, listener, NULL);
		else if (shape->kind == KIND_PERF)
			listener->perf =
				perf_buffer__new(fd, PERF_PAGES, on_sample, NULL, listener, NULL);
		else
			continue;
		if (listener->ring == NULL && listener->perf == NULL)
			return FAIL(STATUS_MACHINE, "map '%s': cannot read the kernel's events: %s",
			            shape->info.name, strerror(errno));
	}
	return STATUS_OK;
}

static void
collect_events(struct run *run)
{
	for (uint32_t i = 0; i < run->kernel.trial->map_count; i++) {
		if (run->listeners[i].ring != NULL)
			ring_buffer__consume(run->listeners[i].ring);
		if (run->listeners[i].perf != NULL)
			perf_buffer__consume(run->listeners[i].perf);
	}
}

static int
run_frame(struct run *run, const struct capture_packet *packet)
{
	LIBBPF_OPTS(bpf_test_run_opts, opts, .data_in = packet->data,
	            .data_size_in = packet->length, .data_out = run->output,
	            .data_size_out = TEST_RUN_MAX_OUTPUT);

	substitute_set_time(packet->time_ns);

	int err = bpf_prog_test_run_opts(run->program_fd, &opts);

	if (err == 0)
		results_add_packet(&run->writer, opts.retval, run->output, opts.data_size_out);
	return err;
}

static enum status
run_frames(struct run *run)
{
	const struct trial *trial = run->kernel.trial;
	const struct packet_list *capture = &trial->capture;
	size_t ran = 0;

	for (size_t i = 0; i < capture->count; i++) {
		if (!trial_runs_frame(&capture->packets[i]))
			continue;

		int err = run_frame(run, &capture->packets[i]);

		if (err != 0)
			return FAIL(STATUS_MACHINE, "the kernel does not run packet %zu: %s", i + 1,
			            strerror(-err));
		/* As often as on our side, so that a buffer overflows on both or on neither. */
		if (++ran % trial->subject->options->burst == 0) {
			collect_events(run);
			progress_update("in the kernel", i, (double)i / capture->count);
		}
	}
	collect_events(run);
	return STATUS_OK;
}

static enum status
write_results(struct run *run, FILE *out)
{
	const struct trial *trial = run->kernel.trial;
	struct utsname system;

	uname(&system);
	run->program_fd = kernel_program_fd(&run->kernel, xdpb_program_name(trial->program));
	results_begin(&run->writer, out, trial, system.release);

	enum status status = STATUS_OK;

	if (trial->is_recorded && trial->subject->network != NULL)
		status = results_add_network(&run->writer, trial->subject->network);
	if (status == STATUS_OK)
		status = run_frames(run);
	if (status == STATUS_OK)
		status = results_add_maps(&run->writer, kernel_read_map, &run->kernel);
	results_end(&run->writer);
	return status;
}

enum status
kernel_run_capture(const void *trial, FILE *out)
{
	struct run run = {
		.kernel = {.trial = trial, .cpu = first_allowed_cpu(), .maps_for_scan = true},
		.output = must(malloc(TEST_RUN_MAX_OUTPUT)),
	};
	unsigned int substitutions = SUBSTITUTE_CLOCK | SUBSTITUTE_RANDOM | SUBSTITUTE_COOKIES;
	enum status status = pin_to_cpu(run.kernel.cpu);

	if (run.kernel.cpu != 0)
		substitutions |= SUBSTITUTE_CPU;
	run.listeners = must(calloc(run.kernel.trial->map_count + 1, sizeof(*run.listeners)));
	if (status == STATUS_OK)
		status = substitute_helpers(trial, substitutions);
	if (status == STATUS_OK)
		status = kernel_start(&run.kernel);
	if (status == STATUS_OK)
		status = listen_to_events(&run);
	if (status == STATUS_OK)
		status = write_results(&run, out);
	free(run.listeners);
	free(run.output);
	return status;
}
