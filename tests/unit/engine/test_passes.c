/* SPDX-License-Identifier: BSD-3-Clause */
/* Our own passes, on shapes of code that only LLVM's passes make of a program. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/engine.h"
#include "engine/llvm/compiler/job.h"
#include "engine/llvm/frame.h"
#include "engine/llvm/image.h"
#include "engine/llvm/process.h"
#include "harness.h"

_Static_assert(sizeof(struct xdpb_settings) <= 4096, "see below");

struct function {
	struct xdpb_run *run;
	struct xdpb_native code;
	struct xdpb_exec exec;
	char *listing;
	uint8_t frame[32];
};

static void
compile(struct function *function, const char *body)
{
	char *text;
	size_t size;

	*function = (struct function){.run = xdpb_run_create(0, 1)};

	FILE *listing = open_memstream(&function->listing, &size);
	REQUIRE(function->run != NULL && listing != NULL);
	REQUIRE(asprintf(
			&text,
			"@xdpb_settings = constant [4096 x i8] zeroinitializer, align 8\n"
			"declare void @llvm.masked.store.v8i32.p0(<8 x i32>, ptr, i32, <8 x i1>)\n"
			"define i64 @xdpb_program_slice(ptr, ptr, i64, i32, i64, i64, ptr) { ret i64 0 }\n"
			"define i64 @xdpb_program_run(ptr %%run, ptr, i64 %%index, i32 %%cpu, i64, i64) {\n"
			"head:\n%s}\n",
			body) > 0);

	const int object =
		xdpb_job_run(&(struct xdpb_job){.text = text,
	                                        .flags = XDPB_JOB_RUN_ONE | XDPB_JOB_LIST,
	                                        .seconds = XDPB_JOB_SECONDS,
	                                        .cancel = -1,
	                                        .listing = listing});
	REQUIRE(fclose(listing) == 0);
	REQUIRE(object >= 0 && xdpb_llvm_load(object, &function->code, &function->exec) == 0);
	function->run->data = function->frame;
	close(object);
	free(text);
}

static uint64_t
call(struct function *function, uint32_t index, uint32_t cpu)
{
	function->run->index = index;
	function->run->cpu = cpu;
	return function->exec.run_one(&function->exec, function->run);
}

static void
release(struct function *function)
{
	xdpb_native_release(&function->code);
	xdpb_run_destroy(function->run);
	free(function->listing);
}

/* Puts `index` in two bytes of the frame, zeroes the words that `cpu` selects, and reads both. */
static const char masked_store[] =
	"  %first = load ptr, ptr %run\n"
	"  %second = getelementptr i8, ptr %first, i64 1\n"
	"  %byte = trunc i64 %index to i8\n"
	"  store i8 %byte, ptr %first\n"
	"  store i8 %byte, ptr %second\n"
	"  %bits = trunc i32 %cpu to i8\n"
	"  %mask = bitcast i8 %bits to <8 x i1>\n"
	"  call void @llvm.masked.store.v8i32.p0(<8 x i32> zeroinitializer, ptr %first, i32 1,\n"
	"                                        <8 x i1> %mask)\n"
	"  %both = load i16, ptr %first, align 1\n"
	"  %result = zext i16 %both to i64\n"
	"  ret i64 %result\n";

static void
a_load_sees_a_masked_store(void)
{
	struct function function;

	compile(&function, masked_store);
	CU_ASSERT_EQUAL(call(&function, 7, 0), 0x0707);
	CU_ASSERT_EQUAL(call(&function, 7, 1), 0);
	release(&function);
}

#define IN_PACKET \
	"!tbaa !{!{!\"packet\", !{!\"root\"}, i64 0}, !{!\"packet\", !{!\"root\"}, i64 0}, i64 0}"

/* Likewise, but it zeroes the byte at `cpu`. */
static const char unknown_store[] = "  %first = load ptr, ptr %run\n"
				    "  %second = getelementptr i8, ptr %first, i64 1\n"
				    "  %any = getelementptr i8, ptr %first, i32 %cpu\n"
				    "  %byte = trunc i64 %index to i8\n"
				    "  store i8 %byte, ptr %first, " IN_PACKET "\n"
				    "  store i8 %byte, ptr %second, " IN_PACKET "\n"
				    "  store i8 0, ptr %any\n"
				    "  %both = load i16, ptr %first, align 1\n"
				    "  %result = zext i16 %both to i64\n"
				    "  ret i64 %result\n";

static void
a_load_is_split_where_its_stores_may_be_stale(void)
{
	struct function function;

	compile(&function, unknown_store);
	CU_ASSERT_EQUAL(call(&function, 7, 0), 0x0700);
	CU_ASSERT_EQUAL(call(&function, 7, 1), 0x0007);
	CU_ASSERT_EQUAL(call(&function, 7, 2), 0x0707);
	CU_ASSERT_PTR_NULL(strstr(strstr(function.listing, XDPB_ONE_FUNCTION ":"), "movzwl\t("));
	release(&function);
}

/* Stores the low bytes of `index` one by one, and between them reads the byte at `cpu`. */
static void
compile_byte_stores(struct function *function, const char *space_of_load)
{
	char *body;

	REQUIRE(asprintf(
			&body,
			"  %%first = load ptr, ptr %%run\n"
			"  %%second = getelementptr i8, ptr %%first, i64 1\n"
			"  %%any = getelementptr i8, ptr %%first, i32 %%cpu\n"
			"  %%shifted = lshr i64 %%index, 8\n"
			"  %%low = trunc i64 %%index to i8\n"
			"  %%high = trunc i64 %%shifted to i8\n"
			"  store i8 %%high, ptr %%second, " IN_PACKET "\n"
			"  %%byte = load volatile i8, ptr %%any, !tbaa !{!{!\"%1$s\", !{!\"root\"}, i64 0}, !{!\"%1$s\", !{!\"root\"}, i64 0}, i64 0}\n"
			"  store i8 %%low, ptr %%first, " IN_PACKET "\n"
			"  %%result = zext i8 %%byte to i64\n"
			"  ret i64 %%result\n",
			space_of_load) > 0);
	compile(function, body);
	free(body);
}

static void
bytes_of_a_number_are_stored_together_unless_a_load_may_see_one(void)
{
	struct function function;

	compile_byte_stores(&function, "packet");
	CU_ASSERT_EQUAL(call(&function, 0x0201, 1), 2);
	CU_ASSERT_EQUAL(call(&function, 0x0403, 0), 1);
	release(&function);

	compile_byte_stores(&function, "map");
	call(&function, 0x0201, 9);
	CU_ASSERT_EQUAL(memcmp(function.frame, (uint8_t[]){1, 2, 0}, 3), 0);
	CU_ASSERT_PTR_NOT_NULL(strstr(strstr(function.listing, XDPB_ONE_FUNCTION ":"), "movw"));
	release(&function);
}

/* A branch on `cpu`, to a side that computes from `index` more than LLVM would make a select for.
 */
struct fork {
	bool is_turned; /* the side is on the branch's second edge */
	bool has_second_side;
	enum {
		EXIT_NONE,
		EXIT_FIRST,
		EXIT_SECOND
	} exit;       /* the side's rare edge */
	bool divides; /* by `cpu`, which is 0 on the other way */
	uint32_t side_weight;
};

static void
compile_fork(struct function *function, struct fork fork)
{
	static const char *const endings[] = {
		[EXIT_NONE] = "br label %join",
		[EXIT_FIRST] =
			"br i1 %low, label %exit, label %join, !prof !{!\"branch_weights\", i32 1, i32 9999}",
		[EXIT_SECOND] =
			"br i1 %high, label %join, label %exit, !prof !{!\"branch_weights\", i32 9999, i32 1}",
	};
	const char *const ways[] = {"side", fork.has_second_side ? "second" : "join"};
	const uint32_t weights[] = {fork.side_weight, 100 - fork.side_weight};
	char *body;

	REQUIRE(asprintf(
			&body,
			"  %%wide = zext i32 %%cpu to i64\n"
			"  %%way = icmp %s i64 %%wide, 2\n"
			"  br i1 %%way, label %%%s, label %%%s, !prof !{!\"branch_weights\", i32 %u, i32 %u}\n"
			"side:\n"
			"  %%a = %s i64 %%index, %%wide\n"
			"  %%b = lshr i64 %%a, 3\n"
			"  %%c = add i64 %%b, %%index\n"
			"  %%d = mul i64 %%c, %%a\n"
			"  %%low = icmp ult i64 %%d, 50\n"
			"  %%high = icmp ugt i64 %%d, 60\n"
			"  %s\n"
			"second:\n"
			"  %%e = mul i64 %%index, %%index\n"
			"  br label %%join\n"
			"exit:\n"
			"  store volatile i64 %%c, ptr %%run\n"
			"  ret i64 %%c\n"
			"join:\n"
			"  %%result = phi i64 [%%d, %%side], [%%e, %%second]%s\n"
			"  store volatile i32 0, ptr %%run\n"
			"  ret i64 %%result\n",
			fork.is_turned ? "ult" : "ugt", ways[fork.is_turned], ways[!fork.is_turned],
			weights[fork.is_turned], weights[!fork.is_turned],
			fork.divides ? "udiv" : "xor", endings[fork.exit],
			fork.has_second_side ? "" : ", [%index, %head]") > 0);
	compile(function, body);
	free(body);
}

static uint64_t
result_of(struct fork fork, uint64_t index, uint64_t cpu)
{
	if (cpu == 0)
		return fork.has_second_side ? index * index : index;

	const uint64_t a = fork.divides ? index / cpu : index ^ cpu;
	const uint64_t c = (a >> 3) + index;

	if ((fork.exit == EXIT_FIRST && c * a < 50) || (fork.exit == EXIT_SECOND && c * a <= 60))
		return c;
	return c * a;
}

/* Checks the results on all ways. */
static bool
becomes_select(struct fork fork)
{
	struct function function;

	compile_fork(&function, fork);
	for (uint32_t index = 0; index < 20; index++)
		for (uint32_t cpu = 0; cpu <= 3; cpu += 3)
			CU_ASSERT_EQUAL(call(&function, index, cpu), result_of(fork, index, cpu));

	const char *entry = strstr(function.listing, XDPB_ONE_FUNCTION ":");
	REQUIRE(entry != NULL);

	const bool has_select = strstr(entry, "cmov") != NULL;
	release(&function);
	return has_select;
}

static void
a_short_branch_that_goes_both_ways_becomes_a_select(void)
{
	for (unsigned int shape = 0; shape < 4 * (EXIT_SECOND + 1); shape++)
		CU_ASSERT(becomes_select((struct fork){.is_turned = shape & 1,
		                                       .has_second_side = shape & 2,
		                                       .exit = shape / 4,
		                                       .side_weight = 40}));
}

static void
a_lopsided_branch_stays(void)
{
	CU_ASSERT_FALSE(becomes_select((struct fork){.side_weight = 2}));
	CU_ASSERT_FALSE(becomes_select((struct fork){.side_weight = 98}));
}

static void
a_division_stays_behind_its_branch(void)
{
	CU_ASSERT_FALSE(becomes_select((struct fork){.divides = true, .side_weight = 40}));
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_load_sees_a_masked_store),
		UNIT_TEST(a_load_is_split_where_its_stores_may_be_stale),
		UNIT_TEST(bytes_of_a_number_are_stored_together_unless_a_load_may_see_one),
		UNIT_TEST(a_short_branch_that_goes_both_ways_becomes_a_select),
		UNIT_TEST(a_lopsided_branch_stays),
		UNIT_TEST(a_division_stays_behind_its_branch),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("passes", tests);
}
