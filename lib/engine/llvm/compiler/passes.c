/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Several of LLVM's passes take quadratic time or more. Each is left out past the size at which it
 * would take about a second. tests/bench/bench_load.c has a shape of program for each limit.
 */
#include "engine/llvm/compiler/passes.h"

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "engine/llvm/compiler/job.h"
#include "engine/llvm/compiler/selects.h"
#include "engine/llvm/compiler/size.h"

enum {
	MAX_INLINED_CALLS = 200,
	MAX_COPIED_LENGTH = 16000,
	MAX_LENGTH = 40000,

	/* In branches. Jump threading looks at all before a test, and hoisted values outlive all.
	 */
	MAX_THREADING = 1200,
	MAX_MOTION = 2000,
	MAX_COMBINING = 2500,

	/*
	 * Scalar evolution compares each exit and each sum in a loop with every condition before
	 * it. Its work is the program's length times that of its loops, and unrolling adds to both.
	 */
	MAX_LOOP_WORK = 2500000,
	MAX_UNROLLED_LOOPS = 16,
	MAX_LOOPS = 200,

	/* Within a block, these passes relate each instruction to each other. */
	MAX_SCHEDULED_BLOCK = 1000,
	MAX_COMBINED_BLOCK = 6000,
	MAX_GRAPHED_BLOCK = 20000, /* for the instruction selector */
};

#define COMBINE "instcombine<no-verify-fixpoint>"

static const char all_passes[] = "default<O2>";

/* The same without what needs scalar evolution. Clang has done that to the program's loops. */
static const char passes_without_evolution[] =
	"function(" COMBINE ",simplifycfg,early-cse<memssa>,jump-threading,correlated-propagation,"
	"simplifycfg,reassociate,loop-mssa(licm,loop-rotate,licm)," COMBINE
	",sroa,gvn,sccp,bdce," COMBINE
	",jump-threading,adce,memcpyopt,dse,loop-mssa(licm),simplifycfg," COMBINE ",loop-sink)";

static const char passes_without_threading[] =
	"function(" COMBINE
	",early-cse<memssa>,loop-mssa(licm),gvn,sroa,adce,dse,simplifycfg," COMBINE ")";

static const char linear_passes[] = "function(early-cse<memssa>,adce)";

static void
set_option(const char *option)
{
	LLVMParseCommandLineOptions(2, (const char *[]){XDPB_COMPILER_NAME, option}, "");
}

void
xdpb_llvm_run_passes(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *passes)
{
	LLVMErrorRef failure =
		LLVMRunPasses(module, passes, machine, LLVMCreatePassBuilderOptions());

	if (failure != NULL)
		errx(EXIT_FAILURE, "%s", LLVMGetErrorMessage(failure));
}

static const char *
choose_passes(const struct xdpb_llvm_size *program, const struct xdpb_llvm_size *whole)
{
	if (program->branches > MAX_COMBINING || program->loops.count > MAX_LOOPS ||
	    whole->length > MAX_LENGTH || whole->longest_block > MAX_COMBINED_BLOCK)
		return linear_passes;
	if (program->branches > MAX_THREADING)
		return passes_without_threading;
	if (program->loops.count > MAX_UNROLLED_LOOPS ||
	    program->length * program->loops.length > MAX_LOOP_WORK)
		return passes_without_evolution;
	return all_passes;
}

static void
limit_motion(void)
{
	set_option("-disable-cgp");
	set_option("-disable-constant-hoisting");
	set_option("-disable-machine-licm");
	set_option("-large-interval-freq-threshold=10");
}

static void
limit_scheduling(void)
{
	set_option("-enable-misched=false");
	set_option("-disable-post-ra");
	set_option("-x86-machine-combiner=false");
	set_option("-twoaddr-reschedule=false");
}

void
xdpb_llvm_optimise(LLVMModuleRef module, LLVMTargetMachineRef machine, unsigned int flags)
{
	if (flags & XDPB_JOB_QUICK) {
		xdpb_llvm_run_passes(module, machine, "globaldce");
		return;
	}
	xdpb_llvm_run_passes(module, machine, "globaldce,function(sroa,early-cse)");

	struct xdpb_llvm_size program = xdpb_llvm_program_size(module);
	if (program.length > MAX_COPIED_LENGTH || program.branches > MAX_THREADING) {
		xdpb_llvm_share_program(module);
		program = xdpb_llvm_program_size(module);
	}
	xdpb_llvm_limit_inlining(module, MAX_INLINED_CALLS);
	xdpb_llvm_run_passes(module, machine, "always-inline,function(sroa,early-cse),globaldce");
	/* Before a test of an inlined call's result is joined with the next one. */
	if (program.branches <= MAX_THREADING)
		xdpb_llvm_run_passes(module, machine, "function(instsimplify,jump-threading)");
	xdpb_llvm_run_passes(module, machine, "function(simplifycfg)");

	struct xdpb_llvm_size whole = xdpb_llvm_module_size(module);
	const char *passes = choose_passes(&program, &whole);
	/*
	 * Else a sum that a guard's fault does not need is moved past one guard at a time, term by
	 * term. The code generator sinks instructions anyway.
	 */
	set_option("-instcombine-code-sinking=false");
	/* Else what a rare edge needs in a register is put there before the branch. */
	set_option("-phi-elim-split-all-critical-edges");
	/* A packet waits for a few numbers to go into a vector and back. */
	set_option("-slp-threshold=100000");
	if (whole.branches > MAX_MOTION)
		limit_motion();
	xdpb_llvm_run_passes(module, machine, passes);
	if (xdpb_llvm_make_selects(module))
		xdpb_llvm_run_passes(module, machine, "function(simplifycfg)");

	/* Branches may have become selects by now. */
	const uint64_t longest_block = xdpb_llvm_module_size(module).longest_block;
	const bool has_long_block = longest_block > MAX_SCHEDULED_BLOCK;
	if (longest_block > MAX_GRAPHED_BLOCK)
		set_option("-fast-isel");
	if (has_long_block)
		limit_scheduling();
	/* In the loop over the burst, strength reduction only takes more registers. */
	if (has_long_block || passes != all_passes || program.loops.count == 0)
		set_option("-disable-lsr");
}
