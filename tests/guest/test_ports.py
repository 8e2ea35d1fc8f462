# SPDX-License-Identifier: BSD-3-Clause
"""fwd on emulated PCI NICs, through VFIO and on hugepages."""

import random
import re
import subprocess

import pytest
from rig import OBJECTS

from harness import packets
from harness.bpf import bpf_prog
from harness.lab import LEFT, RIGHT
from harness.network import tcp_transfer, wait_until

MODELS = ["e1000e", "virtio", "vmxnet3", "e1000"]
NOISE = random.Random(1).randbytes(1 << 19)
ECHO = (OBJECTS / "echo.o", "--prog", "echo", "--pass", "drop")
HEADERS = len(packets.udp())
BLOCKED = "192.0.2.66"


def cases(*rows, quick):
    return [pytest.param(*row, marks=[pytest.mark.quick] * (row in quick)) for row in rows]


def frames_of(*lengths, **fields):
    return [packets.udp(NOISE[n : n + size - HEADERS], **fields) for n, size in enumerate(lengths)]


def flows(count):
    return [packets.udp(bytes(18), f"192.0.2.{n % 200}", sport=1024 + n) for n in range(count)]


@pytest.mark.parametrize(
    ("model", "iova"),
    cases(
        *((model, iova) for model in MODELS for iova in ("VA", "PA")),
        quick=[("e1000e", "VA"), ("virtio", "PA")],
    ),
)
def test_the_blocklist_stands_before_linux(lab, take, start, model, iova):
    wire = take(model)
    forwarder = start(
        [wire],
        *(bpf_prog("blocklist"), "--pass", "linux"),
        maps={"blocked_v4": [{"key": BLOCKED, "value": 0}]},
        eal_options=[f"--iova-mode={iova.lower()}"],
    )
    assert f"IOVA mode '{iova}'" in forwarder.stderr
    lab.switch.add_addresses("xdpb0", *RIGHT)
    wire.host.add_addresses("eth0", *LEFT)
    wire.host.ip(f"addr add {BLOCKED}/24 dev eth0")
    assert tcp_transfer(wire.host, lab.switch, RIGHT[0], NOISE) == NOISE
    assert tcp_transfer(lab.switch, wire.host, LEFT[1], NOISE) == NOISE
    assert not wire.host.ping(RIGHT[0], "-I", BLOCKED, wait=1)
    assert wire.host.ping(RIGHT[0])
    assert forwarder.stop()["verdicts"]["xdp_drop"] == 1


@pytest.mark.parametrize("model", MODELS)
def test_frames_are_as_on_the_wire_while_the_rings_wrap(take, start, model):
    wire = take(model)
    forwarder = start([wire], *ECHO, "--rxd", 256, "--txd", 512)
    frames = frames_of(60, 61, 128, 129, 1513, 1514) + frames_of(64, 1514, vlans=[5])
    frames += frames_of(100, vlans=[7, 8]) + frames_of(60, dst_mac="33:33:00:00:00:01")
    for _ in range(60):
        for frame in frames:
            wire.send(frame)
        assert [wire.receive() for _ in frames] == frames
    assert forwarder.stop()["received"] == 60 * len(frames)


@pytest.mark.parametrize(
    ("model", "mbuf_size"),
    cases(
        *((model, size) for model in MODELS for size in (None, 2560)),
        quick=[("virtio", None), ("e1000e", 2560)],
    ),
)
def test_jumbo_frames_arrive_whole(take, start, model, mbuf_size):
    if model == "vmxnet3" and mbuf_size:
        pytest.skip("DPDK leaves vmxnet3's maxNumRxSG at 0, which QEMU takes for one buffer")
    wire = take(model)
    forwarder = start([wire], *ECHO, *(["--mbuf-size", mbuf_size] if mbuf_size else []), mtu=9000)
    frames = frames_of(60, 1515, 2048, 2049, 2432, 2433, 4096, 4097, 8192, 8193, 9014)
    assert wire.exchange(frames) == frames
    assert forwarder.stop()["received"] == len(frames)


@pytest.mark.parametrize("model", cases(*((model,) for model in MODELS), quick=[("vmxnet3",)]))
def test_link_changes_are_followed(lab, take, start, model):
    """Between two NICs, so that frames keep coming for the one that is down."""
    near, far = take("virtio,node=1"), take(model)
    lab.cleanup.callback(far.set_link, "up")
    forwarder = start([near, far], bpf_prog("pass"))
    before, lost, after = flows(3)
    near.send(before)
    assert far.receive() == before

    far.set_link("down")
    forwarder.wait_for(f"{far.address}: link down")
    near.send(lost)
    wait_until(lambda: forwarder.ctl("stats", "--json").json["received"] == 2, "the frame")

    told = len(forwarder.stderr)
    far.set_link("up")
    wait_until(lambda: f"{far.address}: link up" in forwarder.stderr[told:], "the link")
    near.send(after)
    assert far.receive() == after
    assert forwarder.stop()["dropped"]["port_down"] == 1


@pytest.mark.quick
def test_rss_keeps_each_flow_on_one_of_several_queues(take, start):
    wire = take("virtio,queues=4")
    program = (OBJECTS / "echo.o", "--prog", "name_queue", "--pass", "drop")
    forwarder = start([wire], *program, "--rxq", 4, "--nb-cores", 2, lcores=3)
    first, second = ([frame[HEADERS] for frame in wire.exchange(flows(64))] for _ in range(2))
    assert first == second and set(first) == {0, 1, 2, 3}
    assert forwarder.stop()["received"] == 128


def test_a_symmetric_key_gives_both_directions_one_queue(take, start):
    wire = take("virtio,queues=4")
    program = (OBJECTS / "echo.o", "--prog", "name_queue", "--pass", "drop")
    forwarder = start([wire], *program, "--rxq", 4, "--rss-symmetric")
    ends = [(f"192.0.2.{n}", "198.51.100.1", 1024 + 7 * n, 53) for n in range(64)]
    out = wire.exchange(packets.udp(bytes(18), a, b, x, y) for a, b, x, y in ends)
    back = wire.exchange(packets.udp(bytes(18), b, a, y, x) for a, b, x, y in ends)
    queues = [frame[HEADERS] for frame in out]
    assert queues == [frame[HEADERS] for frame in back] and len(set(queues)) > 1
    forwarder.stop()


@pytest.mark.parametrize("model", cases(*((model,) for model in MODELS), quick=[("e1000",)]))
def test_every_worker_can_transmit(take, start, model):
    """The em driver reports a second transmit queue that the 82540EM does not have."""
    wire, source = take(model), take("virtio,queues=4")
    forwarder = start([wire, source], bpf_prog("pass"), "--nb-cores", 2, lcores=3)
    [frame] = flows(1)
    source.send(frame)
    assert wire.receive() == frame
    wire.send(frame)
    assert source.receive() == frame
    assert [worker["received"] for worker in forwarder.stop()["workers"]] == [1, 1]


@pytest.mark.quick
def test_the_pool_fills_both_of_vmxnet3s_rings(take, start):
    """QEMU's model receives on the first queue alone, but the driver fills them all."""
    wire = take("vmxnet3")
    forwarder = start([wire], *ECHO, "--rxq", 4, "--rxd", 2048)
    frames = flows(64)
    assert wire.exchange(frames) == frames
    assert forwarder.stop()["ports"][0]["rx_no_mbuf"] == 0


def test_no_nic_reaches_beyond_its_memory(take, start):
    """Before it gives the device the address of their shared area, vmxnet3's driver has it read
    that area, which is at 0 until then."""
    subprocess.run(["dmesg", "--clear"], check=True)
    wires = [take(model) for model in MODELS]
    forwarder = start(wires, *ECHO)
    for wire in wires:
        assert wire.exchange(flows(8)) == flows(8)
    forwarder.stop()
    log = subprocess.check_output(["dmesg"], text=True)
    faults = set(re.findall(r"DMA (\w+).* device \[(\S+)\] fault addr (\w+)", log))
    assert faults <= {("Read", wires[MODELS.index("vmxnet3")].address[5:], "0x0")}


def test_a_lone_nic_sends_no_passed_frame_back(take, start):
    wire = take("virtio")
    forwarder = start([wire], bpf_prog("pass"))
    assert "choose --pass linux" in forwarder.stderr
    wire.send(*flows(1))
    wait_until(lambda: forwarder.ctl("stats", "--json").json["received"] == 1, "the frame")
    report = forwarder.stop()
    assert (report["dropped"]["pass_nowhere"], report["ports"][0]["sent"]) == (1, 0)
