/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs LLVM in a process of its own, so that no crash, hang or lack of memory there reaches the
 * application.
 */
#ifndef XDPB_ENGINE_LLVM_PROCESS_H
#define XDPB_ENGINE_LLVM_PROCESS_H

#include <stdint.h>
#include <stdio.h>

#include "engine/llvm/compiler/job.h"

struct xdpb_job {
	const char *text;
	unsigned int flags; /* xdpb_job_flag values */
	unsigned int seconds;
	int cancel;    /* a descriptor that ends the job by becoming readable, or -1 */
	FILE *listing; /* takes the assembly if the flags have XDPB_JOB_LIST */
	/* If set, it takes the compiler's CPU time; or all its time, if the application has reaped
	 * it. */
	uint64_t *cpu_ns;
};

/*
 * Waits for the compiler, and leaves no process behind.
 *
 * @return A descriptor of the object file; or -EIO, -ENOMEM or -ECANCELED.
 */
int xdpb_job_run(const struct xdpb_job *job);

/* Whether the compiler starts on this machine. Errors: ENOTSUP. */
int xdpb_job_probe(void);

#endif
