# SPDX-License-Identifier: BSD-3-Clause
"""Objects on which libbpf crashes or loops."""

import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import bpf, packets, pcap

SOURCE = """
typedef struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, int);
    __type(value, int);
} table_type;
table_type table SEC(".maps");

SEC("xdp") int first(struct xdp_md *ctx) { return XDP_PASS; }
SEC("xdp") int second(struct xdp_md *ctx) { return XDP_DROP; }
"""

SECTION = struct.Struct("<IIQQQQIIQQ")
TYPEDEF, VAR = 8, 14
MESSAGES = {"crash": "libbpf crashed on it", "loop": "libbpf did not finish with it in 4 s"}


def damage_btf(btf, harm):
    """Makes the map's typedef name itself, or a type that does not exist."""
    header_size, _, _, strings = struct.unpack_from("<4I", btf, 4)
    strings += header_size

    def type_field(name, kind):
        offset = btf.index(b"\0" + name + b"\0", strings) + 1 - strings
        return btf.index(struct.pack("<II", offset, kind << 24)) + 8

    (typedef,) = struct.unpack_from("<I", btf, type_field(b"table", VAR))
    target = typedef if harm == "loop" else 9999
    struct.pack_into("<I", btf, type_field(b"table_type", TYPEDEF), target)


def damaged_object(path, harm, hidden):
    """A hidden damage is in a second .BTF section: we read the first, and libbpf the last."""
    data = bpf.compile_bpf(SOURCE).read_bytes()
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    sections = [list(SECTION.unpack_from(data, table + SECTION.size * n)) for n in range(count)]
    section = next(s for s in sections if data.startswith(b"\x9f\xeb\x01\x00\x18", s[4]))
    btf = bytearray(data[section[4] : section[4] + section[5]])
    damage_btf(btf, harm)
    if hidden:
        section = section.copy()
        sections.append(section)
    section[4] = len(data)

    data = bytearray(data + btf + bytes(-len(btf) % 8))
    struct.pack_into("<Q", data, 40, len(data))
    struct.pack_into("<H", data, 60, len(sections))
    path.write_bytes(data + b"".join(SECTION.pack(*s) for s in sections))
    return path


@pytest.fixture
def capture(tmp_path):
    return pcap.write(tmp_path / "in.pcap", [packets.udp()])


@pytest.mark.parametrize("harm", MESSAGES)
def test_damaged_types_are_refused_before_libbpf_follows_them(xdpburst, capture, tmp_path, harm):
    obj = damaged_object(tmp_path / "bad.o", harm, hidden=False)
    for command, operand in (("check", "--kernel"), ("compare", capture), ("bench", capture)):
        result = xdpburst(command, obj, operand, "--prog", "first", status=None)
        assert result.status in (1, 2) and "bad.o" in result.stderr and "BTF" in result.stderr


def test_other_commands_keep_the_object_from_libbpf(xdpburst, capture, tmp_path):
    obj = damaged_object(tmp_path / "bad.o", "crash", hidden=True)
    options = ("--prog", "first", "--engine", "rte-interp")
    xdpburst("check", obj, *options)
    xdpburst("replay", obj, capture, *options)
    xdpburst("bench", obj, capture, "--packets", 100, *options)


@pytest.mark.kernel
@pytest.mark.parametrize("harm", MESSAGES)
def test_the_kernels_side_survives_libbpf(xdpburst, capture, tmp_path, harm):
    if subprocess.call(["pkg-config", "--atleast-version=1.3", "libbpf"]) == 0:
        pytest.skip("this libbpf may refuse the damage by itself")
    obj = damaged_object(tmp_path / "bad\n.o", harm, hidden=True)
    commands = [("check", obj, "--kernel"), ("compare", obj, capture, "--prog", "first")]
    with ThreadPoolExecutor() as pool:
        results = pool.map(
            lambda command: xdpburst(*command, "--engine", "rte-interp", status=3, timeout=300),
            commands,
        )
    for result in results:
        (line,) = result.stderr.splitlines()
        assert line.startswith(f"xdpburst: {tmp_path}/bad\\x0a.o: {MESSAGES[harm]}")
