# SPDX-License-Identifier: BSD-3-Clause
"""The examples of doc/library.md, on a null port."""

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
