# SPDX-License-Identifier: BSD-3-Clause
"""Bonds, multicast, resets and removals, on virtual ports that stand in for NICs."""

import os
import struct

import pytest

from harness import machine, packets
from harness.control import Client
from harness.forwarder import Forwarder, bond, eal, environment
from harness.host import settings
from harness.lab import LEFT, RIGHT
from harness.network import read_frame, wait_until
from harness.paths import BUILD

ON_A_NETWORK = [pytest.mark.root, pytest.mark.netns, pytest.mark.kernel]
ETH_P_SLOW = 0x8809


def on_a_network(test):
    for mark in ON_A_NETWORK:
        test = mark(test)
    return test


class FakeDevice:
    def __init__(self, directory):
        if machine.is_sanitized():
            pytest.skip("a sanitizer's runtime must be the first library to be loaded")
        self.fifo = directory / "events"
        os.mkfifo(self.fifo)
        library = BUILD / "tests" / "e2e" / "fake_device.so"
        self.env = {"LD_PRELOAD": library, "FAKE_DEVICE_EVENTS": self.fifo}

    def event(self, text):
        self.fifo.write_text(text + "\n")


@pytest.fixture
def fake(tmp_path):
    return FakeDevice(tmp_path)


@pytest.mark.parametrize("mode", [0, 1, 2, 3])
@pytest.mark.parametrize("members", [("net_null0", "net_null1"), (0, 1)], ids=["names", "ids"])
def test_a_bond_is_one_port(bpf_prog, mode, members):
    ports = eal("net_null0", "net_null1", bond(mode, *members))
    with Forwarder(*ports, bpf_prog("pass"), "--engine", "rte") as forwarder:
        with Client(forwarder) as client:
            client.wait_for(lambda stats: stats["counters"]["forwarded"] > 1000, "frames")
        report = forwarder.stop()
    assert [(port["number"], port["name"]) for port in report["ports"]] == [(2, "net_bonding0")]


def test_a_bond_beside_a_port_is_paired_with_that(bpf_prog):
    ports = eal("net_null0", "net_null1", "net_null2", bond(1, "net_null0", "net_null2"))
    with Forwarder(*ports, bpf_prog("pass"), "--engine", "rte") as forwarder:
        assert "XDP_PASS goes to net_bonding0" in forwarder.stderr
        assert [port["number"] for port in forwarder.stop()["ports"]] == [1, 3]


@pytest.mark.parametrize(
    ("members", "options", "status", "message"),
    [
        (("net_null0", "net_null7"), (), 3, "members that exist"),
        (("net_null0", "net_null0"), (), 3, "once each"),
        (("net_null0", "net_null1"), ("--maps", "missing.json"), 2, "missing.json"),
        (("net_null0", "net_null1"), ("--rxq", 1024, "--rxd", 32768), 3, "memory"),
    ],
)
def test_a_start_with_a_bond_fails_in_order(
    xdpburst, bpf_prog, tmp_path, members, options, status, message
):
    line = (*eal("net_null0", "net_null1", bond(1, *members)), bpf_prog("pass"), *options)
    assert message in xdpburst("fwd", *line, status=status, env=environment(tmp_path)).stderr


def test_two_bonds_cannot_share_a_member(xdpburst, bpf_prog, tmp_path):
    first = bond(1, "net_null0")
    line = (*eal("net_null0", first, first.replace("bonding0", "bonding1")), bpf_prog("pass"))
    assert "another bond" in xdpburst("fwd", *line, status=3, env=environment(tmp_path)).stderr


def lacp_answer(request, port):
    """From a switch that agrees with all that the request says."""
    actor = request[18:36]
    aggregating = 0x3F
    switch = struct.pack("!H6sHHHB3x", 1, packets.mac("02:00:00:00:00:aa"), 1, 1, port, aggregating)
    body = b"\1\1" + b"\1\x14" + switch + b"\2\x14" + actor + b"\3\x10" + bytes(66)
    return packets.ether(body, ETH_P_SLOW, dst_mac="01:80:c2:00:00:02")


@on_a_network
def test_an_idle_bond_speaks_lacp(lab, bpf_prog):
    wires = lab.wires(lab.hosts(None, None))
    members = [f"net_af_packet{number},iface=p{number}" for number in range(2)]
    ports = eal(*members, bond(4, "net_af_packet0", "net_af_packet1"))
    forwarder = lab.forwarder(*ports, bpf_prog("drop"), "--idle-sleep", 1000)
    collecting = 0x10
    for _ in range(20):
        requests = [read_frame(wire) for wire in wires]
        assert {request[12:15] for request in requests} == {b"\x88\x09\1"}
        if all(request[32] & collecting for request in requests):
            break
        for number, (wire, request) in enumerate(zip(wires, requests, strict=True)):
            wire.send(lacp_answer(request, number + 1))
    with Client(forwarder) as client:
        for wire in wires:
            wire.send(packets.udp())
        client.wait_for(lambda stats: stats["counters"]["xdp_drop"] == 2, "both frames")
    forwarder.stop()


@on_a_network
def test_linux_gets_nothing_from_the_members_of_a_bond(lab, bpf_prog):
    [client] = lab.hosts(LEFT)
    lab.switch.add_addresses("p0", *RIGHT)
    before = settings(lab.switch)
    ports = eal("net_af_packet0,iface=p0", bond(1, "net_af_packet0"))
    forwarder = lab.forwarder(*ports, bpf_prog("drop"), "--idle-sleep", 1000)
    assert not client.ping(RIGHT[0], wait=0.2)
    forwarder.stop()
    assert settings(lab.switch) == before


@pytest.mark.parametrize("devices", [(), (bond(1, "net_null0"),)], ids=["alone", "in-a-bond"])
def test_a_port_that_is_reset_is_started_again(bpf_prog, fake, devices):
    ports = eal("net_null0", "net_null1", *devices)
    with Forwarder(*ports, bpf_prog("pass"), "--engine", "rte", env=fake.env) as forwarder:
        requests = forwarder.stderr.count("fake: all multicast")
        assert requests >= 2
        fake.event("reset 0")
        forwarder.wait_for("fake: reset 0")
        forwarder.wait_for(": link up")
        assert forwarder.stderr.count("fake: all multicast") > requests
        with Client(forwarder) as client:

            def forwarded():
                return [port["counters"]["forwarded"] for port in client.call("stats")["ports"]]

            before = forwarded()
            wait_until(lambda: min(map(int.__sub__, forwarded(), before)) > 0, "both ways")
        forwarder.stop()


@pytest.mark.parametrize(
    ("event", "cause"), [("removal 1", "was removed"), ("fatal-reset 1", "did not come back")]
)
def test_a_port_that_is_lost_ends_the_run_in_order(bpf_prog, fake, tmp_path, event, cause):
    line = (*eal("net_null0", "net_null1"), bpf_prog("blocklist"), "--state", tmp_path / "state")
    with Forwarder(*line, "--engine", "rte", env=fake.env) as forwarder:
        forwarder.ctl("map", "update", "blocked_v4", "192.0.2.66", 0)
        fake.event(event)
        forwarder.process.wait(60)
        forwarder.stop(status=3)
        assert "net_null1 is lost" in forwarder.stderr and cause in forwarder.stderr
    assert '"0xc0","0x00","0x02","0x42"' in (tmp_path / "state").read_text()


def test_a_bond_lasts_as_long_as_one_member(bpf_prog, fake):
    ports = eal("net_null0", "net_null1", bond(1, "net_null0", "net_null1"))
    with Forwarder(*ports, bpf_prog("drop"), "--engine", "rte", env=fake.env) as forwarder:
        fake.event("removal 1")
        forwarder.wait_for("port 1, was removed")
        with Client(forwarder) as client:
            client.let_packets_pass()
        fake.event("removal 0")
        assert forwarder.process.wait(60) == 3


@on_a_network
def test_the_port_joins_the_groups_of_its_tap_device(lab, bpf_prog, fake):
    line = (*eal("net_null0,no-rx=1"), bpf_prog("pass"), "--pass", "linux", "--idle-sleep", 1000)
    forwarder = lab.forwarder(*line, env=fake.env)
    lab.switch.add_addresses("xdpb0", *RIGHT)
    lab.switch.ip("maddr add 01:00:5e:00:00:12 dev xdpb0")
    for neighbour_discovery_and_vrrp in ("33:33:FF:00:00:02", "01:00:5E:00:00:12"):
        forwarder.wait_for(f"fake: group 0 {neighbour_discovery_and_vrrp}")


def test_a_callback_that_is_running_is_waited_for_at_the_end(bpf_prog, fake):
    line = (*eal("net_null0,no-rx=1"), bpf_prog("pass"), "--engine", "rte")
    with Forwarder(*line, env=fake.env) as forwarder:
        forwarder.stop()
        assert forwarder.stderr.count("fake: unregistered 0") == 3
