# SPDX-License-Identifier: BSD-3-Clause
"""The guest's wires: a NIC for DPDK at one end, and a host in a namespace at the other."""

import os
import subprocess
from pathlib import Path

from harness.network import Namespace, read_frame, wait_until
from harness.paths import BUILD

OBJECTS = BUILD / "tests" / "guest"
# Emulation is slow enough without LLVM's compiler, and without workers that never rest.
FRUGAL = ("--engine", "rte", "--idle-sleep", 200)


def eal(*wires, lcores=1, options=()):
    """EAL options for NICs on hugepages."""
    line = ["--in-memory", "--no-telemetry", *options]
    line += ["--lcores", ",".join(f"{lcore}@(0,1)" for lcore in range(lcores))]
    for wire in wires:
        line += ["-a", wire.address]
    return [*line, "--"]


class Wire:
    """`name` is as devtools/guest --nic takes it. The far end is "eth0" in `host`."""

    def __init__(self, name):
        self.number = os.environ["GUEST_WIRES"].split().index(name)
        self.address = os.environ[f"GUEST_NIC{self.number}"]
        self.device = Path("/sys/bus/pci/devices", self.address)
        self.host = Namespace()
        self._peer = f"peer{self.number}"
        self._raw = None
        path = f"/proc/{os.getpid()}/fd/{self.host.fd}"
        subprocess.run(["ip", "link", "set", self._peer, "netns", path, "name", "eth0"], check=True)

    def close(self):
        if self._raw is not None:
            self._raw.close()
        self.host.ip("link set eth0 down promisc off", f"link set eth0 netns 1 name {self._peer}")
        self.host.close()

    def open(self, mtu=1500):
        """Call it once the NIC has been started: until then, QEMU holds frames for it."""
        self.host.ip(f"link set eth0 mtu {mtu} promisc on up")
        # Linux drops what is sent before it has noticed the carrier.
        wait_until(self._is_up, "the carrier")
        self._raw = self.host.wire()

    def _is_up(self):
        with self.host.entered():
            return b"state UP" in subprocess.check_output(["ip", "link", "show", "eth0"])

    def set_link(self, state):
        subprocess.run(["guest-link", str(self.number), state], check=True)

    def send(self, frame):
        self._raw.send(frame)

    def receive(self):
        return read_frame(self._raw)

    def exchange(self, frames):
        """What comes back for each frame, one at a time, so that no ring overflows."""
        answers = []
        for frame in frames:
            self.send(frame)
            answers.append(self.receive())
        return answers
