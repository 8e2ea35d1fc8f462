# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures and skips. pytest finds every test_*.py here; run one with `pytest-3 tests/e2e/FILE`."""

import contextlib
import functools
import signal

import pytest

from harness import bpf, command, machine
from harness.lab import Lab

PROBES = {
    "root": machine.why_no_root,
    "kernel": machine.why_no_kernel,
    "netns": machine.why_no_netns,
}


def pytest_configure():
    # Under nohup or as a background job, commands would inherit ignored signals. A handler that
    # does nothing is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    for marker, probe in PROBES.items():
        if item.get_closest_marker(marker) and (reason := probe()):
            pytest.skip(reason)
    if (marker := item.get_closest_marker("reference_kernel")) and machine.is_linux_before(7, 3):
        pytest.skip(f"needs Linux 7.3: an older one may {marker.args[0]}")


@pytest.fixture(scope="session")
def xdpburst():
    """xdpburst("check", obj, status=1) runs the command and returns a Result."""
    return command.run


@pytest.fixture
def replay(tmp_path):
    """replay(obj, frames, *options, maps={...}) returns a Replay."""
    return functools.partial(command.replay, tmp_path)


@pytest.fixture
def compare(tmp_path):
    """compare(obj, frames, *options, maps={...}, status=0) returns a Result."""
    return functools.partial(command.compare, tmp_path)


@pytest.fixture(scope="session")
def compile_bpf():
    """compile_bpf(source, clang="clang-14", cpu="v3") returns an object's path."""
    return bpf.compile_bpf


@pytest.fixture(scope="session")
def bpf_prog():
    """bpf_prog(name) returns the path of an example's object."""
    return bpf.bpf_prog


@pytest.fixture(params=command.ENGINES)
def engine(request):
    """Runs the test once for each engine."""
    if reason := command.why_no_engine(request.param):
        pytest.skip(reason)
    return request.param


@pytest.fixture
def lab():
    """A Lab, for tests marked root and netns."""
    with contextlib.ExitStack() as cleanup:
        yield Lab(cleanup)


@pytest.fixture(scope="session")
def scenarios():
    """The object of progs/scenarios.c."""
    return bpf.compile_bpf("scenarios.c")
