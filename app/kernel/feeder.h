/* SPDX-License-Identifier: BSD-3-Clause */
/* What feeder.bpf.c shares with the code that loads it. */
#ifndef XDPBURST_APP_KERNEL_FEEDER_H
#define XDPBURST_APP_KERNEL_FEEDER_H

#include <linux/types.h>

/* The feeder's only constants. */
struct feeder_config {
	__u32 frame_count;
	__u32 max_length;
};

/* Its only variables. Zero them before each test run. */
struct feeder_state {
	__u64 origin; /* The address at which frames begin. */
	__u64 scratch;
	__u32 next;
	__u32 failures;
};

struct feeder_frame {
	__u32 length;
	__u32 padding;
	__u8 data[];
};

#endif
