# SPDX-License-Identifier: BSD-3-Clause
"""This build against another, such as the last release, on the examples and small programs.

Usage: bench_against.py OTHER_COMMAND [ROW...]

The builds take turns, and each time is net of an empty program on the same frames. Only what
release 0.1 has is asked of the other command. The rows `ceiling` and `workers` do not use it.

Each ratio is printed beside the project's target. All rows take about ten minutes. Run it with
XDPBURST_BUILD=$PWD/build and PYTHONPATH=tests/e2e in the environment.
"""

import contextlib
import functools
import itertools
import json
import os
import random
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from ipaddress import ip_address
from pathlib import Path

from interleave import packet_rate, pause, running, skip, take_turns, verdict

from harness import packets, pcap
from harness.bpf import bpf_prog, compile_bpf
from harness.control import Client, line
from harness.forwarder import Forwarder, eal
from harness.network import wait_until
from harness.paths import BINARY, ROOT

EXAMPLES = ROOT / "bpf_progs"
SHAPES_SOURCE = Path(__file__).with_name("shapes.bpf.c")
MILLION = 1_000_000
TURN_MS = 10
SETTLE_SECONDS = 5
UPDATES_PER_MS = 10
SHAPES = re.findall(r'SEC\("xdp"\)\s+int\s+(\w+)', SHAPES_SOURCE.read_text())

# A flow's number goes into the source address. No example verifies a checksum.
FLOW_AT = 26
TCP4 = packets.tcp(bytes(10), dst="203.0.113.1")
UDP4 = packets.udp(bytes(22), dst="203.0.113.1")
TCP6 = packets.tcp(src="2001:db8::7", dst="2001:db8::1")
UDP6 = packets.udp(bytes(12), src="2001:db8::7", dst="2001:db8::1")

# A pcap port cannot change its frames. So each holds two, and this root says which one is seen.
SHIFTING_ROOT = """
__u32 skipped;
SEC("xdp") int shifting(struct xdp_md *ctx)
{
    /* Never true, but an engine cannot take the variable for a setting. */
    if (ctx->rx_queue_index > 0)
        skipped = 0;
    bpf_xdp_adjust_head(ctx, skipped);
    bpf_tail_call(ctx, &chain, 1);
    return XDP_TX;
}
"""


def source_of(flow):
    return (flow * 0x9E3779B1 & 0xFFFFFFFF).to_bytes(4, "big")


def frames_of(flows, *kinds, repeats=1):
    order = list(range(flows)) * repeats
    random.Random(1).shuffle(order)
    parts = [(frame[:FLOW_AT], frame[FLOW_AT + 4 :]) for frame in kinds]
    return [source_of(flow).join(parts[flow % len(parts)]) for flow in order]


def write_capture(frames):
    path = SCRATCH / "frames.pcap"
    records = (struct.pack("<QII", 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(pcap.classic([]) + b"".join(records))
    return path


@functools.cache
def map_file(name):
    """The example's own, with tables as large as the benchmark suite's."""
    maps = json.loads((EXAMPLES / f"{name}.json").read_text())
    if name == "balancer":
        keys = [entry["key"] for entry in maps["services"]]
        keys.append({"address": "2001:db8::1", "port": 53, "protocol": packets.UDP})
        maps["services"] = [{"key": key, "value": {"count": 64}} for key in keys]
        maps["backends"] = [{"key": n, "value": f"::ffff:10.0.1.{n + 1}"} for n in range(64)]
    else:
        silent = [source_of(2**31 + n) for n in range(100)]
        maps["denied_v4"] = [{"key": str(ip_address(each)), "value": 1} for each in silent]
        prefixes = [f"2001:db8:{each[:2].hex()}:{each[2:].hex()}::/64" for each in silent]
        maps["denied_v6"] = [{"key": prefix, "value": 1} for prefix in prefixes]
    (SCRATCH / f"{name}.json").write_text(json.dumps(maps))
    return SCRATCH / f"{name}.json"


def example(name, program=None, obj=None):
    """The arguments that run it."""
    return [obj or bpf_prog(name), "--prog", program or name, "--maps", map_file(name)]


def gateway_with(sessions):
    obj = compile_bpf(EXAMPLES / "gateway.c", flags=[f"-DMAX_SESSIONS={sessions}"])
    return example("gateway", obj=obj)


def empty_program():
    return compile_bpf('SEC("xdp") int empty(void *ctx) { return XDP_TX; }')


def print_speed(title, ours, theirs, target):
    """The two are lists of nanoseconds a packet, from the same rounds."""
    ratio = statistics.median(other / one for one, other in zip(ours, theirs, strict=True))
    times = f"{statistics.median(ours):.1f} against {statistics.median(theirs):.1f} ns"
    print(f"{title}: {times}, {ratio:.2f}x{verdict(ratio, target)}", flush=True)


class Fwd:
    """A forwarder with default options. Its worker has the second CPU, and all else the first."""

    ROUNDS = 75

    def __init__(self, stack, command, capture, count, arguments):
        options = eal(f"net_pcap0,rx_pcap={capture},infinite_rx=1")
        options[options.index("--lcores") + 1] = f"0@{CPUS[0]},1@{CPUS[1]}"
        arguments = [*options, *arguments, "--total-num-mbufs", count + 4096]
        forwarder = stack.enter_context(Forwarder(*arguments, binary=command))
        self.process, self.client = forwarder.process, stack.enter_context(Client(forwarder))
        self.updates = None

    def is_ready(self):
        counters = self.client.call("stats")["counters"]
        assert counters["xdp_drop"] == counters["xdp_pass"] == counters["xdp_aborted"] == 0
        programs = self.client.call("prog.list")["programs"]
        return all(each["engine"] == "llvm" for each in programs if each["loaded"])

    def update(self):
        start = time.perf_counter()
        for tick in range(TURN_MS):
            time.sleep(max(0, start + tick / 1000 - time.perf_counter()))
            self.client.send(b"".join(next(self.updates) for _ in range(UPDATES_PER_MS)))
            for _ in range(UPDATES_PER_MS):
                assert self.client.stream.readline() == b'{"result":{}}\n'

    def measure(self):
        # Another side has had the caches.
        time.sleep(TURN_MS / 1000 / 5)
        return packet_rate(
            self.client, self.update if self.updates else lambda: time.sleep(TURN_MS / 1000)
        )


class Bench:
    """For more frames than a pcap port can hold: a bench without end, whose progress is read."""

    ROUNDS = 9

    def __init__(self, stack, command, capture, count, arguments):
        self.terminal, theirs = os.openpty()
        stack.callback(os.close, self.terminal)
        words = [command, "bench", *arguments, capture, "--packets", str(2**62)]
        self.process = stack.enter_context(subprocess.Popen(words, stderr=theirs))
        stack.callback(self.process.kill)
        os.close(theirs)
        self.count = count

    def next_progress(self):
        termios.tcflush(self.terminal, termios.TCIFLUSH)
        text = b""
        while not (found := re.search(rb"ran: (\d+) packets", text)):
            text += os.read(self.terminal, 4096)
        return int(found[1]), time.perf_counter()

    def is_ready(self):
        return self.next_progress()[0] > 2 * self.count

    def measure(self):
        os.sched_setaffinity(self.process.pid, CPUS[1:2])
        (before, start), (after, end) = self.next_progress(), self.next_progress()
        return (after - before) / (end - start)


@contextlib.contextmanager
def started(kind, frames, arguments, empty=None, **more):
    """Both builds, each also with an empty program, and `more` of ours. All are paused."""
    capture = write_capture(frames)
    empty = empty or [empty_program()]
    plans = {
        "ours": (BINARY, arguments),
        "theirs": (OTHER, arguments),
        "ours, empty": (BINARY, empty),
        "theirs, empty": (OTHER, empty),
        **{name: (BINARY, each) for name, each in more.items()},
    }
    with contextlib.ExitStack() as stack:
        sides = {
            name: kind(stack, command, capture, len(frames), each)
            for name, (command, each) in plans.items()
        }
        for side in sides.values():
            wait_until(side.is_ready, "the program to be compiled")
            pause(side.process)
        # Ours may compile again for its traffic, and needs a CPU for that.
        with contextlib.ExitStack() as settling:
            for name in ("ours", "theirs", *more):
                settling.enter_context(running(sides[name].process))
            time.sleep(SETTLE_SECONDS)
        os.sched_setaffinity(0, CPUS[:1])
        stack.callback(os.sched_setaffinity, 0, CPUS)
        yield sides


def net_times(sides, rounds=None):
    rates = take_turns(sides, rounds or sides["ours"].ROUNDS)

    def net(name):
        empty = rates["theirs, empty" if name == "theirs" else "ours, empty"]
        return [1e9 / one - 1e9 / other for one, other in zip(rates[name], empty, strict=True)]

    return {name: net(name) for name in sides if not name.endswith("empty")}


def compare(title, kind, frames, arguments, target, **options):
    with started(kind, frames, arguments, **options) as sides:
        times = net_times(sides)
    print_speed(title, times["ours"], times["theirs"], target)
    return times


def cache():
    for name in ("balancer", "gateway"):
        compare(f"{name}, 1,024 flows", Fwd, frames_of(1024, TCP4), example(name), target=2)


def mix():
    frames = frames_of(1024, TCP4, UDP4, TCP6, UDP6, repeats=16)
    for name in ("balancer", "gateway"):
        compare(f"{name}, an even mix", Fwd, frames, example(name), target=1)


def flood():
    title = "gateway, a flood of 4,096 sessions"
    compare(title, Fwd, frames_of(16384, TCP4), gateway_with(4096), target=2)


def shift():
    """The seconds are the clock's, of which each forwarder gets a fifth."""
    (SCRATCH / "shifting.c").write_text((EXAMPLES / "gateway.c").read_text() + SHIFTING_ROOT)
    obj = compile_bpf(SCRATCH / "shifting.c")
    frames = [a + b for a, b in zip(frames_of(1024, TCP4), frames_of(1024, UDP6), strict=True)]
    arguments, skipped = example("gateway", "shifting", obj), len(TCP4)
    steady = [*arguments, "--set", f"skipped={skipped}"]
    with started(Fwd, frames, arguments, [obj, "--prog", "shifting"], steady=steady) as sides:
        for side in sides.values():
            with running(side.process):
                side.client.call("global.set", name="skipped", value=skipped)
        start = time.monotonic()
        for second in (0, 3, 10):
            while time.monotonic() < start + second:
                take_turns(sides, 1)
            times = net_times(sides, 15)
            title = f"gateway, {second} s after a shift from IPv4 TCP to IPv6 UDP"
            print_speed(title, times["ours"], times["theirs"], target=1)
    print_speed("  and against our own without the shift", times["ours"], times["steady"], 0.9)


def updates_of(side, name, changed_byte):
    """Requests without end, which write the map's entries in turn, each with one bit changed."""
    with running(side.process):
        entries = side.client.call("map.dump", map=name)["maps"][name]
    requests = []
    for bit in (1, 0):
        for entry in entries:
            entry["value"][changed_byte] = f"0x0{bit}"
            requests.append(line("map.update", map=name, key=entry["key"], value=entry["value"]))
    return itertools.cycle(requests)


def updates():
    with started(Fwd, frames_of(1024, TCP4), example("gateway")) as sides:
        # The bytes are in a session's outbound count, and require_syn. No verdict depends on them.
        for name, changed_byte in (("sessions", 48), ("settings", 11)):
            for side in (sides["ours"], sides["theirs"]):
                side.updates = updates_of(side, name, changed_byte)
            times = net_times(sides)
            title = f"gateway, 10,000 updates a second to its {name}"
            print_speed(title, times["ours"], times["theirs"], target=1)


def million():
    frames, root = frames_of(MILLION, TCP4), example("gateway", "root")
    compare("balancer, a million flows", Bench, frames, example("balancer"), 1.5)
    times = compare("gateway, a million flows", Bench, frames, example("gateway"), 1.5, root=root)
    print_speed("  and behind its root, against ours alone", times["root"], times["ours"], 0.9)


def million_on_rte():
    rte = ["--engine", "rte"]
    title, frames = "gateway, a million flows, on rte", frames_of(MILLION, TCP4)
    compare(title, Bench, frames, [*example("gateway"), *rte], 1.5, empty=[empty_program(), *rte])


def large_flood():
    """A flow has been evicted by the time that it comes round again."""
    frames = frames_of(MILLION * 5 // 4, TCP4)
    compare("gateway, a flood of a million sessions", Bench, frames, gateway_with(MILLION), 2)


def shapes(engine):
    frames, option = frames_of(MILLION, TCP4), ["--engine", engine]
    obj = compile_bpf(SHAPES_SOURCE)
    for name in SHAPES:
        title, empty = f"{name}, a million flows, on {engine}", [empty_program(), *option]
        compare(title, Bench, frames, [obj, "--prog", name, *option], 1.5, empty=empty)


def from_suite(experiment, way, reference, target, *options):
    words = [BINARY, "bench", "--json", "--only", experiment, "--engine", "llvm", *options]
    report = json.loads(subprocess.check_output(words))
    rows = {(row["job"], row["way"]): row for row in report["experiments"][0]["results"]}
    for job in [job for job, each in rows if each == reference]:
        ours, other = ([rows[job, each]["ns_per_packet"]] for each in (way, reference))
        print_speed(f"{job}, {way} against {reference}", ours, other, target)


def ceiling():
    for name in ("balancer", "firewall", "gateway"):
        from_suite("programs", "bytecode", "hand-tuned C", 0.67, "--job", f"{name}, 1,024")


def workers():
    from_suite("workers", "two workers", "two processes", 0.9)


ROWS = {
    "cache": cache,
    "ceiling": ceiling,
    "million": million,
    "million-rte": million_on_rte,
    "shapes": functools.partial(shapes, "llvm"),
    "shapes-rte": functools.partial(shapes, "rte"),
    "flood": flood,
    "large-flood": large_flood,
    "mix": mix,
    "shift": shift,
    "updates": updates,
    "workers": workers,
}

if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(ROWS):
    sys.exit(f"{__doc__}\nRows: {', '.join(ROWS)}")
OTHER = sys.argv[1]
CPUS = sorted(os.sched_getaffinity(0))
if len(CPUS) < 2:
    skip("it needs two CPUs")
with tempfile.TemporaryDirectory() as directory:
    SCRATCH = Path(directory)
    for row_name in sys.argv[2:] or ROWS:
        ROWS[row_name]()
