/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Helpers that resize and copy packets.
 *
 * The first segment of an mbuf chain is the kernel's linear part, and the others its fragments.
 * Metadata lies in the headroom, just below the data.
 */
#include "helper/packet.h"

#include <errno.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "helper/table.h"

enum {
	MAX_META_LENGTH = UINT8_MAX,
};

void
xdpb_packet_read(const struct rte_mbuf *packet, uint32_t offset, void *to, uint32_t length)
{
	for (uint32_t done = 0; done < length;) {
		uint32_t part = length - done;
		const uint8_t *from = xdpb_packet_span(packet, offset + done, &part);

		xdpb_packet_copy_part((uint8_t *)to + done, from, part, length);
		done += part;
	}
}

void
xdpb_packet_write(struct rte_mbuf *packet, uint32_t offset, const void *from, uint32_t length)
{
	for (uint32_t done = 0; done < length;) {
		uint32_t part = length - done;
		uint8_t *to = xdpb_packet_span(packet, offset + done, &part);

		xdpb_packet_copy_part(to, (const uint8_t *)from + done, part, length);
		done += part;
	}
}

/*
 * Drivers leave less headroom than programs count on, so trade tailroom for it. The old headroom
 * moves too: it holds the metadata, and headers that the program may yet take back.
 */
static __rte_noinline bool
move_up(struct xdpb_run *run, uint16_t distance)
{
	struct rte_mbuf *mbuf = run->mbuf;
	uint8_t *buffer = mbuf->buf_addr;

	if (distance > rte_pktmbuf_tailroom(mbuf))
		return false;
	memmove(buffer + distance, buffer, (size_t)mbuf->data_off + mbuf->data_len);
	mbuf->data_off += distance;
	run->data += distance;
	run->data_end += distance;
	return true;
}

/* Whether the program may have, and now has, this many bytes below its data. */
static inline bool
claim_headroom(struct xdpb_run *run, int64_t bytes)
{
	int64_t missing = bytes - run->mbuf->data_off;

	if (run->heads[run->index].growth + bytes > XDPB_HEAD_ROOM)
		return false;
	return likely(missing <= 0) || move_up(run, (uint16_t)missing);
}

static inline void
move_head(struct xdpb_run *run, int64_t delta)
{
	xdpb_packet_move_head(run->mbuf, &run->heads[run->index], delta);
	run->data += delta;
}

static __rte_noinline uint64_t
move_head_and_metadata(struct xdpb_run *run, int64_t delta)
{
	uint32_t meta_length = run->heads[run->index].meta_length;

	if (run->mbuf->data_len - delta < RTE_ETHER_HDR_LEN ||
	    !claim_headroom(run, meta_length - delta))
		return from_signed(-EINVAL);

	uint8_t *meta = run->data - meta_length;

	memmove(meta + delta, meta, meta_length);
	move_head(run, delta);
	return 0;
}

/* The usual case makes no call, and so needs no stack frame. */
HELPER(adjust_head, delta_arg)
{
	int64_t delta = (int32_t)delta_arg;

	if (!xdpb_packet_head_moves_alone(run->mbuf, &run->heads[run->index], delta))
		return move_head_and_metadata(run, delta);
	move_head(run, delta);
	return 0;
}

HELPER(adjust_meta, delta)
{
	struct xdpb_head *head = &run->heads[run->index];
	int64_t length = (int64_t)head->meta_length - (int32_t)delta;

	if (length < 0 || head->growth + length > XDPB_HEAD_ROOM)
		return from_signed(-EINVAL);
	if (length % XDPB_META_ALIGNMENT != 0 || length > MAX_META_LENGTH)
		return from_signed(-EACCES);
	if (!claim_headroom(run, length))
		return from_signed(-EINVAL);
	head->meta_length = (uint32_t)length;
	return 0;
}

static __rte_noinline uint64_t
cut_segments(struct xdpb_run *run, uint32_t length)
{
	struct rte_mbuf *packet = run->mbuf;
	struct rte_mbuf *last = packet;

	packet->pkt_len = length;
	packet->nb_segs = 1;
	while (length > last->data_len) {
		length -= last->data_len;
		last = last->next;
		packet->nb_segs++;
	}
	last->data_len = (uint16_t)length;
	for (struct rte_mbuf *emptied = last->next, *next; emptied != NULL; emptied = next) {
		next = emptied->next;
		rte_pktmbuf_free_seg(emptied);
	}
	last->next = NULL;
	run->data_end = run->data + packet->data_len;
	return 0;
}

HELPER(adjust_tail, delta_arg)
{
	int64_t delta = (int32_t)delta_arg;
	struct rte_mbuf *mbuf = run->mbuf;
	struct rte_mbuf *last = rte_pktmbuf_lastseg(mbuf);
	uint8_t *end = rte_pktmbuf_mtod_offset(last, uint8_t *, last->data_len);

	if (unlikely(mbuf->pkt_len + delta < RTE_ETHER_HDR_LEN ||
	             delta > rte_pktmbuf_tailroom(last))) {
		/* The kernel negates this amount, which overflows, and then cuts no fragment. */
		return delta == INT32_MIN && last != mbuf ? 0 : from_signed(-EINVAL);
	}
	if (unlikely(last->data_len + delta <= 0))
		return cut_segments(run, (uint32_t)(mbuf->pkt_len + delta));
	last->data_len += delta;
	mbuf->pkt_len += delta;
	run->data_end = run->data + mbuf->data_len;
	if (delta > 0)
		memset(end, 0, (size_t)delta);
	return 0;
}

/* The opposite trade: moves the data and the metadata down, to lengthen the tailroom. */
static bool
move_down(struct xdpb_run *run, int64_t distance)
{
	struct rte_mbuf *mbuf = run->mbuf;
	struct xdpb_head *head = &run->heads[run->index];
	uint8_t *meta = run->data - head->meta_length;
	int64_t below = head->meta_length + distance;

	if (head->growth + below > XDPB_HEAD_ROOM || below > mbuf->data_off)
		return false;
	memmove(meta - distance, meta, (size_t)head->meta_length + mbuf->data_len);
	head->growth += (int32_t)distance;
	mbuf->data_off -= distance;
	run->data -= distance;
	return true;
}

/* Moves bytes from the front of the fragments to the first segment, which has room for them. */
static void
pull_fragments(struct rte_mbuf *packet, uint32_t bytes)
{
	while (bytes != 0) {
		struct rte_mbuf *fragment = packet->next;
		uint16_t part = (uint16_t)RTE_MIN(bytes, (uint32_t)fragment->data_len);

		memcpy(rte_pktmbuf_mtod_offset(packet, void *, packet->data_len),
		       rte_pktmbuf_mtod(fragment, const void *), part);
		packet->data_len += part;
		bytes -= part;
		fragment->data_off += part;
		fragment->data_len -= part;
		if (fragment->data_len == 0) {
			packet->next = fragment->next;
			packet->nb_segs--;
			rte_pktmbuf_free_seg(fragment);
		}
	}
}

HELPER(pull_data, length_arg)
{
	uint32_t length = (uint32_t)length_arg;
	struct rte_mbuf *mbuf = run->mbuf;
	int64_t missing = (int64_t)length - mbuf->data_len;
	int64_t excess = missing - rte_pktmbuf_tailroom(mbuf);

	if (missing <= 0)
		return 0;
	if (length > mbuf->pkt_len || (excess > 0 && !move_down(run, excess)))
		return from_signed(-EINVAL);
	pull_fragments(mbuf, (uint32_t)missing);
	run->data_end = run->data + length;
	return 0;
}

HELPER(get_buff_len)
{
	return run->mbuf->pkt_len;
}

/* Whether a range is in the first segment, as headers are. Such a range needs no other check. */
static inline bool
is_linear(const struct xdpb_run *run, uint32_t offset, uint32_t length)
{
	return (uint64_t)offset + length <= (uint64_t)(run->data_end - run->data);
}

HELPER(load_bytes, offset_arg, to, length_arg)
{
	uint32_t offset = (uint32_t)offset_arg;
	uint32_t length = (uint32_t)length_arg;

	if (likely(is_linear(run, offset, length))) {
		memmove(as_pointer(to), run->data + offset, length);
		return 0;
	}

	int err = xdpb_packet_check(run->mbuf, offset, length);

	if (err == 0)
		xdpb_packet_read(run->mbuf, offset, as_pointer(to), length);
	return from_signed(err);
}

HELPER(store_bytes, offset_arg, from, length_arg)
{
	uint32_t offset = (uint32_t)offset_arg;
	uint32_t length = (uint32_t)length_arg;

	if (likely(is_linear(run, offset, length))) {
		memmove(run->data + offset, as_pointer(from), length);
		return 0;
	}

	int err = xdpb_packet_check(run->mbuf, offset, length);

	if (err == 0)
		xdpb_packet_write(run->mbuf, offset, as_pointer(from), length);
	return from_signed(err);
}

enum {
	MOVES = XDPB_HELPER_USES_PACKET | XDPB_HELPER_WRITES_PACKET | XDPB_HELPER_MOVES_PACKET
};

#define RESHAPES(helper, function, helper_flags, ...) \
	{.name = (helper),                            \
	 .fn = (function),                            \
	 .args = {ARG(CONTEXT), ARG(NUMBER)},         \
	 .result = RETURNS_STATUS,                    \
	 .flags = (helper_flags),                     \
	 __VA_ARGS__}

const struct xdpb_helper xdpb_packet_helpers[] = {
	RESHAPES("bpf_xdp_adjust_head", adjust_head, MOVES,
                 .intrinsic = XDPB_INTRINSIC_ADJUST_HEAD),
	RESHAPES("bpf_xdp_adjust_meta", adjust_meta, MOVES,
                 .intrinsic = XDPB_INTRINSIC_ADJUST_META),
	RESHAPES("bpf_xdp_adjust_tail", adjust_tail, MOVES),
	RESHAPES("bpf_xdp_pull_data", pull_data, MOVES | XDPB_HELPER_GPL_ONLY),
	{
		.name = "bpf_xdp_get_buff_len",
		INLINED(get_buff_len),
		.intrinsic = XDPB_INTRINSIC_PACKET_LENGTH,
		.args = {ARG(CONTEXT)},
		.result = RETURNS_RANGE(0, UINT32_MAX),
		.flags = XDPB_HELPER_USES_PACKET,
	},
	{
		.name = "bpf_xdp_load_bytes",
		INLINED(load_bytes),
		.intrinsic = XDPB_INTRINSIC_LOAD_BYTES,
		.args = {ARG(CONTEXT), ARG(NUMBER), ARG_SIZED_BY(4, XDPB_ARG_WRITTEN), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_USES_PACKET,
	},
	{
		.name = "bpf_xdp_store_bytes",
		INLINED(store_bytes),
		.intrinsic = XDPB_INTRINSIC_STORE_BYTES,
		.args = {ARG(CONTEXT), ARG(NUMBER), ARG_SIZED_BY(4, 0), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_USES_PACKET | XDPB_HELPER_WRITES_PACKET,
	},
	{0},
};
