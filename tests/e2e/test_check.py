# SPDX-License-Identifier: BSD-3-Clause
"""xdpburst check, and the options that open an object."""

import json

import pytest

TWO_PROGRAMS = """
SEC("xdp") int good(struct xdp_md *ctx) { return XDP_PASS; }
SEC("xdp") int bad(struct xdp_md *ctx) { ctx->rx_queue_index = 1; return XDP_PASS; }
"""

UNCHECKED_READ = """
SEC("xdp") int peek(struct xdp_md *ctx) { return ((__u8 *)(long)ctx->data)[100] & 3; }
"""


def test_lists_programs_maps_and_helpers(xdpburst, bpf_prog, engine):
    report = xdpburst("check", bpf_prog("blocklist"), "--json", "--engine", engine).json
    (program,) = report["programs"]
    assert (program["name"], program["engine"]) == ("blocklist", engine)
    assert any("map_lookup_elem" in helper["name"] for helper in program["helpers"])
    maps = {row["name"]: row for row in report["maps"]}
    assert maps["blocked_v6"] == {
        "name": "blocked_v6",
        "type": "hash",
        "key_size": 16,
        "value_size": 8,
        "max_entries": 65536,
        "flags": 0,
    }


def test_text_has_the_same_facts(xdpburst, bpf_prog):
    result = xdpburst("check", bpf_prog("blocklist"))
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["blocked_v4", "hash", "4", "8", "65536", "0"] in rows
    assert ["name:", "blocklist"] in rows
    assert "map_lookup_elem" in result.stdout
    assert result.stderr == ""


def test_guards_have_their_source_line(xdpburst, compile_bpf):
    obj = compile_bpf(UNCHECKED_READ)
    (guard,) = xdpburst("check", obj, "--json").json["programs"][0]["guards"]
    assert guard["file"].endswith("prog.c") and guard["line"] == 2
    assert guard["check"] in xdpburst("check", obj).stdout


def test_one_refused_program_refuses_the_object(xdpburst, compile_bpf):
    result = xdpburst("check", compile_bpf(TWO_PROGRAMS), "--json", status=1)
    programs = {program["name"]: program for program in result.json["programs"]}
    assert not result.json["accepted"]
    assert programs["good"]["loaded"] and not programs["bad"]["loaded"]
    assert programs["bad"]["error"] in result.stderr
    assert "bad" in result.stderr and "prog.c:3" in result.stderr


def test_prog_narrows_the_check(xdpburst, compile_bpf):
    obj = compile_bpf(TWO_PROGRAMS)
    assert len(xdpburst("check", obj, "--prog", "good", "--json").json["programs"]) == 1
    assert "ugly" in xdpburst("check", obj, "--prog", "ugly", status=2).stderr


def test_replay_needs_one_acceptable_program(xdpburst, compile_bpf):
    obj = compile_bpf(TWO_PROGRAMS)
    assert "--prog" in xdpburst("replay", obj, "-", status=2).stderr
    assert "prog.c:3" in xdpburst("replay", obj, "-", "--prog", "bad", status=1).stderr


def test_an_object_without_xdp_programs(xdpburst, compile_bpf):
    obj = compile_bpf('SEC("tc") int classify(void *skb) { return 0; }')
    assert "XDP" in xdpburst("check", obj, status=2).stderr


@pytest.mark.parametrize("content", [None, b"", b"int main(void);\n" * 10])
def test_a_bad_object_is_named(xdpburst, tmp_path, content):
    obj = tmp_path / "broken.o"
    if content is not None:
        obj.write_bytes(content)
    assert "broken.o" in xdpburst("check", obj, status=2).stderr


@pytest.mark.parametrize("content", ["{", json.dumps({"nowhere": []})])
def test_a_bad_map_file_is_named(xdpburst, bpf_prog, tmp_path, content):
    (tmp_path / "rules.json").write_text(content)
    result = xdpburst("check", bpf_prog("blocklist"), "--maps", tmp_path / "rules.json", status=2)
    assert "rules.json" in result.stderr


@pytest.mark.parametrize("assignment", ["nameless", "=1", "nameless=1"])
def test_a_bad_global_is_named(xdpburst, bpf_prog, assignment):
    result = xdpburst("check", bpf_prog("drop"), "--set", assignment, status=2)
    assert assignment.removesuffix("=1") in result.stderr


STAGES = """
const volatile __u32 stages[4] = {1, 2, 0, 0};
SEC("xdp") int staged(struct xdp_md *ctx) {
    struct bpf_sock_tuple query = {};
    __u8 sum = 0;
    #pragma nounroll
    for (int i = 0; i < 4; i++) {
        if (stages[i] == 9)
            bpf_sk_lookup_udp(ctx, &query, sizeof(query), 0, 0);
        sum = sum * 4 + stages[i];
    }
    bpf_xdp_store_bytes(ctx, 0, &sum, 1);
    return XDP_TX;
}
"""


@pytest.mark.parametrize("cpu", ["v1", "v3"])
def test_a_loop_over_settings_hides_what_none_asks_for(xdpburst, replay, compile_bpf, engine, cpu):
    obj = compile_bpf(STAGES, cpu=cpu)
    assert replay(obj, [bytes(60)], "--engine", engine).frames[0][0] == 0b01_10_00_00
    refusal = xdpburst("check", obj, "--set", "stages=[1,2,0,9]", status=1)
    assert "bpf_sk_lookup_udp" in refusal.stderr
