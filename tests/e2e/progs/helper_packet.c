/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

enum resize {
	HEAD,
	TAIL,
	PULL
};

enum rss_type {
	RSS_NONE
};

int bpf_xdp_pull_data(struct xdp_md *ctx, __u32 length) __ksym;
int bpf_xdp_metadata_rx_hash(struct xdp_md *ctx, __u32 *hash, enum rss_type *type) __ksym;
int bpf_xdp_metadata_rx_timestamp(struct xdp_md *ctx, __u64 *timestamp) __ksym;
int bpf_xdp_metadata_rx_vlan_tag(struct xdp_md *ctx, __be16 *protocol, __u16 *tci) __ksym;

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} devices SEC(".maps");

RING(records, 4096);

static __always_inline long
resize_once(struct xdp_md *ctx, __s64 how, __s64 amount)
{
	if (how == HEAD)
		return bpf_xdp_adjust_head(ctx, amount);
	return how == TAIL ? bpf_xdp_adjust_tail(ctx, amount) : bpf_xdp_pull_data(ctx, amount);
}

/* Four pairs of an enum resize and an amount. */
PROBE(resize)
{
	for (int i = 0; i < 4; i++)
		out[i] = resize_once(ctx, in[2 * i], in[2 * i + 1]);

	struct cursor cursor = cursor_start(ctx);

	out[4] = bpf_xdp_get_buff_len(ctx);
	out[5] = cursor.end - cursor.next;

	__u8 *first = cursor_take(&cursor, 1);

	if (first)
		*first ^= 0xff;
}

PROBE(copy)
{
	out[0] = bpf_xdp_load_bytes(ctx, in[0], probe->bytes, size_from_1(in[1]));
	out[1] = bpf_xdp_store_bytes(ctx, in[2], probe->bytes, size_from_1(in[3]));
}

PROBE(checksum)
{
	struct cursor cursor = cursor_start(ctx);
	void *from = probe->bytes + size_from_0(in[0]);
	void *to = probe->bytes + size_from_0(in[2]);
	void *payload = cursor_take(&cursor, 1401);

	out[0] = bpf_csum_diff(from, size_from_0(in[1]), to, size_from_0(in[3]), in[4]);
	out[1] = bpf_csum_diff(NULL, 0, to, size_from_0(in[3]), in[4]);
	out[2] = bpf_csum_diff(from, size_from_0(in[1]), NULL, 0, in[4]);
	out[3] = bpf_csum_diff(from, size_from_0(in[1]), from, size_from_0(in[1]), in[4]);
	if (payload)
		out[4] = bpf_csum_diff(NULL, 0, payload, 1401, in[4]);
}

PROBE(mtu)
{
	__u32 length = in[1];

	out[0] = bpf_check_mtu(ctx, in[0], &length, in[2], in[3]);
	out[1] = length;
}

PROBE(sample)
{
	out[0] = bpf_perf_event_output(ctx, &samples, in[0], probe->bytes, size_from_0(in[1]));
}

PROBE(record)
{
	out[0] = bpf_ringbuf_output(&records, probe->bytes, size_from_0(in[0]), in[1]);

	__s64 *outer = bpf_ringbuf_reserve(&records, sizeof(*outer), in[2]);
	__s64 *inner = bpf_ringbuf_reserve(&records, 40 * sizeof(*inner), 0);

	out[1] = (outer ? 1 : 0) + (inner ? 2 : 0);
	if (inner) {
		inner[39] = in[0];
		bpf_ringbuf_discard(inner, BPF_RB_NO_WAKEUP);
	}
	if (outer) {
		*outer = in[0];
		bpf_ringbuf_submit(outer, 0);
	}
	for (int what = BPF_RB_AVAIL_DATA; what <= BPF_RB_PROD_POS; what++)
		out[2 + what] = bpf_ringbuf_query(&records, what);
	out[6] = bpf_ringbuf_query(&records, 99);
}

/* Stores a mark in new metadata, moves the head, and reads the mark back. */
PROBE(metadata)
{
	out[0] = bpf_xdp_adjust_meta(ctx, in[0]);

	__u32 *mark = (void *)(long)ctx->data_meta;

	if ((void *)(mark + 1) > (void *)(long)ctx->data)
		return;
	*mark = in[2];
	out[1] = bpf_xdp_adjust_head(ctx, in[1]);

	void *data = (void *)(long)ctx->data;

	mark = (void *)(long)ctx->data_meta;
	out[2] = data - (void *)mark;
	if ((void *)(mark + 1) <= data)
		out[3] = *mark;
}

PROBE(hints)
{
	enum rss_type type;
	__u64 timestamp;
	__u32 hash;
	__u16 tag[2];

	out[0] = bpf_xdp_metadata_rx_hash(ctx, &hash, &type);
	out[1] = bpf_xdp_metadata_rx_timestamp(ctx, &timestamp);
	out[2] = bpf_xdp_metadata_rx_vlan_tag(ctx, &tag[0], &tag[1]);
}
