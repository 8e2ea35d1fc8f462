/* SPDX-License-Identifier: BSD-3-Clause */
/* A trial's object in the kernel. Nothing is pinned or attached. */
#ifndef XDPBURST_APP_KERNEL_KERNEL_H
#define XDPBURST_APP_KERNEL_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "trial/results.h"
#include "trial/trial.h"

/* Zero it, and set `trial` and the choices below. */
struct kernel {
	const struct trial *trial;
	uint32_t cpu;         /* The one that stands for CPU 0. */
	bool maps_for_scan;   /* Large arrays are made quick to read. */
	bool only_known_maps; /* Leave out those that our side lacks: no program reaches them. */

	struct bpf_object **objects; /* By the trial's file. */
	uint32_t object_count;
	int *map_fds; /* By the trial's map, once they are filled. */
	char *log;    /* The verifier's, after a refusal. */
	char *reason; /* Why it is not loaded. */
};

enum kernel_answer {
	KERNEL_ACCEPTED, /* Each of the trial's programs is in the kernel. */
	KERNEL_REFUSED,  /* By the verifier. */
	KERNEL_UNKNOWN,  /* libbpf refused the object or missed a program, or the machine failed. */
};

/*
 * Loads the trial's programs. Sets `reason` unless they are accepted.
 * Call it in a child process only: if libbpf crashes or hangs, it ends the process.
 */
enum kernel_answer kernel_load(struct kernel *kernel);

/* The message for KERNEL_UNKNOWN. */
void kernel_report_unknown(const char *path, const char *reason);

/* The last lines of the verifier's log, as a JSON array. */
json_t *kernel_log_tail(const struct kernel *kernel);

/*
 * Loads, with a message on failure, and copies the trial's maps. Call it in a child process only:
 * what it creates lasts until that ends.
 */
enum status kernel_start(struct kernel *kernel);

/* By the names that they have on our side. NULL if no file has them. */
struct bpf_program *kernel_find_program(const struct kernel *kernel, const char *name);
struct bpf_map *kernel_find_map(const struct kernel *kernel, const char *name);

int kernel_program_fd(const struct kernel *kernel, const char *name);

/* A map_reader for a struct kernel. It empties queues and stacks. */
enum status kernel_read_map(const struct trial_map *map, struct contents *contents,
                            const void *kernel);

void kernel_close(struct kernel *kernel);

/* A child_job for a trial: runs the capture and writes the results. */
enum status kernel_run_capture(const void *trial, FILE *out);

#endif
