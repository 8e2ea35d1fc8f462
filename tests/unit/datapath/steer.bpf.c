/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that do what each frame orders, and a few that do one thing. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "orders.h"

#define REDIRECT_MAP(name, map_type, value_type, entries) \
	struct {                                          \
		__uint(type, map_type);                   \
		__uint(max_entries, entries);             \
		__uint(key_size, sizeof(__u32));          \
		__uint(value_size, sizeof(value_type));   \
	} name SEC(".maps")

REDIRECT_MAP(ports, BPF_MAP_TYPE_DEVMAP, struct bpf_devmap_val, 128);
REDIRECT_MAP(hashed_ports, BPF_MAP_TYPE_DEVMAP_HASH, struct bpf_devmap_val, 8);
REDIRECT_MAP(cpus, BPF_MAP_TYPE_CPUMAP, struct bpf_cpumap_val, 4);
REDIRECT_MAP(sockets, BPF_MAP_TYPE_XSKMAP, __u32, 4);

static __always_inline struct orders *
orders_of(const struct xdp_md *ctx)
{
	struct orders *orders = (void *)(long)ctx->data;

	return (void *)(orders + 1) <= (void *)(long)ctx->data_end ? orders : NULL;
}

static __always_inline __u32 *
meta_of(const struct xdp_md *ctx)
{
	__u32 *meta = (void *)(long)ctx->data_meta;

	return (void *)(meta + 1) <= (void *)(long)ctx->data ? meta : NULL;
}

static __always_inline long
aim(const struct xdp_md *ctx, struct order order)
{
	switch (order.target) {
	case TO_IFINDEX:
		return bpf_redirect(order.key, 0);
	case TO_DEVMAP:
		return bpf_redirect_map(&ports, order.key, order.verdict);
	case TO_DEVMAP_HASH:
		return bpf_redirect_map(&hashed_ports, order.key, order.verdict);
	case TO_ALL:
		return bpf_redirect_map(&ports, 0, BPF_F_BROADCAST);
	case TO_ALL_OTHERS:
		return bpf_redirect_map(&ports, 0, BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS);
	case TO_CPU:
		return bpf_redirect_map(&cpus, order.key, order.verdict);
	case TO_SOCKET:
		return bpf_redirect_map(&sockets, order.key, order.verdict);
	case TO_FAULT:
		return ((__u8 *)(long)ctx->data)[1000 + order.key];
	default:
		return order.verdict;
	}
}

static __always_inline int
obey(struct xdp_md *ctx, int is_first, __u32 egress)
{
	struct orders *frame = orders_of(ctx);

	if (frame == NULL)
		return XDP_ABORTED;

	struct orders orders = *frame;
	struct order order = is_first ? orders.first : orders.second;
	if (is_first && orders.meta != 0)
		bpf_xdp_adjust_meta(ctx, -(int)sizeof(orders.meta));
	orders.last_run.grown = order.grow != 0 && bpf_xdp_adjust_head(ctx, -order.grow) == 0;

	__u32 *meta = meta_of(ctx);
	if (meta != NULL && is_first)
		*meta = orders.meta;
	orders.last_run.meta = meta != NULL ? *meta : 0;
	orders.last_run.time = bpf_ktime_get_ns();
	orders.last_run.random = bpf_get_prandom_u32();
	orders.last_run.ingress = ctx->ingress_ifindex;
	orders.last_run.egress = egress;
	orders.last_run.rx_queue = ctx->rx_queue_index;
	orders.last_run.cpu = bpf_get_smp_processor_id();
	orders.last_run.runs++;
	frame = orders_of(ctx);
	if (frame == NULL)
		return XDP_ABORTED;
	*frame = orders;
	return aim(ctx, order);
}

SEC("xdp")
int
steer(struct xdp_md *ctx)
{
	return obey(ctx, 1, 0);
}

SEC("xdp/devmap")
int
steer_egress(struct xdp_md *ctx)
{
	return obey(ctx, 0, ctx->egress_ifindex);
}

SEC("xdp/cpumap")
int
steer_remote(struct xdp_md *ctx)
{
	return obey(ctx, 0, 0);
}

SEC("xdp")
int
drop(void)
{
	return XDP_DROP;
}

SEC("xdp/devmap")
int
drop_egress(void)
{
	return XDP_DROP;
}

SEC("xdp")
int
redirect_blindly(void)
{
	return XDP_REDIRECT;
}

SEC("xdp")
int
to_first_port(void)
{
	return bpf_redirect_map(&ports, 0, 0);
}

SEC("xdp")
int
cut_and_broadcast(struct xdp_md *ctx)
{
	bpf_xdp_adjust_head(ctx, sizeof(struct orders));
	return bpf_redirect_map(&ports, 0, BPF_F_BROADCAST);
}

SEC("xdp/devmap")
int
uncut(struct xdp_md *ctx)
{
	bpf_xdp_adjust_head(ctx, -(int)sizeof(struct orders));
	return XDP_PASS;
}

SEC("xdp")
int
to_cpu_one(void)
{
	return bpf_redirect_map(&cpus, 1, 0);
}

/* Uses the last byte of the source address as metadata, and takes it out of the frame. */
SEC("xdp")
int
address_to_meta(struct xdp_md *ctx)
{
	bpf_xdp_adjust_meta(ctx, -(int)sizeof(__u32));

	__u8 *frame = (__u8 *)orders_of(ctx);
	__u32 *meta = meta_of(ctx);
	if (frame == NULL || meta == NULL)
		return XDP_ABORTED;
	*meta = frame[11];
	frame[11] = 0;
	return XDP_PASS;
}

SEC("xdp")
int
pass_if_fits_port_two(struct xdp_md *ctx)
{
	__u32 mtu = 0;

	return bpf_check_mtu(ctx, 2, &mtu, 0, 0) == 0 ? XDP_PASS : XDP_DROP;
}

/* Takes 200 loop turns for each byte of the frame. */
SEC("xdp")
int
dawdle(struct xdp_md *ctx)
{
	for (volatile __u32 turns = (ctx->data_end - ctx->data) * 200; turns != 0; turns--)
		continue;
	return XDP_PASS;
}

char licence[] SEC("license") = "Dual BSD/GPL";
