# SPDX-License-Identifier: BSD-3-Clause
"""--maps, --set and --dump-maps."""

import json
import struct
from ipaddress import ip_address

import pytest

from harness import packets, pcap
from map_cases import EVERY_TYPE, SAMPLE, one, raw, u32, values

SAMPLE_BYTES = b"".join(
    [
        b"\xff" * 24,
        struct.pack("<qi?b", -(2**63), -1, True, -128),
        struct.pack("!H", 443),
        *(ip_address(SAMPLE[name]).packed for name in ("addr", "plain", "addr6", "v6")),
        b'a "b"\n'.ljust(16, b"\0"),
        bytes.fromhex("020000aabb01"),
        struct.pack("<Bx4H", 0x6F, 1, 2, 3, 0),
    ]
)


def formatted(entries):
    return [entry["formatted"] for entry in entries]


@pytest.fixture
def run(replay, compile_bpf):
    def with_maps(maps, *options, frames=()):
        return replay(compile_bpf("map_files.c"), frames, "--prog", "filter", *options, maps=maps)

    return with_maps


@pytest.fixture
def load(xdpburst, compile_bpf, tmp_path):
    """Loads a file's bytes. Returns the dump's bytes, or with a status the message."""

    def from_bytes(content, *options, status=0, obj=None):
        capture, rules, dump = (tmp_path / name for name in ("empty", "rules.json", "dump"))
        capture.write_bytes(pcap.classic([]))
        rules.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        result = xdpburst(
            *("replay", obj or compile_bpf("map_files.c"), capture, "--prog", "filter"),
            *("--maps", rules, "--dump-maps", dump, *options),
            status=status,
        )
        return result.stderr if status else dump.read_bytes()

    return from_bytes


def test_members_of_every_kind(run):
    (entry,) = run({"samples": one(3, SAMPLE)}).maps["samples"]
    assert (entry["key"], entry["value"]) == (u32(3), raw(SAMPLE_BYTES))
    typed = entry["formatted"]["value"]
    same = ("wide", "big", "low", "mode", "on", "small", "port", "addr", "addr6", "name", "tiny")
    assert {name: typed[name] for name in same} == {name: SAMPLE[name] for name in same}
    assert (typed["nibble"], typed["grid"]) == (15, [[1, 2], [3, 0]])


def test_a_dump_of_every_type(run):
    maps = run(EVERY_TYPE).maps
    assert formatted(maps["ports"]) == EVERY_TYPE["ports"]
    assert formatted(maps["cpus"]) == EVERY_TYPE["cpus"]
    assert formatted(maps["port_hash"]) == one(70, {"ifindex": 6, "prog": "mark"})
    assert formatted(maps["jumps"]) == EVERY_TYPE["jumps"]
    assert formatted(maps["sockets"]) == EVERY_TYPE["sockets"]
    assert formatted(maps["queue"]) == EVERY_TYPE["queue"]
    assert formatted(maps["lru1"]) == EVERY_TYPE["lru1"]
    assert maps["untyped"] == one(raw([10, 0, 0, 3]), raw(b"\xff\0a"))
    assert maps["counts"][0]["values"][4:6] == [
        {"cpu": 4, "value": u32(0)},
        {"cpu": 5, "value": u32(9)},
    ]
    assert {slot["value"] for slot in formatted(maps["cpu_hash"])[0]["values"]} == {7}
    assert [slot["value"] for slot in formatted(maps["cpu_lru"])[0]["values"][:3]] == [7, 8, 7]
    assert formatted(maps[".data"]) == values({".data": [{"seen": 100}, {"label": "x"}]})
    assert maps["ring"] == maps["perf"] == maps["lru2"] == []


@pytest.mark.parametrize("dropped", [(), ("key", "value", "values"), ("formatted",)])
def test_a_dump_reads_back(load, dropped):
    first = load(EVERY_TYPE)
    maps = json.loads(first)
    for entries in maps.values():
        for entry in entries:
            # Only its name says which map to create.
            if "formatted" in entry and not ("max_entries" in entry and "formatted" in dropped):
                for field in dropped:
                    entry.pop(field, None)
    assert load(maps if dropped else first) == first


def test_a_dump_does_not_depend_on_the_order_of_entries(load):
    entries = [{"key": key, "value": [1, 2, 3]} for key in (256, 1, 70000, 2)]
    assert load({"untyped": entries}) == load({"untyped": entries[::-1]})
    inner = one(0, "b", max_entries=3) + one(1, "a", max_entries=4)
    assert load({"by_cpu": inner}) == load({"by_cpu": inner[::-1]})


def test_the_bits_of_bloom_format_1_never_change(run):
    pieces = [entry["bloom"] for entry in run({"bloom": values("10.0.0.2")}).maps["bloom"]]
    bits = {p["offset"] + i: byte for p in pieces for i, byte in enumerate(p["bits"]) if byte}
    assert (pieces[0]["format"], bits) == (1, {65: 16, 329: 2, 479: 16, 489: 8, 941: 32})


def test_programs_see_the_entries(run):
    maps = {
        "blocked": one({"prefixlen": 24, "addr": "192.0.2.0"}, 1),
        "by_port": one(443, 1),
        "bloom": values("10.0.0.2"),
        "by_cpu": one(0, "lru0"),
        "lru0": one("10.0.0.3", 1),
        "queue": values(3, 0),
        "stack": values(1, 3),
    }
    frames = [packets.udp(src=src) for src in ("192.0.2.9", "10.0.0.2", "10.0.0.3", "10.0.0.4")]
    frames += [packets.udp(src="10.9.9.9", dport=port) for port in (443, 1, 1, 1, 1, 1)]
    expected = ["DROP"] * 5 + ["TX", "ABORTED", "TX", "DROP", "PASS"]
    for source in (maps, run(maps).maps):
        result = run(source, "--set", "gateway=10.0.0.4", frames=frames)
        assert result.actions == [f"XDP_{action}" for action in expected]
    assert run({"jumps": one(0, "reflect")}, frames=frames[:1]).actions == ["XDP_TX"]


def test_set(run):
    settings = ["verdict=0x3", f"seen={2**64 - 2}", "label=123", 'home={"addr": "0.0.0.1"}']
    result = run({}, *(f"--set={setting}" for setting in settings), frames=[packets.udp()])
    assert result.actions == ["XDP_TX"]
    assert result.maps[".data"][0]["value"] == raw(b"\xff" * 8 + b"123\0\0\0\0\0")
    assert result.maps[".bss"][0]["value"] == raw(bytes(7) + b"\1")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("verdikt=1", "did you mean 'verdict'?"),
        ("verdict=4294967296", "global 'verdict': value: 4294967296 is out of range"),
        ("verdict=", "expected a whole number"),
        ("label=far too long", "longer than 8 bytes"),
        ("home={", "cut short"),
    ],
)
def test_bad_settings(load, setting, message):
    assert message in load({}, "--set", setting, status=2)


def test_an_object_without_btf(load, compile_bpf):
    source = 'int level = 1; SEC("xdp") int filter(void *ctx) { return level; }'
    obj = compile_bpf(source, btf=False)
    dump = load({}, "--set", "level=-2", obj=obj)
    assert json.loads(dump)[".data"][0]["value"] == u32(2**32 - 2)
    assert load(dump, obj=obj) == dump


def test_names_that_are_not_text(load, compile_bpf, tmp_path):
    obj = tmp_path / "odd.o"
    content = compile_bpf("map_files.c").read_bytes()
    for name, odd in ((b"nibble", b'n\xff"\\\x1be'), (b"reflect", b"re\xc3flec")):
        content = content.replace(name + b"\0", odd + b"\0")
    obj.write_bytes(content)
    maps = {"samples": one(0, {'n\\xff"\\\\x1be': 3}), "jumps": one(0, "re\\xc3flec")}
    dump = load(maps, obj=obj)
    assert formatted(json.loads(dump.decode())["jumps"]) == maps["jumps"]
    assert load(dump, obj=obj) == dump


CLEAN = json.dumps({"by_port": one(raw([1, 0xBB]), 1000) + one(80, 2)}, indent=1)
SAVED = {
    "mark": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "upper-case": CLEAN.replace("0xbb", "0XBB").encode(),
    "numbers": CLEAN.replace("1000", "1e3").replace("80", '"80"').encode(),
    "escapes": CLEAN.replace("by_port", "by\\u005fport").encode(),
    "repeated": b'{"by_port": [{"key": 443, "value": 1000, "comment": "caf\xc3\xa9"}],'
    b' "by_port": [{"key": 80, "value": 2}]}',
    "bpftool -j": [
        {"key": raw([1, 0xBB]), "value": u32(1000), "formatted": {"key": 47873, "value": 1000}},
        {"key": raw([0, 80]), "value": u32(2), "formatted": {"key": 20480, "value": 2}},
    ],
    "bpftool": [
        {"id": 9, "name": "by_port", "elements": one(47873, 1000) + one(20480, 2)},
        {"id": 10, "name": "ports", "elements": one(u32(0), {"error": "No such file"})},
    ],
}


def test_files_as_people_save_them(load):
    expected = load(CLEAN.encode())
    assert [name for name, content in SAVED.items() if load(content) != expected] == []


def sample(**members):
    return {"samples": one(0, {}) + one(1, members)}


BAD = [
    (b"", "it is empty"),
    *(
        (CLEAN.encode(encoding), "not UTF-8: convert it, for example with 'iconv")
        for encoding in ("utf-16", "utf-16-be", "utf-32", "utf-32-be")
    ),
    (b'{"queue": [\n{"value": 1},]}', "line 2, column 14: JSON allows no comma"),
    (b'{"queue": [{"value": 0x10}]}', "hexadecimal need double quotes"),
    (b'{"queue": [{"value": "\xff"}]}', "not UTF-8"),
    (b'{"queue": [{"value": 1', "cut short"),
    (b"{} {}", "text follows"),
    (b"[" * 100000, "limit of 64 levels"),
    (b'{"queue": [{"value": 1, "value": 2}]}', "'value' is given twice"),
    ({"queue": {"value": 1}}, "map 'queue' (line 1): expected a list of entries"),
    ({"blocke": []}, "did you mean 'blocked'?"),
    ({"queue": [{"valeu": 1}]}, "did you mean 'value'?"),
    ({"queue": one(0, 1)}, "key: the entries of a queue have none"),
    ({"queue": values(1, 2, 3, 4)}, "entry 4 (line 1): the map is full"),
    ({"declared": one(1, 1) + one(2, 1) + one(3, 1)}, "the map is full"),
    ({"by_port": values(1)}, "key: it is missing"),
    ({"by_port": one(u32(1), 1)}, "key: expected 2 raw bytes, not 4"),
    ({"untyped": one(1, {"a": 1})}, "BTF gives no type"),
    ({"counts": one(4, 1)}, "key: 4 is out of range (0 to 3)"),
    ({"counts": [{"key": 0, "values": [{"cpu": 9999, "value": 1}]}]}, "below 1024"),
    ({"by_port": [{"key": 0, "values": []}]}, "not per-CPU"),
    ({"blocked": one("10.0.0.0/33", 1)}, "prefix length 33"),
    (sample(big=2**64), "map 'samples', entry 2 (line 1): value.big: 18446744073709551616 is out"),
    (sample(wide=2**128), "value.wide: expected a whole number in range"),
    (sample(small=128), "(-128 to 127)"),
    (sample(nibble=16), "(0 to 15)"),
    (sample(big=1.5), "not 1.5"),
    (sample(on=2), "(0 to 1)"),
    (sample(mode="strict"), "did you mean 'STRICT'?"),
    (sample(adr=1), "did you mean 'addr'?"),
    (sample(addr="10.0.0.300"), "value.addr: expected a whole number in range or an IPv4"),
    (sample(addr6="10.0.0.1"), "an IPv6 address"),
    (sample(grid=[[1], [1, -1]]), "value.grid[1][1]: -1 is out of range"),
    (sample(mac=[0] * 7), "more than 6 items"),
    (sample(v4=1, v6=[2]), "disagrees with an earlier member"),
    ({"jumps": one(0, "reflekt")}, "did you mean 'reflect'?"),
    ({"jumps": one(0, u32(99))}, "go by name"),
    ({"ports": one(0, {"ifindex": 2, "prog": "remote"})}, "section 'xdp/devmap'"),
    ({"plain_ports": one(0, {"ifindex": 2, "prog": "mark"})}, "no room for a program"),
    ({"cpus": one(0, {"qsize": 1 << 20})}, "map 'cpus', entry 1"),
    ({"by_cpu": one(0, "lru9")}, "no map is named 'lru9'"),
    ({"by_cpu": one(0, "counts")}, "map 'by_cpu', entry 1"),
    ({"bloom": [{"bloom": {"format": 2}}]}, "does not know format 2"),
    ({"bloom": [{"bloom": {"format": 1}}]}, "declared differently"),
    ({"ring": values(1)}, "only programs write a ringbuf"),
    (one(u32(0), u32(1)), "fit several"),
    (one(raw(bytes(9)), u32(1)), "fit none"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_files(load, content, message):
    text = load(content, status=2)
    assert "rules.json: " in text
    assert message in text
