/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands each region to rte_bpf. */
#include "engine/rte/region.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "engine/fallback.h"
#include "engine/rte/jit_layout.h"
#include "engine/rte/listing.h"

enum {
	CANNOT_LINK = 1 /* in place of an error */
};

static void
unload(struct xdpb_region *region)
{
	xdpb_host_destroy(region->program);
	region->program = NULL;
}

static int
keep_to_call(struct xdpb_region *region, const struct xdpb_emitter *emitter, const uint8_t *code,
             size_t size)
{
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
	unload(region);
	return 0;
}

static int
take_native_code(struct xdpb_region *region, const struct xdpb_bytecode *bytecode,
                 struct xdpb_linker *linker)
{
	size_t size = 0;
	const uint8_t *code = xdpb_host_native_code(region->program, &size);

	if (code == NULL)
		return xdpb_fail(ENOTSUP,
		                 "rte_bpf made no native code; the rte-interp engine needs none");
	if (linker == NULL)
		return keep_to_call(region, &bytecode->emitter, code, size);

	enum xdpb_jit_finding finding = xdpb_linker_add(linker, bytecode, code, size);
	unload(region);
	if (finding == XDPB_JIT_NO_MEMORY)
		return xdpb_fail_memory();
	return finding == XDPB_JIT_SOUND ? 0 : CANNOT_LINK;
}

static int
load(struct xdpb_region *region, struct xdpb_bytecode *bytecode, uint32_t start)
{
	struct xdpb_emitter *emitter = &bytecode->emitter;
	int err = xdpb_bytecode_write(bytecode, start, &region->exits);

#ifdef __x86_64__
	if (err == 0)
		err = xdpb_jit_steady(emitter);
#endif
	if (err != 0)
		return err;
	region->program = xdpb_host_load(emitter->insns.items, emitter->insns.count,
	                                 emitter->symbols.items, emitter->symbols.count);
	if (region->program != NULL)
		return 0;
	return errno == ENOMEM
	               ? xdpb_fail_memory()
	               : xdpb_fail(EIO, "rte_bpf refused its translation: %s", strerror(errno));
}

static int
load_all(struct xdpb_regions *regions, struct xdpb_bytecode *bytecode, bool native, FILE *listing)
{
	const struct xdpb_ir *ir = regions->translation.emitter.ir;
	bool unchecked = false;

	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		uint32_t index = bytecode->partition->region_at[i];

		if (index == XDPB_NO_REGION)
			continue;

		struct xdpb_region *region = &regions->items[index];
		int err = load(region, bytecode, i);
		if (err == 0 && native)
			err = take_native_code(region, bytecode, regions->linker);
		if (err != 0)
			return err;
		unchecked |= native && region->program != NULL;
		if (listing != NULL)
			xdpb_region_list(listing, index, &region->exits,
			                 bytecode->emitter.insns.items,
			                 bytecode->emitter.insns.count);
	}
	if (listing != NULL && native)
		fprintf(listing, "; these regions are %s\n",
		        regions->linker != NULL ? "linked" : "called one by one");
	if (unchecked)
		xdpb_report_unchecked_jit(ir->name);
	return 0;
}

static int
build(struct xdpb_regions *regions, struct xdpb_ir *ir, enum xdpb_hosting hosting, FILE *listing)
{
	struct xdpb_partition partition;
	int err = xdpb_partition(ir, hosting == XDPB_HOSTING_LINKED, &partition);

	*regions = (struct xdpb_regions){.needs = ir->needs, .loop_budget = ir->loop_budget};
	if (err == 0)
		err = xdpb_translate(&regions->translation, ir, &partition);
	if (err != 0)
		return err;
	regions->exit_word = regions->translation.emitter.exit_word;
	if (hosting == XDPB_HOSTING_LINKED) {
		regions->linker = xdpb_linker_create(&regions->translation);
		if (regions->linker == NULL)
			return -ENOMEM;
	}

	struct xdpb_bytecode bytecode = {
		.translation = &regions->translation,
		.partition = &partition,
		.positions =
			XDPB_ARENA_NEW(&ir->arena, uint32_t, regions->translation.pieces.count),
	};
	regions->items = calloc(partition.region_count, sizeof(*regions->items));
	if (regions->items == NULL || bytecode.positions == NULL)
		return xdpb_fail_memory();
	regions->count = partition.region_count;
	err = load_all(regions, &bytecode, hosting != XDPB_HOSTING_INTERPRETED, listing);
	xdpb_bytecode_release(&bytecode);
	return err;
}

int
xdpb_regions_build(struct xdpb_regions *regions, struct xdpb_ir *ir, enum xdpb_hosting hosting,
                   FILE *listing)
{
	long listed = listing != NULL ? ftell(listing) : 0;
	int err = build(regions, ir, hosting, listing);

	if (err != CANNOT_LINK)
		return err;
	xdpb_regions_release(regions);
	if (listing != NULL)
		fseek(listing, listed, SEEK_SET);
	return build(regions, ir, XDPB_HOSTING_CALLED, listing);
}

void
xdpb_regions_trim(struct xdpb_regions *regions)
{
	xdpb_linker_destroy(regions->linker);
	regions->linker = NULL;
	xdpb_translation_release(&regions->translation);
}

void
xdpb_regions_release(struct xdpb_regions *regions)
{
	xdpb_regions_trim(regions);
	for (uint32_t i = 0; i < regions->count; i++) {
		xdpb_host_destroy(regions->items[i].program);
		free(regions->items[i].code);
		free(regions->items[i].exits.targets.items);
	}
	free(regions->items);
}
