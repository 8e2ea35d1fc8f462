/* SPDX-License-Identifier: BSD-3-Clause */
/* What the programs of unsafe_cases.py have at hand. Byte i of their 64-byte frame holds i. */
#ifndef UNSAFE_H
#define UNSAFE_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define MAP(name, kind, entries, key_type, value_type) \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_##kind);     \
		__uint(max_entries, entries);          \
		__type(key, key_type);                 \
		__type(value, value_type);             \
	} name SEC(".maps")

struct small {
	__u8 bytes[16];
};

struct large {
	__u8 bytes[64];
};

struct locked {
	__u32 count;
	struct bpf_spin_lock lock;
};

MAP(smalls, ARRAY, 4, __u32, struct small);
MAP(larges, ARRAY, 4, __u32, struct large);
MAP(locks, ARRAY, 1, __u32, struct locked);
MAP(wide_keys, HASH, 4, struct small, __u64);
MAP(empty, HASH, 4, __u32, __u64);
MAP(cases, PROG_ARRAY, 256, __u32, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

struct inner {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct small));
} inner SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, struct inner);
} outer SEC(".maps") = {.values = {[0] = &inner}};

extern int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *out) __ksym;
extern void *bpf_dynptr_slice(const struct bpf_dynptr *from, __u32 offset, void *buffer,
                              __u32 size) __ksym;

__u8 global[16] SEC(".data.global");
const volatile __u8 constants[16] SEC(".rodata.constants") = "sixteen letters.";
const volatile char greeting[] SEC(".rodata.greeting") = "hello";

/* Hides a value from the compiler, but not from the analysis. */
#define HIDE(value)                              \
	({                                       \
		__auto_type hidden = (value);    \
		asm volatile("" : "+r"(hidden)); \
		hidden;                          \
	})

#define AT(type, pointer, offset) (*(volatile type *)((char *)HIDE(pointer) + (offset)))
#define READ(type, pointer, offset) HIDE(AT(type, pointer, offset))
#define MEMBER(name) ((__u8 *)(long)((volatile struct xdp_md *)ctx)->name)

#define NEED(condition)          \
	if (!(condition)) {      \
		return XDP_DROP; \
	}

#define VALUE(map, index)                                        \
	({                                                       \
		__u32 key = (index);                             \
		void *found = bpf_map_lookup_elem(&(map), &key); \
		NEED(found);                                     \
		found;                                           \
	})

/* Both are computed, and one is chosen as the program runs. */
#define EITHER(condition, first, second)                                      \
	({                                                                    \
		void *chosen = (void *)(first);                               \
		asm volatile("if %[c] != 0 goto +1; %[r] = %[s]"              \
		             : [r] "+r"(chosen)                               \
		             : [c] "r"((__u64)(condition)), [s] "r"(second)); \
		chosen;                                                       \
	})

/* The number n, which only the packet tells. */
#define LATE(n) ((__u64)((volatile __u8 *)data)[n])

#define PADDING asm volatile(".rept 40; r0 = 0; .endr" ::: "r0")
#define FIVE_TIMES(call) (HIDE(call), HIDE(call), HIDE(call), HIDE(call), HIDE(call))

__noinline int
padding(int number)
{
	asm volatile(".rept 1000; %0 += 1; .endr" : "+r"(number));
	return number;
}

/* Too much to inline, so each long global function that has two calls is analysed only once. */
#define SHARE_FUNCTIONS FIVE_TIMES(FIVE_TIMES(padding(HIDE(0))))

#define BEGIN                      \
	__u8 *data = MEMBER(data); \
	NEED(data + 32 <= MEMBER(data_end))

SEC("xdp")
int
dispatch(struct xdp_md *ctx)
{
	BEGIN;
	bpf_tail_call(ctx, &cases, data[0]);
	return XDP_TX;
}

#endif
