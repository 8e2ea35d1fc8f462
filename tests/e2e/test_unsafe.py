# SPDX-License-Identifier: BSD-3-Clause
"""Unsafe programs are refused with their source line, or abort the packet. Near misses run.

All cases of a kind are one object, and one replay reaches each of them by a tail call. The unsafe
object never goes to the kernel.
"""

import functools
import re

import pytest

from harness import bpf, command
from unsafe_cases import CASES

CHOICE = re.compile(r"<<(?! )((?:(?!>>).)*?)\|(?!\|)(.*?)>>(?!>)")
REFUSED = [case for case in CASES if case.is_refused]
ABORTED = [case for case in CASES if not case.is_refused]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def template(case):
    return f"""{case.functions}
SEC("xdp") int {case.name}(struct xdp_md *ctx) {{ BEGIN;
{case.body}
return XDP_PASS; }}
""".replace("CASE", f"{case.name}_f")


def faulty_line(case):
    lines = list(enumerate(template(case).splitlines(), 1))
    if case.body.endswith("// at the exit"):
        return len(lines)
    marked = [number for number, line in lines if line.endswith("// here")]
    return (marked or [number for number, line in lines if CHOICE.search(line)])[-1]


@functools.cache
def build(safe):
    parts = [
        f'#line 1 "{case.name}.c"\n' + CHOICE.sub(r"\2" if safe else r"\1", template(case))
        for case in CASES
    ]
    source = '#include "unsafe.h"\n' + "".join(parts)
    return bpf.compile_bpf(source, cpu="v3", flags=("-Wno-unused",))


def inputs(cases):
    frames = [bytes([index, *range(1, 64)]) for index in range(len(cases))]
    return frames, {"cases": [{"key": i, "value": case.name} for i, case in enumerate(cases)]}


@functools.cache
def checked(safe):
    report = command.run("check", build(safe), "--json", status=0 if safe else 1).json
    return {program["name"]: program for program in report["programs"]}


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    @functools.cache
    def run(safe, engine):
        frames, maps = inputs(CASES if safe else ABORTED)
        options = ("--prog", "dispatch", "--engine", engine)
        directory = tmp_path_factory.mktemp("replay")
        return command.replay(directory, build(safe), frames, *options, maps=maps)

    return run


@each(REFUSED)
def test_refused(case):
    program = checked(safe=False)[case.name]
    assert not program["loaded"]
    assert f"{case.name}.c:{faulty_line(case)})" in program["error"]
    assert case.reason in program["error"].split(".c:")[-1]


@each(ABORTED)
def test_aborted(case, replayed, engine):
    program = checked(safe=False)[case.name]
    assert program["loaded"], program["error"]
    line = replayed(False, engine).trace[ABORTED.index(case)]
    assert line["action"] == "XDP_ABORTED"
    assert line["fault"]["file"].endswith(f"{case.name}.c")
    assert line["fault"]["line"] == faulty_line(case)
    assert case.reason in line["fault"]["check"]


@each(CASES)
def test_near_miss(case, replayed, engine):
    assert checked(safe=True)[case.name]["loaded"]
    assert replayed(True, engine).actions[CASES.index(case)] == "XDP_PASS"


def test_aborted_packets_change_nothing(replayed, engine):
    result = replayed(False, engine)
    frames, _ = inputs(ABORTED)
    # Some cases shorten their frame before they fail.
    assert all(
        before.startswith(after) for before, after in zip(frames, result.frames, strict=True)
    )
    for name in ("smalls", "larges", "locks", ".data.global"):
        assert {byte for entry in result.maps[name] for byte in entry["value"]} <= {"0x00"}
    assert (
        bytes(int(byte, 16) for byte in result.maps[".rodata.constants"][0]["value"])
        == b"sixteen letters."
    )
    assert sum(fault["failures"] for fault in result.summary["faults"]) == len(ABORTED)
    assert result.summary["mbufs_not_returned"] == 0


@pytest.mark.kernel
def test_the_kernel_agrees_on_the_near_misses(compare):
    frames, maps = inputs(CASES)
    report = compare(
        build(safe=True), frames, "--prog", "dispatch", "--engine", "rte", maps=maps
    ).json
    assert (report["result"], report["verdicts"]["xdp_pass"]) == ("match", len(CASES))
