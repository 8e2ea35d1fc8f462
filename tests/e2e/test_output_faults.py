# SPDX-License-Identifier: BSD-3-Clause
"""Full disks, readers that leave or stall, and kills: each is told, and no stored file suffers."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess

import pytest

from harness import packets, pcap
from harness.bpf import bpf_prog, compile_bpf
from harness.control import Client, entries, line, loaded
from harness.disk import Disk
from harness.forwarder import Forwarder, eal
from harness.network import TIMEOUT, wait_until
from harness.paths import BINARY

NO_SPACE = "No space left on device"

# Each packet makes a record and goes to a socket.
CHATTY = """
struct {
    __uint(type, BPF_MAP_TYPE_XSKMAP);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} sockets SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} records SEC(".maps");
__u8 record[1024];
SEC("xdp") int chatty(struct xdp_md *ctx)
{
    bpf_ringbuf_output(&records, record, sizeof(record), 0);
    return bpf_redirect_map(&sockets, 0, XDP_DROP);
}
"""
BRANCHY = """
volatile __u32 count;
SEC("xdp") int branchy(struct xdp_md *ctx)
{
#pragma unroll
    for (int i = 0; i < 5100; i++)
        if (count == i)
            count = 0;
    return XDP_DROP;
}
"""
SOCKETS = {"sockets": [{"key": 0, "value": 1}]}


def chatty(*args, **options):
    return loaded(compile_bpf(CHATTY), *args, maps=SOCKETS, **options)


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(Disk(tmp_path / "disk")) as made:
        yield made


@pytest.fixture(scope="module")
def counting():
    with loaded(bpf_prog("counter"), "--burst", 1) as forwarder:
        yield forwarder


@pytest.fixture
def spell(tmp_path):
    """Splits a command line, with files in the place of OBJ and CAPTURE."""
    capture = pcap.write(tmp_path / "capture", [packets.udp()] * 100)
    files = {"OBJ": bpf_prog("counter"), "CAPTURE": capture}
    return lambda text: [files.get(word, word) for word in text.split()]


@pytest.mark.root
@pytest.mark.parametrize(
    "text",
    [
        "replay OBJ CAPTURE --dump-maps pass.pcap",
        "replay OBJ CAPTURE --trace pass.pcap",
        "replay OBJ CAPTURE --out .",
        pytest.param(
            "compare OBJ CAPTURE --speed off --record pass.pcap", marks=pytest.mark.kernel
        ),
        "ctl state save pass.pcap",
        "ctl metrics pass.pcap",
        "ctl capture pass.pcap",
    ],
)
def test_a_full_disk_keeps_the_older_file(xdpburst, spell, counting, disk, text):
    (disk.view / "pass.pcap").write_bytes(b"older")
    with disk.full():
        said = xdpburst(*spell(text), status=2, env=counting.env, preexec_fn=disk.enter).stderr
    assert said.count(NO_SPACE) == 1 and ".pcap: " in said
    assert disk.contents() == {"pass.pcap": b"older"}


COMMANDS = [
    "--help",
    "check OBJ",
    "replay OBJ CAPTURE",
    "replay OBJ CAPTURE --trace -",
    "bench OBJ CAPTURE --packets 100",
    pytest.param("compare OBJ CAPTURE --speed off", marks=pytest.mark.kernel),
    "ctl map dump",
    "ctl metrics",
    "ctl watch --interval 10",
    "ctl capture -",
]


@pytest.mark.parametrize("text", COMMANDS)
def test_standard_output_that_is_full_or_closed(spell, counting, text):
    def run(output):
        engine = ["--engine", "rte"] if "OBJ" in text else []
        options = {"stderr": subprocess.PIPE, "env": counting.env, "timeout": 6 * TIMEOUT}
        return subprocess.run(
            [BINARY, *spell(text), *engine], stdout=output, check=False, **options
        )

    with open("/dev/full", "w") as full:
        done = run(full)
    assert (done.returncode, done.stderr.decode().count(NO_SPACE)) == (2, 1), done.stderr
    with Pipe() as pipe:
        pipe.reader.close()
        assert run(pipe.writer).returncode == -signal.SIGPIPE


@pytest.mark.root
def test_state_is_saved_once_the_disk_has_room_again(disk):
    with loaded(bpf_prog("counter"), "--state", "state", preexec_fn=disk.enter) as forwarder:
        forwarder.ctl("state", "save")
        with disk.full():
            assert NO_SPACE in forwarder.ctl("state", "save", status=3).stderr
        forwarder.ctl("state", "save")
        saved = {"state": disk.contents()["state"]}
        with disk.full():
            forwarder.stop(status=2)
        assert "cannot save the state to state" in forwarder.stderr and NO_SPACE in forwarder.stderr
    assert disk.contents() == saved


@pytest.mark.root
@pytest.mark.parametrize("option", ["--events", "--xsk-out"])
def test_a_file_that_fills_the_disk_costs_neither_forwarding_nor_the_state(disk, option):
    (disk.view / "log").write_bytes(b"older")
    options = [option, "log", "--state", "state", "--dump-maps", "dump"]
    options += ["--events", "/dev/null"] if option != "--events" else []
    with chatty(*options, preexec_fn=disk.enter) as forwarder, Client(forwarder) as client:
        forwarder.wait_for(f"cannot write log: {NO_SPACE}")
        client.let_packets_pass()
        forwarder.stop(status=2)
        # The first save of the state may meet the full disk too, and is tried again.
        assert forwarder.stderr.count(f"cannot write log: {NO_SPACE}") == 1
    files = disk.contents()
    assert files.pop("log") == b"older"
    assert {name for name in files if ".bss" in json.loads(files[name])} == {"state", "dump"}


def test_a_dump_that_fails_does_not_cost_the_events(tmp_path):
    with loaded(
        bpf_prog("counter"), "--events", tmp_path / "events", "--dump-maps", "/dev/full"
    ) as forwarder:
        forwarder.stop(status=2)
        assert forwarder.stderr.count(NO_SPACE) == 1
    assert (tmp_path / "events").exists()


def test_the_forwarder_outlasts_full_standard_output():
    with (
        open("/dev/full", "w") as full,
        loaded(bpf_prog("drop"), "--stats-period", 1, stdout=full) as forwarder,
        Client(forwarder) as client,
    ):
        forwarder.wait_for(f"cannot write standard output: {NO_SPACE}")
        client.let_packets_pass()
        forwarder.end(status=2)
        assert forwarder.stderr.count("cannot write") == 1


class Pipe:
    """The smallest there is. `path` names it to a command that is given `pass_fds`."""

    def __init__(self):
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        self.reader, self.writer = os.fdopen(reader, "rb"), os.fdopen(writer, "wb")
        self.path, self.pass_fds = f"/dev/fd/{writer}", [writer]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.writer.close()


def test_a_stalled_log_holds_up_neither_control_nor_a_stop(tmp_path):
    with (
        Pipe() as log,
        chatty("--state", tmp_path / "state", stdout=log.writer, stderr=log.writer) as forwarder,
        Client(forwarder) as client,
    ):
        # Far more records than the pipe and the forwarder can hold have left the ring buffer.
        def taken(stats):
            return stats["counters"]["received"] - sum(row["lost"] for row in stats["lost_events"])

        client.wait_for(lambda stats: taken(stats) > 2000, "events")
        # The library warns through DPDK's log that this program is too large for LLVM.
        client.call("prog.load", object_file=compile_bpf(BRANCHY).read_bytes(), engine="auto")
        forwarder.end(signal.SIGTERM, status=2)
    assert ".bss" in json.loads((tmp_path / "state").read_text())


def test_a_reader_of_events_that_resumes_gets_whole_lines_and_its_losses():
    with Pipe() as pipe, chatty("--events", pipe.path, pass_fds=pipe.pass_fds) as forwarder:
        pipe.writer.close()
        with Client(forwarder) as follower:
            follower.call("events.follow")
            for _ in range(2000):
                follower.read()
        forwarder.process.send_signal(signal.SIGTERM)
        events = [json.loads(text) for text in pipe.reader]
        report = forwarder.stop()
    assert len(events) == report["events"]["ringbuf"]
    assert 0 < sum(event.get("lost", 0) for event in events) <= report["events"]["lost"]
    # Losses after the last record have no event to carry them.
    assert 0 < report["events"]["lost"] <= report["received"] - report["events"]["ringbuf"]


def test_a_reader_of_frames_gets_each_one_whole_while_the_forwarder_runs(tmp_path):
    frame = packets.udp(b"a line\nand a rest")
    source = pcap.write(tmp_path / "in", [frame])
    ports = eal(f"net_pcap0,rx_pcap={source},tx_pcap=/dev/null")
    with Pipe() as pipe:
        options = (compile_bpf(CHATTY), "--xsk-out", pipe.path, "--events", "/dev/null")
        with Forwarder(*ports, *options, maps=SOCKETS, pass_fds=pipe.pass_fds):
            os.set_blocking(pipe.reader.fileno(), False)
            got = bytearray()
            wait_until(lambda: got.extend(pipe.reader.read() or b"") or got.endswith(frame), "it")


def test_a_stalled_reader_of_frames_fills_only_its_socket():
    with Pipe() as pipe:
        options = ("--xsk-out", pipe.path, "--events", "/dev/null")
        with chatty(*options, pass_fds=pipe.pass_fds) as forwarder, Client(forwarder) as client:
            client.wait_for(lambda stats: stats["counters"]["xsk_full"] > 0, "a full socket")
            forwarder.stop(signal.SIGTERM, status=2)
            assert f"cannot write {pipe.path}: its reader has stopped" in forwarder.stderr


def test_clients_that_leave_at_any_point_leave_nothing_behind():
    with chatty("--events", "/dev/null") as forwarder, Client(forwarder) as stayer:
        stayer.call("hello")
        descriptors = f"/proc/{forwarder.process.pid}/fd"
        before = len(os.listdir(descriptors))
        # There can be only four captures at once.
        for command in ["capture.start", "events.follow", "map.dump", "metrics"] * 5:
            with Client(forwarder) as leaver:
                leaver.send(line(command))
                assert leaver.socket.recv(9) == b'{"result"'
            wait_until(lambda: len(os.listdir(descriptors)) == before, "its connection to close")
        forwarder.stop()


def test_a_kill_during_a_save(tmp_path):
    state, draft = tmp_path / "state", tmp_path / "state.new"
    rules = {"blocked_v4": [{"key": f"10.0.{n >> 8}.{n & 255}", "value": 0} for n in range(5000)]}

    def start(**options):
        return loaded(bpf_prog("blocklist"), "--state", state, **options)

    def killed_with_a_draft():
        with start() as forwarder, Client(forwarder) as client:
            client.send(line("state.save") * 100)
            wait_until(draft.exists, "a draft")
            forwarder.process.kill()
        return draft.exists()

    with start(maps=rules) as forwarder:
        forwarder.end()
    wait_until(killed_with_a_draft, "a kill that comes in time")
    with start() as forwarder:
        assert len(entries(forwarder.ctl("map", "dump", "--json").json["blocked_v4"])) == 5000
        assert not draft.exists()


def test_a_saved_state_is_private_and_never_silently_empty(tmp_path):
    with loaded(bpf_prog("counter"), "--state", tmp_path / "state") as forwarder:
        forwarder.ctl("state", "save")
        forwarder.ctl("state", "save", tmp_path / "copy")
        forwarder.ctl("map", "update", "totals", 0, "{}")
        forwarder.ctl("prog", "unload")
        assert "no port has a program" in forwarder.ctl("state", "save", status=2).stderr
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 4
