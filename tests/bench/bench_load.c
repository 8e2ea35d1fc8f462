/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Load time by the shape and the size of a program: analysis and code generation, in CPU time,
 * with that of LLVM's process.
 * Ten times the instructions should take at most about twenty times as long.
 *
 * Usage: bench_load [ENGINE [SHAPE [INSTRUCTIONS]]]
 */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "on_engine.h"

enum {
	LARGEST = 10000, /* instructions */
	MAX_ROUNDS = 5,
	PACKET_SIZE = 1500,
	TO_EXIT = INT16_MIN,

	/* The registers that every shape starts with. */
	CONTEXT = BPF_REG_6,
	DATA = BPF_REG_7,
	SUM = BPF_REG_8,
	COUNTER = BPF_REG_9,
};

#define MEASURED_SECONDS 0.2

static struct program program;

static void
emit(int code, int dst, int src, int off, int32_t imm)
{
	program.insns[program.length++] = (struct bpf_insn){code, dst, src, off, imm};
}

static void
emit_imm(int op, int dst, int32_t imm)
{
	emit(BPF_ALU64 | op | BPF_K, dst, 0, 0, imm);
}

static void
emit_reg(int op, int dst, int src)
{
	emit(BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

static void
emit_map(int dst, int form, enum world_map map)
{
	emit(WIDE_LOAD, dst, form, 0, map);
	emit(0, 0, 0, 0, 0);
}

static void
load_input(int dst, int32_t i)
{
	emit(BPF_LDX | BPF_MEM | BPF_B, dst, DATA, i % DATA_SIZE, 0);
}

static void
repeat_from(uint32_t head, int counter, int32_t turns)
{
	emit_imm(BPF_ADD, counter, 1);
	emit(BPF_JMP | BPF_JLT | BPF_K, counter, 0, (int)head - (int)program.length - 1, turns);
}

static void
straight_line(int32_t i)
{
	load_input(BPF_REG_1, i);
	emit_reg(BPF_XOR, SUM, BPF_REG_1);
	emit_imm(BPF_MUL, SUM, 2 * i + 3);
}

/* Each path has another sum, so no two states are equal. */
static void
branch(int32_t i)
{
	load_input(BPF_REG_1, i);
	emit(BPF_JMP | BPF_JGT | BPF_K, BPF_REG_1, 0, 1, i % 200);
	emit_imm(BPF_ADD, SUM, i + 1);
}

static void
branch_with_full_stack(int32_t i)
{
	int slot = -8 * (1 + i % 64);

	emit(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, SUM, slot, 0);
	branch(i);
	emit(BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_10, slot, 0);
	emit_reg(BPF_ADD, SUM, BPF_REG_2);
}

static void
loop(int32_t i)
{
	emit_imm(BPF_MOV, BPF_REG_2, 0);

	uint32_t head = program.length;
	branch(i);
	repeat_from(head, BPF_REG_2, 10 + i % 50);
}

static void
nested_loops(int32_t i)
{
	emit_imm(BPF_MOV, BPF_REG_4, 0);
	emit_imm(BPF_MOV, BPF_REG_3, 0);

	uint32_t head = program.length;
	loop(i);
	repeat_from(head, BPF_REG_3, 5);
	repeat_from(head - 1, BPF_REG_4, 7);
}

/* Until the program is finished, a call's imm is not set. */
static void
call(int32_t i)
{
	load_input(BPF_REG_1, i);
	emit(CALL, 0, BPF_PSEUDO_CALL, 0, 0);
	emit_reg(BPF_ADD, SUM, BPF_REG_0);
}

static void
lookup(int32_t i)
{
	emit(BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, 0, -4, i);
	emit_map(BPF_REG_1, BPF_PSEUDO_MAP_IDX, MAP_SMALL_HASH);
	emit_reg(BPF_MOV, BPF_REG_2, BPF_REG_10);
	emit_imm(BPF_ADD, BPF_REG_2, -4);
	emit(CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
	emit(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 1, 0);
	emit(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_0, SUM, 0, 0);
}

static void
guarded_read(int32_t i)
{
	emit(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, CONTEXT, offsetof(struct xdp_md, data), 0);
	load_input(BPF_REG_1, i);
	emit_reg(BPF_ADD, BPF_REG_2, BPF_REG_1);
	emit(BPF_LDX | BPF_MEM | BPF_B, BPF_REG_1, BPF_REG_2, 0, 0);
	emit_reg(BPF_ADD, SUM, BPF_REG_1);
}

/* Until the program is finished, the distance is not set. */
static void
leave_if(int code, int dst, int src, int32_t imm)
{
	emit(BPF_JMP | code, dst, src, TO_EXIT, imm);
}

/* As in a loop that the compiler has unrolled. r3 is the payload, and r4 the packet's end. */
static void
add_word(int32_t i)
{
	emit_reg(BPF_MOV, BPF_REG_2, BPF_REG_3);
	emit_imm(BPF_ADD, BPF_REG_2, 2 * i + 2);
	leave_if(BPF_JGT | BPF_X, BPF_REG_2, BPF_REG_4, 0);
	emit(BPF_LDX | BPF_MEM | BPF_H, BPF_REG_1, BPF_REG_3, 2 * i, 0);
	emit_reg(BPF_ADD, SUM, BPF_REG_1);
}

static void
find_payload(int offset_size)
{
	emit(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_3, CONTEXT, offsetof(struct xdp_md, data), 0);
	emit(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_4, CONTEXT, offsetof(struct xdp_md, data_end), 0);
	emit(BPF_LDX | BPF_MEM | offset_size, BPF_REG_1, DATA, 0, 0);
	emit_reg(BPF_ADD, BPF_REG_3, BPF_REG_1);
	emit_reg(BPF_ADD, BPF_REG_3, COUNTER);
}

static void
checksum(int32_t i)
{
	if (i == 0)
		find_payload(BPF_B);
	add_word(i);
}

/* The payload may be anywhere, so the program's own tests prove nothing. */
static void
guarded_checksum(int32_t i)
{
	if (i == 0)
		find_payload(BPF_DW);
	add_word(i);
}

/* A list of rules, of which the first that matches ends the program. */
static void
rule(int32_t i)
{
	if (i == 0) {
		emit(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, DATA, 0, 0);
		emit(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_3, DATA, 4, 0);
	}
	emit(BPF_JMP | BPF_JLT | BPF_K, BPF_REG_2, 0, 3, i * 7919 % 100000);
	emit(BPF_JMP | BPF_JGT | BPF_K, BPF_REG_2, 0, 2, i * 7919 % 100000 + 20);
	emit_imm(BPF_MOV, SUM, i);
	leave_if(BPF_JEQ | BPF_K, BPF_REG_3, 0, i % 300);
}

/* Each key depends on the packet, and the map is large enough for look-ahead. */
static void
far_lookup(int32_t i)
{
	load_input(BPF_REG_1, i);
	emit(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0);
	emit_map(BPF_REG_1, BPF_PSEUDO_MAP_IDX, MAP_LARGE_HASH);
	emit_reg(BPF_MOV, BPF_REG_2, BPF_REG_10);
	emit_imm(BPF_ADD, BPF_REG_2, -8);
	emit(CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
	emit(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 2, 0);
	emit(BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_0, 0, 0);
	emit_reg(BPF_ADD, SUM, BPF_REG_1);
}

/* Helpers that the llvm engine inlines. */
static void
helper(int32_t i)
{
	emit_reg(BPF_MOV, BPF_REG_1, CONTEXT);
	if (i % 2 == 0) {
		emit_imm(BPF_MOV, BPF_REG_2, i % 4 == 0 ? -4 : 4);
		emit(CALL, 0, 0, 0, BPF_FUNC_xdp_adjust_head);
	} else {
		emit_imm(BPF_MOV, BPF_REG_2, i % 60);
		emit_reg(BPF_MOV, BPF_REG_3, DATA);
		emit_imm(BPF_MOV, BPF_REG_4, 4);
		emit(CALL, 0, 0, 0, BPF_FUNC_xdp_load_bytes);
	}
	leave_if(BPF_JNE | BPF_K, BPF_REG_0, 0, 0);
}

/* One block that moves bytes about in the packet. */
static void
rewrite(int32_t i)
{
	if (i == 0) {
		find_payload(BPF_B);
		add_word(PACKET_SIZE / 2);
	}
	emit(BPF_LDX | BPF_MEM | BPF_B, BPF_REG_1, BPF_REG_3, (7 * i + 3) % PACKET_SIZE, 0);
	emit_reg(BPF_XOR, BPF_REG_1, SUM);
	emit(BPF_STX | BPF_MEM | BPF_B, BPF_REG_3, BPF_REG_1, i % PACKET_SIZE, 0);
}

enum form {
	PLAIN = 0,
	ONE_LOOP = 1,
	TARGET = 2, /* of tail calls, which need a second entry */
	/* The pieces are a static function, which is expanded for each of so many calls. */
	CALLED_10_TIMES = 10,
	CALLED_100_TIMES = 100,
};

static const struct shape {
	const char *name;
	void (*add_piece)(int32_t i);
	enum form form;
} shapes[] = {
	{"straight", straight_line, PLAIN},
	{"branches", branch, PLAIN},
	{"full-stack", branch_with_full_stack, PLAIN},
	{"loops", loop, PLAIN},
	{"nested-loops", nested_loops, PLAIN},
	{"long-loop", branch_with_full_stack, ONE_LOOP},
	{"calls", call, PLAIN},
	{"lookups", lookup, PLAIN},
	{"far-lookups", far_lookup, PLAIN},
	{"helpers", helper, PLAIN},
	{"rules", rule, PLAIN},
	{"rewrite", rewrite, PLAIN},
	{"guards", guarded_read, PLAIN},
	{"checksum", checksum, PLAIN},
	{"checksum-loop", checksum, ONE_LOOP},
	{"guarded-sum", guarded_checksum, PLAIN},
	{"guarded-loop", guarded_checksum, ONE_LOOP},
	{"guarded-target", guarded_checksum, TARGET},
	{"lookups-x10", far_lookup, CALLED_10_TIMES},
	{"guards-x100", guarded_read, CALLED_100_TIMES},
	{"unused-x100", branch, CALLED_100_TIMES},
};

static void
end_function(const char *name)
{
	uint32_t start = 0;

	for (uint32_t i = 0; i < program.function_count; i++)
		start += program.functions[i].length;
	program.functions[program.function_count++] = (struct xdpb_function){
		.name = name, .start = start, .length = program.length - start};
}

static void
add_callee(void)
{
	uint32_t start = program.length;

	for (uint32_t at = 0; at < start; at++)
		if (insn_names_function(&program.insns[at]) && program.insns[at].imm == 0)
			program.insns[at].imm = (int32_t)(start - at - 1);
	emit_reg(BPF_MOV, BPF_REG_0, BPF_REG_1);
	emit(BPF_JMP | BPF_JGT | BPF_K, BPF_REG_1, 0, 1, 100);
	emit_imm(BPF_XOR, BPF_REG_0, 85);
	emit(EXIT, 0, 0, 0, 0);
	end_function("callee");
}

static void
add_caller(int32_t calls)
{
	emit_reg(BPF_MOV, CONTEXT, BPF_REG_1);
	for (int32_t left = calls; left > 0; left--) {
		emit_reg(BPF_MOV, BPF_REG_1, CONTEXT);
		emit(CALL, 0, BPF_PSEUDO_CALL, 0, 2 * left - 1);
	}
	emit(EXIT, 0, 0, 0, 0);
	end_function("caller");
}

static void
build(const struct shape *shape, uint32_t length)
{
	program.length = program.function_count = 0;
	program.targets = shape->form == TARGET;
	if (shape->form >= CALLED_10_TIMES)
		add_caller(shape->form);
	emit_reg(BPF_MOV, CONTEXT, BPF_REG_1);
	emit_map(DATA, BPF_PSEUDO_MAP_IDX_VALUE, MAP_DATA);
	emit_imm(BPF_MOV, SUM, 0);
	emit_imm(BPF_MOV, COUNTER, 0);

	uint32_t head = program.length;
	for (int32_t i = 0; program.length - head < length; i++)
		shape->add_piece(i);
	if (shape->form == ONE_LOOP)
		repeat_from(head, COUNTER, 10);
	for (uint32_t at = head; at < program.length; at++)
		if (program.insns[at].off == TO_EXIT)
			program.insns[at].off = (int16_t)(program.length - at - 1);
	emit_reg(BPF_MOV, BPF_REG_0, SUM);
	emit(EXIT, 0, 0, 0, 0);
	end_function("pieces");
	add_callee();
}

static double
cpu_seconds(void)
{
	struct timespec now;
	struct rusage children;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	getrusage(RUSAGE_CHILDREN, &children);
	return (double)(now.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
	       (double)now.tv_nsec * 1e-9 +
	       (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1e-6;
}

/* The fastest of a few loads. */
static double
time_load(const char *engine)
{
	static struct world world;
	double least = INFINITY;
	double total = 0;

	for (int round = 0; round < MAX_ROUNDS && total < MEASURED_SECONDS; round++) {
		struct loaded loaded;
		double start = cpu_seconds();

		if (!engine_load(&loaded, engine, &program, &world, XDPB_DEFAULT_LOOP_BUDGET)) {
			fprintf(stderr, "%s\n", xdpb_last_error());
			exit(EXIT_FAILURE);
		}

		double seconds = cpu_seconds() - start;
		engine_unload(&loaded);
		least = seconds < least ? seconds : least;
		total += seconds;
	}
	return least;
}

int
main(int argc, char **argv)
{
	const char *engine = argc > 1 ? argv[1] : "rte";
	const char *wanted = argc > 2 ? argv[2] : "all";
	uint32_t largest = argc > 3 ? strtoul(argv[3], NULL, 10) : LARGEST;
	uint32_t smallest = argc > 3 ? largest : largest / 100;

	if (xdpb_engine_find(engine) == NULL) {
		fprintf(stderr, "%s\n", xdpb_last_error());
		return EXIT_FAILURE;
	}
	if (largest == 0 || largest > MAX_LENGTH - 100) {
		fprintf(stderr, "a program has 1 to %d instructions\n", MAX_LENGTH - 100);
		return EXIT_FAILURE;
	}
	printf("Milliseconds to load on %s\n%-16s", engine, "instructions");
	for (uint32_t length = smallest; length <= largest; length *= 10)
		printf(length == smallest ? "%10u" : "%10u   ratio", length);
	printf("\n");
	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		double previous = 0;

		if (strcmp(wanted, "all") != 0 && strcmp(wanted, shapes[i].name) != 0)
			continue;
		printf("%-16s", shapes[i].name);
		for (uint32_t length = smallest; length <= largest; length *= 10) {
			build(&shapes[i], length);

			double seconds = time_load(engine);
			printf("%10.2f", seconds * 1e3);
			if (length > smallest)
				printf("%8.1f", seconds / previous);
			fflush(stdout);
			previous = seconds;
		}
		printf("\n");
	}
	return EXIT_SUCCESS;
}
