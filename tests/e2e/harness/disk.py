# SPDX-License-Identifier: BSD-3-Clause
"""A small file system in a mount namespace of its own, which vanishes with the test."""

import contextlib
import ctypes
import errno
import os
import subprocess
from pathlib import Path

import pytest

CLONE_NEWNS = 0x20000
MOUNT = 'mount -t tmpfs -o size=256k none "$0" && echo mounted && exec cat'


class Disk:
    """Commands that start with `preexec_fn=disk.enter` have it at `path`. Tests use `view`."""

    def __init__(self, path):
        path.mkdir()
        self.path = path
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", MOUNT, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self.holder.stdout.readline():
            self.close()
            pytest.skip("cannot mount a tmpfs in a mount namespace")
        self.view = Path(f"/proc/{self.holder.pid}/root{path}")

    def close(self):
        self.holder.communicate()

    def enter(self):
        namespace = os.open(f"/proc/{self.holder.pid}/ns/mnt", os.O_RDONLY)
        assert ctypes.CDLL(None).setns(namespace, CLONE_NEWNS) == 0
        os.chdir(self.path)

    @contextlib.contextmanager
    def full(self):
        filler = self.view / "filler"
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            filler.write_bytes(bytes(1 << 20))
        yield
        filler.unlink()

    def contents(self):
        return {path.name: path.read_bytes() for path in self.view.iterdir()}
