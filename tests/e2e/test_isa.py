# SPDX-License-Identifier: BSD-3-Clause
"""The instruction set as compilers use it: progs/isa.c against models, and against the kernel."""

import errno
import functools
import struct

import pytest

from harness import bpf

MAX_TAIL_CALLS = 33
MAX_LOOPS = 1 << 23
MISSED = 70000
SPARSE = {3: 30, 70: 7, 900: 1}
OPERANDS = [
    (0, 0),
    (1, 2**64 - 1),
    (2**63, 2**31),
    (2**32 - 1, 2**32 + 5),
    (0x0123456789ABCDEF, 0xFEDCBA9876543216),
    (2**64 - 128, 2**64 - 128),
    (0x80008003, 47),
]
COMPILERS = [("clang-14", f"v{n}") for n in (1, 2, 3)] + [
    ("clang-19", f"v{n}") for n in (1, 2, 3, 4)
]


def unsigned(number, bits=64):
    return number % (1 << bits)


def signed(number, bits=64):
    return unsigned(number + (1 << bits - 1), bits) - (1 << bits - 1)


def mix(*numbers):
    return functools.reduce(lambda total, number: unsigned(total * 1000003 + number), numbers)


def swap(number, bits):
    return int.from_bytes(unsigned(number, bits).to_bytes(bits // 8, "little"), "big")


def arithmetic(a, b):
    x, y, count = unsigned(a, 32), unsigned(b, 32), b & 63
    wide = (a * b, a // (b | 1), a % (b | 2), (a << count) ^ (a >> count), signed(a) >> count)
    narrow = (unsigned(x * y - x // (y | 1), 32), unsigned(signed(x, 32) >> (y & 31), 32))
    extended = (signed(a, bits) for bits in (8, 16, 32))
    return mix(*wide, *narrow, *extended, *(swap(a, bits) for bits in (16, 32, 64)))


def comparisons(a, b):
    truths = [
        a < b,
        signed(a) < signed(b),
        unsigned(a, 32) <= unsigned(b, 32),
        signed(a, 32) >= signed(b, 32),
        signed(a, 16) > signed(b, 16),
        unsigned(a, 32) == unsigned(b, 32),
    ]
    return sum(truth << bit for bit, truth in enumerate(truths))


def atomics(a, b):
    return mix(a, a ^ b, a ^ b | 0x11, (a ^ b | 0x11) & ~b, a, (7 if a == b else a) + b)


def static_functions(a, b):
    def level(depth, above, b):
        """Returns the result, and what it leaves in `above`."""
        own = mix(above, b)
        result, own = (own + b + 1, own) if depth == 8 else level(depth + 1, own, b + 1)
        return unsigned(own + (result ^ b)), result ^ b

    return mix(*level(2, a, b))


def shared_functions(a, b):
    def tree(depth, above):
        if depth == 7:
            above[0] = mix(*above)
            return above[1]
        own = [above[1], unsigned(above[0] + 1)]
        total = sum(tree(depth + 1, pair) for pair in (own, above, own)) + 3 * 6 * (depth == 6)
        above[1] ^= own[0]
        return mix(total, own[1])

    pair = [a, b]
    return mix(tree(1, pair), *pair)


def loop_helper(a, b):
    inner = [turn for index in range(b & 7) for turn in range(min(index, 3))]
    return mix(b & 7, -errno.E2BIG, -errno.EINVAL, mix(a, *inner), len(inner))


def for_each(a, b):
    squares = {key: key * key for key in range(min(b & 15, 7) + 1)}
    total = sum((key + 1) * value for key, value in [*squares.items(), *SPARSE.items()])
    return mix(len(squares), len(SPARSE), a + total)


def iterators(a, b):
    start = (b & 7) - 5
    first = [-errno.EINVAL] if start > 1 else [0, *range(start, 1)]
    return mix(a, *first, 0, 2**31 - 3, 2**31 - 2, 0, -(2**31), 1 - 2**31, -errno.E2BIG)


def signed_division(a, b):
    def divide(x, y):
        quotient = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
        return quotient, x - quotient * y

    divisor = signed(b, 16) * 4 + 2
    return mix(
        divide(signed(a), divisor)[0], divide(signed(a), 1000)[1], *divide(signed(a, 32), divisor)
    )


# `dispatch` makes the first tail call.
MODELS = {
    "arithmetic": arithmetic,
    "comparisons": comparisons,
    "atomics": atomics,
    "nested_loops": lambda a, b: mix(a, *(b ^ j for i in range(20) for j in range(i))),
    "static_functions": static_functions,
    "global_functions": lambda a, b: mix(b + (b & 15) + 1, mix(a, b)),
    "shared_functions": shared_functions,
    "tail_call_limit": lambda a, b: MAX_TAIL_CALLS,
    "tail_call_in_function": lambda a, b: mix(a & 0xFFFF, MISSED, b),
    "tail_calls_nested": lambda a, b: MISSED + MAX_TAIL_CALLS - 1,
    "loop_helper": loop_helper,
    "for_each": for_each,
    "iterators": iterators,
    "constants": lambda a, b: unsigned(a * [2, 3, 5, 7][b & 3]),
    "may_goto": lambda a, b: mix(a, *range(b & 15, 0, -1)),
    "signed_division": signed_division,
}


def frame(program, a, b, result=0):
    return struct.pack("<4Q", program, a, b, result)


def result_of(data):
    return struct.unpack("<4Q", data)[3]


def entries(mapping):
    return [{"key": key, "value": value} for key, value in mapping]


def setup_for(clang, cpu):
    """Returns the object, its programs, a frame for each of them and each pair, and the maps."""
    lacking = {"may_goto": clang == "clang-14", "signed_division": cpu != "v4"}
    names = [name for name in MODELS if not lacking.get(name)]
    maps = {
        "programs": entries(enumerate(names)),
        "targets": entries(enumerate(["tail_call_limit", "answer", "answer_again"])),
        "squares": entries((key, key * key) for key in range(8)),
        "sparse": entries(SPARSE.items()),
    }
    frames = [frame(index, a, b) for index in range(len(names)) for a, b in OPERANDS]
    return bpf.compile_bpf("isa.c", clang=clang, cpu=cpu), names, frames, maps


def check_models(replay, engine, clang, cpu):
    obj, names, frames, maps = setup_for(clang, cpu)
    result = replay(obj, frames, "--prog", "dispatch", "--engine", engine, maps=maps)
    cases = [(name, a, b) for name in names for a, b in OPERANDS]
    found = dict(zip(cases, map(result_of, result.frames), strict=True))
    assert result.summary["faults"] == []
    assert found == {(name, a, b): MODELS[name](a, b) for name, a, b in cases}
    assert set(result.actions) == {"XDP_PASS"}


@pytest.mark.parametrize(("clang", "cpu"), COMPILERS)
def test_every_compiler_matches_the_models(replay, clang, cpu):
    check_models(replay, "auto", clang, cpu)


@pytest.mark.parametrize(("clang", "cpu"), [COMPILERS[0], COMPILERS[-1]])
def test_every_engine_matches_the_models(replay, engine, clang, cpu):
    check_models(replay, engine, clang, cpu)


@pytest.mark.kernel
@pytest.mark.parametrize(("clang", "cpu"), COMPILERS)
def test_programs_match_the_kernel(compare, clang, cpu):
    obj, _, frames, maps = setup_for(clang, cpu)
    report = compare(obj, frames, "--prog", "dispatch", "--engine", "rte", maps=maps).json
    assert (report["result"], report["verdicts"]["xdp_pass"]) == ("match", len(frames))


@pytest.fixture
def isa():
    return bpf.compile_bpf("isa.c", cpu="v4")


def test_a_large_call_tree_is_not_inlined(xdpburst, isa):
    (program,) = xdpburst("check", isa, "--prog", "shared_functions", "--json").json["programs"]
    assert program["proven"] + len(program["guards"]) < program["instructions"]


def test_may_goto_ends_an_endless_loop(replay, engine, isa):
    result = replay(isa, [frame(0, 5, 0)], "--prog", "may_goto_limit", "--engine", engine)
    assert result.frames == [frame(0, 5, 0, 5 + MAX_LOOPS)]


@pytest.mark.parametrize(("mode", "reason"), [(2, "bpf_get_current_task"), (3, "a number")])
def test_constants_decide_what_is_reachable(xdpburst, isa, mode, reason):
    result = xdpburst("check", isa, "--prog", "constants", "--set", f"mode={mode}", status=1)
    assert reason in result.stderr and "isa.c:" in result.stderr


def test_calls_nest_sixteen_deep(replay, engine):
    source = "static __noinline int f16(volatile int *above) { return *above; }\n"
    for depth in range(15, 1, -1):
        source += f"""static __noinline int f{depth}(volatile int *above) {{
            volatile int own = *above + 1;
            int below = f{depth + 1}(&own);
            return below + own; }}\n"""
    source += """SEC("xdp") int top(struct xdp_md *ctx) {
        volatile int own = ctx->ingress_ifindex;
        return f2(&own) == 15 + (2 + 15) * 7 ? XDP_PASS : XDP_DROP; }"""
    result = replay(bpf.compile_bpf(source), [bytes(60)], "--engine", engine)
    assert result.actions == ["XDP_PASS"]


THROWS = """
extern void bpf_throw(__u64 cookie) __ksym;

__noinline int on_throw(__u64 cookie) { return cookie + 1; }

__noinline int below(__u32 length) {
    if (length == 60)
        bpf_throw(XDP_DROP);
    return length == 61;
}

static __noinline int middle(struct xdp_md *ctx) {
    return below(ctx->data_end - ctx->data) ? XDP_TX : XDP_ABORTED;
}

SEC("xdp") int plain(struct xdp_md *ctx) { return middle(ctx); }

__attribute__((btf_decl_tag("exception_callback:on_throw")))
SEC("xdp") int caught(struct xdp_md *ctx) { return middle(ctx); }
"""


@pytest.mark.parametrize(("program", "thrown"), [("plain", "XDP_DROP"), ("caught", "XDP_PASS")])
def test_throw_ends_the_program(replay, engine, program, thrown):
    options = ("--prog", program, "--engine", engine)
    result = replay(bpf.compile_bpf(THROWS), [bytes(60), bytes(61), bytes(60)], *options)
    assert result.actions == [thrown, "XDP_TX", thrown]


@pytest.mark.kernel
def test_throw_matches_the_kernel(compare):
    report = compare(bpf.compile_bpf(THROWS), [bytes(60), bytes(61)], "--prog", "plain").json
    assert (report["result"], report["verdicts"]["xdp_drop"]) == ("match", 1)
