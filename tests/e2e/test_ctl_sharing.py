# SPDX-License-Identifier: BSD-3-Clause
"""Clients share the forwarder with a large load, dump or save, and ctl gives up on a silent one."""

import json
import select
import signal

import pytest

from harness.control import Client, entries, idle, line, operated

COUNT = 200_000
TABLE = json.dumps({"table": [{"key": key, "value": key} for key in range(COUNT)]}).encode()
LOAD = line("map.load", map_file={"size": len(TABLE)}) + TABLE


def large(*options):
    return idle(operated(TABLE_SIZE=2 * COUNT), "--prog", "operated", *options)


def is_answered(client):
    return select.select([client.socket], [], [], 0)[0] != []


def table_size(client):
    return next(row["entries"] for row in client.call("stats")["maps"] if row["map"] == "table")


def wait_until_half_loaded(client):
    """Only a pause of the load can show such a table."""
    while (size := table_size(client)) == 0:
        pass
    assert size < COUNT


def test_others_read_and_write_during_a_load():
    with large() as forwarder, Client(forwarder) as loader, Client(forwarder) as other:
        loader.send(LOAD)
        wait_until_half_loaded(other)
        other.call("map.update", map="rules", key="192.0.2.1", value={"port": 53})
        assert len(other.call("map.dump", map="rules")["maps"]["rules"]) == 1
        assert table_size(other) < COUNT
        # This would take the maps away, so it waits.
        other.call("prog.unload")
        assert is_answered(loader) and loader.read() == {"result": {"entries": COUNT}}
        forwarder.stop()


@pytest.mark.parametrize("command", ["map.dump", "state.save"])
def test_others_are_answered_during_a_dump_or_a_save(command, tmp_path):
    with (
        large("--state", tmp_path / "state") as forwarder,
        Client(forwarder) as slow,
        Client(forwarder) as other,
    ):
        slow.call("map.load", map_file=TABLE)
        other.call("state.save")
        slow.send(line(command))
        answers = 0
        while not is_answered(slow):
            assert other.call("map.lookup", map="table", key=7)["formatted"]["value"] == 7
            # New clients come and go too.
            with Client(forwarder) as visitor:
                visitor.call("hello")
            answers += 1
        assert answers > 4
        result = slow.read()["result"]
        assert command != "map.dump" or len(entries(result["maps"]["table"])) == COUNT


def test_a_change_during_a_load_outlasts_a_kill(tmp_path):
    state = ("--state", tmp_path / "state")
    with large(*state) as forwarder, Client(forwarder) as loader, Client(forwarder) as other:
        loader.send(LOAD)
        wait_until_half_loaded(other)
        other.call("map.update", map="table", key=COUNT, value=5)
        forwarder.end(signal.SIGKILL, status=-signal.SIGKILL)
    with large(*state) as forwarder:
        assert forwarder.ctl("map", "lookup", "table", COUNT).stdout.endswith("value: 5\n")


def test_ctl_gives_up_on_a_silent_forwarder():
    with large() as forwarder:
        with forwarder.paused():
            assert (
                "has not answered in 1 s" in forwarder.ctl("stats", "--timeout", 1, status=3).stderr
            )
            sent = forwarder.ctl("map", "load", "-", "--timeout", 1, stdin=TABLE, status=3)
            assert "has read nothing for 1 s" in sent.stderr
        with Client(forwarder) as client:
            assert table_size(client) == 0
        forwarder.stop()
