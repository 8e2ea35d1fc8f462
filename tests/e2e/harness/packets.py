# SPDX-License-Identifier: BSD-3-Clause
"""Builds frames, with right lengths and checksums. The addresses choose IPv4 or IPv6."""

import struct
from ipaddress import ip_address

ETH_P_IP, ETH_P_ARP, ETH_P_VLAN, ETH_P_IPV6 = 0x0800, 0x0806, 0x8100, 0x86DD
ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58
FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10

SRC_MAC, DST_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
SRC4, DST4 = "192.0.2.1", "198.51.100.1"
SRC6, DST6 = "2001:db8::1", "2001:db8:1::1"


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def checksum(data):
    """The Internet checksum: 0 over data that holds a right one."""
    data += bytes(len(data) % 2)
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return total ^ 0xFFFF


def _with_checksum(data, offset, value):
    return data[:offset] + struct.pack("!H", value) + data[offset + 2 :]


def ether(payload, ethertype, src_mac=SRC_MAC, dst_mac=DST_MAC, vlans=()):
    tags = b"".join(struct.pack("!HH", ETH_P_VLAN, vlan) for vlan in vlans)
    return mac(dst_mac) + mac(src_mac) + tags + struct.pack("!H", ethertype) + payload


def ip(payload, proto, src=SRC4, dst=DST4, ttl=64, tos=0, ident=0, frag=0x4000, **link):
    """A whole frame. `link` goes to ether()."""
    addresses = ip_address(src).packed + ip_address(dst).packed
    if ip_address(src).version == 6:
        header = struct.pack("!IHBB", 6 << 28 | tos << 20, len(payload), proto, ttl) + addresses
        return ether(header + payload, ETH_P_IPV6, **link)
    header = struct.pack("!BBHHHBBH", 0x45, tos, 20 + len(payload), ident, frag, ttl, proto, 0)
    header += addresses
    return ether(_with_checksum(header, 10, checksum(header)) + payload, ETH_P_IP, **link)


def l4_checksum(segment, proto, src, dst):
    pseudo = ip_address(src).packed + ip_address(dst).packed
    return checksum(pseudo + struct.pack("!II", proto, len(segment)) + segment)


def udp(payload=b"", src=SRC4, dst=DST4, sport=1024, dport=53, **lower):
    """A whole frame. `lower` goes to ip()."""
    segment = struct.pack("!HHHH", sport, dport, 8 + len(payload), 0) + payload
    value = l4_checksum(segment, UDP, src, dst) or 0xFFFF
    return ip(_with_checksum(segment, 6, value), UDP, src, dst, **lower)


def tcp(payload=b"", src=SRC4, dst=DST4, sport=1024, dport=80, seq=1, ack=1, flags=ACK, **lower):
    """A whole frame. `lower` goes to ip()."""
    segment = struct.pack("!HHIIBBHHH", sport, dport, seq, ack, 5 << 4, flags, 65535, 0, 0)
    segment += payload
    value = l4_checksum(segment, TCP, src, dst)
    return ip(_with_checksum(segment, 16, value), TCP, src, dst, **lower)


def ping(payload=b"", src=SRC4, dst=DST4, seq=1, **lower):
    """An echo request, as a whole frame. `lower` goes to ip()."""
    is_v6 = ip_address(src).version == 6
    message = struct.pack("!BBHHH", 128 if is_v6 else 8, 0, 0, 1, seq) + payload
    value = l4_checksum(message, ICMPV6, src, dst) if is_v6 else checksum(message)
    return ip(_with_checksum(message, 2, value), ICMPV6 if is_v6 else ICMP, src, dst, **lower)


def arp_request(src=SRC4, dst=DST4):
    body = struct.pack("!HHBBH", 1, ETH_P_IP, 6, 4, 1)
    body += mac(SRC_MAC) + ip_address(src).packed + bytes(6) + ip_address(dst).packed
    return ether(body, ETH_P_ARP, dst_mac="ff:ff:ff:ff:ff:ff")
