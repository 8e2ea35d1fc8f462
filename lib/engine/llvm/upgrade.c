/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/upgrade.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/error.h"
#include "engine/fallback.h"

enum {
	/* A program that is replaced again sooner than this is not worth LLVM's time. */
	DELAY_NS = XDPB_NS_PER_SECOND / 4,
};

struct xdpb_upgrade {
	struct xdpb_generated *generated;
	struct xdpb_exec *exec;
	const char *name;
	const char **engine_name;
	pthread_t thread;
	bool cancelled;
	int cancel; /* during its turn an eventfd, and else -1 */
};

/* One program is compiled at a time, which bounds what that takes from the workers. */
static struct {
	pthread_mutex_t lock; /* also of each `cancelled` and `cancel` */
	pthread_cond_t changed;
	bool busy;
} compiler = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};

/* Waits until nothing is being compiled. */
static int
take_turn(struct xdpb_upgrade *upgrade)
{
	uint64_t start_ns = xdpb_clock_ns() + DELAY_NS;
	struct timespec start = {(time_t)(start_ns / XDPB_NS_PER_SECOND),
	                         (long)(start_ns % XDPB_NS_PER_SECOND)};
	int error = -ECANCELED;

	pthread_mutex_lock(&compiler.lock);
	while (!upgrade->cancelled && pthread_cond_clockwait(&compiler.changed, &compiler.lock,
	                                                     CLOCK_MONOTONIC, &start) == 0)
		continue;
	while (!upgrade->cancelled && compiler.busy)
		pthread_cond_wait(&compiler.changed, &compiler.lock);
	if (!upgrade->cancelled) {
		upgrade->cancel = eventfd(0, EFD_CLOEXEC);
		compiler.busy = upgrade->cancel >= 0;
		error = compiler.busy ? 0 : xdpb_fail_system();
	}
	pthread_mutex_unlock(&compiler.lock);
	return error;
}

static void
end_turn(struct xdpb_upgrade *upgrade)
{
	pthread_mutex_lock(&compiler.lock);
	close(upgrade->cancel);
	upgrade->cancel = -1;
	compiler.busy = false;
	pthread_cond_broadcast(&compiler.changed);
	pthread_mutex_unlock(&compiler.lock);
}

static void
cancel(struct xdpb_upgrade *upgrade)
{
	pthread_mutex_lock(&compiler.lock);
	upgrade->cancelled = true;
	if (upgrade->cancel >= 0)
		eventfd_write(upgrade->cancel, 1);
	pthread_cond_broadcast(&compiler.changed);
	pthread_mutex_unlock(&compiler.lock);
}

/* These stores pair with the acquire loads of whoever calls the program. */
static void
swap(const struct xdpb_upgrade *upgrade)
{
	const struct xdpb_exec *optimised = &upgrade->generated->exec;

	__atomic_store_n(&upgrade->exec->run_burst, optimised->run_burst, __ATOMIC_RELEASE);
	if (optimised->run_one != NULL)
		__atomic_store_n(&upgrade->exec->run_one, optimised->run_one, __ATOMIC_RELEASE);
	__atomic_store_n(upgrade->engine_name, xdpb_engine_llvm.name, __ATOMIC_RELEASE);
}

static void *
compile_and_swap(void *argument)
{
	struct xdpb_upgrade *upgrade = argument;
	int error = take_turn(upgrade);

	if (error == 0) {
		error = xdpb_llvm_finish(upgrade->generated, NULL, upgrade->cancel);
		end_turn(upgrade);
	}
	if (error == 0)
		swap(upgrade);
	else if (error != -ECANCELED)
		xdpb_report_fallback(upgrade->name, &xdpb_engine_llvm, xdpb_last_error());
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

	if (upgrade != NULL) {
		*upgrade = (struct xdpb_upgrade){.generated = xdpb_llvm_prepare(ir, disabled),
		                                 .exec = exec,
		                                 .name = ir->name,
		                                 .engine_name = engine_name,
		                                 .cancel = -1};
		if (upgrade->generated != NULL && start_thread(upgrade) == 0)
			return upgrade;
		if (upgrade->generated != NULL)
			xdpb_engine_llvm.destroy(upgrade->generated);
		free(upgrade);
	}
	xdpb_report_fallback(ir->name, &xdpb_engine_llvm, "out of memory or threads");
	return NULL;
}

void
xdpb_upgrade_free(struct xdpb_upgrade *upgrade)
{
	if (upgrade == NULL)
		return;
	cancel(upgrade);
	pthread_join(upgrade->thread, NULL);
	xdpb_engine_llvm.destroy(upgrade->generated);
	free(upgrade);
}
