/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In each program only a rare branch on the second word makes the way to the key safe. Another, on
 * the third word, shows whether the slice has skipped such branches.
 */
#include "sides.bpf.h"

struct row {
	__u32 cells[8];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct row);
} row_array SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct row);
} row_hash SEC(".maps");

/* NOLINTBEGIN(bugprone-macro-parentheses): the last argument is statements. */
#define PROGRAM(name, is_wrong, ...)                                         \
	SEC("xdp") int name(struct xdp_md *ctx)                              \
	{                                                                    \
		const struct frame *frame = frame_of(ctx);                   \
                                                                             \
		if (!frame || frame->address.words[2] != 0)                  \
			return XDP_ABORTED;                                  \
                                                                             \
		__u32 flow = frame->address.words[0];                        \
		const void *key = &flow;                                     \
		__u64 number = frame->address.words[1];                      \
                                                                             \
		if (is_wrong)                                                \
			return XDP_DROP;                                     \
		asm volatile("" : "+r"(number));                             \
		__VA_ARGS__;                                                 \
		return bpf_map_lookup_elem(&flows, key) ? XDP_PASS : XDP_TX; \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

static __always_inline __u32
cell_of(void *map, __u64 index)
{
	struct row *row = bpf_map_lookup_elem(map, &(__u32){0});

	if (!row) {
		bpf_map_update_elem(map, &(__u32){0}, &(struct row){{1, 2, 3}}, BPF_ANY);
		return 0;
	}
	return row->cells[index];
}

PROGRAM(read_frame, number > 7, flow += ((const __u32 *)frame)[number])
PROGRAM(read_array, number > 7, flow += cell_of(&row_array, number))
PROGRAM(read_hash, number > 7, flow += cell_of(&row_hash, number))
PROGRAM(key_in_frame, number > 7, key = (const __u32 *)frame + number / 2 * 4)
PROGRAM(divide, number - 1 > 7, flow /= number)
PROGRAM(shift, number > 7, flow = (__u64)flow << number)
