# SPDX-License-Identifier: BSD-3-Clause
"""A forwarder always starts from its own state, and destroys nothing that it cannot use."""

import json
import shutil
import signal

import pytest

from harness import large
from harness.bpf import compile_bpf
from harness.control import Client, entries, filled, gate, globals_of, idle, line, operated
from harness.forwarder import Forwarder, eal, environment
from harness.state import DROP, ENDINGS, dumped, end, files_in, listed, table_object

PROG = ("--prog", "operated")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def on_ports(*names):
    return eal(*(f"net_null{name},no-rx=1" for name in names))


@ENDINGS
def test_constants_are_in_the_state(state, how):
    old, new = (
        gate("int a = 1", "int b = 1", "int c = 1"),
        gate("int c = 2", "int b = 2", "int a = 2"),
    )
    with idle(old, "--state", state, "--set", "a=7") as first:
        first.ctl("prog", "load", old, "--set", "b=8")
        end(first, how)
    with idle(new, "--state", state) as second:
        assert globals_of(second) == {"a": 7, "b": 8, "c": 2}


def test_the_latest_choice_of_a_value_wins(state):
    obj = gate("int mode = 1")

    def start(*options, in_file=None, live=None):
        maps = None if in_file is None else {".rodata": [{"value": in_file}]}
        with idle(obj, "--state", state, *options, maps=maps) as running:
            mode = globals_of(running)["mode"]
            if live is not None:
                running.ctl("prog", "load", obj, "--set", f"mode={live}")
            end(running)
        return mode

    assert start(in_file={"mode": 2}) == 2
    assert start(in_file={}) == 1
    assert start(in_file={"mode": 2}, live=3) == 2
    assert start(in_file={"mode": 2}) == 3
    assert start(in_file={"mode": 4}) == 4
    assert start("--set", "mode=5", in_file={"mode": 9}, live=6) == 5
    assert [start("--set", "mode=5") for _ in range(2)] == [6, 6]
    assert start("--set", "mode=7") == 7
    assert start(in_file={}) == 7


def test_a_constant_that_no_longer_fits_is_named_and_stays(state):
    with idle(gate("int limit = 1"), "--state", state, "--set", "limit=300") as first:
        end(first)
    with idle(gate("__u8 limit = 2"), "--state", state) as second:
        assert "'limit' was set to 300, which is not restored" in second.stderr
        end(second)
    with idle(gate("int limit = 1"), "--state", state) as third:
        assert globals_of(third) == {"limit": 300}


@ENDINGS
def test_a_restart_after_a_swap_to_other_maps(state, how):
    first_object, other = table_object("rules"), table_object("flows")
    maps = {"rules": listed({1: 1, 2: 2})}
    with idle(first_object, "--state", state, maps=maps) as running:
        running.ctl("map", "update", "rules", 3, 3)
        running.ctl("map", "delete", "rules", 1)
        running.ctl("prog", "load", other)
        running.ctl("map", "update", "flows", 4, 4)
        end(running, how)
    for start in range(2):
        with idle(first_object, "--state", state, maps=maps) as running:
            assert "map 'flows'" in running.stderr
            assert start > 0 or f"'prog load' had put program 'p' of {other}" in running.stderr
            assert dumped(running) == {"rules": {2: 2, 3: 3}}
            end(running)
    with idle(other, "--state", state) as running:
        assert dumped(running) == {"flows": {4: 4}}


@pytest.mark.parametrize("change", [{"value": "__u32"}, {"key": "__u64"}, {"kind": "PERCPU_HASH"}])
def test_a_map_of_another_shape_comes_back_with_its_object(state, change):
    with idle(table_object(), "--state", state) as running:
        running.ctl("map", "update", "table", 1, 11)
        end(running)
    with idle(table_object(**change), "--state", state) as running:
        assert "map 'table': 1 of 1 saved values are not restored" in running.stderr
        assert dumped(running) == {"table": {}}
        end(running)
    with idle(table_object(), "--state", state) as running:
        assert dumped(running) == {"table": {1: 11}}


@pytest.mark.parametrize("kind", ["HASH", "LRU_HASH", "ARRAY"])
def test_a_smaller_map_takes_what_fits(state, kind):
    maps = {"table": listed({key: key + 1 for key in range(8)})}
    with idle(table_object(kind=kind), "--state", state, maps=maps) as running:
        end(running)
    saved = state.read_bytes()
    for start in range(2):
        with idle(table_object(kind=kind, entries=5), "--state", state) as running:
            assert ("3 of 8 saved values" in running.stderr) == (start == 0)
            assert len(dumped(running)["table"]) == 5
            end(running)
    assert files_in(state.parent)["state.kept-1"] == saved


def test_variables_are_restored_one_by_one(state):
    with idle(compile_bpf("int a, b, c;" + DROP), "--state", state) as running:
        running.ctl("map", "update", ".bss", '{"a": 1, "b": 2, "c": 300}')
        end(running)
    with idle(compile_bpf("__u8 c; long d, a;" + DROP), "--state", state) as running:
        assert "map '.bss': 2 of 3 saved values" in running.stderr
        assert globals_of(running) == {"a": 1, "c": 0, "d": 0}


@ENDINGS
def test_padding_in_globals_is_kept(state, how):
    obj = compile_bpf("__u8 lone; struct { __u8 a : 3; __u32 b; } pairs[2];" + DROP)
    with idle(obj, "--state", state) as running:
        size = running.ctl("map", "list", "--json").json["maps"][0]["value_size"]
        running.ctl("map", "update", ".bss", "hex:" + bytes(range(200, 200 + size)).hex())
        before = running.ctl("map", "dump", "--json").json
        end(running, how)
    with idle(obj, "--state", state) as running:
        assert running.ctl("map", "dump", "--json").json == before


@ENDINGS
def test_deleted_slots_stay_empty_and_the_rest_follow_the_source(state, how):
    options = ("--prog", "entry", "--state", state)
    with idle(filled(), *options) as running:
        running.ctl("map", "delete", "stages", 0)
        running.ctl("map", "delete", "zones", 1)
        running.ctl("map", "update", "zones", 7, "west")
        end(running, how)
    for obj, stages in [
        (filled(), {1: "deny"}),
        (filled("deny, allow, deny"), {1: "allow", 2: "deny"}),
    ]:
        with idle(obj, *options) as running:
            maps = dumped(running)
            assert (maps["stages"], maps["zones"]) == (stages, {0: "east", 7: "west"})
            assert "warning" not in running.stderr
            end(running, how)


def test_a_saved_slot_whose_program_is_now_refused_is_left_out(xdpburst, state):
    def staged(body):
        return compile_bpf(
            large.declare("stages", "PROG_ARRAY", 4, value="__u32")
            + 'SEC("xdp") int entry(void *ctx) { bpf_tail_call(ctx, &stages, 0); return XDP_DROP; }'
            + 'SEC("xdp") int sound(void *ctx) { return XDP_PASS; }'
            + f'SEC("xdp") int edited(struct xdp_md *ctx) {{ {body} return XDP_PASS; }}'
        )

    options = ("--prog", "entry", "--state", state)
    with idle(staged(""), *options) as running:
        running.ctl("map", "update", "stages", 0, "edited")
        running.ctl("map", "update", "stages", 1, "sound")
        end(running)
    saved = state.read_bytes()
    broken = staged("ctx->ingress_ifindex = 1;")
    maps = state.with_name("maps.json")
    maps.write_text(json.dumps({"stages": listed({0: "edited"})}))
    asked_for = (*on_ports(0), broken, *options, "--maps", maps)
    xdpburst("fwd", *asked_for, status=1, env=environment(state.parent))
    with idle(broken, *options) as running:
        assert "map 'stages': the entry with key 0 is not restored" in running.stderr
        assert dumped(running) == {"stages": {1: "sound"}}
        end(running)
    assert state.with_name("state.kept-1").read_bytes() == saved


def test_fewer_cpus_lose_no_entry(state):
    source = large.declare("flows", "LRU_HASH", 1000, flags="BPF_F_NO_COMMON_LRU")
    obj = compile_bpf(source + large.declare("counts", "PERCPU_ARRAY", 1) + DROP)
    with idle(
        obj, "--state", state, maps={"counts": [{"key": 0, "values": [{"cpu": 332, "value": 5}]}]}
    ) as running:
        with Client(running) as client:
            client.pipeline([line("map.update", map="flows", key=n, value=n) for n in range(2000)])
        before = dumped(running)
        assert len(before["flows"]) > 1000
        end(running)
    with idle(obj, "--state", state) as running:
        assert dumped(running) == before
        assert "warning" not in running.stderr


def test_values_of_cpus_that_the_object_lacks_are_folded(state):
    obj = table_object(kind="PERCPU_ARRAY")
    with idle(obj, "--state", state) as running:
        end(running)
    saved = json.loads(state.read_text())
    cpus = saved["@state"]["cpus"]
    saved["table"] = [
        {"key": 0, "values": [{"cpu": cpu, "value": cpu + 1} for cpu in range(3 * cpus)]},
        {"key": 1, "values": [{"cpu": cpu, "value": 7} for cpu in range(3 * cpus)]},
    ]
    state.write_text(json.dumps(saved))
    with idle(obj, "--state", state) as running:
        assert "are added to those of the others" in running.stderr
        assert dumped(running)["table"] == {0: sum(range(3 * cpus + 1)), 1: 7 * cpus}
    assert json.loads((state.parent / "state.kept-1").read_text()) == saved


def test_a_cpumap_entry_waits_for_its_cpu(state):
    maps = {"cpus": [{"key": cpu, "value": {"qsize": 64}} for cpu in range(2)]}
    for lcores in 2, 1, 1, 2:
        devices = eal("net_null0,no-rx=1", lcores=lcores)
        with Forwarder(*devices, operated(), *PROG, "--state", state, maps=maps) as running:
            assert ("map 'cpus'" in running.stderr) == (lcores == 1)
            assert list(dumped(running)["cpus"]) == list(range(lcores))
            end(running)


@ENDINGS
def test_devmap_entries_go_by_port_name(state, how):
    def start(*names):
        return Forwarder(*on_ports(*names), operated(), *PROG, "--state", state)

    def targets(running):
        ports = running.ctl("port", "list", "--json").json["ports"]
        names = {port["ifindex"]: port["name"][-1] for port in ports}
        return {key: names[value["ifindex"]] for key, value in dumped(running)["ports"].items()}

    with start("a", "b", "c") as running:
        for key in range(3):
            running.ctl("map", "update", "ports", key, key + 1)
        end(running, how)
    with start("c") as running:
        assert "port net_nulla is absent" in running.stderr
        assert targets(running) == {2: "c"}
        running.ctl("map", "update", "ports", 1, 1)
        running.ctl("map", "delete", "ports", 1)
        end(running, how)
    with start("b", "c", "a") as running:
        assert targets(running) == {0: "a", 2: "c"}


@ENDINGS
def test_socket_entries_are_kept_and_wait_for_their_sockets(state, how):
    obj = table_object(kind="XSKMAP", value="__u32")

    def start(ports, rules):
        return idle(obj, "--state", state, ports=ports, maps={"table": listed(rules)})

    with start(2, {0: 1, 1: 1, 2: 1}) as running:
        running.ctl("map", "delete", "table", 0)
        running.ctl("map", "update", "table", 3, 2)
        end(running, how)
    with start(1, {0: 1, 1: 1, 4: 1}) as running:
        assert dumped(running)["table"] == {1: 1, 4: 1}
        assert "the entry with key 3 is not restored" in running.stderr
        end(running, how)
    with start(2, {0: 1, 1: 1, 4: 1}) as running:
        assert dumped(running)["table"] == {1: 1, 3: 2, 4: 1}


@ENDINGS
def test_files_go_by_port_name(state, how):
    obj = table_object()

    def start(*names):
        own = [f"--port-object={number}={obj}" for number in range(1, len(names))]
        return Forwarder(*on_ports(*names), obj, *own, "--state", state)

    with start("a", "b", "c") as running:
        for number in range(3):
            running.ctl("map", "update", "table", number, 1, "--port", number)
        end(running, how)
    with start("c", "a") as running:
        assert f"{state}.port-net_nullb is not restored" in running.stderr
        end(running, how)
    with start("b", "c", "a") as running:
        assert [list(dumped(running, "--port", n)["table"]) for n in range(3)] == [[1], [2], [0]]


def test_the_file_of_a_swap_on_one_port_is_named_and_kept(state):
    with idle(table_object(), "--state", state, ports=2) as running:
        running.ctl("prog", "load", table_object("other"), "--port", 1)
        running.ctl("map", "update", "other", 5, 5)
        end(running)
    saved = files_in(state.parent)["state.port-net_null1"]
    with idle(table_object(), "--state", state, ports=2) as running:
        assert f"{state}.port-net_null1 is not restored" in running.stderr
        running.ctl("prog", "load", table_object(), "--port", 1)
        running.ctl("prog", "load", table_object())
        end(running)
    assert files_in(state.parent).keys() == {"state", "state.port-net_null1.kept-1"}
    assert saved in files_in(state.parent).values()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: b"",
        lambda text: text[:50],
        lambda text: text[: text.index(b'"@maps"') + 40],
        lambda text: text[: text.rindex(b'{"key"') - 200],
        lambda text: text.replace(b'{"key":["0x03"', b'{"key":[0x03,,'),
        lambda text: bytes(len(text)),
        lambda text: b"\xff\xfe" + text[::-1],
    ],
    ids=["empty", "header", "base", "entries", "one entry", "zeroes", "noise"],
)
def test_a_damaged_file_is_named_and_kept(state, spoil):
    rules = {key: key for key in range(8)}
    with idle(table_object(), "--state", state, maps={"table": listed(rules)}) as running:
        end(running)
    damaged = spoil(state.read_bytes())
    state.write_bytes(damaged)
    for start in range(2):
        with idle(table_object(), "--state", state, maps={"table": listed(rules)}) as running:
            assert (f"kept as {state}.kept-1" in running.stderr) == (start == 0)
            assert dumped(running)["table"] == rules
            end(running)
    assert files_in(state.parent)["state.kept-1"] == damaged


def test_a_second_forwarder_keeps_off(xdpburst, state, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("second")
    with idle(table_object(), "--state", state) as running:
        running.ctl("map", "update", "table", 1, 1)
        (elsewhere / "link").symlink_to(state)
        before = files_in(state.parent)
        for path in state, elsewhere / "link":
            args = ("fwd", *on_ports(0), table_object(), "--state", path)
            assert (
                "in use by another" in xdpburst(*args, env=environment(elsewhere), status=2).stderr
            )
        assert files_in(state.parent) == before


@ENDINGS
@pytest.mark.parametrize(
    "mistake", [("--prog", "none"), ("--set", "none=1"), ("--socket", "/none/x")]
)
def test_a_failed_start_changes_no_file(xdpburst, state, tmp_path_factory, mistake, how):
    with idle(table_object(), "--state", state) as running:
        running.ctl("map", "update", "table", 1, 1)
        end(running, how)
    before = files_in(state.parent)
    args = ("fwd", *on_ports(0), table_object("other"), "--state", state, *mistake)
    xdpburst(*args, env=environment(tmp_path_factory.mktemp("run")), status=2)
    assert files_in(state.parent) == before


def test_a_copy_is_a_state_and_a_map_file(state, tmp_path):
    copy = tmp_path / "copy"
    with idle(operated(), *PROG, "--state", state, "--set", "constant=9") as running:
        running.ctl("map", "update", "table", 1, 1)
        running.ctl("state", "save", copy)
        running.ctl("map", "update", "table", 2, 2)
        end(running, signal.SIGKILL)
    shutil.copy(copy, state)
    with idle(operated(), *PROG, "--state", state) as running:
        assert "state.journal: it does not follow this state file" in running.stderr
        assert (dumped(running)["table"], globals_of(running)["constant"]) == ({1: 1}, 9)
    with idle(operated(), *PROG, "--maps", copy) as running:
        assert dumped(running)["table"] == {1: 1}


def test_files_without_a_header_open_whole(state):
    obj, maps = table_object(), {"table": listed({1: 1, 9: 9})}
    state.write_text(json.dumps({"table": listed({1: 1})}))
    (state.parent / "state.2").write_text(json.dumps({"table": listed({2: 2})}))
    for _ in range(2):
        with idle(obj, f"--port-object=1={obj}", "--state", state, ports=2, maps=maps) as running:
            assert [dumped(running, "--port", n)["table"] for n in range(2)] == [{1: 1}, {2: 2}]
            end(running)
    assert files_in(state.parent).keys() == {"state", "state.port-net_null1"}


@ENDINGS
@pytest.mark.parametrize("kind", ["HASH", "ARRAY", "PERCPU_HASH"])
def test_edits_to_the_map_file_are_merged(state, kind, how):
    def start(rules):
        maps = None if rules is None else {"table": listed(rules)}
        return idle(table_object(kind=kind), "--state", state, maps=maps)

    def values(running):
        typed = [e["formatted"] for e in running.ctl("map", "dump", "--json").json["table"]]
        return {e["key"]: e["value"] if "value" in e else e["values"][0]["value"] for e in typed}

    with start({1: 1, 2: 2, 3: 3, 4: 4, 5: 5}) as running:
        running.ctl(
            "map", *(("update", "table", 1, 0) if kind == "ARRAY" else ("delete", "table", 1))
        )
        running.ctl("map", "update", "table", 2, 22)
        running.ctl("map", "update", "table", 6, 6)
        end(running, how)
    edited = {1: 1, 2: 2, 3: 33, 5: 5, 7: 7}
    with start(edited) as running:
        assert values(running) == {2: 22, 3: 33, 5: 5, 6: 6, 7: 7}
        running.ctl("map", "update", "table", 7, 77)
        end(running, how)
    for rules, expected in [
        (None, {2: 22, 3: 33, 5: 5, 7: 77}),
        (edited, {2: 22, 3: 33, 5: 5, 7: 77}),
        ({}, {}),
    ]:
        with start(rules) as running:
            assert values(running) == expected | {6: 6}
            end(running, how)


def test_edits_reach_every_kind_of_map(state):
    def maps(values, verdict, **more):
        plain = [{"value": value} for value in values]
        return {"backlog": plain, "seen": plain, ".data": [{"value": verdict}], **more}

    first = maps(
        [1, 2, 2],
        {"verdict": 1},
        jumps=listed({0: "check"}),
        ports=listed({0: 1}),
        tenants=listed({0: "old"}),
        old=listed({0: 5}),
    )
    with idle(operated(), *PROG, "--state", state, maps=first) as running:
        running.ctl("map", "update", "backlog", 9)
        end(running)
    second = maps(
        [2, 3], {}, jumps=listed({1: "check"}), tenants=listed({0: "new"}), new=listed({0: 6})
    )
    with idle(operated(), *PROG, "--state", state, maps=second) as running:
        dump = running.ctl("map", "dump", "--json").json
        assert [entry["formatted"]["value"] for entry in dump["backlog"]] == [2, 9, 3]
        assert [running.ctl("map", "lookup", "seen", n, status=None).status for n in (1, 2, 3)] == [
            1,
            0,
            0,
        ]
        assert [entries(dump[name]) for name in ("jumps", "ports", "tenants", "new")] == [
            {1: "check"},
            {},
            {0: "new"},
            {0: 6},
        ]
        assert globals_of(running)["verdict"] == 3


def test_an_addition_without_room_is_named_and_tried_again(state):
    obj, maps = table_object(entries=1), {"table": listed({2: 2})}
    with idle(obj, "--state", state) as running:
        running.ctl("map", "update", "table", 1, 1)
        end(running)
    with idle(obj, "--state", state, maps=maps) as running:
        assert "an entry is left out" in running.stderr
        running.ctl("map", "delete", "table", 1)
        end(running)
    with idle(obj, "--state", state, maps=maps) as running:
        assert dumped(running)["table"] == {2: 2}
