# SPDX-License-Identifier: BSD-3-Clause
"""A forwarder tunes its program by itself, under traffic, and loses nothing by it."""

import json
import time

import pytest

from harness import command
from harness.bpf import bpf_prog, compile_bpf
from harness.control import Client, entries, loaded
from harness.network import wait_until
from harness.paths import ROOT

# `turned` is written by the program too, so it changes the paths but is no table.
PROGRAM = """
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, __u64);
} counts SEC(".maps");
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} verdict SEC(".maps");
__u32 turned;

SEC("xdp") int judge(struct xdp_md *ctx)
{
    __u32 key = 0;
    __u32 *action = bpf_map_lookup_elem(&verdict, &key);

    if (ctx->rx_queue_index > 100)
        turned = 0;
    if (turned) {
        key = 1;
        asm volatile("" ::: "memory");
    }

    __u64 *count = bpf_map_lookup_elem(&counts, &key);
    if (!action || !count)
        return XDP_ABORTED;
    ++*count;
    return *action ? XDP_TX : XDP_DROP;
}
"""

# Half of the packets find their keys by themselves. The many tests weigh more than that one.
FILLING = """
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1000);
    __type(key, __u32);
    __type(value, __u32);
} sessions SEC(".maps");
__u32 packets;

SEC("xdp") int filling(struct xdp_md *ctx)
{
    __u32 key = packets++ % 20;

#pragma unroll
    for (int i = 0; i < 10; i++)
        if (*(volatile __u32 *)&ctx->rx_queue_index == 100 + i)
            return XDP_ABORTED;
    if (bpf_map_lookup_elem(&sessions, &key))
        return XDP_TX;
    if (key < 10)
        bpf_map_update_elem(&sessions, &key, &key, BPF_ANY);
    return XDP_DROP;
}
"""


@pytest.fixture(autouse=True)
def needs_llvm():
    if reason := command.why_no_engine("llvm"):
        pytest.skip(reason)


def state(client):
    return client.call("prog.list")["programs"][0]


def wait_for_tuning(client, past=-1):
    def is_tuned():
        program = state(client)
        return program.get("tuned") and program["replacements"] > past

    wait_until(is_tuned, "tuned code")
    return state(client)


def test_the_code_follows_the_traffic_and_the_tables(tmp_path):
    dump = tmp_path / "maps.json"
    arguments = compile_bpf(PROGRAM), "--engine", "auto", "--dump-maps", dump, "--json"
    with loaded(*arguments) as forwarder, Client(forwarder) as client:
        first = wait_for_tuning(client)
        assert first["specialised"] == [{"map": "verdict", "on": "values"}]
        assert "verdict" in forwarder.ctl("prog", "list").stdout.splitlines()[1]

        client.call("global.set", name="turned", value=1)
        shifted = wait_for_tuning(client, first["replacements"])

        # A table that is written all the time is left out, and causes no further compiling.
        def write_and_look():
            client.call("map.update", map="verdict", key=0, value=1)
            return state(client)

        wait_until(lambda: write_and_look()["replacements"] >= shifted["replacements"] + 2, "code")
        busy = write_and_look()
        assert (busy["tuned"], busy["specialised"]) == (True, [])
        for _ in range(200):
            time.sleep(0.005)
            assert write_and_look()["replacements"] == busy["replacements"]
        verdicts = forwarder.stop()["verdicts"]

    counts = entries(json.loads(dump.read_text())["counts"])
    assert min(counts.values()) > 0
    assert min(verdicts["xdp_drop"], verdicts["xdp_tx"]) > 0
    assert sum(counts.values()) == verdicts["xdp_drop"] + verdicts["xdp_tx"]


def test_the_code_follows_a_table_that_fills():
    """Both ways out of the lookup are hot throughout, and the other branches never change."""
    with loaded(compile_bpf(FILLING), "--engine", "llvm") as forwarder, Client(forwarder) as client:
        first = wait_for_tuning(client)
        for key in range(10, 19):
            client.call("map.update", map="sessions", key=key, value=1)
        wait_for_tuning(client, first["replacements"])
        forwarder.stop()


def test_check_tells_what_is_specialised():
    maps = ROOT / "bpf_progs" / "gateway.json"
    arguments = "--maps", maps, "--prog", "root", "--engine", "llvm", "--show-code"
    [program] = command.run("check", bpf_prog("gateway"), *arguments, "--json").json["programs"]
    found = {each["map"]: each["on"] for each in program["specialised"]}
    expected = {"chain": "programs", "settings": "values", "services": "keys"}
    assert expected.items() <= found.items()
    assert "sessions" not in found and "counters" not in found


PROBING = """
int bpf_strlen(const char *text) __ksym;
char word[8] = "four";

SEC("xdp") int probe(struct xdp_md *ctx)
{
    char copy[8] = "x";

    if (bpf_strlen(copy) != 1 || bpf_probe_read_kernel(copy, sizeof(copy), word) != 0)
        return XDP_ABORTED;
    if (copy[0] == 'f' && word[7] == 0 && bpf_strlen(word) == 4)
        return XDP_DROP;
    return copy[0] == 'x' ? XDP_ABORTED : XDP_TX;
}
"""


def test_tuned_code_probes_the_real_stack_and_tables():
    arguments = compile_bpf(PROBING), "--engine", "auto", "--json"
    with loaded(*arguments) as forwarder, Client(forwarder) as client:
        wait_for_tuning(client)
        assert client.call("stats")["counters"]["xdp_tx"] == 0
        client.call("global.set", name="word", value="fourth")
        client.wait_for(lambda stats: stats["counters"]["xdp_tx"] > 0, "the new word")
        assert forwarder.stop()["verdicts"]["xdp_aborted"] == 0
