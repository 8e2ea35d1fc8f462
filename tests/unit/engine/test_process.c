/* SPDX-License-Identifier: BSD-3-Clause */
/* The compiler's limits. The argument is the directory of an LLVM that hangs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <xdpburst/base.h>

#include "common/clock.h"
#include "engine/llvm/process.h"
#include "harness.h"

static void
a_hung_compiler_is_killed_and_reaped(void)
{
	uint64_t cpu_ns = UINT64_MAX;
	const struct xdpb_job job = {.text = "", .seconds = 1, .cancel = -1, .cpu_ns = &cpu_ns};

	CU_ASSERT_EQUAL(xdpb_job_run(&job), -EIO);
	CU_ASSERT(strstr(xdpb_last_error(), "did not finish") != NULL);
	CU_ASSERT(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
	/* It has only slept. */
	CU_ASSERT(cpu_ns < XDPB_NS_PER_SECOND);
}

static void
a_limit_on_file_sizes_is_an_error_and_no_signal(void)
{
	struct rlimit usual;

	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});

	int result = xdpb_job_run(&(struct xdpb_job){.text = "", .seconds = 1, .cancel = -1});
	setrlimit(RLIMIT_FSIZE, &usual);
	CU_ASSERT(result == -EIO && strstr(xdpb_last_error(), strerror(EFBIG)) != NULL);
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_hung_compiler_is_killed_and_reaped),
		UNIT_TEST(a_limit_on_file_sizes_is_an_error_and_no_signal),
	};

	if (argc != 2 || setenv("LD_LIBRARY_PATH", argv[1], 1) != 0)
		return EXIT_FAILURE;
	return UNIT_RUN("process", tests);
}
