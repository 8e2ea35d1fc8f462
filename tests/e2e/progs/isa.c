/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One program for each feature of the instruction set. Each computes a number from two in the
 * frame, and leaves it there. test_isa.py says what it must be.
 */
#include <linux/bpf.h>
#include <linux/version.h>

#include <bpf/bpf_helpers.h>

struct frame {
	__u64 program;
	__u64 a;
	__u64 b;
	__u64 result;
};

#define FRAME(ctx, otherwise)                                            \
	({                                                               \
		struct frame *start = (void *)(long)(ctx)->data;         \
		if ((void *)(start + 1) > (void *)(long)(ctx)->data_end) \
			return (otherwise);                              \
		start;                                                   \
	})

#define PROGRAM(name)                                                                 \
	static __always_inline __u64 name##_of(struct xdp_md *ctx, __u64 a, __u64 b); \
	SEC("xdp") int name(struct xdp_md *ctx)                                       \
	{                                                                             \
		const struct frame *frame = FRAME(ctx, XDP_DROP);                     \
		__u64 result = name##_of(ctx, frame->a, frame->b);                    \
		FRAME((volatile struct xdp_md *)ctx, XDP_DROP)->result = result;      \
		return XDP_PASS;                                                      \
	}                                                                             \
	static __always_inline __u64 name##_of(struct xdp_md *ctx, __u64 a, __u64 b)

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` and `value_type` are no expressions. */
#define MAP(name, kind, entries, value_type)       \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries);      \
		__type(key, __u32);                \
		__type(value, value_type);         \
	} name SEC(".maps")
/* NOLINTEND(bugprone-macro-parentheses) */

MAP(programs, PROG_ARRAY, 32, __u32);
MAP(targets, PROG_ARRAY, 4, __u32);
MAP(squares, ARRAY, 8, __u64);
MAP(sparse, HASH, 8, __u64);

SEC("xdp")
int
dispatch(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &programs, FRAME(ctx, XDP_DROP)->program);
	return XDP_TX;
}

static __always_inline __u64
mix(__u64 sum, __u64 next)
{
	return sum * 1000003 + next;
}

PROGRAM(arithmetic)
{
	__u32 x = a;
	__u32 y = b;
	__u64 sum = mix(mix(a * b, a / (b | 1)), a % (b | 2));

	sum = mix(mix(sum, (a << (b & 63)) ^ (a >> (b & 63))), (__s64)a >> (b & 63));
	sum = mix(mix(sum, x * y - x / (y | 1)), (__u32)((__s32)x >> (y & 31)));
	sum = mix(mix(mix(sum, (__s8)a), (__s16)a), (__s32)a);
	return mix(mix(mix(sum, __builtin_bswap16(a)), __builtin_bswap32(a)), __builtin_bswap64(a));
}

PROGRAM(comparisons)
{
	return (a < b) | ((__s64)a < (__s64)b) << 1 | ((__u32)a <= (__u32)b) << 2 |
	       ((__s32)a >= (__s32)b) << 3 | ((__s16)a > (__s16)b) << 4 |
	       ((__u32)a == (__u32)b) << 5;
}

PROGRAM(atomics)
{
	__u64 word = a;
	__u64 sum = __sync_fetch_and_xor(&word, b);

	sum = mix(sum, __sync_fetch_and_or(&word, 0x11));
	sum = mix(sum, __sync_fetch_and_and(&word, ~b));
	sum = mix(sum, __sync_lock_test_and_set(&word, a));
	sum = mix(sum, __sync_val_compare_and_swap(&word, b, 7));
	__sync_fetch_and_add(&word, b);
	return mix(sum, *(volatile __u64 *)&word);
}

PROGRAM(nested_loops)
{
#pragma nounroll
	for (__u32 i = 0; i < 20; i++) {
#pragma nounroll
		for (__u32 j = 0; j < i; j++)
			a = mix(a, b ^ j);
	}
	return a;
}

/* Each frame keeps its own stack and registers, down to the eighth. */
#define LEVEL(name, next)                                            \
	static __noinline __u64 name(volatile __u64 *above, __u64 b) \
	{                                                            \
		volatile __u64 own = mix(*above, b);                 \
		*above = next(&own, b + 1) ^ b;                      \
		return own + *above;                                 \
	}
#define BOTTOM(pointer, b) (*(pointer) + (b))
LEVEL(level8, BOTTOM)
LEVEL(level7, level8)
LEVEL(level6, level7)
LEVEL(level5, level6)
LEVEL(level4, level5)
LEVEL(level3, level4)
LEVEL(level2, level3)

PROGRAM(static_functions)
{
	volatile __u64 own = a;
	__u64 result = level2(&own, b);

	return mix(result, own);
}

struct pair {
	__u64 first;
	__u64 second;
};

__noinline __u64
fold_pair(struct xdp_md *ctx, struct pair *pair, __u64 fallback)
{
	if (pair == NULL)
		return fallback + ctx->ingress_ifindex;
	pair->first = mix(pair->first, pair->second);
	return pair->second;
}

PROGRAM(global_functions)
{
	struct pair pair = {a, b};
	__u32 key = b & 15;
	__u64 sum = fold_pair(ctx, &pair, 0) + fold_pair(ctx, NULL, key);

	return mix(sum, pair.first);
}

/* Inlined, this tree would be 6^6 leaves. */
#define BRANCH(name, next)                                                        \
	__noinline __u64 name(struct xdp_md *ctx, struct pair *above)             \
	{                                                                         \
		if (above == NULL)                                                \
			return 0;                                                 \
		struct pair own = {above->second, above->first + 1};              \
		__u64 sum = next(ctx, &own) + next(ctx, above) + next(ctx, &own); \
		sum += next(ctx, NULL) + next(ctx, NULL) + next(ctx, NULL);       \
		above->second ^= own.first;                                       \
		return mix(sum, own.second);                                      \
	}
#define LEAF(ctx, pair) fold_pair(ctx, pair, 5)
BRANCH(tree6, LEAF)
BRANCH(tree5, tree6)
BRANCH(tree4, tree5)
BRANCH(tree3, tree4)
BRANCH(tree2, tree3)
BRANCH(tree1, tree2)

PROGRAM(shared_functions)
{
	struct pair pair = {a, b};
	__u64 sum = tree1(ctx, &pair);

	return mix(mix(sum, pair.first), pair.second);
}

enum target {
	AGAIN,
	ANSWER,
	ANSWER_AGAIN,
	NO_TARGET,
};

/* Counts its runs, until the tail calls run out. */
SEC("xdp")
int
tail_call_limit(struct xdp_md *ctx)
{
	FRAME(ctx, XDP_DROP)->result++;
	bpf_tail_call(ctx, &targets, AGAIN);
	return XDP_PASS;
}

SEC("xdp")
int
answer(struct xdp_md *ctx)
{
	volatile __u64 own[8] = {};

	return (int)(FRAME(ctx, 0)->a & 0xffff) + (int)own[7];
}

static __noinline int
call_target(struct xdp_md *ctx, __u32 target)
{
	volatile int missed = 70000;

	bpf_tail_call(ctx, &targets, target);
	return missed;
}

/* The target returns to the subprogram's caller, whose stack is intact. */
PROGRAM(tail_call_in_function)
{
	volatile __u64 own = b;
	int hit = call_target(ctx, ANSWER);
	int miss = call_target(ctx, NO_TARGET);

	return mix(mix(hit, miss), own);
}

/* The limit counts the calls of all frames. */
SEC("xdp")
int
answer_again(struct xdp_md *ctx)
{
	volatile int own = 1;

	return call_target(ctx, ANSWER_AGAIN) + own;
}

PROGRAM(tail_calls_nested)
{
	return call_target(ctx, ANSWER_AGAIN);
}

static long
inner_turn(__u32 index, struct pair *state)
{
	state->first = mix(state->first, index);
	return index == 2;
}

static long
outer_turn(__u32 index, struct pair *state)
{
	state->second += bpf_loop(index, inner_turn, state, 0);
	return 0;
}

PROGRAM(loop_helper)
{
	struct pair state = {a, 0};
	__u64 sum = bpf_loop(b & 7, outer_turn, &state, 0);

	/* Where Linux 6.18 inlines the loop, it leaves this error's upper half zero. */
	sum = mix(sum, (int)bpf_loop((1 << 23) + 1, inner_turn, &state, 0));
	sum = mix(sum, bpf_loop(1, inner_turn, &state, 1));
	return mix(mix(sum, state.first), state.second);
}

static long
visit(void *map, const __u32 *key, const __u64 *value, struct pair *state)
{
	state->first += (*key + 1) * *value;
	return *key == state->second;
}

PROGRAM(for_each)
{
	struct pair state = {a, b & 15};
	__u64 visited = bpf_for_each_map_elem(&squares, visit, &state, 0);

	state.second = 0;
	visited = mix(visited, bpf_for_each_map_elem(&sparse, visit, &state, 0));
	return mix(visited, state.first);
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0)
struct bpf_iter_num {
	__u64 opaque[1];
};
#endif

extern int bpf_iter_num_new(struct bpf_iter_num *it, int start, int end) __ksym;
extern int *bpf_iter_num_next(struct bpf_iter_num *it) __ksym;
extern void bpf_iter_num_destroy(struct bpf_iter_num *it) __ksym;

static __always_inline __u64
iterate(__u64 sum, int start, int end)
{
	struct bpf_iter_num numbers;

	sum = mix(sum, bpf_iter_num_new(&numbers, start, end));
	for (const int *number; (number = bpf_iter_num_next(&numbers)) != NULL;)
		sum = mix(sum, *number);
	bpf_iter_num_destroy(&numbers);
	return sum;
}

PROGRAM(iterators)
{
	int least = -0x7fffffff - 1;

	a = iterate(a, (int)(b & 7) - 5, 1);
	return iterate(iterate(iterate(a, 0x7ffffffd, 0x7fffffff), least, least + 2), 0,
	               (1 << 23) + 1);
}

const volatile __u32 mode = 1;
const volatile __u64 weights[4] = {2, 3, 5, 7};

/* The other modes call what only the kernel has, or would be refused. */
PROGRAM(constants)
{
	if (mode == 2)
		return bpf_get_current_task();
	if (mode == 3)
		return *(volatile __u64 *)a;
	return mode == 1 ? a * weights[b & 3] : 0;
}

#if __clang_major__ >= 19
PROGRAM(may_goto)
{
	for (__u64 turns = b & 15; turns > 0; turns--) {
		asm volatile goto("may_goto %l[out]" :: ::out);
		a = mix(a, turns);
	}
out:
	return a;
}

/* Not for the kernel, where the limit may be a time. */
PROGRAM(may_goto_limit)
{
	for (;; a++)
		asm volatile goto("may_goto %l[out]" :: ::out);
out:
	return a;
}
#endif

#if __BPF_CPU_VERSION__ >= 4
PROGRAM(signed_division)
{
	__s32 divisor = (__s16)b * 4 + 2;

	return mix(mix(mix((__s64)a / divisor, (__s64)a % 1000), (__s32)a / divisor),
	           (__s32)a % divisor);
}
#endif

char LICENSE[] SEC("license") = "Dual BSD/GPL";
