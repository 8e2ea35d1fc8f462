# SPDX-License-Identifier: BSD-3-Clause
"""What the operator has set or deleted outlasts a replacement of the program."""

import json

import pytest

from harness.bpf import compile_bpf
from harness.control import entries, filled, gate, globals_of, idle


def test_the_firewall_stays_closed(bpf_prog):
    with idle(bpf_prog("firewall"), "--set", "default_action=DENY") as running:
        for options in [(), ("--reset-all",)]:
            result = running.ctl("prog", "load", bpf_prog("firewall"), *options, "--json").json
            assert (result["set"], result["set_unused"]) == (["default_action"], [])
            assert globals_of(running)["default_action"] == "DENY"
        running.ctl("prog", "load", bpf_prog("firewall"), "--reset", ".rodata")
        assert globals_of(running)["default_action"] == "ALLOW"


@pytest.mark.parametrize("how", ["--set", "--maps", "dump", "load --set", "load --maps"])
def test_values_carry_over_by_name_and_the_rest_follow_the_object(tmp_path, how):
    old = gate("enum { OPEN, SHUT } mode = OPEN", "int limit = 1", "int other = 1")
    new = gate("long other = 2", "enum { SHUT, OPEN } mode = OPEN", "long limit = 2")
    raw = [f"0x{byte:02x}" for word in (1, 300, 1) for byte in word.to_bytes(4, "little")]
    maps = tmp_path / "maps.json"
    value = raw if how == "dump" else {"mode": 1, "limit": 300}
    maps.write_text(json.dumps({".rodata": [{"value": value}]}, indent=1))
    given = ("--set", "mode=1", "--set", "limit=300") if "--set" in how else ("--maps", maps)
    with idle(old, *(() if "load" in how else given)) as running:
        if "load" in how:
            running.ctl("prog", "load", old, *given)
        running.ctl("prog", "load", new)
        assert globals_of(running) == {"mode": "SHUT", "limit": 300, "other": 2}


def test_a_value_that_equals_the_default_is_still_the_operators():
    with idle(gate("int mode = 1"), "--set", "mode=1") as running:
        running.ctl("prog", "load", gate("int mode = 2"))
        assert globals_of(running) == {"mode": 1}


@pytest.mark.parametrize(
    ("cure", "limit"), [(("--set", "limit=9"), 9), (("--reset", ".rodata"), 2)]
)
def test_a_value_that_no_longer_fits_refuses_the_swap(cure, limit):
    with idle(gate("int limit = 1"), "--set", "limit=300") as running:
        said = running.ctl("prog", "load", gate("__u8 limit = 2"), status=1).stderr
        assert all(word in said for word in ("'limit'", "out of range", "--set", "--reset .rodata"))
        assert globals_of(running) == {"limit": 300}
        running.ctl("prog", "load", gate("__u8 limit = 2"), *cure)
        assert globals_of(running) == {"limit": limit}


def test_values_wait_through_other_objects_and_an_unload(bpf_prog):
    with idle(gate("int mode = 1"), "--set", "mode=7") as running:
        assert running.ctl("prog", "load", bpf_prog("drop"), "--json").json["set_unused"] == [
            "mode"
        ]
        running.ctl("prog", "unload")
        running.ctl("prog", "load", gate("int mode = 1"))
        assert globals_of(running) == {"mode": 7}


def test_a_variable_that_becomes_a_constant_keeps_its_value():
    with idle(compile_bpf('int mode; SEC("xdp") int p(void *c) { return mode; }')) as running:
        running.ctl("global", "set", "mode", 7)
        running.ctl("prog", "load", gate("int mode = 1"))
        assert globals_of(running) == {"mode": 7}


def test_ports_that_disagree_need_a_value():
    obj = gate("int mode = 1")
    with idle(obj, "--set", "mode=2", ports=2) as running:
        running.ctl("prog", "load", obj, "--port", 1, "--set", "mode=3")
        assert "different values" in running.ctl("prog", "load", obj, status=1).stderr
        running.ctl("prog", "load", obj, "--set", "mode=2")
        assert globals_of(running) == {"mode": 2}


def test_deleted_slots_stay_empty():
    with idle(filled(), "--prog", "entry") as running:
        running.ctl("map", "delete", "stages", 0)
        running.ctl("map", "delete", "zones", 1)
        running.ctl("map", "update", "zones", 7, "west")
        for _ in range(2):
            running.ctl("prog", "load", filled(), "--prog", "entry")
        dump = running.ctl("map", "dump", "--json").json
    assert (entries(dump["stages"]), entries(dump["zones"])) == (
        {1: "deny"},
        {0: "east", 7: "west"},
    )
