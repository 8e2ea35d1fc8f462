# SPDX-License-Identifier: BSD-3-Clause
"""Commands, options and help."""

import re
import subprocess

import pytest

from harness.paths import BINARY, ROOT


def listed_commands(xdpburst):
    return re.findall(r"^  ([a-z][a-z-]*)  ", xdpburst("--help").stdout, re.MULTILINE)


def test_version(xdpburst):
    assert re.fullmatch(r"xdpburst \d+\.\d+\.\d+\n", xdpburst("--version").stdout)


def test_every_command_has_help(xdpburst):
    assert {"check", "replay", "bench"} <= set(listed_commands(xdpburst))
    for name in listed_commands(xdpburst):
        result = xdpburst(name, "--help")
        assert result.stdout.startswith(f"Usage: xdpburst {name} ")
        assert result.stdout == xdpburst("help", name).stdout
        assert result.stderr == ""


def test_every_option_is_in_the_manual(xdpburst):
    manual = "".join(page.read_text() for page in (ROOT / "doc").glob("*.md"))
    for name in listed_commands(xdpburst):
        options = re.findall(r"^  (--[a-z-]+)", xdpburst(name, "--help").stdout, re.MULTILINE)
        assert options or name == "save-network"
        assert [option for option in options if option not in manual] == []


def test_help_shows_defaults(xdpburst):
    text = " ".join(xdpburst("replay", "-h").stdout.split())
    assert re.search(r"--burst N [^-]*\(default: 32\)", text)
    assert re.search(r"--gro on\|off [^-]*\(default: off\)", text)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "Usage: xdpburst COMMAND"),
        ("repl", "unknown command 'repl'"),
        ("repaly", "did you mean 'replay'?"),
        ("replay a b --dump-map=x", "unknown option '--dump-map': did you mean '--dump-maps'?"),
        ("--vers", "unknown option '--vers'"),
        ("help nothing", "unknown command 'nothing'"),
        ("replay a", "missing operand"),
        ("check a b", "unexpected operand 'b'"),
        ("replay a b --bur 1", "unknown option '--bur'"),
        ("replay a b -burst 1", "unknown option '-burst'"),
        ("check a --trace t", "unknown option '--trace'"),
        ("replay a b --burst", "--burst needs a value"),
        ("replay a b --trace --json", "--trace needs a value"),
        ("replay a b --trace=", "--trace needs a value"),
        ("replay a b --json=1", "--json takes no value"),
        ("replay a b --burst 0", "--burst takes a number from 1 to 64, not '0'"),
        ("replay a b --burst=65", "not '65'"),
        ("replay a b --burst 8x", "not '8x'"),
        ("bench a b --packets -1", "not '-1'"),
        ("bench a b --packets 99999999999999999999", "--packets takes a number"),
        ("replay a b --gro yes", "--gro takes on|off, not 'yes'"),
        ("check a --engine rt", "--engine takes auto|rte|rte-interp|llvm, not 'rt'"),
        ("check a --maps m --maps n", "--maps can be given only once"),
        ("replay a b --only-map m", "--only-map needs --dump-maps"),
    ],
)
def test_wrong_usage(xdpburst, args, message):
    result = xdpburst(*args.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_options_mix_with_operands_until_two_dashes(xdpburst, bpf_prog, tmp_path):
    (tmp_path / "--json").write_bytes(bpf_prog("drop").read_bytes())
    for args in (["--engine=rte", "./--json", "--json"], ["--json", "--", "--json"]):
        assert xdpburst("check", *args, cwd=tmp_path).json["accepted"]


def test_messages_cannot_drive_the_terminal(xdpburst):
    result = xdpburst("check", "no\x1b[2J\nfile", status=2)
    assert r"no\x1b[2J\x0afile" in result.stderr


def test_a_lost_report_is_an_error(bpf_prog):
    with open("/dev/full", "w") as full:
        command = [BINARY, "check", bpf_prog("drop")]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert "standard output: No space left" in done.stderr
