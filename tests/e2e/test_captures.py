# SPDX-License-Identifier: BSD-3-Clause
"""Captures as people save them."""

import gzip
import os
import struct

import pytest

from harness import packets, pcap
from harness.pcap import Pcapng

V4 = packets.udp(b"four")
V6 = packets.tcp(b"six", src=packets.SRC6, dst=packets.DST6)
FRAMES = [V4, V6, packets.ping(bytes(901))]
TIMES = pcap.default_times(len(FRAMES))
CLASSIC = pcap.classic(FRAMES)


def pcapng(order="<", ticks_per_second=10**6, options=None, offset=0):
    section = Pcapng(order).interface(options=options).block(4, bytes(5000))
    for frame, time in zip(FRAMES, TIMES, strict=True):
        section.packet(frame, (time - offset * pcap.SECOND) * ticks_per_second // pcap.SECOND)
    return bytes(section.block(5, bytes(12)))


def sll(frame):
    return struct.pack("!HHH8s", 0, 1, 6, frame[6:12]) + frame[12:]


def sll2(frame):
    return frame[12:14] + struct.pack("!HIHBB8s", 0, 2, 1, 0, 6, frame[6:12]) + frame[14:]


def raw(frame):
    return frame[14:]


@pytest.fixture
def read(xdpburst, bpf_prog, tmp_path):
    """Pipes a capture through a program that passes everything: (records, messages)."""

    def run(data):
        result = xdpburst("replay", bpf_prog("pass"), "-", "--out", tmp_path, stdin=data)
        return pcap.parse((tmp_path / "pass.pcap").read_bytes()), result.stderr

    return run


def frames_of(records):
    return [frame for _, frame in records]


SAME_CAPTURE = {
    "little-micro": CLASSIC,
    "big-micro": pcap.classic(FRAMES, order=">"),
    "little-nano": pcap.classic(FRAMES, nano=True),
    "big-nano": pcap.classic(FRAMES, order=">", nano=True),
    "with-fcs": pcap.classic([frame + b"FCS!" for frame in FRAMES], link=0x24000001),
    "pcapng": pcapng(),
    "pcapng-big-nano-offset": pcapng(
        ">", 10**9, {2: b"eth0.7", 9: b"\x09", 14: struct.pack(">q", 1000)}, 1000
    ),
    "gzip": gzip.compress(CLASSIC),
    "gzip-members": gzip.compress(pcapng()[:99]) + gzip.compress(pcapng()[99:]),
}


@pytest.mark.parametrize("form", SAME_CAPTURE)
def test_every_form_gives_one_result(read, form):
    assert read(SAME_CAPTURE[form]) == (list(zip(TIMES, FRAMES, strict=True)), "")


@pytest.mark.parametrize("order", "<>")
def test_a_packets_own_fcs_length_comes_first(read, order):
    section = Pcapng(order).interface(options={13: b"\x02"})
    for frame in FRAMES:
        section.packet(frame + b"FCS!", options={1: b"a comment", 2: section.pack("I", 4 << 5 | 1)})
    section.packet(V4 + b"FC", options={2: section.pack("I", 1)})
    assert frames_of(read(bytes(section))[0]) == [*FRAMES, V4]


def test_fine_and_binary_clocks(read):
    section = Pcapng().interface(options={9: b"\x09"}).interface(options={9: b"\x8a"})
    records, _ = read(bytes(section.packet(V4, 1_000_000_007).packet(V6, 2560, interface=1)))
    assert records == [(1_000_000_007, V4), (2_500_000_000, V6)]


def test_any_file_name(xdpburst, bpf_prog, tmp_path):
    path = tmp_path / os.fsdecode(b"a b,c=\xc3\xa9\xff\n.txt")
    path.write_bytes(gzip.compress(CLASSIC))
    assert xdpburst("replay", bpf_prog("pass"), path, "--json").json["packets"] == len(FRAMES)


@pytest.mark.parametrize("data", [pcap.classic([]), bytes(Pcapng())], ids=["pcap", "pcapng"])
def test_no_packets(read, data):
    assert read(data) == ([], "")


@pytest.mark.parametrize(
    ("link", "convert", "name"),
    [(pcap.LINUX_SLL, sll, "cooked"), (pcap.LINUX_SLL2, sll2, "cooked"), (pcap.RAW, raw, "raw IP")],
)
def test_other_links_get_an_ethernet_header(read, link, convert, name):
    records, messages = read(pcap.classic([b"", *map(convert, FRAMES)], link=link))
    assert frames_of(records) == FRAMES
    assert "Ethernet header" in messages and name in messages


def test_pcapng_interfaces_and_sections_may_differ(read):
    first = Pcapng().interface(snap=1500).interface(pcap.LINUX_SLL, snap=65535).interface(127)
    first.packet(sll(V6), interface=1).packet(V4)
    second = Pcapng(">").interface(pcap.IPV6).packet(raw(V6))
    second.block(3, second.pack("I", len(raw(V6))) + raw(V6))
    second.block(2, second.pack("HHIIII", 0, 9, 0, 0, len(raw(V6)), len(raw(V6))) + raw(V6))
    records, _ = read(bytes(first) + bytes(second))
    assert frames_of(records) == [V6, V4, V6, V6, V6]


CUT_OFF = {
    "in-data": CLASSIC[:-1],
    "after-header": CLASSIC[: -len(FRAMES[-1])],
    "in-header": CLASSIC[: -len(FRAMES[-1]) - 3],
    "pcapng": pcapng()[:-100],
    "gzip": gzip.compress(CLASSIC, compresslevel=0)[:-100],
}


@pytest.mark.parametrize("cut", CUT_OFF)
def test_a_cut_off_record_is_a_warning(read, cut):
    records, messages = read(CUT_OFF[cut])
    assert frames_of(records) == FRAMES[:-1]
    assert "warning" in messages and "cut off after 2 whole packets" in messages


def test_a_short_snap_length_is_a_warning(read):
    records, messages = read(pcap.classic(FRAMES, snap=96))
    assert frames_of(records) == [frame[:96] for frame in FRAMES]
    assert "warning" in messages and "snap length truncated 1 packet;" in messages


def test_long_frames_pass_whole(read):
    lengths = [3520, 3521, 3520 + 4096, 9000, 65535, 65536, 65549, *[262144] * 33]
    frames = [(V4 + bytes(range(251)) * 1100)[:length] for length in lengths]
    assert frames_of(read(pcap.classic(frames))[0]) == frames


BAD_CAPTURES = {
    "it is empty": b"",
    "unknown file format": b"No. Time Source Destination\n",
    "ELF object": b"\x7fELF" + bytes(60),
    "zstdcat": b"\x28\xb5\x2f\xfd" + bytes(60),
    "within its file header": CLASSIC[:20],
    "link type 105 (802.11)": pcap.classic(FRAMES, link=105),
    "link type 127": bytes(Pcapng().interface().interface(127).packet(V4).packet(V4, interface=1)),
    "link type 0": bytes(Pcapng().interface(0)),
    "packet 4 claims 262145 bytes": CLASSIC + struct.pack("<IIII", 0, 0, 262145, 262145),
    "interface is not described": bytes(Pcapng().packet(V4)),
    "impossible length": bytes(Pcapng()) + struct.pack("<III", 6, 0, 0),
    "impossible clock": bytes(Pcapng().interface(options={9: b"\x7f"})),
    "too short for its contents": bytes(Pcapng().interface().block(6, bytes(8))),
    "two lengths differ": pcapng()[:-4] + bytes(4),
    "gzip data is damaged": gzip.compress(CLASSIC)[:-8] + bytes(8),
}


@pytest.mark.parametrize("cause", BAD_CAPTURES)
def test_a_bad_capture_names_the_file_and_the_cause(xdpburst, bpf_prog, tmp_path, cause):
    (tmp_path / "saved").write_bytes(BAD_CAPTURES[cause])
    result = xdpburst("bench", bpf_prog("pass"), "saved", status=2, cwd=tmp_path)
    assert result.stderr.startswith("xdpburst: saved: ") and cause in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_an_unreadable_capture(xdpburst, bpf_prog, tmp_path, name, cause):
    result = xdpburst("replay", bpf_prog("pass"), name, status=2, cwd=tmp_path)
    assert f"{name}: {cause}" in result.stderr


def test_nanoseconds_survive_a_first_time_that_needs_none(xdpburst, bpf_prog, tmp_path):
    times = [pcap.START_NS, pcap.START_NS + 1, pcap.START_NS + 999]
    capture = pcap.write(tmp_path / "in", FRAMES, times=times, nano=True)
    xdpburst("replay", bpf_prog("pass"), capture, "--out", tmp_path, "--burst", 1)
    assert [time for time, _ in pcap.parse((tmp_path / "pass.pcap").read_bytes())] == times
