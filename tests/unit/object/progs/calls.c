/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct pair {
	__u32 a, b, c;
};

__u32 before = 1;
__u64 initialised = 0x1122334455667788;
__u32 zeroed;
static volatile __u32 private_count = 5;
const volatile __u16 port = 443;
const volatile __u8 padding[64] = {1};
static const int pooled[8] = {3, 1, 4, 1, 5, 9, 2, 6};
__u32 apart SEC(".data.apart") = 9;

static __noinline int
leaf(int value)
{
	return value + private_count++;
}

__noinline int
checked(struct xdp_md *ctx, struct pair *pair, int number)
{
	return pair ? leaf(pair->c + number) : (int)ctx->rx_queue_index;
}

__hidden __noinline int
concealed(int number)
{
	return leaf(number) + port;
}

__weak int
replaceable(int number)
{
	return number + apart;
}

__noinline int
never_called(int number)
{
	return number * 3;
}

static int
turn(__u32 index, void *unused)
{
	zeroed += pooled[index % 8];
	return 0;
}

SEC("xdp")
int
caller(struct xdp_md *ctx)
{
	struct pair pair = {.c = initialised};

	bpf_loop(3, turn, 0, 0);
	bpf_trace_printk("literal", sizeof("literal"));
	return checked(ctx, &pair, 1) + concealed(pair.a) + replaceable(pair.b);
}

SEC("xdp")
int
alone(struct xdp_md *ctx)
{
	return (int)initialised;
}

char licence[] SEC("license") = "Dual BSD/GPL";
