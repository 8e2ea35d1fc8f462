# SPDX-License-Identifier: BSD-3-Clause
"""Unsafe programs, each with its near miss: <<unsafe|safe>>. progs/unsafe.h has their words.

The fault is on the line that ends in "// here", or else on the last one with a choice. A near miss
returns XDP_PASS, and writes nothing but zeroes to maps. A function is named CASE, or CASE_other.
"""

from dataclasses import dataclass


@dataclass
class Case:
    name: str
    is_refused: bool
    reason: str  # part of the refusal, or of the name of the check that fails
    body: str
    functions: str


CASES = []


def refused(name, reason, body, functions=""):
    CASES.append(Case(name, True, reason, body, functions))


def aborted(name, reason, body, functions=""):
    CASES.append(Case(name, False, reason, body, functions))


# The packet

aborted("packet_read_unchecked", "packet read", "READ(__u8, data, <<64|31>>);")
aborted(
    "packet_write_across_the_end",
    "packet write",
    """NEED(data + 64 <= MEMBER(data_end));
    AT(__u32, data, <<61|60>>) = 0x3f3e3d3c;""",
)
refused("packet_before_the_start", "out of bounds", "READ(__u8, data, <<-1|0>>);")
aborted(
    "packet_index_past_the_check",
    "packet read",
    """__u8 *p = HIDE(data + LATE(31));
    NEED(p + 33 <= MEMBER(data_end));
    READ(__u8, p, <<33|32>>);""",
)
aborted(
    "packet_index_below_the_start",
    "packet read",
    """__u8 *p = HIDE(data + (LATE(3) <<- 4|+ 4>>));
    NEED(p + 1 <= MEMBER(data_end));
    READ(__u8, p, 0); // here""",
)
aborted(
    "packet_index_that_wraps_around",
    "packet read",
    """__u8 *p = HIDE(data + HIDE(<<~(__u64)data|LATE(1)>>));
    if (p + 8 <= MEMBER(data_end))
        READ(__u8, p, 0); // here""",
)
aborted(
    "packet_check_the_wrong_way",
    "packet read",
    """if (data + 100 <<>|<=>> MEMBER(data_end))
        READ(__u8, data, 99); // here""",
)
aborted(
    "packet_check_on_one_path",
    "packet read",
    """if (<<LATE(1) == 0 &&|>> data + 100 > MEMBER(data_end))
        return XDP_PASS;
    READ(__u8, data, 99); // here""",
)
aborted(
    "packet_loop_one_too_far",
    "packet read",
    """NEED(data + 64 <= MEMBER(data_end));
    for (__u64 i = 0; i <<<=|<>> 64; i = HIDE(i + 1))
        READ(__u8, data, i); // here""",
)
refused("packet_end_as_pointer", "address is", "READ(__u8, <<MEMBER(data_end)|data>>, 0);")
refused(
    "packet_atomic",
    "atomic operation",
    "__sync_fetch_and_add(HIDE((__u32 *)<<data|global>>), 0);",
)
aborted(
    "metadata_unchecked",
    "metadata read",
    """__u8 *meta = MEMBER(data_meta);
    if (<<1|meta + 4 <= data>>)
        READ(__u32, meta, 0); // here""",
)

# The stack

refused(
    "stack_above_the_frame", "outside the stack", 'asm volatile("*(u64 *)(r10 <<+ 0|- 8>>) = r1");'
)
refused(
    "stack_below_the_frame",
    "outside the stack",
    'asm volatile("*(u8 *)(r10 - <<513|512>>) = %0" :: "r"(0));',
)
aborted(
    "stack_index",
    "stack write",
    """__u8 bytes[32] = {};
    AT(__u8, bytes, LATE(31) <<* 8|& 31>>) = 0;""",
)
aborted(
    "stack_of_the_caller_by_index",
    "stack write",
    """__u8 bytes[32] = {};
    CASE(bytes, LATE(31));""",
    """static __noinline void CASE(__u8 *bytes, __u64 index) {
        AT(__u8, bytes, index <<* 8|& 31>>) = 0; }""",
)
refused(
    "stack_of_a_finished_call",
    "no longer valid",
    """__u64 *p;
    CASE(&p);
    READ(__u64, p, 0); // here""",
    """static __noinline void CASE(__u64 **out) {
        __u64 own = 0;
        *HIDE(out) = HIDE(<<&own|(__u64 *)global>>); }""",
)

# Map values

refused(
    "value_past_the_end", "outside a map value", "AT(__u8, VALUE(smalls, 1), <<16|15>>) = <<1|0>>;"
)
refused("value_across_the_end", "outside a map value", "READ(__u64, VALUE(smalls, 1), <<9|8>>);")
refused("value_before_the_start", "outside a map value", "READ(__u8, VALUE(smalls, 1), <<-1|0>>);")
aborted(
    "value_index", "map value write", "AT(__u8, VALUE(smalls, 1), LATE(16) & <<31|15>>) = <<1|0>>;"
)
aborted(
    "value_index_with_a_signed_check",
    "map value write",
    """__u8 *value = VALUE(smalls, 1);
    <<__s64|__u64>> index = HIDE(LATE(1) - 2);
    if (index < 16)
        AT(__u8, value, index) = 1; // here""",
)
aborted(
    "value_index_checked_in_32_bits",
    "map value write",
    """__u8 *value = VALUE(smalls, 1);
    __u64 index = HIDE(LATE(1) << 32 | LATE(2));
    if (HIDE((<<__u32|__u64>>)index) < 16)
        AT(__u8, value, index) = 1; // here""",
)
aborted(
    "value_of_the_smaller_map",
    "map value write",
    """__u32 zero = 0;
    __u8 *value = bpf_map_lookup_elem(EITHER(LATE(1), &smalls, &larges), &zero);
    NEED(value);
    AT(__u8, value, <<16|15>>) = <<1|0>>;""",
)
aborted(
    "value_or_packet",
    "memory write",
    """__u8 *p = EITHER(LATE(1), VALUE(smalls, 1), data);
    AT(__u8, p, <<16|15>>) = <<1|0>>;""",
)
aborted("global_index", "map value write", "AT(__u8, global, LATE(16) & <<31|15>>) = <<1|0>>;")
refused("constant_written", "read-only", "AT(__u8, <<constants|global>>, 0) = 0;")
aborted(
    "constant_written_on_one_path",
    "map value write",
    "AT(__u8, EITHER(LATE(1), <<constants|data>>, global), 0) = <<1|data[0]>>;",
)
refused(
    "atomic_misaligned",
    "misaligned",
    "__sync_fetch_and_add((__u64 *)HIDE((char *)VALUE(smalls, 1) + <<4|8>>), 0);",
)
aborted(
    "atomic_misaligned_by_index",
    "map value write",
    "__sync_fetch_and_add((__u64 *)HIDE((char *)VALUE(larges, 1) + (LATE(12) & <<15|8>>)), 0);",
)

aborted(
    "value_of_an_inner_map",
    "map value write",
    """__u32 zero = 0;
    __u8 *value = bpf_map_lookup_elem(EITHER(LATE(1), VALUE(outer, 0), &larges), &zero);
    NEED(value);
    AT(__u8, value, <<16|15>>) = <<1|0>>;""",
)
refused("inner_map_as_memory", "a map", "AT(__u64, VALUE(<<outer|inner>>, 0), 0) = 0;")

# NULL

aborted(
    "null_inner_map",
    "map argument",
    """__u32 index = LATE(1);
    void *map = bpf_map_lookup_elem(&outer, &index);
    if (<<1|map>>)
        bpf_map_lookup_elem(map, &index); // here""",
)
aborted(
    "null_unchecked",
    "map value read",
    """__u32 zero = 0;
    __u64 *value = bpf_map_lookup_elem(&empty, &zero);
    if (<<1|value>>)
        READ(__u64, value, 0); // here""",
)
refused(
    "null_for_certain",
    "NULL",
    """__u32 zero = 0;
    __u64 *value = bpf_map_lookup_elem(&empty, &zero);
    if (HIDE(value) <<==|!=>> 0)
        READ(__u64, value, 0); // here""",
)
aborted(
    "null_check_of_another_lookup",
    "map value read",
    """__u32 zero = 0;
    __u64 *first = bpf_map_lookup_elem(&empty, &zero);
    __u64 *second = bpf_map_lookup_elem(&larges, &zero);
    if (<<second|first && second>>)
        READ(__u64, first, 0); // here""",
)
aborted(
    "null_check_after_arithmetic",
    "map value read",
    """__u32 zero = 0;
    __u8 *value = bpf_map_lookup_elem(&empty, &zero);
    if (HIDE(value <<+ 4|>>) != 0)
        READ(__u8, value, 4); // here""",
)
aborted(
    "null_past_an_array",
    "map value write",
    """__u32 index = LATE(4);
    __u8 *value = bpf_map_lookup_elem(&smalls, &index);
    if (<<1|value>>)
        AT(__u8, value, 0) = 0; // here""",
)

# Forged, stale and overwritten pointers

refused("forged_constant", "a number", "READ(__u8, <<(__u8 *)0x400000|global>>, 0);")
refused("forged_from_the_packet", "a number", "READ(__u8, <<AT(__u8 *, data, 8)|data>>, 0);")
refused(
    "forged_by_masking", "a number", "READ(__u8, (__u8 *)(HIDE((__u64)global) <<& ~7ul|+ 0>>), 0);"
)
refused(
    "forged_by_truncation",
    "a number",
    "READ(__u8, (__u8 *)(__u64)HIDE((<<__u32|__u64>>)(__u64)data), 0);",
)
refused(
    "forged_through_the_packet",
    "a number",
    """__u8 *slot;
    AT(__u8 *, <<data|&slot>>, 0) = global;
    READ(__u8, AT(__u8 *, <<data|&slot>>, 0), 0);""",
)
aborted(
    "forged_on_one_path",
    "map value write",
    """<<__u64 same_bits = HIDE((__u64)global) ^ (LATE(1) - 1);|>>
    AT(__u8, EITHER(LATE(1), <<same_bits|global + 1>>, global), 0) = <<1|0>>;""",
)
aborted(
    "forged_by_the_distance_between_objects",
    "map value write",
    """__u8 *value = VALUE(smalls, 1);
    __u64 distance = HIDE((__u64)HIDE(global) - (__u64)value);
    AT(__u8, value, distance <<|& 15>>) = <<1|0>>;""",
)
refused(
    "stale_after_adjust_head",
    "no longer valid",
    """bpf_xdp_adjust_head(ctx, 0);
    <<|data = MEMBER(data); NEED(data + 1 <= MEMBER(data_end));>>
    READ(__u8, data, 0); // here""",
)
refused(
    "stale_in_a_spill_slot",
    "no longer valid",
    """__u8 *volatile slot = data;
    <<bpf_xdp_adjust_tail(ctx, 0)|bpf_xdp_get_buff_len(ctx)>>;
    READ(__u8, slot, 0); // here""",
)
refused(
    "stale_after_a_function",
    "no longer valid",
    """NEED(CASE(ctx) >= 0);
    READ(__u8, data, 0); // here""",
    """__noinline int CASE(struct xdp_md *ctx) {
        return <<bpf_xdp_adjust_tail(ctx, 0)|bpf_xdp_get_buff_len(ctx)>>; }""",
)
aborted(
    "stale_on_one_path",
    "packet read",
    """NEED(data + 64 <= MEMBER(data_end));
    if (LATE(1) != 0)
        <<bpf_xdp_adjust_tail(ctx, -32)|bpf_xdp_get_buff_len(ctx)>>;
    READ(__u8, data, 63); // here""",
)
aborted(
    "stale_end",
    "packet read",
    """__u8 *end = MEMBER(data_end);
    bpf_xdp_adjust_tail(ctx, -32);
    data = MEMBER(data);
    if (data + 64 <= <<end|MEMBER(data_end)>>)
        READ(__u8, data, 63); // here""",
)
aborted(
    "stale_record",
    "buffer write",
    """__u8 *record = bpf_ringbuf_reserve(&ring, 8, 0);
    NEED(record);
    <<bpf_ringbuf_discard(record, 0);|>>
    AT(__u64, record, 0) = 0; // here
    <<|bpf_ringbuf_discard(record, 0);>>""",
)
aborted(
    "stale_slice",
    "buffer read",
    """struct bpf_dynptr packet;
    bpf_dynptr_from_xdp(ctx, 0, &packet);
    __u8 *slice = bpf_dynptr_slice(&packet, 56, 0, 8);
    NEED(slice);
    <<bpf_xdp_adjust_tail(ctx, -32);|>>
    READ(__u64, slice, 0); // here""",
)
refused(
    "spill_partly_overwritten",
    "a number",
    """__u8 *slots[2] = {HIDE(global), HIDE(global)};
    AT(__u8, slots, <<7|8>>) = 0;
    READ(__u8, AT(__u8 *, slots, 0), 0); // here""",
)
refused(
    "spill_overwritten_by_a_helper",
    "a number",
    """__u8 *slots[2] = {HIDE(global), HIDE(global)};
    bpf_xdp_load_bytes(ctx, 0, (char *)slots + <<7|8>>, 4);
    READ(__u8, AT(__u8 *, slots, 0), 0); // here""",
)
refused(
    "spill_overwritten_atomically",
    "a number",
    """__u64 slots[2] = {(__u64)HIDE(global), 0};
    __sync_fetch_and_add(HIDE(&slots[<<0|1>>]), 4096);
    READ(__u8, AT(__u8 *, slots, 0), 0); // here""",
)
aborted(
    "spill_overwritten_by_index",
    "map value write",
    """__u8 *slots[3] = {HIDE(global), 0, 0};
    AT(__u8, slots, (LATE(3) & 7) + <<0|8>>) ^= 0x40;
    AT(__u8, AT(__u8 *, slots, 0), 0) = 0; // here""",
)
aborted(
    "spill_overwritten_from_far_away",
    "map value write",
    """__u8 *slots[2] = {HIDE(global), 0};
    __u8 *p = HIDE((__u8 *)slots + HIDE(1ul << <<40|4>>));
    AT(__u64, p, HIDE(<<-(1l << 40)|-8l>>)) = LATE(8);
    AT(__u8, AT(__u8 *, slots, 0), 0) = 0; // here""",
)
refused(
    "register_never_written",
    "before it is written",
    """bpf_get_prandom_u32();
    asm volatile("r0 = <<r5|5>>" ::: "r0");""",
)

# Helpers

refused(
    "key_too_short",
    "argument 2 of bpf_map_lookup_elem",
    "bpf_map_lookup_elem(&wide_keys, global + <<1|0>>);",
)
aborted(
    "key_past_the_packet",
    "packet read",
    "bpf_map_lookup_elem(&wide_keys, data + <<49|16>>);",
)
aborted(
    "key_too_short_for_one_map",
    "map value read",
    "bpf_map_lookup_elem(EITHER(LATE(1), &wide_keys, &empty), global + <<12|0>>);",
)
refused("key_is_a_number", "argument 2", "bpf_map_lookup_elem(&empty, <<(void *)LATE(8)|global>>);")
refused(
    "value_too_short",
    "argument 3 of bpf_map_update_elem",
    "bpf_map_update_elem(<<&larges|&smalls>>, global, global, 0);",
)
refused("map_is_no_map", "takes a map", "bpf_map_lookup_elem(<<global|&empty>>, global);")
refused("map_of_the_wrong_type", "cannot take", "bpf_tail_call(ctx, <<&smalls|&cases>>, 255);")
aborted(
    "map_forged_on_one_path",
    "map argument",
    "bpf_map_lookup_elem(EITHER(LATE(1), <<global|&smalls>>, &empty), global);",
)
refused(
    "size_too_large",
    "argument 3 of bpf_xdp_load_bytes",
    "bpf_xdp_load_bytes(ctx, 99, global, <<17|16>>);",
)
aborted(
    "size_from_the_packet",
    "map value write",
    "bpf_xdp_load_bytes(ctx, <<0|99>>, global, (LATE(16) & <<31|15>>) + 1);",
)
aborted(
    "size_negative",
    "stack write",
    """__u8 bytes[16] = {};
    bpf_xdp_load_bytes(ctx, 0, bytes, (LATE(1) & 7) <<- 2|+ 2>>);""",
)
refused(
    "helper_writes_a_constant",
    "read-only",
    "bpf_xdp_load_bytes(ctx, 99, <<(void *)constants|global>>, 4);",
)
refused(
    "string_is_not_constant",
    "constant string",
    "bpf_strncmp((char *)global, 4, (const char *)<<global|greeting>>);",
)
aborted(
    "string_without_an_end",
    "map value read",
    "bpf_strncmp((char *)global, 4, (const char *)<<constants|greeting>>);",
)
aborted(
    "record_overrun",
    "buffer write",
    """__u8 *record = bpf_ringbuf_reserve(&ring, 8, 0);
    NEED(record);
    AT(__u8, record, <<8|7>>) = 0;
    bpf_ringbuf_discard(record, 0);""",
)
aborted(
    "slice_overrun",
    "buffer read",
    """struct bpf_dynptr packet;
    bpf_dynptr_from_xdp(ctx, 0, &packet);
    __u8 *slice = bpf_dynptr_slice(&packet, 56, 0, 8);
    NEED(slice);
    READ(__u8, slice, <<8|7>>);""",
)
aborted(
    "record_never_released",
    "release of locks and records",
    """__u8 *record = bpf_ringbuf_reserve(&ring, 8, 0);
    NEED(record);
    <<|bpf_ringbuf_discard(record, 0);>> // at the exit""",
)
aborted(
    "record_released_twice",
    "bpf_ringbuf_discard",
    """__u8 *record = bpf_ringbuf_reserve(&ring, 8, 0);
    NEED(record);
    bpf_ringbuf_discard(record, 0);
    <<bpf_ringbuf_discard(record, 0);|>>""",
)
refused(
    "lock_at_the_wrong_place",
    "bpf_spin_lock",
    """struct locked *value = VALUE(locks, 0);
    bpf_spin_lock(<<(void *)value|&value->lock>>);
    bpf_spin_unlock(&value->lock);""",
)
aborted(
    "lock_taken_twice",
    "bpf_spin_lock",
    """struct locked *value = VALUE(locks, 0);
    bpf_spin_lock(&value->lock);
    <<bpf_spin_lock(&value->lock);|>>
    bpf_spin_unlock(&value->lock);""",
)
refused(
    "callback_is_no_function",
    "takes a function",
    "bpf_loop(1, <<global|CASE>>, 0, 0);",
    "static __attribute__((used)) long CASE(__u32 i, void *unused) { return 0; }",
)
refused(
    "callback_writes_a_key",
    "read-only",
    "bpf_for_each_map_elem(&smalls, CASE, 0, 0);",
    """static long CASE(void *map, __u32 *key, __u32 *value, void *unused) {
        AT(__u32, <<key|value>>, 0) = 0;
        return 0; }""",
)

# The context

refused("context_written", "read-only", "AT(__u32, <<ctx|global>>, 12) = 0;")
aborted(
    "context_written_on_one_path",
    "map value write",
    "AT(__u32, EITHER(LATE(1), <<ctx|global + 4>>, global), 0) = 0;",
)
refused("context_past_the_end", "no such member", "READ(__u32, ctx, <<24|16>>);")
refused("context_narrow_read", "no such member", "READ(<<__u16|__u32>>, ctx, 0);")
refused("context_egress_on_a_port", "devmap", "READ(__u32, ctx, <<20|12>>);")
refused("context_moved", "has been moved", "bpf_xdp_get_buff_len(HIDE((void *)ctx + <<4|0>>));")
refused("context_forged", "takes the context", "bpf_xdp_adjust_head(<<(void *)global|ctx>>, 0);")

# Calls and loops

refused(
    "recursion",
    "recursive",
    "NEED(CASE(LATE(3)));",
    """static __noinline int CASE_other(int n) { return HIDE(n); }
    static __noinline int CASE(int n) {
        return n == 0 ? CASE_other(1) : HIDE(<<CASE|CASE_other>>(n - 1)); }""",
)
refused(
    "recursion_through_a_callback",
    "recursive",
    "bpf_loop(2, CASE, 0, 0);",
    """static __attribute__((used)) long CASE_other(__u32 i, void *unused) { return 0; }
    static long CASE(__u32 i, void *unused) {
        bpf_loop(2, <<CASE|CASE_other>>, 0, 0);
        return 0; }""",
)
refused(
    "calls_too_deep",
    "nest more than 16",
    "NEED(CASE_<<16|7>>(LATE(1)));",
    "static __noinline int CASE_1(int n) { return HIDE(n); }\n"
    + "\n".join(
        f"static __noinline __attribute__((used)) int CASE_{i}(int n)"
        f" {{ return HIDE(CASE_{i - 1}(n)); }}{' // here' * (i == 2)}"
        for i in range(2, 17)
    ),
)
aborted(
    "endless_loop",
    "loop budget",
    "for (__u64 i = 0; i != 1000; i = HIDE(i + <<3|4>>)) {}",
)

# What a register was left with, which it holds only on the path that does not set it

aborted(
    "leftover_argument_of_a_shared_function",
    "buffer write",
    """SHARE_FUNCTIONS;
    __u64 slot = 0;
    struct bpf_dynptr view;
    bpf_dynptr_from_mem(global, sizeof(global), 0, &view);
    void *borrowed = bpf_dynptr_data(&view, 0, 8);
    NEED(borrowed);
    CASE(&slot);
    asm volatile("r1 = %0; call CASE; r2 = 0; if %1 != 0 goto +<<1|0>>; r1 = %2;"
                 "*(u64 *)(r1 + 0) = r2"
                 :: "r"(&slot), "r"(LATE(1)), "r"(borrowed)
                 : "r0", "r1", "r2", "r3", "r4", "r5", "memory");""",
    "__noinline int CASE(__u64 *slot) { PADDING; return HIDE(slot != 0); }",
)
aborted(
    "leftover_value_as_a_string",
    "map value read",
    """void *value = VALUE(smalls, 0);
    asm volatile("r3 = %0; call 7; if %1 != 0 goto +<<1|0>>; r3 = %2; r1 = %0; r2 = 4; call 182"
                 :: "r"(value), "r"(LATE(1)), "r"(greeting)
                 : "r0", "r1", "r2", "r3", "r4", "r5", "memory");""",
)
aborted(
    "forged_callback_that_moves_the_packet",
    "callback",
    """SHARE_FUNCTIONS;
    __u64 forged = <<HIDE(HIDE((__u64)CASE_mover ^ 1) ^ 1)|0>>;
    CASE(ctx, 1, 0);
    CASE(ctx, LATE(1), forged);""",
    """static __attribute__((used)) long CASE_mover(__u32 i, struct xdp_md **ctx) {
        bpf_xdp_adjust_tail(*ctx, -8);
        return 0; }
    static long CASE_first(__u32 i, void *unused) { return 0; }
    static long CASE_second(__u32 i, void *unused) { return 1; }
    __noinline int CASE(struct xdp_md *ctx, __u64 first, __u64 forged) {
        PADDING;
        void *callback = EITHER(first, CASE_first, CASE_second);
        callback = <<EITHER(forged, forged, callback)|(HIDE(forged), callback)>>;
        return bpf_loop(1, callback, &ctx, 0); // here
    }""",
)
