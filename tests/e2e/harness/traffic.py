# SPDX-License-Identifier: BSD-3-Clause
"""A seeded mix of IPv4, IPv6, VLAN, ARP and malformed frames, drawn from a few addresses."""

import random

from . import packets

SOURCES = {
    4: ["192.0.2.1", "192.0.2.17", "192.0.2.66", "198.51.100.7", "10.9.8.7"],
    6: ["2001:db8:bad::1", "2001:db8:2::5", "fd00::77"],
}
DESTINATIONS = {4: ["203.0.113.1", "203.0.113.2"], 6: ["2001:db8::1", "2001:db8::2"]}
MACS = [f"02:00:00:00:00:0{number}" for number in range(1, 7)]
PORTS = [22, 53, 80, 443, 1024]
HEADERS_END = 70


def _sound_frame(rng):
    version = rng.choice([4, 6])
    lower = {
        "src": rng.choice(SOURCES[version]),
        "dst": rng.choice(DESTINATIONS[version]),
        "src_mac": rng.choice(MACS),
        "dst_mac": rng.choice(MACS),
        "vlans": rng.choice([(), (), (), (), (5,), (5, 6), (5, 6, 7)]),
    }
    ports = {"sport": rng.choice(PORTS), "dport": rng.choice(PORTS)}
    payload = rng.randbytes(rng.choice([0, 1, 18, 200, 1400]))
    extension = bytes([packets.TCP, 0]) + bytes(6) + packets.tcp(**ports)[34:]
    choices = [
        packets.tcp(payload, **ports, **lower),
        packets.udp(payload, **ports, **lower),
        packets.ping(payload, **lower),
        packets.ip(extension, rng.choice([0, 43, 44, 60]), **lower),
        packets.udp(payload, frag=rng.choice([0x2000, 5]), **ports, **lower),
        packets.arp_request(rng.choice(SOURCES[4]), rng.choice(DESTINATIONS[4])),
    ]
    return rng.choices(choices, weights=[8, 6, 1, 1, 1, 1])[0]


def _damage(rng, frame):
    at = rng.randrange(14, min(len(frame), HEADERS_END))
    if rng.random() < 0.5:
        return frame[:at]
    return frame[:at] + rng.randbytes(1) + frame[at + 1 :]


def mixed(count=500, seed=1):
    """About a fifth of the frames are cut short, or have a random byte in a header."""
    rng = random.Random(seed)
    frames = [_sound_frame(rng) for _ in range(count)]
    return [_damage(rng, frame) if rng.random() < 0.2 else frame for frame in frames]
