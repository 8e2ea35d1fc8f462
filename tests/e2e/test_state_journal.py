# SPDX-License-Identifier: BSD-3-Clause
"""Changes made through control outlast a kill, and a restored object's clocks never go back."""

import contextlib
import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import forwarder as forwarders
from harness.bpf import compile_bpf
from harness.control import Client, globals_of, idle, line, loaded, operated
from harness.disk import Disk
from harness.network import wait_until
from harness.state import ENDINGS, dumped, end, listed, table_object

PROG = ("--prog", "operated")
KILL = signal.SIGKILL
DAY = 86400
CLOCKS = ("ktime_get_ns", "ktime_get_boot_ns", "ktime_get_coarse_ns", "jiffies64")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "state.journal"


def everything(forwarder):
    dump = forwarder.ctl("map", "dump", "--json").json
    return {name: [entry.get("formatted", entry) for entry in dump[name]] for name in dump}


def test_every_change_outlasts_a_kill_and_is_replayed_once(state, tmp_path):
    more = tmp_path / "more.json"
    more.write_text(
        json.dumps(
            {
                "tenants": listed({1: "b"}),
                "b": listed({0: 8}),
                "backlog": [{"value": 3}],
                "seen": [{"value": 6}],
                ".bss": [{"value": {"mixed": 4}}],
            }
        )
    )
    maps = {"table": listed({1: 1}), "tenants": listed({0: "a"}), "a": listed({0: 7})}
    with idle(operated(), *PROG, "--state", state, maps=maps) as running:
        running.ctl("state", "save")
        saved = state.read_bytes()
        for words in [
            "map update table 2 2",
            "map delete table 1",
            "map update backlog 1",
            "map update backlog 2",
            "map delete backlog",
            "map update seen 5",
            "map update jumps 1 check",
            "map update by_version 1 9",
            "map update ports 0 1",
            "map update tenants 3 a",
            "map delete tenants 0",
            f"map load {more}",
            "global set verdict 1",
        ]:
            running.ctl(*words.split())
        before = everything(running)
        end(running, KILL)
    assert state.read_bytes() == saved
    for _ in range(2):
        with idle(operated(), *PROG, "--state", state, maps=maps) as running:
            assert everything(running) == before
            assert "warning" not in running.stderr
            running.ctl("map", "update", "backlog", 4)
            running.ctl("map", "delete", "backlog")
            before = everything(running)
            end(running, KILL)


def test_a_swap_outlasts_a_kill_without_a_save(state, tmp_path):
    change = tmp_path / "change.json"
    change.write_text(
        json.dumps(
            {"table": listed({5: 5}), "added": listed({0: -1}), "rules": listed({"192.0.2.2": {}})}
        )
    )
    maps = {
        "table": listed({1: 1}),
        "rules": listed({"192.0.2.1": {}}),
        "jumps": listed({0: "check"}),
    }
    with idle(operated(), *PROG, "--state", state, maps=maps) as running:
        running.ctl("global", "set", "packets", 3)
        saved = state.read_bytes()
        options = (
            "--reset",
            "rules",
            "--reset",
            ".bss",
            "--maps",
            change,
            "--set",
            "constant=6",
            "--set",
            "verdict=1",
        )
        running.ctl("prog", "load", operated(VERSION=2), *PROG, *options)
        before = everything(running)
        end(running, KILL)
    assert state.read_bytes() == saved
    with idle(operated(VERSION=2), *PROG, "--state", state, maps=maps) as running:
        assert everything(running) == before
        assert "warning" not in running.stderr


def test_a_journal_that_a_save_has_taken_in_is_not_replayed(state, journal):
    with idle(operated(), *PROG, "--state", state) as running:
        running.ctl("map", "update", "backlog", 1)
        left_behind = journal.read_bytes()
        end(running)
    journal.write_bytes(left_behind)
    for count in 1, 2:
        with idle(operated(), *PROG, "--state", state) as running:
            assert len(everything(running)["backlog"]) == count
            running.ctl("map", "update", "backlog", 2)
            end(running, KILL)


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["cut", "zeroes"])
def test_a_torn_change_costs_no_other(state, journal, tail):
    with idle(table_object(), "--state", state) as running:
        running.ctl("map", "update", "table", 1, 1)
        running.ctl("map", "update", "table", 2, 2)
        end(running, KILL)
    journal.write_bytes(journal.read_bytes()[:-9] + tail)
    with idle(table_object(), "--state", state) as running:
        assert "cut short or damaged" in running.stderr
        running.ctl("map", "update", "table", 3, 3)
        end(running, KILL)
    with idle(table_object(), "--state", state) as running:
        assert dumped(running)["table"] == {1: 1, 3: 3}


def test_a_change_writes_little_beside_a_large_table(state):
    def written(running):
        return int(
            Path(f"/proc/{running.process.pid}/io").read_text().split("wchar:")[1].split()[0]
        )

    obj = table_object(entries=50001)
    maps = {"table": listed({key: key for key in range(50000)})}
    with idle(obj, "--state", state, maps=maps) as running:
        end(running)
    with idle(obj, "--state", state, maps=maps) as running:
        running.ctl("map", "update", "table", 50000, 1)
        running.ctl("prog", "load", obj)
        assert written(running) < 50000 < state.stat().st_size // 100


def test_the_journal_is_bounded(state, journal):
    with idle(table_object(), "--state", state) as running, Client(running) as client:
        for turn in range(12):
            client.pipeline(
                [line("map.update", map="table", key=n % 64, value=turn) for n in range(10000)]
            )
            client.call("hello")
            assert not journal.exists() or journal.stat().st_size < 5 << 20
        end(running, KILL)
    with idle(table_object(), "--state", state) as running:
        assert dumped(running)["table"] == dict.fromkeys(range(64), 11)


@pytest.mark.root
@pytest.mark.parametrize("full_at_start", [False, True])
def test_changes_reach_the_disk_once_it_has_room(tmp_path, full_at_start):
    with contextlib.closing(Disk(tmp_path / "disk")) as disk, contextlib.ExitStack() as cleanup:

        def start():
            return cleanup.enter_context(
                idle(table_object(), "--state", "state", preexec_fn=disk.enter)
            )

        if not full_at_start:
            running = start()
            running.ctl("state", "save")
        with disk.full():
            running = start() if full_at_start else running
            for key in range(3):
                running.ctl("map", "update", "table", key, 1)
            assert running.stderr.count("No space left on device") == 1
        running.wait_for("up to date again")
        end(running, KILL)
        assert dumped(start())["table"] == {0: 1, 1: 1, 2: 1}


def test_a_write_that_stops_halfway_is_completed(state, journal):
    with idle(table_object(), "--state", state) as running:
        running.ctl("map", "update", "table", 1, 1)
        limit = (journal.stat().st_size + 50, resource.RLIM_INFINITY)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, limit)
        running.ctl("map", "update", "table", 2, 2)
        assert journal.stat().st_size == limit[0]
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        running.ctl("map", "update", "table", 3, 3)
        end(running, KILL)
    with idle(table_object(), "--state", state) as running:
        assert dumped(running)["table"] == {1: 1, 2: 2, 3: 3}
        assert "warning" not in running.stderr


def clock_reader(clocks=CLOCKS):
    """`backwards` counts the readings that lie before an earlier one."""
    steps = "".join(
        f"now = bpf_{clock}(); backwards += now < {clock}; {clock} = now;" for clock in clocks
    )
    return compile_bpf(f"""__u64 backwards, packets, {", ".join(clocks)};
        SEC("xdp") int p(void *ctx) {{ __u64 now; {steps} packets++; return XDP_DROP; }}""")


def readings(running):
    before = globals_of(running)["packets"]
    wait_until(lambda: globals_of(running)["packets"] > before + 1000, "packets")
    return globals_of(running)


@pytest.fixture
def after_days(tmp_path_factory, monkeypatch):
    """Within `with after_days(n)`, forwarders start as on a machine that is up for n days more."""
    if subprocess.run(["unshare", "--time", "true"], capture_output=True, check=False).returncode:
        pytest.skip("cannot make a time namespace")

    @contextlib.contextmanager
    def shifted(days):
        script = tmp_path_factory.mktemp("shifted") / "xdpburst"
        offsets = f"--monotonic {days * DAY} --boottime {2 * days * DAY}"
        script.write_text(f'#!/bin/sh\nexec unshare --time {offsets} {forwarders.BINARY} "$@"\n')
        script.chmod(0o755)
        with monkeypatch.context() as patch:
            patch.setattr(forwarders, "BINARY", script)
            yield

    return shifted


@ENDINGS
def test_no_clock_goes_back_after_a_reboot(state, after_days, engine, how):
    options = (clock_reader(), "--state", state, "--engine", engine)
    with after_days(30), loaded(*options) as running:
        last = readings(running)
        if last["ktime_get_ns"] < 30 * DAY * 10**9:
            pytest.skip("this kernel enters a time namespace only at a fork")
        end(running, how)
    for _ in range(2):
        with loaded(*options) as running:
            now = readings(running)
            end(running, how)
        assert now["backwards"] == 0
        for clock in CLOCKS:
            assert 0 < now[clock] - last[clock] < 600 * (1000 if clock == "jiffies64" else 10**9)
        last = now


@ENDINGS
def test_in_one_boot_the_clocks_are_the_machines(state, how):
    for _ in range(2):
        with loaded(clock_reader(), "--state", state) as running:
            start = time.monotonic_ns()
            assert start < readings(running)["ktime_get_ns"] < time.monotonic_ns()
            end(running, how)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(
    ("ahead", "moved"), [(30 * DAY, True), (60, False)], ids=["uptime", "deadline"]
)
def test_a_file_without_clocks_is_judged_by_its_times(state, clock, ahead, moved):
    latest = int((time.monotonic() + ahead) * (1000 if clock == "jiffies64" else 10**9))
    state.write_text(json.dumps({".bss": [{"value": {".bss": [{clock: latest}]}}]}))
    with loaded(clock_reader([clock]), "--state", state) as running:
        assert (readings(running)[clock] >= latest) == moved
        assert ("clocks are moved ahead" in running.stderr) == moved
