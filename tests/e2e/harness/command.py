# SPDX-License-Identifier: BSD-3-Clause
"""Runs the xdpburst command."""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import pcap
from .paths import BINARY, BUILD

ENGINES = ["rte", "rte-interp", "llvm"]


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


@functools.cache
def why_no_engine(name):
    """Only an engine that the build left out is excused: one that is broken fails its tests."""
    said = run("check", BUILD / "bpf_progs" / "drop.o", "--engine", name, status=None).stderr
    reason = f"this build has no {name} engine"
    return reason if reason in said else None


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


def _write_inputs(directory, frames, maps):
    """Returns the capture's path and, if there are maps, their option."""
    capture, map_file = directory / "in", directory / "maps.json"
    capture.write_bytes(frames if isinstance(frames, bytes) else pcap.classic(frames))
    if maps is None:
        return [capture]
    map_file.write_text(json.dumps(maps))
    return [capture, "--maps", map_file]


def replay(directory, obj, frames, *options, maps=None):
    """Replays frames, or a capture's bytes, with every output on. `maps` is a map file."""
    trace, out, dump = (directory / name for name in ("trace", "out", "dump"))
    inputs = _write_inputs(directory, frames, maps)
    outputs = ("--trace", trace, "--out", out, "--dump-maps", dump)
    result = run("replay", obj, *inputs, "--json", *outputs, *options)
    return Replay(
        summary=result.json,
        stderr=result.stderr,
        trace=json_lines(trace),
        out={path.stem: pcap.read_frames(path) for path in out.glob("*.pcap")},
        maps=json.loads(dump.read_text()),
    )


def compare(directory, obj, frames, *options, maps=None, status=0, **popen_args):
    """Compares frames, or a capture's bytes, without tuning or timing unless `options` asks."""
    off = [word for slow in ("--speed", "--tuned") if slow not in options for word in (slow, "off")]
    inputs = _write_inputs(directory, frames, maps)
    return run("compare", obj, *inputs, "--json", *off, *options, status=status, **popen_args)
