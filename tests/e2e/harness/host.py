# SPDX-License-Identifier: BSD-3-Clause
"""A host whose interface p0 a forwarder takes over, and a client on the other end of its link."""

import contextlib
import json
import socket
import subprocess

from . import command
from .forwarder import eal, environment
from .lab import LEFT, RIGHT
from .network import family_of

BLOCKED = ("192.0.2.66", "2001:db8::66")
BLOCKLIST = {
    "blocked_v4": [{"key": BLOCKED[0], "value": 0}],
    "blocked_v6": [{"key": BLOCKED[1], "value": 0}],
}
WAYS = ["iface", "af_xdp", "af_packet", "pcap"]


def taking(way, interface="p0"):
    """The options with which fwd takes the interface."""
    if way == "iface":
        return ["--iface", interface]
    return [*eal(f"net_{way}0,iface={interface}"), "--idle-sleep", 100]


def stop(forwarder, **options):
    return forwarder.stop(driver_keeps_mbufs="net_af_xdp" in forwarder.stderr, **options)


def client_of_host(lab, mtu=1500):
    """The client has an allowed and a blocked address of each family."""
    [client] = lab.hosts(LEFT, mtu=mtu)
    client.add_addresses("eth0", *BLOCKED)
    client.ip(f"addr change {BLOCKED[1]}/64 dev eth0 preferred_lft 0")
    lab.switch.sysctl("ipv4/conf/all/rp_filter", 1)
    lab.switch.add_addresses("p0", *RIGHT)
    return client


def output(namespace, *words):
    with namespace.entered():
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def link(namespace, name):
    return json.loads(output(namespace, "ip", "-j", "-d", "link", "show", name))[0]


def settings(namespace):
    """All that a forwarder could leave changed."""
    queries = ("ip -d link", "ip addr", "ip route show table all", "ip -6 route", "tc qdisc")
    return [output(namespace, *query.split()) for query in queries]


def refused(lab, tmp_path, *args, status, **options):
    """Standard error of a start that must fail."""
    with lab.switch.entered():
        env = environment(tmp_path)
        return command.run("fwd", *args, status=status, env=env, **options).stderr


def datagrams_received(client, server, source, destination, count=60):
    """Sends each from a port of its own, and then one from the allowed address to end the wait."""
    family = family_of(destination)
    allowed = LEFT[family == socket.AF_INET6]
    with server.socket(family, socket.SOCK_DGRAM) as receiver:
        receiver.bind((destination, 0))
        for address, payload in [(source, b"counted")] * count + [(allowed, b"last")]:
            with client.socket(family, socket.SOCK_DGRAM) as sender:
                sender.bind((address, 0))
                sender.sendto(payload, receiver.getsockname())
        received = list(iter(lambda: receiver.recv(100), b"last"))
        # Those of other queues may still be on their way.
        receiver.settimeout(0.2)
        with contextlib.suppress(TimeoutError):
            while True:
                received.append(receiver.recv(100))
        return len(received)
