/* SPDX-License-Identifier: BSD-3-Clause */
/* Loops over a frame on each engine and as tuned code, beside the same C compiled for this CPU. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "dice.h"
#include "frame_loops.h"
#include "harness.h"
#include "runtime/context.h"

enum {
	MAX_LENGTH = 1600,
	BUDGET = 100,
};

#define QUICK_ROW(name, ...) {#name, name##_loop, true},
#define OTHER_ROW(name, ...) {#name, name##_loop, false},

static const struct loop {
	const char *name;
	void (*run)(struct loop_header *header, const void *end);
	bool is_quick;
} loops[] = {QUICK_LOOPS(QUICK_ROW) OTHER_LOOPS(OTHER_ROW)};

/* For the first instruction set, and for one with 32-bit arithmetic. */
static const char *const objects[] = {V1_OBJECT, V3_OBJECT};

struct loaded {
	struct xdpb_object *object;
	struct xdpb_program *program;
	struct xdpb_run *run;
	uint8_t *end; /* of a page, after which none can be read */
};

static struct loaded
load(const char *path, const char *name, struct xdpb_object_opts opts)
{
	const size_t page = getpagesize();
	uint8_t *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	opts.size = sizeof(opts);
	opts.cpus = 1;

	struct loaded loaded = {.object = xdpb_object_open(path, &opts),
	                        .run = xdpb_run_create(0, 1)};
	REQUIRE(loaded.object != NULL && loaded.run != NULL);
	REQUIRE(pages != MAP_FAILED && mprotect(pages, page, PROT_READ | PROT_WRITE) == 0);
	xdpb_object_keep_code(loaded.object);
	loaded.end = pages + page;
	loaded.program = xdpb_object_find_program(loaded.object, name);
	REQUIRE(xdpb_program_load(loaded.program) == 0);
	return loaded;
}

static void
unload(struct loaded loaded)
{
	xdpb_object_close(loaded.object);
	xdpb_run_destroy(loaded.run);
	munmap(loaded.end - getpagesize(), 2 * (size_t)getpagesize());
}

static uint8_t
run_frame(struct loaded loaded, uint16_t length)
{
	const struct xdpb_exec *exec = loaded.program->target.exec;
	struct rte_mbuf mbuf = {.buf_addr = loaded.end - length,
	                        .buf_len = length,
	                        .data_len = length,
	                        .pkt_len = length};
	uint8_t verdict;

	exec->run_burst(exec, loaded.run, &(struct rte_mbuf *){&mbuf}, &verdict, 1);
	return verdict;
}

static void
compare_all_lengths(struct loaded loaded, const struct loop *loop)
{
	struct dice dice = {1};
	union {
		struct loop_header header;
		uint8_t bytes[MAX_LENGTH];
	} own;

	for (uint32_t length = sizeof(own.header); length < MAX_LENGTH; length++) {
		for (uint32_t i = 0; i < length; i++)
			own.bytes[i] = length % 5 == 0 ? UINT8_MAX : roll(&dice, 256);
		own.header.number =
			PICK(&dice, 0, 1, (uint64_t)-1, UINT32_MAX - 5000) * roll(&dice, 300);
		memcpy(loaded.end - length, own.bytes, length);
		loop->run(&own.header, &own.bytes[length]);
		REQUIRE(run_frame(loaded, length) == XDP_TX);
		REQUIRE(memcmp(loaded.end - length, own.bytes, length) == 0);
	}
}

static int
feed(void *arg, uint64_t *counts __rte_unused, uint32_t size __rte_unused)
{
	const struct loaded *loaded = arg;
	struct dice dice = {2};

	for (uint8_t *at = loaded->end - MAX_LENGTH; at != loaded->end; at++)
		*at = 1 + roll(&dice, UINT8_MAX);
	return run_frame(*loaded, MAX_LENGTH) == XDP_TX ? 0 : -EIO;
}

static void
tune(struct loaded *loaded)
{
	xdpb_compiled_stop_tuning(loaded->program->compiled);
	REQUIRE(xdpb_program_tune(loaded->program, &(struct xdpb_feed){feed, loaded}) == 0);
}

static void
each_loop_gives_its_frame(void)
{
	static const char *const engines[] = {"rte-interp", "rte", "llvm"};

	for (size_t i = 0; i < RTE_DIM(engines) * RTE_DIM(objects); i++) {
		const char *engine = engines[i % RTE_DIM(engines)];

		for (const struct loop *loop = loops;
		     xdpb_engine_find(engine) != NULL && loop != loops + RTE_DIM(loops); loop++) {
			struct loaded loaded = load(objects[i / RTE_DIM(engines)], loop->name,
			                            (struct xdpb_object_opts){.engine = engine});

			compare_all_lengths(loaded, loop);
			if (strcmp(engine, "llvm") == 0) {
				tune(&loaded);
				compare_all_lengths(loaded, loop);
			}
			unload(loaded);
		}
	}
}

/* The programs call nothing themselves. */
static void
plain_sums_are_done_many_turns_at_once(void)
{
	for (size_t i = 0; i < RTE_DIM(objects); i++) {
		for (const struct loop *loop = loops; loop != loops + RTE_DIM(loops); loop++) {
			struct loaded loaded =
				load(objects[i], loop->name,
			             (struct xdpb_object_opts){.engine = "rte-interp"});

			CU_ASSERT_EQUAL(strstr(loaded.program->compiled->code, "call") != NULL,
			                loop->is_quick);
			unload(loaded);
		}
	}
}

/* A turn draws on it as it goes back, which the first need not. */
static void
those_turns_draw_on_the_budget(void)
{
	const uint16_t first_word = sizeof(struct loop_header);
	struct loaded loaded =
		load(V3_OBJECT, "pairs",
	             (struct xdpb_object_opts){.engine = "rte-interp", .loop_budget = BUDGET});

	CU_ASSERT_EQUAL(run_frame(loaded, first_word + 2 * BUDGET), XDP_TX);
	CU_ASSERT_EQUAL(run_frame(loaded, first_word + 2 * (BUDGET + 2)), XDPB_VERDICT_FAULT);
	unload(loaded);
}

#ifdef XDPB_HAS_LLVM
static void
a_tuned_loop_gets_vectors_and_keeps_to_the_budget(void)
{
	const uint16_t first_word = sizeof(struct loop_header);
	struct loaded loaded =
		load(V3_OBJECT, "masking",
	             (struct xdpb_object_opts){.engine = "llvm", .loop_budget = BUDGET});

	CU_ASSERT_PTR_NULL(strstr(loaded.program->compiled->code, "broadcastb"));
	REQUIRE(xdpb_program_tune(loaded.program, NULL) == 0);
	CU_ASSERT_EQUAL(strstr(loaded.program->compiled->code, "broadcastb") != NULL,
	                __builtin_cpu_supports("avx2") != 0);
	CU_ASSERT_EQUAL(run_frame(loaded, first_word + BUDGET), XDP_TX);
	CU_ASSERT_EQUAL(run_frame(loaded, first_word + BUDGET + 2), XDPB_VERDICT_FAULT);
	unload(loaded);
}
#endif

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(each_loop_gives_its_frame),
		UNIT_TEST(plain_sums_are_done_many_turns_at_once),
		UNIT_TEST(those_turns_draw_on_the_budget),
#ifdef XDPB_HAS_LLVM
		UNIT_TEST(a_tuned_loop_gets_vectors_and_keeps_to_the_budget),
#endif
	};

	return UNIT_RUN("frame loops", tests);
}
