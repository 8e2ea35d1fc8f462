# SPDX-License-Identifier: BSD-3-Clause
"""Which of the two NUMA nodes a pool is on."""

from pathlib import Path

import pytest
from rig import FRUGAL, OBJECTS

from harness import packets
from harness.network import wait_until

NODE_1 = Path("/sys/devices/system/node/node1/hugepages/hugepages-2048kB")
# About 80 MB.
ECHO = (OBJECTS / "echo.o", "--prog", "echo", "--pass", "drop", "--total-num-mbufs", 30000)
WARNING = "NUMA node 1 lacks"
FRAME = packets.udp(bytes(100))


def pages(name):
    return int((NODE_1 / name).read_text())


def test_the_pool_is_on_the_nics_node(take, start):
    wire = take("virtio,node=1")
    assert (wire.device / "numa_node").read_text() == "1\n"
    forwarder = start([wire], *ECHO)
    assert wire.exchange([FRAME]) == [FRAME]
    assert pages("nr_hugepages") - pages("free_hugepages") > 32
    assert WARNING not in forwarder.stderr
    forwarder.stop()


@pytest.mark.quick
def test_a_pool_on_another_node_is_reported(lab, take, start):
    lab.cleanup.callback((NODE_1 / "nr_hugepages").write_text, str(pages("nr_hugepages")))
    (NODE_1 / "nr_hugepages").write_text("8")
    wire = take("virtio,node=1")
    forwarder = start([wire], *ECHO)
    assert WARNING in forwarder.stderr and "--node 1" in forwarder.stderr
    assert wire.exchange([FRAME]) == [FRAME]
    forwarder.stop()


@pytest.mark.parametrize("memory", [["--no-huge"], ["--in-memory"]], ids=["small", "huge"])
def test_a_port_and_a_main_lcore_of_no_node_get_a_pool(lab, memory):
    eal = (*memory, "--no-pci", "--no-telemetry", "--lcores", "0@(0,1)", "--vdev", "net_null0")
    forwarder = lab.forwarder(*eal, "--", OBJECTS / "echo.o", "--prog", "echo", *FRUGAL)
    wait_until(lambda: forwarder.ctl("stats", "--json").json["received"] > 0, "a frame")
    assert "lacks" not in forwarder.stderr
    forwarder.stop()
