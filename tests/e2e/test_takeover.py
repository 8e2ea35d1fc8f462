# SPDX-License-Identifier: BSD-3-Clause
"""fwd in the place of kernel XDP, on the interface of a host."""

import contextlib
import fcntl
import os
import random
import signal
import socket
import struct
import subprocess
import sys

import pytest

from harness import machine, packets
from harness.control import Client
from harness.forwarder import eal
from harness.host import (
    BLOCKED,
    BLOCKLIST,
    WAYS,
    client_of_host,
    datagrams_received,
    link,
    output,
    refused,
    settings,
    stop,
    taking,
)
from harness.lab import BOTH_PORTS, LEFT, RIGHT
from harness.native_xdp import NativeObject
from harness.network import family_of, read_frame, tcp_pair, tcp_transfer, udp_transfer, wait_until
from harness.paths import ROOT

pytestmark = [pytest.mark.root, pytest.mark.netns, pytest.mark.kernel]

PAYLOAD = random.Random(1).randbytes(1 << 20)
TRAINS = [[random.Random(n * 64 + i).randbytes(50 + 90 * n) for i in range(20)] for n in range(10)]
MAIN_WAYS = ["iface", "af_xdp"]
CAP_NET_ADMIN, CAP_NET_RAW, CAP_BPF = 12, 13, 39

GROW = """
SEC("xdp") int grow(struct xdp_md *ctx)
{
    return bpf_xdp_adjust_tail(ctx, 100) ? XDP_ABORTED : XDP_PASS;
}
"""


def kernel_program(lab, obj, name):
    native = lab.cleanup.enter_context(contextlib.closing(NativeObject(obj)))
    native.attach(lab.switch, "p0", name)
    return native


def nothing_arrives(wire):
    wire.settimeout(0.2)
    with pytest.raises(TimeoutError):
        read_frame(wire)


@pytest.mark.parametrize("way", WAYS)
def test_the_host_works_behind_the_program_and_afterwards(lab, bpf_prog, way):
    client = client_of_host(lab)
    before = settings(lab.switch)
    forwarder = lab.forwarder(*taking(way), bpf_prog("blocklist"), maps=BLOCKLIST)
    assert settings(lab.switch)[2:4] == before[2:4], "the routes have changed"
    assert link(lab.switch, "p0")["promiscuity"] == 0
    for near, far, blocked in zip(LEFT, RIGHT, BLOCKED, strict=True):
        assert client.ping(far)
        assert tcp_transfer(client, lab.switch, far, PAYLOAD) == PAYLOAD
        assert tcp_transfer(lab.switch, client, near, PAYLOAD) == PAYLOAD
        assert (
            machine.is_linux_before(6, 2) or udp_transfer(client, lab.switch, far, TRAINS) == TRAINS
        )
        assert datagrams_received(client, lab.switch, near, far) == 60
        assert datagrams_received(client, lab.switch, blocked, far) == 0
    report = stop(forwarder)
    assert report["verdicts"]["xdp_drop"] == 120
    assert report["delivered"]["passed"] == report["verdicts"]["xdp_pass"]
    assert "warning" not in forwarder.stderr
    assert settings(lab.switch) == before
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 60


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_a_session_survives_a_start_a_swap_a_kill_and_a_restart(lab, bpf_prog, tmp_path, way):
    client = client_of_host(lab)
    before = settings(lab.switch)
    near, far = (lab.cleanup.enter_context(end) for end in tcp_pair(client, lab.switch, RIGHT[0]))
    line = (*taking(way), bpf_prog("blocklist"), "--state", tmp_path / "state")

    def check(blocked_gets):
        for sender, receiver in ((near, far), (far, near)):
            sender.sendall(b"still here")
            assert receiver.recv(100) == b"still here"
        assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == blocked_gets

    forwarder = lab.forwarder(*line, maps=BLOCKLIST)
    check(0)
    forwarder.ctl("prog", "load", bpf_prog("blocklist"))
    check(0)
    forwarder.end(signal.SIGKILL, status=-signal.SIGKILL)
    check(60)
    forwarder = lab.forwarder(*line, maps=BLOCKLIST)
    check(0)
    stop(forwarder)
    check(60)
    # Before Linux 6.6, the qdisc that the killed process made is not known to be ours.
    assert settings(lab.switch)[:-1] == before[:-1]


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_the_host_hears_its_own_broadcasts_and_multicasts_once(lab, bpf_prog, way):
    client_of_host(lab)
    lab.forwarder(*taking(way), bpf_prog("drop"), "--engine", "rte")
    for group in ("192.0.2.255", "ff02::1"):
        scope = (0, lab.switch.ifindex("p0")) if ":" in group else ()
        with lab.switch.socket(family_of(group), socket.SOCK_DGRAM) as own:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            own.bind(("", 5353))
            for payload in (b"first", b"second"):
                own.sendto(payload, (group, 5353, *scope))
                assert own.recv(100) == payload


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_an_immediate_restart_after_a_kill(lab, bpf_prog, way):
    client = client_of_host(lab)
    for _ in range(5):
        forwarder = lab.forwarder(*taking(way), bpf_prog("pass"), "--engine", "rte")
        assert client.ping(RIGHT[0])
        forwarder.end(signal.SIGKILL, status=-signal.SIGKILL)


@pytest.mark.parametrize(
    "options",
    [BOTH_PORTS, ("--iface", "p0", "--pass", "drop"), ("--iface", "p0", "--pass", "linux")],
    ids=["port", "drop", "linux"],
)
def test_linux_gets_nothing_whatever_becomes_of_passed_packets(lab, bpf_prog, options):
    client, _ = lab.hosts(LEFT, None)
    lab.switch.add_addresses("p0", *RIGHT)
    assert client.ping(RIGHT[0])
    forwarder = lab.forwarder(*options, bpf_prog("drop"))
    assert not client.ping(RIGHT[0], wait=0.2)
    assert "p0 has an address" in forwarder.stderr
    assert link(lab.switch, "p0")["promiscuity"] == 1
    forwarder.end(signal.SIGKILL, status=-signal.SIGKILL)
    wait_until(lambda: client.ping(RIGHT[0], wait=0.2), "Linux to receive")
    assert link(lab.switch, "p0")["promiscuity"] == 0


def test_passed_frames_arrive_as_the_program_left_them(lab, compile_bpf):
    """Tags and a length past the MTU included, on the interface itself, and with no mark."""
    [wire] = lab.wires(lab.hosts(None))
    lab.forwarder("--iface", "p0", compile_bpf(GROW))
    mine = link(lab.switch, "p0")["address"]
    frames = [packets.udp(bytes(1472), dst_mac=mine, vlans=vlans) for vlans in [(), (0,)]]
    with lab.switch.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x800)) as stack:
        stack.setsockopt(socket.SOL_SOCKET, 75, 1)  # SO_RCVMARK
        for frame in frames:
            wire.send(frame)
            data, marks, _, address = stack.recvmsg(2000, 64)
            assert data == frame[-1500:] + bytes(100)
            assert (address[0], address[2]) == ("p0", socket.PACKET_HOST)
            assert not any(any(mark) for _, _, mark in marks)


@pytest.mark.parametrize(("options", "lengths"), [((), [128] * 10), (("--gro", "on"), [1028])])
@pytest.mark.skipif(machine.is_linux_before(6, 2), reason="Linux takes merged UDP from 6.2 on")
def test_datagrams_are_merged_only_on_request(lab, bpf_prog, options, lengths):
    client = client_of_host(lab)
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), *options)
    assert client.ping(RIGHT[0])
    with lab.switch.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP) as raw:
        udp_transfer(client, lab.switch, RIGHT[0], [[bytes(100)] * 10])
        assert [len(raw.recv(1 << 16)) for _ in lengths] == lengths
    forwarder.stop()


@pytest.mark.parametrize("way", MAIN_WAYS)
@pytest.mark.parametrize(("family", "sums"), [(0, "udpcsum"), (0, "noudpcsum"), (1, "")])
def test_the_hosts_tunnels_work(lab, bpf_prog, way, family, sums):
    client = client_of_host(lab)
    inner = {
        client: ("198.51.100.1", "2001:db8:1::1"),
        lab.switch: ("198.51.100.2", "2001:db8:1::2"),
    }
    for end, device, remote in ((client, "eth0", RIGHT), (lab.switch, "p0", LEFT)):
        tunnel = f"vxlan id 1 remote {remote[family]} dev {device} dstport 4789 {sums}"
        end.ip(f"link add overlay up type {tunnel}")
        end.add_addresses("overlay", *inner[end])
    forwarder = lab.forwarder(*taking(way), bpf_prog("pass"))
    for address in inner[lab.switch]:
        assert tcp_transfer(client, lab.switch, address, PAYLOAD) == PAYLOAD
    assert stop(forwarder)["ports"][0]["rx_errors"] == 0


def test_gro_is_off_only_where_merged_datagrams_would_be_lost(lab, bpf_prog):
    lab.hosts(None)
    output(lab.switch, "ethtool", "-K", "p0", "gro", "on")

    def has_gro():
        return "generic-receive-offload: on" in output(lab.switch, "ethtool", "-k", "p0")

    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"))
    assert has_gro() != machine.is_linux_before(6, 2)
    forwarder.stop()
    assert has_gro()


def test_the_way_into_the_host_is_made_again(lab, bpf_prog):
    client = client_of_host(lab)
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("blocklist"), maps=BLOCKLIST)
    for number, change in enumerate(["link set xdpb-host0 down", "link del xdpb-host1"], 1):
        lab.switch.ip(change)
        wait_until(lambda n=number: forwarder.stderr.count("made again") == n, "a new device")
        assert client.ping(RIGHT[0])
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0


def test_an_interface_that_is_made_again_is_taken_again(lab, bpf_prog):
    client = client_of_host(lab)
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("blocklist"), maps=BLOCKLIST)
    lab.switch.ip("link del p0")
    client = client_of_host(lab)
    forwarder.wait_for("p0 is back")
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0


def test_an_interface_that_moves_to_another_namespace_is_let_go(lab, bpf_prog):
    client = client_of_host(lab)
    other = lab.namespace()
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), "--engine", "rte")
    lab.switch.ip(f"link set p0 netns /proc/{os.getpid()}/fd/{other.fd}")
    forwarder.wait_for("p0 was removed")
    other.ip("link set p0 up")
    other.add_addresses("p0", *RIGHT)
    assert client.ping(RIGHT[0])


def test_the_host_may_raise_its_mtu(lab, bpf_prog):
    client = client_of_host(lab)
    line = ("--iface", "p0", bpf_prog("blocklist"), "--engine", "rte")
    forwarder = lab.forwarder(*line, maps=BLOCKLIST)
    lab.switch.ip("link set p0 mtu 9001")
    client.ip("link set eth0 mtu 9001")
    jumbo = ("-M", "do", "-s", "8973")
    assert client.ping(RIGHT[0], *jumbo)
    assert tcp_transfer(client, lab.switch, RIGHT[1], PAYLOAD) == PAYLOAD
    assert not client.ping(RIGHT[0], *jumbo, "-I", BLOCKED[0], wait=0.2)
    assert forwarder.stop()["verdicts"]["xdp_drop"] == 1


def test_the_prompt_never_leaves_the_host_cut_off(lab, bpf_prog):
    client = client_of_host(lab)
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("pass"), "-i", stdin=subprocess.PIPE)
    with forwarder.process.stdin as prompt:
        prompt.write(b"stop\n")
        prompt.flush()
        forwarder.wait_for("would cut the host off")
        assert client.ping(RIGHT[0])


def test_it_needs_no_more_capabilities_than_the_manual_says(lab, bpf_prog, tmp_path):
    client = client_of_host(lab)
    needed = {CAP_NET_ADMIN, CAP_NET_RAW, CAP_BPF}
    line = ("--iface", "p0", bpf_prog("pass"))
    for missing in needed:
        said = refused(
            lab,
            tmp_path,
            *line,
            status=3,
            preexec_fn=lambda gone=missing: machine.without_privilege(needed - {gone}),
        )
        assert "run as root" in said
    lab.forwarder(*line, preexec_fn=lambda: machine.without_privilege(needed))
    assert client.ping(RIGHT[0])


def test_a_filter_of_the_operator_stays_and_sees_what_passes(lab, bpf_prog):
    client = client_of_host(lab)
    output(lab.switch, "tc", "qdisc", "add", "dev", "p0", "clsact")
    drop_all = ("bpf", "bytecode", "1,6 0 0 0,")
    output(lab.switch, "tc", "filter", "add", "dev", "p0", "ingress", "prio", "9", *drop_all)
    filters = output(lab.switch, "tc", "filter", "show", "dev", "p0", "ingress")
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("blocklist"), maps=BLOCKLIST)
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0
    forwarder.stop()
    assert output(lab.switch, "tc", "filter", "show", "dev", "p0", "ingress") == filters != ""


@pytest.mark.parametrize("way", MAIN_WAYS)
def test_two_forwarders_do_not_share_an_interface(lab, bpf_prog, tmp_path, way):
    client = client_of_host(lab)
    lab.forwarder(*taking(way), bpf_prog("blocklist"), maps=BLOCKLIST)
    for second in MAIN_WAYS:
        said = refused(lab, tmp_path, *taking(second), bpf_prog("pass"), status=3)
        assert "p0 is already a port" in said
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0


def test_a_listening_pcap_port_is_refused(lab, bpf_prog, tmp_path):
    lab.hosts(None)
    ports = eal("net_pcap0,rx_iface=p0,tx_iface=p0")
    assert "--iface" in refused(lab, tmp_path, *ports, bpf_prog("drop"), status=3)


def test_pass_host_needs_an_interface(lab, bpf_prog, tmp_path):
    for device in ("net_null0", "net_tap0"):
        said = refused(lab, tmp_path, *eal(device), bpf_prog("pass"), "--pass", "host", status=2)
        assert f"{device} has none" in said


# A start that fails


@pytest.mark.parametrize("way", MAIN_WAYS)
@pytest.mark.parametrize("protected", [True, False])
def test_a_failed_start_changes_nothing(lab, bpf_prog, tmp_path, way, protected):
    client = client_of_host(lab)
    lab.switch.ip("tuntap add xdpb0 mode tap vnet_hdr", "link set p0 promisc on")
    if protected:
        kernel_program(lab, bpf_prog("drop"), "drop")
    before = settings(lab.switch)
    no_such_port = tmp_path / "maps.json"
    no_such_port.write_text('{"ports": [{"key": 0, "value": 999}]}')
    for wrong in (
        ("no-such-object.o",),
        (bpf_prog("pass"), "--maps", "no-such-file.json"),
        (bpf_prog("pass"), "--state", "/no/such/directory/state"),
        (bpf_prog("pass"), "--socket", "/no/such/directory/socket"),
        (bpf_prog("pass"), "--portmask", "2"),
        (bpf_prog("pass"), "--iface", "no-such-device"),
        (bpf_prog("forwarder"), "--maps", no_such_port, "--pass", "linux"),
    ):
        assert "forwarding on" not in refused(lab, tmp_path, *taking(way), *wrong, status=None)
        assert settings(lab.switch) == before, wrong
    assert client.ping(RIGHT[0], wait=0.1 if protected else 10) != protected


def test_af_xdp_does_not_remove_the_kernels_program(lab, bpf_prog, tmp_path):
    client_of_host(lab)
    kernel_program(lab, bpf_prog("drop"), "drop")
    before = settings(lab.switch)
    said = refused(lab, tmp_path, *taking("af_xdp"), bpf_prog("pass"), status=3)
    assert "ip link set p0 xdp off" in said
    assert settings(lab.switch) == before


def test_an_interface_is_taken_from_the_kernels_program_without_a_gap(lab, bpf_prog):
    client = client_of_host(lab)
    native = kernel_program(lab, bpf_prog("blocklist"), "blocklist")
    native.update(lab.switch, "blocked_v4", socket.inet_aton(BLOCKED[0]), bytes(8))
    forwarder = lab.forwarder("--iface", "p0", bpf_prog("blocklist"), maps=BLOCKLIST)
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0
    lab.switch.ip("link set p0 xdp off")
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0
    assert forwarder.stop()["verdicts"]["xdp_drop"] == 60


# af_xdp


def test_af_xdp_leaves_a_program_that_has_replaced_its_own(lab, bpf_prog):
    client = client_of_host(lab)
    forwarder = lab.forwarder(*taking("af_xdp"), bpf_prog("drop"))
    kernel_program(lab, bpf_prog("pass"), "pass")
    assert forwarder.process.wait(60) == 3
    assert "removed or replaced" in forwarder.stderr
    assert link(lab.switch, "p0")["xdp"]["prog"]["name"] == "pass"
    assert client.ping(RIGHT[0])


def test_af_xdp_stops_when_its_interface_is_removed(lab, bpf_prog):
    lab.hosts(None)
    forwarder = lab.forwarder(*taking("af_xdp"), bpf_prog("pass"))
    lab.switch.ip("link del p0")
    assert forwarder.process.wait(60) == 3
    assert "its interface was removed" in forwarder.stderr


def test_af_xdp_keeps_the_interfaces_settings(lab, bpf_prog):
    client = client_of_host(lab, mtu=3000)
    lab.switch.ip("link set p0 promisc on")
    before = settings(lab.switch)
    forwarder = lab.forwarder(*taking("af_xdp"), bpf_prog("pass"))
    assert client.ping(RIGHT[0], "-M", "do", "-s", "2972")
    assert "MTU 3000" in forwarder.stderr
    stop(forwarder)
    assert settings(lab.switch) == before


def test_af_xdp_refuses_queues_that_it_cannot_bind(lab, bpf_prog, tmp_path):
    lab.switch.ip("link add p0 up numrxqueues 2 numtxqueues 2 type veth")
    said = refused(lab, tmp_path, *taking("af_xdp"), bpf_prog("drop"), status=3)
    assert "2 receive queues" in said and "ethtool -L p0 rx 1" in said


def tap_queue(lab, name):
    """A descriptor to write frames to, which arrive on the next queue of the device."""
    with lab.switch.entered():
        fd = os.open("/dev/net/tun", os.O_RDWR)
    lab.cleanup.callback(os.close, fd)
    tap_without_prefix_with_queues, set_interface = 0x1102, 0x400454CA
    request = struct.pack("16sH22x", name.encode(), tap_without_prefix_with_queues)
    fcntl.ioctl(fd, set_interface, request)
    return fd


def test_af_xdp_takes_every_queue(lab, bpf_prog):
    queues = [tap_queue(lab, "p0") for _ in range(3)]
    lab.switch.ip(f"link set p0 up address {packets.DST_MAC}")
    lab.switch.add_addresses("p0", *RIGHT)
    with lab.switch.entered():
        if subprocess.run(["ethtool", "-l", "p0"], capture_output=True, check=False).returncode:
            pytest.skip("this kernel's TAP devices do not tell their queues")
    forwarder = lab.forwarder(*taking("af_xdp"), bpf_prog("blocklist"), maps=BLOCKLIST)
    with lab.switch.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind((RIGHT[0], 53))
        for source in (BLOCKED[0], LEFT[0]):
            for queue in queues:
                os.write(queue, packets.udp(b"x", src=source, dst=RIGHT[0]))
        assert [receiver.recvfrom(10)[1][0] for _ in queues] == [LEFT[0]] * 3
        late = tap_queue(lab, "p0")
        forwarder.wait_for("p0 now has 4 receive queues")
        for source, queue in ((BLOCKED[0], late), (LEFT[0], queues[0])):
            os.write(queue, packets.udp(b"x", src=source, dst=RIGHT[0]))
        assert receiver.recvfrom(10)[1][0] == LEFT[0]
    report = stop(forwarder)
    assert (report["verdicts"]["xdp_drop"], report["workers"][0]["queues"]) == (3, 3)


@pytest.mark.parametrize("kind", ["bridge", "macvlan"])
def test_af_xdp_on_an_upper_device_loses_no_merged_frames(lab, bpf_prog, kind):
    [client] = lab.hosts(LEFT)
    client.add_addresses("eth0", *BLOCKED)
    if kind == "bridge":
        lab.switch.ip("link add upper up type bridge", "link set p0 master upper")
    else:
        lab.switch.ip("link set p0 arp off", "link add link p0 name upper up arp on type macvlan")
    lab.switch.add_addresses("upper", *RIGHT)
    line = (*taking("af_xdp", "upper"), bpf_prog("blocklist"), "--engine", "rte")
    forwarder = lab.forwarder(*line, maps=BLOCKLIST)
    assert tcp_transfer(client, lab.switch, RIGHT[0], PAYLOAD) == PAYLOAD
    assert datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0]) == 0
    assert "(packet socket)" in forwarder.stderr
    forwarder.stop()


def test_passed_frames_do_not_meet_generic_xdp_again(lab, bpf_prog, compile_bpf):
    if machine.is_linux_before(6, 6):
        pytest.skip("Linux notes a frame as redirected only from 6.6 on")
    [wire] = lab.wires(lab.hosts(None))
    attach = ["ip", "link", "set", "p0", "xdpgeneric", "obj", compile_bpf(GROW), "sec", "xdp"]
    # To load an object, ip mounts a bpffs.
    with lab.switch.entered():
        subprocess.run(["unshare", "--mount", *attach], check=True)
    lab.forwarder("--iface", "p0", bpf_prog("pass"), "--engine", "rte")
    frame = packets.udp(dst_mac=link(lab.switch, "p0")["address"])
    with lab.switch.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x800)) as stack:
        wire.send(frame)
        assert stack.recv(2000) == frame + bytes(100)


# Sending back


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (1, ()),
        (1, ("--forward-mode", "io")),
        (1, ("--port-topology", "chained")),
        (3, ()),
        (3, ("--pass", "port")),
    ],
)
def test_a_port_with_no_partner_sends_nothing_back(lab, bpf_prog, count, options):
    wire = lab.wires(lab.hosts(*[None] * count))[-1]
    ports = [f"--iface=p{number}" for number in range(count)]
    forwarder = lab.forwarder(*ports, bpf_prog("pass"), *options)
    wire.send(packets.arp_request())
    with Client(forwarder) as client:
        client.wait_for(lambda stats: stats["counters"]["passed"] == 1, "the frame")
    nothing_arrives(wire)


@pytest.mark.parametrize("options", [("--port-topology", "loop"), ("--pass", "port")])
def test_a_port_sends_back_when_asked(lab, bpf_prog, options):
    [wire] = lab.wires(lab.hosts(None))
    lab.forwarder("--iface", "p0", bpf_prog("pass"), *options)
    wire.send(packets.arp_request())
    assert read_frame(wire) == packets.arp_request()


def test_a_lone_port_that_linux_does_not_share_says_that_it_passes_nowhere(lab, bpf_prog):
    forwarder = lab.forwarder(*eal("net_tap0,iface=eth0"), bpf_prog("pass"), "--idle-sleep", 100)
    [wire] = lab.wires([lab.switch])
    wire.send(packets.arp_request())
    with Client(forwarder) as client:
        client.wait_for(lambda stats: stats["counters"]["pass_nowhere"] == 1, "the frame")
    nothing_arrives(wire)
    assert "net_tap0 has no port to pair with" in forwarder.stderr


def test_the_quickstart_demo():
    script = ROOT / "tests" / "e2e" / "demo_host.py"
    result = subprocess.run(
        [sys.executable, "-B", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("The session works. 0 of 60") == 3
