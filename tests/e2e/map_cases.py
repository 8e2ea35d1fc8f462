# SPDX-License-Identifier: BSD-3-Clause
"""Contents for the maps of progs/map_files.c."""

import struct

SAMPLE = {
    "wide": 2**128 - 1,
    "big": 2**64 - 1,
    "low": -(2**63),
    "mode": "BACKWARD",
    "on": True,
    "small": -128,
    "port": 443,
    "addr": "192.0.2.1",
    "plain": "10.0.0.1",
    "addr6": "2001:db8::1",
    "v6": "2001:db8::2",
    "name": 'a "b"\n',
    "mac": "02:00:00:AA:bb:01",
    "nibble": "0xF",
    "tiny": -2,
    "grid": [[1, 2], [3]],
}


def raw(data):
    return [f"0x{byte:02x}" for byte in data]


def u32(number):
    return raw(struct.pack("<I", number))


def one(key, value, **more):
    return [{"key": key, "value": value, **more}]


def values(*items):
    return [{"value": item} for item in items]


EVERY_TYPE = {
    "samples": one(3, SAMPLE),
    "by_port": one(443, 1) + one(80, 2),
    "untyped": one("10.0.0.3", raw(b"\xff\0a")),
    "counts": [{"key": 1, "values": [{"cpu": 5, "value": 9}]}],
    "cpu_hash": one(2**64 - 1, 7),
    "cpu_lru": one(1, 7, values=[{"cpu": 1, "value": 8}]),
    "blocked": one("192.0.2.0/24", 1) + one({"prefixlen": 0}, 2),
    "queue": values(1, 2, 3),
    "stack": values(1, 2),
    "bloom": values("10.0.0.1", 77),
    "jumps": one(0, "reflect"),
    "ports": one(0, {"ifindex": 2}) + one(1, {"ifindex": 3, "prog": "mark"}),
    "plain_ports": one(0, 4) + one(1, {"ifindex": 5}),
    "port_hash": one(70, {"ifindex": 6, "bpf_prog": {"fd": "mark"}}),
    "cpus": one(7, {"qsize": 2048, "prog": "remote"}),
    "sockets": one(1, 3),
    "lru1": [{"key": key, "value": 1} for key in range(5)],
    "by_cpu": one(0, "declared") + one(1, "lru1", max_entries=5),
    "by_vlan": one(10, "lru2"),
    "lru2": [],
    ".rodata": values({"verdict": 1}),
    ".data": values({"label": "x"}),
}
