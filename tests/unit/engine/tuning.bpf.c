/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that read tables of every kind. Each writes what it has found into its packet. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "tuning.h"

#define TABLE(kind, key_type, entries)        \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, entries); \
		__type(key, key_type);        \
		__type(value, __u32);         \
	}
#define TRIE(key_type)                                \
	struct {                                      \
		__uint(type, BPF_MAP_TYPE_LPM_TRIE);  \
		__uint(map_flags, BPF_F_NO_PREALLOC); \
		__uint(max_entries, 2048);            \
		__type(key, key_type);                \
		__type(value, __u32);                 \
	}

typedef TABLE(BPF_MAP_TYPE_ARRAY, __u32, 1) inner_array;

TABLE(BPF_MAP_TYPE_ARRAY, __u32, 1) settings SEC(".maps");
TABLE(BPF_MAP_TYPE_PERCPU_ARRAY, __u32, 16) rules SEC(".maps");
TABLE(BPF_MAP_TYPE_HASH, __u32, 16) named SEC(".maps");
TABLE(BPF_MAP_TYPE_HASH, __u32, 16) empty SEC(".maps");
TABLE(BPF_MAP_TYPE_HASH, struct address, 1024) services SEC(".maps");
TABLE(BPF_MAP_TYPE_LRU_HASH, __u32, 1 << 15) flows SEC(".maps");
TABLE(BPF_MAP_TYPE_PROG_ARRAY, __u32, 4) chain SEC(".maps");
TRIE(struct prefix_v4) prefixes_v4 SEC(".maps");
TRIE(struct prefix_v6) prefixes_v6 SEC(".maps");
inner_array first SEC(".maps");
inner_array second SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, inner_array);
} outer SEC(".maps") = {.values = {&first}};

typedef TABLE(BPF_MAP_TYPE_LRU_HASH, __u32, 64) inner_hash;

inner_hash odd SEC(".maps");
inner_hash even SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, inner_hash);
} hashes SEC(".maps") = {.values = {&even, &odd}};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
} totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tally);
} tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

volatile __u32 global;

static __always_inline struct frame *
frame_of(const struct xdp_md *ctx)
{
	struct frame *frame = (void *)(long)ctx->data;

	return (void *)(frame + 1) <= (void *)(long)ctx->data_end ? frame : NULL;
}

static __always_inline __u32
find(void *map, const void *key)
{
	const __u32 *value = map ? bpf_map_lookup_elem(map, key) : NULL;

	return value ? *value : MISSING;
}

static __always_inline __u32
find_number(void *map, __u32 key)
{
	return find(map, &key);
}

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

/* Counts a flow's packets, and forgets the flow when the second word says so. */
SEC("xdp")
int
track(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 one = 1;

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	__u32 *packets = bpf_map_lookup_elem(&flows, &flow);

	if (!packets)
		return bpf_map_update_elem(&flows, &flow, &one, BPF_NOEXIST) == 0 ? XDP_PASS
		                                                                  : XDP_DROP;
	frame->found[0] = ++*packets;
	if (frame->address.words[1] == 0)
		bpf_map_delete_elem(&flows, &flow);
	return XDP_TX;
}

/* Look-ahead writes no packet, so it expects another key of half of them. */
SEC("xdp")
int
track_rewritten(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);
	const __u32 one = 1;

	if (!frame)
		return XDP_ABORTED;
	frame->address.words[0] &= ~1U;

	const __u32 flow = frame->address.words[0];
	const __u32 next = flow + 2;

	frame->found[0] = find(&flows, &flow);
	frame->found[1] = bpf_map_update_elem(&flows, frame->address.words[1] < 25 ? &flow : &next,
	                                      &one, BPF_NOEXIST);
	return XDP_TX;
}

/* It makes no lookup. Look-ahead expects another key of half of the packets, as above. */
SEC("xdp")
int
learn(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;
	frame->address.words[0] &= ~1U;

	const __u32 flow = frame->address.words[0];

	frame->found[0] = bpf_map_update_elem(&flows, &flow, &flow, frame->address.words[1] % 3);
	return XDP_TX;
}

/* Removes as many bytes as the second word says, and reads a flow from well behind the rest. */
SEC("xdp")
int
track_unwrapped(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame || bpf_xdp_adjust_head(ctx, frame->address.words[1]) != 0)
		return XDP_ABORTED;

	const __u32 *words = (void *)(long)ctx->data;
	if ((void *)(words + 8) > (void *)(long)ctx->data_end)
		return XDP_DROP;

	const __u32 flow = words[0] + words[7];
	if (!bpf_map_lookup_elem(&flows, &flow))
		bpf_map_update_elem(&flows, &flow, &flow, BPF_NOEXIST);
	return XDP_TX;
}

/* One key lies in a per-CPU array, and the other is read from there. */
SEC("xdp")
int
track_through_scratch(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 zero = 0;
	volatile struct tally *scratch = bpf_map_lookup_elem(&tallies, &zero);

	if (!frame || !scratch)
		return XDP_ABORTED;
	frame->found[2] = scratch->narrow_bytes;
	scratch->narrow_bytes = frame->address.words[0];
	scratch->bytes = frame->address.words[0] + 1;
	frame->found[0] = find(&flows, (const void *)&scratch->narrow_bytes);
	frame->found[1] = find_number(&flows, scratch->bytes);
	bpf_map_update_elem(&flows, &frame->address, &zero, BPF_NOEXIST);
	return XDP_TX;
}

/* More lookups than there are digest sites. The update's key is neither the first nor the last. */
SEC("xdp")
int
track_neighbours(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);
	const __u32 one = 1;

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];

	frame->found[0] = find_number(&flows, flow + 1);
	frame->found[1] = find(&flows, &flow);
	frame->found[2] = find_number(&flows, flow + 2);
	frame->found[3] = find_number(&flows, flow + 3);
	frame->found[4] = find_number(&flows, flow + 4);
	frame->found[5] = bpf_map_update_elem(&flows, &flow, &one, BPF_NOEXIST);
	return XDP_TX;
}

/* It expects the right key, but often another inner map. The update may be of a third choice. */
SEC("xdp")
int
find_in_either(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;
	frame->address.words[1] /= 2;

	const __u32 flow = frame->address.words[0];
	const __u32 slot = frame->address.words[1] % 2;
	const __u32 written_slot = frame->address.words[1] / 2 % 2;
	void *written = bpf_map_lookup_elem(&hashes, &written_slot);

	frame->found[0] = find(bpf_map_lookup_elem(&hashes, &slot), &flow);
	if (written)
		frame->found[1] = bpf_map_update_elem(written, &flow, &slot, BPF_NOEXIST);
	return XDP_TX;
}

/* The key in its CPU's own table comes from two values, and each lookup may find nothing. */
SEC("xdp")
int
balance(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame || frame->address.words[3] == MISSING)
		return XDP_ABORTED;

	const struct address address = frame->address;
	const __u32 cpu = bpf_get_smp_processor_id();
	const volatile __u8 *service = bpf_map_lookup_elem(&services, &address);
	const __u32 *group = bpf_map_lookup_elem(&flows, &address.words[0]);
	void *table = bpf_map_lookup_elem(&hashes, &cpu);

	if (!service || !group || !table)
		return XDP_PASS;
	frame->found[0] = find_number(&flows, find_number(table, service[0] + *group));
	frame->found[1] = service[2];
	frame->found[2] = service[3];
	return XDP_TX;
}

/* The first test after the lookup of the flow is that of another. */
SEC("xdp")
int
test_later(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	const __u32 *missing = bpf_map_lookup_elem(&odd, &flow);
	const __u32 *packets = bpf_map_lookup_elem(&flows, &flow);

	if (missing)
		return XDP_DROP;
	asm volatile("" : "+r"(packets));
	if (!packets)
		return XDP_PASS;
	frame->found[0] = *packets;
	return XDP_TX;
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

static __always_inline __u32
look(struct xdp_md *ctx, const struct frame *frame, __u64 *total)
{
	const __u32 zero = 0;
	const __u64 word = frame->address.words[0];
	const __u32 index = word & 1;

	switch (frame->address.words[1]) {
	case LOOK_AT_A_BYTE:
		return ((volatile __u8 *)total)[4];
	case LOOK_BY_INDEX:
		total = bpf_map_lookup_elem(&totals, &index);
		return total ? *total % 1001 : 0;
	case LOOK_AS_A_KEY:
		return find(&named, total);
	case LOOK_BY_FETCHING:
		return __sync_fetch_and_add(total, 1);
	case LOOK_AFTER_A_TAIL_CALL:
		bpf_tail_call(ctx, &chain, 0);
		return 0;
	case LOOK_IN_THE_INNER_MAP:
		return find(bpf_map_lookup_elem(&outer, &zero), &zero);
	case REPLACE_IT:
		return bpf_map_update_elem(&totals, &zero, &word, BPF_ANY);
	case ADD_TO_A_HALF:
		__sync_fetch_and_add((__u32 *)total, word);
		return 0;
	case ADD_BY_INDEX:
		total = bpf_map_lookup_elem(&totals, &index);
		if (total)
			*total += word;
		return 0;
	case SEND_A_RECORD:
		return bpf_ringbuf_output(&records, (void *)&word, sizeof(word), 0);
	default:
		return 0;
	}
}

/* Adds to three counters, of which the narrow ones soon wrap. */
SEC("xdp")
int
count(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 zero = 0;
	__u32 *per_cpu = bpf_map_lookup_elem(&rules, &zero);
	__u32 *inner = bpf_map_lookup_elem(&first, &zero);
	__u64 *total = bpf_map_lookup_elem(&totals, &zero);

	if (!frame || !per_cpu || !inner || !total)
		return XDP_ABORTED;
	__sync_fetch_and_add(per_cpu, frame->address.words[0]);
	__sync_fetch_and_add(inner, frame->address.words[2]);
	__sync_fetch_and_add(total, frame->address.words[3]);
	frame->found[0] = look(ctx, frame, total);
	return XDP_TX;
}

/* Counts in the plain way, with equal numbers and with different ones. */
SEC("xdp")
int
count_plainly(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 zero = 0;
	volatile struct tally *tally = bpf_map_lookup_elem(&tallies, &zero);
	__u64 old;

	if (!frame || !tally)
		return XDP_ABORTED;

	const __u64 bit = frame->address.words[0] & 1;
	volatile __u64 *either = &tally->packets + bit;

	tally->packets++;
	tally->narrow_packets++;
	tally->bytes += frame->address.words[0];
	tally->narrow_bytes += frame->address.words[2];
	switch (frame->address.words[1]) {
	case KEEP_THE_OLD_COUNT:
		frame->found[0] = tally->packets++;
		break;
	case KEEP_THE_NEW_COUNT:
		old = tally->bytes + 1;
		tally->bytes = old;
		frame->found[1] = old;
		break;
	case DOUBLE_IT:
		tally->narrow_bytes *= 2;
		break;
	case LOSE_A_COUNT:
		old = tally->narrow_packets;
		tally->narrow_packets += 5;
		tally->narrow_packets = old + 7;
		break;
	case LOSE_AN_ATOMIC_COUNT:
		old = tally->bytes;
		__sync_fetch_and_add(&tally->packets + (frame->address.words[0] & 1), 5);
		tally->bytes = old + 7;
		break;
	case COUNT_AGAIN:
		tally->packets += 3;
		frame->found[2] = 1;
		break;
	case ADD_BY_INDEX:
		*either += 11;
		frame->found[3] = 1;
		break;
	case ADD_ACROSS_WORDS:
		*(volatile __u64 *)((volatile __u32 *)tally + bit) += 0x7fffffff;
		frame->found[4] = 1;
		break;
	case MOVE_A_COUNT:
		either[1] = either[0] + 13;
		frame->found[5] = 1;
		break;
	case LOSE_A_COUNT_BY_INDEX:
		old = *either;
		tally->packets += 5;
		*either = old + 17;
		frame->found[6] = 1;
		break;
	default:
		break;
	}
	return XDP_TX;
}

/* All workers can reach the element that this one takes for its own. */
SEC("xdp")
int
count_by_cpu(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 cpu = bpf_get_smp_processor_id();
	__u64 *total = bpf_map_lookup_elem(&totals, &cpu);

	if (!frame || !total)
		return XDP_ABORTED;
	++*total;
	frame->found[0] = look(ctx, frame, total);
	return XDP_TX;
}

SEC("xdp")
int
read_totals(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (frame)
		frame->found[0] = find_number(&totals, 0);
	return XDP_PASS;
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

char LICENSE[] SEC("license") = "Dual BSD/GPL";
