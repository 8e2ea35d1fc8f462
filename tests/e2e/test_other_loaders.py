# SPDX-License-Identifier: BSD-3-Clause
"""Objects that were written for other loaders than libbpf 1.x, here and in the kernel."""

import struct

import pytest

from harness import packets

FRAMES = [bytes([byte]) + packets.udp()[1:] for byte in (0, 1, 1, 2)]

FIRST_BYTE = """
static __always_inline __u32 first_byte(struct xdp_md *ctx)
{
    __u8 *frame = (__u8 *)(long)ctx->data;

    return frame + 1 <= (__u8 *)(long)ctx->data_end ? frame[0] : 0;
}
"""

COUNT = (
    FIRST_BYTE
    + """
SEC("xdp") int count(struct xdp_md *ctx)
{
    __u32 key = first_byte(ctx);
    __u64 *hit = bpf_map_lookup_elem(&hits, &key);

    return hit && ++*hit ? XDP_TX : XDP_DROP;
}
"""
)

COUNT_INSIDE = (
    FIRST_BYTE
    + """
SEC("xdp") int count(struct xdp_md *ctx)
{
    __u32 slot = first_byte(ctx), key = 0;
    void *table = bpf_map_lookup_elem(&outer, &slot);
    __u64 *hit = table ? bpf_map_lookup_elem(table, &key) : 0;

    return hit && ++*hit ? XDP_TX : XDP_DROP;
}
"""
)

SIZELESS = r"""
asm(".section xdp, \"ax\", @progbits\n"
    ".globl count\ncount:\n"
    "r1 = 1\n*(u32 *)(r10 - 4) = r1\nr2 = r10\nr2 += -4\nr1 = hits ll\ncall 1\n"
    "if r0 == 0 goto +2\nr1 = 1\nlock *(u64 *)(r0 + 0) += r1\nr0 = 3\nexit\n"
    ".globl other\nother:\nr0 = 1\nexit\n"
    ".section maps, \"aw\", @progbits\n"
    ".globl first\nfirst:\n.long 1, 2, 3, 4\n"
    ".globl hits\nhits:\n.long 2, 4, 8, 2, 0\n");
"""

UNEXPORTED = SIZELESS.replace(r".globl count\n", "").replace(
    ".globl other", r".section unused, \"ax\""
)

# aya has no BTF, 28-byte definitions, and the compiler's own functions in .text.
AYA = (
    """
struct definition { __u32 type, key_size, value_size, max_entries, flags, id, pinning; };
struct definition HITS SEC("maps") = {BPF_MAP_TYPE_HASH, 4, 16, 8, .pinning = 1};
struct definition LOGS SEC("maps/LOGS") = {BPF_MAP_TYPE_RINGBUF, 0, 0, 5000};
struct definition SAMPLES SEC("maps") = {BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, 0};
const volatile __u8 FILL = 7;

__noinline void memset(void *to, int byte, unsigned long size)
{
    for (unsigned long i = 0; i < size; i++)
        ((volatile char *)to)[i] = byte;
}

__noinline void memcpy(void *to, const void *from, unsigned long size)
{
    for (unsigned long i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
}
"""
    + FIRST_BYTE
    + """
SEC("xdp/count") int count(struct xdp_md *ctx)
{
    __u32 key = first_byte(ctx);
    char value[16];

    memset(value, FILL, sizeof(value));
    bpf_map_update_elem(&HITS, &key, value, BPF_ANY);
    bpf_ringbuf_output(&LOGS, &key, sizeof(key), 0);
    bpf_perf_event_output(ctx, &SAMPLES, BPF_F_CURRENT_CPU, &key, sizeof(key));
    return XDP_TX;
}
"""
)

EVENTS = """
struct event { __u64 first, second; };
struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); } bare SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(value, struct event);
} typed SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 10000);
    __type(value, struct event);
} ring SEC(".maps");

SEC("xdp") int count(struct xdp_md *ctx)
{
    __u32 word = 5;

    bpf_perf_event_output(ctx, &bare, BPF_F_CURRENT_CPU, &word, sizeof(word));
    bpf_perf_event_output(ctx, &typed, BPF_F_CURRENT_CPU, &word, sizeof(word));
    bpf_ringbuf_output(&ring, &word, sizeof(word), 0);
    return XDP_TX;
}
"""

STATIC_AND_MIXED = (
    """
struct definition { __u32 type, key_size, value_size, max_entries; };
__attribute__((used)) static struct definition unused SEC("maps") = {BPF_MAP_TYPE_HASH, 1, 1, 1};
static struct definition hits SEC("maps") = {BPF_MAP_TYPE_ARRAY, 4, 8, 2};
__attribute__((used)) static struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 3);
    __type(key, __u16);
    __type(value, __u16);
} typed SEC(".maps");
__attribute__((used)) SEC("xdp/unused") static int unused_program(void *ctx) { return 0; }
"""
    + COUNT
)

OWN_PINNING = (
    """
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 16);
    __uint(pinning, 16);
    __type(key, __u32);
    __type(value, __u64);
} hits SEC(".maps");
"""
    + COUNT
)

BY_INDEX = (
    """
struct definition { __u32 type, key_size, value_size, max_entries, flags, inner_map_idx, node; };
struct definition outer SEC("maps") = {BPF_MAP_TYPE_ARRAY_OF_MAPS, 4, 4, 4, .inner_map_idx = 2};
struct definition decoy SEC("maps") = {BPF_MAP_TYPE_HASH, 2, 2, 1};
struct definition table SEC("maps") = {BPF_MAP_TYPE_ARRAY, 4, 8, 1};
"""
    + COUNT_INSIDE
)

BY_ID = (
    """
struct bpf_elf_map { __u32 type, key, value, max_elem, flags, id, pinning, inner_id, inner_idx; };
struct bpf_elf_map decoy SEC("maps") = {BPF_MAP_TYPE_HASH, 2, 2, 1, .id = 3};
struct bpf_elf_map outer SEC("maps") = {BPF_MAP_TYPE_ARRAY_OF_MAPS, 4, 4, 4, .inner_id = 7};
struct bpf_elf_map table SEC("maps") = {BPF_MAP_TYPE_ARRAY, 4, 8, 1, .id = 7, .inner_idx = 1};
struct bpf_elf_map spare SEC("maps") = {BPF_MAP_TYPE_ARRAY, 4, 8, 1, .id = 7, .inner_idx = -1};
"""
    + COUNT_INSIDE
)

BY_POINTER = (
    """
struct definition { __u32 type, key_size, value_size, max_entries, flags; void *inner, *path; };
struct definition decoy SEC("maps") = {BPF_MAP_TYPE_LPM_TRIE, 8, 2, 1};
struct definition table SEC("maps") = {BPF_MAP_TYPE_ARRAY, .value_size = 8, .max_entries = 1};
struct definition outer SEC("maps") = {BPF_MAP_TYPE_ARRAY_OF_MAPS, 0, 0, 4, .inner = &table};
"""
    + COUNT_INSIDE
)

IN_SLOT_1 = {"outer": [{"key": 1, "value": "table"}]}

# The source, whether it has BTF, the map file, and the packets sent back and entries at the end.
OBJECTS = {
    "symbols without sizes": (SIZELESS, False, None, 4, 1),
    "nothing exported": (UNEXPORTED, False, None, 4, 1),
    "aya": (AYA, False, None, 4, 3 + 4 + 4 + 1),
    "events without sizes": (EVENTS, True, None, 4, 3 * 4),
    "static and mixed maps": (STATIC_AND_MIXED, True, None, 3, 2),
    "a loader's own pinning": (OWN_PINNING, True, None, 4, 3),
    "inner_map_idx": (BY_INDEX, False, IN_SLOT_1, 2, 1),
    "inner_map_idx with BTF": (BY_INDEX, True, IN_SLOT_1, 2, 1),
    "inner_id and inner_idx": (BY_ID, False, None, 2, 1),
    "pointer to the template": (BY_POINTER, False, IN_SLOT_1, 2, 1),
}
FLAGS = ["-fno-builtin"]


def shapes(report):
    keys = ("type", "key_size", "value_size", "max_entries")
    return {row["name"]: tuple(row[key] for key in keys) for row in report["maps"]}


@pytest.mark.parametrize("name", OBJECTS)
def test_it_runs_here(replay, compile_bpf, name):
    source, btf, maps, sent, _ = OBJECTS[name]
    obj = compile_bpf(source, btf=btf, flags=FLAGS)
    result = replay(obj, FRAMES, "--prog", "count", "--engine", "rte", maps=maps)
    assert result.actions.count("XDP_TX") == sent


@pytest.mark.kernel
@pytest.mark.parametrize("name", OBJECTS)
def test_it_matches_the_kernel(compare, compile_bpf, name):
    source, btf, maps, sent, entries = OBJECTS[name]
    obj = compile_bpf(source, btf=btf, flags=FLAGS)
    report = compare(obj, FRAMES, "--prog", "count", "--engine", "rte", maps=maps).json
    assert report["result"] == "match"
    assert (report["verdicts"]["xdp_tx"], report["maps"]["entries"]) == (sent, entries)


@pytest.mark.kernel
def test_the_kernel_verifies_and_times_an_object_of_aya(xdpburst, compare, compile_bpf):
    obj = compile_bpf(AYA, btf=False, flags=FLAGS)
    (program,) = xdpburst("check", obj, "--kernel", "--json").json["programs"]
    assert program["kernel"] == {"accepted": True}
    report = compare(obj, FRAMES, "--speed", "on", "--engine", "rte").json
    assert report["speed"]["frames"] == len(FRAMES)


def test_a_symbol_without_a_size_runs_up_to_the_next(xdpburst, compile_bpf):
    report = xdpburst("check", compile_bpf(SIZELESS, btf=False), "--json").json
    assert shapes(report) == {"first": ("hash", 2, 3, 4), "hits": ("array", 4, 8, 2)}
    assert [row["flags"] for row in report["maps"]] == [0, 0]


def test_a_definition_that_is_cut_short_is_refused(xdpburst, compile_bpf):
    obj = compile_bpf(SIZELESS.replace("1, 2, 3, 4", "1, 2, 3"), btf=False)
    assert "'first' is too short" in xdpburst("check", obj, status=2).stderr


def test_event_maps_get_their_sizes(xdpburst, compile_bpf):
    maps = shapes(xdpburst("check", compile_bpf(EVENTS), "--json").json)
    assert maps["bare"][:3] == maps["typed"][:3] == ("perf_event_array", 4, 4)
    assert maps["ring"] == ("ringbuf", 0, 0, 16384)


def test_a_legacy_map_of_maps_does_not_hold_its_own_kind(xdpburst, compile_bpf):
    obj = compile_bpf(BY_INDEX.replace("inner_map_idx = 2", "inner_map_idx = 0"))
    assert "inner maps" in xdpburst("check", obj, status=2).stderr


COLD = """
#include "map.h"
MAP(hits, ARRAY, 4, __u32, __u64, 0);
static volatile __u32 first = 1, second = 2;

static __noinline int warm(int number) { return number + first++ - 1; }

SEC(".text.unlikely.") static __noinline int note(__u32 key)
{
    __u64 *hit = bpf_map_lookup_elem(&hits, &key);

    return hit ? ++*hit : 0;
}

SEC(".text.unlikely.") static __noinline int rare(struct xdp_md *ctx)
{
    return note(warm(ctx->rx_queue_index)) + second++;
}

SEC(".text.outer") __noinline int outer(struct xdp_md *ctx) { return rare(ctx); }
SEC("xdp") int count(struct xdp_md *ctx) { return outer(ctx) == 3 ? XDP_TX : XDP_DROP; }
"""


def with_addends(obj, path):
    """A copy whose code has RELA relocations, with the addends taken out of the instructions."""
    data = bytearray(obj.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    layout = struct.Struct("<IIQQQQIIQQ")
    headers = [list(layout.unpack_from(data, table + 64 * i)) for i in range(count)]
    addends = []
    for index, header in enumerate(headers):
        _, kind, _, _, start, size, _, target, _, _ = header
        if kind != 9 or not headers[target][2] & 4:
            continue
        data += bytes(-len(data) % 8)
        header[1], header[4], header[5], header[9] = 4, len(data), size // 16 * 24, 24
        for offset, info in struct.iter_unpack("<QQ", bytes(data[start : start + size])):
            at = headers[target][4] + offset
            (stored,) = struct.unpack_from("<i", data, at + 4)
            addend, rest = ((stored + 1) * 8, -1) if data[at] == 0x85 else (stored, 0)
            struct.pack_into("<i", data, at + 4, rest)
            data += struct.pack("<QQq", offset, info, addend)
            addends.append(addend)
        layout.pack_into(data, table + 64 * index, *header)
    assert any(addends)
    path.write_bytes(data)
    return path


@pytest.fixture(params=["REL", "RELA"])
def cold(request, compile_bpf, tmp_path):
    obj = compile_bpf(COLD)
    return obj if request.param == "REL" else with_addends(obj, tmp_path / "rela.o")


def test_cold_functions_are_subprograms(replay, cold):
    result = replay(cold, FRAMES, "--engine", "rte")
    assert result.actions == ["XDP_TX", "XDP_DROP", "XDP_DROP", "XDP_DROP"]
    assert [entry["formatted"]["value"] for entry in result.maps["hits"]] == [1, 1, 1, 1]


@pytest.mark.kernel
def test_the_kernel_gets_cold_functions_too(compare, cold):
    report = compare(cold, FRAMES, "--engine", "rte").json
    assert (report["result"], report["verdicts"]["xdp_tx"]) == ("match", 1)


def test_rusts_unit_type_is_an_integer_of_no_size(replay, compile_bpf, tmp_path):
    source = """
    union maybe { _Bool uninit; __u8 value; } level = {.value = XDP_TX};
    SEC("xdp") int f(struct xdp_md *ctx) { return level.value; }
    """
    integer = 1 << 24
    boolean, unit = struct.pack("<3I", integer, 1, 4 << 24 | 8), struct.pack("<3I", integer, 0, 0)
    built = compile_bpf(source).read_bytes()
    assert built.count(boolean) == 1
    (tmp_path / "unit.o").write_bytes(built.replace(boolean, unit))
    result = replay(tmp_path / "unit.o", FRAMES[:1])
    assert result.actions == ["XDP_TX"] and result.maps[".data"][0]["value"] == ["0x03"]
