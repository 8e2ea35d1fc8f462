# SPDX-License-Identifier: BSD-3-Clause
"""Replacing programs, and keeping maps across replacements and restarts."""

import json
import os
import resource
import signal

import pytest

from harness.control import Client, entries, idle, line, loaded, operated, variables
from harness.machine import is_sanitized

PROG = ("--prog", "operated")
MAPS = {
    "table": [{"key": 0, "value": 0}],
    "rules": [{"key": "192.0.2.1", "value": {"port": 53}}],
    "ports": [{"key": 0, "value": 1}],
    "jumps": [{"key": 0, "value": "check"}],
    "tenants": [{"key": 0, "value": "first", "max_entries": 1}],
}
THROUGH_CPUMAP = MAPS | {
    "jumps": [],
    "cpus": [{"key": 0, "value": {"qsize": 2048, "prog": "on_cpu"}}],
}


def contents(forwarder, *options):
    """All maps, without the raw bytes, in which ids differ between objects."""
    dump = forwarder.ctl("map", "dump", "--json", *options).json
    return {name: [entry.get("formatted", entry) for entry in dump[name]] for name in dump}


def load(forwarder, obj, *options, **more):
    return forwarder.ctl("prog", "load", obj, *PROG, "--json", *options, **more)


@pytest.fixture
def forwarder():
    with idle(operated(), *PROG, maps=MAPS, ports=2) as running:
        yield running
        running.stop()


@pytest.mark.parametrize(
    ("maps", "swaps", "updates"),
    [(MAPS, 1000, 1000), (THROUGH_CPUMAP, 100, 10)],
    ids=["a thousand swaps and a million updates", "through a cpumap"],
)
def test_no_packet_or_count_is_lost_under_full_load(tmp_path, maps, swaps, updates):
    versions = [operated(VERSION=2).read_bytes(), operated().read_bytes()]
    requests = [
        [line("map.update", map="table", key=key + 1, value=key + odd) for key in range(updates)]
        for odd in range(2)
    ]
    final = tmp_path / "final.json"
    options = (*PROG, "--dump-maps", final)
    with loaded(operated(), *options, maps=maps) as busy, Client(busy) as client:
        for swap in range(swaps):
            client.call("prog.load", object_file=versions[swap % 2], prog="operated")
            client.pipeline(requests[swap % 2])
            if swap < 2:
                client.let_packets_pass()
            if swap == swaps // 10:
                settled_kb = busy.resident_kb()
        growth_kb = busy.resident_kb() - settled_kb
        report = busy.stop()

    received = report["received"]
    assert sum(report["delivered"].values()) == received
    dump = json.loads(final.read_text())
    counts = variables(dump[".bss"])
    assert (counts["packets"], counts["checked"], counts["mixed"]) == (received, received, 0)
    by_version = entries(dump["by_version"])
    assert by_version.keys() == {1, 2}
    assert sum(by_version.values()) == received
    assert entries(dump["first"]) == {0: received}
    assert entries(dump["table"]) == {0: received} | {key + 1: key + 1 for key in range(updates)}
    assert growth_kb < 8192 or is_sanitized()


def test_a_running_counter_is_dumped_as_of_one_moment():
    with loaded(operated(), *PROG, maps=MAPS) as busy, Client(busy) as client:
        client.let_packets_pass()
        counts = []
        for _ in range(200):
            (entry,) = client.call("map.dump", map=".bss")["maps"][".bss"]
            counts.append(variables([entry])["packets"])
            raw = bytes(int(byte, 16) for byte in entry["value"])
            assert counts[-1].to_bytes(8, "little") in raw
        assert counts == sorted(counts)
        busy.stop()


def test_maps_carry_over_by_name(forwarder):
    forwarder.ctl("global", "set", "verdict", 1)
    forwarder.ctl("map", "update", "backlog", 4)
    forwarder.ctl("map", "update", "first", 0, 9)
    before = contents(forwarder)
    result = load(forwarder, operated(VERSION=2)).json
    assert (result["created"], result["reset"], result["dropped"]) == (["added"], [], [])
    assert {"table", "jumps", "first", ".bss", ".data"} <= set(result["carried"])
    assert contents(forwarder) == before | {"added": []}

    assert load(forwarder, operated()).json["dropped"] == ["added"]
    assert contents(forwarder) == before


def test_a_changed_shape_needs_a_reset(forwarder):
    narrower = operated(TABLE_KEY="__u16")
    message = "map 'table' cannot be carried over: its key size has changed from 4 to 2"
    assert message in load(forwarder, narrower, status=1).stderr
    assert "did you mean 'table'?" in load(forwarder, narrower, "--reset", "tabel", status=2).stderr
    assert load(forwarder, narrower, "--reset", "table").json["reset"] == ["table"]
    after = contents(forwarder)
    assert (after["table"], len(after["rules"])) == ([], 1)

    assert load(forwarder, operated(), "--reset-all").json["carried"] == []
    assert contents(forwarder)["rules"] == []


def test_globals_carry_over_only_as_they_lie(compile_bpf):
    def program(declarations):
        return compile_bpf(f'{declarations} SEC("xdp") int p(void *ctx) {{ return XDP_DROP; }}')

    with idle(program("int a, b;")) as running:
        refusal = running.ctl("prog", "load", program("int b, a;"), status=1)
        assert "its variable 'a' is new, gone, moved or resized" in refusal.stderr
        unrelated = running.ctl("prog", "load", program("int c, d;"), "--json")
        assert unrelated.json["created"] == [".bss"]


def test_slots_that_the_source_fills_follow_the_new_source(compile_bpf):
    def program(slots):
        return compile_bpf(f"""
        SEC("xdp") int a(void *ctx) {{ return XDP_DROP; }}
        SEC("xdp") int b(void *ctx) {{ return XDP_PASS; }}
        struct {{
            __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
            __uint(max_entries, 4);
            __uint(key_size, 4);
            __array(values, int(void *));
        }} jumps SEC(".maps") = {{.values = {{{slots}}}}};""")

    with idle(program("a, a, a"), "--prog", "a") as running:
        running.ctl("map", "update", "jumps", 1, "b")
        running.ctl("prog", "load", program("b, a"), "--prog", "a")
        assert entries(running.ctl("map", "dump", "--json").json["jumps"]) == {0: "b", 1: "b"}


def test_a_failed_load_changes_nothing(forwarder, compile_bpf, tmp_path):
    unsafe = compile_bpf("""
    struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, 4096);
        __type(key, __u32);
        __type(value, __u64);
    } table SEC(".maps");
    SEC("xdp") int operated(struct xdp_md *ctx) { return ((int *)ctx)[100]; }""")
    change, stray, garbage = (tmp_path / name for name in ("change", "stray", "garbage"))
    change.write_text(json.dumps({"table": [{"key": 5, "value": 5}]}))
    stray.write_text(
        json.dumps({"table": [{"key": 5, "value": 5}], "ports": [{"key": 1, "value": 9}]})
    )
    garbage.write_bytes(operated().read_bytes()[:999])
    second = operated(VERSION=2)

    before = contents(forwarder), forwarder.ctl("prog", "list").stdout
    for status, message, *args in [
        (1, "prog.c", unsafe, "--maps", change),
        (1, "holds the program 'check'", operated(CHECK="renamed"), "--maps", change),
        (2, "garbage", garbage),
        (2, "no port has ifindex 9", second, "--maps", stray, "--set", "verdict=1"),
        (2, "did you mean 'constant'?", second, "--maps", change, "--set", "konstant=1"),
        (2, "out of range", second, "--set", "packets=1", "--set", "verdict=-1"),
    ]:
        assert message in load(forwarder, *args, status=status).stderr
        assert (contents(forwarder), forwarder.ctl("prog", "list").stdout) == before

    load(forwarder, second, "--maps", change, "--set", "constant=6", "--set", "verdict=1")
    assert forwarder.ctl("map", "lookup", "table", 5).stdout == "key: 5  value: 5\n"
    shown = forwarder.ctl("global", "get", "--json").json["globals"]
    assert (shown["constant"], shown["verdict"]) == (6, 1)


def test_the_engine_stays_unless_another_is_named(bpf_prog):
    with idle(bpf_prog("pass"), "--engine", "rte-interp") as running:
        for options, engine in [((), "rte-interp"), (("--engine", "rte"), "rte")]:
            running.ctl("prog", "load", bpf_prog("drop"), *options)
            assert running.ctl("prog", "list", "--json").json["programs"][0]["engine"] == engine


def test_ports_can_run_different_versions(forwarder):
    before = contents(forwarder)
    assert load(forwarder, operated(VERSION=2), "--port", 1).json["ports"] == ["net_null1"]
    assert contents(forwarder, "--port", 0) == before
    assert contents(forwarder, "--port", 1) == before | {"added": []}
    forwarder.ctl("map", "update", "added", 0, -3)
    forwarder.ctl("map", "update", "table", 1, 1)
    assert "name a port" in forwarder.ctl("map", "update", "jumps", 1, "check", status=2).stderr
    forwarder.ctl("map", "update", "jumps", 1, "check", "--port", 0)

    forwarder.ctl("prog", "unload", "--port", 1)
    assert [entry["key"] for entry in contents(forwarder)["table"]] == [0, 1]
    load(forwarder, operated(), "--port", 1)
    assert "different maps of that name" in load(forwarder, operated(), status=1).stderr


def test_ports_can_run_unrelated_programs(bpf_prog):
    with loaded(bpf_prog("macswap"), ports=2) as busy, Client(busy) as client:
        busy.ctl("prog", "load", bpf_prog("drop"), "--port", "net_null1")
        client.let_packets_pass()
        first, second = (port["verdicts"] for port in busy.ctl("stats", "--json").json["ports"])
        assert first["xdp_drop"] == 0 < second["xdp_drop"]
        busy.ctl("prog", "unload")
        client.let_packets_pass()
        assert "no port has a program" in busy.ctl("map", "dump", status=2).stderr
        assert busy.stop()["verdicts"]["xdp_pass"] > 0


def test_state_outlives_a_restart_and_a_new_build(tmp_path):
    state = tmp_path / "state.json"
    with idle(operated(), *PROG, "--state", state, maps=THROUGH_CPUMAP | MAPS) as first:
        first.ctl("map", "update", "backlog", 4)
        first.ctl("map", "update", "seen", 4)
        first.ctl("map", "update", "first", 0, 9)
        first.ctl("global", "set", "packets", 77)
        before = contents(first)
        first.stop(signal.SIGTERM)
    assert os.listdir(tmp_path) == ["state.json"]
    assert ".rodata" not in json.loads(state.read_text())
    with idle(operated(VERSION=2), *PROG, "--state", state) as second:
        assert contents(second) == before | {"added": []}


def test_a_restart_does_not_bring_back_what_the_map_file_had(tmp_path):
    options = (operated(), *PROG, "--state", tmp_path / "state")
    maps = MAPS | {
        "rules": [{"key": key, "value": {"port": key}} for key in range(4)],
        "backlog": [{"value": value} for value in range(3)],
        ".rodata": [{"value": {"constant": 77}}],
    }
    with idle(*options, maps=maps) as first:
        first.ctl("map", "delete", "rules", 0)
        first.ctl("map", "update", "rules", 9, "{}")
        first.ctl("map", "delete", "tenants", 0)
        before = contents(first)
        first.stop()
    with idle(*options, maps=maps) as second:
        assert contents(second) == before


def test_state_is_saved_on_request(tmp_path):
    state, copy = tmp_path / "state.json", tmp_path / "copy.json"
    with idle(operated(), *PROG, "--state", state, maps=MAPS, ports=2) as running:
        assert running.ctl("state", "save", "--json").json == {"files": [str(state)]}
        running.ctl("state", "save", copy)
        saved, copied = (json.loads(path.read_text()) for path in (state, copy))
        assert {name for name in saved if copied[name] != saved[name]} == {"@state", "@clock"}
        load(running, operated(VERSION=2), "--port", 1)
        assert running.ctl("state", "save", "--json").json["files"] == [
            str(state),
            f"{state}.port-net_null1",
        ]
    with idle(operated(), *PROG, "--state", state) as again:
        again.ctl("map", "lookup", "rules", "192.0.2.1")


def test_state_files_stay_with_their_ports(bpf_prog, tmp_path):
    state = tmp_path / "state"
    options = (operated(), *PROG, "--port-object", f"1={bpf_prog('counter')}", "--state", state)
    with idle(*options, maps=MAPS, ports=2) as running:
        running.ctl("state", "save")
        saved = state.read_text()
        running.ctl("prog", "unload", "--port", "net_null0")
        assert running.ctl("state", "save", "--json").json["files"] == [f"{state}.port-net_null1"]
        running.stop()
    assert state.read_text() == saved


def test_a_failed_save_keeps_the_old_state(tmp_path):
    state = tmp_path / "state.json"
    with idle(operated(), *PROG, "--state", state, maps=MAPS) as running:
        running.ctl("state", "save")
        saved = state.read_text()
        running.ctl("map", "update", "table", 1, 1)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        assert f"cannot save the state to {state}" in running.ctl("state", "save", status=3).stderr
        assert "state.json.new" not in os.listdir(tmp_path) and state.read_text() == saved


def test_counts_stay_exact_when_optimised_code_is_replaced(xdpburst, tmp_path):
    if xdpburst("check", operated(), *PROG, "--engine", "llvm", status=None).status == 3:
        pytest.skip("this build has no llvm engine")
    final = tmp_path / "final.json"
    with loaded(operated(), *PROG, "--dump-maps", final, maps=MAPS) as busy, Client(busy) as client:
        load(busy, operated(VERSION=2), "--engine", "llvm")
        client.let_packets_pass()
        load(busy, operated(), "--engine", "auto")
        client.let_packets_pass()
        received = busy.stop()["received"]
    counts = variables(json.loads(final.read_text())[".bss"])
    assert (counts["packets"], counts["checked"], counts["mixed"]) == (received, received, 0)


def test_sockets_and_locked_values_carry_over(compile_bpf):
    obj = compile_bpf("""
    struct {
        __uint(type, BPF_MAP_TYPE_XSKMAP);
        __uint(max_entries, 4);
        __type(key, __u32);
        __type(value, __u32);
    } sockets SEC(".maps");
    struct guarded { struct bpf_spin_lock lock; int count; };
    struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, 4);
        __type(key, __u32);
        __type(value, struct guarded);
    } locked SEC(".maps");
    SEC("xdp") int p(void *ctx) { return bpf_redirect_map(&sockets, 0, XDP_DROP); }""")
    with idle(obj) as running:
        running.ctl("map", "update", "locked", 1, '{"count": 2}')
        running.ctl("map", "update", "sockets", 0, 1)
        before = contents(running)
        assert before["sockets"] == [{"key": 0, "value": 1}]
        running.ctl("prog", "load", obj)
        assert contents(running) == before
        assert '"count":2' in running.ctl("map", "lookup", "locked", 1).stdout
