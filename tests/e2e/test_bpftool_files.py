# SPDX-License-Identifier: BSD-3-Clause
"""bpftool prints __be numbers in host order. Its list is not misread when it is wrapped."""

import json
import re

import pytest

from harness import pcap
from harness.control import idle
from map_cases import one, raw, u32

SOURCE = """
#include "map.h"
struct flow { __be32 addr; __be16 port; __u16 zone; };
MAP(allow, HASH, 4, __be32, __u32, 0);
MAP(deny, HASH, 4, __be32, __u32, 0);
MAP(ports, HASH, 4, __be16, __u32, 0);
MAP(flows, HASH, 4, struct flow, __u32, 0);
SEC("xdp") int filter(struct xdp_md *ctx) { return XDP_PASS; }
"""
ADDRESS, PORT = [192, 0, 2, 66], [1, 187]
FLOW = [*ADDRESS, *PORT, 0, 0]
# For each map: a key as bpftool prints it, and its bytes.
KEYS = {
    "deny": (0x420200C0, ADDRESS),
    "ports": (0xBB01, PORT),
    "flows": ({"addr": 0x420200C0, "port": 0xBB01, "zone": 0}, FLOW),
}


def printed(name):
    """The output of `bpftool map dump`, without -j."""
    key = json.dumps(KEYS[name][0], indent=4).replace("\n", "\n" + " " * 8)
    return f'[{{\n        "key": {key},\n        "value": 1\n    }}\n]\n'


@pytest.fixture
def load(xdpburst, compile_bpf, tmp_path):
    """Loads a file. Returns the raw keys by map, or with a status the message."""

    def from_text(content, status=0):
        capture, rules, dump = (tmp_path / name for name in ("empty", "rules.json", "dump"))
        capture.write_bytes(pcap.classic([]))
        rules.write_text(content if isinstance(content, str) else json.dumps(content))
        options = ("--engine", "rte", "--maps", rules, "--dump-maps", dump)
        result = xdpburst("replay", compile_bpf(SOURCE), capture, *options, status=status)
        if status != 0:
            return result.stderr
        maps = json.loads(dump.read_text())
        return {name: [entry["key"] for entry in maps[name]] for name in maps if maps[name]}

    return from_text


def follow(message, name):
    advice = re.search(r" as (\S.*?\[\.\.\.\][]}]+)", message)[1]
    return advice.replace("MAP", name).replace("[...]", printed(name))


def test_the_advice_for_a_list_without_a_name(load):
    message = load(printed("deny"), status=2)
    assert "fit several" in message
    assert load(follow(message, "deny")) == {"deny": [raw(ADDRESS)]}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_pasted_under_a_name(load, name, line_end):
    message = load(f'{{"{name}": {printed(name)}}}'.replace("\n", line_end), status=2)
    assert "byte order" in message
    assert load(follow(message, name)) == {name: [raw(KEYS[name][1])]}


def test_raw_bytes_may_be_wrapped_in_any_way(load):
    entries = [{"key": raw(ADDRESS), "value": u32(1), "formatted": one(0x420200C0, 1)[0]}]
    for content in ({"deny": entries}, [{"name": "deny", "elements": entries}]):
        assert load(content) == {"deny": [raw(ADDRESS)]}


def test_what_people_write_is_the_number_that_is_meant(load):
    assert load(
        {
            "allow": one(0, 1) + one(0xFFFFFFFF, 1),
            "deny": one(0xC0000242, 1),
            "ports": one(443, 1),
            "flows": one({"addr": 0xC0000242, "port": 443}, 1),
        }
    ) == {
        "allow": [u32(0), u32(0xFFFFFFFF)],
        **{name: [raw(key)] for name, (_, key) in KEYS.items()},
    }


def test_ctl_map_load(compile_bpf, tmp_path):
    rules = tmp_path / "rules.json"
    with idle(compile_bpf(SOURCE)) as forwarder:

        def keys(name):
            return [
                entry["key"] for entry in forwarder.ctl("map", "dump", name, "--json").json[name]
            ]

        def load(content, *name, status=0):
            rules.write_text(content)
            return forwarder.ctl("map", "load", rules, *name, status=status).stderr

        for name, (_, key) in KEYS.items():
            for operand in ((), (name,)):
                assert "byte order" in load(f'{{"{name}": {printed(name)}}}', *operand, status=2)
            assert keys(name) == []
            load(printed(name), name)
            assert keys(name) == [raw(key)]
        by_hand = json.dumps(one({"addr": "192.0.2.66", "port": 443}, 1))
        load(f'{{"flows": {by_hand}}}', "flows")
        assert keys("flows") == [raw(FLOW)]
        forwarder.stop()
