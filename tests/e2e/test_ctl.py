# SPDX-License-Identifier: BSD-3-Clause
"""xdpburst ctl on maps and globals, and what it says to wrong input."""

import json
import re
import shlex
import shutil

import pytest

from harness.control import entries, idle, loaded, operated
from harness.paths import ROOT

RULE = {"port": 53, "weight": -2, "label": "dns"}


@pytest.fixture(scope="module")
def shared():
    """For tests that change nothing."""
    with idle(operated(), "--prog", "operated", ports=2) as forwarder:
        yield forwarder
        forwarder.stop()


@pytest.fixture
def ctl():
    with idle(operated(), "--prog", "operated", ports=2) as forwarder:
        yield forwarder.ctl
        forwarder.stop()


def dump(ctl, name):
    return ctl("map", "dump", name, "--json").json[name]


def test_bpftools_words(ctl):
    update = shlex.split("map update name table key hex 0a 00 0 00 value 1 0x10 0 0 0 0 0 0")
    ctl(*update, "exist", status=1)
    ctl(*update, "noexist")
    assert entries(ctl("--json", "map", "dump", "name", "table").json["table"]) == {10: 0x1001}
    key = shlex.split("name table key 10 0 0 0")
    assert ctl("map", "lookup", *key, "--json").json["formatted"]["value"] == 0x1001
    ctl("map", "delete", *key)
    assert dump(ctl, "table") == []
    ctl(*shlex.split("map update name backlog value 5 0 0 0"))
    assert ctl("map", "lookup", "backlog").stdout == "value: 5\n"


def test_lists(shared):
    ports = shared.ctl("port", "list", "--json").json["ports"]
    assert [(port["name"], port["ifindex"], port["program"]) for port in ports] == [
        ("net_null0", 1, "operated"),
        ("net_null1", 2, "operated"),
    ]
    programs = shared.ctl("prog", "list", "--json").json["programs"]
    assert {program["name"]: program["ports"] for program in programs} == {
        "check": [],
        "on_cpu": [],
        "operated": ["net_null0", "net_null1"],
    }
    maps = {each["name"]: each for each in shared.ctl("map", "list", "--json").json["maps"]}
    wanted = {"type": "hash", "key_size": 4, "value_size": 8, "max_entries": 4096, "entries": 0}
    assert wanted.items() <= maps["table"].items()

    rows = [row.split() for row in shared.ctl("port", "list", "--port", 1).stdout.splitlines()]
    assert [row[:4] for row in rows] == [
        ["number", "name", "ifindex", "up"],
        ["1", "net_null1", "2", "yes"],
    ]
    assert "percpu_array" in shared.ctl("map", "list").stdout
    assert "cpumap" in shared.ctl("prog", "list").stdout


def test_typed_and_raw_entries(ctl):
    assert ctl("map", "update", "rules", "192.0.2.1", json.dumps(RULE, indent=1)).stdout == ""
    found = ctl("map", "lookup", "rules", "hex:C0 00 02 01", "--json").json
    assert found["formatted"] == {"key": "192.0.2.1", "value": RULE}
    assert found["key"] == ["0xc0", "0x00", "0x02", "0x01"]
    text = 'key: "192.0.2.1"  value: {"port":53,"weight":-2,"label":"dns"}\n'
    assert ctl("map", "lookup", "rules", "192.0.2.1").stdout == text
    assert ctl("map", "dump", "rules").stdout == f"rules:\n  {text}"

    assert (
        "exists"
        in ctl("map", "update", "rules", "192.0.2.1", "{}", "--if", "noexist", status=1).stderr
    )
    ctl("map", "update", "rules", "192.0.2.2", "{}", "--if", "exist", status=1)
    ctl("map", "delete", "rules", "192.0.2.1")
    assert "no such entry" in ctl("map", "lookup", "rules", "192.0.2.1", status=1).stderr
    ctl("map", "delete", "rules", "192.0.2.1", status=1)
    assert ctl("map", "dump", "rules").stdout == "rules: no entries\n"

    for host in range(4):
        ctl("map", "update", "rules", f"10.0.0.{host}", "{}")
    assert "full" in ctl("map", "update", "rules", "10.0.0.4", "{}", status=1).stderr


def test_numbers_keep_all_their_bits(ctl):
    ctl("map", "update", "table", "0x10", 2**64 - 1)
    assert ctl("map", "lookup", "table", 16).stdout == f"key: 16  value: {2**64 - 1}\n"
    assert ctl("map", "lookup", "table", 16, "--json").json["formatted"]["value"] == 2**64 - 1
    ctl("global", "set", "packets", 2**64 - 1)
    assert ctl("global", "get", "packets", "--json").json == {"globals": {"packets": 2**64 - 1}}


def test_per_cpu_queue_and_bloom_filter(ctl):
    ctl("map", "update", "by_version", 1, 7)
    values = ctl("map", "lookup", "by_version", 1, "--json").json["formatted"]["values"]
    assert values == [{"cpu": cpu, "value": 7} for cpu in range(len(values))]
    assert ctl("map", "lookup", "by_version", 1).stdout.startswith("key: 1  cpu 0: 7")

    ctl("map", "update", "backlog", 5)
    ctl("map", "update", "backlog", 6)
    assert ctl("map", "lookup", "backlog").stdout == "value: 5\n"
    ctl("map", "delete", "backlog")
    assert ctl("map", "lookup", "backlog").stdout == "value: 6\n"

    ctl("map", "lookup", "seen", 9, status=1)
    ctl("map", "update", "seen", 9)
    ctl("map", "lookup", "seen", 9)


def test_entries_that_name_programs_and_destinations(ctl):
    ctl("map", "update", "jumps", 0, "check")
    ctl("map", "update", "ports", 1, 2)
    ctl("map", "update", "cpus", 0, '{"qsize": 64, "prog": "on_cpu"}')
    assert entries(dump(ctl, "jumps")) == {0: "check"}
    assert entries(dump(ctl, "ports")) == {1: {"ifindex": 2}}
    assert entries(dump(ctl, "cpus")) == {0: {"qsize": 64, "prog": "on_cpu"}}
    assert all(program["loaded"] for program in ctl("prog", "list", "--json").json["programs"])
    assert ctl("stats", "--json").json["rings"] == [
        {"map": "cpus", "cpu": 0, "depth": 0, "capacity": 64}
    ]
    ctl("map", "delete", "cpus", 0)
    assert dump(ctl, "cpus") == []


def test_globals(ctl):
    ctl("global", "set", "verdict", 1)
    assert ctl("global", "get", "verdict").stdout == "verdict: 1\n"
    assert {"verdict: 1", "constant: 5"} <= set(ctl("global", "get").stdout.splitlines())
    assert "____fmt" not in ctl("global", "get").stdout


WRONG = [
    (["mpa", "list"], "did you mean 'map list'?"),
    (["map", "udpate", "table", 1, 1], "did you mean 'map update'?"),
    (["stat"], "did you mean 'stats'?"),
    (["global"], "the choices are global get, global set"),
    (["frobnicate"], "the choices are port list, "),
    (["map", "lookup"], "'map lookup' takes MAP [KEY]"),
    (["stats", "now"], "'stats' takes no operand"),
    (["map", "list", "--reset", "table"], "'map list' takes no --reset"),
    (["map", "dump", "tabel"], "no map is named 'tabel': did you mean 'table'?"),
    (["map", "list", "--port", "net_nul0"], "did you mean 'net_null0'?"),
    (
        ["map", "list", "--port", 9],
        "no port has the number 9: the choices are net_null0, net_null1",
    ),
    (["map", "lookup", "table"], "map 'table': key: it is missing"),
    (["map", "update", "table", 1], "map 'table' needs both a key and a value"),
    (["map", "dump", "id", 7], "maps go by name"),
    (["map", "lookup", "name", "table", "key", 1, 0, 0, 256], "key: '256' is not a byte"),
    (["map", "lookup", "name", "table", "key", "hex", "0a"], "expected 4 raw bytes, not 1"),
    (["map", "lookup", "name", "key"], "no map is named 'name'"),
    (["map", "update", "ports", 0, 8], "xdpburst: cannot update map 'ports': no port has"),
    (["map", "lookup", "table", "one"], "map 'table': key: expected"),
    (["map", "lookup", "table", -1], "map 'table': key: -1 is out of range"),
    (["map", "lookup", "table", "hex:0102"], "expected 4 raw bytes, not 2"),
    (["map", "lookup", "table", "hex:012"], "not pairs of hexadecimal digits"),
    (["map", "lookup", "by_version", 3], "3 is out of range (0 to 2)"),
    (["map", "lookup", "records"], "only events"),
    (["map", "delete", "by_version", 0], "can only be overwritten"),
    (["map", "update", "rules", "192.0.2.256", "{}"], "192.0.2.256"),
    (["map", "update", "rules", 1, '{"prot": 1}'], "did you mean 'port'?"),
    (["map", "update", "rules", 1, '{"port": 65536}'], "value.port: 65536 is out of range"),
    (["map", "update", "rules", 1, "{port: 1}"], "value: {port: 1} is not JSON"),
    (["map", "update", "jumps", 0, "chek"], "did you mean 'check'?"),
    (["map", "update", "jumps", 0, "on_cpu"], "cannot join"),
    (["map", "update", "ports", 0, 9], "no port has ifindex 9"),
    (["map", "update", "cpus", 1, 64], "no worker runs as CPU 1"),
    (["map", "load", "absent.json"], "absent.json: No such file"),
    (["global", "get", "verdikt"], "did you mean 'verdict'?"),
    (["global", "set", "constant", 1], "constants cannot change"),
    (["state", "save"], "without a state file"),
    (["capture", "/dev/null", "--action", "dorp"], "did you mean 'XDP_DROP'?"),
]


@pytest.mark.parametrize(("words", "message"), WRONG, ids=[" ".join(map(str, w)) for w, _ in WRONG])
def test_wrong_input_is_explained(shared, words, message):
    result = shared.ctl(*words, status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"rules": [{"key": 1, "value": {"wieght": 1}}]}, "did you mean 'weight'?"),
        ({"rules": [{"key": key, "value": {}} for key in range(5)]}, "full"),
        ({"ports": [{"key": 0, "value": 1}, {"key": 1, "value": 9}]}, "no port has ifindex 9"),
        ({"cpus": [{"key": 0, "value": 64}, {"key": 1, "value": 64}]}, "no worker runs as CPU 1"),
        ({"rulez": []}, "did you mean 'rules'?"),
    ],
)
def test_a_bad_map_file_changes_nothing(shared, bad, message):
    before = shared.ctl("map", "dump", "--json").json
    text = json.dumps({"table": [{"key": 1, "value": 1}], **bad}).encode()
    assert message in shared.ctl("map", "load", "-", stdin=text, status=2).stderr
    assert shared.ctl("map", "dump", "--json").json == before
    assert shared.ctl("stats", "--json").json["rings"] == []


def test_map_files_as_people_save_them(ctl, tmp_path):
    key, value = ["0xab", "0x00", "0x00", "0x00"], ["0xcd"] + ["0x00"] * 7
    listed = [{"key": key, "value": value, "formatted": {"key": 0xAB, "value": 0xCD}}]
    clean = json.dumps({"table": listed}, indent=2)
    variants = [
        (clean.encode(),),
        (clean.encode("utf-8-sig"),),
        (clean.replace("\n", "\r\n").encode(),),
        (clean.replace("0xab", "0XAB").replace("0xcd", "0xCD").encode(),),
        (json.dumps(listed).encode(),),
        (json.dumps(listed).encode(), "table"),
    ]
    for data, *name in variants:
        (tmp_path / "maps").write_bytes(data)
        assert ctl("map", "load", tmp_path / "maps", *name, "--json").json == {"entries": 1}
        assert dump(ctl, "table") == listed, data
        ctl("map", "delete", "table", 0xAB)
    assert (
        "not only for 'rules'"
        in ctl("map", "load", "-", "rules", stdin=clean.encode(), status=2).stderr
    )


def test_a_dump_loads_back(ctl):
    ctl("map", "update", "rules", "192.0.2.1", json.dumps(RULE))
    ctl("map", "update", "jumps", 1, "check")
    whole = ctl("map", "dump", "--json")
    ctl("map", "delete", "rules", "192.0.2.1")
    ctl("map", "delete", "jumps", 1)
    ctl("map", "load", "-", stdin=whole.stdout_bytes)
    assert ctl("map", "dump", "--json").stdout == whole.stdout


def test_the_manuals_commands_work(bpf_prog, tmp_path):
    shutil.copy(bpf_prog("blocklist"), tmp_path)
    shutil.copy(ROOT / "bpf_progs" / "blocklist.json", tmp_path)
    manual = (ROOT / "doc" / "operating.md").read_text()
    start, *commands = (shlex.split(text) for text in re.findall(r"^xdpburst (.*)", manual, re.M))
    with loaded(*start[start.index("--") + 1 :], cwd=tmp_path) as forwarder:
        for _, *words in commands:
            forwarder.ctl(*words, cwd=tmp_path)
        forwarder.stop()
    made = {"blocklist.state", "backup.state", "passed.pcapng", "xdpburst.prom"}
    assert made <= {path.name for path in tmp_path.iterdir()}
