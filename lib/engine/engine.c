/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/engine.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "engine/backend.h"
#include "engine/ir/lower.h"

#ifdef __x86_64__
#define HAS_WRAPPER true
#else
#define HAS_WRAPPER false
#endif

struct program {
	struct xdpb_compiled compiled;
	const struct xdpb_engine *engine;
	struct xdpb_generated *generated;
	struct xdpb_arena lasting;
};

const struct xdpb_engine *
xdpb_engine_find(const char *name)
{
	if (name == NULL || strcmp(name, "auto") == 0)
		return HAS_WRAPPER ? &xdpb_engine_rte : &xdpb_engine_rte_interp;
	if (strcmp(name, xdpb_engine_rte_interp.name) == 0)
		return &xdpb_engine_rte_interp;
	if (strcmp(name, xdpb_engine_rte.name) == 0 && HAS_WRAPPER)
		return &xdpb_engine_rte;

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
build(struct program *program, const struct xdpb_compile_input *input, struct xdpb_ir *ir)
{
	struct xdpb_compiled *compiled = &program->compiled;
	struct xdpb_analysis *analysis = xdpb_analyse(input->code, input->maps, input->map_count);

	if (analysis == NULL)
		return -errno;
	ir->loop_budget = input->loop_budget != 0 ? input->loop_budget : XDPB_DEFAULT_LOOP_BUDGET;
	compiled->scope.log = input->log;

	int error = xdpb_lower(analysis, ir, compiled, &program->lasting);
	xdpb_analysis_free(analysis);
	if (error != 0)
		return error;

	program->engine = input->engine;
	program->generated = input->engine->generate(ir, input->disabled);
	if (program->generated == NULL)
		return -errno;
	program->generated->exec.features = ir->features;
	compiled->exec = &program->generated->exec;
	compiled->engine_name = input->engine->name;
	compiled->region_count = program->generated->region_count;
	return 0;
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
xdpb_compiled_free(struct xdpb_compiled *compiled)
{
	struct program *program = (struct program *)compiled;

	if (program == NULL)
		return;
	if (program->generated != NULL)
		program->engine->destroy(program->generated);
	xdpb_arena_free(&program->lasting);
	free(program);
}
