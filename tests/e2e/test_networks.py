# SPDX-License-Identifier: BSD-3-Clause
"""--network and network files, in replay, compare and bench."""

import json
import random

import pytest

from harness import pcap, routes
from harness.routes import Shuffler, hop_of, question, result_of

GATEWAYS = [{"via": "192.0.2.2", "ifindex": 7}, {"via": "192.0.2.3", "ifindex": 7}]
NETWORK = {
    "format": "xdpburst network",
    "version": 1,
    "links": [
        {"ifindex": 1, "name": "lo", "mtu": 65536, "flags": ["up", "forward_ipv4"]},
        {"ifindex": 7, "name": "wan", "mac": "02:00:00:00:00:07", "mtu": 1500, "flags": ["up"]},
    ],
    "routes": [
        {"to": "192.0.2.0/24", "scope": "link", "hops": [{"ifindex": 7}]},
        {"to": "0.0.0.0/0", "hops": GATEWAYS[:1]},
        {"to": "198.51.100.0/24", "type": "blackhole"},
        {"to": "203.0.113.0/24", "hops": GATEWAYS},
    ],
    "neighbours": [
        {"address": "192.0.2.2", "ifindex": 7, "mac": "02:00:00:00:00:02", "state": "permanent"}
    ],
}
QUESTIONS = [question("10.0.0.1"), question("198.51.100.1"), question("192.0.2.9")]
ASK = ("--prog", "ask")


@pytest.fixture(scope="module")
def obj(compile_bpf):
    return compile_bpf("routes.c")


@pytest.fixture
def network(tmp_path):
    """network(links=[...]) writes NETWORK with those members replaced, and gives the option."""

    def write(**members):
        (tmp_path / "network.json").write_text(json.dumps(NETWORK | members, indent=0))
        return "--network", tmp_path / "network.json"

    return write


def test_replay_routes_by_a_file(replay, obj, network, engine):
    answers = replay(obj, QUESTIONS, *ASK, *network(), "--engine", engine).frames
    assert list(map(result_of, answers)) == [routes.SUCCESS, routes.BLACKHOLE, routes.NO_NEIGH]
    assert hop_of(answers[0]) == (7, "192.0.2.2", "02:00:00:00:00:02")


def test_replay_has_no_network_unless_it_is_given_one(replay, obj):
    result = replay(obj, QUESTIONS, *ASK)
    assert result.summary["verdicts"]["xdp_aborted"] == len(QUESTIONS)
    assert "--network linux" in result.stderr


def test_bench_routes_by_a_file(xdpburst, obj, network, tmp_path):
    (tmp_path / "in").write_bytes(pcap.classic(QUESTIONS))
    line = ("bench", obj, tmp_path / "in", *ASK, "--engine", "rte", "--packets", 30, "--json")
    assert xdpburst(*line, *network()).json["verdicts"]["xdp_tx"] == 30


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"format": "maps"}, "not a network file"),
        ({"version": 2, "tunnels": []}, "version 2; only version 1 is known"),
        ({"rotues": []}, "did you mean 'routes'"),
        ({"routes": {}}, "routes: expected a list"),
        ({"routes": [{}]}, "route: 'to' is missing"),
        ({"routes": [{"to": "10.0.0.0/33"}]}, "to: expected a length from 0 to 32"),
        ({"routes": [{"to": "10.0.0.1/8", "type": "throw"}]}, "has bits set past its length"),
        ({"routes": [{"to": "10.0.0.0/8"}]}, "needs a hop"),
        ({"routes": [{"to": "::/0", "src": "10.0.0.1"}]}, "of another family"),
        ({"routes": [{"to": "::/0", "type": "blackhoel"}]}, "did you mean 'blackhole'"),
        ({"routes": [{"to": "::/0", "nhid": 3}]}, "no nexthop object 3"),
        ({"routes": [{"to": "::/0", "hops": [{"ifindex": 9}]}]}, "no link has ifindex 9"),
        ({"links": [{"ifindex": 1, "mtu": -1}]}, "line 5: link: mtu: expected a number"),
        ({"links": [{"ifindex": 1, "mtu": 1500}] * 2}, "line 9: link: it is listed twice"),
    ],
)
def test_a_bad_file_is_refused_with_its_fault(xdpburst, obj, network, members, message):
    said = xdpburst("replay", obj, "-", *ASK, *network(**members), status=2).stderr
    assert "network.json: " in said
    assert message in said


def test_a_missing_file_is_refused_with_the_choices(xdpburst, obj):
    assert "takes 'linux'" in xdpburst("replay", obj, "-", *ASK, "--network", "x", status=2).stderr


@pytest.mark.root
@pytest.mark.kernel
@pytest.mark.netns
def test_compare_names_the_packets_that_meet_the_kernels_secret(compare, obj, network):
    spread = [question(f"203.0.113.{host}") for host in range(50)]
    report = compare(obj, QUESTIONS + spread, *ASK, *network()).json
    assert report["packets"]["compared"] == len(QUESTIONS)
    assert [row["why"][:10] for row in report["not_compared"]] == ["50 packets"]


@pytest.mark.root
@pytest.mark.kernel
@pytest.mark.netns
@pytest.mark.parametrize("seed", range(2))
def test_a_namespace_is_compared_live_recorded_and_saved(
    xdpburst, compare, obj, lab, tmp_path, seed
):
    shuffler = Shuffler(lab.switch, random.Random(seed))
    shuffler.change(150, with_links=False)
    # It would change by itself as it aged.
    shuffler.ip("neigh flush all")
    frames = shuffler.questions(1000)
    recording, saved = tmp_path / "results", tmp_path / "saved.json"
    options = (*ASK, "--engine", "rte")
    with lab.switch.entered():
        xdpburst("save-network", saved)
        live = compare(obj, frames, *options, "--record", recording).json
    assert live["packets"]["compared"] > len(frames) / 2
    for more in (("--against", recording), ("--network", saved)):
        assert compare(obj, frames, *options, *more).json["packets"] == live["packets"]
    compare(obj, frames, *options, "--against", recording, "--network", "none", status=1)
