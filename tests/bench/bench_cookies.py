# SPDX-License-Identifier: BSD-3-Clause
"""Making and checking SYN cookies, against the kernel's helpers. `compare` does the timing."""

import json
import tempfile
from pathlib import Path

from interleave import skip, verdict

from harness import command, cookies, machine, packets
from harness.bpf import bpf_prog, compile_bpf
from harness.paths import ROOT

PORTS = range(1024, 2048)


def measure(title, obj, frames, maps=None, target=None):
    for engine in ("rte", "llvm"):
        if command.why_no_engine(engine):
            continue
        with tempfile.TemporaryDirectory() as directory:
            options = ("--engine", engine, "--speed", "on")
            speed = command.compare(Path(directory), obj, frames, *options, maps=maps).json["speed"]
        here, kernel = (speed[side]["net_ns"] for side in ("here", "kernel"))
        line = f"{title}, {engine}: {here:.1f} against {kernel:.1f} ns, {kernel / here:.2f}x"
        print(line + verdict(kernel / here, target), flush=True)


if reason := machine.why_no_kernel():
    skip(reason)
program = compile_bpf("cookies.c")
for family in cookies.FAMILIES:
    syns = [cookies.syn(family, cookies.LINUX_OPTIONS, sport=port) for port in PORTS]
    measure(f"making a cookie, {family}", program, syns, target=1)
    # Linux refuses most forged cookies after the first of its two hashes.
    forged = [cookies.ack(family, port * 0x9E3779B1, sport=port) for port in PORTS]
    measure(f"refusing a forged cookie, {family}", program, forged)

flood = [
    packets.tcp(src=f"198.18.{port >> 8}.{port & 255}", dst="203.0.113.1", flags=packets.SYN)
    for port in PORTS
]
services = json.loads((ROOT / "bpf_progs" / "syngate.json").read_text())
measure("the example gate under a SYN flood", bpf_prog("syngate"), flood, services)
