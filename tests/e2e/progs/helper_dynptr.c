/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

#define SLICE 8

int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *out) __ksym;
void *bpf_dynptr_slice(struct bpf_dynptr *dynptr, __u64 offset, void *buffer, __u64 size) __ksym;
void *bpf_dynptr_slice_rdwr(struct bpf_dynptr *dynptr, __u64 offset, void *buffer,
                            __u64 size) __ksym;
int bpf_dynptr_adjust(struct bpf_dynptr *dynptr, __u64 start, __u64 end) __ksym;
bool bpf_dynptr_is_null(struct bpf_dynptr *dynptr) __ksym;
bool bpf_dynptr_is_rdonly(struct bpf_dynptr *dynptr) __ksym;
__u64 bpf_dynptr_size(struct bpf_dynptr *dynptr) __ksym;
int bpf_dynptr_clone(struct bpf_dynptr *dynptr, struct bpf_dynptr *out) __ksym;
int bpf_dynptr_copy(struct bpf_dynptr *to, __u64 to_offset, struct bpf_dynptr *from,
                    __u64 from_offset, __u64 size) __ksym;
int bpf_dynptr_memset(struct bpf_dynptr *dynptr, __u64 offset, __u64 size, __u8 byte) __ksym;

RING(records, 1 << 16);

enum {
	CREATION_FLAGS,
	START,
	END,
	OFFSET,
	SIZE,
	ACCESS_FLAGS,
	OTHER_OFFSET
};

/* Narrows a clone, then reads, writes and slices through it. */
static __always_inline void
exercise(struct bpf_dynptr *whole, struct probe *probe)
{
	const __s64 *in = probe->in;
	__s64 *out = probe->out;
	struct bpf_dynptr part;
	__u64 buffer = 0;

	out[1] = bpf_dynptr_clone(whole, &part);
	out[2] = bpf_dynptr_adjust(&part, in[START], in[END]);
	out[3] = bpf_dynptr_size(&part);
	out[4] = bpf_dynptr_is_null(&part) | bpf_dynptr_is_rdonly(&part) << 1;
	out[5] = bpf_dynptr_read(probe->bytes, size_from_0(in[SIZE]), &part, in[OFFSET],
	                         in[ACCESS_FLAGS]);
	out[6] = bpf_dynptr_write(&part, in[OTHER_OFFSET], probe->bytes, size_from_0(in[SIZE]),
	                          in[ACCESS_FLAGS]);

	const __u64 *slice = bpf_dynptr_slice(&part, in[OFFSET], &buffer, SLICE);

	if (slice)
		out[7] = *slice;
	if (bpf_dynptr_slice(&part, in[OFFSET], NULL, SLICE))
		out[4] |= 4;
}

PROBE(of_packet)
{
	struct bpf_dynptr packet;

	out[0] = bpf_dynptr_from_xdp(ctx, in[CREATION_FLAGS], &packet);
	exercise(&packet, probe);
}

PROBE(of_memory)
{
	struct bpf_dynptr memory;

	out[0] = bpf_dynptr_from_mem(probe->bytes + 32, 96, in[CREATION_FLAGS], &memory);
	exercise(&memory, probe);

	__u8 *byte = bpf_dynptr_data(&memory, in[OFFSET], 1);

	if (byte)
		*byte ^= 0xff;
}

PROBE(of_record)
{
	struct bpf_dynptr record;

	out[0] = bpf_ringbuf_reserve_dynptr(&records, in[7], in[CREATION_FLAGS], &record);
	bpf_dynptr_memset(&record, 0, in[7], 0x5a);
	exercise(&record, probe);
	if (in[SIZE] % 4 == 0)
		bpf_ringbuf_discard_dynptr(&record, 0);
	else
		bpf_ringbuf_submit_dynptr(&record, 0);
}

/* The packet changes after its dynptr has taken its size. */
PROBE(in_bulk)
{
	struct bpf_dynptr packet;
	struct bpf_dynptr memory;

	bpf_dynptr_from_xdp(ctx, in[CREATION_FLAGS] & 1, &packet);
	bpf_dynptr_from_mem(probe->bytes, PROBE_BYTES, in[CREATION_FLAGS] & 2, &memory);
	out[0] = bpf_xdp_adjust_tail(ctx, in[END]);
	out[1] = bpf_dynptr_copy(&memory, in[START], &packet, in[OFFSET], in[SIZE]);
	out[2] = bpf_dynptr_memset(&packet, in[OFFSET], in[SIZE], 0x33);
	out[3] = bpf_dynptr_copy(&packet, in[OTHER_OFFSET], &memory, in[START], in[SIZE]);
	out[4] = bpf_dynptr_memset(&memory, in[START] + 3, in[SIZE] >> 1, 0x44);
	out[5] = bpf_dynptr_size(&packet);
}

/* Inverts eight bytes, in place or through the buffer. */
PROBE(writable_slice)
{
	struct bpf_dynptr packet;
	__u64 buffer = 0;

	bpf_dynptr_from_xdp(ctx, 0, &packet);

	__u64 *slice = bpf_dynptr_slice_rdwr(&packet, in[0], &buffer, SLICE);

	if (!slice)
		return;
	*slice = ~*slice;
	out[0] = 1;
	if (slice == &buffer)
		out[0] = 2 + bpf_dynptr_write(&packet, in[0], &buffer, SLICE, 0);
}
