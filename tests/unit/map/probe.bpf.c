/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

#include <bpf/bpf_helpers.h>

enum {
	NOT_FOUND = -2 /* -ENOENT */
};

/* Replaced by the map under test. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, 4);
	__uint(value_size, 4);
	__uint(max_entries, 1);
} target SEC(".maps");

const volatile struct probe_config config;
struct probe_call call;

static __always_inline long
operate(__u32 operation, void *key, void *value, __u64 flags, void **found)
{
	switch (operation) {
	case PROBE_LOOKUP:
		*found = bpf_map_lookup_elem(&target, key);
		return 0;
	case PROBE_UPDATE:
		return bpf_map_update_elem(&target, key, value, flags);
	case PROBE_DELETE:
		return bpf_map_delete_elem(&target, key);
	case PROBE_PUSH:
		return bpf_map_push_elem(&target, value, flags);
	case PROBE_POP:
		return bpf_map_pop_elem(&target, value);
	case PROBE_PEEK:
		return bpf_map_peek_elem(&target, value);
	default:
		return 0;
	}
}

/* A loop for each operation, so that none pays for choosing it. */
static __always_inline void
repeat(__u32 operation)
{
	__u64 state = call.random_state;
	__u64 flags = call.flags;
	__u32 key[4];

	for (int turn = 0; turn < PROBE_TURNS; turn++) {
		void *found = NULL;

		probe_make_key(key, config.type, probe_draw(&state, config.key_count),
		               operation == PROBE_LOOKUP);
		__asm__ volatile("" : : "r"(key) : "memory");
		operate(operation, key, key, flags, &found);
	}
	call.random_state = state;
}

SEC("xdp")
int
probe(struct xdp_md *context __attribute__((unused)))
{
	void *found = NULL;

	if (config.key_count != 0) {
#pragma unroll
		for (__u32 operation = 0; operation < PROBE_OPERATIONS; operation++) {
			if (config.operation == operation)
				repeat(operation);
		}
		return XDP_PASS;
	}
	call.result = operate(config.operation, call.key, call.value, call.flags, &found);
	if (config.operation == PROBE_LOOKUP && found == NULL)
		call.result = NOT_FOUND;
	for (__u32 i = 0; found != NULL && i < config.value_size && i < PROBE_BYTES; i++)
		call.value[i] = ((__u8 *)found)[i];
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
