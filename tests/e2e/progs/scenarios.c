/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that show what replay and bench give a program, and where they send its packets. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define TABLE(name, kind, value_type)      \
	struct {                           \
		__uint(type, kind);        \
		__uint(max_entries, 256);  \
		__type(key, __u32);        \
		__type(value, value_type); \
	} name SEC(".maps")

TABLE(tally, BPF_MAP_TYPE_ARRAY, __u64);
TABLE(ports, BPF_MAP_TYPE_DEVMAP, struct bpf_devmap_val);
TABLE(cpus, BPF_MAP_TYPE_CPUMAP, struct bpf_cpumap_val);
TABLE(sockets, BPF_MAP_TYPE_XSKMAP, __u32);
TABLE(samples, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

const volatile int head_growth;

/* The frame's first byte steers most of these programs. */
static __always_inline __u32
first_byte(struct xdp_md *ctx)
{
	__u8 byte = 0;

	bpf_xdp_load_bytes(ctx, 0, &byte, 1);
	return byte;
}

static __always_inline int
stamp(struct xdp_md *ctx, __u8 byte)
{
	return bpf_xdp_store_bytes(ctx, 0, &byte, 1) == 0 ? XDP_PASS : XDP_ABORTED;
}

SEC("xdp")
int
obey(struct xdp_md *ctx)
{
	return first_byte(ctx);
}

SEC("xdp")
int
count_and_spoil(struct xdp_md *ctx)
{
	__u32 key = first_byte(ctx);
	__u64 *count = bpf_map_lookup_elem(&tally, &key);

	if (count != NULL)
		*count += bpf_xdp_get_buff_len(ctx);
	bpf_xdp_adjust_head(ctx, -8);
	bpf_xdp_adjust_tail(ctx, -10);
	stamp(ctx, 255);
	return XDP_TX;
}

SEC("xdp.frags")
int
surroundings(struct xdp_md *ctx)
{
	__u64 facts[] = {
		ctx->ingress_ifindex,      ctx->rx_queue_index, bpf_get_smp_processor_id(),
		ctx->data_end - ctx->data, bpf_ktime_get_ns(),  bpf_get_prandom_u32(),
	};

	return bpf_xdp_store_bytes(ctx, 0, facts, sizeof(facts)) == 0 ? XDP_DROP : XDP_ABORTED;
}

/* Leaves a mark in the headroom, which the mbuf's next packet must not find. */
SEC("xdp")
int
grow_head(struct xdp_md *ctx)
{
	if (bpf_xdp_adjust_head(ctx, -head_growth) != 0)
		return XDP_DROP;
	return stamp(ctx, first_byte(ctx) + 1);
}

SEC("xdp")
int
fill_buffer(struct xdp_md *ctx)
{
	int room = 3520 - (int)bpf_xdp_get_buff_len(ctx);

	if (bpf_xdp_adjust_tail(ctx, room + 1) == 0)
		return XDP_ABORTED;
	return bpf_xdp_adjust_tail(ctx, room) == 0 ? XDP_PASS : XDP_DROP;
}

SEC("xdp")
int
to_ifindex(struct xdp_md *ctx)
{
	return bpf_redirect(first_byte(ctx), 0);
}

SEC("xdp")
int
to_port(struct xdp_md *ctx)
{
	return bpf_redirect_map(&ports, first_byte(ctx), XDP_DROP);
}

SEC("xdp")
int
flood(struct xdp_md *ctx)
{
	return bpf_redirect_map(&ports, 0, BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS);
}

SEC("xdp")
int
to_cpu(struct xdp_md *ctx)
{
	return bpf_redirect_map(&cpus, first_byte(ctx), XDP_DROP);
}

SEC("xdp")
int
to_xsk(struct xdp_md *ctx)
{
	return bpf_redirect_map(&sockets, ctx->rx_queue_index, XDP_DROP);
}

SEC("xdp/devmap")
int
stamp_port(struct xdp_md *ctx)
{
	return stamp(ctx, ctx->egress_ifindex);
}

SEC("xdp/cpumap")
int
stamp_cpu(struct xdp_md *ctx)
{
	return stamp(ctx, bpf_get_smp_processor_id() + 1);
}

SEC("xdp")
int
chatter(struct xdp_md *ctx)
{
	__u32 byte = first_byte(ctx);

	bpf_printk("saw \"%u\"\n", byte);
	bpf_ringbuf_output(&records, &byte, sizeof(byte), 0);
	bpf_perf_event_output(ctx, &samples, BPF_F_CURRENT_CPU, &byte, sizeof(byte));
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
