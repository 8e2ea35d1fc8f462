# SPDX-License-Identifier: BSD-3-Clause
"""A router in `fwd`, between hosts and from empty neighbour tables."""

import json
import os
import subprocess

import pytest

from harness.lab import BOTH_PORTS
from harness.network import tcp_transfer, wait_until

pytestmark = [pytest.mark.root, pytest.mark.netns]

HOSTS = (("10.0.0.2", "2001:db8:0::2"), ("10.1.0.2", "2001:db8:1::2"))
GATEWAYS = (("10.0.0.1", "2001:db8:0::1"), ("10.1.0.1", "2001:db8:1::1"))
FAR = HOSTS[1][0]


@pytest.fixture
def start(lab, compile_bpf):
    """start(*options, links="p") gives both hosts and the forwarder between them."""

    def start_router(*options, links="p", loads_later=False):
        hosts = lab.hosts(*HOSTS)
        program = (compile_bpf("routes.c"), "--prog", "route", "--engine", "rte")
        forwarder = lab.forwarder(*BOTH_PORTS, *options, *(() if loads_later else program))
        for family in ("ipv4", "ipv6"):
            lab.switch.sysctl(f"{family}/conf/all/forwarding", 1)
        for number, (host, gateways) in enumerate(zip(hosts, GATEWAYS, strict=True)):
            lab.switch.add_addresses(f"{links}{number}", *gateways)
            # Linux solicits a neighbour for a forwarded packet from a link-local address.
            lab.switch.ip(f"addr add fe80::1/64 dev {links}{number} nodad")
            host.ip(*(f"route add default via {gateway}" for gateway in gateways))
        if loads_later:
            forwarder.ctl("prog", "load", *program)
        return *hosts, forwarder

    return start_router


def who_routes(host, address):
    """The program leaves the hop limit alone."""
    with host.entered():
        done = subprocess.run(["ping", "-c1", "-W1", address], capture_output=True, check=False)
    return "program" if b"ttl=64" in done.stdout else "Linux" if done.returncode == 0 else None


@pytest.mark.parametrize(
    ("options", "how"),
    [
        ((), {}),
        (("--pass", "linux"), {"links": "xdpb"}),
        (("--pass", "host", "--ifindex", "1,2"), {"loads_later": True}),
    ],
)
def test_it_carries_ping_and_tcp(start, options, how):
    left, right, forwarder = start(*options, **how)
    data = os.urandom(1 << 19)
    for address in HOSTS[1]:
        assert left.ping(address)
        wait_until(lambda to=address: who_routes(left, to) == "program", "the neighbours")
        assert tcp_transfer(left, right, address, data) == data
    assert forwarder.stop()["verdicts"]["xdp_redirect"] > len(data) / 1500


def test_it_follows_a_route_that_comes_and_goes(lab, start):
    left, right, _ = start()
    right.ip("addr add 192.0.2.1/32 dev eth0")
    lab.switch.ip(f"route add 192.0.2.0/24 via {FAR}")
    wait_until(lambda: who_routes(left, "192.0.2.1") == "program", "the route")
    lab.switch.ip("route del 192.0.2.0/24")
    wait_until(lambda: who_routes(left, "192.0.2.1") is None, "its end")


def test_a_neighbour_in_use_is_confirmed(lab, start):
    left, _, _ = start()
    wait_until(lambda: who_routes(left, FAR) == "program", "the neighbours")
    lab.switch.sysctl("ipv4/neigh/p1/delay_first_probe_time", 0)
    lab.switch.ip(f"neigh change {FAR} dev p1 nud stale")

    def is_reachable():
        assert who_routes(left, FAR) == "program"
        with lab.switch.entered():
            return b"REACHABLE" in subprocess.check_output(["ip", "neigh", "show", FAR])

    wait_until(is_reachable, "a probe")


def test_ctl_shows_the_tables_and_where_a_packet_would_go(lab, start, tmp_path):
    *_, forwarder = start()
    lab.switch.ip(
        f"neigh add {FAR} dev p1 lladdr 02:00:00:00:00:02",
        f"route add 192.0.2.0/24 via {FAR} table 9",
        "rule add fwmark 5 lookup 9",
        "link add other0 up type veth peer name other1",
        "route add 198.51.100.0/24 dev other0",
    )

    def look_up(address, *fields, of=forwarder):
        options = [f"--field={field}" for field in fields]
        return of.ctl("network", "lookup", address, *options, "--json").json

    found = look_up("192.0.2.1", "mark=5")
    assert (found["port"], found["next_hop"], found["dmac"]) == ("p1", FAR, "02:00:00:00:00:02")
    assert look_up("192.0.2.1", "table=9", "length=2000")["mtu"] == 1500
    assert look_up("192.0.2.1")["result"] == look_up("198.51.100.1")["result"] == "not_fwded"
    said = forwarder.ctl("network", "lookup", FAR, "--field", "marc=5", status=2).stderr
    assert "did you mean 'mark'" in said
    line = f"route to 192.0.2.0/24 table 9 hops (via {FAR} ifindex {found['ifindex']})"
    assert line in forwarder.ctl("network", "dump", "routes").stdout.splitlines()

    saved = tmp_path / "saved.json"
    forwarder.ctl("network", "save", saved)
    assert forwarder.ctl("network", "info", "--json").json["rules"] == 6
    assert len(json.loads(saved.read_text())["rules"]) == 6
    forwarder.stop()
    lab.switch.ip("route flush table 9")
    assert (
        look_up("192.0.2.1", "mark=5", of=lab.forwarder(*BOTH_PORTS, "--network", saved)) == found
    )
