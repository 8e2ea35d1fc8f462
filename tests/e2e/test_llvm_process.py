# SPDX-License-Identifier: BSD-3-Clause
"""LLVM runs in a process of its own, and nothing that happens to it harms the application."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import command, pcap
from harness.control import Client, idle, loaded
from harness.network import wait_until
from harness.paths import ROOT

FALLBACK = "runs without the llvm engine"


@pytest.fixture(scope="module")
def llvm_that(tmp_path_factory):
    """llvm_that("CRASHES") is an environment in which the dynamic linker finds such an LLVM."""
    if reason := command.why_no_engine("llvm"):
        pytest.skip(reason)

    def build(failure):
        library = tmp_path_factory.mktemp(failure) / "libLLVM.so.19.1"
        source = ROOT / "tests" / "unit" / "engine" / "broken_llvm.c"
        flags = (
            "-shared",
            "-fPIC",
            f"-D{failure}",
            f"-Wl,--version-script={source.with_suffix('.map')}",
        )
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        return {"LD_LIBRARY_PATH": str(library.parent)}

    return build


def compiler_of(forwarder):
    """The /proc directory of the compiler, once it has set itself up."""
    found = []

    def has_started():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                _, name, state, parent, *_ = stat.read_text().split()
            except OSError:
                continue
            if (name, state, parent) == ("(xdpb-llvm)", "S", str(forwarder.process.pid)):
                found.append(stat.parent)
        return found

    wait_until(has_started, "the compiler")
    return found[0]


def has_ended(process):
    try:
        return (process / "stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("CRASHES", "LLVM ended with SIGSEGV"),
        ("GIVES_UP", "LLVM failed: LLVM ERROR: cannot select"),
        ("GROWS", "LLVM ran out of memory, of which it may use 4 GB"),
        ("QUITS", "LLVM ended without a result"),
    ],
)
def test_a_named_llvm_fails_with_the_cause(xdpburst, bpf_prog, llvm_that, failure, message):
    env = os.environ | llvm_that(failure)
    result = xdpburst("check", bpf_prog("drop"), "--engine", "llvm", status=3, env=env)
    assert message in result.stderr


@pytest.mark.usefixtures("llvm_that")
def test_a_damaged_library_is_named(xdpburst, bpf_prog, tmp_path):
    (tmp_path / "libLLVM.so.19.1").touch()
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    said = xdpburst("check", bpf_prog("drop"), "--engine", "llvm", status=3, env=env).stderr
    assert "the llvm engine cannot run here" in said
    assert "libLLVM.so.19.1" in said


def test_auto_falls_back_at_load(xdpburst, bpf_prog, llvm_that, tmp_path):
    pcap.write(tmp_path / "in", [bytes(60)])
    env = os.environ | llvm_that("CRASHES")
    result = xdpburst(
        "bench", bpf_prog("pass"), tmp_path / "in", "--packets", 10, "--json", env=env
    )
    assert f"program pass {FALLBACK}: LLVM ended with SIGSEGV" in result.stderr
    assert result.json["engine"] == "rte"
    assert result.json["verdicts"]["xdp_pass"] == 10


def test_a_forwarder_outlives_crashes(bpf_prog, llvm_that):
    counter = bpf_prog("counter")
    with (
        loaded(counter, "--engine", "auto", env=llvm_that("CRASHES")) as busy,
        Client(busy) as client,
    ):
        busy.wait_for(f"{FALLBACK}: LLVM ended with SIGSEGV")
        refusal = busy.ctl("prog", "load", counter, "--engine", "llvm", status=None)
        assert refusal.status != 0
        assert "LLVM ended with SIGSEGV" in refusal.stderr
        assert client.call("prog.list")["programs"][0]["engine"] == "rte"
        client.let_packets_pass()
        busy.stop()


def test_a_hung_compiler_delays_neither_a_swap_nor_the_end(bpf_prog, llvm_that):
    with idle(bpf_prog("drop"), env=llvm_that("HANGS")) as forwarder:
        forwarder.ctl("prog", "load", bpf_prog("drop"), "--engine", "auto")
        first = compiler_of(forwarder)
        forwarder.ctl("prog", "load", bpf_prog("pass"))
        wait_until(lambda: not first.exists(), "the first compiler to be reaped")
        second = compiler_of(forwarder)
        forwarder.stop()
        assert not second.exists()
        assert FALLBACK not in forwarder.stderr


def test_the_compiler_holds_nothing_of_its_parent_and_dies_with_it(bpf_prog, llvm_that, tmp_path):
    with (
        open(tmp_path / "inherited", "w") as inherited,
        idle(
            bpf_prog("drop"),
            "--engine",
            "auto",
            env=llvm_that("HANGS"),
            pass_fds=[inherited.fileno()],
        ) as forwarder,
    ):
        compiler = compiler_of(forwarder)
        files = [str(fd.readlink()) for fd in (compiler / "fd").iterdir()]
        assert all(file.startswith(("/memfd:xdpb-llvm", "pipe:")) for file in files), files
        assert resource.prlimit(int(compiler.name), resource.RLIMIT_AS)[1] <= 4 << 30
        forwarder.process.kill()
        wait_until(lambda: has_ended(compiler), "the compiler to end")


@pytest.mark.usefixtures("llvm_that")
def test_the_application_may_ignore_its_children_and_close_its_input(xdpburst, bpf_prog):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.close(0)

    result = xdpburst("check", bpf_prog("drop"), "--engine", "llvm", "--json", preexec_fn=prepare)
    assert result.json["programs"][0]["engine"] == "llvm"
