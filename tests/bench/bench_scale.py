# SPDX-License-Identifier: BSD-3-Clause
"""CPU time and peak memory for a large input, and for one ten times as large.

The cost of the smallest input is taken off both, so work that grows in line with its input has
ratios near 10. Arguments choose the cases whose names contain them.
"""

import functools
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from interleave import skip

from harness import large, machine, pcap
from harness.bpf import bpf_prog, compile_bpf
from harness.control import Client, idle, line
from harness.paths import BINARY

RUNS = int(os.environ.get("RUNS", "2"))
TOO_STEEP = 20
# Below these a ratio would be one of noise.
LEAST_SECONDS = 0.01
LEAST_MB = 2  # a huge page

CASES = {}


def case(name, size, **arguments):
    """Registers a function that prepares an input of a size, and returns how to measure it."""

    def register(prepare):
        CASES[name] = size, functools.partial(prepare, **arguments)
        return prepare

    return register


def run(*args):
    """A child of this process would inherit its peak memory, so GNU time stands between."""
    command = [shutil.which("time"), "-f", "%M", "-o", "peak", BINARY, *args]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, int(Path("peak").read_text()) / 1024


def command(*args):
    return lambda: run(*args, "--engine", "rte")


def write_maps(**lists):
    Path("maps.json").write_text(json.dumps(lists))
    return "--maps", "maps.json"


def replay_one(obj, *options):
    return command("replay", obj, pcap.write(Path("in.pcap"), [bytes(64)]), *options)


def long_program(size, shape):
    return command("check", compile_bpf(large.instructions(max(size, 20), shape)))


for shape in large.PIECES:
    case(f"object: instructions, {shape}", 100_000, shape=shape)(long_program)


@case("object: maps, filled and dumped", 2000)
def many_maps(size):
    maps = write_maps(**{f"map{n}": [{"key": 1, "value": n}] for n in range(size)})
    return replay_one(compile_bpf(large.maps(size)), *maps, "--dump-maps", os.devnull)


@case("object: programs, in a program array", 1000)
def many_programs(size):
    maps = write_maps(jumps=[{"key": n, "value": f"prog{n}"} for n in range(size)])
    return command("check", compile_bpf(large.programs(size)), *maps)


@case("object: types and variables, set and dumped", 2000)
def many_variables(size):
    values = {f"var{n}": {"a": n} for n in reversed(range(size))}
    maps = write_maps(**{".bss": [{"value": values}]})
    return replay_one(compile_bpf(large.variables(size)), *maps, "--dump-maps", os.devnull)


@case("object: data sections, dumped", 2000)
def many_sections(size):
    return replay_one(compile_bpf(large.variables(size, True)), "--dump-maps", os.devnull)


@case("map file: inner maps, dumped", 5000)
def inner_maps(size):
    maps = write_maps(
        outer=[{"key": n, "value": f"inner{n}"} for n in range(size)],
        **{f"inner{n}": [{"key": 1, "value": n}] for n in range(size)},
    )
    obj = compile_bpf(large.declare_outer("outer", size) + large.PASS)
    return replay_one(obj, *maps, "--dump-maps", os.devnull)


def address(number):
    return f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"


def table(kind, size):
    """An object with the map `table`, and its entries for the numbers below `size`."""
    if kind == "LPM_TRIE":
        source = large.declare("table", kind, size, "struct { __u32 bits; __u32 addr; }", flags=1)
        rows = (f'{{"key": "{address(n)}/32", "value": 1}}' for n in range(size))
    elif kind in ("QUEUE", "STACK", "BLOOM_FILTER"):
        source = large.declare("table", kind, size, key=None)
        rows = (f'{{"value": {n}}}' for n in range(size))
    else:
        source = large.declare("table", kind, size, value="__u32")
        rows = (f'{{"key": {n}, "value": 1}}' for n in range(size))
    return compile_bpf(source + large.PASS), rows


def write_table(rows):
    Path("maps.json").write_text('{"table": [' + ",\n".join(rows) + "]}")
    return "--maps", "maps.json"


def typed_entries(size, kind):
    obj, rows = table(kind, size)
    return replay_one(obj, *write_table(rows), "--dump-maps", os.devnull)


def dumped_entries(size, kind):
    obj, rows = table(kind, size)
    replay_one(obj, *write_table(rows), "--dump-maps", "dump.json")()
    return command("check", obj, "--maps", "dump.json")


for kind in (
    *("ARRAY", "PERCPU_ARRAY", "HASH", "PERCPU_HASH", "LRU_HASH", "LRU_PERCPU_HASH", "LPM_TRIE"),
    *("QUEUE", "STACK", "BLOOM_FILTER", "DEVMAP", "DEVMAP_HASH"),
):
    case(f"map file: {kind.lower()}, typed and dumped", 100_000, kind=kind)(typed_entries)
    case(f"map file: {kind.lower()}, raw", 100_000, kind=kind)(dumped_entries)


# It counts each flow, and changes each frame.
COUNTER = (
    large.declare("flows", "HASH", 1_000_000)
    + """
SEC("xdp") int count(struct xdp_md *ctx)
{
    __u32 *words = (void *)(long)ctx->data;
    __u64 one = 1;
    if ((long)(words + 2) > ctx->data_end)
        return XDP_DROP;
    bpf_map_update_elem(&flows, words, &one, BPF_ANY);
    words[1] = 1;
    return XDP_TX;
}"""
)


def write_capture(size):
    return pcap.write(Path("in.pcap"), [struct.pack("I60x", n) for n in range(size)])


@case("capture: replay with --trace and --out", 100_000)
def replay(size):
    outputs = ("--trace", "trace", "--out", "out")
    return command("replay", bpf_prog("macswap"), write_capture(size), *outputs)


if not machine.why_no_kernel():

    @case("capture: compare, a flow for each packet", 50_000)
    def compare(size):
        return command("compare", compile_bpf(COUNTER), write_capture(size), "--speed", "off")


def serve(size, requests):
    """What the forwarder spends on the requests, with its memory at their end."""

    def cpu_seconds(pid):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9

    with idle(table("HASH", 2 * size)[0]) as forwarder, Client(forwarder) as client:
        before = cpu_seconds(forwarder.process.pid)
        for request in requests:
            request(client)
        return cpu_seconds(forwarder.process.pid) - before, forwarder.resident_kb() / 1024


@case("control: single updates", 50_000)
def updates(size):
    lines = [line("map.update", map="table", key=n, value=1) for n in range(size)]
    return lambda: serve(size, [lambda client: client.pipeline(lines)])


@case("control: entries, in loads of 100", 30_000)
def loads(size):
    def load(first, client):
        entries = [{"key": n, "value": 1} for n in range(first, min(first + 100, size))]
        client.call("map.load", map_file=json.dumps({"table": entries}).encode())

    return lambda: serve(size, (functools.partial(load, n) for n in range(0, size, 100)))


def cost(prepare, size):
    measure = prepare(size)
    seconds, megabytes = zip(*(measure() for _ in range(RUNS)), strict=True)
    return min(seconds), min(megabytes)


def main():
    steep = []
    print(f"{'':46}{'size':>8}{'s':>7}{'10x':>7}{'ratio':>7}{'MB':>7}{'10x':>7}{'ratio':>7}")
    for name, (size, prepare) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        costs = [cost(prepare, each) for each in (1, size, 10 * size)]
        text = f"{name:46}{size:8}"
        for (base, small, big), least, digits in zip(
            zip(*costs, strict=True), (LEAST_SECONDS, LEAST_MB), (2, 0), strict=True
        ):
            ratio = max(big - base, least) / max(small - base, least)
            text += f"{small:7.{digits}f}{big:7.{digits}f}{ratio:7.1f}"
            steep += [name] if ratio > TOO_STEEP else []
        print(text, flush=True)
    print(f"ratios above {TOO_STEEP}: {'; '.join(dict.fromkeys(steep)) or 'none'}")


if shutil.which("time") is None:
    skip("it needs GNU time")
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    main()
