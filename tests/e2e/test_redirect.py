# SPDX-License-Identifier: BSD-3-Clause
"""Redirects, broadcast, cpumap and GRO, as replay writes them to its files."""

import json
import struct

import pytest

from harness import packets
from harness.paths import ROOT

STATION_2, STATION_3, STRANGER = (f"02:00:00:00:00:0{n}" for n in (2, 3, 9))
ADDRESSES = {"ipv4": {}, "ipv6": {"src": packets.SRC6, "dst": packets.DST6}}

BY_FIRST_BYTE = """
SEC("xdp") int by_first_byte(struct xdp_md *ctx)
{
    __u8 *data = (void *)(long)ctx->data;

    return data + 1 > (__u8 *)(long)ctx->data_end ? XDP_ABORTED : bpf_redirect(data[0], 0);
}
"""


def example_maps(name):
    return json.loads((ROOT / "bpf_progs" / f"{name}.json").read_text())


def written(result):
    return {name: frames for name, frames in result.out.items() if frames}


def spread_over(*cpus, qsize=2048):
    return {
        "cpus": [{"key": cpu, "value": {"qsize": qsize, "prog": "count_arrival"}} for cpu in cpus],
        "targets": [{"key": 0, "value": {"count": len(cpus), "cpus": cpus}}],
    }


@pytest.mark.parametrize("burst", [1, 64])
def test_unicast_and_broadcast_reach_their_files(replay, bpf_prog, engine, burst):
    stations = [STATION_2, STRANGER, STATION_3] * 50

    def frames(skipping=None, **link):
        return [
            packets.udp(bytes([n]), dst_mac=station, **link)
            for n, station in enumerate(stations)
            if station != skipping
        ]

    options = ("--engine", engine, "--burst", burst)
    result = replay(bpf_prog("forwarder"), frames(), *options, maps=example_maps("forwarder"))
    assert result.frames == frames()
    assert written(result) == {"dev-2": frames(STATION_3), "dev-3": frames(STATION_2, vlans=[100])}


def test_a_wide_broadcast_of_jumbo_frames_loses_none(replay, bpf_prog):
    frames = [packets.udp(bytes([n]) * 9000, dst_mac=STRANGER) for n in range(64)]
    ports = [{"key": key, "value": {"ifindex": 2 + key}} for key in range(64)]
    result = replay(bpf_prog("forwarder"), frames, "--burst", 64, maps={"ports": ports})
    assert written(result) == {f"dev-{2 + key}": frames for key in range(64)}


def test_any_ifindex_but_zero_exists(replay, compile_bpf):
    frames = [packets.udp(dst_mac=f"{ifindex:02x}:00:00:00:00:00") for ifindex in (7, 0, 1, 200)]
    result = replay(compile_bpf(BY_FIRST_BYTE), frames)
    assert result.actions == ["XDP_REDIRECT"] * 4
    assert written(result) == {
        name: [frame]
        for name, frame in zip(("dev-7", "drop", "dev-1", "dev-200"), frames, strict=True)
    }


def test_a_cpumap_keeps_flows_whole_and_repeats(replay, bpf_prog, engine):
    frames = [packets.udp(struct.pack("!H", n), sport=n % 20) for n in range(400)]
    arguments = (bpf_prog("spreader"), frames, "--engine", engine)
    result = replay(*arguments, maps=spread_over(1, 5, 40, qsize=2))
    assert replay(*arguments, maps=spread_over(1, 5, 40, qsize=2)).out == result.out

    def by_flow(some):
        return sorted(some, key=lambda frame: frame[34:36])

    assert by_flow(result.out["pass"]) == by_flow(frames)
    slots = result.maps["arrivals"][0]["formatted"]["values"]
    arrivals = {slot["cpu"]: slot["value"]["packets"] for slot in slots if slot["value"]["packets"]}
    assert set(arrivals) == {1, 5, 40}
    assert sum(arrivals.values()) == len(frames)


@pytest.mark.parametrize("program", ["pass", "spreader"])
@pytest.mark.parametrize("addresses", ADDRESSES.values(), ids=ADDRESSES)
def test_gro_writes_whole_frames(replay, bpf_prog, program, addresses):
    parts = [bytes([n]) * 999 for n in range(9)] + [b"end"]
    frames = []
    for n, part in enumerate(parts):
        frames.append(packets.tcp(part, seq=999 * n, **addresses))
        frames.append(packets.udp(part, vlans=[5], **addresses))
    maps = spread_over(1) if program == "spreader" else None

    assert replay(bpf_prog(program), frames, maps=maps).out["pass"] == frames
    assert replay(bpf_prog(program), frames, "--gro", "on", maps=maps).out["pass"] == [
        packets.tcp(b"".join(parts), seq=0, **addresses),
        packets.udp(b"".join(parts), vlans=[5], **addresses),
    ]


def test_gro_never_mends_a_bad_checksum(replay, bpf_prog):
    frames = [packets.tcp(b"x" * 100, seq=100 * n) for n in range(5)]
    frames[2] = frames[2][:-1] + b"y"
    assert replay(bpf_prog("pass"), frames, "--gro", "on").out["pass"] == [
        packets.tcp(b"x" * 200, seq=0),
        frames[2],
        packets.tcp(b"x" * 200, seq=300),
    ]


def test_frames_that_leave_by_a_port_are_not_merged(replay, bpf_prog):
    frames = [packets.tcp(b"x" * 100, seq=100 * n) for n in range(5)]
    result = replay(bpf_prog("forwarder"), frames, "--gro", "on", maps=example_maps("forwarder"))
    assert written(result) == {"dev-2": frames}
