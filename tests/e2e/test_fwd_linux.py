# SPDX-License-Identifier: BSD-3-Clause
"""fwd between Linux hosts in network namespaces."""

import contextlib
import random
import socket
import struct

import pytest

from harness import packets
from harness.bpf import libxdp_object
from harness.forwarder import eal, spread_over
from harness.lab import BOTH_PORTS, LEFT, RIGHT
from harness.native_xdp import NativeObject
from harness.network import read_frame, tcp_pair, tcp_transfer, udp_transfer

pytestmark = [pytest.mark.root, pytest.mark.netns, pytest.mark.kernel]

PAYLOAD = random.Random(1).randbytes(8 << 20)
TRAINS = [[random.Random(n * 64 + i).randbytes(50 + 30 * n) for i in range(40)] for n in range(40)]


@pytest.mark.parametrize(
    ("mtu", "options"),
    [(1500, ()), (9000, ("--rxq", 2, "--nb-cores", 2))],
    ids=["plain", "jumbo-two-workers"],
)
def test_hosts_talk_with_their_offloads_on(lab, bpf_prog, mtu, options):
    left, right = lab.hosts(LEFT, RIGHT, mtu=mtu)
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("blocklist"), *options)
    for address in RIGHT:
        assert left.ping(address, "-M", "do", "-s", str(mtu - 48))
        assert tcp_transfer(left, right, address, PAYLOAD) == PAYLOAD
        assert udp_transfer(left, right, address, TRAINS) == TRAINS
    report = forwarder.stop()
    assert report["ports"][0]["received"] > 2 * len(PAYLOAD) / mtu
    assert [port["rx_errors"] for port in report["ports"]] == [0, 0]
    assert report["dropped"]["too_long"] == report["verdicts"]["xdp_drop"] == 0
    assert [port["ifindex"] for port in report["ports"]] == [*map(lab.switch.ifindex, ["p0", "p1"])]


def test_a_blocklist_entry_stops_ping_and_tcp(lab, bpf_prog):
    left, right = lab.hosts(LEFT, RIGHT)
    maps = {"blocked_v4": [{"key": LEFT[0], "value": 0}]}
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("blocklist"), maps=maps)
    assert left.ping(RIGHT[1])
    assert not left.ping(RIGHT[0], wait=0.2)
    with pytest.raises(TimeoutError):
        tcp_pair(left, right, RIGHT[0], timeout=0.2)
    assert forwarder.stop()["verdicts"]["xdp_drop"] == 2


def test_rules_of_xdp_filter_take_effect_at_once(lab):
    left, right = lab.hosts(LEFT, RIGHT)
    forwarder = lab.forwarder(*BOTH_PORTS, libxdp_object("xdpfilt_alw_all"))
    source = "hex:" + socket.inet_aton(LEFT[0]).hex()
    assert left.ping(RIGHT[0])
    # The value's lowest bit matches the address as a source.
    forwarder.ctl("map", "update", "filter_ipv4", source, 1)
    assert not left.ping(RIGHT[0], wait=0.1)
    forwarder.ctl("map", "delete", "filter_ipv4", source)
    assert tcp_transfer(left, right, RIGHT[0], PAYLOAD) == PAYLOAD
    assert forwarder.stop()["verdicts"]["xdp_drop"] == 1


def test_frames_arrive_once_and_with_their_tags(lab, bpf_prog):
    left, right = lab.wires(lab.hosts(None, None))
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("pass"))
    frames = [packets.udp(bytes(1472), vlans=vlans) for vlans in [(), (0,), (0xE005,)]]
    frames.append(packets.udp(b"both tags", vlans=(7, 8)).replace(b"\x81\x00", b"\x88\xa8", 1))
    for frame in frames:
        left.send(frame)
    assert [read_frame(right) for _ in frames] == frames
    assert forwarder.stop()["received"] == len(frames)


def test_link_changes_are_followed(lab, bpf_prog):
    left, right = lab.hosts(LEFT, RIGHT)
    right.ip("link set eth0 down")
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("pass"))
    assert not left.ping(RIGHT[0], wait=0.1)
    right.ip("link set eth0 up")
    forwarder.wait_for("p1: link up")
    assert right.ping(LEFT[0])
    lab.switch.ip("link del p1")
    forwarder.wait_for("p1: link down")
    assert forwarder.stop()["dropped"]["port_down"] > 0


def test_an_empty_pool_is_counted_and_recovers(lab, bpf_prog):
    left, right = lab.wires(lab.hosts(None, None))
    options = ("--total-num-mbufs", 128, "--mbcache", 1, "--idle-sleep", 50000)
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("spreader"), *options, maps=spread_over(1))
    frames = [packets.udp(struct.pack("!H", n)) for n in range(1000)]
    # The frames pile up, and the receiver then outruns the cpumap's worker, which sends them.
    with forwarder.paused():
        for frame in frames:
            left.send(frame)
    assert [read_frame(right) for _ in frames] == frames
    assert forwarder.stop()["ports"][0]["rx_no_mbuf"] > 0


@pytest.mark.parametrize("gro", ["on", "tcp", "off"])
def test_linux_is_reached_through_cpumap_gro_and_tap(lab, bpf_prog, gro):
    [client] = lab.hosts(LEFT)
    options = ("--iface", "p0", "--pass", "linux", "--gro", gro, "--nb-cores", 2)
    forwarder = lab.forwarder(bpf_prog("spreader"), *options, maps=spread_over(1, qsize=8192))
    lab.switch.add_addresses("xdpb0", *RIGHT)
    for server_address, client_address in zip(RIGHT, LEFT, strict=True):
        assert client.ping(server_address)
        assert tcp_transfer(client, lab.switch, server_address, PAYLOAD) == PAYLOAD
        assert udp_transfer(client, lab.switch, server_address, TRAINS) == TRAINS
        assert tcp_transfer(lab.switch, client, client_address, PAYLOAD) == PAYLOAD
    report = forwarder.stop()
    details = report["details"]
    assert details["cpumap_dequeued"] > 2 * len(PAYLOAD) / 1500
    assert report["dropped"]["pass_refused"] == 0
    assert details["gro_in"] == 0 if gro == "off" else details["gro_out"] < details["gro_in"] / 2
    assert "warning" not in forwarder.stderr


def test_the_af_xdp_driver(lab, bpf_prog):
    left, right = lab.wires(lab.hosts(None, None))
    devices = eal("net_af_xdp0,iface=p0", "net_af_xdp1,iface=p1")
    forwarder = lab.forwarder(*devices, bpf_prog("pass"), "--mbcache", 0)
    # No cache, and more frames than the pool has mbufs, so that every one of them is used.
    frames = [packets.udp(bytes([n]) * 1400) for n in range(50)]
    for _ in range(500):
        for frame in frames:
            left.send(frame)
        assert [read_frame(right) for _ in frames] == frames
    assert forwarder.stop(driver_keeps_mbufs=True)["received"] == 500 * len(frames)


def test_the_tap_driver_gets_its_queues_in_pairs(lab, bpf_prog):
    devices = eal("net_tap0", lcores=2)
    report = lab.forwarder(*devices, bpf_prog("drop"), "--nb-cores", 2).stop()
    assert len(report["workers"]) == 2


def test_segmentation_behind_ipv6_options(lab, bpf_prog):
    [client] = lab.hosts(LEFT)
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), "--pass", "linux")
    lab.switch.add_addresses("xdpb0", *RIGHT)
    padding = bytes([0, 0, 1, 4, 0, 0, 0, 0])
    data = PAYLOAD[:10000]
    for ends in ((client, lab.switch, RIGHT[1]), (lab.switch, client, LEFT[1])):
        near, far = tcp_pair(*ends)
        with near, far, far.makefile("rb") as stream:
            near.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, padding)
            near.sendall(data)
            assert stream.read(len(data)) == data
    assert [port["rx_errors"] for port in forwarder.stop()["ports"]] == [0, 0]


@pytest.mark.parametrize("driver", ["af_xdp", "af_packet"])
def test_linux_is_reached_from_a_dpdk_port(lab, bpf_prog, driver):
    [client] = lab.hosts(LEFT)
    options = (bpf_prog("spreader"), "--pass", "linux", "--idle-sleep", 100)
    devices = eal(f"net_{driver}0,iface=p0", lcores=2)
    forwarder = lab.forwarder(*devices, *options, maps=spread_over(0))
    lab.switch.add_addresses("xdpb0", *RIGHT)
    data = PAYLOAD[: 1 << 20]
    for server_address, client_address in zip(RIGHT, LEFT, strict=True):
        assert client.ping(server_address)
        assert tcp_transfer(client, lab.switch, server_address, data) == data
        assert tcp_transfer(lab.switch, client, client_address, data) == data
    report = forwarder.stop(driver_keeps_mbufs=driver == "af_xdp")
    assert report["details"]["gro_out"] < report["details"]["gro_in"]


STATIONS = ["02:00:00:00:01:00", "02:00:00:00:01:01", "02:00:00:00:01:02"]


def switch_traffic(wires):
    """Sends from each host to each other and to all. Returns what each host then receives."""
    received = [[] for _ in wires]
    for sender, wire in enumerate(wires):
        others = [number for number in range(len(wires)) if number != sender]
        for target in [*(STATIONS[number] for number in others), "ff:ff:ff:ff:ff:ff"]:
            for size in (18, 700, 1400):
                wire.send(packets.udp(PAYLOAD[:size], src_mac=STATIONS[sender], dst_mac=target))
        for number in others:
            received[number] += sorted(read_frame(wires[number]) for _ in range(6))
    for wire in wires:
        wire.settimeout(0.02)
        with pytest.raises(TimeoutError):
            read_frame(wire)
        wire.settimeout(10)
    return received


def test_redirect_and_broadcast_match_native_xdp(lab, bpf_prog):
    hosts = lab.hosts(None, None, None)
    wires = lab.wires(hosts)
    names = ["p0", "p1", "p2"]
    ifindexes = [lab.switch.ifindex(name) for name in names]
    maps = {
        "ports": [{"key": n, "value": {"ifindex": index}} for n, index in enumerate(ifindexes)],
        "stations": [{"key": mac, "value": n} for n, mac in enumerate(STATIONS)],
        "port_vlans": [{"key": ifindexes[2], "value": 100}],
    }
    maps["ports"][2]["value"]["prog"] = "add_vlan"
    forwarder = lab.forwarder(
        *(f"--iface={name}" for name in names), bpf_prog("forwarder"), maps=maps
    )
    ours = switch_traffic(wires)
    assert forwarder.stop()["details"]["copies_sent"] == 18

    switch = lab.cleanup.enter_context(contextlib.closing(NativeObject(bpf_prog("forwarder"))))
    passer = lab.cleanup.enter_context(contextlib.closing(NativeObject(bpf_prog("pass"))))
    switch.update(lab.switch, "port_vlans", struct.pack("I", ifindexes[2]), struct.pack("H", 100))
    for n, host in enumerate(hosts):
        slot = struct.pack("I", n)
        egress = switch.program_fd("add_vlan") if n == 2 else 0
        switch.update(lab.switch, "ports", slot, struct.pack("Ii", ifindexes[n], egress))
        switch.update(lab.switch, "stations", packets.mac(STATIONS[n]), slot)
        switch.attach(lab.switch, names[n], "forwarder")
        # A veth takes redirected frames only while its own end runs XDP.
        passer.attach(host, "eth0", "pass")
    assert ours == switch_traffic(wires)
    assert all(frame[12:16] == b"\x81\x00\x00\x64" for frame in ours[2])
