# SPDX-License-Identifier: BSD-3-Clause
"""A port's fault is told once and counted, and forwarding resumes when it is over."""

import pytest

from harness import packets
from harness.control import Client
from harness.forwarder import eal
from harness.lab import BOTH_PORTS, LEFT, RIGHT
from harness.network import read_frame

pytestmark = [pytest.mark.root, pytest.mark.netns, pytest.mark.kernel]

FRAME = packets.udp(bytes(1000))


def test_a_port_that_refuses_to_transmit(lab, bpf_prog):
    hosts = lab.hosts(None, None)
    left, right = lab.wires(hosts)
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("pass"))
    hosts[1].ip("link set eth0 mtu 500")
    with Client(forwarder) as client:
        for frame in [FRAME, packets.udp(b"short")] * 5:
            left.send(frame)
        assert [read_frame(right) for _ in range(5)] == [packets.udp(b"short")] * 5
        client.wait_for(lambda stats: stats["ports"][1]["counters"]["tx_full"] == 5, "refusals")
    hosts[1].ip("link set eth0 mtu 1500")
    left.send(FRAME)
    assert read_frame(right) == FRAME
    assert forwarder.stop()["delivered"]["forwarded"] == 6


def test_what_an_interface_loses_reaches_the_statistics(lab, bpf_prog):
    [host] = lab.hosts(None)
    [wire] = lab.wires([host])
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("drop"), "--rxd", 8, "--pass", "drop")
    lab.switch.ip("link set p0 mtu 9000")
    host.ip("link set eth0 mtu 9000")
    for _ in range(3):
        wire.send(packets.udp(bytes(8000)))
    with Client(forwarder) as client:
        client.wait_for(lambda stats: stats["ports"][0]["device"]["rx_errors"] == 3, "errors")
        forwarder.wait_for("p0: dropping frames that are too long")
        with forwarder.paused():
            for _ in range(1000):
                wire.send(FRAME)

        def all_are_counted(stats):
            return stats["counters"]["received"] + stats["ports"][0]["device"]["rx_missed"] == 1000

        missed = client.wait_for(all_are_counted, "frames")["ports"][0]["device"]["rx_missed"]
    metrics = forwarder.ctl("metrics").stdout.splitlines()
    assert f'xdpburst_rx_missed_packets_total{{port="p0"}} {missed}' in metrics
    assert 'xdpburst_rx_errors_total{port="p0"} 3' in metrics
    assert forwarder.stop()["ports"][0]["rx_missed"] == missed > 0
    assert forwarder.stderr.count("too long") == 1


@pytest.mark.parametrize("queues", [1, 2])
def test_an_interface_that_is_removed_and_made_again(lab, bpf_prog, queues):
    left, right = lab.hosts(LEFT, RIGHT)
    ifindex = lab.switch.ifindex("p1")
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("pass"), "--rxq", queues)
    lab.switch.ip("link del p1")
    forwarder.wait_for("p1 was removed")
    forwarder.wait_for("p1: link down")
    assert not left.ping(RIGHT[0], wait=0.05)
    lab.switch.connect("p1", right)
    right.add_addresses("eth0", *RIGHT)
    forwarder.wait_for("p1: link up")
    assert right.ping(LEFT[0])
    report = forwarder.stop()
    assert report["dropped"]["port_down"] > 0
    assert report["ports"][1]["ifindex"] == ifindex != lab.switch.ifindex("p1")
    assert forwarder.stderr.count("was removed") == forwarder.stderr.count("p1 is back") == 1


def test_an_interface_that_comes_back_unseen_with_its_ifindex(lab, bpf_prog):
    left, right = lab.hosts(LEFT, RIGHT)
    ifindex = lab.switch.ifindex("p1")
    forwarder = lab.forwarder(*BOTH_PORTS, bpf_prog("pass"))
    with forwarder.paused():
        lab.switch.ip("link del p1")
        lab.switch.connect("p1", right, ifindex=ifindex)
        right.add_addresses("eth0", *RIGHT)
    forwarder.wait_for("p1: link up")
    assert left.ping(RIGHT[0])


def test_a_driver_that_does_not_notice_its_interface_going_down(lab, bpf_prog):
    lab.hosts(None)
    ports = eal("net_af_xdp0,iface=p0", "net_null0")
    forwarder = lab.forwarder(*ports, bpf_prog("pass"), "--ifindex", "7,8", "--burst", 1)
    with Client(forwarder) as client:
        lab.switch.ip("link set p0 down")
        stats = client.wait_for(lambda stats: stats["counters"]["port_down"] > 0, "drops")
        forwarder.wait_for("net_af_xdp0: link down")
        lab.switch.ip("link set p0 up")
        sent = stats["counters"]["forwarded"]
        client.wait_for(lambda stats: stats["counters"]["forwarded"] > sent + 100, "frames")


def test_a_tap_device_that_is_set_down_and_then_removed(lab, bpf_prog):
    [client] = lab.hosts(LEFT)
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), "--pass", "linux")
    lab.switch.ip("link set xdpb0 down")
    forwarder.wait_for("xdpb0: link down")
    assert not client.ping(RIGHT[0], wait=0.05)

    # Another device has its name for a while.
    lab.switch.ip("link set xdpb0 name old", "link add xdpb0 type veth", "link del old")
    forwarder.wait_for("xdpb0 was removed")
    assert [port["up"] for port in forwarder.ctl("stats", "--json").json["ports"]] == [False, True]
    lab.switch.ip("link del xdpb0")
    forwarder.wait_for("xdpb0: link up")
    lab.switch.add_addresses("xdpb0", *RIGHT)
    assert lab.switch.ping(LEFT[0])
    assert forwarder.stop()["dropped"]["pass_refused"] > 0
    assert forwarder.stderr.count("was removed") == forwarder.stderr.count("xdpb0 is back") == 1
