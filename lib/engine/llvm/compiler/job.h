/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the library and its compiler process agree on. The arguments are the library's process id
 * and the job's flags, in decimal. Messages go to standard error.
 */
#ifndef XDPB_ENGINE_LLVM_COMPILER_JOB_H
#define XDPB_ENGINE_LLVM_COMPILER_JOB_H

#define XDPB_COMPILER_NAME "xdpb-llvm"
#define XDPB_BURST_FUNCTION "xdpb_frame_burst"
#define XDPB_ONE_FUNCTION "xdpb_frame_one"

enum xdpb_job_flag {
	XDPB_JOB_RUN_ONE = 1 << 0, /* XDPB_ONE_FUNCTION is needed too */
	XDPB_JOB_QUICK = 1 << 1,   /* neither inline nor optimise */
	XDPB_JOB_LIST = 1 << 2,
	XDPB_JOB_NOTHING = 1 << 3, /* only show that the compiler can start */
};

/* The compiler's descriptors. All but the messages are files in memory. */
enum xdpb_job_file {
	XDPB_JOB_SOURCE, /* a module's text, with its NUL */
	/* Sealed once all is done: the application may reap the process, and with it its status. */
	XDPB_JOB_OBJECT,
	XDPB_JOB_MESSAGES,
	XDPB_JOB_LISTING,
	XDPB_JOB_EXECUTABLE,
	XDPB_JOB_FILES,
};

enum {
	XDPB_JOB_SECONDS = 120,
	XDPB_JOB_GIGABYTES = 4,
};

#endif
