# SPDX-License-Identifier: BSD-3-Clause
"""doc/limits.md: what is past a limit is refused, and what is within one stays cheap."""

import contextlib
import gzip
import json
import re
import resource
import struct
import subprocess
from pathlib import Path

import pytest

from harness import large, machine, pcap
from harness.bpf import bpf_prog, compile_bpf
from harness.command import run
from harness.control import idle
from harness.large import PASS, declare
from harness.paths import ROOT
from map_cases import one

needs_a_cap = pytest.mark.skipif(
    machine.is_sanitized(), reason="a sanitizer cannot run under a cap on memory"
)

MIB = 2**20
NO_PREALLOC = 1
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def constant(file_name, name):
    """The value of a macro or an enumerator, in the one file of this name that defines it."""
    definition = re.compile(rf"(?:#define {name}|\b{name} =) (.*?),?(?: */\*.*)?$", re.M)
    paths = (path for part in ("lib", "app", "drivers") for path in (ROOT / part).rglob(file_name))
    (source,) = (text for path in paths for text in definition.findall(path.read_text()))
    return eval(re.sub(r"\(size_t\)|UINT\d+_C|(?<=\d)U", "", source), {})


def test_the_table_has_the_values_of_the_code():
    text = (ROOT / "doc" / "limits.md").read_text()
    stated = re.findall(r"([\d,]+) ?(\wiB)?[a-z ]*<!-- (\S+) (\w+) -->", text)
    assert len(stated) == text.count("<!--") > 0
    for number, unit, file_name, name in stated:
        assert int(number.replace(",", "")) * UNITS[unit] == constant(file_name, name), name


def cap(memory):
    """For preexec_fn. The CPU time is several times what any test here needs."""

    def apply():
        resource.setrlimit(resource.RLIMIT_CPU, (8, 8))
        if memory is not None:
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return None if machine.is_sanitized() else apply


@pytest.fixture
def capped(tmp_path):
    """Runs the command in a directory that has the capture `in.pcap`."""
    pcap.write(tmp_path / "in.pcap", [bytes(64)])

    def run_capped(*args, memory=512 * MIB, maps=None, **options):
        if maps is not None:
            (tmp_path / "maps.json").write_text(json.dumps(maps))
            args += ("--maps", "maps.json")
        return run(*args, "--engine", "rte", cwd=tmp_path, preexec_fn=cap(memory), **options)

    return run_capped


@pytest.fixture
def dumped(capped, tmp_path):
    """The maps of an object after a replay. DPDK reserves too much address space for a cap."""

    def replay(source, maps):
        obj = compile_bpf(source)
        capped("replay", obj, "in.pcap", "--dump-maps", "dump", memory=None, maps=maps)
        return json.loads((tmp_path / "dump").read_text())

    return replay


@contextlib.contextmanager
def endless(directory, start, repeated):
    """The FIFO `endless`, which gives `start` and then lines of text or, for None, zeros."""
    (directory / "start").write_bytes(start)
    rest = "cat /dev/zero" if repeated is None else 'yes "$0"'
    script = f"exec >endless; cat start; exec {rest}"
    subprocess.run(["mkfifo", directory / "endless"], check=True)
    with subprocess.Popen(["sh", "-c", script, repeated or ""], cwd=directory) as writer:
        try:
            yield
        finally:
            writer.kill()


DROP = bpf_prog("drop")
AS_OBJECT = ("check", "endless")
AS_MAPS = ("check", DROP, "--maps", "endless")
AS_RECORDING = ("compare", DROP, "in.pcap", "--against", "endless")
HALF = "past the limit of 256 MiB, half of the memory"
ENDLESS = {
    "zeros as an object": (AS_OBJECT, b"", None, 2, "not an ELF object"),
    "an object": (AS_OBJECT, DROP, None, 2, "limit of 128 MiB"),
    "zeros as a map file": (AS_MAPS, b"", None, 2, "it is binary"),
    "text as a map file": (AS_MAPS, b"", "y", 2, "line 1, column 1"),
    "JSON Lines": (AS_MAPS, b"", '{"a": []}', 2, "line 2, column 1: text follows"),
    "nesting": (AS_MAPS, b"", "[", 2, "limit of 64 levels"),
    "a map file": (AS_MAPS, b'{"a": [', '{"key": 1, "value": 1},', 3, HALF),
    "zeros as a capture": (("replay", DROP, "endless"), b"", None, 2, "not a pcap"),
    "a capture for bench": (("bench", DROP, "endless"), pcap.classic([]), None, 3, HALF),
    "a capture for compare": (("compare", DROP, "endless"), pcap.classic([]), None, 3, HALF),
    "zeros as a recording": (AS_RECORDING, b"", None, 2, "not a recording"),
    "a recording": (AS_RECORDING, b"xdpburst results\1", None, 3, HALF),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[needs_a_cap] * (HALF in case)) for name, case in ENDLESS.items()],
)
def test_endless_input(capped, tmp_path, name):
    args, start, repeated, status, message = ENDLESS[name]
    with endless(tmp_path, start.read_bytes() if start is DROP else start, repeated):
        said = capped(*args, status=status).stderr
    assert said.startswith("xdpburst: endless: ") and message in said


@pytest.mark.parametrize(
    ("args", "start"),
    [(AS_MAPS, b"{" + b" " * MIB), (AS_RECORDING, b"xdpburst results\1")],
    ids=["map file", "recording"],
)
def test_a_file_that_is_too_large_is_not_read(capped, tmp_path, args, start):
    with open(tmp_path / "endless", "wb") as sparse:
        sparse.write(start)
        sparse.truncate(2**32 + 1)
    assert "endless: it is past the limit of 4096 MiB" in capped(*args, status=2).stderr


def test_any_token_may_straddle_the_start_that_is_checked_early(capped, tmp_path):
    entry = b'{"k\\u0065y": 1, "comment": [true, false, null, -1.5E+3, "\xc3\xa9"], "value": 1}'
    obj = compile_bpf(declare("m", "HASH", 1) + PASS)
    for shift in range(len(entry)):
        (tmp_path / "cut").write_bytes(b'{"m": ['.ljust(65536 - shift) + entry + b"]}")
        capped("check", obj, "--maps", "cut")


def test_ctl_sends_no_endless_file():
    with idle(DROP) as forwarder:
        for words, message in (
            (("map", "load"), "it is binary"),
            (("prog", "load"), "not an ELF"),
        ):
            said = forwarder.ctl(*words, "/dev/zero", status=2, preexec_fn=cap(512 * MIB)).stderr
            assert "/dev/zero: " in said and message in said


@needs_a_cap
def test_an_answer_may_not_take_the_forwarders_memory():
    obj = compile_bpf(declare("m", "ARRAY", 2**16, value="struct { char a[1024]; }") + PASS)
    with idle(obj, maps={"m": [{"key": n, "value": "x"} for n in range(2**16)]}) as forwarder:
        resource.prlimit(forwarder.process.pid, resource.RLIMIT_DATA, (700 * MIB, 700 * MIB))
        assert (
            "quarter of the memory" in forwarder.ctl("map", "dump", "m", "--json", status=3).stderr
        )
        forwarder.ctl("map", "lookup", "m", 1)


def bomb(start):
    """Gzip members in a row, which unpack to `start` and 4 GiB of zeros."""
    return gzip.compress(start) + gzip.compress(bytes(4 * MIB)) * 1024


BOMBS = {
    "claims 4294967295 bytes": (pcap.classic([]) + struct.pack("<4I", 0, 0, 2**32 - 1, 0), 2),
    "claims 4294967292 bytes": (bytes(pcap.Pcapng()) + struct.pack("<II", 99, 2**32 - 4), 2),
    HALF: (pcap.classic([]), 3),
}


@pytest.mark.parametrize(
    "message", [pytest.param(text, marks=[needs_a_cap] * (text == HALF)) for text in BOMBS]
)
def test_a_capture_that_unpacks_to_gigabytes(capped, tmp_path, message):
    start, status = BOMBS[message]
    (tmp_path / "bomb.gz").write_bytes(bomb(start))
    said = capped("bench", DROP, "bomb.gz", status=status).stderr
    assert "bomb.gz: " in said and message in said and "limit" in said


def test_a_million_instructions_and_no_more(capped):
    capped("check", compile_bpf(large.instructions(1_000_000)), memory=1024 * MIB)
    zero_r0 = 'asm volatile(".fill 1000000, 8, 0xb7\\n exit");'
    longer = f'SEC("xdp") __attribute__((naked)) int longer(void) {{ {zero_r0} }}'
    said = capped("check", compile_bpf(longer), status=1).stderr
    assert ".o: " in said and "more than 1000000 instructions" in said


@needs_a_cap
def test_a_short_program_whose_analysis_would_take_gigabytes(capped):
    """Each of its branches would keep fourteen full stacks."""
    function = (
        'static __noinline __attribute__((naked, used)) int f{}(void) {{ asm volatile("{}"); }}'
    )
    fill = "".join(f"*(u64 *)(r10 - {8 * slot}) = r1;" for slot in range(1, 65))
    branch = "r2 = *(u32 *)(r1 + 12); if r2 > 9 goto +1; r0 += 3"
    bodies = [f"r0 = 0; .rept 10000; {branch}; .endr; exit"]
    bodies += [f"{fill} call f{depth}; exit" for depth in range(14)]
    source = "".join(function.format(n, body.replace(";", "\\n")) for n, body in enumerate(bodies))
    source += (
        'SEC("xdp") __attribute__((naked)) int top(void) { asm volatile("call f14\\n exit"); }'
    )
    said = capped("check", compile_bpf(source), status=3).stderr
    assert "program top: in the analysis" in said and HALF in said


@needs_a_cap
def test_a_map_past_the_address_space(capped):
    said = capped("check", compile_bpf(declare("big", "ARRAY", 2**27) + PASS), status=3).stderr
    assert "map 'big'" in said and "1073741824 bytes" in said and "RLIMIT_AS" in said


def test_maps_that_fit_only_one_by_one(capped):
    """Each takes 1 GiB, and all of them 16 TiB."""
    outer = compile_bpf(large.declare_outer("outer", 2**14) + PASS)
    entries = [{"key": n, "value": f"m{n}", "max_entries": 20_000_000} for n in range(2**14)]
    said = capped("check", outer, maps={"outer": entries}, memory=None, status=3).stderr
    assert re.search(r"maps.json: cannot create map 'm\d+'.* of other maps, past the limit", said)


@pytest.mark.skipif(
    machine.build_options()["b_sanitize"] == "thread",
    reason="ThreadSanitizer leaves no room for terabytes of address space",
)
def test_entries_that_would_outgrow_the_memory(capped):
    """The values of a map that is not preallocated cost nothing until the file sets them."""
    source = declare(
        "sparse", "HASH", 2**20, value="struct { char a[4000000]; }", flags=NO_PREALLOC
    )
    obj = compile_bpf(source + PASS)
    capped("check", obj, maps={"sparse": one(0, {})}, memory=None)
    entries = [{"key": n, "value": {}} for n in range(300_000)]
    said = capped("check", obj, maps={"sparse": entries}, memory=None, status=3).stderr
    assert "maps.json: map 'sparse': it needs" in said and "past the limit" in said


def test_too_many_maps(capped):
    outer = compile_bpf(large.declare_outer("outer", 2**17) + PASS)
    entries = [{"key": n, "value": f"m{n}", "max_entries": 1} for n in range(2**17)]
    said = capped("check", outer, maps={"outer": entries}, memory=None, status=2).stderr
    assert "maps.json: " in said and "limit of 131072 maps" in said


def test_too_many_lists(capped, tmp_path):
    (tmp_path / "lists").write_text("{" + '"a":[],' * 2**20 + '"a":[]}')
    said = capped("check", DROP, "--maps", "lists", status=2).stderr
    assert "lists: it is past the limit of 1048576 lists" in said


def test_a_setting_nests_no_deeper_than_a_file(capped):
    said = capped("check", compile_bpf("int n;" + PASS), "--set", "n=" + "[" * 65, status=2).stderr
    assert "global 'n'" in said and "limit of 64 levels" in said


def test_the_empty_slots_of_large_maps_are_not_visited(dumped):
    last = 2**26 - 1
    source = declare("jumps", "PROG_ARRAY", last + 1, value="__u32")
    source += declare("counts", "ARRAY", last + 1)
    source += 'SEC("xdp") int pass(struct xdp_md *c) { bpf_tail_call(c, &jumps, 0); return 2; }'
    maps = {"jumps": one(last, "pass"), "counts": one(last, 7)}
    dump = dumped(source, maps)
    assert {name: [entry["formatted"] for entry in dump[name]] for name in maps} == maps


def test_a_type_of_countless_parts_counts_as_untyped(dumped):
    source = "typedef char u0;"
    for depth in range(1, 6):
        source += f"typedef union {{ u{depth - 1} a, b, c, d, e, f, g, h, i, j; }} u{depth};"
    source += declare("m", "ARRAY", 1, value="struct { u5 many[4096]; }") + PASS
    (entry,) = dumped(source, {"m": one(0, [1] * 4096)})["m"]
    assert entry["formatted"]["value"] == [1] * 4096


def test_variables_share_the_layout_of_their_type(capped):
    members = ", ".join(f"m{n}" for n in range(5000))
    names = ", ".join(f"v{n}" for n in range(5000))
    obj = compile_bpf(f"struct wide {{ char {members}; }} {names};" + PASS)
    capped("check", obj, maps={".bss": [{"value": {"v4999": {"m4999": 1, "m0": 2}}}]})


def test_names_are_found_in_any_order(dumped):
    values = {f"var{n}": {"a": n, "b": [1, 2]} for n in reversed(range(100))}
    dump = dumped(large.variables(100), {".bss": [{"value": values}]})
    listed = dump[".bss"][0]["formatted"]["value"][".bss"]
    assert {name: value for each in listed for name, value in each.items()} == values


def test_a_full_lru_map_takes_a_file(tmp_path):
    def keys(first, count):
        path = tmp_path / "keys"
        path.write_text(json.dumps({"m": [{"key": first + n, "value": 1} for n in range(count)]}))
        return path

    with idle(compile_bpf(declare("m", "LRU_HASH", 8) + PASS), "--maps", keys(0, 8)) as forwarder:
        forwarder.ctl("map", "load", keys(100, 1))
        forwarder.ctl("map", "lookup", "m", 100)
        assert "the map is full" in forwarder.ctl("map", "load", keys(200, 9), status=2).stderr


@needs_a_cap
def test_a_state_is_restored_in_less_memory_than_its_size(tmp_path):
    # As text, a byte of a value takes at least seven.
    source = "struct blob { __u8 bytes[1 << 20]; };" + declare(
        "blobs", "ARRAY", 20, value="struct blob"
    )
    full = {"blobs": [{"key": key, "value": {"bytes": [1]}} for key in range(20)]}
    options = (compile_bpf(source + PASS), "--state", tmp_path / "state")
    with idle(*options, maps=full) as forwarder:
        forwarder.end()
    with idle(*options) as forwarder:
        status = Path(f"/proc/{forwarder.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024
        assert peak < 128 * MIB < (tmp_path / "state").stat().st_size
        assert '"bytes":[1,0,' in forwarder.ctl("map", "lookup", "blobs", 19).stdout
