# SPDX-License-Identifier: BSD-3-Clause
"""fwd on DPDK's virtual ports, which need no privilege."""

import json
import os
import signal
import subprocess

import pytest

from harness import packets, pcap
from harness.control import Client
from harness.forwarder import Forwarder, eal, environment, spread_over
from harness.network import TIMEOUT, wait_until
from harness.paths import BINARY

FRAMES = [packets.udp(bytes([n]) * (18 + n), sport=2000 + n) for n in range(100)]

GROW_HEAD = """
SEC("xdp") int grow(struct xdp_md *ctx)
{
    if (bpf_xdp_adjust_head(ctx, -216) != 0)
        return XDP_ABORTED;
    __u8 *data = (void *)(long)ctx->data;
    if (data + 216 > (__u8 *)(long)ctx->data_end)
        return XDP_ABORTED;
    __builtin_memset(data, 0xee, 216);
    return XDP_TX;
}
"""

REDIRECT = """
volatile const __u32 target = 0;
SEC("xdp") int redirect(struct xdp_md *ctx) { return bpf_redirect(target, 0); }
"""

TO_SOCKET = """
struct {
    __uint(type, BPF_MAP_TYPE_XSKMAP);
    __uint(max_entries, 4);
    __type(key, __u32);
    __type(value, __u32);
} sockets SEC(".maps");
SEC("xdp") int to_xsk(struct xdp_md *ctx)
{
    bpf_printk("queue %u", ctx->rx_queue_index);
    return bpf_redirect_map(&sockets, ctx->rx_queue_index, XDP_DROP);
}
"""


def capture_ports(directory, inputs):
    """A pcap port for each list of frames, and the files that the ports write."""
    devices, outputs = [], []
    for number, frames in enumerate(inputs):
        outputs.append(directory / f"out{number}.pcap")
        source = pcap.write(directory / f"in{number}.pcap", frames)
        devices.append(f"net_pcap{number},rx_pcap={source},tx_pcap={outputs[-1]}")
    return devices, outputs


def forward_captures(directory, inputs, *args, until):
    """What each port sent, once port `until` has sent something, and the report."""
    devices, outputs = capture_ports(directory, inputs)
    with Forwarder(*eal(*devices), *args, "--burst", 64) as forwarder:
        wait_until(lambda: outputs[until].stat().st_size > 24, "frames")
        report = forwarder.stop()
    return [pcap.read_frames(path) for path in outputs], report


def run_a_while(*args, **options):
    with Forwarder(*args, **options) as forwarder:
        forwarder.let_run()
        return forwarder.stop()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_counts_and_maps(bpf_prog, tmp_path, how):
    dump = tmp_path / "dump.json"
    with Forwarder(*eal("net_null0"), bpf_prog("counter"), "--dump-maps", dump) as forwarder:
        forwarder.let_run()
        report = forwarder.stop(how)
    [totals] = json.loads(dump.read_text())["totals"]
    counted = sum(cpu["value"]["packets"] for cpu in totals["formatted"]["values"])
    assert counted == report["received"] == report["ports"][0]["sent"] > 0


@pytest.mark.parametrize(
    ("topology", "targets"), [("paired", [1, 0, 2]), ("chained", [1, 2, 0]), ("loop", [0, 1, 2])]
)
def test_pass_follows_the_topology(bpf_prog, tmp_path, topology, targets):
    inputs = [FRAMES[:10], FRAMES[10:30], FRAMES[30:60]]
    options = (bpf_prog("pass"), "--port-topology", topology)
    sent, _ = forward_captures(tmp_path, inputs, *options, until=targets[2])
    assert [sent[target] for target in targets] == inputs


def test_macswap_mode_needs_no_object(tmp_path):
    [sent], _ = forward_captures(tmp_path, [FRAMES[:50]], "--forward-mode", "macswap", until=0)
    assert sent == [frame[6:12] + frame[:6] + frame[12:] for frame in FRAMES[:50]]


def test_a_jumbo_frame_can_grow_by_216_bytes(compile_bpf, tmp_path):
    frames = [FRAMES[0], packets.udp(bytes(range(256)) * 35)]
    [sent], _ = forward_captures(tmp_path, [frames], compile_bpf(GROW_HEAD), "--mtu", 9000, until=0)
    assert sent == [b"\xee" * 216 + frame for frame in frames]


@pytest.mark.parametrize(("options", "ifindex"), [((), 3), (("--ifindex", "30,20,10"), 10)])
def test_ifindexes_are_predictable(compile_bpf, tmp_path, options, ifindex):
    options = (compile_bpf(REDIRECT), "--set", f"target={ifindex}", *options)
    sent, report = forward_captures(tmp_path, [FRAMES[:9], [], []], *options, until=2)
    assert sent == [[], [], FRAMES[:9]]
    assert report["ports"][2]["ifindex"] == ifindex


@pytest.mark.parametrize("lcores", [1, 3])
def test_workers_share_ports_and_queues(bpf_prog, lcores):
    devices = eal("net_null0", "net_null1", "net_null2", lcores=lcores)
    options = ("--portmask", "5", "--rxq", 3, "--txq", 1, "--nb-cores", lcores, "--burst", 7)
    report = run_a_while(*devices, bpf_prog("pass"), *options)
    first, last = report["ports"]
    assert (first["ifindex"], last["ifindex"]) == (1, 3)
    assert (first["received"], last["received"]) == (last["sent"], first["sent"])
    assert [worker["queues"] for worker in report["workers"]] == [6 // lcores] * lcores
    assert report["received"] == 7 * report["details"]["bursts"] > 0


def test_frames_left_in_a_ring_port_go_back_to_the_pool(bpf_prog):
    options = (bpf_prog("pass"), "--port-topology", "chained")
    report = run_a_while(*eal("net_ring0", "net_null0"), *options)
    assert report["ports"][0]["received"] > 0


def test_pass_can_go_nowhere(bpf_prog):
    report = run_a_while(*eal("net_null0"), bpf_prog("pass"), "--pass", "drop")
    assert report["dropped"]["pass_nowhere"] == report["received"] > 0


@pytest.mark.parametrize(
    ("cache", "used", "unused"), [(256, "cached", "ring"), (0, "ring", "cached")]
)
def test_drops_are_recycled_through_the_cache_if_there_is_one(bpf_prog, cache, used, unused):
    report = run_a_while(*eal("net_null0"), bpf_prog("drop"), "--mbcache", cache)
    assert report["details"][f"recycled_{used}"] == report["received"] > 0
    assert report["details"][f"recycled_{unused}"] == 0


def test_idle_workers_cannot_keep_a_small_pool_in_their_caches(compile_bpf):
    source = """
    struct {
        __uint(type, BPF_MAP_TYPE_CPUMAP);
        __uint(max_entries, 4);
        __type(key, __u32);
        __type(value, __u32);
    } cpus SEC(".maps");
    __u32 turn;
    SEC("xdp") int deal(struct xdp_md *ctx) { return bpf_redirect_map(&cpus, 2 + turn++ % 2, 0); }
    """
    maps = {"cpus": [{"key": cpu, "value": 256} for cpu in (2, 3)]}
    options = ("--total-num-mbufs", 128, "--pass", "drop", "--idle-sleep", 100, "--engine", "rte")
    with (
        Forwarder(*eal("net_null0", lcores=4), compile_bpf(source), *options, maps=maps) as running,
        Client(running) as client,
    ):
        client.wait_for(lambda stats: stats["counters"]["received"] > 1000, "mbufs to come back")
        assert "--total-num-mbufs 128 is less than" in running.stderr
        running.stop()


@pytest.mark.parametrize("option", ["--maps", "--events"])
def test_a_signal_ends_a_start_that_waits_for_a_pipe(bpf_prog, tmp_path, option):
    os.mkfifo(tmp_path / "pipe")
    line = [BINARY, "fwd", *eal("net_null0"), bpf_prog("pass"), option, tmp_path / "pipe"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, env=environment(tmp_path)) as process:
        try:
            # The EAL speaks only once signals are the forwarder's business.
            process.stderr.readline()
            process.terminate()
            assert process.wait(6 * TIMEOUT) == 0
        finally:
            process.kill()


def test_many_queues_need_no_memory_option(bpf_prog):
    options = [word for word in eal("net_null0", "net_null1") if word not in ("-m", "128")]
    assert run_a_while(*options, bpf_prog("pass"), "--rxq", 12)["workers"][0]["queues"] == 24


def test_a_cpumap_gets_workers_and_is_drained_at_the_end(bpf_prog, tmp_path):
    source = pcap.write(tmp_path / "in.pcap", FRAMES)
    devices = eal(f"net_pcap0,rx_pcap={source},infinite_rx=1", lcores=3)
    with Forwarder(*devices, bpf_prog("spreader"), maps=spread_over(0, 2)) as forwarder:
        forwarder.let_run()
        report = forwarder.stop()
    taken = {worker["cpu"]: worker["from_cpumap"] for worker in report["workers"]}
    assert taken[0] > 0 and taken[1] == 0 and taken[2] > 0
    assert taken[0] + taken[2] == report["delivered"]["forwarded"]


def test_sockets_and_events_reach_their_files(compile_bpf, tmp_path):
    devices, _ = capture_ports(tmp_path, [FRAMES[:20]])
    options = (compile_bpf(TO_SOCKET), "--xsk-out", tmp_path / "xsk.pcap")
    with Forwarder(*eal(*devices), *options, maps={"sockets": [{"key": 0, "value": 1}]}) as running:
        running.wait_for("queue 0\n")
        report = running.stop()
    assert report["delivered"]["to_xsk"] == report["events"]["printk"] == 20
    assert pcap.read_frames(tmp_path / "xsk.pcap") == FRAMES[:20]


def test_periodic_reports_are_json_lines(bpf_prog):
    with Forwarder(*eal("net_null0"), bpf_prog("drop"), "--stats-period", 1) as forwarder:
        wait_until(lambda: forwarder.stdout.endswith("\n"), "a report")
        periodic = json.loads(forwarder.stdout.splitlines()[0])
        final = forwarder.stop()
    assert 0 < periodic["received"] <= final["received"] == final["verdicts"]["xdp_drop"]
    rate = periodic["received"] / periodic["seconds"]
    assert periodic["rates"][0]["received_pps"] == pytest.approx(rate, rel=0.01)


def test_text_report(bpf_prog):
    with Forwarder(*eal("net_null0"), bpf_prog("drop"), as_json=False) as forwarder:
        forwarder.let_run()
        forwarder.end()
        assert "port 0 is net_null0 (net_null): ifindex 1" in forwarder.stderr
        assert "xdp drop" in forwarder.stdout and "mbufs not returned" in forwarder.stdout


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ([], 3, ["no usable port", "--iface", "--vdev"]),
        (eal("net_nul0"), 3, ["net_nul0", "no such device or driver"]),
        (eal(), 3, ["no usable port", "dpdk-devbind.py"]),
        (eal("net_null0", "net_pcap0,rx_pcap=/nonexistent"), 3, ["net_pcap0", "no usable port"]),
        ([*eal("net_null0"), "--portmask", "2"], 3, ["--portmask 2"]),
        (["--iface", "no-such-device"], 3, ["no-such-device", "ip link"]),
        ([*eal("net_ring0"), "--rxq", 100], 3, ["net_ring0", "--rxq"]),
        ([*eal("net_null0"), "--rxd", 32768, "--rxq", 8], 3, ["bytes", "-m"]),
        ([*eal("net_null0"), "--nb-cores", 2], 2, ["--nb-cores", "1 lcores"]),
        ([*eal("net_null0", "net_null1"), "--ifindex", "4,4"], 2, ["both have ifindex 4"]),
        ([*eal("net_null0"), "--ifindex", "1,x"], 2, ["--ifindex"]),
        (["-l", "0", "--vdev", "net_null0"], 2, ["-l is for the EAL", "'--'"]),
        (["--no-such-eal-option", "--"], 2, ["EAL"]),
    ],
)
def test_refusals_say_what_to_do(xdpburst, bpf_prog, tmp_path, options, status, words):
    result = xdpburst("fwd", *options, bpf_prog("drop"), status=status, env=environment(tmp_path))
    assert all(word in result.stderr for word in words), result.stderr


def test_a_cpu_without_a_worker_is_named(xdpburst, bpf_prog, tmp_path):
    maps = tmp_path / "maps.json"
    maps.write_text(json.dumps(spread_over(5)))
    arguments = (*eal("net_null0"), bpf_prog("spreader"), "--maps", maps)
    result = xdpburst("fwd", *arguments, status=2, env=environment(tmp_path))
    assert "'cpus' names CPU 5, which has no worker" in result.stderr
