# SPDX-License-Identifier: BSD-3-Clause
"""What was written or stored with release 0.1 still works: see doc/compatibility.md."""

import json
import shutil
import subprocess

import pytest

import surface
from harness import command, pcap
from harness.control import Client, idle
from harness.forwarder import eal
from harness.paths import BUILD
from surface import CAPTURE, MAPS, OBJECT, SAMPLES, SUBJECT

PROG = ("--prog", "sample")
DUMP = json.loads((SAMPLES / "dump.json").read_text())


def holds(now, then):
    """Whether `now` has all that `then` had. A later release may add members and CPUs."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], then[key]) for key in then)
    if isinstance(then, list):
        per_cpu = then and isinstance(then[0], dict) and "cpu" in then[0]
        return (len(now) >= len(then) if per_cpu else len(now) == len(then)) and all(
            map(holds, now, then)
        )
    return now == then


def released(group):
    rows = [row.split(": ") for row in (SAMPLES / "names.txt").read_text().splitlines()]
    return {name for its_group, name in rows if its_group == group}


@pytest.mark.parametrize(
    "group",
    [
        pytest.param(group, marks=[pytest.mark.kernel] if group == "kernel" else [])
        for group in surface.GROUPS
    ],
)
def test_every_name_is_still_there(group, tmp_path):
    present = surface.GROUPS[group](tmp_path)
    # A value that the machine cannot give, or that has not come about, is null.
    nullable = {name.split()[0] for name in present | released(group) if name.endswith(" null")}
    nullable &= {name.split()[0] for name in present}
    assert released(group)
    assert {name for name in released(group) - present if name.split()[0] not in nullable} == set()


def test_no_function_joins_a_released_version(tmp_path):
    present = surface.symbols(tmp_path)
    assert {name for name in present if name.endswith("@XDPBURST_0.1")} == released("symbols")


def test_the_client_works(tmp_path):
    client = [BUILD / "tests" / "compat" / "client-0.1", *eal("net_null0"), SAMPLES]
    done = subprocess.run(client, cwd=tmp_path, capture_output=True, timeout=60, check=False)
    assert done.returncode == 0, done.stderr


def test_the_recording_matches(xdpburst, engine):
    inputs = (OBJECT, CAPTURE, *PROG, "--maps", MAPS, "--engine", engine)
    report = xdpburst("compare", *inputs, "--against", SAMPLES / "results", "--json").json
    assert report["result"] == "match"
    assert (report["packets"]["compared"], report["maps"]["entries"]) == (7, 28)


def test_the_map_file_means_the_same(replay):
    assert holds(replay(OBJECT, CAPTURE.read_bytes(), *SUBJECT[1:]).maps, DUMP)


def test_the_dump_opens_whole(replay):
    assert holds(replay(OBJECT, [], *PROG, maps=DUMP).maps, DUMP)
    # The fourth packet's source is in the Bloom filter, so the bits must still mean the same.
    frames = pcap.read_frames(CAPTURE)[1:4]
    assert replay(OBJECT, frames, *PROG, maps=DUMP).actions == [
        "XDP_PASS",
        "XDP_DROP",
        "XDP_REDIRECT",
    ]


def test_the_state_opens_whole(tmp_path):
    state = shutil.copy(SAMPLES / "state.json", tmp_path)
    with idle(OBJECT, *PROG, "--state", state, ports=2) as forwarder:
        maps = forwarder.ctl("map", "dump", "--json").json
    assert holds(maps, {name: DUMP[name] for name in DUMP if name != ".rodata"})


def test_requests_get_the_same_answers(tmp_path):
    options = (OBJECT, *PROG, "--maps", MAPS, "--state", tmp_path / "state")
    with idle(*options, ports=2) as forwarder, Client(forwarder) as client:
        for request, expected in command.json_lines(SAMPLES / "session.jsonl"):
            names = request.keys() & {"object_file", "map_file"}
            answer = client.ask(
                **request | {name: (SAMPLES / request[name]).read_bytes() for name in names}
            )
            assert holds(answer, expected), (request, answer)
