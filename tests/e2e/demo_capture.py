# SPDX-License-Identifier: BSD-3-Clause
"""Writes the demo's capture: ordinary traffic, and a flood from sources in blocklist.json."""

import sys
from pathlib import Path

from harness import packets, pcap


def traffic():
    for port in range(1024, 1124):
        yield packets.tcp(b"GET / HTTP/1.1\r\n\r\n", sport=port)
        yield packets.udp(b"hello", src=packets.SRC6, dst=packets.DST6, sport=port, dport=4433)
        yield packets.tcp(src="192.0.2.66", sport=port, flags=packets.SYN)
        yield packets.udp(bytes(468), src="198.51.100.7", sport=123, dport=port)
        yield packets.udp(bytes(64), src="2001:db8:bad::1", dst=packets.DST6, dport=port)


if __name__ == "__main__":
    pcap.write(Path(sys.argv[1]), list(traffic()))
