/* SPDX-License-Identifier: BSD-3-Clause */
/* The tc programs of takeover.c. */
#include <linux/bpf.h>
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

#include "takeover_settings.h"

volatile struct takeover_settings settings SEC(".data");
const volatile __u32 has_xfrm; /* Without it, the kernel lacks the helper. */

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} while_open SEC(".maps");

/*
 * On the interface. A clsact filter outlives a process that is killed, but Linux empties a program
 * array when its last descriptor is closed. From then on this one does nothing.
 */
SEC("tc")
int
xdpburst_gate(struct __sk_buff *skb)
{
	bpf_tail_call(skb, &while_open, 0);
	return TC_ACT_UNSPEC;
}

/* Linux receives a packet from an IPsec tunnel again once it is decrypted, but past XDP. */
static int
is_decrypted(struct __sk_buff *skb)
{
	struct bpf_xfrm_state state;

	return has_xfrm && bpf_skb_get_xfrm_state(skb, 0, &state, sizeof(state), 0) == 0;
}

SEC("tc")
int
xdpburst_hold(struct __sk_buff *skb)
{
	/* The host's own copy of a broadcast or multicast, which no socket gives us. */
	if (skb->pkt_type == PACKET_LOOPBACK || is_decrypted(skb))
		return TC_ACT_UNSPEC;
	if (skb->mark != settings.mark)
		return TC_ACT_SHOT;
	skb->mark = 0;
	return TC_ACT_UNSPEC;
}

/*
 * On the TAP device. A frame turns to its egress side first, because that has Linux note it as
 * redirected. Generic XDP on the interface then leaves it alone, instead of running a second time.
 */
SEC("tc")
int
xdpburst_turn(struct __sk_buff *skb)
{
	skb->mark = settings.mark;
	return (int)bpf_redirect(skb->ifindex, 0);
}

SEC("tc")
int
xdpburst_pass(struct __sk_buff *skb)
{
	if (skb->mark != settings.mark)
		return TC_ACT_SHOT;
	return (int)bpf_redirect(settings.ifindex, BPF_F_INGRESS);
}

char LICENSE[] SEC("license") = "BSD";
