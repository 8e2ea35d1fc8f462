# SPDX-License-Identifier: BSD-3-Clause
"""What floods cost: each program's packet rate under one, against its rate without.

Arguments name the floods to run, by their programs; with none, all run.
"""

import contextlib
import functools
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from interleave import packet_rate, pause, print_ratio, skip, take_turns

from harness import command, machine
from harness.bpf import compile_bpf
from harness.control import Client
from harness.floods import PREFIXES, cpumap, flooded, tiny_segments
from harness.network import Namespace

ROUNDS = 9
PHASE_SECONDS = 0.05


class Side:
    def __init__(self, forwarder, client, warm_up=0):
        client.wait_for(lambda stats: stats["counters"]["received"] > warm_up, "packets")
        self.process, self.client = forwarder.process, client
        pause(self.process)

    def measure(self):
        return packet_rate(self.client, lambda: time.sleep(PHASE_SECONDS))


def compare(title, starters, **options):
    """`starters` has a function for the forwarder under the flood, and one for the other."""
    with contextlib.ExitStack() as stack:
        sides = {}
        for name, start in zip(("flood", "calm"), starters, strict=True):
            forwarder = stack.enter_context(start())
            sides[name] = Side(forwarder, stack.enter_context(Client(forwarder)), **options)
        rates = take_turns(sides, ROUNDS)
    print_ratio(title, rates["flood"], rates["calm"], "Mpps")


def both(program, *args, **options):
    start = functools.partial(flooded, program, *args, engine=ENGINE, **options)
    return [functools.partial(start, flood=flood) for flood in (1, 0)]


def gro():
    if reason := machine.why_no_netns():
        print(f"tiny segments: skipped: {reason}")
        return
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(switch):
            namespace = stack.enter_context(contextlib.closing(Namespace()))
            return tiny_segments(directory, namespace, 512, "--gro", switch)

        starters = [functools.partial(start, switch) for switch in ("on", "off")]
        compare("tiny segments of distinct flows into Linux, GRO on against off", starters)


def seconds_for(action):
    begin = time.perf_counter()
    action()
    return time.perf_counter() - begin


def spinning():
    """Here throughput has no floor but the budget, so what counts is how long an operator waits."""
    program = compile_bpf("floods.c").read_bytes()
    with flooded("spinning", engine=ENGINE) as forwarder, Client(forwarder) as client:
        stats = client.wait_for(lambda stats: stats["faults"], "a fault")
        waits = {
            "a packet": stats["seconds"] / stats["faults"][0]["failures"],
            "stats": statistics.median(seconds_for(lambda: client.call("stats")) for _ in range(9)),
            "a map update": seconds_for(
                lambda: client.call("map.update", map="flows", key={}, value=1)
            ),
            "a swap": seconds_for(
                lambda: client.call("prog.load", object_file=program, prog="spinning")
            ),
            "SIGTERM": seconds_for(lambda: forwarder.stop(signal.SIGTERM)),
        }
    print(
        "a program that spins:", ", ".join(f"{name} {1000 * waits[name]:.1f} ms" for name in waits)
    )


FLOODS = {
    "spoofed": lambda: compare("spoofed sources against an LRU of 1,024", both("spoofed")),
    "crowded": lambda: compare("a full hash", both("crowded")),
    "colliding": lambda: compare("keys chosen to collide", both("colliding")),
    "routed": lambda: compare(
        "a million prefixes, all in use against 128", both("routed"), warm_up=PREFIXES
    ),
    "reporting": lambda: compare(
        "a record for each packet, far more than are read",
        both("reporting", "--events", "/dev/null"),
    ),
    "handing_over": lambda: compare(
        "a full cpumap ring, against dropping",
        both("handing_over", maps=cpumap("slow", 2048), lcores=2),
    ),
    "gro": gro,
    "spinning": spinning,
}

ENGINE = "rte" if command.why_no_engine("llvm") else "llvm"
if len(os.sched_getaffinity(0)) < 2:
    skip("it needs two CPUs")
print(f"on the {ENGINE} engine")
for flood_name in sys.argv[1:] or FLOODS:
    FLOODS[flood_name]()
