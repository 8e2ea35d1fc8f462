# SPDX-License-Identifier: BSD-3-Clause
"""What is particular to the engines: look-ahead, the swap of auto, and their generated code."""

import json
import os
import random
import resource
import struct
from pathlib import Path

import pytest

from harness import command, pcap
from harness.control import Client, idle, loaded
from harness.network import wait_until


@pytest.fixture
def _llvm():
    if reason := command.why_no_engine("llvm"):
        pytest.skip(reason)


def mappings(forwarder):
    return Path(f"/proc/{forwarder.process.pid}/maps").read_text().splitlines()


def engine_of(client):
    return client.call("prog.list")["programs"][0]["engine"]


@pytest.mark.parametrize("name", ["rte", "llvm"])
def test_looking_ahead_changes_no_result(xdpburst, compile_bpf, tmp_path, name):
    """The first 192 bursts try each way of looking ahead. A key used by it would evict another."""
    if reason := command.why_no_engine(name):
        pytest.skip(reason)
    rng = random.Random(1)
    frames = [struct.pack("<I", rng.randrange(200_000)).ljust(60, b"\0") for _ in range(8000)]
    pcap.write(tmp_path / "in", frames)
    results = {}
    for engine in ("rte-interp", name):
        trace, dump = tmp_path / f"{engine}.trace", tmp_path / f"{engine}.dump"
        outputs = ("--trace", trace, "--dump-maps", dump)
        xdpburst("replay", compile_bpf("far.c"), tmp_path / "in", "--engine", engine, *outputs)
        results[engine] = hash((trace.read_bytes(), dump.read_bytes()))
    assert results[name] == results["rte-interp"]
    assert {line["action"] for line in command.json_lines(trace)} == {"XDP_TX", "XDP_DROP"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "rte-interp",
            {"small": (False, False), "flows": (False, False), "weights": (True, False)},
        ),
        ("rte", {"small": (False, False), "flows": (False, True), "weights": (True, True)}),
        ("llvm", {"small": (True, False), "flows": (True, True), "weights": (True, True)}),
    ],
)
def test_check_tells_what_is_inlined_and_prefetched(xdpburst, compile_bpf, name, expected):
    if reason := command.why_no_engine(name):
        pytest.skip(reason)
    options = ("--engine", name, "--show-code", "--json")
    (program,) = xdpburst("check", compile_bpf("far.c"), *options).json["programs"]
    found = {row["map"]: (row["inlined"], row["prefetched"]) for row in program["lookups"]}
    assert found == expected


def test_check_shows_the_code(xdpburst, bpf_prog, engine):
    text = xdpburst("check", bpf_prog("drop"), "--engine", engine, "--show-code").stdout
    lines = [line.split(":")[-1].strip() for line in text.split("code of drop:")[1].splitlines()]
    assert ("retq" if engine == "llvm" else "w0 = 1") in lines


def test_the_regions_of_a_program_and_its_slice_are_linked(xdpburst, compile_bpf):
    if reason := command.why_no_engine("rte"):
        pytest.skip(reason)
    text = xdpburst("check", compile_bpf("far.c"), "--engine", "rte", "--show-code").stdout
    program, its_slice = text.split("the slice:")
    assert "; these regions are linked" in program
    assert "; these regions are linked" in its_slice


@pytest.mark.usefixtures("_llvm")
def test_auto_swaps_to_llvm_under_load_and_loses_nothing(bpf_prog, tmp_path):
    dump = tmp_path / "dump"
    options = ("--engine", "auto", "--dump-maps", dump)
    with loaded(bpf_prog("counter"), *options) as busy, Client(busy) as client:
        wait_until(lambda: engine_of(client) == "llvm", "the swap")
        client.let_packets_pass()
        report = busy.stop()
    cpus = json.loads(dump.read_text())["totals"][0]["formatted"]["values"]
    assert sum(cpu["value"]["packets"] for cpu in cpus) == report["received"]
    assert sum(report["delivered"].values()) == report["received"]


def test_no_code_is_writable_and_llvm_stays_outside(bpf_prog, engine):
    with idle(bpf_prog("macswap"), "--engine", engine) as forwarder:
        lines = mappings(forwarder)
        forwarder.stop()
    assert [line for line in lines if line.split()[1].startswith("rwx")] == []
    assert not any("libLLVM" in line for line in lines)


@pytest.mark.parametrize("name", ["rte", "llvm"])
def test_perf_is_told_the_code_s_name_on_request(bpf_prog, name, monkeypatch):
    if reason := command.why_no_engine(name):
        pytest.skip(reason)
    monkeypatch.setitem(os.environ, "XDPBURST_PERF_MAP", "1")
    with idle(bpf_prog("macswap"), "--engine", name) as forwarder:
        path = Path(f"/tmp/perf-{forwarder.process.pid}.map")
        start, size, symbol = path.read_text().split()
        path.unlink()
        executable = [line.split()[0].split("-") for line in mappings(forwarder) if " r-x" in line]
        forwarder.stop()
    assert symbol == f"xdp:macswap:{name}"
    start, end = int(start, 16), int(start, 16) + int(size, 16)
    assert any(int(low, 16) <= start < end <= int(high, 16) for low, high in executable)


def test_a_scaled_index_can_also_be_the_stored_value(replay, compile_bpf, engine):
    """LLVM 19 crashes on this unless it is kept from folding the index into the address."""
    source = """
    __u64 table[32];
    SEC("xdp") int store(struct xdp_md *ctx) {
        __u64 *word = (void *)(long)ctx->data;
        if ((void *)(word + 1) > (void *)(long)ctx->data_end)
            return XDP_ABORTED;
        __u64 offset = (*word >> 32) * 20 >> 29 & 248;
        asm volatile("" : "+r"(offset));
        *(__u64 *)((char *)table + offset) = offset;
        return *(volatile __u64 *)&table[10] == 80 ? XDP_PASS : XDP_DROP;
    }"""
    frames = [struct.pack("<Q", word).ljust(60, b"\0") for word in (0, 1 << 63)]
    result = replay(compile_bpf(source), frames, "--engine", engine)
    assert result.actions == ["XDP_DROP", "XDP_PASS"]


@pytest.mark.usefixtures("_llvm")
@pytest.mark.parametrize(("calls", "engine"), [(10, "llvm"), (120, "rte")])
def test_llvm_leaves_to_rte_only_what_calls_expand_very_far(xdpburst, compile_bpf, calls, engine):
    obj = compile_bpf(f"""
    static __noinline __u64 step(__u64 sum)
    {{
        asm volatile(".rept 3000\\n%0 *= 3\\n.endr" : "+r"(sum));
        return sum;
    }}
    SEC("xdp") int top(struct xdp_md *ctx)
    {{
        __u64 sum = ctx->rx_queue_index;
        {"sum = step(sum);" * calls}
        return sum & 3;
    }}""")
    result = xdpburst("check", obj, "--engine", "llvm", "--json")
    assert json.loads(result.stdout)["programs"][0]["engine"] == engine
    assert ("runs without the llvm engine: it is too large" in result.stderr) == (engine == "rte")


def test_a_huge_call_tree_is_refused_before_it_is_expanded(xdpburst, compile_bpf):
    source = "static __noinline int f7(volatile int *count) { return ++*count; }\n"
    for depth in range(6, 0, -1):
        calls = f"f{depth + 1}(count);" * 30
        source += (
            f"static __noinline int f{depth}(volatile int *count) {{ {calls} return *count; }}\n"
        )
    source += (
        'SEC("xdp") int top(struct xdp_md *ctx) { volatile int count = 0; return f1(&count); }'
    )

    def limit_work():
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    result = xdpburst("check", compile_bpf(source), status=1, preexec_fn=limit_work)
    assert "more than 2000000 instructions" in result.stderr


def test_regions_take_no_mappings_of_their_own(compile_bpf):
    """A process may have only some 65,000, and a large program has more regions than that."""
    loop = "for (volatile int i = 0; i < 2; i++) {}"
    obj = compile_bpf(f'SEC("xdp") int loops(struct xdp_md *ctx) {{ {loop * 40} return 1; }}')
    with idle(obj) as forwarder:
        anonymous = [line for line in mappings(forwarder) if len(line.split()) == 5]
        forwarder.stop()
    assert len([line for line in anonymous if " r-x" in line]) == 1


@pytest.mark.parametrize("outer", ["ARRAY_OF_MAPS", "HASH_OF_MAPS"])
def test_an_inner_map_s_value_is_the_program_s_own_memory(replay, compile_bpf, outer):
    source = f"""
    struct inner {{
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(max_entries, 2);
        __type(key, __u32);
        __type(value, __u64);
    }} inner SEC(".maps");
    struct {{
        __uint(type, BPF_MAP_TYPE_{outer});
        __uint(max_entries, 2);
        __type(key, __u32);
        __array(values, struct inner);
    }} outer SEC(".maps") = {{.values = {{[0] = &inner}}}};
    SEC("xdp") int print(struct xdp_md *ctx) {{
        __u32 zero = 0;
        void *map = bpf_map_lookup_elem(&outer, &zero);
        char *text = map ? bpf_map_lookup_elem(map, &zero) : 0;
        if (!text)
            return XDP_ABORTED;
        text[0] = text[1] = 'a';
        return BPF_SNPRINTF(0, 0, "%s", text);
    }}"""
    assert replay(compile_bpf(source), [bytes(60)]).actions == ["XDP_TX"]


def test_a_timer_that_is_never_used_does_no_harm(replay, compile_bpf):
    source = """
    struct timed { __u64 count; struct bpf_timer timer; };
    struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(max_entries, 1);
        __type(key, __u32);
        __type(value, struct timed);
    } timers SEC(".maps");
    SEC("xdp") int count(struct xdp_md *ctx) {
        struct timed *value = bpf_map_lookup_elem(&timers, &(__u32){0});
        return value ? ++value->count : XDP_ABORTED;
    }"""
    assert replay(compile_bpf(source), [bytes(60)] * 2).actions == ["XDP_DROP", "XDP_PASS"]
