# SPDX-License-Identifier: BSD-3-Clause
"""Runs the xdpburst command."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import pcap
from .paths import BINARY

ENGINES = ["rte", "rte-interp"]


@dataclass
class Result:
    status: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self):
        return self.stdout_bytes.decode()

    @property
    def json(self):
        return json.loads(self.stdout_bytes)


def run(*args, status=0, stdin=b"", timeout=60, **popen_args):
    """Runs xdpburst and requires the exit status, unless that is None."""
    done = subprocess.run(
        [BINARY, *map(str, args)],
        input=stdin,
        capture_output=True,
        timeout=timeout,
        check=False,
        **popen_args,
    )
    result = Result(done.returncode, done.stdout, done.stderr.decode())
    assert status is None or result.status == status, f"status {result.status}: {result.stderr}"
    return result


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@dataclass
class Replay:
    """All that one replay produced."""

    summary: dict
    stderr: str
    trace: list
    out: dict  # the frames of each file, such as out["pass"] or out["dev-2"]
    maps: dict

    @property
    def actions(self):
        return [line["action"] for line in self.trace]

    @property
    def frames(self):
        return [bytes.fromhex(line["data"]) for line in self.trace]


def replay(directory, obj, frames, *options, maps=None):
    """Replays frames, or a capture's bytes, with every output on. `maps` is a map file."""
    capture, trace, out, dump = (directory / name for name in ("in", "trace", "out", "dump"))
    capture.write_bytes(frames if isinstance(frames, bytes) else pcap.classic(frames))
    if maps is not None:
        (directory / "maps.json").write_text(json.dumps(maps))
        options = (*options, "--maps", directory / "maps.json")
    outputs = ("--trace", trace, "--out", out, "--dump-maps", dump)
    result = run("replay", obj, capture, "--json", *outputs, *options)
    return Replay(
        summary=result.json,
        stderr=result.stderr,
        trace=json_lines(trace),
        out={path.stem: pcap.read_frames(path) for path in out.glob("*.pcap")},
        maps=json.loads(dump.read_text()),
    )
