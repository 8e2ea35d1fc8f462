/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/upgrade.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "engine/llvm/api.h"

enum {

	/* A program that is replaced again sooner than this is not worth LLVM's time. */
	DELAY_NS = XDPB_NS_PER_SECOND / 4,
};

struct xdpb_upgrade {
	struct xdpb_generated *generated;
	struct xdpb_exec *exec;
	const char **engine_name;
	pthread_t thread;
	bool cancelled;
};

/* One program is compiled at a time, which bounds what that takes from the workers. */
static struct {
	pthread_mutex_t lock; /* also of each `cancelled` */
	pthread_cond_t changed;
	bool busy;
	pid_t process;
} compiler = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, 0};

/* Waits until nothing is being compiled. False if `cancelled` comes first. */
static bool
take_turn(const bool *cancelled, const struct timespec *not_before)
{
	pthread_mutex_lock(&compiler.lock);
	while (!*cancelled && pthread_cond_clockwait(&compiler.changed, &compiler.lock,
	                                             CLOCK_MONOTONIC, not_before) == 0)
		continue;
	while (!*cancelled && compiler.busy)
		pthread_cond_wait(&compiler.changed, &compiler.lock);

	bool taken = !*cancelled;
	compiler.busy |= taken;
	pthread_mutex_unlock(&compiler.lock);
	return taken;
}

static void
announce(bool *flag, bool value)
{
	pthread_mutex_lock(&compiler.lock);
	*flag = value;
	pthread_cond_broadcast(&compiler.changed);
	pthread_mutex_unlock(&compiler.lock);
}

/* LLVM's own destructors must not run under a thread that uses it. */
static void
wait_at_exit(void)
{
	if (getpid() == compiler.process)
		take_turn(&(bool){false}, &(struct timespec){0});
}

static void *
compile_and_swap(void *argument)
{
	struct xdpb_upgrade *upgrade = argument;
	const struct xdpb_exec *optimised = &upgrade->generated->exec;
	uint64_t start_ns = xdpb_clock_ns() + DELAY_NS;
	struct timespec start = {(time_t)(start_ns / XDPB_NS_PER_SECOND),
	                         (long)(start_ns % XDPB_NS_PER_SECOND)};

	if (!take_turn(&upgrade->cancelled, &start))
		return NULL;

	if (compiler.process == 0 && xdpb_llvm_api() != NULL && atexit(wait_at_exit) == 0)
		compiler.process = getpid();
	if (xdpb_llvm_finish(upgrade->generated, NULL) == 0) {
		/* These pair with the acquire loads of whoever calls the program. */
		__atomic_store_n(&upgrade->exec->run_burst, optimised->run_burst, __ATOMIC_RELEASE);
		if (optimised->run_one != NULL)
			__atomic_store_n(&upgrade->exec->run_one, optimised->run_one,
			                 __ATOMIC_RELEASE);
		__atomic_store_n(upgrade->engine_name, xdpb_engine_llvm.name, __ATOMIC_RELEASE);
	}
	announce(&compiler.busy, false);
	return NULL;
}

static int
start_thread(struct xdpb_upgrade *upgrade)
{
	sigset_t all;
	sigset_t before;

	/* The application's signals are not for this thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(&upgrade->thread, NULL, compile_and_swap, upgrade);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error == 0)
		pthread_setname_np(upgrade->thread, "xdpb-llvm");
	return error;
}

struct xdpb_upgrade *
xdpb_upgrade_start(struct xdpb_ir *ir, uint32_t disabled, struct xdpb_exec *exec,
                   const char **engine_name)
{
	struct xdpb_upgrade *upgrade = malloc(sizeof(*upgrade));

	if (upgrade == NULL)
		return NULL;
	*upgrade = (struct xdpb_upgrade){.generated = xdpb_llvm_prepare(ir, disabled),
	                                 .exec = exec,
	                                 .engine_name = engine_name};
	if (upgrade->generated != NULL && start_thread(upgrade) == 0)
		return upgrade;
	if (upgrade->generated != NULL)
		xdpb_engine_llvm.destroy(upgrade->generated);
	free(upgrade);
	return NULL;
}

void
xdpb_upgrade_free(struct xdpb_upgrade *upgrade)
{
	if (upgrade == NULL)
		return;
	announce(&upgrade->cancelled, true);
	pthread_join(upgrade->thread, NULL);
	xdpb_engine_llvm.destroy(upgrade->generated);
	free(upgrade);
}
