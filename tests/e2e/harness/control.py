# SPDX-License-Identifier: BSD-3-Clause
"""A client of the control protocol, and forwarders to point it at."""

import json
import socket
import threading
from pathlib import Path

from .bpf import compile_bpf
from .forwarder import Forwarder, eal
from .network import TIMEOUT, wait_until


def operated(**macros):
    """The object of progs/operated.c, such as operated(VERSION=2)."""
    return compile_bpf("operated.c", flags=[f"-D{name}={text}" for name, text in macros.items()])


def filled(stages="deny, deny"):
    """The object of progs/filled.c, with these programs in its program array."""
    return compile_bpf("filled.c", flags=[f"-DSTAGES={stages}"])


def gate(*constants):
    """An object with these constants, such as "int limit = 1"."""
    declared = "".join(f"const volatile {constant};" for constant in constants)
    return compile_bpf(declared + 'SEC("xdp") int gate(void *ctx) { return XDP_DROP; }')


def globals_of(forwarder, *options):
    return forwarder.ctl("global", "get", "--json", *options).json["globals"]


def idle(*args, ports=1, **options):
    """A forwarder whose ports receive nothing."""
    devices = [f"net_null{number},no-rx=1" for number in range(ports)]
    return Forwarder(*eal(*devices), "--engine", "rte", *args, "--idle-sleep", 10000, **options)


def loaded(*args, ports=1, **options):
    """A forwarder whose ports never run out of packets."""
    devices = [f"net_null{number}" for number in range(ports)]
    return Forwarder(*eal(*devices), "--engine", "rte", *args, **options)


def socket_of(forwarder):
    return Path(forwarder.env["XDPBURST_RUN_DIR"]) / f"{forwarder.process.pid}.sock"


def line(command, **params):
    return json.dumps({"command": command, **params}).encode() + b"\n"


class Client:
    def __init__(self, forwarder):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(socket_of(forwarder)))
        self.socket.settimeout(6 * TIMEOUT)
        self.stream = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def read(self):
        """The next message, or None at the end."""
        text = self.stream.readline()
        return json.loads(text) if text else None

    def ask(self, command, **params):
        """The whole answer. `object_file` and `map_file` are bytes."""
        files = {name: params[name] for name in ("object_file", "map_file") if name in params}
        sizes = {name: {"size": len(data)} for name, data in files.items()}
        self.send(line(command, **params | sizes) + b"".join(files.values()))
        return self.read()

    def call(self, command, **params):
        answer = self.ask(command, **params)
        assert "result" in answer, answer
        return answer["result"]

    def pipeline(self, lines):
        """Sends requests that have empty results, while it reads their answers."""
        expected = b'{"result":{}}\n' * len(lines)
        writer = threading.Thread(target=self.send, args=(b"".join(lines),))
        writer.start()
        answers = self.stream.read(len(expected))
        writer.join()
        assert answers == expected, set(answers.splitlines())

    def received(self):
        return self.call("stats")["counters"]["received"]

    def wait_for(self, condition, what):
        """Returns the first statistics that meet the condition."""
        seen = {}
        wait_until(lambda: seen.update(self.call("stats")) or condition(seen), what)
        return seen

    def let_packets_pass(self):
        before = self.received()
        wait_until(lambda: self.received() > before + 100, "packets")


def entries(dump):
    """A dumped map's typed keys and values as a dictionary, with the CPUs' values added up."""
    typed = [entry["formatted"] for entry in dump]
    return {
        entry["key"]: entry["value"]
        if "value" in entry
        else sum(cpu["value"] for cpu in entry["values"])
        for entry in typed
    }


def variables(dump):
    """Those of a dumped .bss."""
    (members,) = dump[0]["formatted"]["value"].values()
    return {name: value for member in members for name, value in member.items()}
