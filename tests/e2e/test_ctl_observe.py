# SPDX-License-Identifier: BSD-3-Clause
"""Seeing what a forwarder does: counters, rates, events, captures, metrics and telemetry."""

import contextlib
import json
import re
import signal
import socket
import struct
import subprocess
import time

import pytest

from harness import packets, pcap
from harness.control import Client, idle, loaded, operated
from harness.forwarder import Forwarder, dismiss, eal
from harness.network import TIMEOUT, wait_until
from harness.paths import BINARY

# The last byte of a frame's source address is its verdict. Past the last, a read leaves the packet.
BY_ADDRESS = """
SEC("xdp") int by_address(struct xdp_md *ctx)
{
    __u8 *data = (void *)(long)ctx->data;
    if (data + 30 > (__u8 *)(long)ctx->data_end)
        return XDP_ABORTED;
    if (data[29] > XDP_TX)
        return data[data[29] * 8];
    return data[29];
}
"""
FAULTY_LINE = 8
FRAMES = {n: packets.udp(b"x" * (20 + n), src=f"10.0.0.{n}") for n in (1, 2, 3, 200)}
SAMPLE = re.compile(r'([a-z_]+)\{((?:[a-z]+="(?:[^"\\\n]|\\["\\n])*",?)+)\} (\d+)')


@pytest.fixture(scope="module")
def mixed(compile_bpf, tmp_path_factory):
    """Equal numbers of drops, passes, transmits and faults, without end."""
    source = pcap.write(tmp_path_factory.mktemp("mixed") / "in.pcap", list(FRAMES.values()) * 8)
    device = f"net_pcap0,rx_pcap={source},infinite_rx=1"
    with Forwarder(*eal(device), compile_bpf(BY_ADDRESS)) as running:
        with Client(running) as client:
            client.let_packets_pass()
        yield running
        running.stop(driver_keeps_mbufs=True)


@contextlib.contextmanager
def following(forwarder, *args):
    """A ctl that goes on, once it has said that it has started."""
    command = [BINARY, "ctl", *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=forwarder.env, text=True, **pipes) as process:
        try:
            assert "Ctrl-C" in process.stderr.readline()
            yield process
        finally:
            dismiss(process)


def read_pcapng(data):
    """The interfaces' names, and each packet's heading, bytes and options."""

    def options(body):
        found = {}
        while (heading := struct.unpack_from("HH", body)) != (0, 0):
            code, length = heading
            found[code], body = body[4 : 4 + length], body[4 + length + -length % 4 :]
        return found

    names, records, at = [], [], 0
    while at < len(data):
        kind, length = struct.unpack_from("II", data, at)
        assert struct.unpack_from("I", data, at + length - 4) == (length,)
        body = data[at + 8 : at + length - 4]
        at += length
        if kind == 1:
            names.append(options(body[8:])[2].decode())
        elif kind == 6:
            _, high, low, kept, whole = struct.unpack_from("5I", body)
            rest = options(body[20 + kept + -kept % 4 :])
            records.append(((high << 32 | low) / 1e9, whole, body[20 : 20 + kept], rest))
    return names, records


def read_metrics(text):
    """Each sample by its name and labels. The format allows no repeats and no untyped family."""
    samples, family = {}, None
    for row in text.splitlines():
        if row.startswith("# TYPE "):
            _, _, family, kind = row.split()
            assert kind == ("counter" if family.endswith("_total") else "gauge")
        elif not row.startswith("# HELP "):
            name, labels, value = SAMPLE.fullmatch(row).groups()
            assert name == family and (name, labels) not in samples
            samples[name, labels] = int(value)
    return samples


def test_stats(mixed):
    stats = mixed.ctl("stats", "--json").json
    (port,), (worker,), (fault,) = stats["ports"], stats["workers"], stats["faults"]
    for part in stats, port, worker:
        assert min(part["verdicts"]["xdp_drop"], part["dropped"]["fault"]) > 0
    assert (fault["file"].endswith("prog.c"), fault["line"]) == (True, FAULTY_LINE)
    text = mixed.ctl("stats").stdout
    assert "net_pcap0" in text and "packet read" in text


def test_the_live_view(mixed):
    def view():
        return mixed.ctl("watch", "--json", "--count", 1, "--interval", 50).json

    views = []
    wait_until(lambda: views.append(view()) or len(views[-1]["dropped"]) == 2, "a view with drops")
    (port,) = views[-1]["ports_per_second"]
    assert min(port["xdp_drop"], port["xdp_tx"]) > 0 == port["xdp_redirect"]
    assert {row["cause"] for row in views[-1]["dropped"]} == {"program_dropped", "fault"}
    assert views[-1]["bulk_sizes"]["devmap"] is None
    assert views[-1]["faults"][0]["line"] == FAULTY_LINE
    text = mixed.ctl("watch", "--count", 2, "--interval", 10).stdout
    assert text.count("ports per second:") == 2


def test_capture_of_chosen_verdicts(mixed, tmp_path):
    file = tmp_path / "out.pcapng"
    start = time.time()
    summary = mixed.ctl("capture", file, "--action", "drop,tx", "--count", 50, "--json").json
    names, records = read_pcapng(file.read_bytes())
    assert (names, len(records), summary["captured"]) == (["net_pcap0"], 50, 50)
    for seconds, length, frame, options in records:
        assert start - 1 < seconds < time.time() + 1
        assert (frame, length) == (FRAMES[frame[29]], len(frame))
        assert options[7] == struct.pack("=BQ", 2, frame[29])
    assert {options[1] for *_, options in records} == {b"XDP_DROP", b"XDP_TX"}


def test_a_short_capture_through_a_pipe_can_be_replayed(mixed, xdpburst, bpf_prog):
    args = ("capture", "-", "--action", "XDP_ABORTED", "--count", 3, "--snaplen", 31)
    data = mixed.ctl(*args).stdout_bytes
    whole = FRAMES[200]
    assert [record[1:3] for record in read_pcapng(data)[1]] == [(len(whole), whole[:31])] * 3
    assert xdpburst("replay", bpf_prog("pass"), "-", "--json", stdin=data).json["received"] == 3


def test_a_capture_accounts_for_every_packet_until_it_is_stopped(tmp_path):
    file = tmp_path / "out.pcapng"
    with loaded(operated(), "--prog", "operated") as busy, Client(busy) as client:
        with following(busy, "capture", file, "--action", "drop", "--json") as ctl:
            for verdict in 1, 3:
                client.call("global.set", name="verdict", value=verdict)
                client.let_packets_pass()
            ctl.send_signal(signal.SIGINT)
            summary = json.loads(ctl.communicate(timeout=6 * TIMEOUT)[0])
            assert ctl.returncode == 0
        assert summary["captured"] + summary["lost"] == busy.stop()["verdicts"]["xdp_drop"] > 0
    assert len(read_pcapng(file.read_bytes())[1]) == summary["captured"]


def test_events_reach_every_follower_across_a_replacement():
    with (
        loaded(operated(), "--prog", "operated") as busy,
        following(busy, "events", "--count", 4) as as_text,
        following(busy, "events", "--json") as as_json,
    ):
        busy.ctl("global", "set", "announcements", 1)
        first = [json.loads(as_json.stdout.readline()) for _ in range(2)]
        assert sorted(first, key=str) == [
            {"event": "printk", "text": "0 left of 5"},
            {"event": "ringbuf", "map": "records", "data": "00000000"},
        ]
        busy.ctl("prog", "load", operated(VERSION=2), "--prog", "operated", "--set", "constant=6")
        busy.ctl("global", "set", "announcements", 1)
        assert sorted(as_text.communicate(timeout=TIMEOUT)[0].splitlines()) == [
            "printk: 0 left of 5",
            "printk: 0 left of 6",
            *["ringbuf records: 00000000"] * 2,
        ]
        busy.stop()
        assert "printk: 0 left of 6" in busy.stderr
        assert as_json.wait(TIMEOUT) == 0


def test_metrics_and_telemetry_have_the_same_counters(compile_bpf, tmp_path):
    source = pcap.write(tmp_path / "in.pcap", [FRAMES[1]] * 3 + [FRAMES[200]] * 2)
    options = [word for word in eal(f"net_pcap0,rx_pcap={source}") if word != "--no-telemetry"]
    with Forwarder(*options, compile_bpf(BY_ADDRESS), "--idle-sleep", 1000) as running:
        with Client(running) as client:
            wait_until(lambda: client.call("stats")["counters"]["fault"] == 2, "the packets")
            running.ctl("metrics", tmp_path / "xdp.prom")
            counters = client.call("stats")["counters"]
        samples = read_metrics((tmp_path / "xdp.prom").read_text())
        port = 'port="net_pcap0"'
        assert samples["xdpburst_received_packets_total", port] == 5
        assert samples["xdpburst_verdict_packets_total", f'{port},verdict="xdp_drop"'] == 3
        assert samples["xdpburst_dropped_packets_total", f'{port},cause="fault"'] == 2
        assert samples["xdpburst_bursts_total", port] == counters["bursts"]
        (guard,) = (key for key in samples if key[0] == "xdpburst_guard_failures_total")
        assert f'line="{FAULTY_LINE}"' in guard[1] and samples[guard] == 2

        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
            (path,) = running.env["RUNTIME_DIRECTORY"].rglob("dpdk_telemetry.v2")
            telemetry.connect(str(path))
            telemetry.recv(1 << 16)

            def ask(query):
                telemetry.send(query.encode())
                return json.loads(telemetry.recv(1 << 16))[query.split(",")[0]]

            assert ask("/xdpburst/ports") == [1]
            assert ask("/xdpburst/stats") == ask("/xdpburst/stats,1") == counters
            assert ask("/xdpburst/stats,2") is None


def test_names_from_objects_stay_text(compile_bpf, tmp_path):
    source = """
    struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, 4);
        __type(key, __u32);
        __type(value, char[8]);
    } MAP_NAME_HERE SEC(".maps");
    int GLOBAL_NAME_X;
    SEC("xdp") int PROGRAM_NAME_(void *ctx) { return XDP_DROP; }"""
    odd, shown = b'\x1b[2J"\\\n../\xff}', '\\x1b[2J"\\\\x0a../\\xff}'
    data = compile_bpf(source).read_bytes()
    for name in b"MAP_NAME_HERE", b"GLOBAL_NAME_X", b"PROGRAM_NAME_":
        data = data.replace(name, name[:1] + odd)
    obj, state = tmp_path / 'a\x1b"\n.o', tmp_path / "state"
    obj.write_bytes(data)

    with idle(obj, "--state", state) as running:
        running.ctl("map", "update", f"M{shown}", 1, "hex:1b5b324a0a220000")
        verbs = ["port list", "prog list", "map list", "map dump", "global get", "stats"]
        for words in [*(verb.split() for verb in verbs), ["prog", "load", obj]]:
            text = running.ctl(*words).stdout
            assert shown in text and text.replace("\n", "").isprintable()
            assert json.dumps(shown)[1:-1] in json.dumps(running.ctl(*words, "--json").json)
        labels = " ".join(labels for _, labels in read_metrics(running.ctl("metrics").stdout))
        assert f"map={json.dumps('M' + shown)}" in labels
        before = running.ctl("map", "dump").stdout
        running.stop()
    assert set(tmp_path.iterdir()) == {obj, state}
    with idle(obj, "--state", state) as again:
        assert again.ctl("map", "dump").stdout == before


def test_a_flood_of_samples_comes_in_order_and_with_its_losses(compile_bpf):
    source = """
    struct {
        __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
        __uint(key_size, 4);
        __uint(value_size, 4);
    } samples SEC(".maps");
    __u64 sent;
    SEC("xdp") int sample(struct xdp_md *ctx)
    {
        __u64 number = sent++;
        bpf_perf_event_output(ctx, &samples, BPF_F_CURRENT_CPU, &number, sizeof(number));
        return XDP_DROP;
    }"""
    with loaded(compile_bpf(source), "--events", "/dev/null") as busy, Client(busy) as follower:
        follower.call("events.follow")
        events = [follower.read()]
        while len(events) < 2 or "lost" not in events[-1]:
            events.append(follower.read())
        assert {(event["event"], event["map"], event["cpu"]) for event in events} == {
            ("perf", "samples", 0)
        }
        numbers = [int.from_bytes(bytes.fromhex(event["data"]), "little") for event in events]
        assert numbers == sorted(set(numbers))
        assert events[-1]["lost"] > 0
        assert busy.ctl("stats", "--json").json["received"] > len(events)
