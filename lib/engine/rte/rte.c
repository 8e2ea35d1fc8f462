/* SPDX-License-Identifier: BSD-3-Clause */
/* The two engines on rte_bpf: its JIT inside the loop wrapper, and its interpreter in a C loop. */
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "engine/backend.h"
#include "engine/packet.h"
#include "engine/rte/look_ahead.h"
#include "engine/rte/rewrite.h"
#include "engine/rte/slice.h"

struct hosted {
	struct xdpb_generated generated;
	struct xdpb_regions regions;
	struct xdpb_wrapper wrapper;

	/* Only with look-ahead. */
	struct xdpb_regions slice_regions;
	struct xdpb_wrapper slice;
	struct xdpb_look_choice *choices; /* by CPU */
};

static uint64_t
interpret_one(const struct xdpb_exec *exec, struct xdpb_run *run)
{
	const struct xdpb_regions *regions = &((const struct hosted *)exec)->regions;
	uint32_t next = 0;
	void *detail;

	while (next < regions->count) {
		const struct xdpb_region *region = &regions->items[next];
		uint64_t result = xdpb_host_interpret(region->program, run);

		if ((int64_t)result >= 0)
			return result;
		next = region->exits.targets.items[~result];
	}
	memcpy((void *)&detail, (uint8_t *)run + regions->exit_word, sizeof(detail));
	if (next == XDPB_EXIT_FAULT)
		return xdpb_run_fault(run, detail);
	exec = detail;
	return __atomic_load_n(&exec->run_one, __ATOMIC_ACQUIRE)(exec, run);
}

static void
interpret_burst(const struct xdpb_exec *exec, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
                uint8_t *verdicts, uint32_t count)
{
	const uint32_t *loop_budget = ((const struct hosted *)exec)->regions.loop_budget;

	for (uint32_t i = 0; i < count; i++) {
		xdpb_packet_begin(run, mbufs[i], i, loop_budget);
		verdicts[i] = xdpb_packet_verdict(interpret_one(exec, run));
	}
}

static void
choose_and_run_burst(const struct xdpb_exec *exec, struct xdpb_run *run,
                     struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	const struct hosted *hosted = (const struct hosted *)exec;
	struct xdpb_look_choice *choice = &hosted->choices[run->cpu];

	if (count < XDPB_LOOK_MIN_BURST) {
		hosted->wrapper.run_burst(exec, run, mbufs, verdicts, count);
		return;
	}

	static const enum xdpb_look looks[] = {XDPB_LOOK_NOWHERE, XDPB_LOOK_TO_FIRST,
	                                       XDPB_LOOK_TO_ALL, XDPB_LOOK_IN_DEPTH,
	                                       XDPB_LOOK_BY_SAMPLES};
	const enum xdpb_look look = looks[xdpb_look_begin(choice, RTE_DIM(looks))];

	if (look != XDPB_LOOK_NOWHERE)
		xdpb_look_ahead(&hosted->slice, look, run, mbufs, count);
	hosted->wrapper.run_burst(exec, run, mbufs, verdicts, count);
	/* An old hint would only cost a cache miss. */
	if (look != XDPB_LOOK_NOWHERE)
		memset(run->elements, 0, sizeof(run->elements));
	xdpb_look_end(choice, count);
}

static void
destroy(struct xdpb_generated *generated)
{
	struct hosted *hosted = (struct hosted *)generated;

	xdpb_native_release(&hosted->wrapper.code);
	xdpb_native_release(&hosted->slice.code);
	xdpb_regions_release(&hosted->regions);
	xdpb_regions_release(&hosted->slice_regions);
	free(hosted->choices);
	free(hosted);
}

static int
compile(struct xdpb_regions *regions, struct xdpb_wrapper *wrapper, struct xdpb_ir *ir,
        const struct xdpb_generate_opts *opts, bool is_slice)
{
	enum xdpb_hosting hosting =
		opts->disabled & XDPB_DISABLE_LINKING ? XDPB_HOSTING_CALLED : XDPB_HOSTING_LINKED;
	int err = xdpb_regions_build(regions, ir, hosting, opts->listing);

	if (err == 0)
		err = xdpb_wrapper_build(
			wrapper, regions,
			(struct xdpb_wrapper_opts){
				.prefetch = !(opts->disabled & XDPB_DISABLE_PREFETCH),
				.is_slice = is_slice,
			});
	if (err == 0)
		xdpb_native_name(&wrapper->code, ir->name, is_slice ? "rte-slice" : "rte");
	xdpb_regions_trim(regions);
	return err;
}

static int
add_look_ahead(struct hosted *hosted, struct xdpb_ir *slice, uint32_t cpus,
               const struct xdpb_generate_opts *opts)
{
	if (opts->listing != NULL)
		fputs("the slice:\n", opts->listing);

	int err = compile(&hosted->slice_regions, &hosted->slice, slice, opts, true);
	/* It has a few more variables than the program, which may have had room for no more. */
	if (err != 0)
		return err == -E2BIG ? 0 : err;
	hosted->choices = xdpb_look_choices_create(cpus);
	if (hosted->choices == NULL)
		return xdpb_fail_memory();
	hosted->generated.exec.run_burst = choose_and_run_burst;
	hosted->generated.exec.run_slice = hosted->slice.run_one;
	xdpb_rte_slice_report(slice);
	return 0;
}

static int
compile_with_slice(struct hosted *hosted, struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	struct xdpb_ir slice = {0};
	int err = compile(&hosted->regions, &hosted->wrapper, ir, opts, false);

	hosted->generated.exec.run_burst = hosted->wrapper.run_burst;
	hosted->generated.exec.run_one = hosted->wrapper.run_one;
	hosted->generated.native_size = (uint32_t)hosted->wrapper.code.size;
	if (err == 0 && !(opts->disabled & XDPB_DISABLE_LOOKAHEAD))
		err = xdpb_rte_slice(ir, &slice);
	if (err == 0 && slice.blocks.count != 0)
		err = add_look_ahead(hosted, &slice, ir->cpus, opts);
	xdpb_ir_release(&slice);
	return err;
}

static int
make_native(struct hosted *hosted, struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	struct xdpb_ir rewritten;
	int err = xdpb_rte_rewrite(ir, !(opts->disabled & XDPB_DISABLE_LOOKAHEAD), &rewritten);

	/* It has a few more variables, for which there may be no room. */
	if (err == 0)
		err = compile_with_slice(hosted,
		                         xdpb_translation_fits(&rewritten) ? &rewritten : ir, opts);
	xdpb_ir_release(&rewritten);
	return err;
}

static int
make_interpreted(struct hosted *hosted, struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	int err = xdpb_regions_build(&hosted->regions, ir, XDPB_HOSTING_INTERPRETED, opts->listing);

	xdpb_regions_trim(&hosted->regions);
	hosted->generated.exec.run_burst = interpret_burst;
	hosted->generated.exec.run_one = interpret_one;
	return err;
}

static struct xdpb_generated *
generate(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts, bool native)
{
	struct hosted *hosted = calloc(1, sizeof(*hosted));

	if (hosted == NULL) {
		xdpb_fail_memory();
		return NULL;
	}

	int err = native ? make_native(hosted, ir, opts) : make_interpreted(hosted, ir, opts);
	hosted->generated.region_count = hosted->regions.count;
	if (err == 0)
		return &hosted->generated;
	destroy(&hosted->generated);
	errno = -err;
	return NULL;
}

static struct xdpb_generated *
generate_native(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	return generate(ir, opts, true);
}

static struct xdpb_generated *
generate_interpreted(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	return generate(ir, opts, false);
}

const struct xdpb_engine xdpb_engine_rte = {"rte", generate_native, destroy};
const struct xdpb_engine xdpb_engine_rte_interp = {"rte-interp", generate_interpreted, destroy};
