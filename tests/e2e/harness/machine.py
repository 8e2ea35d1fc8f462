# SPDX-License-Identifier: BSD-3-Clause
"""What this machine allows. Each probe returns why it does not, or None."""

import ctypes
import functools
import json
import os
import platform
import re
import struct
import subprocess

from .paths import BUILD

BPF_SYSCALL = {"x86_64": 321, "aarch64": 280, "riscv64": 280, "ppc64le": 361}
BPF_PROG_LOAD = 5
BPF_PROG_TYPE_XDP = 6
PR_CAPBSET_DROP = 24


def without_privilege(keep=()):
    """For preexec_fn: root then gains no other capability at exec."""
    for capability in set(range(64)) - set(keep):
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)


@functools.cache
def build_options():
    listed = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return {option["name"]: option["value"] for option in listed}


def is_sanitized():
    return build_options()["b_sanitize"] not in ("none", [])


def is_linux_before(*version):
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < version


def why_no_root():
    return None if os.geteuid() == 0 else "needs root"


@functools.cache
def why_no_kernel():
    if platform.machine() not in BPF_SYSCALL:
        return f"the number of bpf(2) on {platform.machine()} is not known"
    return_pass = ctypes.create_string_buffer(struct.pack("BBhiBBhi", 0xB7, 0, 0, 2, 0x95, 0, 0, 0))
    licence = ctypes.create_string_buffer(b"GPL")
    attr = struct.pack(
        "IIQQ", BPF_PROG_TYPE_XDP, 2, ctypes.addressof(return_pass), ctypes.addressof(licence)
    )
    libc = ctypes.CDLL(None, use_errno=True)
    fd = libc.syscall(BPF_SYSCALL[platform.machine()], BPF_PROG_LOAD, attr, len(attr))
    if fd < 0:
        return f"the kernel does not load XDP programs: {os.strerror(ctypes.get_errno())}"
    os.close(fd)
    return None


@functools.cache
def why_no_netns():
    probe = ["unshare", "--net", "ip", "link", "add", "p0", "type", "veth", "peer", "p1"]
    done = subprocess.run(probe, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return f"cannot make a veth pair in a network namespace: {done.stderr.strip()}"
    return None
