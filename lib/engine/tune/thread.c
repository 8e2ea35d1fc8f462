/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/thread.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/thread.h"
#include "engine/tune/sampler.h"

/* Only a turn that waits for the forking thread, in the application's log function, lasts so long.
 */
#define MAX_FORK_DELAY_NS (5 * (uint64_t)XDPB_NS_PER_SECOND)

static struct {
	pthread_mutex_t start_lock; /* held while the thread may start or end */
	pthread_mutex_t section_lock;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, xdpb_task) tasks;
	struct xdpb_task *current;
	pthread_t thread;
	struct xdpb_rcu_reader reader;
	int cancel;
	bool is_cancelled;    /* the current turn */
	cpu_set_t first_cpus; /* the process's, before the EAL bound its threads */
} compiler = {
	.start_lock = PTHREAD_MUTEX_INITIALIZER,
	.section_lock = PTHREAD_MUTEX_INITIALIZER,
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.changed = PTHREAD_COND_INITIALIZER,
	.tasks = TAILQ_HEAD_INITIALIZER(compiler.tasks),
};

static void
release_turn(void)
{
	xdpb_rcu_unregister(&compiler.reader);
	close(compiler.cancel);
}

static void
lock(void)
{
	pthread_mutex_lock(&compiler.lock);
}

static void
unlock(void)
{
	pthread_mutex_unlock(&compiler.lock);
}

/* Waits for a signal, or gives false at that xdpb_clock_ns(). */
static bool
wait_until(uint64_t end_ns)
{
	const struct timespec end = {(time_t)(end_ns / XDPB_NS_PER_SECOND),
	                             (long)(end_ns % XDPB_NS_PER_SECOND)};

	return pthread_cond_clockwait(&compiler.changed, &compiler.lock, CLOCK_MONOTONIC, &end) ==
	       0;
}

/* A child cannot tune a program that it inherits in the middle of a turn. */
static void
prepare_fork(void)
{
	const uint64_t end_ns = xdpb_clock_ns() + MAX_FORK_DELAY_NS;

	lock();
	while (compiler.current != NULL && !compiler.current->is_compiling && wait_until(end_ns))
		continue;
}

/* A child has no such thread. The programs that it inherits keep the code that they have. */
static void
forget_thread(void)
{
	struct xdpb_task *task;

	if (!TAILQ_EMPTY(&compiler.tasks)) {
		xdpb_rcu_leave(&compiler.reader);
		close(compiler.cancel);
	}
	TAILQ_FOREACH(task, &compiler.tasks, link) {
		task->is_listed = false;
		task->is_mid_turn = task == compiler.current;
	}
	TAILQ_INIT(&compiler.tasks);
	compiler.current = NULL;
	pthread_mutex_init(&compiler.start_lock, NULL);
	pthread_mutex_init(&compiler.section_lock, NULL);
	pthread_cond_init(&compiler.changed, NULL);
	unlock();
}

RTE_INIT(prepare)
{
	sched_getaffinity(0, sizeof(compiler.first_cpus), &compiler.first_cpus);
	pthread_atfork(prepare_fork, unlock, forget_thread);
}

void
xdpb_section_enter(const struct xdpb_rcu_reader *reader)
{
	pthread_mutex_lock(&compiler.section_lock);
	xdpb_rcu_enter(reader);
}

void
xdpb_section_leave(const struct xdpb_rcu_reader *reader)
{
	xdpb_rcu_leave(reader);
	pthread_mutex_unlock(&compiler.section_lock);
}

void
xdpb_section_hold(bool is_held)
{
	(is_held ? pthread_mutex_lock : pthread_mutex_unlock)(&compiler.section_lock);
}

void
xdpb_section_wait(void)
{
	xdpb_section_hold(true);
	xdpb_section_hold(false);
}

/* LLVM's process inherits the choice. Where workers have every CPU, nothing changes. */
static void
avoid_workers(void)
{
	cpu_set_t own;
	cpu_set_t free;

	if (sched_getaffinity(0, sizeof(own), &own) != 0)
		return;
	free = own;
	xdpb_sample_exclude_workers(&free);
	if (CPU_COUNT(&free) == 0) {
		free = compiler.first_cpus;
		xdpb_sample_exclude_workers(&free);
	}
	if (CPU_COUNT(&free) != 0 && !CPU_EQUAL(&free, &own))
		sched_setaffinity(0, sizeof(free), &free);
}

/* False once there are no tasks. */
static bool
wait_for_round(void)
{
	const uint64_t end_ns = xdpb_clock_ns() + XDPB_TURN_PAUSE_NS;

	while (!TAILQ_EMPTY(&compiler.tasks) && wait_until(end_ns))
		continue;
	return !TAILQ_EMPTY(&compiler.tasks);
}

static void *
give_turns(void *unused __rte_unused)
{
	const struct xdpb_turn turn = {&compiler.reader, compiler.cancel};
	struct xdpb_task *task;
	eventfd_t cancels;

	lock();
	while (wait_for_round()) {
		avoid_workers();
		TAILQ_FOREACH(task, &compiler.tasks, link) {
			compiler.current = task;
			unlock();
			task->take_turn(task, &turn);
			lock();
			if (compiler.is_cancelled)
				eventfd_read(turn.cancel, &cancels);
			compiler.is_cancelled = false;
			compiler.current = NULL;
			pthread_cond_broadcast(&compiler.changed);
		}
	}
	unlock();
	return NULL;
}

static int
start_thread(void)
{
	compiler.cancel = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (compiler.cancel < 0)
		return xdpb_fail_system();

	const int err = xdpb_rcu_register(&compiler.reader)
	                        ?: xdpb_thread_start(&compiler.thread, "xdpb-llvm", give_turns);
	if (err != 0)
		release_turn();
	return err;
}

int
xdpb_task_add(struct xdpb_task *task)
{
	pthread_mutex_lock(&compiler.start_lock);
	lock();

	const int err = TAILQ_EMPTY(&compiler.tasks) ? start_thread() : 0;
	task->is_listed = err == 0;
	if (err == 0)
		TAILQ_INSERT_TAIL(&compiler.tasks, task, link);
	unlock();
	pthread_mutex_unlock(&compiler.start_lock);
	return err;
}

void
xdpb_task_set_compiling(struct xdpb_task *task, bool is_compiling)
{
	lock();
	task->is_compiling = is_compiling;
	pthread_cond_broadcast(&compiler.changed);
	unlock();
}

void
xdpb_task_remove(struct xdpb_task *task)
{
	if (!task->is_listed)
		return;
	pthread_mutex_lock(&compiler.start_lock);
	lock();
	while (compiler.current == task) {
		compiler.is_cancelled = true;
		eventfd_write(compiler.cancel, 1);
		pthread_cond_wait(&compiler.changed, &compiler.lock);
	}
	TAILQ_REMOVE(&compiler.tasks, task, link);
	task->is_listed = false;

	const bool was_last = TAILQ_EMPTY(&compiler.tasks);
	pthread_cond_broadcast(&compiler.changed);
	unlock();
	if (was_last) {
		pthread_join(compiler.thread, NULL);
		release_turn();
	}
	pthread_mutex_unlock(&compiler.start_lock);
}
