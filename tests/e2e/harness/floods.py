# SPDX-License-Identifier: BSD-3-Clause
"""Forwarders under the floods of progs/floods.c, and under one for GRO."""

from . import packets, pcap
from .bpf import bpf_prog, compile_bpf
from .forwarder import Forwarder, eal

TABLE_SIZE = 1024
LIVE_FLOWS = 128
PREFIXES = 1_000_000


def flooded(program, *args, flood=1, engine="rte", ports=1, lcores=1, **options):
    """With flood=0 the program sees ordinary traffic instead."""
    choices = ("--prog", program, "--engine", engine, "--set", f"flood={flood}")
    devices = eal(*(f"net_null{number}" for number in range(ports)), lcores=lcores)
    return Forwarder(*devices, compile_bpf("floods.c"), *choices, *args, **options)


def cpumap(program, qsize):
    """Of two lcores, the second receives and the first takes from this ring."""
    return {"cpus": [{"key": 0, "value": {"qsize": qsize, "prog": program}}]}


def tiny_segments(directory, namespace, flows, *args):
    """Passes TCP segments of 6 bytes to Linux, from flows that take turns. They are for no host."""
    frames = [packets.tcp(bytes(6), sport=n % flows, seq=n // flows * 6) for n in range(512)]
    source = pcap.write(directory / f"{flows}-flows.pcap", frames)
    ports = eal(f"net_pcap0,rx_pcap={source},infinite_rx=1")
    options = ("--pass", "linux", "--engine", "rte")
    return Forwarder(*ports, bpf_prog("pass"), *options, *args, namespace=namespace)
