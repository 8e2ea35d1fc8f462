# SPDX-License-Identifier: BSD-3-Clause
"""Runs `xdpburst fwd` in the background."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from . import command
from .machine import is_sanitized
from .network import TIMEOUT, wait_until
from .paths import BINARY

READY = "forwarding on"


def eal(*devices, lcores=1):
    """EAL options for virtual devices, on as many lcores as asked whatever the machine has."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    options = ["--no-huge", "-m", "128", "--no-pci", "--no-shconf", "--no-telemetry"]
    options += ["--lcores", ",".join(f"{lcore}@({cpus})" for lcore in range(lcores))]
    return [*options, *(f"--vdev={device}" for device in devices), "--"]


def bond(mode, *members):
    """DPDK 23.11 renamed the argument."""
    listed = os.popen("pkg-config --modversion libdpdk").read()
    key = "member" if tuple(map(int, listed.split(".")[:2])) >= (23, 11) else "slave"
    return ",".join([f"net_bonding0,mode={mode}", *(f"{key}={member}" for member in members)])


def environment(directory):
    """Keeps every socket that a forwarder makes or looks for inside the directory."""
    inherited = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    own = {"RUNTIME_DIRECTORY": directory, "XDPBURST_RUN_DIR": directory / "sockets"}
    return {**inherited, **own}


def dismiss(process):
    """Ends a process. Leaks are found at exit, so a sanitized one gets the chance to exit."""
    if is_sanitized():
        process.terminate()
        process.send_signal(signal.SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(6 * TIMEOUT)
    process.kill()
    process.wait()


def spread_over(*cpus, qsize=2048):
    """The maps with which the example spreader sends flows to these CPUs."""
    return {
        "cpus": [{"key": cpu, "value": {"qsize": qsize}} for cpu in cpus],
        "targets": [{"key": 0, "value": {"count": len(cpus), "cpus": list(cpus)}}],
    }


class Forwarder:
    """Started once it forwards. As a context manager it never outlives its user."""

    def __init__(
        self, *args, maps=None, namespace=None, as_json=True, env=(), binary=BINARY, **popen_args
    ):
        self._directory = tempfile.TemporaryDirectory()
        self._path = Path(self._directory.name)
        self.env = {**environment(self._path), **dict(env)}
        line = [binary, "fwd", *map(str, args), *(["--json"] if as_json else [])]
        if maps is not None:
            (self._path / "maps.json").write_text(json.dumps(maps))
            line += ["--maps", self._path / "maps.json"]
        with (
            namespace.entered() if namespace else contextlib.nullcontext(),
            open(self._path / "out", "w") as out,
            open(self._path / "err", "w") as err,
        ):
            streams = {"stdout": out, "stderr": err}
            self.process = subprocess.Popen(line, env=self.env, **streams | popen_args)
        try:
            if "stderr" in popen_args:
                wait_until(lambda: self.ctl("stats", status=None).status == 0, "an answer")
            else:
                self.wait_for(READY)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        dismiss(self.process)
        self._directory.cleanup()

    @property
    def stdout(self):
        return (self._path / "out").read_text()

    @property
    def stderr(self):
        return (self._path / "err").read_text()

    def ctl(self, *args, **options):
        return command.run("ctl", *args, env=self.env, **options)

    def resident_kb(self):
        with open(f"/proc/{self.process.pid}/statm") as statm:
            return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024

    def wait_for(self, message):
        wait_until(lambda: message in self.stderr or self.process.poll() is not None, message)
        assert message in self.stderr, self.stderr

    @contextlib.contextmanager
    def paused(self):
        """The signal goes to one thread, and the others run on until that has had its turn."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def let_run(self):
        """Waits until the workers have had CPU time, however busy the machine is."""

        def all_have_run():
            tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
            workers = [task for task in tasks if task.name != str(self.process.pid)]
            # After the name come the state and, as fields 11 and 12, the ticks of CPU time.
            stats = [(task / "stat").read_text().rpartition(")")[2].split() for task in workers]
            busy = [fields for fields in stats if fields[0] == "R"]
            return busy and all(int(fields[11]) + int(fields[12]) >= 2 for fields in busy)

        wait_until(all_have_run, "the workers to run")

    def end(self, how=signal.SIGINT, status=0):
        self.process.send_signal(how)
        assert self.process.wait(6 * TIMEOUT) == status, self.stderr

    def stop(self, how=signal.SIGINT, driver_keeps_mbufs=False, status=0):
        """Returns the final report, once it has checked that every packet and mbuf is in it."""
        self.end(how, status)
        report = json.loads(self.stdout[self.stdout.rfind("\n{") + 1 :])
        ends = sum(report["delivered"].values()) + sum(report["dropped"].values())
        assert report["received"] == sum(report["verdicts"].values()) == ends, report
        assert driver_keeps_mbufs or report["mbufs_not_returned"] == 0, report
        return report
