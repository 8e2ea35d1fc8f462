# SPDX-License-Identifier: BSD-3-Clause
"""The library's mirror of a namespace gives the kernel's answers, byte for byte.

ROUTE_SEEDS=FIRST:LAST tries other seeds.
"""

import collections
import contextlib
import ctypes
import functools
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
    if machine.is_sanitized():
        pytest.skip("Python cannot load a sanitized library")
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


def first_difference(mirror, frames, expected):
    """Among the answers of the mirror and of its saved copy."""
    saved = mirror.saved()
    with copies(saved) as copy:
        for frame, theirs in zip(frames, expected, strict=True):
            ours, hashed = answer(mirror.network, frame)
            others = (answer(copy(seed), frame)[0] for seed in range(1, HASH_SEEDS * hashed))
            copied = answer(copy(0), frame)[0]
            if copied != ours or (ours != theirs and theirs not in others):
                sides = {"asked": frame, "kernel": theirs, "mirror": ours, "copy": copied}
                shown = [f"{name:6} {data[16:].hex(' ', -4)}" for name, data in sides.items()]
                return "\n".join([*shown, saved.decode()])
    return None


def check(kernel, shuffler, mirror, frames):
    """Returns the kernel's answers."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while True:
        is_last = time.monotonic() > deadline
        mirror.sync()
        expected = kernel(shuffler.namespace, frames)
        difference = first_difference(mirror, frames, expected)
        if difference is None:
            return expected
        if is_last:
            pytest.fail("\n".join([*shuffler.log, difference, shuffler.tables()]), pytrace=False)
        time.sleep(0.1)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables_give_the_kernels_bytes_while_they_change(kernel, space, seed):
    shuffler = Shuffler(space, random.Random(seed))
    results = collections.Counter()
    steps = 40
    with Mirror(space) as follower:
        for step in range(steps):
            shuffler.change(8, with_rules=seed % 2 == 0, with_links=step >= steps / 4)
            frames = shuffler.questions(150)
            results.update(map(result_of, check(kernel, shuffler, follower, frames)))
            if step % 4 == 0:
                with Mirror(space) as fresh:
                    check(kernel, shuffler, fresh, frames)
        assert follower.reads < steps / 2, "it should follow the changes, not read the tables"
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
        assert first_difference(mirror, frames, kernel(space, frames)) is None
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
