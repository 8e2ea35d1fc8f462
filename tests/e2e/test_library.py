# SPDX-License-Identifier: BSD-3-Clause
"""The examples of doc/library.md, on a null port."""

import json
import os
import subprocess

import pytest

from harness.paths import BUILD, ROOT

PACKETS = 100_000
EAL = ["--no-huge", "-m", "64", "--no-pci", "--no-shconf", "--no-telemetry", "--vdev", "net_null0"]


def run_example(name, *operands):
    cpu = min(os.sched_getaffinity(0))
    program = BUILD / "tests" / "e2e" / f"example_{name}"
    command = [program, *EAL, f"--lcores=0@{cpu}", "--", *operands]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def counts(name, *operands):
    result = run_example(name, *operands)
    assert result.returncode == 0, result.stderr
    rows = map(str.split, result.stdout.splitlines())
    return {key: int(value) for key, value in rows if value != "0"}


@pytest.mark.parametrize(("program", "verdict"), [("drop", "drop"), ("macswap", "tx")])
def test_verdicts_alone(bpf_prog, program, verdict):
    assert counts("verdicts", bpf_prog(program)) == {verdict: PACKETS}


@pytest.mark.parametrize(
    ("program", "outcome"),
    [("drop", "program_dropped"), ("macswap", "transmitted"), ("pass", "passed")],
)
def test_the_library_acts(bpf_prog, program, outcome):
    result = counts("forward", bpf_prog(program))
    assert result["received"] == result[outcome] == PACKETS
    assert result.get("passed_bytes", 0) == (64 * PACKETS if outcome == "passed" else 0)


@pytest.mark.parametrize(("program", "seen"), [("pass", {"seen": PACKETS}), ("drop", {})])
def test_an_rx_callback(bpf_prog, program, seen):
    assert counts("rx_callback", bpf_prog(program)) == seen


def test_maps_are_filled_and_errors_told(bpf_prog):
    maps = ROOT / "bpf_progs"
    assert counts("forward", bpf_prog("blocklist"), maps / "blocklist.json")["received"] == PACKETS
    result = run_example("forward", bpf_prog("forwarder"), maps / "forwarder.json")
    assert result.returncode == 1
    assert "no port has ifindex" in result.stderr


COUNTER = """
#include "map.h"
MAP(seen, HASH, %d, __u32, __u64, 0);
SEC("xdp") int count(struct xdp_md *ctx)
{
    __u32 key = 0;
    __u64 zero = 0, *packets;

    bpf_map_update_elem(&seen, &key, &zero, BPF_NOEXIST);
    packets = bpf_map_lookup_elem(&seen, &key);
    if (packets)
        *packets += 1;
    return XDP_DROP;
}
"""


def packets_seen(name, *operands):
    result = run_example(name, *operands)
    assert result.returncode == 0, result.stderr
    (entry,) = json.loads(result.stdout)["seen"]
    return entry["formatted"]["value"]


@pytest.mark.parametrize("new_size", [4, 64], ids=["same", "resized"])
def test_a_replacement_keeps_maps(compile_bpf, new_size):
    objects = compile_bpf(COUNTER % 4), compile_bpf(COUNTER % new_size)
    assert packets_seen("replace", *objects) == 2 * PACKETS


def test_state_is_restored(compile_bpf, tmp_path):
    operands = compile_bpf(COUNTER % 4), tmp_path / "state"
    assert [packets_seen("state", *operands) for _ in range(2)] == [PACKETS, 2 * PACKETS]


def test_a_program_needs_no_file():
    assert counts("instructions") == {"packets": PACKETS}
