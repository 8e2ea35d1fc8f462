# SPDX-License-Identifier: BSD-3-Clause
"""Small objects, and views of maps and files, for the tests of saved state."""

import signal

import pytest

from .bpf import compile_bpf
from .control import entries
from .large import declare

DROP = 'SEC("xdp") int p(void *ctx) { return XDP_DROP; }'
ENDINGS = pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])


def end(forwarder, how=signal.SIGTERM):
    forwarder.end(how, status=0 if how == signal.SIGTERM else -how)


def table_object(name="table", kind="HASH", entries=64, **types):
    return compile_bpf(declare(name, kind, entries, **types) + DROP)


def listed(pairs):
    """A dictionary as the entries of a map file."""
    return [{"key": key, "value": value} for key, value in pairs.items()]


def dumped(forwarder, *options):
    """The maps that have keys, each as a dictionary."""
    dump = forwarder.ctl("map", "dump", "--json", *options).json
    return {
        name: entries(rows)
        for name, rows in dump.items()
        if all("key" in row.get("formatted", {}) for row in rows)
    }


def files_in(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}
