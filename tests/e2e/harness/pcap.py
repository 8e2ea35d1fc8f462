# SPDX-License-Identifier: BSD-3-Clause
"""Builds pcap and pcapng files as bytes, and reads classic pcap."""

import struct
from pathlib import Path

ETHERNET, RAW, LINUX_SLL, IPV4, IPV6, LINUX_SLL2 = 1, 101, 113, 228, 229, 276
MAGIC_MICRO, MAGIC_NANO = 0xA1B2C3D4, 0xA1B23C4D
SECOND = 10**9
START_NS = 1_700_000_000 * SECOND


def default_times(count):
    """One packet a millisecond."""
    return [START_NS + index * 1_000_000 for index in range(count)]


def classic(frames, times=None, link=ETHERNET, order="<", nano=False, snap=262144):
    """`times` are in nanoseconds. `order` is "<" or ">"."""
    parts = [
        struct.pack(order + "IHHiIII", MAGIC_NANO if nano else MAGIC_MICRO, 2, 4, 0, 0, snap, link)
    ]
    for frame, time in zip(frames, times or default_times(len(frames)), strict=True):
        fraction = time % SECOND // (1 if nano else 1000)
        kept = frame[:snap]
        parts += [
            struct.pack(order + "IIII", time // SECOND, fraction, len(kept), len(frame)),
            kept,
        ]
    return b"".join(parts)


def write(path, frames, **options):
    """Writes classic pcap and returns the path."""
    path.write_bytes(classic(frames, **options))
    return path


def parse(data):
    """The (nanoseconds, frame) pairs of a whole classic Ethernet pcap in this machine's order."""
    magic, *_, link = struct.unpack_from("IHHiIII", data)
    assert magic in (MAGIC_MICRO, MAGIC_NANO) and link == ETHERNET
    records, offset = [], 24
    while offset < len(data):
        seconds, fraction, length, wire_length = struct.unpack_from("IIII", data, offset)
        offset += 16 + length
        assert length == wire_length and offset <= len(data)
        time = seconds * SECOND + fraction * (1 if magic == MAGIC_NANO else 1000)
        records.append((time, data[offset - length : offset]))
    return records


def read_frames(path):
    return [frame for _, frame in parse(Path(path).read_bytes())]


def _pad(data):
    return data + bytes(-len(data) % 4)


class Pcapng:
    """One section. Calls chain, and bytes() gives the file."""

    def __init__(self, order="<"):
        self.order = order
        self.data = b""
        self.block(0x0A0D0D0A, self.pack("IHHq", 0x1A2B3C4D, 1, 0, -1))

    def __bytes__(self):
        return self.data

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def block(self, kind, body):
        length = self.pack("I", len(_pad(body)) + 12)
        self.data += self.pack("I", kind) + length + _pad(body) + length
        return self

    def interface(self, link=ETHERNET, snap=0, options=None):
        """`options` maps codes to bytes: 9 is the clock's resolution, 14 its offset."""
        return self.block(1, self.pack("HHI", link, 0, snap) + self.options(options))

    def options(self, options):
        pairs = (options or {}).items()
        return b"".join(self.pack("HH", code, len(value)) + _pad(value) for code, value in pairs)

    def packet(self, frame, ticks=0, interface=0, options=None):
        stamp = (ticks >> 32, ticks & 0xFFFFFFFF)
        heading = self.pack("IIIII", interface, *stamp, len(frame), len(frame))
        return self.block(6, heading + _pad(frame) + self.options(options))
