# SPDX-License-Identifier: BSD-3-Clause
"""Timers on a capture's clock, and beside the kernel's."""

import contextlib
import ctypes
import errno
import random

import pytest

from harness import command, packets, pcap
from harness import timers as t
from harness.network import wait_until
from harness.timers import DAY, MILLISECOND, armed, order, timers_object

START = pcap.START_NS
EVERY_MAP = pytest.mark.parametrize(
    "macros", [*({"kind": kind} for kind in t.KINDS), {"INNER": 1}], ids=[*t.KINDS, "inner"]
)


def raw(entry):
    return bytes(int(byte, 16) for byte in entry["value"])


def run(replay, obj, script, *options):
    """The script has (nanoseconds from the start, orders). Returns the replay and its calls."""
    frames = [frame for _, orders in script for frame in orders]
    times = [START + time for time, orders in script for _ in orders]
    done = replay(obj, pcap.classic(frames, times, nano=True), "--prog", "obey", *options)
    calls = [t.call_in(raw(entry)) for entry in done.maps["calls"]]
    return done, [call._replace(time=call.time - START) for call in calls]


def tick(time):
    return time, [order(t.CANCEL, 999)]


def random_orders(seed, count):
    dice = random.Random(seed)
    arguments = {
        t.UPDATE: lambda: (t.NOTHING, dice.choice([0, 1, 1, 2, 4])),
        t.DELETE: tuple,
        t.INIT: lambda: (dice.choice([0, 1, 1, 7, 2, 8, 11, 17, 2**32 + 1]),),
        t.SET_CALLBACK: lambda: (dice.randrange(2),),
        t.START: lambda: (dice.randrange(40) * 1000, dice.choice([0, 0, 0, 2, 4, 2**32])),
        t.CANCEL: tuple,
    }
    operations = dice.choices(list(arguments), [2, 1, 5, 5, 8, 1], k=count)
    return [order(each, dice.randrange(12), *arguments[each]()) for each in operations]


@pytest.mark.kernel
@EVERY_MAP
def test_results_are_the_kernels(compare, macros):
    report = compare(timers_object(**macros), random_orders(1, 2000), "--prog", "obey").json
    assert report["result"] == "match"
    assert "timer callbacks" in [row["what"] for row in report["not_compared"]]


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["ARRAY", "HASH"])
def test_so_are_those_of_updates_under_a_lock(compare, kind):
    compare(timers_object(kind, LOCK=1), random_orders(1, 2000), "--prog", "obey")


def test_error_codes(replay, engine):
    steps = [
        (order(t.UPDATE, 0, t.NOTHING), 0),
        *((order(each), -errno.EINVAL) for each in (t.SET_CALLBACK, t.START, t.CANCEL)),
        (order(t.INIT, 0, 2), -errno.EINVAL),
        (order(t.INIT, 0, t.BOOTTIME), 0),
        (order(t.INIT, 0, t.MONOTONIC), -errno.EBUSY),
        (order(t.START, 0, DAY), -errno.EINVAL),
        (order(t.CANCEL), 0),
        (order(t.SET_CALLBACK), 0),
        (order(t.START, 0, DAY, 4), -errno.EINVAL),
        (order(t.START, 0, DAY, t.PINNED), 0),
        (order(t.CANCEL), 1),
        (order(t.START, 0, DAY), -errno.EINVAL),
    ]
    done, _ = run(replay, timers_object(), [(0, [frame for frame, _ in steps])], "--engine", engine)
    assert list(map(t.result_of, done.frames)) == [result for _, result in steps]


def callback_cases(kind):
    """Orders, and the keys and results of the calls that they lead to."""
    soon = MILLISECOND
    return [
        (armed(0, soon, t.DELETE_ITSELF), [(0, -errno.EINVAL if kind == "ARRAY" else 0)]),
        (armed(1, soon, t.REPEAT), [(1, 0)] * 3),
        (armed(2, soon, t.CANCEL_ITSELF), [(2, -errno.EDEADLK)]),
        (armed(4, DAY) + armed(3, soon, t.CANCEL_NEXT), [(3, 1)]),
        (armed(3, soon, t.CANCEL_NEXT), [(3, 0)]),
        (armed(5, soon, t.REPLACE_ITSELF), [(5, 0)]),
        (armed(6, soon, t.RENEW_ITSELF), [(6, 0)] * 2),
        (armed(7, -1) + armed(8, -1, flags=t.ABSOLUTE), []),
        (armed(9, 1, flags=t.ABSOLUTE, clock=t.REALTIME), [(9, 0)]),
    ]


@EVERY_MAP
def test_callbacks(replay, engine, macros):
    cases = callback_cases(macros.get("kind"))
    script = [(index * 10 * MILLISECOND, orders) for index, (orders, _) in enumerate(cases)]
    done, calls = run(replay, timers_object(**macros), [*script, tick(2 * DAY)], "--engine", engine)
    assert [(call.key, call.result) for call in calls] == [c for _, each in cases for c in each]
    assert done.summary["details"]["timer_callbacks"] == len(calls)


@contextlib.contextmanager
def in_kernel(obj):
    """Gives a function that runs one order in the kernel, whose timers follow the real clock."""

    class Options(ctypes.Structure):
        _fields_ = (
            ("size", ctypes.c_size_t),
            ("data_in", ctypes.c_char_p),
            ("data_out", ctypes.c_void_p),
            ("size_in", ctypes.c_uint32),
            ("size_out", ctypes.c_uint32),
        )

    libbpf = ctypes.CDLL("libbpf.so.1")
    libbpf.bpf_object__open.restype = ctypes.c_void_p
    libbpf.bpf_object__find_program_by_name.restype = ctypes.c_void_p
    loaded = ctypes.c_void_p(libbpf.bpf_object__open(bytes(obj)))
    assert libbpf.bpf_object__load(loaded) == 0
    program = ctypes.c_void_p(libbpf.bpf_object__find_program_by_name(loaded, b"obey"))

    def obey(frame):
        out = ctypes.create_string_buffer(len(frame))
        options = Options(ctypes.sizeof(Options), frame, ctypes.addressof(out), *[len(frame)] * 2)
        descriptor = libbpf.bpf_program__fd(program)
        assert libbpf.bpf_prog_test_run_opts(descriptor, ctypes.byref(options)) == 0
        return out.raw

    yield obey
    libbpf.bpf_object__close(loaded)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", t.KINDS)
def test_the_kernel_makes_the_same_calls(kind):
    with in_kernel(timers_object(kind)) as obey:

        def next_call():
            found = []
            wait_until(lambda: found.append(t.call_in(obey(order(t.NEXT_CALL)))) or found[-1], "it")
            return found[-1].key, found[-1].result

        for orders, expected in callback_cases(kind):
            assert [t.result_of(obey(frame)) for frame in orders] == [0] * len(orders)
            assert [next_call() for _ in expected] == expected


def expected_calls(script, results):
    """What the orders that succeeded must lead to, if callbacks do nothing."""
    callbacks, waiting, calls = {}, {}, []
    for (time, (frame,)), result in zip(script, results, strict=True):
        for key, expiry in sorted(waiting.items(), key=lambda item: item[1]):
            if expiry <= time:
                calls.append(t.Call(key, waiting.pop(key), callbacks[key], 0))
        operation, key, first, *_ = t.LAYOUT.unpack_from(frame)
        if operation == t.SET_CALLBACK and result == 0:
            callbacks[key] = first
        elif operation != t.INIT and result in (0, 1):
            waiting.pop(key, None)
            if operation == t.START:
                waiting[key] = time + first
    return calls


@pytest.mark.parametrize("burst", [1, 7, 64])
@pytest.mark.parametrize("kind", t.KINDS)
def test_each_expires_before_the_first_packet_at_or_after_its_time(replay, kind, burst):
    filled = [order(t.UPDATE, key, t.NOTHING) for key in range(12)]
    frames = filled + random_orders(2, 3000)
    script = [(index // 2 * 1000, [frame]) for index, frame in enumerate(frames)]
    done, calls = run(replay, timers_object(kind), script, "--burst", burst)
    assert len(calls) > 50
    assert calls == expected_calls(script, map(t.result_of, done.frames))


def test_many_expire_in_the_order_of_their_times(replay):
    dice = random.Random(3)
    delays = dict.fromkeys(range(900), DAY)
    orders = [frame for key in delays for frame in armed(key, dice.randrange(1, 10**6))]
    for key in dice.sample(list(delays), len(delays)):
        delays[key] = dice.randrange(1, 10**6) * 1000 + key
        orders.append(order(t.START, key, delays[key]))
    for key in dice.sample(list(delays), 300):
        del delays[key]
        orders.append(order(t.DELETE, key))
    _, calls = run(replay, timers_object(), [(0, orders), tick(DAY)])
    assert [(call.time, call.key) for call in calls] == sorted(
        (delay, key) for key, delay in delays.items()
    )


def test_an_evicted_entry_loses_its_timer(replay, engine):
    orders = [frame for key in range(100) for frame in armed(key, 1000)]
    obj = timers_object("LRU_HASH", ENTRIES=8)
    done, calls = run(replay, obj, [(0, orders), tick(DAY)], "--engine", engine)
    assert set(map(t.result_of, done.frames[:-1])) == {0}
    kept = [entry["formatted"]["key"] for entry in done.maps["table"]]
    assert len(kept) == 8 and [call.key for call in calls] == kept


@pytest.mark.kernel
@pytest.mark.reference_kernel("answer so many calls of bpf_timer_init() with ENOMEM")
def test_so_does_one_that_tuned_code_evicts(compare):
    """An element that kept its timer would refuse the next bpf_timer_init()."""
    if reason := command.why_no_engine("llvm"):
        pytest.skip(reason)
    orders = [frame for key in range(1000) for frame in armed(key, DAY)]
    obj = timers_object("LRU_HASH", ENTRIES=8)
    assert compare(obj, orders, "--prog", "obey", "--engine", "llvm", "--tuned", "on").json["tuned"]


def test_a_periodic_timer_cannot_hold_up_a_leap_of_years(replay):
    done, _ = run(replay, timers_object(), [(0, armed(0, 0, t.LINGER)), tick(3650 * DAY)])
    assert 2**20 < done.summary["details"]["timer_callbacks"] < 2**20 + 100


SESSIONS = """
struct session { __u64 count; struct bpf_timer timer; __u64 after[4]; };
struct { __uint(type, BPF_MAP_TYPE_%s); __uint(max_entries, 2); __type(key, __u32);
    __type(value, struct session); } table SEC(".maps"), second SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
volatile __u64 zero;
static int expire(void *map, __u32 *key, struct session *s) { %s; return 0; }
SEC("xdp") int arm(struct xdp_md *ctx)
{
    struct session *s = bpf_map_lookup_elem(&table, &(__u32){1});
    if (!s)
        return XDP_ABORTED;
    %s;
    return XDP_DROP;
}
"""
ARM = """bpf_timer_init(&s->timer, &table, 1); bpf_timer_set_callback(&s->timer, expire);
    bpf_timer_start(&s->timer, 0, 0)"""


@pytest.mark.parametrize(
    ("callback", "check"),
    [
        ("s->after[zero + 4] = 1", "map value write"),
        ("s->count = key[zero + 1]", "buffer read"),
        ("while (zero == 0) s->count++", "loop budget"),
        ("bpf_timer_cancel((void *)s + (zero & 8))", "bpf_timer_cancel"),
    ],
    ids=["value", "key", "loop", "timer"],
)
def test_a_callback_is_guarded(replay, compile_bpf, engine, callback, check):
    obj = compile_bpf(SESSIONS % ("ARRAY", callback, ARM))
    done = replay(obj, [bytes(60)] * 2, "--engine", engine)
    assert done.actions == ["XDP_DROP"] * 2
    assert [(fault["check"], fault["failures"]) for fault in done.summary["faults"]] == [(check, 1)]
    assert done.summary["details"]["timer_faults"] == 1


SPREAD = """
struct { __uint(type, BPF_MAP_TYPE_CPUMAP); __uint(max_entries, 1); __type(key, __u32);
    __type(value, __u32); } cpus SEC(".maps");
"""


@pytest.mark.parametrize("verdict", ["XDP_PASS", "bpf_redirect_map(&cpus, 0, 0)"])
def test_gro_merges_the_packets_between_callbacks(replay, compile_bpf, verdict):
    obj = compile_bpf(SPREAD + SESSIONS % ("ARRAY", "s->count++", f"{ARM}; return {verdict}"))
    frames = [packets.tcp(b"x" * 100, seq=100 * n) for n in range(5)]
    done = replay(obj, frames, "--gro", "on", maps={"cpus": [{"key": 0, "value": 64}]})
    assert done.out["pass"] == [packets.tcp(b"x" * 500, seq=0)]
    assert done.summary["details"]["timer_callbacks"] == 4


def test_an_array_s_key_outlasts_a_record(replay, compile_bpf, engine):
    callback = """void *record = bpf_ringbuf_reserve(&ring, 8, 0);
        if (record) bpf_ringbuf_discard(record, 0);
        s->count = *(volatile __u32 *)key + 10"""
    obj = compile_bpf(SESSIONS % ("ARRAY", callback, ARM))
    done = replay(obj, [bytes(60)] * 2, "--engine", engine)
    assert done.maps["table"][0]["formatted"]["value"]["count"] == 11


@pytest.mark.parametrize(
    ("kind", "callback", "program", "reason"),
    [
        ("ARRAY", "*key = 0", ARM, "read-only"),
        ("ARRAY", "s[1].count = 0", ARM, "outside a map value"),
        ("ARRAY", "bpf_get_current_task()", ARM, "not supported: helper bpf_get_current_task"),
        ("PERCPU_ARRAY", "", ARM, "percpu_array"),
        ("ARRAY", "", "bpf_timer_init(&s->timer, &second, 1)", "in another map"),
        ("ARRAY", "", "bpf_timer_cancel((void *)s->after)", "the one bpf_timer"),
        ("ARRAY", "", "bpf_timer_cancel(&(struct bpf_timer){})", "a stack pointer"),
    ],
    ids=range(7),
)
def test_what_is_wrong_is_refused(xdpburst, compile_bpf, kind, callback, program, reason):
    refusal = xdpburst("check", compile_bpf(SESSIONS % (kind, callback, program)), status=1)
    assert reason in refusal.stdout + refusal.stderr


def test_the_bytes_of_a_timer_mean_nothing_and_read_as_zero(replay, compile_bpf, engine):
    program = ARM + "; __builtin_memset(&s->timer, 0xff, sizeof(s->timer))"
    obj = compile_bpf(SESSIONS % ("HASH", "s->count++", program))
    maps = {"table": [{"key": 1, "value": ["0x00"] * 8 + ["0x55"] * 16 + ["0x00"] * 32}]}
    done = replay(obj, [bytes(60)] * 3, "--engine", engine, maps=maps)
    assert raw(done.maps["table"][0]) == b"\2" + bytes(55)
