/* SPDX-License-Identifier: BSD-3-Clause */
/* The forwarding of stores to loads, past writes that only LLVM's own passes make. */
#include <unistd.h>

#include "engine/engine.h"
#include "engine/llvm/frame.h"
#include "engine/llvm/image.h"
#include "engine/llvm/process.h"
#include "harness.h"

_Static_assert(sizeof(struct xdpb_settings) <= 4096, "see below");

/* Puts `index` in two bytes of the frame, zeroes the words that `cpu` selects, and reads both. */
static const char masked_store[] =
	"@xdpb_settings = constant [4096 x i8] zeroinitializer, align 8\n"
	"declare void @llvm.masked.store.v8i32.p0(<8 x i32>, ptr, i32, <8 x i1>)\n"
	"define i64 @xdpb_program_slice(ptr, ptr, i64, i32, i64, i64, ptr) { ret i64 0 }\n"
	"define i64 @xdpb_program_run(ptr %run, ptr %mbuf, i64 %index, i32 %cpu, i64, i64) {\n"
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
	"  ret i64 %result\n"
	"}\n";

static void
a_load_sees_a_masked_store(void)
{
	const int object = xdpb_job_run(&(struct xdpb_job){.text = masked_store,
	                                                   .flags = XDPB_JOB_RUN_ONE,
	                                                   .seconds = XDPB_JOB_SECONDS,
	                                                   .cancel = -1});
	struct xdpb_run *run = xdpb_run_create(0, 1);
	struct xdpb_native code = {0};
	struct xdpb_exec exec = {0};
	uint8_t frame[32];

	REQUIRE(object >= 0 && run != NULL && xdpb_llvm_load(object, &code, &exec) == 0);
	run->data = frame;
	run->index = 7;
	CU_ASSERT_EQUAL(exec.run_one(&exec, run), 0x0707);
	run->cpu = 1;
	CU_ASSERT_EQUAL(exec.run_one(&exec, run), 0);
	xdpb_native_release(&code);
	xdpb_run_destroy(run);
	close(object);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_load_sees_a_masked_store),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("accesses", tests);
}
