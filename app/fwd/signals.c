/* SPDX-License-Identifier: BSD-3-Clause */
/* The signals that end a run. Every thread blocks them, and the main loop reads them. */
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "forwarder.h"

static sigset_t
stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	return signals;
}

enum status
signals_hold(struct forwarder *forwarder)
{
	struct sigaction hang_up;
	sigset_t signals = stop_signals();

	/* Losing the terminal or a pipe's reader must not lose the state. nohup ignores SIGHUP. */
	sigaddset(&signals, SIGPIPE);
	if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	forwarder->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (forwarder->signal_fd < 0)
		return FAIL(STATUS_MACHINE, "cannot wait for signals: %s", strerror(errno));
	return STATUS_OK;
}

static void
leave(int number __rte_unused)
{
	staged_files_remove_hidden();
	_exit(STATUS_OK);
}

enum status
signals_let_through(struct forwarder *forwarder __rte_unused)
{
	const struct sigaction action = {.sa_handler = leave};
	const sigset_t signals = stop_signals();

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	return STATUS_OK;
}

enum status
signals_hold_again(struct forwarder *forwarder __rte_unused)
{
	const sigset_t signals = stop_signals();

	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return STATUS_OK;
}
