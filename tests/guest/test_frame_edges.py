# SPDX-License-Identifier: BSD-3-Clause
"""compare, for metadata and writable slices, which not every kernel's test run allows."""

import itertools
import json
import platform
import random
import struct
from errno import EACCES, EINVAL

import pytest
from rig import OBJECTS

from harness import command

LINEAR, FRAGMENT, JUMBO = 3520, 4096, 9000
NOISE = random.Random(0).randbytes(JUMBO)

pytestmark = pytest.mark.skipif(
    platform.release().startswith("6.1."), reason="Linux 6.1 has no slices, and less metadata"
)


@pytest.fixture(
    params=[
        pytest.param(engine, marks=[pytest.mark.quick] * (engine == "rte"))
        for engine in command.ENGINES
    ]
)
def both(request, tmp_path):
    """Requires the same results here and in the kernel, and returns the values of each answer."""
    if reason := command.why_no_engine(request.param):
        pytest.skip(reason)

    def run(program, cases):
        frames = [
            struct.pack("I3i", key, *arguments) + NOISE[16:length]
            for key, (length, *arguments) in enumerate(cases)
        ]
        options = ("--prog", program, "--engine", request.param, "--dump-maps", tmp_path / "dump")
        obj = OBJECTS / "frame_edges.o"
        result = command.compare(tmp_path, obj, frames, *options, status=None, timeout=300)
        assert result.status == 0, result.stderr + result.stdout[:4000]
        assert result.json["packets"]["compared"] == result.json["verdicts"]["xdp_pass"]
        rows = json.loads((tmp_path / "dump").read_text())["answers"]
        assert len(rows) == len(frames)
        answers = [row["formatted"]["value"]["out"] for row in rows]
        return [set(column) for column in zip(*answers, strict=True)]

    return run


def test_metadata(both):
    sizes = [4, 0, -4, -6, -32, -36, -212, -216, -220, -256]
    moves = [0, 1, 50, 51, -1, -184, -185, -216]
    answers = both("metadata", itertools.product([64, JUMBO], sizes, moves, [0, 4, -4, 2]))
    assert answers[0] == answers[2] == {0, -EINVAL, -EACCES}
    assert answers[1] == {0, -EINVAL}
    assert {0, 4, 32, 216} <= answers[3] and answers[4] == {0, 1}


def test_writable_slices(both):
    edges = [8, 64, LINEAR, LINEAR + FRAGMENT, JUMBO]
    offsets = [-1, *(edge + step for edge in edges for step in (-8, -7, -1, 0, 1))]
    answers = both("writable_slice", itertools.product([64, LINEAR, JUMBO], offsets, [0, 1], [0]))
    assert answers[0] == {0, 1, 2} and answers[1] == {0}
