/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a port's program over a received burst. All of it belongs inside an RCU section. */
#ifndef XDPB_DATAPATH_INGRESS_H
#define XDPB_DATAPATH_INGRESS_H

#include "datapath/burst.h"

/* The counter for each verdict that drops. */
extern const uint8_t xdpb_ingress_causes[];

/* watch.c: calls each watch for the packets that it chose. */
void xdpb_watches_show(const struct xdpb_burst *burst, const struct xdpb_verdicts *verdicts);

/* baseline.c: runs and acts on a burst with XDPB_BASELINE_PER_PACKET or XDPB_BASELINE_UNSORTED. */
void xdpb_process_unsorted(const struct xdpb_burst *whole);

/* NULL if the port has no program. */
static inline const struct xdpb_exec *
xdpb_port_exec(const struct xdpb_port *port)
{
	/* Pairs with the release in xdpb_port_attach(). */
	const struct xdpb_target *program = __atomic_load_n(&port->program, __ATOMIC_ACQUIRE);

	return program != NULL ? xdpb_target_exec(program) : NULL;
}

/* Gives each packet its verdict, and returns the features of the program that did. */
static __rte_always_inline uint32_t
xdpb_judge(struct xdpb_burst *burst, const struct xdpb_exec *exec, struct xdpb_verdicts *verdicts)
{
	const struct xdpb_worker *worker = burst->worker;
	uint32_t features = 0;

	if (likely(exec != NULL)) {
		features = exec->features;
		if ((features & XDPB_FEATURE_HEADS) != 0) {
			memset(worker->run->heads, 0, burst->count * sizeof(struct xdpb_head));
			burst->heads = worker->run->heads;
		}
		xdpb_burst_run(burst, exec, worker->run, verdicts);
	} else {
		memset(verdicts, XDPB_PASS, sizeof(*verdicts));
	}
	if (unlikely(__atomic_load_n(&worker->datapath->watches, __ATOMIC_RELAXED) != NULL))
		xdpb_watches_show(burst, verdicts);
	return features;
}

#endif
