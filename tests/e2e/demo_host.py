# SPDX-License-Identifier: BSD-3-Clause
"""Puts the example blocklist in front of a host in a network namespace, and shows what arrives.

One TCP session from an allowed source must last throughout, and a blocked source must get nothing
through while the forwarder runs. The namespaces end with this process.
"""

import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path

from harness import machine
from harness.host import BLOCKED, client_of_host, datagrams_received
from harness.lab import LEFT, RIGHT, Lab
from harness.network import tcp_pair
from harness.paths import BUILD, ROOT

OBJECT = BUILD / "bpf_progs" / "blocklist.o"
DATAGRAMS = 60
SECONDS_TO_REACH_THE_DISK = 5


def show(*words):
    print("$", *(str(word).removeprefix(f"{ROOT}/") for word in words), flush=True)


def run(lab, state):
    client = client_of_host(lab)
    near, far = (lab.cleanup.enter_context(end) for end in tcp_pair(client, lab.switch, RIGHT[0]))
    print(f"A host has {RIGHT[0]} on p0, and a TCP session with {LEFT[0]}.")

    def check(filtered):
        for sender, receiver in ((near, far), (far, near)):
            sender.sendall(b"still here")
            assert receiver.recv(100) == b"still here"
        count = datagrams_received(client, lab.switch, BLOCKED[0], RIGHT[0], DATAGRAMS)
        print(f"  The session works. {count} of {DATAGRAMS} datagrams from {BLOCKED[0]} arrive.")
        assert count == (0 if filtered else DATAGRAMS)

    def start():
        line = ("--iface", "p0", OBJECT, "--state", state)
        show("xdpburst fwd", *line, "&")
        return lab.forwarder(*line)

    def ctl(*words):
        show("xdpburst ctl", *words)
        forwarder.ctl(*words)

    check(filtered=False)
    forwarder = start()
    ctl("map", "update", "blocked_v4", BLOCKED[0], 0)
    check(filtered=True)
    ctl("prog", "load", OBJECT)
    check(filtered=True)
    show("sleep", SECONDS_TO_REACH_THE_DISK, "&& kill -9", forwarder.process.pid)
    time.sleep(SECONDS_TO_REACH_THE_DISK)
    forwarder.end(signal.SIGKILL, status=-signal.SIGKILL)
    check(filtered=False)
    forwarder = start()
    check(filtered=True)
    show("kill", forwarder.process.pid)
    forwarder.stop(signal.SIGTERM)
    check(filtered=False)


def main():
    if reason := machine.why_no_root() or machine.why_no_netns() or machine.why_no_kernel():
        sys.exit(f"This demo cannot run here: {reason}")
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as cleanup:
        run(Lab(cleanup), Path(directory) / "blocklist.state")


if __name__ == "__main__":
    main()
