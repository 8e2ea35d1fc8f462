# SPDX-License-Identifier: BSD-3-Clause
"""The SYN cookie helpers and the example gate, on captures."""

import json
import random
import struct
from errno import EACCES, EINVAL

import pytest

from harness import packets, pcap
from harness.cookies import FAMILIES, ack, answer, syn
from harness.packets import ACK, RST, SYN, tcp
from harness.paths import ROOT

DROP, PASS, TX = "XDP_DROP", "XDP_PASS", "XDP_TX"
MINUTE = 60 * pcap.SECOND
START = pcap.START_NS // MINUTE * MINUTE
MSS_TABLES = {"ipv4": [536, 1300, 1440, 1460], "ipv6": [1220, 1420, 1440, 8940]}
SERVICES = json.loads((ROOT / "bpf_progs" / "syngate.json").read_text())
GATED = {"ipv4": (packets.SRC4, "203.0.113.1"), "ipv6": (packets.SRC6, "2001:db8:1::1")}
RESET_PORT, WRONG_ACK_PORT = 80, 22

each_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture
def program(compile_bpf):
    return compile_bpf("cookies.c")


def mss_option(mss):
    return struct.pack("!BBH", 2, 4, mss)


def odd_syns(family):
    rng = random.Random(1)
    pieces = [
        b"\0",
        b"\1",
        b"\1",
        b"\2",
        b"\4\2",
        b"\3\3\7",
        b"\5\1",
        b"\5\0",
        b"\2\3\5",
        b"\x08\x30",
    ]
    pieces += [b"\2\5\5\xb4\0", *map(mss_option, [0, 0, 1, 1430, 1440, 9000])]
    for _ in range(500):
        options = b"".join(rng.choices(pieces, k=12))[: 4 * rng.randrange(11)]
        yield syn(family, options, seq=rng.getrandbits(32))
    for words in range(16):
        for length in 0, 19, 20, 24, 60:
            yield syn(family, words=words, length=length)


@each_family
def test_the_mss_is_rounded_down_to_the_kernels_table(replay, program, engine, family):
    table = MSS_TABLES[family]
    offers = [0, 1, 65535, *(mss + step for mss in table for step in (-1, 0))]
    frames = [syn(family), *(syn(family, mss_option(offer)) for offer in offers)]
    results = [*map(answer, replay(program, frames, "--engine", engine).frames)]
    rounded = [max(mss for mss in table if mss <= max(offer, table[0])) for offer in [0, *offers]]
    assert [result >> 32 for result in results] == rounded
    assert [table[result & 3] for result in results] == rounded


@pytest.mark.kernel
@each_family
def test_options_errors_and_expiry_match_the_kernel(replay, compare, program, engine, family):
    syns = [syn(family, mss_option(mss), seq=2**32 - 1) for mss in MSS_TABLES[family]]
    frames, times, expected = [], [], []
    for born in START, START + 2 * MINUTE - 1000:
        results = [*map(answer, replay(program, pcap.classic(syns, [born] * 4)).frames)]
        end = (born // MINUTE + 2) * MINUTE
        for now in born - MINUTE, born, end - 1000, end, end + MINUTE:
            frames += [ack(family, result, seq=2**32 - 1) for result in results]
            frames += [ack(family, results[0], seq=0), ack(family, results[0] ^ 1, seq=2**32 - 1)]
            times += [now] * 6
            expected += [0 if born <= now < end else -EACCES] * 4 + [-EACCES] * 2
    frames += odd_syns(family)
    capture = pcap.classic(frames, times + [START] * (len(frames) - len(times)))

    answers = [*map(answer, replay(program, capture, "--engine", engine, "--burst", 7).frames)]
    assert answers[: len(expected)] == expected
    assert -EINVAL in answers and len({result >> 32 for result in answers if result > 0}) == 4
    report = compare(program, capture, "--engine", engine).json
    assert "SYN cookies" in [row["what"] for row in report["not_compared"]]


REFUSED = {
    "bpf_sk_lookup_tcp": "bpf_sk_lookup_tcp(ctx, (void *)bytes, 12, -1, 0) != 0",
    "bpf_skc_lookup_tcp": "bpf_skc_lookup_tcp(ctx, (void *)bytes, 12, -1, 0) != 0",
    "bpf_tcp_gen_syncookie": "bpf_tcp_gen_syncookie(ctx, bytes, 20, (void *)bytes, 20)",
    "bpf_tcp_check_syncookie": "bpf_tcp_check_syncookie(ctx, bytes, 20, (void *)bytes, 20)",
    "bpf_kptr_xchg": "bpf_kptr_xchg(bytes, 0) != 0",
    "bpf_probe_read": "bpf_probe_read(bytes, 4, ctx)",
    "bpf_probe_read_str": "bpf_probe_read_str(bytes, 4, ctx)",
    "bpf_probe_read_user": "bpf_probe_read_user(bytes, 4, ctx)",
    "bpf_xdp_ct_lookup": "bpf_xdp_ct_lookup(ctx)",
    "bpf_xdp_flow_lookup": "bpf_xdp_flow_lookup(ctx)",
    "bpf_obj_new_impl": "bpf_obj_new_impl(ctx)",
    "bpf_arena_alloc_pages": "bpf_arena_alloc_pages(ctx)",
    "sockmap": "bpf_map_lookup_elem(&sockets, bytes) != 0",
    "arena": "bpf_map_lookup_elem(&pages, bytes) != 0",
}


def test_what_needs_the_kernels_own_state_is_refused_by_name(xdpburst, compile_bpf):
    source = """
    char bytes[64];
    long bpf_xdp_ct_lookup(void *) __ksym, bpf_xdp_flow_lookup(void *) __ksym;
    long bpf_obj_new_impl(void *) __ksym, bpf_arena_alloc_pages(void *) __ksym;
    struct {
        __uint(type, BPF_MAP_TYPE_SOCKMAP); __uint(max_entries, 1);
        __type(key, int); __type(value, int);
    } sockets SEC(".maps");
    struct { __uint(type, 33); __uint(max_entries, 1); } pages SEC(".maps");
    """
    for number, call in enumerate(REFUSED.values()):
        source += f'SEC("xdp") int p{number}(void *ctx) {{ return {call}; }}\n'
    programs = xdpburst("check", compile_bpf(source), "--json", status=1).json["programs"]
    for name, row in zip(REFUSED, programs, strict=True):
        assert name in row["error"] and "not supported" in row["error"]


@pytest.fixture
def gate(replay, bpf_prog, engine):
    def run(frames, *options):
        return replay(bpf_prog("syngate"), frames, "--engine", engine, *options, maps=SERVICES)

    return run


def to_gate(family, port, flags, **fields):
    source, destination = GATED[family]
    return tcp(**{"src": source, "dst": destination, "dport": port, "flags": flags} | fields)


def from_gate(family, port, flags, seq, ack=0, options=b"", **link):
    client, server = GATED[family]
    words = 5 + len(options) // 4
    header = struct.pack("!HHIIBBH", port, 1024, seq, ack, words << 4, flags, 0)
    checksum = packets.l4_checksum(header + bytes(4) + options, packets.TCP, server, client)
    macs = {"src_mac": packets.DST_MAC, "dst_mac": packets.SRC_MAC}
    segment = header + struct.pack("!HH", checksum, 0) + options
    return packets.ip(segment, packets.TCP, server, client, **macs, **link)


def cookie_in(challenge):
    return struct.unpack("!I", challenge[-20:-16])[0]


@each_family
@pytest.mark.parametrize("link", [{}, {"vlans": (5, 6)}], ids=["plain", "tagged"])
def test_the_gate_admits_after_a_handshake_and_resets_it(gate, family, link):
    first = to_gate(family, RESET_PORT, SYN, seq=7, payload=b"early data", **link)
    [challenge] = gate([first]).out["tx"]
    cookie, mss = cookie_in(challenge), mss_option(MSS_TABLES[family][0])
    assert challenge == from_gate(family, RESET_PORT, SYN | ACK, cookie, 8, mss, **link)

    wrong, right = (to_gate(family, RESET_PORT, ACK, seq=8, ack=cookie + n, **link) for n in (9, 1))
    result = gate([wrong, first, right, first])
    assert result.actions == [PASS, TX, TX, PASS]
    assert result.frames[2:] == [from_gate(family, RESET_PORT, RST, cookie + 1, **link), first]


def admission(gate, family):
    """The capture of a client that answers a wrong ACK, and comes back later."""
    first = to_gate(family, WRONG_ACK_PORT, SYN, seq=7)
    [challenge] = gate(pcap.classic([first], [START])).out["tx"]
    cookie, mss = cookie_in(challenge), mss_option(MSS_TABLES[family][0])
    assert challenge == from_gate(family, WRONG_ACK_PORT, SYN | ACK, cookie, cookie, mss)
    wrong, right = (to_gate(family, WRONG_ACK_PORT, RST, seq=cookie + n) for n in (8, 0))
    stranger = to_gate(family, WRONG_ACK_PORT, SYN, src=GATED[family][0] + "1")
    frames = [wrong, first, right, first, stranger, first, first]
    return pcap.classic(frames, [START] * 5 + [START + 10 * MINUTE - 1000, START + 10 * MINUTE])


@each_family
def test_the_gate_admits_one_source_for_a_time(gate, family):
    assert gate(admission(gate, family)).actions == [PASS, TX, DROP, PASS, TX, PASS, TX]


@pytest.mark.kernel
@each_family
def test_the_gate_admits_in_the_kernel_too(gate, compare, bpf_prog, engine, family):
    capture = admission(gate, family)
    report = compare(bpf_prog("syngate"), capture, "--engine", engine, maps=SERVICES).json
    assert report["result"] == "match"


def test_the_gate_lets_no_odd_syn_through(gate):
    plain = to_gate("ipv4", RESET_PORT, SYN)
    header = to_gate("ipv6", RESET_PORT, SYN)[-20:]
    cases = [
        (to_gate("ipv4", 81, SYN), PASS),
        (to_gate("ipv4", RESET_PORT, SYN, dst="203.0.113.2"), PASS),
        (packets.udp(dst="203.0.113.1", dport=RESET_PORT), PASS),
        (packets.arp_request(), PASS),
        (to_gate("ipv4", RESET_PORT, SYN | packets.FIN), TX),
        (packets.ip(bytes([packets.TCP]) + bytes(7) + header, 60, *GATED["ipv6"]), TX),
        (to_gate("ipv4", RESET_PORT, SYN | RST), DROP),
        (to_gate("ipv4", RESET_PORT, SYN, frag=0x2000), DROP),
        (to_gate("ipv4", RESET_PORT, SYN, vlans=(0, 0, 0)), DROP),
        (to_gate("ipv4", RESET_PORT, SYN, dst_mac="ff:ff:ff:ff:ff:ff"), DROP),
        (to_gate("ipv6", RESET_PORT, SYN, src="::ffff:192.0.2.1"), DROP),
        (plain[:-12], DROP),
        (plain[:-8] + b"\x40" + plain[-7:], DROP),
        (plain[:-8] + b"\x60" + plain[-7:], DROP),
    ]
    assert gate([frame for frame, _ in cases]).actions == [action for _, action in cases]
