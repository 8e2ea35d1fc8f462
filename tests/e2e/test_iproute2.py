# SPDX-License-Identifier: BSD-3-Clause
"""Objects for iproute2's loader, whose section names fill program arrays."""

import pytest

from harness import packets

SOURCE = """
struct bpf_elf_map { __u32 type, size_key, size_value, max_elem, flags, id, pinning; };
struct bpf_elf_map first SEC("maps") = {BPF_MAP_TYPE_PROG_ARRAY, 4, 4, 32, .id = 9};
struct bpf_elf_map second SEC("maps") = {BPF_MAP_TYPE_PROG_ARRAY, 4, 4, 4, .id = 2};

SEC("9/1") int deny(struct xdp_md *ctx) { return XDP_DROP; }
SEC("2/3") int reflect(struct xdp_md *ctx) { return XDP_TX; }
SEC("9/0x10") int go_on(struct xdp_md *ctx) { bpf_tail_call(ctx, &second, 3); return XDP_ABORTED; }
SEC("7/2") int for_no_map(struct xdp_md *ctx) { return XDP_DROP; }

SEC("prog") int dispatch(struct xdp_md *ctx)
{
    __u8 *frame = (__u8 *)(long)ctx->data;

    if (frame + 1 <= (__u8 *)(long)ctx->data_end)
        bpf_tail_call(ctx, &first, frame[0]);
    return XDP_PASS;
}
"""


@pytest.mark.parametrize("btf", [True, False], ids=["btf", "no btf"])
def test_sections_fill_their_slots(replay, compile_bpf, engine, btf):
    frames = [bytes([slot]) + packets.udp()[1:] for slot in (1, 16, 2, 3)]
    result = replay(compile_bpf(SOURCE, btf=btf), frames, "--prog", "dispatch", "--engine", engine)
    assert result.actions == ["XDP_DROP", "XDP_TX", "XDP_PASS", "XDP_PASS"]


def test_a_slot_that_the_map_lacks_is_refused(xdpburst, compile_bpf):
    result = xdpburst("check", compile_bpf(SOURCE.replace("2/3", "2/4")), status=None)
    assert result.status in (1, 2) and "second" in result.stderr
