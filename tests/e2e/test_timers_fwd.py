# SPDX-License-Identifier: BSD-3-Clause
"""Timers in a forwarder: while it is idle, over a swap and over a restart."""

import json
import signal

import pytest

from harness import pcap
from harness import timers as t
from harness.control import Client, globals_of, idle
from harness.forwarder import Forwarder, eal
from harness.network import wait_until
from harness.state import dumped, end
from harness.timers import DAY, armed, order, timers_object

LINGERING = range(0, 200, 2)
DISTANT, UNARMED = 201, 203


def start(tmp_path, obj, *options):
    """A forwarder that has started the timers, and gets no more packets."""
    orders = [frame for key in LINGERING for frame in armed(key, 0, t.LINGER)]
    orders += [*armed(DISTANT, DAY, callback=1), order(t.UPDATE, UNARMED), order(t.INIT, UNARMED)]
    port = f"net_pcap0,rx_pcap={pcap.write(tmp_path / 'orders', orders)}"
    running = Forwarder(*eal(port), obj, "--prog", "obey", "--idle-sleep", 10000, *options)
    with Client(running) as client:
        wait_until(lambda: client.received() == len(orders), "the orders")
    return running


def wait_for(running, name, value):
    wait_until(lambda: globals_of(running)[name] == value, f"{name} to be {value}")


def close_all(running, kind):
    running.ctl("global", "set", "closing", 1)
    wait_for(running, "closed", len(LINGERING))
    assert kind == "ARRAY" or set(dumped(running)["table"]) == {DISTANT, UNARMED}


def load(running, obj, *options, **more):
    return running.ctl("prog", "load", obj, "--prog", "obey", *options, **more)


def saved_timers(path):
    entries = json.loads(path.read_text())["table"]
    return {int(entry["key"][0], 16): entry["timer"] for entry in entries}


def test_callbacks_run_while_idle(tmp_path, engine):
    with start(tmp_path, timers_object(), "--engine", engine) as running:
        wait_for(running, "last_version", 1)
        close_all(running, "HASH")
        assert running.stop()["details"]["timer_callbacks"] >= len(LINGERING)


@pytest.mark.parametrize("size", [1024, 512], ids=["same", "resized"])
@pytest.mark.parametrize(
    "macros", [*({"kind": kind} for kind in t.KINDS), {"INNER": 1}], ids=[*t.KINDS, "inner"]
)
def test_a_swap_gives_the_timers_to_the_new_callbacks(tmp_path, macros, size):
    with start(tmp_path, timers_object(**macros)) as running:
        load(running, timers_object(**macros, VERSION=2, ENTRIES=size))
        wait_for(running, "last_version", 2)
        close_all(running, macros.get("kind"))
        assert "its timers" not in running.stderr
        running.stop()


def test_a_swap_that_would_lose_them_is_refused(tmp_path):
    renamed = timers_object(expire="time_out", VERSION=2)
    with start(tmp_path, timers_object()) as running:
        refusal = load(running, renamed, status=1)
        assert "its timers call 'expire', which this object lacks" in refusal.stderr
        close_all(running, "HASH")
        load(running, renamed)
        running.stop()


def test_a_reset_map_takes_its_timers_with_it(tmp_path):
    with start(tmp_path, timers_object()) as running:
        load(running, timers_object(expire="time_out"), "--reset", "table")
        assert dumped(running)["table"] == {}
        assert "its timers" not in running.stderr
        running.stop()


@pytest.mark.parametrize("kind", t.KINDS)
def test_a_restart_keeps_them(tmp_path, kind):
    state = tmp_path / "state"
    with start(tmp_path, timers_object(kind), "--state", state) as running:
        end(running)
    before = saved_timers(state)
    assert before[UNARMED] == {"clock": t.REALTIME} and before[DISTANT]["callback"] == "other"
    with idle(timers_object(kind, VERSION=2), "--prog", "obey", "--state", state) as running:
        wait_for(running, "last_version", 2)
        close_all(running, kind)
        end(running)
    assert saved_timers(state)[DISTANT] == before[DISTANT]


def test_a_kill_keeps_those_of_the_last_save(tmp_path):
    state = tmp_path / "state"
    with start(tmp_path, timers_object(), "--state", state) as running:
        running.ctl("state", "save")
        end(running, signal.SIGKILL)
    with idle(timers_object(), "--prog", "obey", "--state", state) as running:
        close_all(running, "HASH")


def test_restored_timers_wait_for_their_callback(tmp_path):
    state = tmp_path / "state"
    with start(tmp_path, timers_object(), "--state", state) as running:
        end(running)
    with idle(timers_object(expire="time_out"), "--prog", "obey", "--state", state) as running:
        assert running.stderr.count("its timers call 'expire', which no loaded program has") == 1
        load(running, timers_object())
        close_all(running, "HASH")
        running.stop()


@pytest.mark.parametrize("kind", t.KINDS)
def test_workers_share_timers_through_swaps(kind):
    objects = [timers_object(kind, ENTRIES=size) for size in (16, 17)]
    options = ("--prog", "churn", "--engine", "rte", "--rxq", 2)
    with (
        Forwarder(*eal("net_null0", lcores=3), objects[0], *options) as running,
        Client(running) as client,
    ):
        for turn in range(8):
            goal = client.call("stats")["counters"]["timer_callbacks"] + 5000
            client.wait_for(lambda now, n=goal: now["counters"]["timer_callbacks"] > n, "calls")
            running.ctl("prog", "load", objects[turn // 2 % 2], "--prog", "churn")
        assert running.stop()["details"]["timer_faults"] == 0
