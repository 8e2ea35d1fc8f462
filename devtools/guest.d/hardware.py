# SPDX-License-Identifier: BSD-3-Clause
"""The guest's hardware, as QEMU's options. No wire leads out of the guest."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

MEMORY_MB = 3072
MAX_WIRES = 8
MODELS = {
    "e1000": "e1000",
    "e1000e": "e1000e",
    "virtio": "virtio-net-pci,disable-legacy=on,iommu_platform=on",
    "vmxnet3": "vmxnet3",
}
NODE_1_BUS = 0x80
NIC_SLOT = 0x10
PEER_SLOT = 0x08


@dataclass
class Wire:
    """A NIC for DPDK, joined to a virtio NIC for the guest's Linux."""

    model: str
    queues: int = 1
    node: int = 0

    @classmethod
    def parse(cls, text: str) -> "Wire":
        model, *settings = text.split(",")
        values = {key: int(value) for key, value in (item.split("=") for item in settings)}
        if model not in MODELS or not values.keys() <= {"queues", "node"}:
            raise ValueError(text)
        wire = cls(model, **values)
        if wire.node not in (0, 1) or not 1 <= wire.queues <= (16 if model == "virtio" else 1):
            raise ValueError(text)
        return wire


def nic_addresses(wires: list[Wire]) -> list[str]:
    # The firmware numbers the buses behind node 1's root ports in order.
    buses = iter(range(NODE_1_BUS + 1, 0x100))
    return [
        f"0000:{next(buses):02x}:00.0" if wire.node else f"0000:00:{NIC_SLOT + number:02x}.0"
        for number, wire in enumerate(wires)
    ]


def peer_addresses(wires: list[Wire]) -> list[str]:
    return [f"0000:00:{PEER_SLOT + number:02x}.0" for number in range(len(wires))]


def wire_ends(number: int) -> tuple[str, str]:
    """What QEMU calls the two NICs."""
    return f"nic{number}", f"peer{number}"


def quoted(path: Path) -> str:
    return str(path).replace(",", ",,")


def share(tag: str, path: Path, *, writable: bool) -> list[str]:
    access = "" if writable else ",readonly=on"
    source = f"local,id={tag},path={quoted(path)},security_model=none,multidevs=remap{access}"
    return ["-fsdev", source, "-device", f"virtio-9p-pci,bus=pcie.0,fsdev={tag},mount_tag={tag}"]


def _two_nodes() -> list[str]:
    options = ["-device", f"pxb-pcie,id=node1,bus=pcie.0,addr=7,bus_nr={NODE_1_BUS},numa_node=1"]
    for node in (0, 1):
        options += ["-object", f"memory-backend-ram,id=memory{node},size={MEMORY_MB // 2}M"]
        options += ["-numa", f"node,nodeid={node},cpus={node},memdev=memory{node}"]
    return options


def _wire(number: int, wire: Wire) -> list[str]:
    nic, peer = wire_ends(number)
    options = []
    device = f"{MODELS[wire.model]},id={nic},netdev=to-{nic},mac=02:00:00:00:{number:02x}:01"
    if wire.node:
        port = f"pcie-root-port,id=port{number},bus=node1,addr={number},chassis={number + 1}"
        options += ["-device", port]
        device += f",bus=port{number}"
    else:
        device += f",bus=pcie.0,addr={NIC_SLOT + number:x}"
    if wire.queues > 1:
        tap = "tap,script=no,downscript=no,vnet_hdr=off"
        options += ["-netdev", f"{tap},id=to-{nic},ifname={nic},queues={wire.queues}"]
        options += ["-netdev", f"{tap},id=to-{peer},ifname={peer}"]
        device += f",mq=on,rss=on,hash=on,vectors={2 * wire.queues + 2}"
    else:
        for end in (nic, peer):
            options += ["-netdev", f"hubport,id=to-{end},hubid={number}"]
    far = f"virtio-net-pci,id={peer},netdev=to-{peer},mac=02:00:00:00:{number:02x}:02"
    far += f",bus=pcie.0,addr={PEER_SLOT + number:x}"
    return [*options, "-device", f"{device},romfile=", "-device", f"{far},romfile="]


def _namespace(wires: list[Wire]) -> list[str]:
    """QEMU gives virtio several queues only on a TAP device, which gets a namespace to itself."""
    commands = []
    for number, wire in enumerate(wires):
        if wire.queues == 1:
            continue
        nic, peer = wire_ends(number)
        commands += [
            f"link add wire{number} type bridge ageing_time 0 mcast_snooping 0",
            f"tuntap add {nic} mode tap multi_queue",
            f"tuntap add {peer} mode tap",
        ]
        for name in (nic, peer):
            commands.append(f"link set {name} addrgenmode none mtu 16000 master wire{number}")
        commands.append(f"link set wire{number} addrgenmode none")
        commands += [f"link set {name} up" for name in (nic, peer, f"wire{number}")]
    if not commands:
        return []
    script = f'printf "%s\\n" {shlex.join(commands)} | ip -batch - && exec "$@"'
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", "--net", *as_root, "sh", "-c", script, "sh"]


def qemu_command(wires: list[Wire]) -> list[str]:
    command = [*_namespace(wires), "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max"]
    command += ["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]
    command += ["-machine", "q35,kernel-irqchip=split", "-smp", "2,sockets=2", "-m", str(MEMORY_MB)]
    command += ["-device", "intel-iommu,intremap=on"]
    if any(wire.node for wire in wires):
        command += _two_nodes()
    for number, wire in enumerate(wires):
        command += _wire(number, wire)
    return command
