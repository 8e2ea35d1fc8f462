/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands each region to rte_bpf. */
#include "engine/rte/region.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "engine/fallback.h"
#include "engine/rte/jit_check.h"
#include "engine/rte/jit_layout.h"
#include "engine/rte/translate.h"

static int
load(struct xdpb_region *region, const struct xdpb_emitter *emitter, bool native)
{
	size_t size = 0;

	region->program = xdpb_host_load(emitter->insns.items, emitter->insns.count,
	                                 emitter->symbols.items, emitter->symbols.count);
	if (region->program == NULL)
		return errno == ENOMEM ? xdpb_fail_memory()
		                       : xdpb_fail(EIO, "rte_bpf refused its translation: %s",
		                                   strerror(errno));
	if (!native)
		return 0;

	const uint8_t *code = xdpb_host_native_code(region->program, &size);
	if (code == NULL)
		return xdpb_fail(ENOTSUP,
		                 "rte_bpf made no native code; the rte-interp engine needs none");

	enum xdpb_jit_finding finding =
		xdpb_jit_check(emitter->insns.items, emitter->insns.count, code, size);
	if (finding == XDPB_JIT_NO_MEMORY)
		return xdpb_fail_memory();
	if (finding == XDPB_JIT_MISAIMED)
		return xdpb_fail(
			EIO,
			"rte_bpf's JIT misplaces its jumps; the rte-interp engine needs no JIT");
	if (finding != XDPB_JIT_SOUND)
		return 0;
	region->code = malloc(size);
	if (region->code == NULL)
		return xdpb_fail_memory();
	region->code_size = size;
	memcpy(region->code, code, size);
	xdpb_host_destroy(region->program);
	region->program = NULL;
	return 0;
}

static int
build(struct xdpb_translator *translator, const struct xdpb_ir_block *start,
      struct xdpb_region *region, bool native)
{
	int err = xdpb_translate(translator, start, region);

#ifdef __x86_64__
	if (err == 0)
		err = xdpb_jit_steady(&translator->emitter);
#endif
	return err == 0 ? load(region, &translator->emitter, native) : err;
}

int
xdpb_regions_build(struct xdpb_regions *regions, struct xdpb_ir *ir, bool native, FILE *listing)
{
	struct xdpb_partition partition;
	int err = xdpb_partition(ir, &partition);

	if (err != 0)
		return err;
	regions->exit_word = offsetof(struct xdpb_run, engine_area) + ir->stack_size;
	regions->needs = ir->needs;
	regions->loop_budget = ir->loop_budget;
	if (regions->exit_word + (ir->variable_count + 1) * sizeof(uint64_t) > INT16_MAX)
		return xdpb_fail(E2BIG,
		                 "its stack and the origins of its pointers need more than 32 KB");

	struct xdpb_translator translator = {
		.emitter = {.ir = ir,
	                    .favourite = XDPB_ARENA_NEW(&ir->arena, uint8_t, ir->variable_count),
	                    .exit_word = regions->exit_word},
		.partition = &partition,
		.piece_at = XDPB_ARENA_NEW(&ir->arena, uint32_t, ir->blocks.count),
	};
	regions->items = calloc(partition.region_count, sizeof(*regions->items));
	if (regions->items == NULL || translator.emitter.favourite == NULL ||
	    translator.piece_at == NULL)
		return xdpb_fail_memory();
	regions->count = partition.region_count;

	bool unchecked = false;
	for (uint32_t i = 0; i < ir->blocks.count && err == 0; i++) {
		uint32_t index = partition.region_at[i];

		if (index == XDPB_NO_REGION)
			continue;
		err = build(&translator, ir->blocks.items[i], &regions->items[index], native);
		unchecked |= native && regions->items[index].code == NULL;
		if (err == 0 && listing != NULL)
			xdpb_region_list(listing, index, &regions->items[index],
			                 translator.emitter.insns.items,
			                 translator.emitter.insns.count);
	}
	xdpb_translator_release(&translator);
	if (err == 0 && unchecked)
		xdpb_report_unchecked_jit(ir->name);
	return err;
}

void
xdpb_regions_release(struct xdpb_regions *regions)
{
	for (uint32_t i = 0; i < regions->count; i++) {
		xdpb_host_destroy(regions->items[i].program);
		free(regions->items[i].code);
		free(regions->items[i].exits.items);
	}
	free(regions->items);
}
