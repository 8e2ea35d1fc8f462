/* SPDX-License-Identifier: BSD-3-Clause */
/* The compiler process, which does one job. The library carries its executable. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/llvm/compiler/compile.h"
#include "engine/llvm/compiler/job.h"

static void
lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > most)
		setrlimit(resource, &(struct rlimit){most, most});
}

static void
confine(pid_t parent)
{
	static const char first_victim[] = "1000";

	/* The thread that started us waits for us, so it ends first only if its process does. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		errx(EXIT_FAILURE, "its parent is gone");
	prctl(PR_SET_NAME, XDPB_COMPILER_NAME);
	lower_limit(RLIMIT_AS, (rlim_t)XDPB_JOB_GIGABYTES << 30);
	lower_limit(RLIMIT_CORE, 0);

	/* If the machine runs out of memory before that, the kernel should spare the application.
	 */
	int score = open("/proc/self/oom_score_adj", O_WRONLY);
	if (score >= 0) {
		(void)!write(score, first_victim, sizeof(first_victim) - 1);
		close(score);
	}
}

static const char *
map_source(void)
{
	struct stat status;
	const char *text = fstat(XDPB_JOB_SOURCE, &status) == 0
	                           ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE,
	                                  XDPB_JOB_SOURCE, 0)
	                           : MAP_FAILED;

	if (text == MAP_FAILED)
		err(EXIT_FAILURE, "cannot read the program");
	return text;
}

int
main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_FAILURE, "only libxdpburst runs this");

	unsigned int flags = (unsigned int)strtoul(argv[2], NULL, 10);

	confine((pid_t)strtol(argv[1], NULL, 10));
	if (!(flags & XDPB_JOB_NOTHING))
		xdpb_compile_module(map_source(), flags);
	if (fcntl(XDPB_JOB_OBJECT, F_ADD_SEALS, F_SEAL_WRITE) != 0)
		err(EXIT_FAILURE, "cannot seal the object");
	/* LLVM's destructors would only take time. */
	_exit(EXIT_SUCCESS);
}
