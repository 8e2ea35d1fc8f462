/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that read tables of every kind. Each writes what it has found into its packet. */
#include "sides.bpf.h"

static long
add_rule(__u32 index, __u32 *sum)
{
	const __u32 rule = find_number(&rules, index);

	*sum += rule;
	return rule == 0;
}

SEC("xdp")
int
tables(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 zero = 0;
	__u32 sum = 0;

	if (!frame)
		return XDP_ABORTED;

	const struct prefix_v4 v4 = {32, frame->address.words[0]};
	const struct prefix_v6 v6 = {128, frame->address};

	bpf_loop(16, add_rule, &sum, 0);
	frame->found[FOUND_RULES] = sum;
	frame->found[FOUND_SETTING] = find_number(&settings, 0);
	frame->found[FOUND_GLOBAL] = global;
	frame->found[FOUND_NAMED] = find_number(&named, NAME);
	frame->found[FOUND_EMPTY] = find(&empty, &frame->address);
	frame->found[FOUND_SERVICE] = find(&services, &frame->address);
	frame->found[FOUND_V4] = find(&prefixes_v4, &v4);
	frame->found[FOUND_V6] = find(&prefixes_v6, &v6);
	frame->found[FOUND_INNER] = find(bpf_map_lookup_elem(&outer, &zero), &zero);
	return XDP_TX;
}

/* Two of the lengths get an index. */
SEC("xdp")
int
shorter_keys(struct xdp_md *ctx)
{
	static const __u32 lengths[] = {20, 16, 72, 40, 136};
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;
#pragma unroll
	for (__u32 i = 0; i < sizeof(lengths) / sizeof(*lengths); i++)
		frame->found[i] =
			find(&prefixes_v6, &(struct prefix_v6){lengths[i], frame->address});
	return XDP_TX;
}

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, 16);
	__type(key, __u32);
	__array(values, inner_array);
} tenants SEC(".maps");

/* The key of the flow is in an inner map that differs between packets. */
SEC("xdp")
int
by_tenant(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 tenant = frame->address.words[0];
	void *inner = bpf_map_lookup_elem(&tenants, &tenant);

	frame->found[0] = find_number(inner, frame->address.words[1] % 2);
	frame->found[1] = find_number(&flows, frame->found[0]);
	return XDP_TX;
}

/* With branches, which tuning decides from what it knows of the number. */
static __always_inline __u32
bytes_in(__u64 number)
{
	__u32 bytes = 1;

	asm volatile("if %1 < 0x100 goto +5; %0 += 1; if %1 < 0x10000 goto +3; %0 += 2;"
	             "if %1 <= 0x7fffffff goto +1; %0 += 4"
	             : "+&r"(bytes)
	             : "r"(number));
	return bytes;
}

/* Passes multiples of the CPU's number through the stack, cut and joined in several ways. */
SEC("xdp")
int
cut_the_cpu(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u64 cpu = bpf_get_smp_processor_id();
	volatile union {
		__u64 whole;
		__u32 halves[2];
		__u8 bytes[8];
	} slot;

	if (!frame)
		return XDP_ABORTED;
	slot.halves[0] = cpu;
	frame->found[0] = find_number(&rules, slot.halves[0]);
	slot.halves[1] = cpu;
	frame->found[1] = bytes_in(slot.whole >> 32 << 8) + bytes_in(slot.whole);
	slot.whole = (cpu << 8) + 0x100;
	frame->found[2] = bytes_in(slot.halves[1]);
	frame->found[3] = slot.bytes[1] == 2 ? 100 : bytes_in(slot.bytes[0]);
	slot.bytes[1] = 0;
	frame->found[4] = bytes_in(slot.whole);
	slot.halves[0] = cpu + 0xffffffff;
	frame->found[5] = bytes_in(slot.halves[0]);
	slot.bytes[0] = cpu + 0xff;
	frame->found[6] = find_number(&rules, slot.bytes[0]);
	return XDP_TX;
}

/* The test changes the setting while it is asked for the MTU. */
SEC("xdp")
int
interrupted(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 zero = 0;
	const volatile __u32 *setting = bpf_map_lookup_elem(&settings, &zero);
	__u32 mtu = 0;

	if (!frame || !setting)
		return XDP_ABORTED;
	frame->found[0] = *setting;
	bpf_check_mtu(ctx, 0, &mtu, 0, 0);
	frame->found[1] = *setting;
	return XDP_TX;
}

SEC("xdp")
int
writer(struct xdp_md *ctx)
{
	const __u32 zero = 0;
	__u32 *setting = bpf_map_lookup_elem(&settings, &zero);

	if (setting)
		++*setting;
	return XDP_DROP;
}

/* Has an effect between two bytes that state a header's length, and reads behind each header. */
SEC("xdp")
int
lengths(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const volatile __u8 *bytes = (void *)frame;

	if (!frame)
		return XDP_ABORTED;
	frame->found[0] += bytes[bytes[0] & 0xf];
	frame->found[1] += bytes[bytes[1] & 0xf];
	return XDP_TX;
}

/* Small enough for the llvm engine, but not with a second copy of its hot path. */
SEC("xdp")
int
large(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	__u64 sum = frame->address.words[0];

	asm volatile(".rept 13000\n%0 += 1\n.endr" : "+r"(sum));
	frame->found[0] = sum;
	return XDP_TX;
}

/* Has no effect until its end, so any rare branch restarts it. Long walks run out of budget. */
SEC("xdp")
int
walk(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	__u32 sum = 0;

	if (!frame)
		return XDP_ABORTED;
	for (volatile __u32 left = frame->address.words[0] & 0xff; left != 0; left--)
		sum += left;
	if (frame->address.words[1] != 0)
		sum += find_number(&named, sum);
	frame->found[0] += sum;
	return XDP_TX;
}

/* The last word says how many of the key's bytes count. Some of them are constants. */
SEC("xdp")
int
hash_key(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	struct address key = frame->address;
	volatile __u8 *bytes = (void *)&key;

	key.words[1] = 0;
	key.words[2] = NAME;

#pragma nounroll
	for (__u32 i = 0; i < sizeof(key) && i < frame->address.words[3]; i++) {
		frame->found[0] = frame->found[0] * 31 + bytes[i];
		bytes[sizeof(key) - 1 - i] ^= i;
	}
	frame->found[1] = key.words[2];
	return XDP_TX;
}

SEC("xdp")
int
root(struct xdp_md *ctx)
{
#pragma nounroll
	for (__u32 slot = 0; slot < 4; slot++)
		bpf_tail_call(ctx, &chain, slot);
	return XDP_REDIRECT;
}

extern int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *ptr) __ksym;
extern int bpf_dynptr_adjust(const struct bpf_dynptr *ptr, __u32 start, __u32 end) __ksym;
extern void *bpf_dynptr_slice_rdwr(const struct bpf_dynptr *ptr, __u32 offset, void *buffer,
                                   __u32 size) __ksym;

__u32 lent[4];

/* Counts in the second word of a dynptr, which the setting may have changed. */
SEC("xdp")
int
count_in_slice(struct xdp_md *ctx)
{
	struct bpf_dynptr packet;
	__u32 buffer = 0;

	bpf_dynptr_from_xdp(ctx, 0, &packet);
	switch (find_number(&settings, 0)) {
	case DYNPTR_NARROWED:
		bpf_dynptr_adjust(&packet, sizeof(buffer), sizeof(struct address));
		break;
	case DYNPTR_REPLACED:
		bpf_dynptr_from_mem(lent, sizeof(lent), 0, &packet);
		break;
	case DYNPTR_GARBLED:
		((volatile __u8 *)&packet)[sizeof(packet) - 1] = 0;
		break;
	default:
		break;
	}

	__u32 *word = bpf_dynptr_slice_rdwr(&packet, sizeof(buffer), &buffer, sizeof(buffer));
	if (!word)
		return XDP_PASS;
	return ++*word % 2 != 0 ? XDP_TX : XDP_DROP;
}

TABLE(BPF_MAP_TYPE_HASH, __u32, 512) counted SEC(".maps");
TABLE(BPF_MAP_TYPE_PERCPU_HASH, struct address, 512) counted_per_cpu SEC(".maps");
TRIE(struct prefix_v4) counted_prefixes SEC(".maps");
TABLE(BPF_MAP_TYPE_PERCPU_HASH, __u32, 4096) blocked SEC(".maps");
TABLE(BPF_MAP_TYPE_LRU_HASH, struct address, 4096) blocked_addresses SEC(".maps");

static __always_inline __u32
count_in(void *map, const void *key, __u32 amount)
{
	__u32 *count = bpf_map_lookup_elem(map, key);

	return count ? (*count += amount) : MISSING;
}

/* Writes the values of its maps, and none of their keys. */
SEC("xdp")
int
count_by_key(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	frame->found[0] = count_in(&counted, &flow, 1);
	frame->found[1] = count_in(&counted, &(__u32){NAME}, 1);
	frame->found[2] = count_in(&counted_per_cpu, &frame->address, 1);
	frame->found[3] = count_in(&counted_prefixes, &(struct prefix_v4){32, flow},
	                           frame->address.words[2] & LATE_BIT);
	frame->found[4] = count_in(&blocked, &flow, 1);
	frame->found[5] = count_in(&blocked_addresses, &frame->address, 1);
	return XDP_TX;
}

SEC("xdp")
int
change_keys(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;
	bpf_map_delete_elem(&counted, &frame->address.words[0]);
	bpf_map_update_elem(&blocked, &frame->address.words[0], &(__u32){0}, BPF_ANY);
	return XDP_TX;
}
