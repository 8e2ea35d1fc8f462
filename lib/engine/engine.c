/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/engine.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/fallback.h"
#include "engine/ir/lower.h"
#include "engine/llvm/llvm.h"
#include "engine/llvm/process.h"
#include "engine/tune/thread.h"
#include "engine/tune/tuner.h"
#include "map/writes.h"

#ifdef __x86_64__
#define HAS_WRAPPER true
#else
#define HAS_WRAPPER false
#endif

struct program {
	struct xdpb_compiled compiled;
	const struct xdpb_engine *engine;
	struct xdpb_generated *generated; /* NULL if the tuner has it */
	struct xdpb_tuner *tuner;
	char *code;
	struct xdpb_arena lasting;
};

static const struct xdpb_engine automatic = {.name = "auto"};

const struct xdpb_engine *
xdpb_engine_find(const char *name)
{
	if (name == NULL || strcmp(name, automatic.name) == 0)
		return &automatic;
	if (strcmp(name, xdpb_engine_rte_interp.name) == 0)
		return &xdpb_engine_rte_interp;
	if (strcmp(name, xdpb_engine_rte.name) == 0 && HAS_WRAPPER)
		return &xdpb_engine_rte;
#ifdef XDPB_HAS_LLVM
	if (strcmp(name, xdpb_engine_llvm.name) == 0)
		return xdpb_job_probe() == 0 ? &xdpb_engine_llvm : NULL;
#endif

	if (strcmp(name, xdpb_engine_rte.name) == 0)
		xdpb_fail(ENOTSUP, "the rte engine needs an x86-64 CPU; rte-interp runs on any");
	else if (strcmp(name, "llvm") == 0)
		xdpb_fail(ENOTSUP, "this build has no llvm engine");
	else
		xdpb_fail(EINVAL, "no engine is named '%s': choose auto, rte, rte-interp or llvm",
		          name);
	return NULL;
}

static int
generate_code(struct program *program, const struct xdpb_engine *engine,
              const struct xdpb_compile_input *input, struct xdpb_ir *ir,
              struct xdpb_sampler *sampler)
{
	size_t size;

	free(program->code);
	program->code = NULL;

	struct xdpb_generate_opts opts = {
		.disabled = input->disabled,
		.listing = input->keep_code ? open_memstream(&program->code, &size) : NULL,
		.sampler = sampler,
	};
	if (input->keep_code && opts.listing == NULL)
		return xdpb_fail_memory();
	program->engine = engine;
	program->generated = engine->generate(ir, &opts);

	int error = -errno;
	if (opts.listing != NULL)
		fclose(opts.listing);
	if (program->generated == NULL)
		return error;
	program->generated->exec.features = ir->features;
	program->compiled.exec = &program->generated->exec;
	program->compiled.engine_name = engine->name;
	program->compiled.code = program->code;
	program->compiled.region_count = program->generated->region_count;
	program->compiled.native_size = program->generated->native_size;
	program->compiled.runs_one = program->generated->exec.run_one != NULL;
	return 0;
}

#ifdef XDPB_HAS_LLVM
static int
generate_with_llvm(struct program *program, const struct xdpb_compile_input *input,
                   struct xdpb_ir *ir)
{
	struct xdpb_tuner *tuner = xdpb_tuner_create(ir, input->disabled);
	int error = tuner != NULL ? generate_code(program, &xdpb_engine_llvm, input, ir,
	                                          xdpb_tuner_sampler(tuner))
	                          : -ENOMEM;

	if (error != 0) {
		xdpb_tuner_free(tuner);
		return error;
	}
	xdpb_tuner_give(tuner, NULL, program->generated);
	program->tuner = tuner;
	program->generated = NULL;
	return 0;
}

/* Leaves the slow part to the tuner's thread. */
static void
prepare_llvm(struct program *program, const struct xdpb_compile_input *input, struct xdpb_ir *ir)
{
	struct xdpb_tuner *tuner = xdpb_tuner_create(ir, input->disabled);
	struct xdpb_generated *general = NULL;

	if (tuner != NULL)
		general = xdpb_llvm_prepare(ir, &(struct xdpb_generate_opts){
							.disabled = input->disabled,
							.sampler = xdpb_tuner_sampler(tuner),
						});
	if (general == NULL) {
		xdpb_report_fallback(ir->name, &xdpb_engine_llvm, xdpb_last_error());
		xdpb_tuner_free(tuner);
		return;
	}
	xdpb_tuner_give(tuner, program->generated, general);
	program->tuner = tuner;
	program->generated = NULL;
	program->compiled.runs_one = input->is_tail_call_target;
}
#endif

static int
generate(struct program *program, const struct xdpb_engine *engine,
         const struct xdpb_compile_input *input, struct xdpb_ir *ir)
{
#ifdef XDPB_HAS_LLVM
	if (engine == &xdpb_engine_llvm)
		return generate_with_llvm(program, input, ir);
#endif
	return generate_code(program, engine, input, ir, NULL);
}

static bool
try_engine(struct program *program, const struct xdpb_engine *engine,
           const struct xdpb_compile_input *input, struct xdpb_ir *ir)
{
	if (generate(program, engine, input, ir) == 0)
		return true;
	xdpb_report_fallback(ir->name, engine, xdpb_last_error());
	return false;
}

static int
generate_with_the_best(struct program *program, const struct xdpb_compile_input *input,
                       struct xdpb_ir *ir)
{
#ifdef XDPB_HAS_LLVM
	enum xdpb_auto_llvm when =
		input->engine == &automatic ? input->auto_llvm : XDPB_AUTO_LLVM_AT_LOAD;

	if (when != XDPB_AUTO_LLVM_NEVER && xdpb_llvm_is_huge(ir)) {
		xdpb_report_fallback(ir->name, &xdpb_engine_llvm, "it is too large to gain by it");
		when = XDPB_AUTO_LLVM_NEVER;
	}
	if (when == XDPB_AUTO_LLVM_AT_LOAD && try_engine(program, &xdpb_engine_llvm, input, ir))
		return 0;
#endif
	if (!HAS_WRAPPER || !try_engine(program, &xdpb_engine_rte, input, ir))
		return generate(program, &xdpb_engine_rte_interp, input, ir);
#ifdef XDPB_HAS_LLVM
	if (when == XDPB_AUTO_LLVM_IN_BACKGROUND)
		prepare_llvm(program, input, ir);
#endif
	return 0;
}

/* Nobody who asks for llvm wants to wait for code that is slower than rte's. */
static bool
leaves_choice(const struct xdpb_compile_input *input, const struct xdpb_ir *ir __rte_unused)
{
#ifdef XDPB_HAS_LLVM
	if (input->engine == &xdpb_engine_llvm)
		return xdpb_llvm_takes_long(ir);
#endif
	return input->engine == &automatic;
}

static int
build(struct program *program, const struct xdpb_compile_input *input, struct xdpb_ir *ir)
{
	struct xdpb_analysis *analysis = xdpb_analyse(input->code, input->maps, input->map_count);

	if (analysis == NULL)
		return errno != 0 ? -errno : -EINVAL;
	ir->loop_budget = input->loop_budget;
	ir->usual_budget = __atomic_load_n(input->loop_budget, __ATOMIC_RELAXED);
	ir->cpus = input->cpus;
	ir->may_follow_tail_call = input->is_tail_call_target;
	program->compiled.record_as = input->record_as;
	program->compiled.scope.log = input->log;
	program->compiled.scope.functions = input->functions;
	program->compiled.scope.function_count =
		input->functions != NULL ? input->code->function_count : 0;

	int error = xdpb_lower(analysis, ir, &program->compiled, &program->lasting);
	if (input->record_as != 0)
		program->compiled.analysis = analysis;
	else
		xdpb_analysis_free(analysis);
	if (error != 0)
		return error;
	for (uint32_t i = 0; i < ir->scope->map_count; i++)
		if ((ir->written_maps | ir->updated_maps) >> i & 1)
			xdpb_map_allow_program_writes(
				ir->scope->maps[i],
				(ir->updated_maps >> i & 1) ? XDPB_MAP_WHOLE : XDPB_MAP_VALUES);
	return leaves_choice(input, ir) ? generate_with_the_best(program, input, ir)
	                                : generate(program, input->engine, input, ir);
}

struct xdpb_compiled *
xdpb_compile(const struct xdpb_compile_input *input)
{
	struct program *program = calloc(1, sizeof(*program));
	struct xdpb_ir ir = {0};
	int error = program != NULL ? build(program, input, &ir) : xdpb_fail_memory();

	xdpb_ir_release(&ir);
	if (error == 0)
		return &program->compiled;
	xdpb_compiled_free((struct xdpb_compiled *)program);
	xdpb_fail(-error, "program %s: %s", input->code->name, xdpb_last_error());
	return NULL;
}

void
xdpb_compiled_publish(struct xdpb_compiled *compiled, struct xdpb_target *target)
{
	/* Pairs with the workers' loads of `exec`. */
	__atomic_store_n(&target->exec, compiled->exec, __ATOMIC_RELEASE);
	__atomic_store_n(&target->ir, NULL, __ATOMIC_RELAXED);
#ifdef XDPB_HAS_LLVM
	struct program *program = (struct program *)compiled;

	if (program->tuner != NULL)
		xdpb_tuner_start(program->tuner, target, compiled);
#endif
}

int
xdpb_compiled_tune(struct xdpb_compiled *compiled __rte_unused,
                   const struct xdpb_feed *feed __rte_unused)
{
	int error = 0;
#ifdef XDPB_HAS_LLVM
	struct program *program = (struct program *)compiled;
	char *code = NULL;
	size_t size = 0;

	if (program->tuner == NULL)
		return 0;

	FILE *listing = program->code != NULL ? open_memstream(&code, &size) : NULL;
	error = xdpb_tuner_tune_now(program->tuner, feed, listing);
	if (listing != NULL)
		fclose(listing);
	free(size != 0 ? program->code : code);
	if (size != 0)
		compiled->code = program->code = code;
#endif
	return error;
}

void
xdpb_compiled_report_tuning(const struct xdpb_compiled *compiled __rte_unused,
                            struct xdpb_tuning_report *report)
{
	*report = (struct xdpb_tuning_report){0};
#ifdef XDPB_HAS_LLVM
	if (((const struct program *)compiled)->tuner != NULL)
		xdpb_tuner_report(((const struct program *)compiled)->tuner, report);
#endif
}

void
xdpb_compiled_stop_tuning(struct xdpb_compiled *compiled __rte_unused)
{
#ifdef XDPB_HAS_LLVM
	if (compiled != NULL)
		xdpb_tuner_stop(((struct program *)compiled)->tuner);
	xdpb_section_wait();
#endif
}

void
xdpb_hold_tuning(bool is_held __rte_unused)
{
#ifdef XDPB_HAS_LLVM
	xdpb_section_hold(is_held);
#endif
}

void
xdpb_compiled_free(struct xdpb_compiled *compiled)
{
	struct program *program = (struct program *)compiled;

	if (program == NULL)
		return;
#ifdef XDPB_HAS_LLVM
	xdpb_tuner_free(program->tuner);
#endif
	if (program->generated != NULL)
		program->engine->destroy(program->generated);
	xdpb_analysis_free(compiled->analysis);
	xdpb_arena_free(&program->lasting);
	free(program->code);
	free(program);
}
