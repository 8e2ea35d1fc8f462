/* SPDX-License-Identifier: BSD-3-Clause */
/* The start of a test frame: it tells the programs of steer.bpf.c what to do, and they report. */
#ifndef XDPB_TEST_ORDERS_H
#define XDPB_TEST_ORDERS_H

#include <linux/types.h>

/* What a program does before it returns. A helper's result replaces the ordered verdict. */
enum target {
	TO_NOTHING,
	TO_IFINDEX,
	TO_DEVMAP,
	TO_DEVMAP_HASH,
	TO_ALL,
	TO_ALL_OTHERS,
	TO_CPU,
	TO_SOCKET,
	TO_FAULT, /* reads far past the frame's end */
};

struct order {
	__u8 verdict;
	__u8 target;
	__u8 key;
	__u8 grow; /* bytes to add at the head; the orders move there */
};

struct report {
	__u64 time;
	__u32 random;
	__u32 meta; /* the first word of the metadata */
	__u16 ingress;
	__u16 egress;
	__u8 rx_queue;
	__u8 cpu;
	__u8 grown;
	__u8 runs;
};

struct orders {
	struct order first;  /* for the ingress program */
	struct order second; /* for a map entry's */
	__u32 serial;
	__u32 meta; /* if not 0, the ingress program stores it as metadata */
	struct report last_run;
};

#endif
