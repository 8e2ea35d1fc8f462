# SPDX-License-Identifier: BSD-3-Clause
"""A forwarder that starts without a program."""

import json

import pytest

from harness import pcap
from harness.bpf import compile_bpf
from harness.control import Client, gate, globals_of, idle, loaded
from harness.large import declare
from harness.state import DROP, ENDINGS, dumped, end, files_in, listed, table_object

TO_SOCKET = (
    declare("sockets", "XSKMAP", 4, value="__u32")
    + 'SEC("xdp") int p(void *ctx) { return bpf_redirect_map(&sockets, 0, XDP_DROP); }'
)


@pytest.fixture
def state(tmp_path):
    """A state whose table holds one entry."""
    path = tmp_path / "saved" / "state"
    path.parent.mkdir()
    with idle(table_object(), "--state", path) as forwarder:
        forwarder.ctl("map", "update", "table", 1, 10)
        end(forwarder)
    return path


def test_every_packet_passes_until_a_program_is_loaded(tmp_path):
    dump = tmp_path / "dump.json"
    with loaded("--dump-maps", dump, ports=2) as forwarder, Client(forwarder) as client:
        client.let_packets_pass()
        counters = client.call("stats")["counters"]
        assert counters["xdp_pass"] > 0 and counters["xdp_drop"] == 0
        forwarder.ctl("prog", "load", table_object())
        client.wait_for(lambda stats: stats["counters"]["xdp_drop"] > 0, "drops")
        forwarder.stop()
    assert json.loads(dump.read_text()) == {"table": []}


@pytest.mark.parametrize(
    "option", [("--maps", "a.json"), ("--set", "a=1"), ("--map-size", "a=1"), ("--with", "a.o")]
)
def test_options_for_an_object_need_one(xdpburst, option):
    said = xdpburst("fwd", "--iface", "no-such-0", *option, status=2).stderr
    assert f"{option[0]} needs an object file" in said


def test_the_state_is_left_alone_without_a_program(state):
    before = files_in(state.parent)
    with idle("--state", state) as forwarder:
        end(forwarder)
    assert files_in(state.parent) == before


@ENDINGS
def test_the_first_object_gets_the_state(state, tmp_path, how):
    maps = tmp_path / "maps.json"
    maps.write_text(json.dumps({"table": listed({2: 20})}))
    with idle("--state", state) as forwarder:
        forwarder.ctl("prog", "load", table_object(), "--prog", "absent", status=2)
        forwarder.ctl("prog", "load", table_object(), "--dry-run")
        forwarder.ctl("prog", "load", table_object(), "--maps", maps)
        assert dumped(forwarder) == {"table": {1: 10, 2: 20}}
        forwarder.ctl("map", "update", "table", 3, 30)
        end(forwarder, how)
    with idle("--state", state) as forwarder:
        forwarder.ctl("prog", "load", table_object())
        assert dumped(forwarder) == {"table": {1: 10, 2: 20, 3: 30}}
        end(forwarder)


def test_reset_all_starts_afresh_and_keeps_the_file(state):
    before = state.read_bytes()
    with idle("--state", state) as forwarder:
        forwarder.ctl("prog", "load", table_object(), "--reset-all")
        assert dumped(forwarder) == {"table": {}}
        end(forwarder)
    assert state.with_name("state.kept-1").read_bytes() == before


@ENDINGS
def test_the_first_load_resets_only_the_maps_that_it_names(tmp_path, how):
    tables = declare("kept", "HASH", 4) + declare("emptied", "HASH", 4)
    obj, path = compile_bpf(f"const volatile int low = 1; {tables} {DROP}"), tmp_path / "state"
    maps = tmp_path / "maps.json"
    maps.write_text(json.dumps({"emptied": listed({2: 20})}))
    with idle(obj, "--state", path, "--set", "low=5", "--maps", maps) as forwarder:
        forwarder.ctl("map", "update", "kept", 1, 10)
        forwarder.ctl("map", "update", "emptied", 1, 10)
        forwarder.ctl("map", "delete", "emptied", 2)
        end(forwarder, how)
    for resets in (["--reset", "emptied", "--reset", ".rodata"], []):
        with idle("--state", path) as forwarder:
            forwarder.ctl("prog", "load", obj, "--maps", maps, *resets)
            assert dumped(forwarder) == {"kept": {1: 10}, "emptied": {2: 20}}
            assert globals_of(forwarder) == {"low": 1}
            end(forwarder, how)


def test_the_first_load_restores_values_and_takes_new_ones(tmp_path):
    obj, path = gate("int low = 1", "int high = 2"), tmp_path / "state"
    with idle(obj, "--state", path, "--set", "low=5") as forwarder:
        end(forwarder)
    with idle("--state", path) as forwarder:
        answer = forwarder.ctl("prog", "load", obj, "--set", "high=9", "--json").json
        assert answer["restored"] == str(path)
        assert globals_of(forwarder) == {"low": 5, "high": 9}
        end(forwarder)


@pytest.mark.root
@pytest.mark.netns
def test_the_way_into_linux_gets_no_program(lab):
    with idle("--pass", "linux", namespace=lab.namespace()) as forwarder:
        answer = forwarder.ctl("prog", "load", table_object(), "--json").json
        assert len(forwarder.ctl("port", "list", "--json").json["ports"]) == 2
        assert answer["ports"] == ["net_null0"]
        forwarder.stop()


@pytest.mark.parametrize("first", [[], [table_object]], ids=["none", "another"])
def test_a_later_object_finds_sockets(first):
    with loaded(*(make() for make in first)) as forwarder, Client(forwarder) as client:
        forwarder.ctl("prog", "load", compile_bpf(TO_SOCKET))
        forwarder.ctl("map", "update", "sockets", 0, 1)
        # More than the ring holds, so something reads it.
        client.wait_for(lambda stats: stats["counters"]["to_xsk"] > 10000, "frames")
        assert [ring["xsk"] for ring in client.call("stats")["rings"]] == [1]
        forwarder.stop()


def test_the_first_load_gets_its_saved_sockets_and_their_file(tmp_path):
    obj, path, out = compile_bpf(TO_SOCKET), tmp_path / "state", tmp_path / "xsk.pcap"
    with idle(obj, "--state", path, maps={"sockets": listed({0: 1})}) as forwarder:
        end(forwarder)
    with (
        loaded("--state", path, "--xsk-out", out, "--burst", 1) as forwarder,
        Client(forwarder) as client,
    ):
        forwarder.ctl("prog", "load", obj)
        client.wait_for(lambda stats: stats["counters"]["to_xsk"] > 0, "frames")
        client.call("prog.unload")
        report = forwarder.stop()
    assert len(pcap.read_frames(out)) == report["delivered"]["to_xsk"]


def test_a_cpu_without_a_worker_is_refused_with_its_cure(tmp_path):
    obj = compile_bpf(declare("cpus", "CPUMAP", 2, value="__u32") + DROP)
    maps = tmp_path / "maps.json"
    maps.write_text(json.dumps({"cpus": listed({0: 64, 1: 64})}))
    with idle() as forwarder:
        said = forwarder.ctl("prog", "load", obj, "--maps", maps, status=2).stderr
        assert "no worker runs as CPU" in said and "--nb-cores" in said
        assert forwarder.ctl("prog", "list", "--json").json["programs"] == []
        forwarder.stop()
