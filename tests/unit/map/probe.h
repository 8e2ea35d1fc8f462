/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared by probe.bpf.c and those that run it: map operations from inside the kernel. */
#ifndef XDPB_TEST_PROBE_H
#define XDPB_TEST_PROBE_H

#include <linux/bpf.h>

enum {
	PROBE_BYTES = 64, /* the most that a key or a value has */
	PROBE_TURNS = 256,
};

enum probe_operation {
	PROBE_NOTHING,
	PROBE_LOOKUP,
	PROBE_UPDATE,
	PROBE_DELETE,
	PROBE_PUSH,
	PROBE_POP,
	PROBE_PEEK,
	PROBE_OPERATIONS,
};

struct probe_config {
	__u32 operation;
	__u32 type;
	__u32 value_size;
	__u32 key_count; /* if not 0, a run makes PROBE_TURNS calls with keys drawn from so many */
};

struct probe_call {
	__u8 key[PROBE_BYTES];
	__u8 value[PROBE_BYTES];
	__u64 flags;
	__s64 result;
	__u64 random_state;
};

static inline __u32
probe_draw(__u64 *state, __u32 count)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return ((*state >> 32) * count) >> 32;
}

/* Key number `index`: the number itself or, in a trie, a scattered /24 to /31 or a host in it. */
static inline void
probe_make_key(__u32 key[4], __u32 type, __u32 index, int host)
{
	__u32 prefix_length = host ? 32 : 24 + (index & 7);

	key[0] = type == BPF_MAP_TYPE_LPM_TRIE ? prefix_length : index;
	key[1] = __builtin_bswap32(index * 2654435761U);
	key[2] = index;
	key[3] = 17;
}

#endif
