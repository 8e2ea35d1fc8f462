# SPDX-License-Identifier: BSD-3-Clause
"""Compares processes that take turns, so that the machine's drift reaches them all alike."""

import contextlib
import signal
import statistics
import sys

SKIPPED = 77


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def pause(process):
    process.send_signal(signal.SIGSTOP)


@contextlib.contextmanager
def running(process):
    process.send_signal(signal.SIGCONT)
    try:
        yield
    finally:
        pause(process)


def take_turns(sides, rounds):
    """Each side has a paused `process`, and a `measure()` that gives a rate."""
    rates = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            with running(sides[name].process):
                rates[name].append(sides[name].measure())
    return rates


def packet_rate(client, wait):
    """A forwarder's, over a call of `wait`."""
    before = client.call("stats")
    wait()
    after = client.call("stats")
    packets = after["counters"]["received"] - before["counters"]["received"]
    return packets / (after["seconds"] - before["seconds"])


def verdict(ratio, target):
    return "" if target is None else f"; target {target}x {'met' if ratio >= target else 'MISSED'}"


def print_ratio(title, ours, theirs, unit, scale=1e6, target=None):
    """The median of each round's ratio, with the quartiles."""
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    low, ratio, high = statistics.quantiles(ratios, n=4)
    first, second = (statistics.median(rates) / scale for rates in (ours, theirs))
    line = (
        f"{title}: {first:.2f} against {second:.2f} {unit}, {ratio:.2f}x ({low:.2f} to {high:.2f})"
    )
    print(line + verdict(ratio, target), flush=True)
