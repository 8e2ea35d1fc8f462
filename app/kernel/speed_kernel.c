/* SPDX-License-Identifier: BSD-3-Clause */
#include "speed_kernel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "embedded.h"
#include "feeder.h"
#include "kernel.h"
#include "machine.h"
#include "substitute.h"

static const uint32_t only_slot;

struct side {
	const struct workload *workload;
	struct kernel kernel;
	struct bpf_object *feeder;
};

static struct bpf_map *
feeder_map(const struct side *side, const char *name)
{
	return bpf_object__find_map_by_name(side->feeder, name);
}

static struct bpf_program *
feeder_program(const struct side *side, const char *name)
{
	return bpf_object__find_program_by_name(side->feeder, name);
}

static int
store_frames(const struct side *side, size_t frame_size)
{
	const struct workload *workload = side->workload;
	int fd = bpf_map__fd(feeder_map(side, "frames"));
	struct feeder_frame *frame = must(calloc(1, frame_size));
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < workload->count; i++) {
		frame->length = workload->frames[i].length;
		memcpy(frame->data, workload->frames[i].data, frame->length);
		err = bpf_map_update_elem(fd, &i, frame, BPF_ANY);
	}
	free(frame);
	return err;
}

static int
load_feeder(struct side *side, const struct bpf_program *target)
{
	const struct workload *workload = side->workload;
	const struct feeder_config config = {workload->count, workload->max_length};
	const struct embedded *file = embedded_find("feeder.o");
	size_t frame_size = sizeof(struct feeder_frame) + workload->max_length;
	struct bpf_program *program;

	side->feeder = bpf_object__open_mem(file->bytes, file->size, NULL);
	if (side->feeder == NULL)
		return -errno;
	/* Programs that tail-call each other must agree on fragments. */
	bpf_object__for_each_program(program, side->feeder)
		bpf_program__set_flags(program, bpf_program__flags(target));
	bpf_map__set_initial_value(feeder_map(side, ".rodata"), &config, sizeof(config));
	bpf_map__set_max_entries(feeder_map(side, "frames"), workload->count);
	bpf_map__set_value_size(feeder_map(side, "frames"), frame_size);

	int err = bpf_object__load(side->feeder);

	return err != 0 ? err : store_frames(side, frame_size);
}

static const struct bpf_program *
program_under_test(const struct side *side)
{
	return kernel_find_program(&side->kernel, xdpb_program_name(side->kernel.trial->program));
}

static double
run_with(const struct side *side, const struct bpf_program *program, uint64_t packets)
{
	const struct capture_packet *first = &side->workload->frames[0];
	int target = bpf_program__fd(program);
	int state_fd = bpf_map__fd(feeder_map(side, ".bss"));
	struct feeder_state state = {0};

	LIBBPF_OPTS(bpf_test_run_opts, opts, .data_in = first->data, .data_size_in = first->length,
	            .repeat = (int)packets);

	int err = bpf_map_update_elem(bpf_map__fd(feeder_map(side, "target")), &only_slot, &target,
	                              0);

	/* The end of LLVM's process can interrupt a run, which then starts again. */
	for (bool again = err == 0; again; again = err == -EINTR)
		err = bpf_map_update_elem(state_fd, &only_slot, &state, 0)
		              ?: bpf_prog_test_run_opts(
					 bpf_program__fd(feeder_program(side, "feed")), &opts);
	if (err != 0 || bpf_map_lookup_elem(state_fd, &only_slot, &state) != 0)
		return FAIL(-1, "the kernel cannot time the program: %s", strerror(errno));
	if (state.failures > 0)
		return FAIL(-1, "the kernel could not restore %u frames for timing",
		            state.failures);
	return opts.duration;
}

static double
run_program(void *side, uint64_t packets)
{
	return run_with(side, program_under_test(side), packets);
}

static double
run_empty(void *side, uint64_t packets)
{
	return run_with(side, feeder_program(side, "empty"), packets);
}

static void
close_side(void *arg)
{
	struct side *side = arg;

	bpf_object__close(side->feeder);
	kernel_close(&side->kernel);
	free(side);
}

enum status
speed_open_kernel(struct timing *timing, const struct trial *trial, const struct workload *workload)
{
	struct side *side = must(calloc(1, sizeof(*side)));
	enum status status = STATUS_OK;

	*timing = (struct timing){
		.run = run_program,
		.run_overhead = run_empty,
		.close = close_side,
		.arg = side,
		.off_thread = true,
	};
	side->workload = workload;
	side->kernel = (struct kernel){.trial = trial, .cpu = first_allowed_cpu()};
	if (side->kernel.cpu != 0)
		status = substitute_helpers(trial, SUBSTITUTE_CPU);
	if (status == STATUS_OK)
		status = kernel_start(&side->kernel);
	if (status != STATUS_OK)
		return status;
	libbpf_set_print(NULL);

	int err = load_feeder(side, program_under_test(side));

	if (err != 0)
		return FAIL(STATUS_MACHINE, "the kernel does not load the timing's feeder: %s",
		            strerror(-err));
	return STATUS_OK;
}
