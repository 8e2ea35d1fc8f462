# SPDX-License-Identifier: BSD-3-Clause
"""Unrolled loops need no guards, and each of LLVM's cheaper pipelines gives the right results."""

import random

import pytest

from harness import command, pcap

START = """
struct rule { __u32 address, port, verdict; } rules[50];
__u16 weights[50];
volatile __u32 total;
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 64);
    __type(key, __u32);
    __type(value, __u32);
} seen SEC(".maps");

SEC("xdp") int large(struct xdp_md *ctx)
{
    __u8 *frame = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;
    __u32 sum = 0;

    if (frame + 64 > end)
        return XDP_DROP;
"""
END = """
    total += sum;
    return sum & 3;
}
"""


def payload_sum(unrolled, start):
    return f"""
    __u16 *payload = (void *)(frame + {start});
#pragma clang loop unroll_count({unrolled})
    for (int i = 0; i <= 400 && (void *)(payload + i + 1) <= (void *)end; i++)
        sum += payload[i];
    """


PROVEN = {
    "unrolled 7 times": payload_sum(7, 42),
    "unrolled 100 times": payload_sum(100, 42),
    "after a header of any length": payload_sum(10, "14 + (frame[14] & 15) * 4"),
    "two arrays": """
#pragma nounroll
    for (int i = 0; i < 50; i++)
        sum += rules[i].port * weights[i];
    """,
    "options": """
    long offset = 54;
#pragma nounroll
    for (int i = 0; i < 20 && frame + offset + 2 <= end; i++) {
        sum += frame[offset];
        offset += frame[offset + 1];
    }
    """,
}


@pytest.mark.parametrize("cpu", ["v1", "v3"])
@pytest.mark.parametrize("loop", PROVEN)
def test_a_bounded_loop_needs_no_guard(xdpburst, compile_bpf, loop, cpu):
    obj = compile_bpf(START + PROVEN[loop] + END, cpu=cpu)
    (program,) = xdpburst("check", obj, "--json").json["programs"]
    assert program["guards"] == []


LOOP = """
#pragma nounroll
    for (int i = 0; i < 3; i++)
        total += sum += frame[{n} % 60 + i];
"""
LOOKUP = """{{
    __u32 key = (sum + frame[{n} % 64]) % 80, *value = bpf_map_lookup_elem(&seen, &key);
    sum += value ? *value : bpf_map_update_elem(&seen, &key, &key, BPF_ANY) + 1;
}}"""
BRANCH = "if (total & 1 << {n} % 9) total += frame[{n} % 64];"


@pytest.mark.parametrize(
    ("piece", "count"),
    [(LOOP, 20), (LOOP, 210), (LOOKUP, 110), (BRANCH, 1250)],
    ids=["loops", "very many loops", "lookups", "branches"],
)
def test_llvm_is_right_on_a_large_program(xdpburst, compile_bpf, tmp_path, piece, count):
    if reason := command.why_no_engine("llvm"):
        pytest.skip(reason)
    pieces = "".join(piece.format(n=n) for n in range(count))
    obj = compile_bpf(START + "total += frame[0];" + pieces + "sum += total;" + END, cpu="v3")
    rng = random.Random(1)
    pcap.write(tmp_path / "in", [rng.randbytes(64) for _ in range(50)])
    results = []
    for engine in ("rte-interp", "llvm"):
        trace, dump = tmp_path / f"{engine}.trace", tmp_path / f"{engine}.dump"
        outputs = ("--trace", trace, "--dump-maps", dump)
        xdpburst("replay", obj, tmp_path / "in", "--engine", engine, *outputs)
        results.append((trace.read_bytes(), dump.read_bytes()))
    assert results[0] == results[1]
    assert len({line["action"] for line in command.json_lines(trace)}) > 1
