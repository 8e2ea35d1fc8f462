/* SPDX-License-Identifier: BSD-3-Clause */
/* The two engines on rte_bpf: its JIT inside the loop wrapper, and its interpreter in a C loop. */
#include <stdlib.h>
#include <string.h>

#include <rte_mbuf.h>

#include "common/error.h"
#include "engine/backend.h"
#include "engine/rte/wrapper.h"

struct hosted {
	struct xdpb_generated generated;
	struct xdpb_regions regions;
	struct xdpb_native wrapper;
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
		next = region->exits.items[~result];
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
	for (uint32_t i = 0; i < count; i++) {
		run->mbuf = mbufs[i];
		run->index = i;
		run->data = rte_pktmbuf_mtod(mbufs[i], uint8_t *);
		run->data_end = run->data + mbufs[i]->data_len;
		run->loop_turns_left = __atomic_load_n(
			((const struct hosted *)exec)->regions.loop_budget, __ATOMIC_RELAXED);
		run->tail_calls = 0;

		uint64_t result = interpret_one(exec, run);
		if (result > XDP_REDIRECT)
			result = result == XDPB_RESULT_FAULT ? XDPB_VERDICT_FAULT
			                                     : XDPB_VERDICT_INVALID;
		verdicts[i] = (uint8_t)result;
	}
}

static void
destroy(struct xdpb_generated *generated)
{
	struct hosted *hosted = (struct hosted *)generated;

	xdpb_native_release(&hosted->wrapper);
	xdpb_regions_release(&hosted->regions);
	free(hosted);
}

static struct xdpb_generated *
generate(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts, bool native)
{
	struct hosted *hosted = calloc(1, sizeof(*hosted));

	if (hosted == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	hosted->generated.exec =
		(struct xdpb_exec){.run_burst = interpret_burst, .run_one = interpret_one};

	int err = xdpb_regions_build(&hosted->regions, ir, native, opts->listing);
	if (err == 0 && native)
		err = xdpb_wrapper_build(&hosted->wrapper, &hosted->regions,
		                         !(opts->disabled & XDPB_DISABLE_PREFETCH),
		                         &hosted->generated.exec);
	if (err == 0 && native)
		xdpb_native_name(&hosted->wrapper, ir->name, "rte");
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
