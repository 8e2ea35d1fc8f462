# SPDX-License-Identifier: BSD-3-Clause
"""The library's mirror of a namespace gives the kernel's answers, byte for byte.

ROUTE_SEEDS=FIRST:LAST tries other seeds.
"""

import collections
import contextlib
import ctypes
import functools
import ipaddress
import json
import os
import random
import struct
import subprocess
import time
from ctypes import byref, c_bool, c_char_p, c_size_t, c_void_p

import pytest

from harness import machine, routes
from harness.network import Namespace, wait_until
from harness.paths import BUILD
from harness.routes import QUERY_OFFSET, Shuffler, hop_of, question, result_of

pytestmark = [pytest.mark.root, pytest.mark.kernel, pytest.mark.netns]

SEEDS = range(*map(int, os.environ.get("ROUTE_SEEDS", "0:4").split(":")))
# Linux acts on a change of carrier up to a second late.
SETTLING_SECONDS = 2
# Enough for every hop of a route to be chosen under one of them.
HASH_SEEDS = 128
HASH_SEED = "ipv4/fib_multipath_hash_seed"


@functools.cache
def library(path, *returning_pointers):
    loaded = ctypes.CDLL(path)
    for name in returning_pointers:
        getattr(loaded, name).restype = c_void_p
    return loaded


def xdpb():
    makers = ("xdpb_mirror_create", "xdpb_mirror_network", "xdpb_network_open_memory")
    return library(BUILD / "lib" / "libxdpburst.so", *makers, "open_memstream")


def answer(network, frame):
    """What the program `ask` makes of the frame, and whether the hash had a say."""
    query, hashed = ctypes.create_string_buffer(frame[QUERY_OFFSET:], 64), c_bool()
    result = xdpb().xdpb_network_explain(network, query, result_of(frame), byref(hashed))
    return frame[: QUERY_OFFSET - 4] + struct.pack("=i", result) + query.raw, hashed.value


class Mirror:
    def __init__(self, namespace, buffer_bytes=0):
        with namespace.entered():
            made = xdpb().xdpb_mirror_create(struct.pack("QQQ", 24, 0, buffer_bytes))
        self.handle = c_void_p(made)
        self.network = c_void_p(xdpb().xdpb_mirror_network(self.handle))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        xdpb().xdpb_mirror_destroy(self.handle)

    def sync(self):
        assert xdpb().xdpb_mirror_sync(self.handle) == 0

    def serve(self):
        assert xdpb().xdpb_mirror_serve(self.handle, 0) == 0

    @property
    def reads(self):
        return xdpb().xdpb_mirror_reads(self.handle)

    def result(self, frame):
        return result_of(answer(self.network, frame)[0])

    def saved(self):
        text, size = c_char_p(), c_size_t()
        stream = c_void_p(xdpb().open_memstream(byref(text), byref(size)))
        assert xdpb().xdpb_network_save(self.network, stream) == 0
        xdpb().fclose(stream)
        saved = text.value
        xdpb().free(text)
        return saved


@contextlib.contextmanager
def copies(saved):
    """Gives a function from a multipath seed to the network of the file."""
    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def copy(seed):
            opts = struct.pack("QQ", 16, seed)
            made = xdpb().xdpb_network_open_memory(b"saved", saved, c_size_t(len(saved)), opts)
            assert made, saved.decode()
            cleanup.callback(xdpb().xdpb_network_put, c_void_p(made))
            return c_void_p(made)

        yield copy


class RunOpts(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("data_in", c_char_p),
        ("data_out", c_char_p),
        ("sizes", ctypes.c_uint32 * 2),
        ("rest", ctypes.c_uint64 * 5),
    )


@pytest.fixture(scope="module")
def kernel(compile_bpf):
    """kernel(namespace, frames) gives the kernel's answers."""
    if machine.is_sanitized() and "libasan" not in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("Python can load a sanitized library only with libasan in LD_PRELOAD")
    libbpf = library("libbpf.so.1", "bpf_object__open", "bpf_object__find_program_by_name")
    obj = c_void_p(libbpf.bpf_object__open(bytes(compile_bpf("routes.c"))))
    assert libbpf.bpf_object__load(obj) == 0
    fd = libbpf.bpf_program__fd(c_void_p(libbpf.bpf_object__find_program_by_name(obj, b"ask")))

    def run(frame):
        out = ctypes.create_string_buffer(len(frame))
        opts = RunOpts(ctypes.sizeof(RunOpts), frame, ctypes.cast(out, c_char_p), (len(frame),) * 2)
        assert libbpf.bpf_prog_test_run_opts(fd, byref(opts)) == 0
        return out.raw

    def ask(namespace, frames):
        with namespace.entered():
            return [run(frame) for frame in frames]

    yield ask
    libbpf.bpf_object__close(obj)


@pytest.fixture
def space(kernel):
    with contextlib.closing(Namespace()) as namespace:
        yield namespace


def is_left_to_the_stack(frame, ours, saved):
    """Only a route that the mirror has marked is an excuse for that."""
    if result_of(ours) != routes.NOT_FWDED or b"unsupported" not in saved:
        return False
    to = ipaddress.ip_address(routes.destination_of(frame))
    marked = (
        each for each in json.loads(saved)["routes"] if "unsupported" in each.get("flags", ())
    )
    return any(to in ipaddress.ip_network(each["to"]) for each in marked)


def other_choices(kernel, namespace, frame):
    """The kernel's answers under other secrets."""
    for seed in range(1, HASH_SEEDS):
        namespace.sysctl(HASH_SEED, seed)
        yield kernel(namespace, [frame])[0]


def first_difference(kernel, namespace, mirror, frames, view=bytes):
    """Among the answers of the kernel, of the mirror and of its saved copy, or views of those."""
    saved = mirror.saved()
    with copies(saved) as copy:
        for frame, theirs in zip(frames, kernel(namespace, frames), strict=True):
            ours, hashed = answer(mirror.network, frame)
            copied = answer(copy(0), frame)[0]
            agree = view(ours) == view(theirs) or is_left_to_the_stack(frame, ours, saved)
            # Each side must be able to choose as the other has.
            if hashed and not agree:
                others = (answer(copy(seed), frame)[0] for seed in range(1, HASH_SEEDS))
                agree = view(theirs) in map(view, others) and (
                    not os.path.exists(f"/proc/sys/net/{HASH_SEED}")
                    or view(ours) in map(view, other_choices(kernel, namespace, frame))
                )
            if copied != ours or not agree:
                sides = {"asked": frame, "kernel": theirs, "mirror": ours, "copy": copied}
                shown = [f"{name:6} {data[16:].hex(' ', -4)}" for name, data in sides.items()]
                return "\n".join([*shown, saved.decode()])
    return None


def check(kernel, shuffler, mirror, frames, view=bytes):
    deadline = time.monotonic() + SETTLING_SECONDS
    while True:
        is_last = time.monotonic() > deadline
        mirror.sync()
        difference = first_difference(kernel, shuffler.namespace, mirror, frames, view)
        if difference is None:
            return
        if is_last:
            pytest.fail("\n".join([*shuffler.log, difference, shuffler.tables()]), pytrace=False)
        time.sleep(0.1)


def check_afresh(kernel, shuffler, follower, frames):
    """No dump has the source or the MTU of an IPv6 route's later hops, so only the way counts."""
    saved = follower.saved()
    mixed = [f for f in frames if is_left_to_the_stack(f, answer(follower.network, f)[0], saved)]
    ways = [question(routes.destination_of(frame), ifindex=11) for frame in mixed]
    with Mirror(shuffler.namespace) as fresh:
        check(kernel, shuffler, fresh, [frame for frame in frames if frame not in mixed])
        check(kernel, shuffler, fresh, ways, lambda each: (result_of(each), hop_of(each)))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables_give_the_kernels_bytes_while_they_change(kernel, space, seed):
    shuffler = Shuffler(space, random.Random(seed))
    results = collections.Counter()
    steps = 40
    with Mirror(space) as follower:
        follower.sync()
        for step in range(steps):
            shuffler.change(8, with_rules=seed % 2 == 0, with_links=step >= steps / 4)
            frames = shuffler.questions(150)
            check(kernel, shuffler, follower, frames)
            results.update(map(follower.result, frames))
            if step % 4 == 0:
                check_afresh(kernel, shuffler, follower, frames)
        assert follower.reads < steps * 0.75, "it should follow the changes, not read the tables"
    assert {routes.SUCCESS, routes.NO_NEIGH, routes.FRAG_NEEDED, routes.NOT_FWDED} <= set(results)


def host_routes(verb, count, ipv6, start=0):
    for number in range(start, start + count):
        high, low = divmod(number, 256)
        to = f"2001:db8:e::{high:x}:{low:x}" if ipv6 else f"198.18.{high}.{low}"
        yield to, f"route {verb} {to} via {Shuffler.on_link(1, ipv6, 2)} dev p1"


def test_it_recovers_from_an_overrun(kernel, space):
    shuffler = Shuffler(space, random.Random(0))
    added = dict(host_routes("add", 2000, ipv6=False))
    with Mirror(space, buffer_bytes=64 << 10) as mirror:
        mirror.sync()
        space.ip(*added.values())
        reads = mirror.reads
        mirror.serve()
        assert mirror.reads == reads + 1
        frames = [question(to, ifindex=11) for to in added]
        assert first_difference(kernel, space, mirror, frames) is None
        shuffler.change(20)
        check(kernel, shuffler, mirror, shuffler.questions(300))


@pytest.mark.parametrize("ipv6", [False, True])
def test_a_read_amid_changes_misses_no_route(kernel, space, ipv6, tmp_path):
    Shuffler(space, random.Random(0))
    steady = dict(host_routes("add", 10000, ipv6, start=100))
    space.ip(*steady.values())
    turn = [line for verb in ("add", "del") for _, line in host_routes(verb, 100, ipv6)]
    (tmp_path / "churn").write_text("\n".join(turn * 500))
    with space.entered():
        churn = subprocess.Popen(["ip", "-batch", tmp_path / "churn"])
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(churn.wait)
        cleanup.callback(churn.kill)
        changing = [question(to, ifindex=11) for to, _ in host_routes("add", 100, ipv6)]
        wait_until(lambda: routes.NO_NEIGH in map(result_of, kernel(space, changing)), "changes")
        mirror = cleanup.enter_context(Mirror(space))
        mirror.sync()
        churn.kill()
        churn.wait()
        mirror.sync()
        frames = changing + [question(to, ifindex=11) for to in steady]
        assert [answer(mirror.network, frame)[0] for frame in frames] == kernel(space, frames)


@pytest.mark.parametrize(
    ("to", "added"),
    [
        ("2001:db8:f000::1", "route {} 2001:db8:f000::/48 from 2001:db8:9::/48 dev p2 metric 9999"),
        ("172.16.0.1", "rule {} priority 5 lookup main suppress_ifgroup 7"),
    ],
)
def test_what_it_cannot_express_is_left_to_the_stack(kernel, space, to, added):
    Shuffler(space, random.Random(0))
    space.ip("route add 2001:db8:f000::/48 dev p1", "route add 172.16.0.0/24 dev p1")
    frame = question(to, ifindex=11, flags=routes.SKIP_NEIGH)
    with Mirror(space) as mirror:
        mirror.sync()
        space.ip(added.format("add"))
        mirror.sync()
        assert mirror.result(frame) == routes.NOT_FWDED
        space.ip(added.format("del"))
        mirror.sync()
        assert [answer(mirror.network, frame)[0]] == kernel(space, [frame])
        assert mirror.result(frame) == routes.SUCCESS


@pytest.fixture
def followed(kernel, space):
    """followed(*commands) makes changes, and gives a mirror that has seen them and a new one."""
    shuffler = Shuffler(space, random.Random(0))
    with contextlib.ExitStack() as cleanup:
        follower = cleanup.enter_context(Mirror(space))
        follower.sync()

        def change(*commands):
            space.ip(*commands)
            mirrors = follower, cleanup.enter_context(Mirror(space))
            for mirror in mirrors:
                mirror.sync()
            return mirrors

        def agree(frames, *commands):
            """Gives the kernel's answers, which both mirrors must give too."""
            for mirror in change(*commands):
                check(kernel, shuffler, mirror, frames)
                assert b'"unsupported"]' not in mirror.saved()
            return kernel(space, frames)

        change.agree = agree
        yield change


def pull_cable(space, link):
    def is_down():
        with space.entered():
            return b"state UP" not in subprocess.check_output(["ip", "link", "show", f"p{link}"])

    space.ip(f"link set q{link} down")
    wait_until(is_down, "the carrier to go")


FAR = "2001:db8:f000::/48"
FIRST_HOP, SECOND_HOP = (f"{FAR} via 2001:db8:{link}::2 dev p{link}" for link in (1, 2))
BOTH_HOPS = f"{FAR} nexthop via 2001:db8:1::2 nexthop via 2001:db8:2::2"


@pytest.mark.parametrize(
    ("added", "is_listed"),
    [
        ([f"{SECOND_HOP} pref high"], True),
        ([f"{FAR} nhid 1", SECOND_HOP], True),
        ([f"{SECOND_HOP} src 2001:db8:3::1"], False),
        ([f"{SECOND_HOP} mtu lock 1300"], False),
        ([f"{FAR} pref low nexthop via 2001:db8:2::2 nexthop via 2001:db8:3::2"], True),
    ],
    ids=["preference", "between", "source", "mtu", "several"],
)
def test_ipv6_hops_that_differ_are_left_to_the_stack(space, followed, added, is_listed):
    frame = question("2001:db8:f000::1", 13, routes.SKIP_NEIGH)
    space.ip("nexthop add id 1 via 2001:db8:3::2 dev p3", f"route add {FIRST_HOP}")
    follower, fresh = followed(*(f"route append {each}" for each in added))
    assert follower.result(frame) == routes.NOT_FWDED
    assert fresh.result(frame) == (routes.NOT_FWDED if is_listed else routes.SUCCESS)

    reads = follower.reads
    followed(f"route append {FAR} via 2001:db8:4::2")
    assert follower.reads > reads and follower.result(frame) == routes.NOT_FWDED
    followed.agree([frame], "nexthop del id 1", f"route replace {BOTH_HOPS}")


def test_so_are_those_that_a_replacement_parts(space, followed):
    space.ip(f"route add {FIRST_HOP}", f"route append {FAR} dev p2")
    for mirror in followed(f"route replace {BOTH_HOPS}"):
        assert mirror.result(question("2001:db8:f000::1", 12)) == routes.NOT_FWDED


def test_ipv6_hops_may_come_one_by_one(followed):
    frames = [question(f"2001:db8:f000::{host}", 13, routes.SKIP_NEIGH) for host in range(40)]
    answers = followed.agree(
        frames, f"route add {FIRST_HOP}", f"route append {SECOND_HOP} mtu 1400"
    )
    assert {hop_of(each)[0] for each in answers} == {11, 12}


def test_an_ipv6_hop_stays_dead_until_its_link_has_a_carrier(space, followed):
    frames = [question(f"2001:db8:f000::{host}", 13, routes.SKIP_NEIGH) for host in range(40)]
    space.ip(f"route add {FIRST_HOP}", f"route append {SECOND_HOP}", "link set p2 down")
    answers = followed.agree(frames, "link set q2 down", "link set p2 up")
    assert {hop_of(each)[0] for each in answers} == {11}
    followed.agree(frames, "link set q2 up")


def test_a_new_ipv6_gateway_of_ipv4_misses_the_lack_of_a_carrier(space, followed):
    frames = [question("172.16.0.1", 12, routes.SKIP_NEIGH)]
    pull_cable(space, 1)
    added = "route add 172.16.0.0/24 via inet6 2001:db8:1::2 dev p1", "route add default dev p3"
    space.sysctl("ipv4/conf/p1/ignore_routes_with_linkdown", 1)
    followed.agree(frames, *added)
    assert hop_of(*followed.agree(frames, "link set p1 dynamic on"))[0] == 13


@pytest.mark.parametrize("ipv6", [False, True])
def test_a_borrowed_source_is_that_of_the_oldest_link(space, followed, ipv6):
    to, older, newer = (Shuffler.on_link(9, ipv6, host) for host in (4, 2, 3))
    space.ip(*(f"addr flush dev p{link}" for link in Shuffler.LINKS), f"route add {to} dev p1")
    for name, ifindex, address in (("old", 50, older), ("new", 5, newer)):
        space.ip(f"link add {name}0 index {ifindex} up type veth peer name {name}1")
        space.sysctl(f"ipv6/conf/{name}0/disable_ipv6", 0)
        space.ip(f"addr add {address} dev {name}0 {'nodad' * ipv6}")
    (borrowed,) = followed.agree([question(to, 12, routes.SKIP_NEIGH | routes.SRC)])
    assert ipaddress.ip_address(older).packed in borrowed


def test_a_source_that_rests_on_other_labels_is_left_to_the_stack(kernel, space, followed):
    frames = [
        question(f"2001:db8:{link}::2", 13, routes.SKIP_NEIGH | routes.SRC) for link in (1, 2)
    ]
    label = "addrlabel {} prefix 2001:db8:1::1/128 label 99"
    for mirror in followed("addr add 2001:db8:9::1/64 dev p1 nodad", label.format("add")):
        assert mirror.result(frames[0]) == routes.NOT_FWDED
        assert [answer(mirror.network, frames[1])[0]] == kernel(space, frames[1:])
    followed.agree(frames, label.format("del"))


def test_a_learnt_path_mtu_counts(space, followed):
    far = "10.9.0.2", "2001:db8:9::2"
    with contextlib.closing(Namespace()) as router, contextlib.closing(Namespace()) as beyond:
        space.connect("wan", router)
        router.connect("narrow", beyond, mtu=1300)
        space.add_addresses("wan", "10.8.0.1", "2001:db8:8::1")
        router.add_addresses("eth0", "10.8.0.2", "2001:db8:8::2")
        router.add_addresses("narrow", "10.9.0.1", "2001:db8:9::1")
        for family in ("ipv4", "ipv6"):
            router.sysctl(f"{family}/conf/all/forwarding", 1)
        space.ip(
            "route add 10.9.0.0/24 via 10.8.0.2", "route add 2001:db8:9::/64 via 2001:db8:8::2"
        )
        for address in far:
            route = functools.partial(subprocess.check_output, ["ip", "route", "get", address])
            with space.entered():
                wait_until(
                    lambda to=address, route=route: (
                        space.ping(to, "-Mdo", "-s1400", wait=0.1) or b"mtu 1300" in route()
                    ),
                    "the path MTU",
                )
        frames = [question(to, 11, length=1400) for to in (*far, "10.9.0.3", "2001:db8:9::3")]
        results = list(map(result_of, followed.agree(frames)))
        assert results == [routes.FRAG_NEEDED] * 2 + [routes.SUCCESS] * 2
        flush = "route del 10.9.0.0/24", "route add 10.9.0.0/24 via 10.8.0.2 mtu 1500"
        assert result_of(*followed.agree(frames[:1], *flush)) == routes.SUCCESS


def add_link_or_skip(space, kind, command):
    try:
        space.ip(command)
    except subprocess.CalledProcessError:
        pytest.skip(f"this kernel has no {kind} devices; devtools/guest --pytest has")


def test_a_vlan_device_is_a_link_with_a_tag(space, followed):
    add_link_or_skip(space, "VLAN", "link add link p1 name p1.7 index 30 up type vlan id 7")
    space.add_addresses("p1.7", "10.7.0.1", "2001:db8:7::1")
    hosts = "10.7.0.2", "2001:db8:7::2"
    frames = [question(to, 12, routes.SRC) for to in hosts] + [question("10.2.0.2", 30)]
    known = (f"neigh add {host} dev p1.7 lladdr 02:00:00:00:00:07" for host in hosts)
    assert [hop_of(each)[0] for each in followed.agree(frames, *known)] == [30, 30, 12]
    for mirror in followed():
        tagged = answer(mirror.network, question(hosts[0], 12, routes.VLAN))[0]
        assert hop_of(tagged)[0] == 11 and tagged[-16:-12] == bytes.fromhex("81000007")
    assert result_of(followed.agree(frames, "link set p1 down")[0]) == routes.NOT_FWDED


def test_a_vrf_is_left_to_the_stack_and_lends_no_address(kernel, space, followed):
    add_link_or_skip(space, "VRF", "link add blue index 30 up type vrf table 10")
    changes = "link set p1 master blue", "addr flush dev p4", "route add 172.16.0.0/24 dev p4"
    flags = routes.SKIP_NEIGH | routes.SRC
    outside = [question(to, 12, flags) for to in ("10.1.0.2", "10.3.0.2", "172.16.0.1")]
    inside = [
        question("10.3.0.2", 11, flags),
        question("10.1.0.2", 12, flags | routes.DIRECT | routes.TBID, table=10),
    ]
    for mirror in followed(*changes):
        assert [answer(mirror.network, frame)[0] for frame in outside] == kernel(space, outside)
        assert {mirror.result(frame) for frame in inside} == {routes.NOT_FWDED}
    followed.agree(outside + inside, "link set p1 nomaster", "link del blue")


@pytest.mark.reference_kernel("choose a hop of an IPv6 group that is on another link")
def test_an_ipv6_group_sends_by_the_link_that_is_asked_for(kernel, space):
    Shuffler(space, random.Random(0))
    space.ip(*(f"nexthop add id {link} via 2001:db8:{link}::2 dev p{link}" for link in (1, 2)))
    space.ip("nexthop add id 9 group 1/2", "route add 2001:db8:f000::/48 nhid 9")
    frames = [question("2001:db8:f000::1", ifindex, routes.OUTPUT) for ifindex in (11, 12, 13)]
    with Mirror(space) as mirror:
        mirror.sync()
        assert [answer(mirror.network, frame)[0] for frame in frames] == kernel(space, frames)


def test_two_daemons_may_hold_the_same_route(space):
    Shuffler(space, random.Random(0))
    route = "172.16.0.0/24 via 10.1.0.2 dev p1"
    with Mirror(space) as mirror:
        mirror.sync()
        space.ip(f"route add {route} proto dhcp", f"route append {route} proto bird")
        space.ip(f"route del {route} proto dhcp")
        mirror.sync()
        assert mirror.result(question("172.16.0.1", ifindex=11)) == routes.NO_NEIGH


def test_a_route_ends_when_it_expires(space):
    Shuffler(space, random.Random(0))
    space.sysctl("ipv6/route/gc_interval", 3600)
    frame = question("2001:db8:f000::1", ifindex=11)
    with Mirror(space) as mirror:
        space.ip("route add 2001:db8:f000::/48 dev p1 expires 1", "route add ::/0 dev p2")
        mirror.sync()
        wait_until(
            lambda: mirror.serve() or hop_of(answer(mirror.network, frame)[0])[0] == 12, "it"
        )


def test_ports_rename_their_links_and_bar_the_others(space):
    Shuffler(space, random.Random(0))
    with Mirror(space) as mirror:
        assert mirror.result(question("10.1.0.2", ifindex=12)) == routes.NOT_FWDED
        mirror.sync()
        for port, link in ((12, 11), (7, 13)):
            assert xdpb().xdpb_mirror_set_port(mirror.handle, port, link) == 0
        assert xdpb().xdpb_mirror_set_port(mirror.handle, 8, 13) == -17
        frames = [question(f"10.{link}.0.2", 7, routes.SKIP_NEIGH) for link in Shuffler.LINKS]
        answers = [answer(mirror.network, frame)[0] for frame in frames]
        ways = [hop_of(each)[0] if result_of(each) == routes.SUCCESS else None for each in answers]
        assert ways == [12, None, 7, None]
