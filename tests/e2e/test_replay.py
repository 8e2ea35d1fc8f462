# SPDX-License-Identifier: BSD-3-Clause
"""xdpburst replay: what a program sees, and where its packets go."""

import functools
import os
import pty
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import packets, pcap
from harness.command import json_lines
from harness.paths import BINARY

NOBODY = 65534


def frame(first_byte, payload=b"payload"):
    return bytes([first_byte]) + packets.udp(payload)[1:]


@pytest.fixture
def play(replay, scenarios):
    """Replays through a program of scenarios.c, and checks that every packet is accounted for."""

    def run(program, frames, *options, maps=None):
        result = replay(scenarios, frames, "--prog", program, *options, maps=maps)
        summary = result.summary
        ends = sum(summary["delivered"].values()) + sum(summary["dropped"].values())
        assert summary["received"] == sum(summary["verdicts"].values()) == ends
        assert summary["received"] + summary["runts"] == summary["packets"] == len(result.trace)
        assert summary["mbufs_not_returned"] == 0
        return result

    return run


@pytest.mark.parametrize("burst", [1, 32, 64])
def test_verdicts_reach_the_trace_and_the_files(play, engine, burst):
    verdicts = [0, 1, 2, 3, 9] * 30
    frames = [frame(verdict, b"%d" % index) for index, verdict in enumerate(verdicts)]
    result = play("obey", frames, "--burst", burst, "--engine", engine)
    assert result.summary["engine"] == engine
    assert [line["packet"] for line in result.trace] == [*range(1, 151)]
    assert result.actions == ["XDP_ABORTED", "XDP_DROP", "XDP_PASS", "XDP_TX", "XDP_ABORTED"] * 30
    assert result.frames == frames
    assert result.out == {
        "pass": frames[2::5],
        "tx": frames[3::5],
        "drop": [each for each in frames if each[0] not in (2, 3)],
    }
    assert result.stderr == ""


def test_runts_are_traced_but_not_run(play):
    frames = [frame(2), frame(2)[:13], frame(2)[:14], b""]
    result = play("obey", frames)
    assert result.actions == ["XDP_PASS", "XDP_DROP"] * 2
    assert [line.get("runt") for line in result.trace] == [None, True] * 2
    assert result.frames == frames
    assert result.summary["runts"] == 2
    assert result.out["drop"] == frames[1::2]


def test_surroundings_are_those_of_a_test_run_and_repeat(play):
    frames = [packets.udp(bytes(length - 42)) for length in (60, 3520, 9000)]
    first, second = (play("surroundings", frames, "--burst", burst) for burst in (32, 1))
    facts = [struct.unpack_from("6Q", each) for each in first.frames]
    assert [each[:4] for each in facts] == [(1, 0, 0, 60), (1, 0, 0, 3520), (1, 0, 0, 3520)]
    assert [each[4] for each in facts] == pcap.default_times(3)
    assert len({each[5] for each in facts}) == 3
    assert first.trace == second.trace


def test_headroom_is_216_zeroed_bytes(play):
    frames = [frame(2)] * 3000
    grown = play("grow_head", frames, "--set", "head_growth=216")
    assert set(grown.frames) == {b"\1" + bytes(215) + frame(2)}
    assert play("grow_head", frames[:1], "--set", "head_growth=217").actions == ["XDP_DROP"]


def test_the_tail_grows_to_3520_bytes(play):
    assert play("fill_buffer", [frame(2)]).out["pass"] == [frame(2).ljust(3520, b"\0")]


def test_a_fault_is_traced_and_summed_by_line(replay, compile_bpf):
    obj = compile_bpf(
        'SEC("xdp") int peek(struct xdp_md *c) { return ((__u8 *)(long)c->data)[99]; }'
    )
    result = replay(obj, [bytes(99), b"\2" * 100, bytes(60)])
    assert result.actions == ["XDP_ABORTED", "XDP_PASS", "XDP_ABORTED"]
    assert result.trace[0]["fault"]["line"] == 1
    assert [(fault["failures"], fault["line"]) for fault in result.summary["faults"]] == [(2, 1)]


def test_a_dump_feeds_the_next_run(play):
    first = play("count_and_spoil", [frame(5)], "--only-map", "tally")
    second = play("count_and_spoil", [frame(5)], "--only-map", "tally", maps=first.maps)
    assert list(second.maps) == ["tally"]
    assert {"key": 5, "value": 2 * len(frame(5))} in [
        row["formatted"] for row in second.maps["tally"]
    ]


def test_redirect_by_ifindex(play):
    out = play("to_ifindex", [frame(7), frame(1), frame(7, b"again"), frame(0)]).out
    assert out == {
        "dev-7": [frame(7), frame(7, b"again")],
        "dev-1": [frame(1)],
        "drop": [frame(0)],
        "pass": [],
        "tx": [],
    }


def test_the_trace_is_taken_before_the_egress_program(play):
    ports = [
        {"key": 0, "value": {"ifindex": 4}},
        {"key": 1, "value": {"ifindex": 9, "prog": "stamp_port"}},
    ]
    frames = [frame(0), frame(1), frame(2)]
    result = play("to_port", frames, maps={"ports": ports})
    assert result.frames == frames
    assert result.actions == ["XDP_REDIRECT", "XDP_REDIRECT", "XDP_DROP"]
    assert (result.out["dev-4"], result.out["dev-9"]) == ([frame(0)], [frame(9)])


def test_a_wide_broadcast_loses_nothing(play):
    ports = [{"key": n, "value": {"ifindex": n, "prog": "stamp_port"}} for n in range(1, 201)]
    payloads = [b"%d" % index for index in range(130)]
    frames = [frame(0, payload) for payload in payloads]
    out = play("flood", frames, "--burst", 64, maps={"ports": ports}).out
    assert "dev-1" not in out
    for n in range(2, 201):
        assert out[f"dev-{n}"] == [frame(n, payload) for payload in payloads]


def test_any_cpu_exists_and_a_small_ring_loses_nothing(play):
    cpus = [{"key": 200, "value": {"qsize": 4, "prog": "stamp_cpu"}}]
    result = play("to_cpu", [frame(200)] * 100, maps={"cpus": cpus})
    assert result.out["pass"] == [frame(201)] * 100


def test_sockets_have_files(play):
    result = play("to_xsk", [frame(2)], maps={"sockets": [{"key": 0, "value": 3}]})
    assert result.out["xsk-3"] == [frame(2)]


@pytest.mark.parametrize("program", ["obey", "to_cpu"])
@pytest.mark.parametrize("ends", [(packets.SRC4, packets.DST4), (packets.SRC6, packets.DST6)])
def test_merged_frames_have_right_lengths_and_checksums(play, program, ends):
    tcp = functools.partial(packets.tcp, src=ends[0], dst=ends[1])
    udp = functools.partial(packets.udp, src=ends[0], dst=ends[1])
    parts = [bytes([index]) * 999 for index in range(6)]
    frames = [tcp(part, seq=999 * index) for index, part in enumerate(parts)] + [*map(udp, parts)]
    maps = {"cpus": [{"key": 2, "value": {"qsize": 64}}]}
    merged = play(program, frames, "--gro", "on", maps=maps)
    assert sorted(merged.out["pass"]) == sorted([tcp(b"".join(parts), seq=0), udp(b"".join(parts))])
    assert merged.frames == frames
    assert play(program, frames, maps=maps).out["pass"] == frames


def test_events_go_to_stderr(play):
    result = play("chatter", [frame(7)])
    assert sorted(result.stderr.splitlines()) == [
        "perf samples[0]: 07000000",
        'printk: saw "7"',
        "ringbuf records: 07000000",
    ]


def test_events_go_to_a_file_and_none_is_lost(play, tmp_path):
    result = play("chatter", [frame(7)] * 1000, "--events", tmp_path / "events")
    events = json_lines(tmp_path / "events")
    assert len(events) == 3000
    assert events.count({"event": "printk", "text": 'saw "7"'}) == 1000
    assert events.count({"event": "ringbuf", "map": "records", "data": "07000000"}) == 1000
    assert events.count({"event": "perf", "map": "samples", "cpu": 0, "data": "07000000"}) == 1000
    assert result.summary["events"] == {"printk": 1000, "ringbuf": 1000, "perf": 1000, "lost": 0}
    assert result.stderr == ""


def start(obj, *options, **popen_args):
    command = [BINARY, "replay", obj, "-", *options]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **popen_args)


def status_field(process, name):
    with open(f"/proc/{process.pid}/status") as status:
        return next(line.split()[1] for line in status if line.startswith(name + ":"))


def test_it_streams_in_little_memory_on_any_cpu(bpf_prog):
    records = pcap.classic([packets.udp(bytes(1000))] * 5000)[24:]
    with start(bpf_prog("pass"), "--trace", "/dev/null") as process:
        process.stdin.write(pcap.classic([]) + records)
        early_kb = int(status_field(process, "VmHWM"))
        for _ in range(20):
            process.stdin.write(records)
        late_kb = int(status_field(process, "VmHWM"))
        assert os.sched_getaffinity(process.pid) == os.sched_getaffinity(0)
    assert process.returncode == 0
    assert late_kb < min(100_000, early_kb + 2_000)


def test_progress_shows_on_a_terminal(bpf_prog):
    terminal, device = pty.openpty()
    records = pcap.classic([packets.udp(bytes(1000))] * 1000)[24:]
    with start(bpf_prog("pass"), stderr=device) as process:
        process.stdin.write(pcap.classic([]) + records)
        time.sleep(0.6)
        process.stdin.write(records)
    os.close(device)
    shown = os.read(terminal, 4096)
    os.close(terminal)
    assert b" packets" in shown and shown.endswith(b"\r\x1b[K")


def test_eight_at_once_on_one_cpu_leave_nothing(xdpburst, bpf_prog, tmp_path):
    places = dict.fromkeys(
        ["HOME", "TMPDIR", "XDG_RUNTIME_DIR", "RUNTIME_DIRECTORY"], str(tmp_path)
    )
    last_cpu = max(os.sched_getaffinity(0))

    def run(_):
        os.sched_setaffinity(0, {last_cpu})
        capture = pcap.classic([frame(2)] * 10)
        return xdpburst(
            "replay", bpf_prog("drop"), "-", "--json", stdin=capture, env=places, cwd=tmp_path
        )

    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(run, range(8)):
            assert (result.json["verdicts"]["xdp_drop"], result.stderr) == (10, "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.root
def test_it_needs_no_privilege(bpf_prog):
    # Through descriptors, since the build may lie where others cannot look.
    with open(BINARY, "rb") as binary, open(bpf_prog("drop"), "rb") as obj:
        descriptors = [binary.fileno(), obj.fileno()]
        program, path = (f"/proc/self/fd/{fd}" for fd in descriptors)
        done = subprocess.run(
            [program, "replay", path, "-"],
            input=pcap.classic([frame(2)]),
            capture_output=True,
            pass_fds=descriptors,
            user=NOBODY,
            group=NOBODY,
            env={"HOME": "/nonexistent"},
            cwd="/",
            check=False,
        )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"xdp drop: 1" in done.stdout


@pytest.mark.root
def test_a_missing_sysfs_is_named_without_eal_noise(bpf_prog):
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys && exec "$@"', "sh"]
    if subprocess.run([*hidden, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("cannot mount in a private namespace")
    done = subprocess.run(
        [*hidden, BINARY, "replay", bpf_prog("drop"), "-"],
        input=pcap.classic([frame(2)]),
        capture_output=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (3, b"")
    assert b"sysfs" in done.stderr and b"EAL" not in done.stderr
