# SPDX-License-Identifier: BSD-3-Clause
"""Sources of objects that are as large as one asks, for compile_bpf()."""

PASS = 'SEC("xdp") int pass(struct xdp_md *ctx) { return XDP_PASS; }\n'

# Pieces of a program. r6 is the context, r7 points to 256 bytes, and r8 is a sum.
LOAD = "r1 = *(u8 *)(r7 + 1)"
BRANCH = [LOAD, "if r1 > 100 goto +1", "r8 += 3"]
PIECES = {
    "straight": [LOAD, "r8 ^= r1", "r8 *= 3"],
    "branches": BRANCH,
    "loops": ["r2 = 0", *BRANCH, "r2 += 1", "if r2 < 10 goto -5"],
    "helpers": ["call 7", "r8 += r0"],
    "guards": ["r2 = *(u32 *)(r6 + 0)", LOAD, "r2 += r1", "r1 = *(u8 *)(r2 + 0)", "r8 += r1"],
}


def declare(name, kind, entries, key="__u32", value="__u64", flags=0):
    key = f"__type(key, {key});" if key else ""
    return f"""struct {{ __uint(type, BPF_MAP_TYPE_{kind}); __uint(max_entries, {entries}u);
        __uint(map_flags, {flags}); {key} __type(value, {value}); }} {name} SEC(".maps");\n"""


def declare_outer(name, entries):
    return f"""struct inner {{ __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1);
        __type(key, __u32); __type(value, __u64); }};
    struct {{ __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS); __uint(max_entries, {entries});
        __type(key, __u32); __array(values, struct inner); }} {name} SEC(".maps");\n"""


def instructions(count, shape="straight"):
    """A program of exactly `count` instructions, where a wide load counts as two."""
    piece = PIECES[shape]
    repeats, spare = divmod(count - 7, len(piece))
    start = ["r6 = r1", "r7 = data ll", "r8 = 0", *["r8 += 1"] * spare]
    lines = [*start, f".rept {repeats}", *piece, ".endr", "r0 = r8", "r0 &= 1", "exit"]
    body = "\\n".join(lines)
    return f"""unsigned char data[256];
    SEC("xdp") __attribute__((naked)) int long_one(void) {{ asm volatile("{body}"); }}"""


def maps(count):
    return "".join(declare(f"map{n}", "HASH", 4) for n in range(count)) + PASS


def programs(count):
    """The program `first` can call any of the others through the map `jumps`."""
    others = (
        f'SEC("xdp") int prog{n}(struct xdp_md *ctx) {{ return {n}; }}\n' for n in range(count)
    )
    first = 'SEC("xdp") int first(struct xdp_md *ctx) { bpf_tail_call(ctx, &jumps, 0); return 1; }'
    return declare("jumps", "PROG_ARRAY", count, value="__u32") + "".join(others) + first


def variables(count, own_sections=False):
    """Each has a type of its own."""
    place = 'SEC(".data.{}")' if own_sections else ""
    return PASS + "".join(
        f"struct type{n} {{ __u32 a; __u16 b[2]; }} var{n} {place.format(n)};\n"
        for n in range(count)
    )
