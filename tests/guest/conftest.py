# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures of the suite that `devtools/guest --suite` runs."""

import contextlib
import os

import pytest
from rig import FRUGAL, Wire, eal

from harness.lab import Lab
from harness.network import wait_until


def pytest_configure():
    if "GUEST_WIRES" not in os.environ:
        raise pytest.UsageError("these tests take over the machine; use devtools/guest --suite")


@pytest.fixture
def lab():
    with contextlib.ExitStack() as cleanup:
        yield Lab(cleanup)


@pytest.fixture
def take(lab):
    """take("e1000e") returns that Wire."""
    return lambda name: lab.cleanup.enter_context(contextlib.closing(Wire(name)))


@pytest.fixture
def start(lab, request):
    """start(wires, obj, *options) returns a Forwarder on those wires, once their links are up."""
    earlier_failures = request.session.testsfailed

    def explain_failure(forwarder):
        if request.session.testsfailed > earlier_failures:
            print(forwarder.stderr, forwarder.ctl("stats", status=None).stdout)

    def start_forwarder(wires, *options, mtu=1500, lcores=1, eal_options=(), **arguments):
        line = eal(*wires, lcores=lcores, options=eal_options)
        forwarder = lab.forwarder(*line, *options, *FRUGAL, "--mtu", mtu, **arguments)
        lab.cleanup.callback(explain_failure, forwarder)

        def is_up(wire):
            # A port's first line goes on to name the port that it passes to.
            lines = [line.partition(";")[0] for line in forwarder.stderr.splitlines()]
            return any(wire.address in line and "link up" in line for line in lines)

        wait_until(lambda: all(map(is_up, wires)), "the links")
        for wire in wires:
            wire.open(mtu)
        return forwarder

    return start_forwarder
