# SPDX-License-Identifier: BSD-3-Clause
"""xdpburst bench. These tests check what runs and what is reported, never how fast."""

import json

import pytest

from harness import packets, pcap


@pytest.fixture
def bench(xdpburst, scenarios):
    def run(program, frames, *options, status=0):
        args = ["bench", scenarios, "-", "--prog", program, "--json", *options]
        return xdpburst(*args, stdin=pcap.classic(frames), status=status)

    return run


@pytest.mark.parametrize("burst", [1, 32, 64])
@pytest.mark.parametrize("longest", [1500, 9000])
def test_exactly_n_packets_each_with_its_original_bytes(bench, tmp_path, burst, longest):
    frames = [b"\1" * 60, b"\2" * 100, b"\3" * longest]
    dump = ["--dump-maps", tmp_path / "dump", "--only-map", "tally"]
    report = bench("count_and_spoil", frames, "--packets", 10_001, "--burst", burst, *dump).json
    assert report["packets"] == report["verdicts"]["xdp_tx"] == 10_001
    assert report["mbufs_not_returned"] == 0
    rows = [row["formatted"] for row in json.loads((tmp_path / "dump").read_text())["tally"]]
    tally = {row["key"]: row["value"] for row in rows if row["value"]}
    assert tally == {1: 3334 * 60, 2: 3334 * 100, 3: 3333 * longest}


def test_rounds_are_reported_with_their_spread(bench):
    report = bench("obey", [b"\1" * 60, b"\2" * 60]).json
    assert 0 < report["fastest_round_ns"] <= report["ns_per_packet"] <= report["slowest_round_ns"]
    assert report["mpps"] == pytest.approx(1000 / report["ns_per_packet"], rel=0.02)
    assert report["restoring_alone_ns"] > 0
    assert report["packets"] == report["received"]
    assert report["mbufs_not_returned"] == 0


def test_merged_frames_do_not_spoil_the_next_pass(bench):
    frames = [packets.tcp(bytes(100), seq=100 * index) for index in range(32)]
    once, often = (bench("obey", frames, "--gro", "on", "--packets", n).json for n in (32, 32_000))
    merges = {name: count for name, count in once["details"].items() if "gro" in name and count}
    assert merges
    assert {name: often["details"][name] // 1000 for name in merges} == merges
    assert often["mbufs_not_returned"] == 0


def test_events_are_counted_and_not_shown(bench):
    result = bench("chatter", [packets.udp()], "--packets", 5000)
    assert result.json["events"] == {"printk": 5000, "ringbuf": 5000, "perf": 5000, "lost": 0}
    assert result.stderr == ""


def test_runts_are_left_out(bench):
    result = bench("obey", [b"\1" * 13, b"\2" * 14], "--packets", 10)
    assert result.json["verdicts"]["xdp_pass"] == 10
    assert "left out 1 frame shorter" in result.stderr


@pytest.mark.parametrize("frames", [[], [b"runt"]])
def test_nothing_to_run(bench, frames):
    assert "no packets to run" in bench("obey", frames, status=2).stderr
