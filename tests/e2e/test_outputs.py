# SPDX-License-Identifier: BSD-3-Clause
"""An output file is whole, or the older one stays."""

import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

import surface
from harness import packets, pcap
from harness.forwarder import eal, environment
from harness.paths import BINARY

CAPTURE = pcap.classic([packets.udp(bytes(1000))] * 400)
OUTPUTS = ["--trace", "trace", "--dump-maps", "dump", "--out", "."]
OLDER = dict.fromkeys(["trace", "dump", "pass.pcap", "dev-7.pcap"], b"older")


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def older(tmp_path):
    """A directory with the files of an earlier run."""
    for name, content in OLDER.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.fixture
def run(xdpburst, bpf_prog, older):
    def replay(*options, stdin=CAPTURE, **keywords):
        return xdpburst(
            "replay", bpf_prog("pass"), "-", *options, stdin=stdin, cwd=older, **keywords
        )

    return replay


def test_a_run_replaces_its_files_and_only_those(run, older):
    others = ["dev-7.pcap.bak", "dev-07.pcap", "dev-eth0.pcap", "notes"]
    for name in [*others, "xsk-1.pcap"]:
        (older / name).touch()
    (older / "trace").chmod(0o600)
    run(*OUTPUTS)
    after = contents(older)
    assert set(after) == {"trace", "dump", "pass.pcap", "tx.pcap", "drop.pcap", *others}
    assert after["pass.pcap"] == CAPTURE
    assert (older / "trace").stat().st_mode & 0o777 == 0o600


def test_damage_late_in_the_capture(run, older):
    run(*OUTPUTS, stdin=CAPTURE + b"\xff" * 16, status=2)
    assert contents(older) == OLDER


def test_no_room_for_a_file(run, older):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    assert "cannot write trace: File too large" in run(*OUTPUTS, status=2, preexec_fn=limit).stderr
    assert contents(older) == OLDER


def test_one_full_output_keeps_the_others_as_they_were(run, older):
    result = run("--out", ".", "--trace", "/dev/full", stdin=CAPTURE[:1082], status=2)
    assert "/dev/full: No space left" in result.stderr
    assert contents(older) == OLDER


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal(bpf_prog, older, number):
    command = [BINARY, "replay", bpf_prog("pass"), "-", *OUTPUTS]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        cwd=older,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # This is more than the pipe and the reader hold, so packets have run by its end.
        process.stdin.write(CAPTURE)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(timeout=30) == -number
    assert contents(older) == OLDER


def test_a_closed_pipe(bpf_prog, older):
    reader, writer = os.pipe()
    os.close(reader)
    command = [BINARY, "replay", bpf_prog("pass"), "-", "--trace", "-", "--out", "."]
    done = subprocess.run(command, input=CAPTURE, stdout=writer, cwd=older, check=False)
    os.close(writer)
    assert done.returncode == -signal.SIGPIPE
    assert contents(older) == OLDER


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_an_output_on_stdout_moves_the_summary(run, name):
    result = run("--trace", name, "--json")
    assert [json.loads(line)["packet"] for line in result.stdout.splitlines()] == [*range(1, 401)]
    assert json.loads(result.stderr)["packets"] == 400


def test_dev_stdout_appends_to_a_redirection(bpf_prog, older):
    command = [BINARY, "replay", bpf_prog("pass"), "-", "--dump-maps", "/dev/stdout"]
    with open(older / "dump", "ab") as log:
        subprocess.run(command, input=CAPTURE, stdout=log, check=True)
    text = (older / "dump").read_text()
    assert text.startswith("older") and json.loads(text.removeprefix("older")) == {}


def test_links_are_followed_and_directories_made(run, older):
    (older / "link").symlink_to("a/b/real")
    run("--trace", "link", "--out", "a/b/")
    assert (older / "link").is_symlink()
    assert (older / "a/b/real").read_text().count("\n") == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--trace absent/trace", "cannot write absent/trace: No such file"),
        ("--trace .", "cannot write .: Is a directory"),
        ("--out trace", "cannot use trace as a directory"),
        ("--trace trace --dump-maps ./trace", "two outputs"),
        ("--trace - --events /dev/stdout", "two outputs"),
        ("--dump-maps dump --only-map absent", "absent"),
    ],
)
def test_an_impossible_output(run, older, options, message):
    assert message in run(*options.split(), status=2).stderr
    assert contents(older) == OLDER


@pytest.fixture
def inputs(bpf_prog, tmp_path):
    shutil.copy(bpf_prog("blocklist"), tmp_path / "object")
    shutil.copy(bpf_prog("drop"), tmp_path / "other")
    for name in ("capture", "pass.pcap"):
        pcap.write(tmp_path / name, [packets.udp()])
    (tmp_path / "maps").write_text('{"blocked_v4": [{"key": "192.0.2.9", "value": 0}]}')
    (tmp_path / "link").symlink_to("maps")
    return tmp_path


FWD = " ".join(["fwd", *eal("net_null0", "net_null1")])


@pytest.mark.parametrize(
    "text",
    [
        "replay object capture --trace capture",
        "replay object capture --maps maps --events link",
        "replay object capture --maps maps --dump-maps maps --only-map blocked_v4",
        "replay object pass.pcap --out .",
        "bench object capture --dump-maps object",
        pytest.param("compare object capture --maps maps --record maps", marks=pytest.mark.kernel),
        "FWD object --dump-maps object",
        "FWD object --maps link --events maps",
        "FWD object --port-object 1=other --events other",
        "FWD object --state absent --events ./absent",
    ],
)
def test_no_output_replaces_an_input(xdpburst, inputs, tmp_path_factory, text):
    before, env = contents(inputs), environment(tmp_path_factory.mktemp("run"))
    result = xdpburst(*text.replace("FWD", FWD).split(), status=2, cwd=inputs, env=env)
    assert "one of the inputs" in result.stderr
    assert contents(inputs) == before


def test_the_capture_is_not_cleared_away_with_an_earlier_run(xdpburst, inputs):
    capture = (inputs / "capture").rename(inputs / "dev-2.pcap")
    result = xdpburst("replay", "object", capture, "--out", ".", status=2, cwd=inputs)
    assert "one of the inputs" in result.stderr and capture.exists()


def test_a_dump_does_not_replace_the_recording(xdpburst, tmp_path):
    recording = shutil.copy(surface.SAMPLES / "results", tmp_path)
    files = ("--against", recording, "--dump-maps", recording)
    result = xdpburst("compare", *surface.SUBJECT, surface.CAPTURE, *files, status=2)
    assert "one of the inputs" in result.stderr


def test_a_whole_dump_may_replace_the_map_file(xdpburst, inputs):
    xdpburst("replay", "object", "capture", "--maps", "maps", "--dump-maps", "maps", cwd=inputs)
    (entry,) = json.loads((inputs / "maps").read_text())["blocked_v4"]
    assert entry["key"] == ["0xc0", "0x00", "0x02", "0x09"]
