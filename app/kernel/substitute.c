/* SPDX-License-Identifier: BSD-3-Clause */
#include "substitute.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "emit.h"
#include "testbed.h"

enum {
	NS_PER_JIFFY = 1000000,
};

static unsigned int active;
static int state_fd;
static struct shared_state *state;

/* Leaves the member's address in r1, and its value in r0. */
static void
emit_load_state(struct code *code, uint64_t offset)
{
	emit_address(code, BPF_REG_1, offset);
	emit(code, BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_1, 0);
}

static void
emit_xor_shift(struct code *code, int32_t bits)
{
	emit(code, BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_0, 0);
	emit(code, BPF_ALU64 | BPF_RSH, BPF_REG_2, 0, bits);
	emit(code, BPF_ALU64 | BPF_XOR | BPF_X, BPF_REG_0, BPF_REG_2, 0);
}

static void
emit_with_constant(struct code *code, uint8_t operation, uint64_t constant)
{
	emit_wide(code, BPF_REG_2, 0, constant);
	emit(code, BPF_ALU64 | operation | BPF_X, BPF_REG_0, BPF_REG_2, 0);
}

/* The library's generator: the upper half of SplitMix64. */
static void
emit_random(struct code *code)
{
	emit_load_state(code, offsetof(struct shared_state, random));
	emit_with_constant(code, BPF_ADD, 0x9e3779b97f4a7c15);
	emit(code, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_0, 0);
	emit_xor_shift(code, 30);
	emit_with_constant(code, BPF_MUL, 0xbf58476d1ce4e5b9);
	emit_xor_shift(code, 27);
	emit_with_constant(code, BPF_MUL, 0x94d049bb133111eb);
	emit_xor_shift(code, 31);
	emit(code, BPF_ALU64 | BPF_RSH, BPF_REG_0, 0, 32);
}

static void
emit_time(struct code *code)
{
	emit_load_state(code, offsetof(struct shared_state, time_ns));
}

static void
emit_jiffies(struct code *code)
{
	emit_load_state(code, offsetof(struct shared_state, jiffies));
}

static void
emit_zero(struct code *code)
{
	emit(code, BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0);
}

/* More than a century, on any clock and with any flags. */
static void
emit_endless_timer(struct code *code)
{
	emit_wide(code, BPF_REG_2, 0, UINT64_C(1) << 62);
	emit(code, BPF_JMP | BPF_CALL, 0, 0, BPF_FUNC_timer_start);
}

static const struct {
	enum bpf_func_id helper;
	enum substitution substitution;
	void (*emit)(struct code *code);
} replacements[] = {
	{BPF_FUNC_get_smp_processor_id, SUBSTITUTE_CPU, emit_zero},
	{BPF_FUNC_get_numa_node_id, SUBSTITUTE_CPU, emit_zero},
	{BPF_FUNC_get_prandom_u32, SUBSTITUTE_RANDOM, emit_random},
	{BPF_FUNC_jiffies64, SUBSTITUTE_CLOCK, emit_jiffies},
	{BPF_FUNC_ktime_get_boot_ns, SUBSTITUTE_CLOCK, emit_time},
	{BPF_FUNC_ktime_get_coarse_ns, SUBSTITUTE_CLOCK, emit_time},
	{BPF_FUNC_ktime_get_ns, SUBSTITUTE_CLOCK, emit_time},
	{BPF_FUNC_ktime_get_tai_ns, SUBSTITUTE_CLOCK, emit_time},
	{BPF_FUNC_tcp_raw_check_syncookie_ipv4, SUBSTITUTE_COOKIES, emit_check_ipv4},
	{BPF_FUNC_tcp_raw_check_syncookie_ipv6, SUBSTITUTE_COOKIES, emit_check_ipv6},
	{BPF_FUNC_tcp_raw_gen_syncookie_ipv4, SUBSTITUTE_COOKIES, emit_generate_ipv4},
	{BPF_FUNC_tcp_raw_gen_syncookie_ipv6, SUBSTITUTE_COOKIES, emit_generate_ipv6},
	{BPF_FUNC_timer_start, SUBSTITUTE_CLOCK, emit_endless_timer},
};

/* What takes the instruction's place: usually itself. */
static void
replace(const struct bpf_insn *insn, struct code *code)
{
	bool calls_helper = insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == 0;

	code->state_fd = state_fd;
	code->count = 0;
	for (size_t i = 0; calls_helper && i < sizeof(replacements) / sizeof(*replacements); i++) {
		if ((int32_t)replacements[i].helper == insn->imm &&
		    (active & replacements[i].substitution) != 0)
			replacements[i].emit(code);
	}
	if (code->count == 0)
		code->insns[code->count++] = *insn;
}

/* Points a jump or a reference to a function at where its target has moved. */
static bool
retarget(struct bpf_insn *insn, size_t old_index, const uint32_t *moved, size_t count)
{
	bool far = insn->code == (BPF_JMP32 | BPF_JA) ||
	           (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL) ||
	           (insn->code == (BPF_LD | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC);
	bool near = (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
	            BPF_OP(insn->code) != BPF_CALL && BPF_OP(insn->code) != BPF_EXIT;

	if (!far && !near)
		return true;

	size_t target = old_index + 1 + (far ? insn->imm : insn->off);

	if (target >= count)
		return false;

	int32_t distance = (int32_t)(moved[target] - moved[old_index] - 1);

	if (far)
		insn->imm = distance;
	else
		insn->off = (int16_t)distance;
	return far || insn->off == distance;
}

/* Function and line records begin with an instruction's index. They are libbpf's own copies. */
static void
move_records(const void *records, uint32_t record_count, uint32_t record_size,
             const uint32_t *moved, size_t count)
{
	for (size_t i = 0; i < record_count; i++) {
		uint32_t *index = (uint32_t *)((uintptr_t)records + i * record_size);

		if (*index < count)
			*index = moved[*index];
	}
}

/* libbpf calls this when the program is relocated and about to be loaded. */
static int
rewrite(struct bpf_program *program, struct bpf_prog_load_opts *opts, long cookie)
{
	const struct bpf_insn *old = bpf_program__insns(program);
	size_t count = bpf_program__insn_cnt(program);
	uint32_t *moved = must(calloc(count + 1, sizeof(*moved)));
	struct code code;
	int err = 0;

	(void)cookie;
	for (size_t i = 0; i < count; i++) {
		replace(&old[i], &code);
		moved[i + 1] = moved[i] + code.count;
	}

	struct bpf_insn *insns = must(calloc(moved[count] + 1, sizeof(*insns)));

	for (size_t i = 0; i < count; i++) {
		replace(&old[i], &code);
		if (!retarget(&code.insns[0], i, moved, count))
			err = -ERANGE;
		memcpy(&insns[moved[i]], code.insns, code.count * sizeof(*insns));
	}
	move_records(opts->func_info, opts->func_info_cnt, opts->func_info_rec_size, moved, count);
	move_records(opts->line_info, opts->line_info_cnt, opts->line_info_rec_size, moved, count);
	if (err == 0)
		err = bpf_program__set_insns(program, insns, moved[count]);
	free(insns);
	free(moved);
	return err;
}

static enum status
create_state(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, opts, .map_flags = BPF_F_MMAPABLE);

	state_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), sizeof(*state), 1,
	                          &opts);
	if (state_fd >= 0)
		state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED, state_fd, 0);
	if (state_fd < 0 || state == MAP_FAILED)
		return FAIL(STATUS_MACHINE, "cannot share a map with the kernel: %s",
		            strerror(errno));
	state->random = TESTBED_RANDOM_SEED;
	return STATUS_OK;
}

enum status
substitute_helpers(const struct trial *trial, unsigned int substitutions)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, opts, .prog_prepare_load_fn = rewrite);
	const char *name;
	json_t *program;

	active = substitutions;
	json_object_foreach(trial->programs, name, program) {
		const char *section = json_string_value(json_object_get(program, "section"));
		/* libbpf takes off a leading question mark before it looks for a handler. */
		int handler = libbpf_register_prog_handler(section + (section[0] == '?'),
		                                           BPF_PROG_TYPE_XDP, BPF_XDP, &opts);

		if (handler < 0)
			return FAIL(STATUS_MACHINE, "program '%s': %s", name, strerror(-handler));
	}
	return create_state();
}

void
substitute_set_time(uint64_t time_ns)
{
	state->time_ns = time_ns;
	state->jiffies = time_ns / NS_PER_JIFFY;
}
