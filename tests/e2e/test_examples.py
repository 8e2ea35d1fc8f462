# SPDX-License-Identifier: BSD-3-Clause
"""Each program of bpf_progs/ does its job with its map file, as it does in the kernel."""

import json
import os
import struct
from collections import Counter
from ipaddress import ip_address

import pytest

from harness import packets, pcap, traffic
from harness.packets import tcp, udp
from harness.paths import ROOT

EXAMPLES = ROOT / "bpf_progs"
DROP, PASS, TX = "XDP_DROP", "XDP_PASS", "XDP_TX"
VIP4, VIP6 = "203.0.113.1", "2001:db8::1"
FRAGMENT, DESTINATION_OPTIONS = 44, 60
MALFORMED = tcp()[:20]


def map_file(name):
    path = EXAMPLES / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None


@pytest.fixture
def example(replay, bpf_prog):
    def run(name, frames, *options, **maps):
        return replay(bpf_prog(name), frames, *options, maps=(map_file(name) or {}) | maps)

    return run


def packets_by_cpu(entry):
    return [slot["value"]["packets"] for slot in entry["formatted"]["values"]]


@pytest.mark.kernel
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.c")))
def test_matches_the_kernel(compare, bpf_prog, name, engine):
    if name == "spreader" and os.cpu_count() < 2:
        pytest.skip("its map file names two CPUs")
    if name == "forwarder" and not os.path.exists("/dev/net/tun"):
        pytest.skip("its devices need /dev/net/tun")
    frames, options = traffic.mixed(), ("--engine", engine, "--tuned", "on")
    if name == "gateway":
        frames += [frame for case in SESSIONS for frame in conversation(*case)[0]]
        options += ("--prog", "root")
    result = compare(bpf_prog(name), frames, *options, maps=map_file(name))
    assert result.json["result"] == "match"


@pytest.mark.parametrize(("name", "action"), [("drop", DROP), ("pass", PASS)])
def test_fixed_verdicts(example, name, action):
    assert example(name, [udp(), MALFORMED]).actions == [action] * 2


@pytest.mark.kernel
@pytest.mark.netns
@pytest.mark.skipif(not os.path.exists("/dev/net/tun"), reason="its device needs /dev/net/tun")
def test_router_forwards_as_the_kernel_does(example, compare, bpf_prog, tmp_path, engine):
    forwards = ["up", "forward_ipv4", "forward_ipv6"]
    gateway = {"ifindex": 7, "via": "fe80::2"}
    network = {
        "format": "xdpburst network",
        "version": 1,
        "links": [
            {"ifindex": 1, "name": "lo", "mtu": 65536, "flags": forwards},
            {"ifindex": 7, "name": "wan", "mac": "02:00:00:00:00:07", "mtu": 1400, "flags": ["up"]},
        ],
        "routes": [{"to": prefix, "hops": [gateway]} for prefix in ("0.0.0.0/0", "::/0")],
        "neighbours": [
            {"address": "fe80::2", "ifindex": 7, "mac": "02:00:00:00:00:02", "state": "permanent"}
        ],
    }
    (tmp_path / "network.json").write_text(json.dumps(network))
    options = ("--engine", engine, "--network", tmp_path / "network.json")
    assert example("router", [udp(), udp(bytes(1400))], *options).actions == ["XDP_REDIRECT", PASS]
    assert compare(bpf_prog("router"), traffic.mixed(), *options).json["result"] == "match"


def test_macswap(example):
    swapped = udp(src_mac=packets.DST_MAC, dst_mac=packets.SRC_MAC)
    assert example("macswap", [udp()]).out["tx"] == [swapped]


def test_counter(example):
    frames = [udp(), tcp(b"data")]
    result = example("counter", frames)
    assert result.out["pass"] == frames
    on_cpu_0 = result.maps["totals"][0]["formatted"]["values"][0]["value"]
    assert on_cpu_0 == {"packets": 2, "bytes": sum(map(len, frames))}


def check_verdicts(example, name, cases, *options):
    result = example(name, [frame for frame, _ in cases], *options)
    assert result.actions == [action for _, action in cases]
    return result


def test_blocklist(example):
    cases = [
        (udp(src="192.0.2.66"), DROP),
        (tcp(src="192.0.2.66", vlans=(5, 6)), DROP),
        (udp(src="192.0.2.67", dst="192.0.2.66"), PASS),
        (udp(src="2001:db8:bad::1", dst=VIP6), DROP),
        (udp(src="2001:db8:bad::2", dst=VIP6), PASS),
        (packets.arp_request(src="192.0.2.66"), PASS),
        (MALFORMED, DROP),
    ]
    entries = check_verdicts(example, "blocklist", cases).maps["blocked_v4"]
    drops = {entry["formatted"]["key"]: entry["formatted"]["value"] for entry in entries}
    assert drops == {"192.0.2.66": 2, "198.51.100.7": 0}


def test_firewall_takes_the_longest_prefix(example):
    cases = [
        (udp(src="192.0.2.15"), DROP),
        (udp(src="192.0.2.16"), PASS),
        (udp(src="192.0.2.32"), DROP),
        (tcp(src="198.51.100.7", dport=1023), DROP),
        (tcp(src="198.51.100.7", dport=1024), PASS),
        (udp(src="198.51.100.7", dport=53), PASS),
        (udp(src="2001:db8:bad:1::9", dst=VIP6), DROP),
        (udp(src="2001:db8:bae::9", dst=VIP6), PASS),
    ]
    check_verdicts(example, "firewall", cases)


def test_closed_firewall(example):
    cases = [(udp(src="10.0.0.1"), DROP), (udp(src="192.0.2.16"), PASS)]
    check_verdicts(example, "firewall", cases, "--set", "default_action=DENY")


@pytest.mark.parametrize("name", ["blocklist", "firewall", "ratelimit"])
def test_more_tags_do_not_hide_a_packet_from_a_filter(example, name):
    frames = [udp(src="192.0.2.66", vlans=(0,) * count) for count in (3, 8)]
    assert example(name, frames).actions == [DROP] * 2


def fragments(source, port, options_after=False):
    """The first and a later fragment of a TCP segment."""
    segment = struct.pack("!HH", 1024, port) + bytes(20)
    if ip_address(source).version == 4:
        return [packets.ip(segment, packets.TCP, source, frag=frag) for frag in (0x2000, 3)]
    protocol = packets.TCP
    if options_after:
        protocol, segment = DESTINATION_OPTIONS, bytes([protocol]) + bytes(7) + segment
    headers = [struct.pack("!BBHI", protocol, 0xFF, offset, 7) for offset in (1, len(segment))]
    return [packets.ip(header + segment, FRAGMENT, source, VIP6) for header in headers]


def port_rules(action):
    value = {"action": action, "protocol": packets.TCP, "first_port": 22, "last_port": 22}
    return {
        "rules_v4": [{"key": "192.0.2.0/24", "value": value}],
        "rules_v6": [{"key": "2001:db8::/32", "value": value}],
    }


@pytest.mark.parametrize("source", [packets.SRC4, packets.SRC6])
def test_firewall_judges_a_datagram_by_its_first_fragment(example, source):
    frames = fragments(source, 22) + fragments(source, 80)
    assert example("firewall", frames, **port_rules("DENY")).actions == [DROP, PASS, PASS, PASS]
    closed = example("firewall", frames, "--set", "default_action=DENY", **port_rules("ALLOW"))
    assert closed.actions == [PASS, PASS, DROP, PASS]


def test_ipv6_headers_do_not_hide_the_ports_of_a_first_fragment(example):
    first, _ = fragments(packets.SRC6, 22, options_after=True)
    frames = [first, first[: 14 + 40 + 8 + 8], fragments(packets.SRC6, 80, options_after=True)[0]]
    assert example("firewall", frames, **port_rules("DENY")).actions == [DROP, DROP, PASS]


def test_ratelimit_gives_each_source_a_burst_and_then_its_rate(example):
    # Three sources, each with a packet every millisecond for 100 ms. Two share an IPv6 /64.
    sources = [udp(), udp(src="fd00::1", dst=VIP6), udp(src="fd00::2", dst=VIP6)]
    times = [time for time in pcap.default_times(101) for _ in sources]
    passed = Counter(example("ratelimit", pcap.classic(sources * 101, times)).out["pass"])
    assert passed[sources[0]] == passed[sources[1]] + passed[sources[2]] == 20 + 10


def unwrap(frame):
    """Checks the outer headers, and returns the backend and the inner packet."""
    assert frame[:12] == packets.mac(packets.SRC_MAC) + packets.mac(packets.DST_MAC)
    if frame[12:14] == b"\x08\x00":
        header, inner = frame[14:34], frame[34:]
        assert packets.checksum(header) == 0
        assert int.from_bytes(header[2:4], "big") == 20 + len(inner)
        protocol, source, backend = header[9], header[12:16], header[16:]
    else:
        header, inner = frame[14:54], frame[54:]
        assert int.from_bytes(header[4:6], "big") == len(inner)
        protocol, source, backend = header[6], header[8:24], header[24:]
    assert protocol == {4: 4, 6: 41}[inner[0] >> 4]
    assert str(ip_address(source)) in ("10.0.0.1", "fd00::1")
    return str(ip_address(backend)), inner


@pytest.mark.parametrize(
    ("client", "service", "pool"),
    [
        (packets.SRC4, VIP4, {"10.0.1.1", "10.0.1.2", "10.0.1.3", "fd00:1::4"}),
        ("fd00::77", VIP6, {"10.0.1.3", "fd00:1::4", "fd00:1::5"}),
    ],
)
def test_balancer_spreads_connections_and_keeps_them(example, client, service, pool):
    frames = [tcp(src=client, dst=service, sport=port) for port in range(2000, 2100)]
    first = example("balancer", frames)
    backends, inner = zip(*map(unwrap, first.out["tx"]), strict=True)
    assert list(inner) == [frame[14:] for frame in frames]
    assert set(backends) == pool

    services = [s | {"value": {"first": 0, "count": 1}} for s in map_file("balancer")["services"]]
    newcomer = tcp(src=client, dst=service, sport=9)
    second = example(
        "balancer", [*frames, newcomer], services=services, connections=first.maps["connections"]
    )
    assert [unwrap(frame)[0] for frame in second.out["tx"]] == [*backends, "10.0.1.1"]


def test_balancer_passes_other_traffic(example):
    cases = [
        (udp(dst=VIP4, dport=53), TX),
        (udp(dst=VIP4, dport=80), PASS),
        (tcp(dst=VIP4, vlans=(5,)), PASS),
        (tcp(dst=VIP4, frag=0x2000), PASS),
        (MALFORMED, DROP),
    ]
    check_verdicts(example, "balancer", cases)


CLIENT4, CLIENT6 = packets.SRC4, "fd00::77"
SESSIONS = [
    (tcp, CLIENT4, (VIP4, 80), ("10.0.1.1", 8080), "02:00:00:00:01:01"),
    (udp, CLIENT4, (VIP4, 53), ("10.0.1.2", 5353), "02:00:00:00:01:02"),
    (tcp, CLIENT6, (VIP6, 80), ("fd00:1::1", 8080), "02:00:00:00:01:01"),
    (udp, CLIENT6, (VIP6, 53), ("fd00:1::2", 5353), "02:00:00:00:01:02"),
]


def conversation(build, client, service, server, server_mac):
    """A request and its reply, as they reach the gateway and as they leave it."""

    def request(to, **lower):
        return build(b"ask", client, to[0], 2000, to[1], **lower)

    def reply(sender, **lower):
        return build(b"answer", sender[0], client, sender[1], 2000, **lower)

    sent = {"ttl": 63, "src_mac": packets.DST_MAC}
    return [request(service), reply(server)], [
        request(server, dst_mac=server_mac, **sent),
        reply(service, dst_mac=packets.SRC_MAC, **sent),
    ]


def gateway_counters(result):
    entries = result.maps["counters"]
    return {entry["formatted"]["key"]: sum(packets_by_cpu(entry)) for entry in entries}


@pytest.mark.parametrize("program", ["root", "gateway"])
def test_gateway_translates_both_directions(example, program):
    arriving, leaving = zip(*(conversation(*case) for case in SESSIONS), strict=True)
    result = example("gateway", [frame for pair in arriving for frame in pair], "--prog", program)
    assert result.out["tx"] == [frame for pair in leaving for frame in pair]
    halves = ["IPV4", "IPV6", "TCP", "UDP", "NEW_SESSION", "INBOUND", "OUTBOUND"]
    assert gateway_counters(result) == {"COUNT_RECEIVED": 8} | {f"COUNT_{n}": 4 for n in halves}
    sessions = [entry["formatted"]["value"] for entry in result.maps["sessions"]]
    assert [session["packets"] for session in sessions] == [[1, 1]] * 4
    assert sorted(session["bytes"] for session in sessions) == sorted(
        [len(frame) - 14 for frame in pair] for pair in arriving
    )


def test_gateway_leaves_udp_without_a_checksum(example):
    (request, _), (translated, _) = conversation(*SESSIONS[1])
    frames = [frame[:40] + bytes(2) + frame[42:] for frame in (request, translated)]
    assert example("gateway", frames[:1], "--prog", "root").out["tx"] == frames[1:]


def test_gateway_lets_replies_out_only_during_a_session(example):
    (_, reply), _ = conversation(*SESSIONS[0])
    ack, syn, reset = (
        tcp(dst=VIP4, sport=2000, flags=flags) for flags in (packets.ACK, packets.SYN, packets.RST)
    )
    frames = [reply, ack, syn, ack, reply, reset, reply]
    strict = [{"key": 0, "value": {"require_syn": True}}]
    result = example("gateway", frames, "--prog", "root", settings=strict)
    assert result.actions == [DROP, DROP, TX, TX, TX, TX, DROP]


def test_gateway_drops_or_passes_what_it_cannot_forward(example):
    cases = [
        (tcp(src="192.0.2.66", dst=VIP4), DROP),
        (tcp(src="2001:db8:bad::1", dst=VIP6), DROP),
        (tcp(src="::ffff:192.0.2.1", dst="::ffff:" + VIP4), DROP),
        (MALFORMED, DROP),
        (tcp(dst=VIP4, dport=22), PASS),
        (tcp(dst=VIP4, ttl=1), PASS),
        (tcp(dst=VIP4, frag=0x2000), PASS),
        (tcp(dst=VIP4, vlans=(5,)), PASS),
        (packets.ping(dst=VIP4), PASS),
        (udp(bytes(1280 - 28), dst=VIP4), TX),
        (udp(bytes(1281 - 28), dst=VIP4), PASS),
    ]
    counters = gateway_counters(check_verdicts(example, "gateway", cases, "--prog", "root"))
    assert [counters[f"COUNT_{name}"] for name in ("DENIED", "MALFORMED", "FOR_HOST")] == [2, 2, 6]
    assert example("gateway", [tcp(dst=VIP4)], "--prog", "root", next_hops=[]).actions == [DROP]
    assert example("gateway", [tcp(dst=VIP4)], "--prog", "root", chain=[]).actions == [PASS]


def test_forwarder_switches_floods_and_tags(example):
    second, third, unknown = (f"02:00:00:00:00:0{number}" for number in (2, 3, 9))
    out = example("forwarder", [udp(dst_mac=mac) for mac in (second, third, unknown)]).out
    assert out["dev-2"] == [udp(dst_mac=mac) for mac in (second, unknown)]
    assert out["dev-3"] == [udp(dst_mac=mac, vlans=(100,)) for mac in (third, unknown)]
    assert "dev-1" not in out


def test_spreader_keeps_both_directions_together(example):
    ports = range(2000, 2100)
    requests = [tcp(sport=port) for port in ports]
    replies = [tcp(src=packets.DST4, dst=packets.SRC4, sport=80, dport=port) for port in ports]
    shares = []
    for frames in (requests, replies):
        result = example("spreader", frames)
        assert sorted(result.out["pass"]) == sorted(frames)
        shares.append(packets_by_cpu(result.maps["arrivals"][0])[:2])
    assert shares[0] == shares[1]
    assert sum(shares[0]) == len(ports) and min(shares[0]) > 30


@pytest.mark.parametrize("source", [packets.SRC4, packets.SRC6])
def test_spreader_keeps_fragments_together(example, source):
    frames = [frame for port in range(20) for frame in fragments(source, port, options_after=True)]
    shares = packets_by_cpu(example("spreader", frames).maps["arrivals"][0])
    assert max(shares) == len(frames)
