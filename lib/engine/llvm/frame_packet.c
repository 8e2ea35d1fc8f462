/* SPDX-License-Identifier: BSD-3-Clause */
/* The current packet, between a program's variables and its helpers. This is compiled to bitcode.
 */
#include "engine/llvm/frame.h"
#include "helper/packet.h"

void
xdpb_frame_show_packet(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                       const struct xdpb_ends *ends)
{
	run->mbuf = *mbuf;
	run->index = (uint32_t)index;
	run->data = (uint8_t *)ends->data;
	run->data_end = (uint8_t *)ends->data_end;
}

void
xdpb_frame_show_index(struct xdpb_run *run, uint64_t index)
{
	run->index = (uint32_t)index;
}

void
xdpb_frame_read_ends(const struct xdpb_run *run, struct xdpb_ends *ends)
{
	*ends = (struct xdpb_ends){(uintptr_t)run->data, (uintptr_t)run->data_end};
}

uint64_t
xdpb_frame_move_head(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                     struct xdpb_ends *ends, uint64_t delta_arg)
{
	const int64_t delta = (int32_t)delta_arg;

	if (unlikely(!xdpb_packet_head_moves_alone(*mbuf, &run->heads[index], delta)))
		return 1;
	xdpb_packet_move_head(*mbuf, &run->heads[index], delta);
	ends->data += delta;
	return 0;
}

uint64_t
xdpb_frame_slice_meta_length(const struct xdpb_run *run, uint64_t index,
                             const struct xdpb_slice_ends *own)
{
	return own->made_meta ?: run->heads[index].meta_length;
}

uint64_t
xdpb_frame_move_slice(const struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                      struct xdpb_slice_ends *own, uint64_t delta_arg)
{
	struct xdpb_ends *ends = &own->ends;
	const uintptr_t start = ends->data + (int32_t)delta_arg;
	const uintptr_t buffer = (uintptr_t)(*mbuf)->buf_addr;
	const uintptr_t reach = start + xdpb_settings.slice_reach;

	if (unlikely(start < buffer + xdpb_frame_slice_meta_length(run, index, own) ||
	             start + RTE_ETHER_HDR_LEN > buffer + (*mbuf)->data_off + (*mbuf)->data_len ||
	             (reach > ends->data_end && reach > buffer + (*mbuf)->buf_len)))
		return (uint64_t)-EINVAL;
	ends->data = start;
	return 0;
}

/* Of the first segment's buffer. */
uint32_t
xdpb_frame_is_outside(struct rte_mbuf *const *mbuf, uintptr_t address, uint64_t bytes)
{
	const uint64_t offset = address - (uintptr_t)(*mbuf)->buf_addr;

	return offset > UINT16_MAX || offset + bytes > (*mbuf)->buf_len;
}

uint64_t
xdpb_frame_adjust_head(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                       struct xdpb_ends *ends, uint64_t delta_arg, xdpb_helper_fn helper)
{
	if (likely(xdpb_frame_move_head(run, mbuf, index, ends, delta_arg) == 0)) {
		/* A subprogram that has made a tail call to this program goes on from here. */
		run->data = (uint8_t *)ends->data;
		return 0;
	}
	xdpb_frame_show_packet(run, mbuf, index, ends);

	const uint64_t result = helper(run, delta_arg, 0, 0, 0);
	xdpb_frame_read_ends(run, ends);
	return result;
}

static bool
lacks_room(const struct rte_mbuf *mbuf, const struct xdpb_ends *ends, uint64_t length)
{
	return ends->data - (uintptr_t)mbuf->buf_addr < length;
}

uint64_t
xdpb_frame_make_slice_meta(const struct xdpb_run *run __rte_unused, struct rte_mbuf *const *mbuf,
                           uint64_t index __rte_unused, struct xdpb_slice_ends *own,
                           uint64_t length)
{
	if (unlikely(lacks_room(*mbuf, &own->ends, length)))
		return 1;
	own->made_meta = length;
	return 0;
}

uint64_t
xdpb_frame_make_meta(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                     const struct xdpb_ends *ends, uint64_t length)
{
	struct xdpb_head *head = &run->heads[index];

	if (unlikely(head->meta_length != 0 || head->growth + (int64_t)length > XDPB_HEAD_ROOM ||
	             lacks_room(*mbuf, ends, length)))
		return 1;
	head->meta_length = (uint32_t)length;
	return 0;
}
