# SPDX-License-Identifier: BSD-3-Clause
"""What the unit relies on: the reload and the watchdog. tests/guest runs it under systemd."""

import json
import socket

import pytest

from harness import bpf, command
from harness.control import entries, globals_of, idle, loaded, operated
from harness.forwarder import eal
from harness.network import TIMEOUT


class Instance:
    """A forwarder with a state, whose files can be edited."""

    def __init__(self, directory):
        self.maps = directory / "maps.json"
        self.options = ["--prog", "operated", "--maps", self.maps, "--state", directory / "state"]

    def write(self, table, **others):
        rows = [{"key": key, "value": value} for key, value in table.items()]
        self.maps.write_text(json.dumps({"table": rows, **others}))

    def reload(self, forwarder, obj, *options, status=0):
        line = [*eal("net_null0"), obj, *self.options, "--engine", "rte", *options, "--reload"]
        return command.run("fwd", *line, env=forwarder.env, status=status)


def table_of(forwarder):
    return entries(forwarder.ctl("map", "dump", "table", "-j").json["table"])


@pytest.mark.parametrize("size", [4096, 8192], ids=["shared", "resized"])
def test_a_reload_applies_the_edits_and_keeps_the_rest(tmp_path, size):
    instance = Instance(tmp_path)
    second = operated(VERSION=2, TABLE_SIZE=size)
    instance.write({1: 1, 2: 2, 3: 3, 4: 4}, **{".rodata": [{"value": {"constant": 8}}]})
    with idle(operated(), *instance.options, "--set", "verdict=1") as forwarder:
        forwarder.ctl("map", "update", "table", 1, 100)
        forwarder.ctl("map", "delete", "table", 4)
        forwarder.ctl("map", "update", "table", 9, 9)
        forwarder.ctl("global", "set", "verdict", 2)
        instance.write({1: 1, 3: 30, 4: 4, 5: 5}, added=[{"key": 0, "value": -1}])
        instance.reload(forwarder, second, "--set", "verdict=1")
        assert table_of(forwarder) == {1: 100, 3: 30, 5: 5, 9: 9}
        assert forwarder.ctl("map", "lookup", "added", 0).stdout == "key: 0  value: -1\n"
        assert {"verdict": 2, "constant": 5}.items() <= globals_of(forwarder).items()

        forwarder.ctl("map", "update", "table", 5, 50)
        instance.write({1: 1, 4: 4, 5: 5}, **{".rodata": [{"value": {"constant": 9}}]})
        instance.reload(forwarder, second, "--set", "verdict=3")
        wanted = {1: 100, 5: 50, 9: 9}
        assert table_of(forwarder) == wanted
        assert {"verdict": 3, "constant": 9}.items() <= globals_of(forwarder).items()
        forwarder.process.kill()
    with idle(second, *instance.options, "--set", "verdict=3") as forwarder:
        assert table_of(forwarder) == wanted


def test_a_reload_that_fails_changes_nothing(tmp_path):
    instance = Instance(tmp_path)
    instance.write({1: 1})
    with idle(operated(), *instance.options) as forwarder:
        instance.write({2: 2, 3: "three"})
        assert "entry 2" in instance.reload(forwarder, operated(), status=2).stderr
        instance.write({2: 2})
        instance.reload(forwarder, operated(TABLE_KEY="__u64"), status=1)
        assert table_of(forwarder) == {1: 1}
        instance.reload(forwarder, operated())
        assert table_of(forwarder) == {2: 2}
        forwarder.stop()


def test_the_watchdog_notices_a_stuck_worker(tmp_path):
    spinning = bpf.compile_bpf('SEC("xdp") int spin(void *ctx) { for (volatile int i;;) i = 0; }')
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(6 * TIMEOUT)
        manager.bind(str(tmp_path / "notify"))
        env = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "100000"}

        def wait_for(message):
            while not manager.recv(256).startswith(message):
                pass

        with loaded(bpf.bpf_prog("drop"), "--burst", 64, env=env) as forwarder:
            assert manager.recv(256) == b"READY=1"
            for _ in range(3):
                wait_for(b"WATCHDOG=1")
            forwarder.ctl("prog", "load", spinning)
            # On a busy machine an earlier burst may have been slow too, so this waits for silence.
            manager.settimeout(0.2)
            heard = []
            with pytest.raises(TimeoutError):
                while len(heard) < 1000:
                    heard.append(manager.recv(256))
            assert heard[-1] == b"STATUS=The worker for CPU 0 is stuck"
            manager.settimeout(6 * TIMEOUT)
            forwarder.ctl("prog", "unload")
            wait_for(b"WATCHDOG=1")
            forwarder.stop()
