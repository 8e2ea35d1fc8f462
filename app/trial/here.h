/* SPDX-License-Identifier: BSD-3-Clause */
/* This side of a comparison. */
#ifndef XDPBURST_APP_TRIAL_HERE_H
#define XDPBURST_APP_TRIAL_HERE_H

#include <stdbool.h>
#include <stdio.h>

#include "outputs.h"
#include "trial.h"

struct here_job {
	const struct trial *trial;
	const struct outputs *outputs; /* Has the subject's dump, or is NULL to write none. */
	/* Fail if a loop runs out of its budget: a kernel might load it and never finish. */
	bool kernel_follows;
};

/* A child_job for a here_job: runs the capture and writes the results. */
enum status here_run_capture(const void *job, FILE *out);

/* Likewise on code that is tuned for the capture. Writes nothing if the program cannot be tuned. */
enum status here_run_capture_tuned(const void *job, FILE *out);

#endif
