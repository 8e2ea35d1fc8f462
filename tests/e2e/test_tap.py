# SPDX-License-Identifier: BSD-3-Clause
"""The TAP device of --pass linux, across restarts and link changes."""

import signal

import pytest

from harness.forwarder import eal
from harness.host import link, output, refused, stop, taking
from harness.lab import LEFT, RIGHT
from harness.network import tcp_pair

pytestmark = [pytest.mark.root, pytest.mark.netns, pytest.mark.kernel]

INTO_LINUX = ("--pass", "linux", "--engine", "rte")


@pytest.mark.parametrize("way", ["iface", "af_xdp"])
def test_the_device_has_the_address_of_its_interface(lab, bpf_prog, way):
    [client] = lab.hosts(LEFT)
    forwarder = lab.forwarder(*taking(way), bpf_prog("pass"), *INTO_LINUX)
    assert link(lab.switch, "xdpb0")["address"] == link(lab.switch, "p0")["address"]
    lab.switch.add_addresses("xdpb0", *RIGHT)
    assert client.ping(RIGHT[0])
    assert "DUP" not in output(client, "ping", "-c", "3", "-i", "0.01", RIGHT[0])
    stop(forwarder)


@pytest.mark.parametrize("driver", ["net_null", "net_ring", "net_tap"])
def test_the_address_is_the_same_at_each_start(lab, bpf_prog, driver):
    addresses = []
    for _ in range(2):
        ports = eal(f"{driver}0", f"{driver}1")
        forwarder = lab.forwarder(*ports, bpf_prog("drop"), *INTO_LINUX)
        addresses.append([link(lab.switch, name)["address"] for name in ("xdpb0", "xdpb1")])
        forwarder.end()
    assert addresses[0] == addresses[1]
    assert len(set(addresses[0])) == 2


def test_a_persistent_device_keeps_addresses_routes_and_sessions(lab, bpf_prog):
    [client] = lab.hosts(LEFT)
    lab.switch.ip("tuntap add xdpb0 mode tap")
    lab.switch.add_addresses("xdpb0", *RIGHT)
    line = ("--iface", "p0", bpf_prog("pass"), *INTO_LINUX)
    forwarder = lab.forwarder(*line)
    lab.switch.ip(
        f"route add 198.51.100.0/24 via {LEFT[0]}",
        "neigh add 192.0.2.9 lladdr 02:00:00:00:00:09 dev xdpb0",
    )
    near, far = (lab.cleanup.enter_context(end) for end in tcp_pair(client, lab.switch, RIGHT[0]))
    for how, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0)):
        forwarder.end(how, status)
        assert "NO-CARRIER" in link(lab.switch, "xdpb0")["flags"]
        forwarder = lab.forwarder(*line)
        near.sendall(b"again")
        assert far.recv(10) == b"again"
        assert client.ping(RIGHT[1])
        assert "198.51.100.0/24" in output(lab.switch, "ip", "route")
        assert "192.0.2.9" in output(lab.switch, "ip", "neigh")


def test_a_persistent_device_gets_its_offloads_back(lab, bpf_prog):
    lab.hosts(None)
    lab.switch.ip("tuntap add xdpb0 mode tap")

    def segments():
        return "tcp-segmentation-offload: on" in output(lab.switch, "ethtool", "-k", "xdpb0")

    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), *INTO_LINUX)
    assert segments()
    forwarder.stop()
    assert not segments()


@pytest.mark.parametrize("flags", ["", "pi", "vnet_hdr"])
def test_a_persistent_device_gets_its_flags_back(lab, bpf_prog, tmp_path, flags):
    lab.switch.ip(f"tuntap add xdpb0 mode tap {flags}", "link add xdpb1 type veth")
    before = link(lab.switch, "xdpb0")["linkinfo"]
    refused(lab, tmp_path, *eal("net_null0", "net_null1"), bpf_prog("drop"), *INTO_LINUX, status=3)
    assert link(lab.switch, "xdpb0")["linkinfo"] == before
    lab.forwarder(*eal("net_null0,no-rx=1"), bpf_prog("drop"), *INTO_LINUX).stop()
    assert link(lab.switch, "xdpb0")["linkinfo"] == before


def test_the_device_has_the_carrier_of_its_port(lab, bpf_prog):
    [client] = lab.hosts(None)
    client.ip("link set eth0 down")
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), *INTO_LINUX)
    assert "LOWER_UP" not in link(lab.switch, "xdpb0")["flags"]
    for state in ("up", "down"):
        client.ip(f"link set eth0 {state}")
        forwarder.wait_for(f"p0: link {state}")
        assert ("LOWER_UP" in link(lab.switch, "xdpb0")["flags"]) == (state == "up")


@pytest.mark.parametrize("make", ["link add xdpb0 type veth", "tuntap add xdpb0 mode tun"])
def test_another_kind_of_device_is_left_alone(lab, bpf_prog, tmp_path, make):
    lab.hosts(None)
    lab.switch.ip(make)
    said = refused(lab, tmp_path, "--iface", "p0", bpf_prog("pass"), *INTO_LINUX, status=3)
    assert "xdpb0" in said and "--tap-prefix" in said


def test_a_device_that_is_in_use_is_left_alone(lab, bpf_prog, tmp_path):
    ports = eal("net_null0,no-rx=1")
    lab.forwarder(*ports, bpf_prog("pass"), *INTO_LINUX, "--idle-sleep", 1000)
    said = refused(lab, tmp_path, *ports, bpf_prog("pass"), *INTO_LINUX, status=3)
    assert "another process uses it" in said
