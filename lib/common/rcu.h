/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process's one RCU domain. It needs no EAL.
 *
 * A reader registers once, then enters and leaves around each burst. A writer unpublishes
 * something, waits for or polls a grace period, and then frees it. A reader that is outside a
 * section delays nobody.
 */
#ifndef XDPB_COMMON_RCU_H
#define XDPB_COMMON_RCU_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_rcu_qsbr.h>

enum {
	XDPB_RCU_MAX_READERS = 1024
};

/* Used by one thread at a time. Zeroed, it is unregistered. */
struct xdpb_rcu_reader {
	struct rte_rcu_qsbr *domain;
	uint32_t id;
};

/* Errors: ENOSPC. */
int xdpb_rcu_register(struct xdpb_rcu_reader *reader);

/* Call it outside a section. An unregistered reader is ignored. */
void xdpb_rcu_unregister(struct xdpb_rcu_reader *reader);

/* Sections of one reader do not nest. */
static inline void
xdpb_rcu_enter(const struct xdpb_rcu_reader *reader)
{
	rte_rcu_qsbr_thread_online(reader->domain, reader->id);
}

static inline void
xdpb_rcu_leave(const struct xdpb_rcu_reader *reader)
{
	rte_rcu_qsbr_thread_offline(reader->domain, reader->id);
}

/* Starts a grace period and returns its token, which is never 0. */
uint64_t xdpb_rcu_start(void);

/* Whether every section that was open when the token was taken has ended. */
bool xdpb_rcu_poll(uint64_t token);

/* Waits for that, or gives false at that xdpb_clock_ns(). In a section it waits for itself. */
bool xdpb_rcu_wait(uint64_t token, uint64_t deadline_ns);

/* Starts a grace period and waits for it. */
void xdpb_rcu_synchronize(void);

#endif
