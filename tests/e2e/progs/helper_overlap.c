/* SPDX-License-Identifier: BSD-3-Clause */
/* Helpers whose source and destination share bytes. */
#include "probe.h"

#define SLICE 48

int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *out) __ksym;
void *bpf_dynptr_slice(struct bpf_dynptr *dynptr, __u64 offset, void *buffer, __u64 size) __ksym;
int bpf_dynptr_adjust(struct bpf_dynptr *dynptr, __u64 start, __u64 end) __ksym;
int bpf_dynptr_clone(struct bpf_dynptr *dynptr, struct bpf_dynptr *out) __ksym;
int bpf_dynptr_copy(struct bpf_dynptr *to, __u64 to_offset, struct bpf_dynptr *from,
                    __u64 from_offset, __u64 size) __ksym;

enum {
	TO,
	FROM,
	SIZE,
	CHOICE,
};

/* CHOICE is where the source's view starts. */
PROBE(copy_in_frame)
{
	struct bpf_dynptr frame;
	struct bpf_dynptr rest;

	bpf_dynptr_from_xdp(ctx, 0, &frame);
	bpf_dynptr_clone(&frame, &rest);
	bpf_dynptr_adjust(&rest, in[CHOICE], bpf_xdp_get_buff_len(ctx));
	out[0] = bpf_dynptr_copy(&frame, in[TO], &rest, in[FROM] - in[CHOICE], in[SIZE]);
}

/* CHOICE is how many bytes are cut off after the dynptr has taken the frame's size. */
PROBE(copy_in_cut_frame)
{
	struct bpf_dynptr frame;

	bpf_dynptr_from_xdp(ctx, 0, &frame);
	bpf_xdp_adjust_tail(ctx, (int)-in[CHOICE]);
	out[0] = bpf_dynptr_copy(&frame, in[TO], &frame, in[FROM], in[SIZE]);
}

char scratch[4096];

/* The frame loses 4,000 bytes. CHOICE says whether it is the destination. */
PROBE(copy_with_cut_frame)
{
	struct bpf_dynptr frame;
	struct bpf_dynptr memory;

	bpf_xdp_load_bytes(ctx, 1, scratch, sizeof(scratch));
	bpf_dynptr_from_mem(scratch, sizeof(scratch), 0, &memory);
	bpf_dynptr_from_xdp(ctx, 0, &frame);
	bpf_xdp_adjust_tail(ctx, -4000);
	if (in[CHOICE])
		out[0] = bpf_dynptr_copy(&frame, in[TO], &memory, in[FROM], in[SIZE]);
	else
		out[0] = bpf_dynptr_copy(&memory, in[TO], &frame, in[FROM], in[SIZE]);
	if (!in[CHOICE])
		bpf_xdp_store_bytes(ctx, 1, scratch, sizeof(scratch));
}

PROBE(store_from_slice)
{
	struct bpf_dynptr frame;

	bpf_dynptr_from_xdp(ctx, 0, &frame);

	void *slice = bpf_dynptr_slice(&frame, in[FROM], NULL, SLICE);

	if (!slice)
		out[0] = 1;
	else if (in[CHOICE])
		out[0] = bpf_dynptr_write(&frame, in[TO], slice, SLICE, 0);
	else
		out[0] = bpf_xdp_store_bytes(ctx, in[TO], slice, SLICE);
}

PROBE(in_memory)
{
	struct bpf_dynptr bytes;
	__u64 to = size_from_0(in[TO]);
	__u64 from = size_from_0(in[FROM]);
	__u64 size = size_from_0(in[SIZE]);

	bpf_dynptr_from_mem(probe->bytes, sizeof(probe->bytes), 0, &bytes);
	if (in[CHOICE] == 0)
		out[0] = bpf_dynptr_copy(&bytes, to, &bytes, from, size);
	else if (in[CHOICE] == 1)
		out[0] = bpf_dynptr_read(probe->bytes + to, size, &bytes, from, 0);
	else
		out[0] = bpf_dynptr_write(&bytes, to, probe->bytes + from, size, 0);
}

PROBE(number_over_its_text)
{
	void *result = probe->bytes + (in[TO] & 24);

	if (in[CHOICE])
		out[0] = bpf_strtol(probe->bytes, size_from_1(in[SIZE]), 10, result);
	else
		out[0] = bpf_strtoul(probe->bytes, size_from_1(in[SIZE]), 10, result);
}

PROBE(text_over_its_arguments)
{
	static const char format[] = "<%s|%pI4|%llx>";
	char *text = probe->bytes + size_from_0(in[FROM]);
	__u64 stack[8] = {(__u64)text, (__u64)text, in[SIZE]};

	if (in[CHOICE]) {
		out[0] = bpf_snprintf((char *)stack, sizeof(stack), format, stack, 24);
		__builtin_memcpy(probe->bytes, stack, 16);
	} else {
		out[0] = bpf_snprintf(probe->bytes + size_from_0(in[TO]), 64, format, stack, 24);
	}
}

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u64);
} plain SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u64);
} per_cpu SEC(".maps");

static __always_inline long
update_from_own_value(void *map, const struct probe *probe)
{
	__u32 key = probe->in[FROM];

	bpf_map_update_elem(map, &key, &probe->in[TO], BPF_ANY);

	__u64 *value = bpf_map_lookup_elem(map, &key);

	if (!value)
		return 1;
	if (probe->in[CHOICE])
		return bpf_map_delete_elem(map, value);
	return bpf_map_update_elem(map, value, value, BPF_ANY);
}

PROBE(key_in_a_value)
{
	out[0] = update_from_own_value(&plain, probe);
	out[1] = update_from_own_value(&per_cpu, probe);
}
