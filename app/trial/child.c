/* SPDX-License-Identifier: BSD-3-Clause */
#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "file.h"
#include "progress.h"
#include "results.h"

static _Noreturn void
be_child(pid_t parent, child_job job, const void *arg, int fd)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		_exit(STATUS_MACHINE);

	FILE *out = must(fdopen(fd, "w"));
	enum status status = job(arg, out);

	progress_clear();
	if (fclose(out) != 0 && status == STATUS_OK)
		status = STATUS_MACHINE;
	_exit(status);
}

static enum status
wait_for(const char *name, pid_t child)
{
	int outcome;

	if (waitpid(child, &outcome, 0) < 0)
		return FAIL(STATUS_MACHINE, "%s: %s", name, strerror(errno));
	if (WIFSIGNALED(outcome))
		return FAIL(STATUS_MACHINE, "%s ended by a signal: %s", name,
		            strsignal(WTERMSIG(outcome)));
	return WEXITSTATUS(outcome);
}

enum status
child_run(const char *name, child_job job, const void *arg, void **bytes, size_t *size)
{
	pid_t parent = getpid();
	int ends[2];

	*bytes = NULL;
	if (pipe2(ends, O_CLOEXEC) != 0)
		return FAIL(STATUS_MACHINE, "%s: %s", name, strerror(errno));
	/* A parent may have left it ignored, which would discard the status. */
	signal(SIGCHLD, SIG_DFL);
	fflush(NULL);

	pid_t child = fork();

	if (child == 0) {
		close(ends[0]);
		be_child(parent, job, arg, ends[1]);
	}

	enum status status =
		child < 0 ? FAIL(STATUS_MACHINE, "%s: %s", name, strerror(errno)) : STATUS_OK;

	close(ends[1]);
	if (status == STATUS_OK)
		status = file_read(&results_file, ends[0], name, bytes, size);
	close(ends[0]);
	if (status == STATUS_OK)
		return wait_for(name, child);
	if (child > 0) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	return status;
}
