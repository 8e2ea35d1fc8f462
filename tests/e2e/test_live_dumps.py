# SPDX-License-Identifier: BSD-3-Clause
"""Dumps and saves of maps that a worker changes with every packet."""

import json

import pytest

from harness.control import Client, loaded

STEADY, ROUNDS = 20, 1500
SOURCE = """
#include "map.h"
struct key { __u32 length; __u32 index; };
MAP(flows, KIND, 512, struct key, __u64, FLAGS);

SEC("xdp") int churn(struct xdp_md *ctx)
{
    struct key key = {32, bpf_get_prandom_u32() % 100};
    __u64 value = 1;

    if (key.index < STEADY)
        bpf_map_update_elem(&flows, &key, &value, BPF_EXIST);
    else if (bpf_map_delete_elem(&flows, &key))
        bpf_map_update_elem(&flows, &key, &value, BPF_NOEXIST);
    return XDP_DROP;
}
"""


def steady_keys(entries):
    return [key for entry in entries if (key := int(entry["key"][4], 16)) < STEADY]


@pytest.mark.parametrize("kind", ["HASH", "LRU_HASH", "PERCPU_HASH", "LRU_PERCPU_HASH", "LPM_TRIE"])
def test_keys_that_stay_are_there_once(compile_bpf, tmp_path, kind):
    flags = "BPF_F_NO_PREALLOC" if kind == "LPM_TRIE" else "0"
    source = SOURCE.replace("KIND", kind).replace("FLAGS", flags).replace("STEADY", str(STEADY))
    with loaded(compile_bpf(source)) as forwarder, Client(forwarder) as client:
        for index in range(STEADY):
            client.call("map.update", map="flows", key={"length": 32, "index": index}, value=1)
        for _ in range(ROUNDS):
            entries = client.call("map.dump", map="flows")["maps"]["flows"]
            assert steady_keys(entries) == list(range(STEADY))
        assert len(entries) > STEADY, "the program never ran"
        forwarder.ctl("state", "save", tmp_path / "saved")
        saved = json.loads((tmp_path / "saved").read_text())
        assert steady_keys(saved["flows"]) == list(range(STEADY))
        forwarder.stop()
