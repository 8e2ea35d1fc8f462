# SPDX-License-Identifier: BSD-3-Clause
"""Follows a running guest, through the files in the directory that it has as /run/guest."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import hardware

POLL_SECONDS = 0.05


class Monitor:
    """QEMU's monitor, in its JSON protocol."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(60)
        self._stream = connection.makefile("rw")
        self._greeted = False

    def _execute(self, command: str, **arguments: object) -> None:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._stream)
        self._stream.flush()
        for line in self._stream:
            answer = json.loads(line)
            if "error" in answer:
                raise OSError(f"QEMU refused {command}: {answer['error']['desc']}")
            if "return" in answer:
                return

    def set_link(self, wire: int, *, up: bool) -> None:
        if not self._greeted:
            self._execute("qmp_capabilities")
            self._greeted = True
        for name in hardware.wire_ends(wire):
            self._execute("set_link", name=name, up=up)


def _serve_links(exchange: Path, monitor: Monitor) -> None:
    """The other side of bin/guest-link."""
    for wire in exchange.glob("wire*"):
        for state in ("up", "down"):
            if not (wire / "served").exists() and (wire / state).exists():
                monitor.set_link(int(wire.name.removeprefix("wire")), up=state == "up")
                (wire / "served").touch()


def follow(qemu: subprocess.Popen[bytes], monitor: Monitor, exchange: Path, limit: float) -> bool:
    """Passes the command's output on until QEMU ends. Returns False if time runs out first."""
    deadline = time.monotonic() + limit
    with open(exchange / "stdout", "rb") as out, open(exchange / "stderr", "rb") as err:
        while True:
            ended = qemu.poll() is not None
            for source, sink in ((out, sys.stdout.buffer), (err, sys.stderr.buffer)):
                sink.write(source.read())
                sink.flush()
            if ended or time.monotonic() > deadline:
                return ended
            _serve_links(exchange, monitor)
            time.sleep(POLL_SECONDS)
