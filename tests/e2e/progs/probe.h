/* SPDX-License-Identifier: BSD-3-Clause */
/* For programs that try helpers: packet N takes its arguments from probes[N] and answers there. */
#ifndef TEST_PROBE_H
#define TEST_PROBE_H

#include "packet.h"

#define PROBE_BYTES 128

struct probe {
	__s64 in[8];
	__s64 out[8];
	char bytes[PROBE_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct probe);
} probes SEC(".maps");

__u32 next_probe;

/* Begins a program whose body has `ctx`, `probe`, `in` and `out`. */
#define PROBE(name)                                                                      \
	static __always_inline void name##_body(struct xdp_md *ctx, struct probe *probe, \
	                                        const __s64 *in, __s64 *out);            \
	SEC("xdp.frags") int name(struct xdp_md *ctx)                                    \
	{                                                                                \
		__u32 key = next_probe++;                                                \
		struct probe *probe = bpf_map_lookup_elem(&probes, &key);                \
                                                                                         \
		if (!probe)                                                              \
			return XDP_ABORTED;                                              \
		name##_body(ctx, probe, probe->in, probe->out);                          \
		return XDP_PASS;                                                         \
	}                                                                                \
	static __always_inline void name##_body(struct xdp_md *ctx, struct probe *probe, \
	                                        const __s64 *in, __s64 *out)

/* A size that the verifier can see to be 0 to 63, or 1 to 64. */
static __always_inline __u64
size_from_0(__s64 size)
{
	return size & 63;
}

static __always_inline __u64
size_from_1(__s64 size)
{
	return size_from_0(size - 1) + 1;
}

#define RING(name, size)                            \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
		__uint(max_entries, size);          \
	} name SEC(".maps")

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#endif
