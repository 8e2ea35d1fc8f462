/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/rcu.h"

#include <pthread.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/error.h"

enum {
	/* rte_rcu_qsbr_get_memsize() is no constant: a line for each reader, and their bitmap. */
	DOMAIN_SIZE = sizeof(struct rte_rcu_qsbr) + XDPB_RCU_MAX_READERS * RTE_CACHE_LINE_SIZE +
	              XDPB_RCU_MAX_READERS / 8 + RTE_CACHE_LINE_SIZE,
	POLLS_BEFORE_SLEEP = 1000,
	SLEEP_MICROSECONDS = 50,
};

static union {
	struct rte_rcu_qsbr qsbr;
	uint8_t bytes[DOMAIN_SIZE];
} storage;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static bool registered[XDPB_RCU_MAX_READERS];
/* Orders a reader's end before later polls. DPDK does too, but where ThreadSanitizer cannot see. */
static uint32_t unregistered_count;

static void
init_domain(void)
{
	rte_rcu_qsbr_init(&storage.qsbr, XDPB_RCU_MAX_READERS);
}

static struct rte_rcu_qsbr *
domain(void)
{
	pthread_once(&once, init_domain);
	return &storage.qsbr;
}

int
xdpb_rcu_register(struct xdpb_rcu_reader *reader)
{
	uint32_t id = 0;

	pthread_mutex_lock(&registry_lock);
	while (id < XDPB_RCU_MAX_READERS && registered[id])
		id++;
	if (id < XDPB_RCU_MAX_READERS)
		registered[id] = true;
	pthread_mutex_unlock(&registry_lock);
	if (id == XDPB_RCU_MAX_READERS)
		return xdpb_fail(ENOSPC, "at most %d workers can run programs at once",
		                 XDPB_RCU_MAX_READERS);

	*reader = (struct xdpb_rcu_reader){.domain = domain(), .id = id};
	rte_rcu_qsbr_thread_register(reader->domain, id);
	return 0;
}

void
xdpb_rcu_unregister(struct xdpb_rcu_reader *reader)
{
	if (reader->domain == NULL)
		return;
	__atomic_fetch_add(&unregistered_count, 1, __ATOMIC_RELEASE);
	rte_rcu_qsbr_thread_unregister(reader->domain, reader->id);
	pthread_mutex_lock(&registry_lock);
	registered[reader->id] = false;
	pthread_mutex_unlock(&registry_lock);
	reader->domain = NULL;
}

uint64_t
xdpb_rcu_start(void)
{
	uint64_t token = rte_rcu_qsbr_start(domain());

	/* Pairs with the fence on entry: we see the reader, or it sees what we published. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	return token;
}

bool
xdpb_rcu_poll(uint64_t token)
{
	const bool is_over = rte_rcu_qsbr_check(domain(), token, false) != 0;

	(void)__atomic_load_n(&unregistered_count, __ATOMIC_ACQUIRE);
	return is_over;
}

bool
xdpb_rcu_wait(uint64_t token, uint64_t deadline_ns)
{
	/* A reader that shares our core can only leave while we sleep. */
	for (uint32_t polls = 0; !xdpb_rcu_poll(token); polls++) {
		if (polls < POLLS_BEFORE_SLEEP)
			rte_pause();
		else if (xdpb_clock_ns() < deadline_ns)
			usleep(SLEEP_MICROSECONDS);
		else
			return false;
	}
	return true;
}

void
xdpb_rcu_synchronize(void)
{
	xdpb_rcu_wait(xdpb_rcu_start(), UINT64_MAX);
}
