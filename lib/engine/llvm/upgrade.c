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
#include "common/rcu.h"
#include "engine/fallback.h"

enum {
	/* A program that is replaced again sooner than this is not worth LLVM's time. */
	DELAY_NS = XDPB_NS_PER_SECOND / 4,
	CANCEL_CHECK_NS = XDPB_NS_PER_SECOND / 100,
};

struct xdpb_upgrade {
	struct xdpb_generated *generated;
	struct xdpb_generated **first;
	struct xdpb_target *target;
	const char *name;
	const char **engine_name;
	pthread_t thread;
	bool has_thread;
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

static bool
is_cancelled(const struct xdpb_upgrade *upgrade)
{
	pthread_mutex_lock(&compiler.lock);

	bool cancelled = upgrade->cancelled;
	pthread_mutex_unlock(&compiler.lock);
	return cancelled;
}

/* These stores pair with the acquire loads of whoever calls the program. */
static void
swap(const struct xdpb_upgrade *upgrade)
{
	upgrade->generated->exec.features = (*upgrade->first)->exec.features;
	__atomic_store_n(&upgrade->target->exec, &upgrade->generated->exec, __ATOMIC_RELEASE);
	__atomic_store_n(upgrade->engine_name, xdpb_engine_llvm.name, __ATOMIC_RELEASE);

	const uint64_t token = xdpb_rcu_start();
	while (!xdpb_rcu_wait(token, xdpb_clock_ns() + CANCEL_CHECK_NS))
		if (is_cancelled(upgrade))
			return;
	xdpb_engine_rte.destroy(*upgrade->first);
	*upgrade->first = NULL;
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
xdpb_upgrade_prepare(struct xdpb_ir *ir, uint32_t disabled)
{
	struct xdpb_upgrade *upgrade = malloc(sizeof(*upgrade));
	struct xdpb_generated *generated = upgrade != NULL ? xdpb_llvm_prepare(ir, disabled) : NULL;

	if (generated == NULL) {
		free(upgrade);
		xdpb_report_fallback(ir->name, &xdpb_engine_llvm, "out of memory");
		return NULL;
	}
	*upgrade = (struct xdpb_upgrade){.generated = generated, .name = ir->name, .cancel = -1};
	return upgrade;
}

void
xdpb_upgrade_start(struct xdpb_upgrade *upgrade, struct xdpb_target *target,
                   struct xdpb_generated **first, const char **engine_name)
{
	if (upgrade == NULL)
		return;
	upgrade->target = target;
	upgrade->first = first;
	upgrade->engine_name = engine_name;
	upgrade->has_thread = start_thread(upgrade) == 0;
	if (!upgrade->has_thread)
		xdpb_report_fallback(upgrade->name, &xdpb_engine_llvm, "out of threads");
}

void
xdpb_upgrade_stop(struct xdpb_upgrade *upgrade)
{
	if (upgrade == NULL || !upgrade->has_thread)
		return;
	cancel(upgrade);
	pthread_join(upgrade->thread, NULL);
	upgrade->has_thread = false;
}

void
xdpb_upgrade_free(struct xdpb_upgrade *upgrade)
{
	if (upgrade == NULL)
		return;
	xdpb_upgrade_stop(upgrade);
	xdpb_engine_llvm.destroy(upgrade->generated);
	free(upgrade);
}
