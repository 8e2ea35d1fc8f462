/* SPDX-License-Identifier: BSD-3-Clause */
#include "libbpf_watch.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "message.h"
#include "progress.h"

/* CPU time in user mode: neither a busy machine nor the kernel's verifier uses it up. */
enum {
	BASE_SECONDS = 4,
	BYTES_PER_SECOND = 64 << 10,
};

static const int signals[] = {SIGVTALRM, SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

#define SIGNAL_COUNT (sizeof(signals) / sizeof(signals[0]))

static struct {
	/* Made beforehand, since the heap may be in ruins by then. */
	char *crash_message;
	char *hang_message;
	struct sigaction old_actions[SIGNAL_COUNT];
	stack_t old_stack;
	sigset_t old_mask;
	char stack[64 << 10]; /* endless recursion is one of the crashes */
} watch;

static void
give_up(int number)
{
	const char *message = number == SIGVTALRM ? watch.hang_message : watch.crash_message;
	ssize_t written = write(STDERR_FILENO, message, strlen(message));

	(void)written;
	_exit(STATUS_MACHINE);
}

static void
set_timer(time_t seconds)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

void
libbpf_watch_start(const char *path, size_t object_size)
{
	const struct sigaction action = {.sa_handler = give_up, .sa_flags = SA_ONSTACK};
	unsigned int seconds = BASE_SECONDS + object_size / BYTES_PER_SECOND;
	char *name = escape_string(path, strlen(path));
	sigset_t watched;

	watch.crash_message = format_string(
		"xdpburst: %s: libbpf crashed on it, so the kernel cannot load it; it may be damaged\n",
		name);
	watch.hang_message = format_string("xdpburst: %s: libbpf did not finish with it in %u s, "
	                                   "so the kernel cannot load it; it may be damaged\n",
	                                   name, seconds);
	free(name);
	progress_clear();

	sigaltstack(&(stack_t){.ss_sp = watch.stack, .ss_size = sizeof(watch.stack)},
	            &watch.old_stack);
	sigemptyset(&watched);
	for (size_t i = 0; i < SIGNAL_COUNT; i++) {
		sigaction(signals[i], &action, &watch.old_actions[i]);
		sigaddset(&watched, signals[i]);
	}
	pthread_sigmask(SIG_UNBLOCK, &watched, &watch.old_mask);
	set_timer(seconds);
}

void
libbpf_watch_stop(void)
{
	set_timer(0);
	pthread_sigmask(SIG_SETMASK, &watch.old_mask, NULL);
	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		sigaction(signals[i], &watch.old_actions[i], NULL);
	sigaltstack(&watch.old_stack, NULL);
	free(watch.crash_message);
	free(watch.hang_message);
}
