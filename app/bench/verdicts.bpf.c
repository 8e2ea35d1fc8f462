/* SPDX-License-Identifier: BSD-3-Clause */
/* The least that a program can do to redirect or insert, so that the rest is what gets timed. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} ports SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} sockets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 10000);
	__type(key, __u64);
	__type(value, __u64);
} sources SEC(".maps");

struct session {
	struct bpf_timer timer;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1000000);
	__type(key, __u32);
	__type(value, struct session);
} sessions SEC(".maps");

static __u64 random_state;
__u32 sessions_opened;

SEC("xdp")
int
to_port(struct xdp_md *ctx)
{
	return bpf_redirect_map(&ports, 0, 0);
}

SEC("xdp")
int
to_xsk(struct xdp_md *ctx)
{
	return bpf_redirect_map(&sockets, 0, 0);
}

/* DROP, PASS, TX and REDIRECT, equally often. */
SEC("xdp")
int
at_random(struct xdp_md *ctx)
{
	random_state = random_state * 6364136223846793005ULL + 1;

	int verdict = XDP_DROP + (int)(random_state >> 62);

	return verdict == XDP_REDIRECT ? bpf_redirect_map(&ports, 0, 0) : verdict;
}

/* Under a spoofed flood, every packet has a new key. */
SEC("xdp")
int
flood(struct xdp_md *ctx)
{
	const struct iphdr *ip = (void *)(long)ctx->data + ETH_HLEN;

	if ((void *)(ip + 1) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	__u64 source = ip->saddr;

	if (!bpf_map_lookup_elem(&sources, &source))
		bpf_map_update_elem(&sources, &source, &source, BPF_ANY);
	return XDP_DROP;
}

static int
expire(void *map, __u32 *key, struct session *session)
{
	return 0;
}

/* Each of the first million packets opens a session, whose timer is due in a day or not started. */
static __always_inline int
open_session(int starts_timer)
{
	__u32 key = sessions_opened;
	struct session *session = bpf_map_lookup_elem(&sessions, &key);

	if (!session)
		return XDP_TX;
	sessions_opened++;
	if (starts_timer && (bpf_timer_init(&session->timer, &sessions, 1) ||
	                     bpf_timer_set_callback(&session->timer, expire) ||
	                     bpf_timer_start(&session->timer, 86400 * 1000000000ULL, 0)))
		return XDP_ABORTED;
	return XDP_TX;
}

SEC("xdp")
int
without_timers(struct xdp_md *ctx)
{
	return open_session(0);
}

SEC("xdp")
int
with_timers(struct xdp_md *ctx)
{
	return open_session(1);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
