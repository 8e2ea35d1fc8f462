# SPDX-License-Identifier: BSD-3-Clause
"""A swap keeps the entries of a resized map, and frees the maps that it leaves behind."""

import json
import signal

import pytest

from harness.bpf import compile_bpf
from harness.control import Client, entries, globals_of, idle, loaded
from harness.machine import is_sanitized
from harness.state import DROP, dumped, end, listed, table_object

ENTRIES = {0: 10, 1: 11, 7: 17}
MEGABYTE = 1024


def load(forwarder, obj, *options, **more):
    return forwarder.ctl("prog", "load", obj, "--json", *options, **more)


def lists_object(value_size):
    return compile_bpf(f"""
    struct {{
        __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
        __uint(max_entries, 1);
        __type(key, __u32);
        __array(values, struct {{
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(max_entries, 1);
            __type(key, __u32);
            __uint(value_size, {value_size});
        }});
    }} lists SEC(".maps");
    SEC("xdp") int fill(void *ctx)
    {{
        __u32 key = 0;
        void *list = bpf_map_lookup_elem(&lists, &key);
        char *value = list ? bpf_map_lookup_elem(list, &key) : 0;

        for (int i = 0; value && i < {value_size}; i += 4096)
            value[i] = 1;
        return XDP_DROP;
    }}
    """)


@pytest.mark.parametrize("kind", ["HASH", "LRU_HASH", "ARRAY"])
@pytest.mark.parametrize("size", [8, 4096], ids=["smaller", "larger"])
def test_entries_are_kept(kind, size):
    with idle(table_object(kind=kind), maps={"table": listed(ENTRIES)}) as running:
        answer = load(running, table_object(kind=kind, entries=size)).json
        assert answer["carried"] == answer["resized"] == ["table"]
        assert dumped(running)["table"] == ENTRIES
        running.stop()


@pytest.mark.parametrize(("kind", "size"), [("HASH", 2), ("ARRAY", 7)])
def test_entries_that_do_not_fit_refuse_the_swap(kind, size):
    with idle(table_object(kind=kind), maps={"table": listed(ENTRIES)}) as running:
        refusal = load(running, table_object(kind=kind, entries=size), status=1)
        assert f"its entries do not fit its max_entries of {size}" in refusal.stderr
        assert dumped(running)["table"] == ENTRIES
        running.stop()


WRITER = """
#include "map.h"
MAP(counts, KIND, 4096, __u32, __u64, 0);
MAP(window, HASH, 100, __u32, __u64, 0);
struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, 100);
    __type(value, __u64);
} recent SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_CPUMAP);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, struct bpf_cpumap_val);
} cpus SEC(".maps");
__u64 packets, wrong, running;

/* Each map must hold just what the packets before have left in it. */
static __always_inline int write_maps(void)
{
    __u64 number = packets, zero = 0, oldest = 0, *count;
    __u32 key = number % 4096, newest = number, gone = number - 100;

    if (!running)
        return XDP_DROP;
    bpf_map_update_elem(&counts, &key, &zero, BPF_NOEXIST);
    count = bpf_map_lookup_elem(&counts, &key);
    wrong += !count || (*count)++ != number / 4096;
    if (number >= 100) {
        wrong += bpf_map_delete_elem(&window, &gone) != 0;
        wrong += bpf_map_pop_elem(&recent, &oldest) != 0 || oldest != number - 100;
    }
    wrong += bpf_map_update_elem(&window, &newest, &number, BPF_NOEXIST) != 0;
    wrong += bpf_map_push_elem(&recent, &number, 0) != 0;
    packets++;
    return XDP_DROP;
}

SEC("xdp/cpumap") int second(void *ctx) { return write_maps(); }
SEC("xdp") int first(void *ctx)
{
    __u32 cpu = bpf_get_smp_processor_id();

    return bpf_redirect_map(&cpus, cpu, 0) == XDP_REDIRECT ? XDP_REDIRECT : write_maps();
}
"""


@pytest.mark.parametrize(("kind", "queued"), [("HASH", False), ("ARRAY", False), ("HASH", True)])
def test_no_write_is_lost_under_traffic(kind, queued):
    obj = compile_bpf(WRITER.replace("KIND", kind))
    with loaded(obj) as running, Client(running) as client:
        if queued:
            (cpu,) = (worker["cpu"] for worker in client.call("stats")["workers"])
            client.call("map.update", map="cpus", key=cpu, value={"qsize": 512, "prog": "second"})
        running.ctl("global", "set", "running", 1)
        for more in (900, 0, 500, 1):
            client.let_packets_pass()
            sizes = {"counts": 4096 + more, "window": 100 + more, "recent": 100 + more}
            options = [f"--map-size={name}={size}" for name, size in sizes.items()]
            assert load(running, obj, *options).json["resized"] != []
        client.let_packets_pass()
        running.ctl("global", "set", "running", 0)
        client.let_packets_pass()
        seen, dump = globals_of(running), running.ctl("map", "dump", "--json").json
        assert seen["wrong"] == 0
        assert sum(entries(dump["counts"]).values()) == seen["packets"] > 4096
        assert len(dump["window"]) == len(dump["recent"]) == 100
        assert bool(client.call("stats")["counters"]["cpumap_dequeued"]) == queued
        running.stop()


def test_a_resized_map_outlasts_a_kill(tmp_path):
    state = ("--state", tmp_path / "state")
    larger = table_object(entries=4096)
    with idle(table_object(), *state) as running:
        running.ctl("map", "update", "table", 1, 11)
        load(running, larger)
        running.ctl("map", "update", "table", 2, 12)
        end(running, signal.SIGKILL)
    with idle(larger, *state) as running:
        assert dumped(running)["table"] == {1: 11, 2: 12}
        running.stop()


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer keeps freed memory")
def test_replaced_inner_maps_are_freed(tmp_path):
    rules = tmp_path / "rules.json"
    with loaded(lists_object(4 << 20)) as running, Client(running) as client:
        resident = []
        for turn in range(40):
            rules.write_text(json.dumps({"lists": listed({0: f"l{turn}"}), f"l{turn}": []}))
            running.ctl("map", "load", rules)
            client.let_packets_pass()
            resident.append(running.resident_kb())
        assert [m["name"] for m in client.call("map.list")["maps"]] == ["lists", "l39"]
        assert resident[-1] - resident[1] < 8 * MEGABYTE

        load(running, table_object())
        client.let_packets_pass()
        assert running.resident_kb() < resident[-1] - 3 * MEGABYTE
        running.stop()


def test_the_name_of_a_freed_inner_map_can_be_used_again(tmp_path):
    obj, rules, state = lists_object(4), tmp_path / "rules.json", ("--state", tmp_path / "state")
    with idle(obj, *state) as running:
        for given in (listed({0: 1}), []):
            rules.write_text(json.dumps({"lists": listed({0: "list"}), "list": given}))
            running.ctl("map", "load", rules)
            before = running.ctl("map", "dump", "--json").json
            assert len(before["list"]) == len(given)
            if given:
                running.ctl("map", "delete", "lists", 0)
        end(running, signal.SIGKILL)
    with idle(obj, *state) as running:
        assert running.ctl("map", "dump", "--json").json["list"] == []
        running.stop()


def test_what_the_operator_has_sized_keeps_its_size():
    obj = table_object(kind="LRU_HASH", entries=4)
    flows = {key: key for key in range(100)}
    with idle(obj, "--map-size", "table=4096", maps={"table": listed(flows)}) as running:
        for _ in range(2):
            assert load(running, obj).json["resized"] == []
        assert load(running, obj, "--map-size", "table=8192").json["resized"] == ["table"]
        assert dumped(running)["table"] == flows
        running.stop()


def test_a_resized_map_of_maps_is_reported():
    obj = lists_object(4)
    with idle(obj) as running:
        assert load(running, obj, "--map-size", "lists=5", "--dry-run").json["resized"] == ["lists"]
        running.stop()


def test_flags_and_inner_shapes_carry_over():
    for obj, *options in (
        (table_object(), "--map-flags", "table=no_prealloc"),
        (lists_object(4), "--inner-map", "lists=hash,4,8,16"),
    ):
        with idle(obj, *options) as running:
            for _ in range(2):
                assert len(load(running, obj).json["carried"]) == 1
            running.stop()


def test_a_queue_that_ports_share_is_restored_once(tmp_path):
    obj = compile_bpf(f"""
    struct {{
        __uint(type, BPF_MAP_TYPE_QUEUE);
        __uint(max_entries, 8);
        __type(value, __u32);
    }} backlog SEC(".maps");
    {DROP}""")
    line = (obj, "--port-object", f"1={obj}", "--share-map", "backlog", "--state", tmp_path / "s")
    for turn, how in enumerate([signal.SIGTERM, signal.SIGKILL, signal.SIGTERM, signal.SIGTERM]):
        with idle(*line, ports=2) as running:
            running.ctl("map", "update", "backlog", turn)
            queued = running.ctl("map", "dump", "backlog", "--json").json["backlog"]
            assert [entry["formatted"]["value"] for entry in queued] == list(range(turn + 1))
            end(running, how)
