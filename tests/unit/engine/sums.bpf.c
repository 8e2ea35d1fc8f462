/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that add to counters, and then look at them. */
#include "sides.bpf.h"

struct bpf_spin_lock lock SEC(".data.lock");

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
	case TAKE_A_LOCK:
		bpf_spin_lock(&lock);
		bpf_spin_unlock(&lock);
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

/* The two ways meet before the count, with nothing but its index to tell them apart. */
SEC("xdp")
int
count_by_outcome(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	__u32 index = 0;

	if (!frame)
		return XDP_ABORTED;

	const __u32 key = frame->address.words[0] & 1;
	const __u32 *found = bpf_map_lookup_elem(&flows, &key);

	asm volatile("if %1 == 0 goto +1; %0 = 1" : "+r"(index) : "r"(found));

	__u64 *total = bpf_map_lookup_elem(&totals, &index);
	if (total)
		__sync_fetch_and_add(total, 1);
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
