# SPDX-License-Identifier: BSD-3-Clause
"""The options that shape an object before its maps exist, in every command that opens one."""

import json
import shutil

import pytest

from harness import packets, pcap
from harness.bpf import compile_bpf
from harness.control import Client, entries, idle, loaded

FRAMES = [packets.udp()] * 3
RTE = ("--engine", "rte")

UNFINISHED = """
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, __u64);
} seen SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __type(key, __u32);
    __uint(max_entries, 2);
} lists SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(key_size, 8);
    __uint(value_size, 1);
    __uint(max_entries, 4);
} routes SEC(".maps");
__u32 packets;

SEC("xdp") int remember(struct xdp_md *ctx)
{
    __u32 key = packets++, zero = 0;
    __u64 one = 1;
    void *list = bpf_map_lookup_elem(&lists, &zero);

    if (!list || !bpf_map_lookup_elem(list, &zero))
        return XDP_ABORTED;
    return bpf_map_update_elem(&seen, &key, &one, BPF_ANY) ? XDP_DROP : XDP_TX;
}
"""
CURES = {
    "--map-size": "seen=2",
    "--inner-map": "lists=hash,4,2,16,no_prealloc",
    "--map-flags": "routes=BPF_F_NO_PREALLOC",
}
LISTS = {
    "lists": [{"key": 0, "value": "list"}],
    "list": [{"key": ["0x00"] * 4, "value": ["0x01", "0x00"]}],
}

COUNTER = """
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} counts SEC(".maps");

static __always_inline void count(__u64 step)
{
    __u32 key = 0;
    __u64 *value = bpf_map_lookup_elem(&counts, &key);

    if (value)
        __sync_fetch_and_add(value, step);
}
"""
ROOT = (
    COUNTER
    + """
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, __u32);
} chain SEC(".maps");
const volatile int verdict = XDP_PASS;

SEC("xdp") int root(struct xdp_md *ctx) { count(1); bpf_tail_call(ctx, &chain, 1); return verdict; }
"""
)
LEAF = (
    COUNTER
    + """
const volatile int answer = XDP_DROP;

SEC("xdp") int leaf(struct xdp_md *ctx) { count(100); return answer; }
SEC("xdp") int root(struct xdp_md *ctx) { return XDP_TX; }
"""
)


def cures(without=None):
    return [word for pair in CURES.items() if pair[0] != without for word in pair]


def chained(program):
    return {"chain": [{"key": 1, "value": program}]}


def written(path, maps):
    path.write_text(json.dumps(maps))
    return path


@pytest.fixture
def unfinished():
    return compile_bpf(UNFINISHED)


@pytest.fixture
def root():
    return compile_bpf(ROOT)


@pytest.fixture
def leaf(tmp_path):
    return shutil.copy(compile_bpf(LEAF), tmp_path / "extra.o")


@pytest.mark.parametrize("option", CURES)
def test_a_refusal_names_the_option_that_cures_it(xdpburst, unfinished, option):
    said = xdpburst("check", unfinished, *cures(without=option), status=2).stderr
    assert f"{option} {CURES[option].split('=')[0]}=" in said


def test_one_refusal_names_the_options_for_all_maps(xdpburst, unfinished):
    said = xdpburst("check", unfinished, status=2).stderr
    assert all(f"{option} {value.split('=')[0]}=" in said for option, value in CURES.items())


@pytest.mark.parametrize(
    ("members", "named"),
    [
        ("TYPE(LPM_TRIE) KEY(8) SIZE(0)", {"--map-size", "--map-flags"}),
        ("TYPE(CPUMAP) KEY(4) SIZE(1 << 20)", {"--map-size"}),
        ("TYPE(ARRAY) KEY(8) SIZE(0)", set()),
    ],
)
def test_only_options_that_help_are_named(xdpburst, compile_bpf, members, named):
    obj = compile_bpf(f"""
    #define TYPE(name) __uint(type, BPF_MAP_TYPE_##name);
    #define KEY(size) __uint(key_size, size);
    #define SIZE(entries) __uint(max_entries, entries);
    struct {{ {members} __uint(value_size, 4); }} odd_flags SEC(".maps");
    SEC("xdp") int f(void *ctx) {{ return XDP_DROP; }}
    """)
    said = xdpburst("check", obj, status=2).stderr
    assert {option for option in CURES if f"{option} odd_flags=" in said} == named


def test_check_lists_the_maps_as_the_options_made_them(xdpburst, unfinished):
    report = xdpburst("check", unfinished, "--map-size", "seen=9", *cures(), "--json").json
    maps = {row["name"]: row for row in report["maps"]}
    assert (maps["seen"]["max_entries"], maps["routes"]["flags"]) == (2, 1)


def test_replay_and_bench_take_the_options(xdpburst, replay, unfinished, tmp_path):
    result = replay(unfinished, FRAMES, *cures(), *RTE, maps=LISTS)
    assert result.actions == ["XDP_TX", "XDP_TX", "XDP_DROP"]

    inputs = (tmp_path / "in", "--maps", tmp_path / "maps.json", "--packets", 5, "--json")
    verdicts = xdpburst("bench", unfinished, *inputs, *cures(), *RTE).json["verdicts"]
    assert (verdicts["xdp_tx"], verdicts["xdp_drop"]) == (2, 3)


@pytest.mark.kernel
def test_the_kernel_gets_the_options_too(compare, unfinished, tmp_path):
    recording = tmp_path / "results"
    options = (*cures(), "--map-size", "routes=7", *RTE)
    report = compare(unfinished, FRAMES, *options, "--record", recording, maps=LISTS).json
    assert (report["result"], report["verdicts"]["xdp_drop"]) == ("match", 1)

    compare(unfinished, FRAMES, *options, "--against", recording, maps=LISTS)
    other = (*options, "--map-size", "seen=3", "--against", recording)
    assert "other options" in compare(unfinished, FRAMES, *other, maps=LISTS, status=2).stderr


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--map-size", "seen", "takes NAME=ENTRIES"),
        ("--map-size", "=4", "takes NAME=ENTRIES"),
        ("--map-size", "seen=0", "takes NAME=ENTRIES"),
        ("--map-size", "seen=-1", "takes NAME=ENTRIES"),
        ("--map-size", "seen=4294967296", "takes NAME=ENTRIES"),
        ("--map-size", "sene=4", "'seen'"),
        ("--map-size", ".bss=4", ".bss"),
        ("--map-flags", "seen=", "takes NAME=FLAGS"),
        ("--map-flags", "seen=no_such_flag", "takes NAME=FLAGS"),
        ("--map-flags", "seen=mmapable", "cannot have the flags"),
        ("--inner-map", "lists=hash,4,2", "takes NAME=TYPE"),
        ("--inner-map", "lists=tree,4,2,1", "takes NAME=TYPE"),
        ("--inner-map", "lists=array,8,2,1", "the key size is 8"),
        ("--inner-map", "seen=hash,4,2,1", "map of maps"),
        ("--with", "/nonexistent.o", "/nonexistent.o"),
        ("--share-map", "sene", "'sene'"),
    ],
)
def test_a_wrong_option_is_named(xdpburst, unfinished, option, value, cause):
    assert cause in xdpburst("check", unfinished, *cures(), option, value, status=2).stderr


def test_a_program_array_holds_another_files_program(replay, root, leaf, engine):
    options = ("--with", leaf, "--engine", engine)
    assert replay(root, FRAMES, *options).actions == ["XDP_PASS"] * 3

    result = replay(root, FRAMES, *options, maps=chained("leaf"))
    assert result.actions == ["XDP_DROP"] * 3
    assert entries(result.maps["counts"]) == {0: 3}
    assert entries(result.maps["extra/counts"]) == {0: 300}
    assert replay(root, FRAMES, *options, maps=chained("extra/root")).actions == ["XDP_TX"] * 3


def test_set_reaches_the_globals_of_every_file(replay, root, leaf):
    result = replay(root, FRAMES, "--with", leaf, "--set", "answer=3", *RTE, maps=chained("leaf"))
    assert result.actions == ["XDP_TX"] * 3


def test_files_share_a_map(replay, root, leaf):
    options = ("--with", leaf, "--share-map", "counts", *RTE)
    result = replay(root, FRAMES, *options, maps=chained("leaf"))
    assert entries(result.maps["counts"]) == {0: 303} and "extra/counts" not in result.maps


def test_maps_that_differ_are_not_shared(xdpburst, root):
    other = compile_bpf(LEAF.replace("__type(value, __u64)", "__uint(value_size, 16)"))
    said = xdpburst("check", root, "--with", other, "--share-map", "counts", status=2).stderr
    assert "'counts'" in said and "value size" in said


def test_no_output_replaces_an_added_file(xdpburst, root, leaf, tmp_path):
    capture = pcap.write(tmp_path / "in.pcap", FRAMES)
    before = leaf.read_bytes()
    xdpburst("replay", root, capture, "--with", leaf, "--dump-maps", leaf, status=2)
    assert leaf.read_bytes() == before


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("program", "shared", "verdict", "count"),
    [
        ("leaf", (), "xdp_drop", 4),
        ("leaf", ("--share-map", "counts"), "xdp_drop", 3),
        ("extra/root", (), "xdp_tx", 3),
    ],
)
def test_the_kernel_gets_every_file(compare, root, leaf, program, shared, verdict, count):
    report = compare(root, FRAMES, "--with", leaf, *shared, *RTE, maps=chained(program)).json
    assert report["result"] == "match"
    assert (report["verdicts"][verdict], report["maps"]["entries"]) == (3, count)


def sizes(forwarder):
    rows = forwarder.ctl("map", "list", "--json").json["maps"]
    return {row["name"]: row["max_entries"] for row in rows}


def test_fwd_and_prog_load_take_the_options(unfinished, root):
    with idle(unfinished, *cures()) as forwarder:
        assert sizes(forwarder)["seen"] == 2
        forwarder.ctl("prog", "load", root)
        for option in CURES:
            said = forwarder.ctl("prog", "load", unfinished, *cures(option), status=2).stderr
            assert f"{option} {CURES[option].split('=')[0]}=" in said
        forwarder.ctl("prog", "load", unfinished, *cures(), "--map-size", "seen=50")
        assert sizes(forwarder)["seen"] == 50
        forwarder.stop()


def test_prog_load_adds_files_under_traffic(root, leaf):
    with loaded(root) as forwarder, Client(forwarder) as client:
        forwarder.ctl("prog", "load", root, "--with", leaf, "--share-map", "counts")
        assert "extra/counts" not in sizes(forwarder)
        assert client.call("stats")["counters"]["xdp_drop"] == 0
        forwarder.ctl("map", "update", "chain", 1, "leaf")
        client.wait_for(lambda stats: stats["counters"]["xdp_drop"] > 0, "drops")
        forwarder.stop()


def test_the_objects_of_ports_share_a_map(root, leaf):
    options = ("--port-object", f"1={leaf}", "--port-prog", "1=leaf", "--share-map", "counts")
    with idle(root, *options, ports=2) as forwarder:
        forwarder.ctl("map", "update", "counts", 0, 7, "--port", 0)
        dump = forwarder.ctl("map", "dump", "counts", "--port", 1, "--json").json
        assert entries(dump["counts"]) == {0: 7}
        forwarder.stop()


def test_a_dry_run_changes_nothing(root, leaf):
    with idle(root) as forwarder:
        load = ("prog", "load", leaf, "--prog", "leaf", "--dry-run")
        answer = forwarder.ctl(*load, "--json").json
        assert (answer["carried"], answer["dropped"]) == (["counts"], ["chain"])
        text = forwarder.ctl(*load).stdout
        assert "would be dropped" in text and "chain" in text and "Nothing has changed" in text
        assert forwarder.ctl("port", "list", "--json").json["ports"][0]["program"] == "root"
        forwarder.stop()


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"adjust": []}, "adjust"),
        ({"adjust": {"counts": {"size": 1}}}, "size"),
        ({"adjust": {"counts": {"max_entries": -1}}}, "max_entries"),
        ({"adjust": {"counts": {"inner": {"type": "tree"}}}}, "tree"),
        ({"share": "counts"}, "share"),
        ({"with_files": [{"size": 0, "colour": 1}]}, "colour"),
    ],
)
def test_the_server_names_a_wrong_parameter(root, params, cause):
    with idle(root) as forwarder, Client(forwarder) as client:
        error = client.ask("prog.load", object_file=root.read_bytes(), **params)["error"]
        assert error["kind"] == "invalid" and cause in error["message"]
        forwarder.stop()


def test_prog_load_shares_the_map_of_another_port(root, leaf):
    with idle(root, "--port-object", f"1={root}", ports=2) as forwarder:
        forwarder.ctl("map", "update", "counts", 0, 7, "--port", 0)
        forwarder.ctl("prog", "load", leaf, "--prog", "leaf", "--port", 1, "--share-map", "counts")
        for value in (7, 8):
            dump = forwarder.ctl("map", "dump", "counts", "--port", 1, "--json").json
            assert entries(dump["counts"]) == {0: value}
            forwarder.ctl("map", "update", "counts", 0, 8, "--port", 0)
        forwarder.stop()


@pytest.mark.parametrize(
    ("kind", "value"), [("devmap", {"ifindex": 2}), ("cpumap", {"qsize": 64})], ids=["dev", "cpu"]
)
def test_a_redirect_runs_another_files_program(replay, kind, value):
    first = compile_bpf(f"""
    struct {{
        __uint(type, BPF_MAP_TYPE_{kind.upper()});
        __uint(max_entries, 1);
        __type(key, __u32);
        __type(value, struct bpf_{kind}_val);
    }} targets SEC(".maps");
    SEC("xdp") int steer(void *ctx) {{ return bpf_redirect_map(&targets, 0, 0); }}
    """)
    second = compile_bpf(f'SEC("xdp/{kind}") int deny(void *ctx) {{ return XDP_DROP; }}')
    maps = {"targets": [{"key": 0, "value": value | {"prog": "deny"}}]}
    result = replay(first, FRAMES, "--with", second, *RTE, maps=maps)
    assert result.actions == ["XDP_REDIRECT"] * 3 and result.out["drop"] == FRAMES
