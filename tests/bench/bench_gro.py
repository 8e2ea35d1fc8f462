# SPDX-License-Identifier: BSD-3-Clause
"""Traffic through a cpumap and a TAP device into Linux sockets, with GRO on against off.

Usage: bench_gro.py TRAFFIC_PROGRAM [CASE...]
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from interleave import pause, print_ratio, skip, take_turns

from harness import machine, packets, pcap
from harness.bpf import bpf_prog
from harness.forwarder import Forwarder, eal, spread_over
from harness.network import UDP_GRO, Namespace, tcp_pair

ROUNDS = 31
SECONDS = 0.05
DATAGRAM = 18  # Makes a frame of 64 bytes on the wire.
CLIENT = ("192.0.2.1", "2001:db8::1")
SERVER = ("192.0.2.2", "2001:db8::2")
PORT = 9000
# With "auto", compiling in the background would slow the first turns.
INTO_LINUX = ("--pass", "linux", "--engine", "rte")
CPUS = sorted(os.sched_getaffinity(0))
HOST_CPUS = CPUS[: 2 if len(CPUS) >= 4 else 1]
FORWARDER_CPUS = CPUS[len(HOST_CPUS) :] or CPUS


@contextlib.contextmanager
def placed_on(cpus):
    """For the processes that start meanwhile. Left to the scheduler, they often share a CPU."""
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CPUS)


def traffic(role, end, cpus=HOST_CPUS):
    end.setblocking(True)
    command = [sys.argv[1], role, str(SECONDS)]
    with placed_on(cpus):
        return subprocess.Popen(command, stdin=end, stdout=subprocess.PIPE)


def rate_of(process):
    return float(process.communicate()[0])


def namespace(cleanup):
    return cleanup.enter_context(contextlib.closing(Namespace()))


class UdpFlood:
    """Datagrams replayed from memory. The rate is that of datagrams read from the socket."""

    def __init__(self, cleanup, gro, flows, merged_reads, one_cpu=False):
        server = namespace(cleanup)
        frames = [
            packets.udp(bytes(DATAGRAM), CLIENT[0], SERVER[0], 1024 + n % flows, PORT, ident=n)
            for n in range(512)
        ]
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        source = f"net_pcap0,rx_pcap={pcap.write(directory / 'in.pcap', frames)},infinite_rx=1"
        # The source, the cpumap's worker and the reader each need a CPU, or the scheduler is
        # what gets measured. With fewer, the source's worker also serves the cpumap.
        lcores = 2 if len(CPUS) >= 3 and not one_cpu else 1
        options = (bpf_prog("spreader"), *INTO_LINUX, "--gro", gro, "--burst", 64)
        with placed_on(HOST_CPUS[:1] if one_cpu else FORWARDER_CPUS):
            devices = eal(source, lcores=lcores)
            forwarder = Forwarder(*devices, *options, maps=spread_over(0), namespace=server)
        self.process = cleanup.enter_context(forwarder).process
        pause(self.process)
        server.ip(f"link set xdpb0 address {packets.DST_MAC}")
        server.add_addresses("xdpb0", *SERVER)
        self.socket = cleanup.enter_context(server.socket(socket.AF_INET, socket.SOCK_DGRAM))
        # Small, so that little of what one turn leaves behind counts in the next.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 18)
        self.socket.setsockopt(socket.IPPROTO_UDP, UDP_GRO, merged_reads)
        self.socket.bind((SERVER[0], PORT))

    def measure(self):
        return rate_of(traffic("receive", self.socket, HOST_CPUS[:1])) / DATAGRAM


class TcpClient:
    """A Linux client behind a veth pair. The rate is that of the bytes the server counts."""

    def __init__(self, cleanup, gro, roles):
        self.client, self.server, self.roles = namespace(cleanup), namespace(cleanup), roles
        self.server.connect("p0", self.client)
        self.server.ip("link set p0 arp off")
        self.client.add_addresses("eth0", *CLIENT)
        options = ("--iface", "p0", bpf_prog("spreader"), *INTO_LINUX, "--gro", gro)
        cpu = 1 if len(CPUS) >= 4 else 0
        with placed_on(FORWARDER_CPUS):
            forwarder = Forwarder(*options, maps=spread_over(cpu), namespace=self.server)
        self.process = cleanup.enter_context(forwarder).process
        pause(self.process)
        self.server.add_addresses("xdpb0", *SERVER)

    def measure(self):
        near, far = tcp_pair(self.client, self.server, SERVER[0])
        with near, far:
            client, server = traffic(self.roles[0], near), traffic(self.roles[1], far)
            rate_of(client)
            return rate_of(server)


UDP = {"unit": "M datagrams/s"}
CASES = {
    # Linux splits merged frames again for a plain socket. With the reader on another CPU, moving
    # each datagram between their caches is then the limit; on one CPU, the total work is.
    "udp": ("one UDP flow, reader on its own CPU", UdpFlood, (1, False), {**UDP, "target": 2}),
    "udp-one-cpu": (
        "one UDP flow, all on one CPU",
        UdpFlood,
        (1, False, True),
        {**UDP, "target": 2},
    ),
    "udp-gro": ("one UDP flow, UDP_GRO socket", UdpFlood, (1, True), {**UDP, "target": 2}),
    "udp-unmergeable": ("512 UDP flows in turn", UdpFlood, (512, False), {**UDP, "target": 0.95}),
    "tcp-stream": (
        "TCP stream",
        TcpClient,
        (("send", "receive"),),
        {"unit": "Gbit/s", "scale": 1e9 / 8},
    ),
    "tcp-rr": (
        "TCP request-response",
        TcpClient,
        (("ask", "answer"),),
        {"unit": "k/s", "scale": 1e3},
    ),
}


def main():
    if reason := machine.why_no_root() or machine.why_no_netns():
        skip(reason)
    for case in sys.argv[2:] or CASES:
        title, kind, arguments, presentation = CASES[case]
        with contextlib.ExitStack() as cleanup:
            rates = take_turns(
                {gro: kind(cleanup, gro, *arguments) for gro in ("on", "off")}, ROUNDS
            )
        print_ratio(f"{title}, GRO on against off", rates["on"], rates["off"], **presentation)


if __name__ == "__main__":
    main()
