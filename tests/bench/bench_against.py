# SPDX-License-Identifier: BSD-3-Clause
"""This build against another, such as the last release, on the example programs.

Usage: bench_against.py OTHER_COMMAND [ROW...]

The builds take turns, and each time is net of an empty program on the same frames. Only what
release 0.1 has is asked of the other command. The rows `ceiling` and `workers` do not use it.
"""

import contextlib
import functools
import itertools
import json
import os
import random
import statistics
import struct
import subprocess
import sys
import tempfile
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
MILLION = 1_000_000
ROUNDS = 25
TURN_MS = 20
SETTLE_SECONDS = 3
UPDATES_PER_MS = 10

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


def print_speed(title, ours, theirs, target):
    """The two are lists of nanoseconds a packet, from the same rounds."""
    ratio = statistics.median(other / one for one, other in zip(ours, theirs, strict=True))
    times = f"{statistics.median(ours):.1f} against {statistics.median(theirs):.1f} ns"
    print(f"{title}: {times}, {ratio:.2f}x{verdict(ratio, target)}", flush=True)


class Side:
    """A forwarder with default options. Its worker has the second CPU, and all else the first."""

    def __init__(self, stack, command, capture, count, arguments):
        options = eal(f"net_pcap0,rx_pcap={capture},infinite_rx=1")
        options[options.index("--lcores") + 1] = f"0@{CPUS[0]},1@{CPUS[1]}"
        arguments = [*options, *arguments, "--total-num-mbufs", count + 4096]
        forwarder = stack.enter_context(Forwarder(*arguments, binary=command))
        self.process, self.client = forwarder.process, stack.enter_context(Client(forwarder))
        self.updates = None

    def is_compiled(self):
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


@contextlib.contextmanager
def forwarders(frames, arguments, empty=None, **more):
    """Both builds, each also with an empty program, and `more` of ours. All are paused."""
    capture = write_capture(frames)
    empty = empty or [compile_bpf('SEC("xdp") int empty(void *ctx) { return XDP_TX; }')]
    plans = {
        "ours": (BINARY, arguments),
        "theirs": (OTHER, arguments),
        "ours, empty": (BINARY, empty),
        "theirs, empty": (OTHER, empty),
        **{name: (BINARY, each) for name, each in more.items()},
    }
    with contextlib.ExitStack() as stack:
        sides = {
            name: Side(stack, command, capture, len(frames), each)
            for name, (command, each) in plans.items()
        }
        for side in sides.values():
            wait_until(side.is_compiled, "llvm")
        time.sleep(SETTLE_SECONDS)
        for side in sides.values():
            counters = side.client.call("stats")["counters"]
            assert counters["xdp_tx"] > 0.99 * counters["received"], counters
            pause(side.process)
        os.sched_setaffinity(0, CPUS[:1])
        stack.callback(os.sched_setaffinity, 0, CPUS)
        yield sides


def net_times(sides, rounds=ROUNDS):
    rates = take_turns(sides, rounds)

    def net(name):
        empty = rates["theirs, empty" if name == "theirs" else "ours, empty"]
        return [1e9 / one - 1e9 / other for one, other in zip(rates[name], empty, strict=True)]

    return {name: net(name) for name in sides if not name.endswith("empty")}


def in_fwd(title, frames, arguments, target):
    with forwarders(frames, arguments) as sides:
        times = net_times(sides)
    print_speed(f"{title}, in fwd", times["ours"], times["theirs"], target)


def cache():
    for name in ("balancer", "gateway"):
        in_fwd(f"{name}, 1,024 flows", frames_of(1024, TCP4), example(name), target=2)


def mix():
    frames = frames_of(1024, TCP4, UDP4, TCP6, UDP6, repeats=16)
    for name in ("balancer", "gateway"):
        in_fwd(f"{name}, an even mix", frames, example(name), target=1)


def flood():
    title = "gateway, a flood of 4,096 sessions"
    in_fwd(title, frames_of(16384, TCP4), gateway_with(4096), target=2)


def shift():
    """The seconds are the clock's, of which each forwarder gets a fifth."""
    (SCRATCH / "shifting.c").write_text((EXAMPLES / "gateway.c").read_text() + SHIFTING_ROOT)
    obj = compile_bpf(SCRATCH / "shifting.c")
    frames = [a + b for a, b in zip(frames_of(1024, TCP4), frames_of(1024, UDP6), strict=True)]
    arguments, skipped = example("gateway", "shifting", obj), len(TCP4)
    steady = [*arguments, "--set", f"skipped={skipped}"]
    with forwarders(frames, arguments, [obj, "--prog", "shifting"], steady=steady) as sides:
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
    with forwarders(frames_of(1024, TCP4), example("gateway")) as sides:
        # The bytes are in a session's outbound count, and require_syn. No verdict depends on them.
        for name, changed_byte in (("sessions", 48), ("settings", 11)):
            for side in (sides["ours"], sides["theirs"]):
                side.updates = updates_of(side, name, changed_byte)
            times = net_times(sides)
            title = f"gateway, 10,000 updates a second to its {name}, in fwd"
            print_speed(title, times["ours"], times["theirs"], target=1)


def bench(command, *arguments):
    words = [command, "bench", "--json", *map(str, arguments)]
    return json.loads(subprocess.check_output(words))


def in_bench(frames, runs):
    """For more frames than a pcap port can hold. Whole runs take turns, there and back."""
    capture = write_capture(frames)
    times = {name: [] for name in runs}
    empty = {
        command: bench(command, bpf_prog("drop"), capture)["ns_per_packet"]
        for command in (BINARY, OTHER)
    }
    for name in [*runs, *reversed(runs)]:
        command, arguments = runs[name]
        report = bench(command, *arguments, capture)
        assert report["verdicts"]["XDP_TX"] == report["received"], report
        times[name].append(report["ns_per_packet"] - empty[command])
    return times


def both_in_bench(title, frames, arguments, target):
    times = in_bench(frames, {"ours": (BINARY, arguments), "theirs": (OTHER, arguments)})
    print_speed(title, times["ours"], times["theirs"], target)


def million():
    alone = example("gateway")
    runs = {
        "theirs": (OTHER, alone),
        "ours": (BINARY, alone),
        "root": (BINARY, example("gateway", "root")),
    }
    times = in_bench(frames_of(MILLION, TCP4), runs)
    print_speed("gateway, a million flows", times["ours"], times["theirs"], target=1.5)
    print_speed("  and behind its root, against ours alone", times["root"], times["ours"], 0.9)


def million_on_rte():
    arguments = [*example("gateway"), "--engine", "rte"]
    both_in_bench("gateway, a million flows, on rte", frames_of(MILLION, TCP4), arguments, 1.5)


def large_flood():
    """A flow has been evicted by the time that it comes round again."""
    frames = frames_of(MILLION * 5 // 4, TCP4)
    both_in_bench("gateway, a flood of a million sessions", frames, gateway_with(MILLION), 2)


def from_suite(experiment, way, reference, target, *options):
    report = bench(BINARY, "--only", experiment, "--engine", "llvm", *options)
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
