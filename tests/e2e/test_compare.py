# SPDX-License-Identifier: BSD-3-Clause
"""compare and check --kernel."""

import os
import struct
import subprocess
from pathlib import Path

import pytest

from harness import bpf, packets, pcap
from harness.machine import without_privilege

kernel = pytest.mark.kernel

MAGIC = b"xdpburst results"
PACKET, ENTRY, END = 3, 5, 6


def numbered(*first_bytes):
    return [bytes([byte]) + packets.udp(b"payload")[1:] for byte in first_bytes]


FRAMES = numbered(0, 1, 2, 1, 255)


def omissions(report):
    return [row["what"] for row in report["not_compared"]]


@pytest.fixture
def run(compare):
    """Compares a program of progs/compared.c."""
    obj = bpf.compile_bpf("compared.c")

    def run_program(program, frames, *options, **arguments):
        return compare(obj, frames, "--prog", program, *options, **arguments)

    return run_program


TALLY_MAPS = {
    "large": [{"key": 1 << 13, "value": 40}, {"key": 5, "value": 1}],
    "per_cpu": [{"key": 1, "values": [{"cpu": 0, "value": 10}]}],
    "outer": [{"key": 0, "value": "inner"}],
    "inner": [{"key": 2, "value": 20}],
}


@kernel
@pytest.mark.parametrize("cpu", [min, max])
def test_any_cpu_stands_for_cpu_0(run, cpu):
    def pin():
        os.sched_setaffinity(0, {cpu(os.sched_getaffinity(0))})

    options = ("--set", "step=3", "--set", "total=0")
    report = run("tally", FRAMES, *options, maps=TALLY_MAPS, preexec_fn=pin).json
    # Five slots of `large`, four keys each in `per_cpu` and `inner`, and two data sections.
    assert (report["result"], report["maps"]["entries"]) == ("match", 5 + 4 + 4 + 2)
    assert report["not_compared"] == []


@kernel
def test_tuned_code_starts_from_the_same_maps(run, engine, tmp_path):
    """Counting the branches runs the capture many times, which must leave no trace."""
    reports, dumps = {}, {}
    for tuned in ("on", "off"):
        dump = tmp_path / f"{tuned}.json"
        options = ("--engine", engine, "--tuned", tuned, "--dump-maps", dump)
        reports[tuned] = run("tally", FRAMES, *options, maps=TALLY_MAPS).json
        dumps[tuned] = dump.read_text()
    assert (reports["off"]["result"], reports["off"]["tuned"]) == ("match", False)
    assert reports["on"] == reports["off"] | {"tuned": engine == "llvm"}
    assert dumps["on"] == dumps["off"]


@kernel
def test_queues_stacks_and_bloom_filters_are_copied(run):
    values = [{"value": value} for value in range(10, 18)]
    maps = {"queue": values, "stack": values, "bloom": [{"value": 1}]}
    report = run("shuffle", FRAMES, maps=maps).json
    assert report["verdicts"]["xdp_drop"] == 2
    assert omissions(report) == ["Bloom filter"]


@kernel
def test_events_are_compared(run):
    report = run("emit", numbered(*range(256)) * 2).json
    assert report["verdicts"]["xdp_pass"] == 512
    assert report["maps"]["entries"] == 2 * 512 + 2


@kernel
@pytest.mark.netns
def test_redirect_targets_get_stand_ins_that_the_machine_never_sees(run):
    devices = os.listdir("/sys/class/net")
    maps = {
        "devices": [{"key": 1, "value": 4242}],
        "cpus": [{"key": 0, "value": 64}],
        "sockets": [{"key": 2, "value": 1}],
    }
    report = run("redirect", numbered(*range(12)), maps=maps).json
    assert report["verdicts"]["xdp_redirect"] == 3
    assert omissions(report) == ["redirect targets"]
    assert os.listdir("/sys/class/net") == devices


@kernel
def test_a_cpu_that_the_machine_lacks_is_named(compare, bpf_prog):
    if os.cpu_count() > 63:
        pytest.skip("the machine has every CPU that the map can name")
    maps = {"cpus": [{"key": 63, "value": {"qsize": 64}}]}
    result = compare(bpf_prog("spreader"), FRAMES, maps=maps, status=3)
    assert "map 'cpus': this machine has no CPU 63" in result.stderr and not result.stdout


@kernel
def test_tail_calls_follow_the_map_file(run):
    assert run("jump", FRAMES).json["verdicts"]["xdp_aborted"] == 1
    maps = {"jumps": [{"key": 0, "value": "tally"}, {"key": 1, "value": "stamp"}]}
    verdicts = run("jump", FRAMES, maps=maps).json["verdicts"]
    assert (verdicts["xdp_pass"], verdicts["xdp_tx"], verdicts["xdp_drop"]) == (1, 2, 2)


@kernel
def test_clock_and_random_numbers_are_shared_and_named(run):
    report = run("stamp", FRAMES).json
    assert report["verdicts"]["xdp_tx"] == len(FRAMES)
    assert omissions(report) == ["clock", "random numbers"]


@kernel
def test_an_optional_program_shares_the_random_numbers_too(compare):
    source = 'SEC("?xdp") int toss(struct xdp_md *ctx) { return 1 + bpf_get_prandom_u32() % 3; }'
    assert omissions(compare(bpf.compile_bpf(source), FRAMES * 8).json) == ["random numbers"]


@kernel
def test_lru_victims_are_named(run):
    assert run("remember", FRAMES).json["not_compared"] == []
    report = run("remember", numbered(*range(250))).json
    assert omissions(report) == ["LRU victims"] and "'recent'" in report["not_compared"][0]["why"]


@kernel
def test_frames_that_the_kernel_refuses_run_on_neither_side(run):
    frames = [bytes(13), bytes(14), bytes(3530), bytes(73152), bytes(73153)]
    report = run("trim", frames).json
    assert (report["packets"]["total"], report["packets"]["compared"]) == (5, 3)
    assert omissions(report) == ["frames", "unwritten headroom"]


@pytest.mark.parametrize("frames", [[], [bytes(13)]])
def test_nothing_to_run_is_no_match(run, frames):
    result = run("tally", frames, status=2)
    assert "nothing to compare" in result.stderr and not result.stdout


@kernel
def test_nothing_is_pinned(compare):
    pins = Path("/sys/fs/bpf")
    before = list(pins.rglob("*"))
    compare(bpf.libxdp_object("xdpfilt_alw_all"), FRAMES)
    assert list(pins.rglob("*")) == before


@kernel
def test_both_sides_are_timed(run):
    speed = run("trim", [*FRAMES, bytes(900), bytes(9000)], "--speed", "on").json["speed"]
    assert speed["frames"] == len(FRAMES) + 1
    assert speed["here"]["overhead_ns"] > 0 and speed["kernel"]["overhead_ns"] > 0


def test_without_privilege_the_status_is_3(run, xdpburst, bpf_prog, tmp_path):
    recording = tmp_path / "recording"
    for result in (
        run("tally", FRAMES, "--record", recording, status=3, preexec_fn=without_privilege),
        xdpburst("check", bpf_prog("drop"), "--kernel", status=3, preexec_fn=without_privilege),
    ):
        assert "root" in result.stderr and not result.stdout
    assert not recording.exists()


@kernel
def test_too_few_capabilities_are_not_taken_for_a_refusal(xdpburst, bpf_prog):
    def check(status, *kept):
        options = {"status": status, "preexec_fn": lambda: without_privilege(kept)}
        return xdpburst("check", bpf_prog("balancer"), "--kernel", **options)

    dac_override, net_admin, perfmon, bpf = 1, 12, 38, 39
    assert "CAP_PERFMON" in check(3, dac_override, net_admin, bpf).stderr
    check(0, dac_override, net_admin, perfmon, bpf)


UNCHECKED_READ = 'SEC("xdp") int f(struct xdp_md *c) { return *(__u8 *)(long)c->data; }'


@kernel
def test_check_asks_the_verifier(xdpburst, bpf_prog, compile_bpf):
    programs = xdpburst("check", bpf_prog("forwarder"), "--kernel", "--json").json["programs"]
    assert [program["kernel"] for program in programs] == [{"accepted": True}] * 2

    report = xdpburst("check", compile_bpf(UNCHECKED_READ), "--kernel", "--json", status=1).json
    answer = report["programs"][0]["kernel"]
    assert not answer["accepted"] and "invalid access to packet" in "".join(answer["log"])
    assert answer["reason"].endswith("the verifier says: " + answer["log"][-2])


CALL_WITHIN_SECTION = """
SEC("xdp") static __noinline int verdict(struct xdp_md *c) { return c->rx_queue_index & 1; }
SEC("xdp") int f(struct xdp_md *c) { return verdict(c) + 1; }
"""
# libbpf links only the programs that it loads, and finds no .text for this one's call.
CALL_TO_ITSELF = r"""
SEC("xdp/other") __attribute__((naked)) int unanswered(void)
{
    asm volatile(".quad 0xffffffff00001085; exit");
}
"""
UNKNOWN_KFUNC = """
const volatile int enabled;
int no_kernel_has_this(void) __ksym;
SEC("xdp") int f(struct xdp_md *c) { return enabled ? no_kernel_has_this() : XDP_PASS; }
"""


@kernel
@pytest.mark.parametrize(
    ("source", "reason"),
    [(CALL_WITHIN_SECTION, "static"), (UNKNOWN_KFUNC, "not found")],
    ids=["call within a section", "unknown kfunc"],
)
def test_what_libbpf_does_not_load_gets_no_answer(xdpburst, compare, compile_bpf, source, reason):
    obj = compile_bpf(source)
    report = xdpburst("check", obj, "--kernel", "--json", status=3).json
    (program,) = report["programs"]
    assert program["loaded"] and report["accepted"] is None
    assert program["kernel"]["accepted"] is None and reason in program["kernel"]["reason"]

    as_text = xdpburst("check", obj, "--kernel", status=3)
    assert "accepted" not in as_text.stdout
    for result in (as_text, compare(obj, FRAMES, status=3)):
        assert "verifier gave no answer" in result.stderr and reason in result.stderr


@kernel
def test_a_refusal_counts_beside_a_program_without_an_answer(xdpburst, compile_bpf):
    obj = compile_bpf(CALL_TO_ITSELF + UNCHECKED_READ, btf=False)
    report = xdpburst("check", obj, "--kernel", "--json", status=1).json
    answers = {program["name"]: program["kernel"]["accepted"] for program in report["programs"]}
    assert answers == {"unanswered": None, "f": False} and report["accepted"] is False


@kernel
def test_a_crash_of_libbpf_is_reported(xdpburst, bpf_prog, tmp_path):
    library = tmp_path / "crash.so"
    source = b"#include <signal.h>\nvoid bpf_object__open_mem(void) { raise(SIGKILL); }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, check=True)
    capture = pcap.write(tmp_path / "in.pcap", [packets.udp()])
    for command, operand in (("check", "--kernel"), ("compare", capture)):
        env = {**os.environ, "LD_PRELOAD": str(library)}
        result = xdpburst(command, bpf_prog("drop"), operand, status=3, env=env)
        assert "ended by a signal" in result.stderr


@kernel
def test_a_program_that_the_kernel_refuses_is_no_match(compare, compile_bpf):
    result = compare(compile_bpf(UNCHECKED_READ), FRAMES, status=3)
    assert "invalid access to packet" in result.stderr and not result.stdout


def fnv1a(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


class Recording:
    """Reads and writes the documented format. A record is a list of its kind and its body."""

    def __init__(self, path):
        self.path = path
        data = path.read_bytes()
        assert data.startswith(MAGIC + struct.pack("<I", 1))
        self.head, self.records = data[:20], []
        offset = 20
        while offset < len(data):
            kind, length = struct.unpack_from("<II", data, offset)
            offset += 8 + length
            self.records.append([kind, data[offset - length : offset]])
        assert self.records.pop() == [END, struct.pack("<Q", fnv1a(data[:-16]))]

    def of_kind(self, kind):
        return [record for record in self.records if record[0] == kind]

    def save(self):
        data = self.head
        for kind, body in self.records:
            data += struct.pack("<II", kind, len(body)) + body
        self.path.write_bytes(data + struct.pack("<IIQ", END, 8, fnv1a(data)))


@pytest.fixture
def recording(run, tmp_path):
    run("tally", FRAMES, "--record", tmp_path / "recording", maps=TALLY_MAPS)
    return Recording(tmp_path / "recording")


@pytest.fixture
def against(run, recording):
    def compare_with_recording(*options, program="tally", frames=FRAMES, maps=TALLY_MAPS, status):
        options = ("--against", recording.path, *options)
        return run(
            program, frames, *options, maps=maps, status=status, preexec_fn=without_privilege
        )

    return compare_with_recording


@kernel
def test_a_recording_needs_no_privilege_and_suits_any_engine_and_burst(against, engine):
    report = against("--engine", engine, "--burst", 2, "--speed", "on", status=0).json
    assert (report["result"], report["kernel_release"]) == ("match", os.uname().release)
    assert "speed" not in report


@kernel
def test_different_packets_are_shown_in_both_versions(against, recording):
    changed = FRAMES[1][:20] + b"\xee" + FRAMES[1][21:]
    recording.of_kind(PACKET)[1][1] = bytes([2, 1]) + changed
    recording.of_kind(PACKET)[3][1] = bytes([1, 0])
    recording.of_kind(PACKET)[4][1] = bytes([2, 1]) + FRAMES[4][:-1]
    recording.save()

    report = against(status=1).json
    assert report["result"] == "different"
    assert (report["packets"]["different_verdicts"], report["packets"]["different_bytes"]) == (1, 2)
    assert report["first_different_packet"] == {
        "packet": 2,
        "offset": 20,
        "input": FRAMES[1].hex(),
        "here": {"action": "XDP_PASS", "data": FRAMES[1].hex()},
        "kernel": {"action": "XDP_PASS", "data": changed.hex()},
    }


@kernel
def test_different_and_missing_entries_are_shown(against, recording):
    entries = {record[1][8:]: record for record in recording.of_kind(ENTRY)}
    altered = entries[struct.pack("<II", 1 << 13, 42)]
    altered[1] = altered[1][:-4] + struct.pack("<I", 43)
    recording.records.remove(entries[struct.pack("<II", 2, 21)])
    recording.save()

    report = against(status=1).json
    different = {row["map"]: row["different"] for row in report["maps"]["different"]}
    assert different == {"large": 1, "inner": 1}
    assert report["first_different_entry"] == {
        "map": "large",
        "key": "00200000",
        "here": "2a000000",
        "kernel": "2b000000",
    }


@kernel
def test_a_recording_of_something_else_is_refused(against, recording, compare, bpf_prog):
    other_maps = TALLY_MAPS | {"large": [{"key": 5, "value": 2}]}
    other_object = compare(bpf_prog("drop"), FRAMES, "--against", recording.path, status=2)
    assert "another object" in other_object.stderr
    assert "program 'tally'" in against(program="remember", status=2).stderr
    assert "another capture" in against(frames=numbered(0, 1, 2, 1, 254), status=2).stderr
    assert "another capture" in against(frames=FRAMES[1:], status=2).stderr
    assert "map 'large'" in against(maps=other_maps, status=2).stderr
    assert "map '.rodata'" in against("--set", "step=2", status=2).stderr


@kernel
def test_times_count_only_for_a_program_with_a_clock(run, against, tmp_path):
    later = pcap.classic(FRAMES, [time + 1000 for time in pcap.default_times(len(FRAMES))])
    against(frames=later, status=0)
    run("stamp", FRAMES, "--record", tmp_path / "stamps")
    assert (
        "another capture" in run("stamp", later, "--against", tmp_path / "stamps", status=2).stderr
    )


@kernel
def test_a_bad_recording_is_refused(against, recording):
    data = recording.path.read_bytes()
    for content, cause in [
        (b"", "not a recording"),
        (pcap.classic(FRAMES), "not a recording"),
        (MAGIC + struct.pack("<I", 2) + data[20:], "version 2"),
        (data[:-1], "cut off"),
        (data[:-16], "cut off"),
        (data + b"\0", "damaged"),
        (data[:-17] + bytes([data[-17] ^ 1]) + data[-16:], "damaged"),
    ]:
        recording.path.write_bytes(content)
        assert cause in against(status=2).stderr
