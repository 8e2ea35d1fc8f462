# SPDX-License-Identifier: BSD-3-Clause
"""Each helper and kfunc, against the kernel where that can run it.

A probe (progs/probe.h) is one packet's arguments and answers. compare finds any difference; the
assertions here show that the cases reached each outcome.
"""

import itertools
import json
import random
import struct
from dataclasses import dataclass
from errno import E2BIG, EACCES, EAGAIN, EEXIST, EFAULT, EINVAL, ENODATA, ENOENT, ERANGE
from pathlib import Path

import pytest

from harness import bpf, command, packets, pcap

kernel = pytest.mark.kernel
wide_dynptrs = pytest.mark.reference_kernel("have dynptr sizes of 32 bits")
overlap_in_frame = pytest.mark.reference_kernel("copy overlapping bytes in another order")
all_string_kfuncs = pytest.mark.reference_kernel("lack bpf_strcasestr() and its like")

LAYOUT = struct.Struct("<8q8q128s")
LINEAR, FRAGMENT, JUMBO = 3520, 4096, 9000
HEAD, TAIL, PULL = range(3)
CURRENT_CPU = 0xFFFFFFFF
NOISE = random.Random(0).randbytes(20_000)


@dataclass
class Probe:
    args: tuple
    length: int = 64
    data: bytes = NOISE[-128:]

    def entry(self, key):
        args = [(arg + 2**63) % 2**64 - 2**63 for arg in self.args]
        value = LAYOUT.pack(*args, *[0] * (16 - len(args)), self.data)
        return {"key": key, "value": [f"{byte:#04x}" for byte in value]}


class Answers:
    """answers[n] is the set of the values in out[n]."""

    def __init__(self, dump):
        values = [LAYOUT.unpack(bytes(int(byte, 16) for byte in row["value"])) for row in dump]
        self.rows = [value[8:16] for value in values]
        self.texts = [value[16].partition(b"\0")[0] for value in values]

    def __getitem__(self, column):
        return {row[column] for row in self.rows}


def inputs(name, probes, maps):
    """The object, frames, options and map file for a name such as "packet.resize"."""
    family, program = name.split(".")
    entries = [probe.entry(key) for key, probe in enumerate(probes)]
    frames = [NOISE[: probe.length] for probe in probes]
    obj = bpf.compile_bpf(f"helper_{family}.c")
    return (obj, frames, "--prog", program), {"probes": entries, **maps}


@pytest.fixture
def both(compare, engine, tmp_path):
    """Requires the same results here and in the kernel, and returns the Answers."""

    def run(name, probes, *options, **maps):
        arguments, maps = inputs(name, probes, maps)
        dump = tmp_path / "dump"
        options = (*options, "--engine", engine, "--dump-maps", dump)
        result = compare(*arguments, *options, maps=maps, status=None)
        assert result.status == 0, result.stderr + result.stdout[:4000]
        assert result.json["packets"]["compared"] == len(probes)
        return Answers(json.loads(dump.read_text())["probes"])

    return run


@pytest.fixture
def here(replay, engine):
    """For what the kernel's test run may refuse. Returns the Answers and the frames."""

    def run(name, probes, **contents):
        arguments, maps = inputs(name, probes, contents)
        result = replay(*arguments, "--engine", engine, maps=maps)
        assert set(result.actions) == {"XDP_PASS"}
        return Answers(result.maps["probes"]), result.frames

    return run


def combine(*choices, **fields):
    return [Probe(args, **fields) for args in itertools.product(*choices)]


def draw(count, *choices, lengths=(64,)):
    rng = random.Random(1)
    return [
        Probe(tuple(map(rng.choice, choices)), rng.choice(lengths), rng.randbytes(128))
        for _ in range(count)
    ]


def around(*edges):
    return [edge + step for edge in edges for step in (-1, 0, 1)]


@kernel
def test_resizing_at_each_limit(both):
    probes = []
    extremes = [-(2**31), 1 - 2**31, 2**31 - 1, 2**32 + 4]
    for length in 14, 64, LINEAR, LINEAR + 1, LINEAR + FRAGMENT, JUMBO:
        linear = min(length, LINEAR)
        last = (length - LINEAR) % FRAGMENT
        room = LINEAR - length if length <= LINEAR else -last % FRAGMENT
        amounts = {
            HEAD: around(0, -216, linear - 14),
            TAIL: around(0, room, 14 - length, -last, linear - length),
            PULL: around(linear, length, LINEAR + 216),
        }
        for how, edges in amounts.items():
            probes += combine([how], [*edges, *extremes], length=length)
    answers = both("packet.resize", probes)
    assert answers[0] == {0, -EINVAL}
    assert {14, JUMBO + 216, LINEAR + 2 * FRAGMENT} <= answers[4]
    assert max(answers[5]) == LINEAR + 216


@kernel
def test_resizing_in_sequence(both):
    amounts = [-5480, -4096, -1384, -200, -108, -20, -1, 0, 8, 50, 108, 2712, 3500, 3600, 3700]
    step = [HEAD, TAIL, PULL], amounts
    answers = both("packet.resize", draw(400, *step * 4, lengths=(64, 1514, 3600, JUMBO, JUMBO)))
    assert sum(row[:4] == (0, 0, 0, 0) for row in answers.rows) > 10


@kernel
def test_copying_bytes(both):
    offsets = around(1, 63, LINEAR - 8, LINEAR, LINEAR + FRAGMENT - 8, JUMBO - 8, 65535, 2**32)
    span = offsets, [1, 8, 9, 64]
    answers = both("packet.copy", draw(300, *span * 2, lengths=(64, JUMBO, JUMBO)))
    assert answers[0] == answers[1] == {0, -EINVAL, -EFAULT}


@kernel
def test_checksums(both):
    span = range(8), [0, 1, 2, 3, 4, 8, 20, 40, 63]
    seeds = [0, 1, 0xFFFF, 0xFFFF0000, 0xFFFFFFFF, 0x1_8765_4321]
    probes = draw(200, *span * 2, seeds, lengths=(64, 1514))
    for byte in b"\0", b"\xff":
        probes += combine([0], [0, 3, 4], [0], [0, 3, 4], seeds, data=byte * 128)
    answers = both("packet.checksum", probes)
    assert {0, 0xFFFF} < answers[0] and len(answers[4]) > 3


@kernel
def test_the_mtu(both):
    loopback = 65536
    lengths = [0, loopback, loopback + 1, 2**32 - 1]
    extras = [0, -1, *around(loopback + 14 - LINEAR), 2**31 - 1]
    answers = both("packet.mtu", combine([0, 1], lengths, extras, [0, 1], length=JUMBO))
    assert answers[0] == {0, 1, -EINVAL} and loopback in answers[1]


@kernel
@pytest.mark.netns
def test_the_mtu_of_a_redirect_target(both):
    probes = combine([7], [1500, 1501])
    answers = both("packet.mtu", probes, devices=[{"key": 0, "value": 7}])
    assert [row[:2] for row in answers.rows] == [(0, 1500), (1, 1500)]


@kernel
def test_perf_samples(both):
    flags = [CURRENT_CPU | size << 32 for size in (0, 1, 64, 65, LINEAR + 1, JUMBO, JUMBO + 1)]
    flags += [CURRENT_CPU | 1 << 52, 1 << 20]
    probes = [Probe(args, JUMBO) for args in itertools.product(flags, [0, 1, 4, 63])]
    assert both("packet.sample", probes)[0] == {0, -EFAULT, -EINVAL, -E2BIG}


@kernel
def test_a_ring_buffer_that_fills(both):
    answers = both("packet.record", draw(200, range(64), [0, 0, 1, 2, 3, 4], [0, 0, 0, 1]))
    assert answers[0] == {0, -EINVAL, -EAGAIN} and answers[1] == {0, 1, 2, 3}


def test_metadata(here):
    cases = {
        (-4, 0): (0, 0, 4, 77),
        (-32, -184): (0, 0, 32, 77),
        (-32, -185): (0, -EINVAL, 32, 77),
        (-216, 50): (0, 0, 216, 77),
        (-220, 0): (-EINVAL, 0, 0, 0),
        (-6, 0): (-EACCES, 0, 0, 0),
        (4, 0): (-EINVAL, 0, 0, 0),
    }
    answers, frames = here("packet.metadata", [Probe((*args, 77)) for args in cases])
    assert [row[:4] for row in answers.rows] == list(cases.values())
    assert frames[3].endswith(NOISE[50:64])


def test_a_capture_has_no_hints(here):
    assert here("packet.hints", [Probe(())])[0].rows[0][:3] == (-ENODATA,) * 3


MOSTLY_ZERO = [0] * 9 + [1]


@kernel
@wide_dynptrs
@pytest.mark.parametrize("kind", ["packet", "memory", "record"])
def test_dynptrs(both, kind):
    size = JUMBO if kind == "packet" else 96
    offsets = [0, 5, size - 9, size - 8, size - 7, size, size + 1]
    offsets += [LINEAR - 4, LINEAR, LINEAR + FRAGMENT - 1] if kind == "packet" else [40]
    bounds = [0, 0, 0, 3, size], [size, size, size, size - 1, size + 1, 2]
    record_sizes = [96] * 6 + [1 << 16, 1 << 24]
    choices = MOSTLY_ZERO, *bounds, offsets, [0, 1, 8, 63], MOSTLY_ZERO, offsets, record_sizes
    answers = both(f"dynptr.of_{kind}", draw(300, *choices, lengths=(max(size, 64),)))
    assert answers[2] == {0, -EINVAL, -ERANGE} and answers[4] == {0, 1, 4}
    assert answers[5] == answers[6] == {0, -EINVAL, -E2BIG}


@kernel
@wide_dynptrs
def test_dynptr_copies_and_fills(both):
    offsets = [0, LINEAR - 10, LINEAR + FRAGMENT - 10, JUMBO - 100, JUMBO - 99, 2**32]
    flags, tails = [0] * 8 + [1, 2], [0, 0, -50, 50]
    choices = flags, [0, 28, 29], tails, offsets, [0, 1, 100], [0], offsets
    answers = both("dynptr.in_bulk", draw(300, *choices, lengths=(JUMBO,)))
    assert answers[1] == answers[2] == answers[3] == {0, -EINVAL, -E2BIG}


def test_writable_slices(here):
    ways = {0: 1, LINEAR - 8: 1, LINEAR - 7: 2, LINEAR: 1, JUMBO - 8: 1, JUMBO - 7: 0}
    answers, frames = here("dynptr.writable_slice", [Probe((at,), JUMBO) for at in ways])
    assert [row[0] for row in answers.rows] == list(ways.values())
    for (at, way), frame in zip(ways.items(), frames, strict=True):
        changed = [index for index in range(JUMBO) if frame[index] != NOISE[index]]
        assert changed == (list(range(at, at + 8)) if way else [])


def map_operations(flags):
    return draw(400, range(4), [0, 0, 1], range(6), range(1, 1000), flags)


@kernel
def test_arrays_and_hashes(both):
    answers = both("maps.tables", map_operations([0, 0, 0, 1, 2, 3, 4, 8]))
    assert answers[0] == {0, -EINVAL, -ENOENT, -EEXIST, -E2BIG} and answers[2] == {0, 1, 2, 3, 4}


@kernel
def test_queues_stacks_and_bloom_filters(both):
    answers = both("maps.sequences", map_operations([0, 0, 1, 2, 3, 4]))
    assert answers[0] == {0, -EINVAL, -ENOENT, -E2BIG} and answers[4] == {0, -EINVAL}


@kernel
def test_spin_locks(both):
    answers = both("maps.locks", map_operations([0, 1, 2, 4, 5, 6, 7]))
    assert answers[0] == {0, -EINVAL, -ENOENT, -EEXIST, -E2BIG}


@kernel
@pytest.mark.netns
def test_redirect_results(both):
    flags = [*range(33), 1 << 32, 1 << 63]
    answers = both(
        "maps.redirects",
        combine([0, 1, 3, 4, 2**32 + 1], flags),
        devices=[{"key": 1, "value": 7}],
        hashed_devices=[{"key": 4, "value": 8}],
        cpus=[{"key": 0, "value": 64}],
        sockets=[{"key": 3, "value": 1}],
    )
    assert all(answers[column] == {0, 1, 2, 3, 4} for column in range(4))
    assert (answers[4], answers[5], answers[6]) == ({0, 4}, {0, 8}, {0, 1})


def test_lookups_in_redirect_maps(here):
    # A slot has room for two entries, and each write takes the other.
    devices = [{"key": key, "value": value} for key, value in [(1, 8), (1, 7), (3, 8)]]
    answers, _ = here(
        "maps.redirect_entries",
        combine([0, 1, 2, 3, 4, 2**32 - 1]),
        devices=devices,
        sockets=[{"key": 3, "value": 1}],
    )
    assert [row[:2] for row in answers.rows] == [(0, 0), (7, 0), (0, 0), (8, 3), (0, 0), (0, 0)]
    assert (answers[2], answers[3]) == ({7}, {0})


@kernel
def test_parsing_numbers(both):
    texts = ["12", "123x", "1", "-12", "+12", "- 1", "-", " \t\n\xa0 7", "   ", "", "\xff"]
    texts += ["0", "-0", "017", "08", "0x", "0xg", "0X1f", "-0x1F", "ff", "0" * 62 + "123"]
    texts += [str(number) for number in around(2**63, -(2**63), 2**64)]
    probes = [
        Probe((size, base), data=text.encode("latin-1"))
        for text in texts
        for size in sorted({1, 2, max(len(text), 1), len(text) + 1})
        for base in (0, 8, 10, 16, 2, 32 + 10)
    ]
    answers = both("utility.parse", probes)
    assert {-EINVAL, -ERANGE, 1, 63} < answers[0] and {-(2**63), 2**63 - 1} < answers[1]
    assert answers[4] == {-1, 0, 1}


@kernel
def test_formatting(both):
    numbers = [0, 65, -1, -65, 2**31, 2**32 + 66, -(2**63)]
    # The kernel miscounts a %p that comes after the buffer's end, so formats 6 to 8 are not cut.
    probes = combine(range(11), [127], numbers) + combine([*range(6), 9], [0, 1, 10], numbers)
    answers = both("utility.format", probes)
    assert {b"-1 4294967295 ffffffff", b"000 word  |word 192.0.2.1 192.000.002.001"} < set(
        answers.texts
    )


@kernel
def test_the_formats_that_printk_takes(both):
    formats = ["", "plain", "%d %llu %x", "%d%d%d%d", "%%%d", "%", "%l", "%5", "%hd", "%lld%lx"]
    formats += ["%o", "%f", "%n", "%.2d", "%*d", "%#x", "%zu", "%llld", "%30u", "%-+ 05d", "%c%c"]
    formats += ["%lc", "%s", "%s!", "%sx", "%pI4", "%pi6", "%pI5", "%pM", "%px", "%pz", "\a", "é"]
    formats += ["\x7f", "%é", "%sé", "%s\u0100", "%pé", "%p\u0100", "%pxé", "%pI4é", "%dé"]
    probes = [
        Probe((len(text.encode()) + 1, size, 0, 65, -1), data=text.encode())
        for text in formats
        for size in (0, 4, 32)
    ]
    probes.append(Probe((3, 0), data=b"cut"))
    answers = both("utility.print", probes)
    assert {-EINVAL, 0, 5, 30} < answers[0]


def test_printk_and_events_reach_the_user(xdpburst, compile_bpf, engine, tmp_path):
    obj = compile_bpf("""
        struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
        SEC("xdp") int tell(struct xdp_md *ctx)
        {
            char word[] = "word";
            bpf_printk("%s %d", word, (int)bpf_xdp_get_buff_len(ctx));
            bpf_printk("%d %d %d %s", 1, 2, 3, "four");
            bpf_ringbuf_output(&ring, word, 2, 0);
            return XDP_PASS;
        }""")
    capture, events = pcap.write(tmp_path / "in", [packets.udp()]), tmp_path / "events"
    xdpburst("replay", obj, capture, "--engine", engine, "--events", events)
    assert command.json_lines(events) == [
        {"event": "printk", "text": "word 42"},
        {"event": "printk", "text": "1 2 3 four"},
        {"event": "ringbuf", "map": "ring", "data": "776f"},
    ]


@kernel
def test_bpf_loop(both):
    counts = [0, 1, 5, *around(2**23), 2**32 - 1]
    answers = both("utility.loop", combine(counts, [0, 1], [0, 3, 200]))
    assert answers[0] == {0, 1, 4, 5, 201, -E2BIG, -EINVAL}


@kernel
def test_number_iterators(both):
    bounds = [-(2**31), -3, 0, 5, 2**23, 2**23 + 1, 2**31 - 2, 2**31 - 1]
    answers = both("utility.numbers", combine(bounds, bounds))
    assert answers[0] == {0, -EINVAL, -E2BIG} and {0, 1, 8, 100} < answers[2]


@kernel
def test_bit_iterators(both):
    probes = [
        *draw(20, [0, 1, 2, 16, 512]),
        Probe((16,), data=b"\xff" * 128),
        Probe((16,), data=b""),
    ]
    answers = both("utility.bits", probes)
    assert answers[0] == {0, -EINVAL, -E2BIG} and 1024 in answers[2]


@kernel
def test_a_throw_ends_the_program(both):
    answers = both("utility.unwind", combine(range(5)))
    assert [row[:2] for row in answers.rows] == [(1, 7)] + [(1, 0)] * 4


def test_a_replay_has_its_own_clocks_and_random_numbers(here):
    answers, _ = here("utility.machine", [Probe(())] * 3)
    for row, time in zip(answers.rows, pcap.default_times(3), strict=True):
        assert row[:5] + row[6:] == (*[time] * 4, time // 10**6, 0, 0)
    assert len(answers[5]) == 3
    assert here("utility.machine", [Probe(())] * 3)[0].rows == answers.rows


def test_what_needs_the_kernel_is_refused_by_name_where_reachable(xdpburst, compile_bpf):
    obj = compile_bpf("""
        const volatile int routes;
        void *bpf_task_from_pid(int pid) __ksym;
        SEC("xdp") int route(struct xdp_md *ctx)
        {
            struct bpf_sock_tuple query = {};
            if (!routes)
                return XDP_PASS;
            bpf_sk_lookup_udp(ctx, &query, sizeof(query), 0, 0);
            return bpf_task_from_pid(1) ? XDP_DROP : XDP_TX;
        }""")
    xdpburst("check", obj)
    result = xdpburst("check", obj, "--set", "routes=1", status=1)
    for name in "bpf_sk_lookup_udp", "bpf_task_from_pid":
        assert name in result.stdout + result.stderr


@kernel
def test_jumbo_frames_are_edited_across_a_tail_call(compare, replay, compile_bpf, engine):
    obj = compile_bpf("""
        SEC("xdp.frags") int trailer(struct xdp_md *ctx)
        {
            __u32 length = bpf_xdp_get_buff_len(ctx);
            if (bpf_xdp_adjust_head(ctx, -17) == 0 || bpf_xdp_adjust_tail(ctx, 4))
                return XDP_DROP;
            return bpf_xdp_store_bytes(ctx, length, "tail", 4) ? XDP_DROP : XDP_TX;
        }
        struct {
            __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
            __uint(max_entries, 1);
            __type(key, __u32);
            __array(values, int(struct xdp_md *));
        } next SEC(".maps") = {.values = {trailer}};
        SEC("xdp.frags") int header(struct xdp_md *ctx)
        {
            if (bpf_xdp_adjust_head(ctx, -200) == 0 && bpf_xdp_store_bytes(ctx, 0, "head", 4) == 0)
                bpf_tail_call(ctx, &next, 0);
            return XDP_ABORTED;
        }""")
    frames = [NOISE[: JUMBO - number] for number in range(70)]
    options = ("--prog", "header", "--engine", engine, "--burst", 64)
    assert compare(obj, frames, *options).json["verdicts"]["xdp_tx"] == len(frames)
    expected = [b"head" + bytes(196) + frame + b"tail" for frame in frames]
    assert replay(obj, frames, *options).out["tx"] == expected


# Each goes wrong only if `wrong` is set. The kernel's verifier refuses them all.
MISUSES = {
    "a record left open": """
        bpf_ringbuf_reserve_dynptr(&ring, 8, 0, &dynptr);
        if (!wrong) bpf_ringbuf_submit_dynptr(&dynptr, 0);""",
    "a write after the submit": """
        bpf_ringbuf_reserve_dynptr(&ring, 8, 0, &dynptr);
        bpf_ringbuf_submit_dynptr(&dynptr, 0);
        if (wrong) bpf_dynptr_write(&dynptr, 0, &wrong, 1, 0);""",
    "a pointer that outlives its record": """
        bpf_ringbuf_reserve_dynptr(&ring, 8, 0, &dynptr);
        volatile char *byte = bpf_dynptr_data(&dynptr, 0, 1);
        bpf_ringbuf_discard_dynptr(&dynptr, 0);
        if (byte && wrong) *byte = 1;""",
    "a slice that outlives its fragment": """
        bpf_dynptr_from_xdp(ctx, 0, &dynptr);
        volatile char *byte = bpf_dynptr_slice_rdwr(&dynptr, 8000, 0, 1);
        bpf_xdp_adjust_tail(ctx, -8000);
        if (byte && wrong) *byte = 1;""",
    "an access past a slice's segment": """
        bpf_dynptr_from_xdp(ctx, 0, &dynptr);
        volatile char *byte = bpf_dynptr_slice_rdwr(&dynptr, 8999, 0, 1);
        if (byte) byte[wrong] = 1;""",
    "an overwritten dynptr": """
        bpf_dynptr_from_xdp(ctx, 0, &dynptr);
        *(volatile char *)&dynptr ^= wrong;
        bpf_dynptr_read(&wrong, 1, &dynptr, 0, 0);""",
    "the previous packet's dynptr": """
        if (!wrong) bpf_dynptr_from_xdp(ctx, 0, &dynptr);
        bpf_dynptr_read(&wrong, 1, &dynptr, 0, 0);""",
}
MISUSER = """
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
int bpf_dynptr_from_xdp(struct xdp_md *, __u64, struct bpf_dynptr *) __ksym;
void *bpf_dynptr_slice_rdwr(struct bpf_dynptr *, __u64, void *, __u64) __ksym;
SEC("xdp.frags") int misuse(struct xdp_md *ctx)
{
    struct bpf_dynptr dynptr;
    __u8 wrong = 0;
    bpf_xdp_load_bytes(ctx, 0, &wrong, 1);
    %s
    return XDP_PASS;
}"""


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_misused_dynptr_aborts_only_its_packet(replay, compile_bpf, engine, misuse):
    frames = [bytes([wrong]) + NOISE[1:JUMBO] for wrong in (0, 1, 0)]
    result = replay(compile_bpf(MISUSER % MISUSES[misuse]), frames, "--engine", engine)
    assert result.actions == ["XDP_PASS", "XDP_ABORTED", "XDP_PASS"]


SHIFTS = (-300, -256, -255, -7, -1, 0, 1, 4, 255, 256, 257, 300)
copies_by_byte = pytest.mark.skipif(
    "fsrm" not in Path("/proc/cpuinfo").read_text().split(),
    reason="without FSRM, the kernel's memcpy() leaves other bytes in an overlap",
)


@pytest.mark.parametrize("start", [400, LINEAR - 600, LINEAR - 320, LINEAR - 2])
@pytest.mark.parametrize("shift", [-4, 4])
def test_a_copy_within_a_frame_moves_its_bytes(here, start, shift):
    _, frames = here("overlap.copy_in_frame", [Probe((start + shift, start, 600), 5000)])
    expected = bytearray(NOISE[:5000])
    expected[start + shift : start + shift + 600] = NOISE[start : start + 600]
    assert frames == [expected]


@kernel
@overlap_in_frame
def test_overlapping_copies_in_a_frame(both):
    starts = (400, LINEAR - 600, LINEAR - 320, LINEAR - 2, LINEAR + 10, LINEAR + FRAGMENT - 300)
    probes = [
        Probe((start + shift, start, size, view), JUMBO)
        for start, shift, size, view in itertools.product(
            starts, SHIFTS, (8, 256, 257, 600), (0, 100)
        )
    ]
    probes += [Probe((200 + shift, 200, 8000, 0), JUMBO) for shift in (-200, -1, 1, 700)]
    assert both("overlap.copy_in_frame", probes)[0] == {0}


@kernel
@overlap_in_frame
def test_a_copy_that_passes_the_end_of_a_cut_frame(both):
    probes = [
        Probe((to, start, size, 4000), JUMBO)
        for to, start in itertools.product((100, 3400, 4500), repeat=2)
        for size in (0, 400, 1000, 2000, 5000)
    ]
    probes += combine((100, 6000, 9001), (100, 6000, 9001), (0, 8), [4000], length=JUMBO)
    assert both("overlap.copy_in_cut_frame", probes)[0] == {0, -EINVAL, -E2BIG}


@kernel
@pytest.mark.parametrize("to_frame", [False, True])
def test_a_copy_between_memory_and_a_cut_frame(both, to_frame):
    pairs = itertools.product((100, 3400, 4500), (0, 2000))
    probes = [
        Probe((*(pair if to_frame else reversed(pair)), size, to_frame), JUMBO)
        for pair in pairs
        for size in (400, 1000, 2000)
    ]
    assert both("overlap.copy_with_cut_frame", probes)[0] == {0, -EINVAL}


@kernel
@copies_by_byte
@overlap_in_frame
def test_a_store_from_a_slice_of_the_frame(both):
    probes = [
        Probe((start + shift, start, 0, choice), JUMBO)
        for start in (100, LINEAR - 48, LINEAR)
        for shift in (-48, -47, -8, -1, 0, 1, 8, 47, 48)
        for choice in (0, 1)
    ]
    assert both("overlap.store_from_slice", probes)[0] == {0}


@kernel
def test_overlapping_copies_in_a_map_value(both):
    cases = itertools.product((0, 1, 9, 40), (0, 1, 9, 40), (1, 16, 63), range(3))
    assert both("overlap.in_memory", [Probe(case) for case in cases])[0] == {0}


@kernel
def test_a_number_that_is_stored_over_its_text(both):
    cases = itertools.product((0, 8, 16, 24), [0], (4, 12, 18), (0, 1))
    probes = [Probe(case, data=b"123456789012345678") for case in cases]
    assert both("overlap.number_over_its_text", probes)[0] == {-EINVAL, 4, 8, 12, 16, 18}


@kernel
def test_text_that_is_written_over_its_arguments(both):
    cases = itertools.product((0, 3, 20), (0, 3, 20), [0xABC], (0, 1))
    probes = [Probe(case, data=b"the quick brown fox jumps over it") for case in cases]
    assert min(both("overlap.text_over_its_arguments", probes)[0]) > 0


@kernel
def test_a_key_and_a_value_that_lie_in_the_map(both):
    cases = itertools.product(range(4), range(4), [0], (0, 1))
    answers = both("overlap.key_in_a_value", [Probe(case) for case in cases])
    assert answers[0] == answers[1] == {0}


def test_a_dynptr_outlasts_a_subprograms_tail_call(replay, compile_bpf, engine):
    obj = compile_bpf("""
        char outer[8] = "outer", inner[8] = "inner";
        SEC("xdp") int target(struct xdp_md *ctx)
        {
            struct bpf_dynptr own;
            char first = 0;

            bpf_dynptr_from_mem(inner, sizeof(inner), 0, &own);
            bpf_dynptr_read(&first, 1, &own, 0, 0);
            return first;
        }
        struct {
            __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
            __uint(max_entries, 1);
            __type(key, __u32);
            __array(values, int(struct xdp_md *));
        } next SEC(".maps") = {.values = {target}};
        static __noinline int call(struct xdp_md *ctx)
        {
            volatile int missed = 0;

            bpf_tail_call(ctx, &next, 0);
            return missed;
        }
        SEC("xdp") int caller(struct xdp_md *ctx)
        {
            struct bpf_dynptr kept;
            char first = 0;

            bpf_dynptr_from_mem(outer, sizeof(outer), 0, &kept);
            int answer = call(ctx);
            bpf_dynptr_read(&first, 1, &kept, 0, 0);
            return answer == 'i' && first == 'o' ? XDP_TX : XDP_DROP;
        }
    """)
    frames = [packets.udp()] * 300
    assert set(replay(obj, frames, "--prog", "caller", "--engine", engine).actions) == {"XDP_TX"}


IN_VALUE, IN_STACK, IN_FRAME, IN_CONSTANT, IN_LONG_TEXT = range(5)
USER_ADDRESS, NO_ADDRESS, UNMAPPED = 4096, 1 << 62, -4096
PLACES = [*[IN_VALUE, IN_STACK, IN_FRAME] * 4, IN_CONSTANT, USER_ADDRESS, NO_ADDRESS, UNMAPPED]


def string_probes():
    """Short strings of few letters, so that they often match. Latin-1 has capitals too."""
    rng = random.Random(2)
    letters = b"aaaaAAbbB\xc0\xe0\xd7\xf7\xde\xfe\xdf\xff@`[{"
    probes = []
    for _ in range(1500):
        alphabet = rng.choices(letters, k=3)
        first, second = (bytes(rng.choices(alphabet, k=rng.randrange(n))) for n in (9, 4))
        second = rng.choice(
            [second, second, first, first.decode("latin-1").lower().encode("latin-1")]
        )
        count = rng.choice([*range(10), 65536, 1 << 32, -1])
        character = rng.choice([*alphabet, 0, alphabet[0] + 256, alphabet[0] - 256])
        args = (rng.choice(PLACES), rng.choice(PLACES), count, character)
        probes.append(Probe(args, 128, first.ljust(64, b"\0") + second.ljust(64, b"\0")))
    return probes


@kernel
@pytest.mark.parametrize("program", ["characters", pytest.param("words", marks=all_string_kfuncs)])
def test_strings(both, program):
    answers = both(f"probe.{program}", string_probes())
    for column in range(7):
        assert {0, 1, -ERANGE, -EFAULT} <= answers[column]
    assert -ENOENT in answers[3]


@kernel
@pytest.mark.parametrize("program", ["characters", pytest.param("words", marks=all_string_kfuncs)])
def test_strings_at_the_length_limit(both, program):
    """From the eighth byte on, the long text has 65,536 letters. Only its last is a b."""
    long = [IN_LONG_TEXT + start for start in range(5, 10)]
    counts = [65535, 65536, 65537, -1]
    probes = []
    for word in b"b", b"ab", b"c", b"":
        data = b"b".ljust(64, b"\0") + word.ljust(64, b"\0")
        probes += combine(long, [IN_VALUE], counts, [ord("b"), 0], length=128, data=data)
    for place in long:
        probes += combine([IN_VALUE, place], [place], counts, [0], length=128, data=data)
    answers = both(f"probe.{program}", probes, "--set", "long_text=" + "a" * 65542 + "b")
    assert {-E2BIG, 65535} <= answers[3]


@kernel
def test_probe_reads(both):
    """The source is 16 bytes into the destination's map value, so some of them overlap."""
    data = NOISE[:40].replace(b"\0", b"x") + bytes(1) + NOISE[:87]
    places = [IN_VALUE, IN_STACK, IN_FRAME, USER_ADDRESS, NO_ADDRESS, UNMAPPED]
    sizes, offsets = [0, 1, 7, 15, 24, 25, 26, 63], [0, 13, 16, 17, 19, 23, 63]
    answers = both("probe.copy", combine(places, sizes, offsets, [0, 1], length=128, data=data))
    assert {0, 1, 24, 25, -ERANGE, -EFAULT} <= answers[0]


@kernel
def test_a_probe_sees_the_stack_through_any_number(both):
    assert [row[:2] for row in both("probe.hidden", combine([5, 6])).rows[:2]] == [(5, 7), (6, 7)]
