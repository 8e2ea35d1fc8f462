/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The compiler's executable is a part of the library, and runs from a file in memory, so nothing
 * has to be installed or found. posix_spawn() copies no page table and runs none of the
 * application's code, which fork() would: its other threads do not notice.
 */
#include "engine/llvm/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>

#include <xdpburst/base.h>

#include "common/clock.h"
#include "common/error.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10 /* since Linux 6.3, which can be set to require it */
#endif

#define LOOK_INTERVAL_MS 100

static const uint8_t executable[] = {
#include "executable.h"
};

struct process {
	const struct xdpb_job *job;
	int files[XDPB_JOB_FILES]; /* -1 unless open */
	int messages;              /* our end of the pipe, which ends when the process does */
	pid_t id;
	char said[400];
};

/* Moves a descriptor out of the way of those that the compiler is given. */
static int
move_up(int fd)
{
	if (fd < 0 || fd >= XDPB_JOB_FILES)
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, XDPB_JOB_FILES);
	close(fd);
	return moved;
}

static bool
create_file(struct process *process, enum xdpb_job_file file, const void *bytes, size_t size)
{
	struct rlimit limit;

	/* It holds for files in memory too, and a write past it would kill the application. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
		errno = EFBIG;
		return false;
	}

	unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	int fd = file == XDPB_JOB_EXECUTABLE ? memfd_create(XDPB_COMPILER_NAME, flags | MFD_EXEC)
	                                     : -1;

	fd = process->files[file] = move_up(fd >= 0 ? fd : memfd_create(XDPB_COMPILER_NAME, flags));
	for (size_t done = 0; fd >= 0 && done < size;) {
		ssize_t written = write(fd, (const uint8_t *)bytes + done, size - done);

		if (written < 0)
			return false;
		done += (size_t)written;
	}
	return fd >= 0;
}

static bool
create_files(struct process *process)
{
	const char *text = process->job->text;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	process->messages = ends[0];
	process->files[XDPB_JOB_MESSAGES] = move_up(ends[1]);
	return process->files[XDPB_JOB_MESSAGES] >= 0 &&
	       create_file(process, XDPB_JOB_SOURCE, text, strlen(text) + 1) &&
	       create_file(process, XDPB_JOB_OBJECT, NULL, 0) &&
	       create_file(process, XDPB_JOB_LISTING, NULL, 0) &&
	       create_file(process, XDPB_JOB_EXECUTABLE, executable, sizeof(executable));
}

/* The compiler gets none of the application's descriptors, nor the signals of its terminal. */
static int
describe_start(const struct process *process, posix_spawn_file_actions_t *actions,
               posix_spawnattr_t *attributes)
{
	sigset_t signals;
	int err = 0;

	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(attributes, &signals);
	posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
	                                             POSIX_SPAWN_SETPGROUP);
	for (int file = 0; file < XDPB_JOB_FILES && err == 0; file++)
		err = posix_spawn_file_actions_adddup2(actions, process->files[file], file);
	return err != 0 ? err : posix_spawn_file_actions_addclosefrom_np(actions, XDPB_JOB_FILES);
}

/* Returns an errno value. Of the environment, the compiler gets only what finds LLVM. */
static int
spawn(struct process *process)
{
	const char *libraries = secure_getenv("LD_LIBRARY_PATH");
	char *environment[] = {NULL, NULL};
	char name[] = XDPB_COMPILER_NAME;
	char path[32];
	char parent[16];
	char flags[16];
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	if (libraries != NULL && asprintf(&environment[0], "LD_LIBRARY_PATH=%s", libraries) < 0)
		return ENOMEM;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", XDPB_JOB_EXECUTABLE);
	snprintf(parent, sizeof(parent), "%d", getpid());
	snprintf(flags, sizeof(flags), "%u", process->job->flags);
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);

	int err = describe_start(process, &actions, &attributes);
	if (err == 0)
		err = posix_spawn(&process->id, path, &actions, &attributes,
		                  (char *[]){name, parent, flags, NULL}, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	free(environment[0]);
	return err;
}

/* Keeps the start of what the compiler says. False at the end of it. */
static bool
listen_once(struct process *process)
{
	char text[sizeof(process->said)];
	ssize_t length = read(process->messages, text, sizeof(text));
	size_t used = strlen(process->said);

	if (length > 0)
		memcpy(process->said + used, text,
		       RTE_MIN((size_t)length, sizeof(process->said) - 1 - used));
	return length != 0;
}

/* Also true if the application has reaped it. */
static bool
has_ended(const struct process *process)
{
	siginfo_t child = {0};

	return waitid(P_PID, (id_t)process->id, &child, WEXITED | WNOHANG | WNOWAIT) != 0 ||
	       child.si_pid != 0;
}

/* The pipe alone may not tell of the end: a fork() in another thread can hold it open. */
static int
wait_for_end(struct process *process)
{
	const struct xdpb_job *job = process->job;
	uint64_t deadline = xdpb_clock_ns() + job->seconds * XDPB_NS_PER_SECOND;

	while (xdpb_clock_ns() < deadline) {
		struct pollfd watched[] = {{.fd = process->messages, .events = POLLIN},
		                           {.fd = job->cancel, .events = POLLIN}};

		poll(watched, 2, LOOK_INTERVAL_MS);
		if (watched[0].revents != 0 ? !listen_once(process) : has_ended(process))
			return 0;
		if (watched[1].revents != 0)
			return xdpb_fail(ECANCELED, "LLVM was stopped");
	}
	return xdpb_fail(EIO, "LLVM did not finish in %u seconds", job->seconds);
}

/* `status` is 0 if the application has reaped the process. */
static int
explain_failure(struct process *process, int status)
{
	char *said = process->said;

	said[strcspn(said, "\n")] = '\0';
	if (strstr(said, "out of memory") != NULL || strstr(said, "bad_alloc") != NULL)
		return xdpb_fail(ENOMEM, "LLVM ran out of memory, of which it may use %d GB",
		                 XDPB_JOB_GIGABYTES);
	if (said[0] != '\0')
		return xdpb_fail(EIO, "LLVM failed: %s", said);
	if (WIFSIGNALED(status))
		return xdpb_fail(EIO, "LLVM ended with SIG%s",
		                 sigabbrev_np(WTERMSIG(status)) ?: "RT");
	return xdpb_fail(EIO, "LLVM ended without a result");
}

static void
copy_listing(const struct process *process)
{
	char text[4096];
	ssize_t length;

	for (off_t at = 0;
	     (length = pread(process->files[XDPB_JOB_LISTING], text, sizeof(text), at)) > 0;
	     at += length)
		fwrite(text, 1, (size_t)length, process->job->listing);
}

/* Returns its status, or 0 if the application has reaped it. */
static int
reap(const struct process *process, uint64_t start_ns)
{
	struct rusage usage;
	struct timeval used;
	int status = 0;
	pid_t reaped;

	while ((reaped = wait4(process->id, &status, 0, &usage)) < 0 && errno == EINTR)
		continue;

	uint64_t cpu_ns = xdpb_clock_ns() - start_ns;
	if (reaped > 0) {
		timeradd(&usage.ru_utime, &usage.ru_stime, &used);
		cpu_ns = xdpb_timespec_ns((struct timespec){used.tv_sec, used.tv_usec * 1000});
	}
	if (process->job->cpu_ns != NULL)
		*process->job->cpu_ns = cpu_ns;
	return status;
}

static int
run(struct process *process)
{
	const uint64_t start_ns = xdpb_clock_ns();
	int err = create_files(process) ? spawn(process) : errno;

	if (err != 0)
		return xdpb_fail(err == ENOMEM ? ENOMEM : EIO,
		                 "cannot start a process for LLVM: %s", strerror(err));
	close(process->files[XDPB_JOB_MESSAGES]);
	process->files[XDPB_JOB_MESSAGES] = -1;

	err = wait_for_end(process);
	if (err != 0 && !has_ended(process))
		kill(process->id, SIGKILL);

	const int status = reap(process, start_ns);
	if (err != 0)
		return err;

	int seals = fcntl(process->files[XDPB_JOB_OBJECT], F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_WRITE))
		return explain_failure(process, status);
	copy_listing(process);
	return 0;
}

int
xdpb_job_run(const struct xdpb_job *job)
{
	struct process process = {.job = job, .messages = -1};

	for (int file = 0; file < XDPB_JOB_FILES; file++)
		process.files[file] = -1;

	int err = run(&process);
	if (process.messages >= 0)
		close(process.messages);
	for (int file = 0; file < XDPB_JOB_FILES; file++)
		if (process.files[file] >= 0 && (file != XDPB_JOB_OBJECT || err != 0))
			close(process.files[file]);
	return err != 0 ? err : process.files[XDPB_JOB_OBJECT];
}

int
xdpb_job_probe(void)
{
	static bool has_started;

	if (__atomic_load_n(&has_started, __ATOMIC_RELAXED))
		return 0;

	int object = xdpb_job_run(&(struct xdpb_job){
		.text = "", .flags = XDPB_JOB_NOTHING, .seconds = XDPB_JOB_SECONDS, .cancel = -1});
	if (object < 0)
		return xdpb_fail(ENOTSUP, "the llvm engine cannot run here: %s", xdpb_last_error());
	close(object);
	__atomic_store_n(&has_started, true, __ATOMIC_RELAXED);
	return 0;
}
