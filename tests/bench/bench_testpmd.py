# SPDX-License-Identifier: BSD-3-Clause
"""fwd against stock dpdk-testpmd on the null driver, both measured through DPDK's telemetry.

Usage: bench_testpmd.py [ENGINE]
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from interleave import pause, print_ratio, skip, take_turns

from harness.bpf import bpf_prog
from harness.forwarder import environment
from harness.network import wait_until
from harness.paths import BINARY

ROUNDS = 15
SECONDS = 0.08


class Side:
    """A DPDK process that receives from one null port on one worker."""

    def __init__(self, cleanup, program, options):
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        main, worker = sorted(os.sched_getaffinity(0))[:2]
        eal = ["--no-huge", "-m", "128", "--no-pci", "--lcores", f"0@{main},1@{worker}"]
        self.process = cleanup.enter_context(
            subprocess.Popen(
                [*program, *eal, "--vdev", "net_null0", "--", *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment(directory),
            )
        )
        cleanup.callback(self.process.kill)
        path = str(directory / "dpdk" / "rte" / "dpdk_telemetry.v2")
        self.telemetry = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        wait_until(lambda: self.telemetry.connect_ex(path) == 0, f"{program[0]} to start")
        self.telemetry.recv(1024)
        wait_until(lambda: self.received() > 0, f"{program[0]} to forward")
        pause(self.process)

    def received(self):
        self.telemetry.send(b"/ethdev/stats,0")
        return (json.loads(self.telemetry.recv(1 << 14))["/ethdev/stats"] or {}).get("ipackets", 0)

    def measure(self):
        time.sleep(SECONDS / 10)
        before, start = self.received(), time.perf_counter()
        time.sleep(SECONDS)
        return (self.received() - before) / (time.perf_counter() - start)


def main(engine="rte"):
    if shutil.which("dpdk-testpmd") is None:
        skip("dpdk-testpmd is not installed")
    if len(os.sched_getaffinity(0)) < 2:
        skip("testpmd needs two CPUs")
    with contextlib.ExitStack() as cleanup:
        sides = {}
        for mode in ("rxonly", "macswap"):
            # A small pool, like fwd's, so that testpmd fits without hugepages.
            options = [f"--forward-mode={mode}", "--total-num-mbufs=4096", "--no-flush-rx"]
            sides["testpmd", mode] = Side(cleanup, ["dpdk-testpmd"], options)
        for name in ("drop", "macswap"):
            for burst in (32, 1):
                options = [bpf_prog(name), "--burst", str(burst), "--engine", engine]
                sides[name, burst] = Side(cleanup, [BINARY, "fwd"], options)
        rates = take_turns(sides, ROUNDS)

    for name, mode in (("drop", "rxonly"), ("macswap", "macswap")):
        title = f"{name}.o on {engine} against testpmd's {mode}"
        print_ratio(title, rates[name, 32], rates["testpmd", mode], "Mpps", target=1)
    for name in ("drop", "macswap"):
        print_ratio(f"{name}.o, burst 32 against 1", rates[name, 32], rates[name, 1], "Mpps")


if __name__ == "__main__":
    main(*sys.argv[1:])
