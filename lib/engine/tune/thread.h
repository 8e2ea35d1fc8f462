/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process's one thread for compiling, which bounds what that can take from anything else. It
 * exists while there are tasks, and gives each a turn ten times a second.
 */
#ifndef XDPB_ENGINE_TUNE_THREAD_H
#define XDPB_ENGINE_TUNE_THREAD_H

#include <sys/queue.h>

#include "common/clock.h"
#include "common/rcu.h"

#define XDPB_TURN_PAUSE_NS ((uint64_t)XDPB_NS_PER_SECOND / 10)

struct xdpb_turn {
	const struct xdpb_rcu_reader *reader;
	int cancel; /* as in struct xdpb_job: readable once the task is to be removed */
};

struct xdpb_task {
	void (*take_turn)(struct xdpb_task *task, const struct xdpb_turn *turn);
	TAILQ_ENTRY(xdpb_task) link;
	bool is_listed;
	bool is_compiling;
	bool is_mid_turn; /* for ever, since this process was forked then */
};

/*
 * An RCU section in which to look at other programs and their maps. xdpb_section_wait() waits for
 * these alone, so that what no worker can reach is freed without regard to workers.
 */
void xdpb_section_enter(const struct xdpb_rcu_reader *reader);
void xdpb_section_leave(const struct xdpb_rcu_reader *reader);
void xdpb_section_wait(void);

/* Waits likewise, and lets no section begin until the same thread calls it with false. */
void xdpb_section_hold(bool is_held);

/* Errors: those of making a thread. */
int xdpb_task_add(struct xdpb_task *task);

/* Marks the part of a turn that can take seconds. A fork() waits for the rest of a turn. */
void xdpb_task_set_compiling(struct xdpb_task *task, bool is_compiling);

/* Returns when no turn of the task is running. Takes one that was never added. */
void xdpb_task_remove(struct xdpb_task *task);

#endif
