/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/counters.h"

#include <string.h>

#include <xdpburst/datapath.h>

#include "common/error.h"

#define ROW(id, kind, name, description) \
	[XDPB_COUNT_##id] = {name, description, XDPB_COUNTER_##kind}

static const struct xdpb_counter counters[XDPB_COUNTS] = {
	ROW(RECEIVED, RECEIVED, "received", "packets handed to the data path"),

	ROW(XDP_ABORTED, VERDICT, "xdp_aborted", "XDP_ABORTED, invalid verdicts and faults"),
	ROW(XDP_DROP, VERDICT, "xdp_drop", "XDP_DROP verdicts"),
	ROW(XDP_PASS, VERDICT, "xdp_pass", "XDP_PASS verdicts, and packets with no program"),
	ROW(XDP_TX, VERDICT, "xdp_tx", "XDP_TX verdicts"),
	ROW(XDP_REDIRECT, VERDICT, "xdp_redirect", "XDP_REDIRECT verdicts"),

	ROW(PASSED, DELIVERED, "passed", "passed to the application or to Linux"),
	ROW(FORWARDED, DELIVERED, "forwarded", "passed out of another port"),
	ROW(TRANSMITTED, DELIVERED, "transmitted", "sent back out of the port of arrival"),
	ROW(REDIRECTED, DELIVERED, "redirected", "sent out of the port that a redirect named"),
	ROW(BROADCAST, DELIVERED, "broadcast", "broadcast to one port or more"),
	ROW(TO_XSK, DELIVERED, "to_xsk", "put in the ring of an XSKMAP entry"),
	ROW(RETURNED, DELIVERED, "returned", "left to the application with their verdict"),

	ROW(PROGRAM_DROPPED, DROPPED, "program_dropped", "the program returned XDP_DROP"),
	ROW(PROGRAM_ABORTED, DROPPED, "program_aborted", "the program returned XDP_ABORTED"),
	ROW(INVALID_VERDICT, DROPPED, "invalid_verdict", "the program returned no verdict"),
	ROW(FAULT, DROPPED, "fault", "a guard failed, or the loop budget ran out"),
	ROW(PASS_NOWHERE, DROPPED, "pass_nowhere", "passed on a port that passes to nowhere"),
	ROW(PASS_REFUSED, DROPPED, "pass_refused", "passed, and refused by the receiver"),
	ROW(NO_TARGET, DROPPED, "no_target", "XDP_REDIRECT with no target chosen"),
	ROW(NO_PORT, DROPPED, "no_port", "no port has the ifindex"),
	ROW(PORT_DOWN, DROPPED, "port_down", "the port is down"),
	ROW(TOO_LONG, DROPPED, "too_long", "longer than the port's MTU allows"),
	ROW(CHAINED, DROPPED, "chained", "a chain of mbufs that the port cannot send"),
	ROW(TX_FULL, DROPPED, "tx_full", "the TX queue is full"),
	ROW(EGRESS_DROPPED, DROPPED, "egress_dropped", "a devmap program returned XDP_DROP"),
	ROW(EGRESS_ABORTED, DROPPED, "egress_aborted", "a devmap program aborted"),
	ROW(BROADCAST_EMPTY, DROPPED, "broadcast_empty", "a broadcast that no port could take"),
	ROW(CPUMAP_FULL, DROPPED, "cpumap_full", "the cpumap ring is full"),
	ROW(CPUMAP_LOOP, DROPPED, "cpumap_loop", "redirected from CPU to CPU without end"),
	ROW(CPUMAP_DROPPED, DROPPED, "cpumap_dropped", "a cpumap program returned XDP_DROP"),
	ROW(CPUMAP_ABORTED, DROPPED, "cpumap_aborted", "a cpumap program aborted"),
	ROW(XSK_MISMATCH, DROPPED, "xsk_mismatch", "the socket is for another RX queue"),
	ROW(XSK_FULL, DROPPED, "xsk_full", "the socket's ring is full"),

	ROW(BURSTS, DETAIL, "bursts", "bursts received"),
	ROW(TX_FRAMES, DETAIL, "tx_frames", "frames offered to TX queues"),
	ROW(TX_BULKS, DETAIL, "tx_bulks", "calls that offered them"),
	ROW(DEVMAP_FRAMES, DETAIL, "devmap_frames", "redirected frames staged for a port"),
	ROW(DEVMAP_BULKS, DETAIL, "devmap_bulks", "bulks in which they were flushed"),
	ROW(COPIES, DETAIL, "copies", "broadcast copies due: one for each port"),
	ROW(COPIES_SENT, DETAIL, "copies_sent", "broadcast copies sent"),
	ROW(COPIES_DROPPED, DETAIL, "copies_dropped", "broadcast copies dropped on the way out"),
	ROW(COPIES_NO_MBUF, DETAIL, "copies_no_mbuf", "broadcast copies that found no mbuf"),
	ROW(CPUMAP_ENQUEUED, DETAIL, "cpumap_enqueued", "frames put in cpumap rings"),
	ROW(CPUMAP_ENQUEUE_BULKS, DETAIL, "cpumap_enqueue_bulks", "bulks offered to cpumap rings"),
	ROW(CPUMAP_DEQUEUED, DETAIL, "cpumap_dequeued", "frames taken from cpumap rings"),
	ROW(CPUMAP_DEQUEUE_BULKS, DETAIL, "cpumap_dequeue_bulks", "bulks in which they were taken"),
	ROW(GRO_IN, DETAIL, "gro_in", "frames that entered GRO"),
	ROW(GRO_OUT, DETAIL, "gro_out", "frames that left GRO"),
	ROW(RECYCLED_CACHED, DETAIL, "recycled_cached", "mbufs freed to the thread's own cache"),
	ROW(RECYCLED_RING, DETAIL, "recycled_ring", "mbufs freed to the pool's shared ring"),
	ROW(TIMER_CALLBACKS, DETAIL, "timer_callbacks", "callbacks of timers that have run"),
	ROW(TIMER_FAULTS, DETAIL, "timer_faults", "those that a guard or the loop budget ended"),
};

uint32_t
xdpb_counter_count(void)
{
	return XDPB_COUNTS;
}

const struct xdpb_counter *
xdpb_counter_at(uint32_t index)
{
	return index < XDPB_COUNTS ? &counters[index] : NULL;
}

int
xdpb_counter_find(const char *name)
{
	for (int i = 0; i < XDPB_COUNTS; i++)
		if (strcmp(counters[i].name, name) == 0)
			return i;
	return xdpb_fail(ENOENT, "there is no counter named '%s'", name);
}
