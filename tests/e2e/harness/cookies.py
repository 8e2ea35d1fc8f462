# SPDX-License-Identifier: BSD-3-Clause
"""Frames for progs/cookies.c, and its answers."""

import struct

from . import packets

FAMILIES = {"ipv4": (packets.SRC4, packets.DST4), "ipv6": (packets.SRC6, packets.DST6)}
LINUX_OPTIONS = bytes.fromhex("020405b4 0402 080a0000000100000000 01 030307")


def segment(family, flags, options=b"", words=None, length=0, sport=1024, seq=1, ack=0):
    """`words` is the header's own length, and `length` the one that the helper is told."""
    words = 5 + len(options) // 4 if words is None else words
    header = struct.pack("!HHIIBBHHH", sport, 80, seq, ack, words << 4, flags, 65535, 0, 0)
    mac = f"02:00:00:00:00:{length:02x}"
    padded = (header + options).ljust(60, b"\2")
    return packets.ip(padded, packets.TCP, *FAMILIES[family], src_mac=mac)


def syn(family, options=b"", **fields):
    return segment(family, packets.SYN, options, **fields)


def ack(family, result, seq=1, **fields):
    """Completes the handshake whose SYN got `result`."""
    return segment(family, packets.ACK, seq=(seq + 1) % 2**32, ack=(result + 1) % 2**32, **fields)


def answer(frame):
    return struct.unpack_from("<q", frame)[0]
