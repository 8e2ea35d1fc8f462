# SPDX-License-Identifier: BSD-3-Clause
"""Compiles BPF C. Objects are kept in the build directory, named by a hash of their inputs."""

import functools
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .paths import BUILD, ROOT, TEST_PROGS

CACHE = BUILD / "tests" / "e2e" / "objects"
INCLUDE_DIRS = [TEST_PROGS, ROOT / "bpf_progs"]

# Comes before source that is given as text.
PRELUDE = """\
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_endian.h>
char LICENSE[] SEC("license") = "Dual BSD/GPL";
#line 1 "prog.c"
"""


@functools.cache
def _system_includes():
    multiarch = subprocess.check_output(["cc", "-print-multiarch"], text=True).strip()
    return f"/usr/include/{multiarch}"


@functools.cache
def _headers():
    paths = sorted(path for directory in INCLUDE_DIRS for path in directory.rglob("*.h"))
    return [path.read_text() for path in paths]


def compile_bpf(source, clang="clang-19", cpu=None, flags=(), btf=True):
    """Returns the path of the object for `source`, or skips the test if that clang is missing.

    `source` is a Path, the name of a file in progs/, or C text, which follows PRELUDE.
    `cpu` is "v1" to "v4".
    """
    if shutil.which(clang) is None:
        pytest.skip(f"{clang} is not installed")
    if isinstance(source, str) and source.endswith(".c"):
        source = TEST_PROGS / source
    is_file = isinstance(source, Path)
    text = source.read_text() if is_file else PRELUDE + source

    command = [clang, "-target", "bpf", "-O2", "-Wall", "-idirafter", _system_includes(), *flags]
    command += [f"-I{directory}" for directory in INCLUDE_DIRS]
    command += ["-g"] if btf else []
    command += [f"-mcpu={cpu}"] if cpu else []
    digest = hashlib.sha256(repr((command, text, _headers())).encode()).hexdigest()[:20]
    obj = CACHE / f"{source.stem if is_file else 'prog'}-{digest}.o"
    if obj.exists():
        return obj

    CACHE.mkdir(parents=True, exist_ok=True)
    if not is_file:
        source = obj.with_suffix(".c")
        # Another test may be compiling the same text just now.
        draft = obj.with_suffix(f".{os.getpid()}.c")
        draft.write_text(text)
        draft.rename(source)
    partial = obj.with_suffix(f".{os.getpid()}")
    done = subprocess.run(
        [*command, "-c", source, "-o", partial], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        pytest.fail(f"{clang} failed:\n{done.stderr}", pytrace=False)
    return partial.rename(obj)


def bpf_prog(name):
    """The built object of an example in bpf_progs/, such as "drop"."""
    return BUILD / "bpf_progs" / f"{name}.o"


def libxdp_object(name):
    """An object of Debian's libxdp1, such as "xdpfilt_alw_all"; skips the test without it."""
    for obj in Path("/usr/lib").glob(f"*/bpf/{name}.o"):
        return obj
    pytest.skip(f"{name}.o is missing: install libxdp1")
