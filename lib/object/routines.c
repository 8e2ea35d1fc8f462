/* SPDX-License-Identifier: BSD-3-Clause */
/* The object's instructions, and the functions that its symbols cut them into. */
#include <string.h>

#include "object/loader.h"

#define INSN_SIZE ((uint32_t)sizeof(struct bpf_insn))

uint32_t
xdpb_loader_insn_at(const struct xdpb_loader *loader, uint32_t section, int64_t offset)
{
	if (!loader->elf.sections[section].executable || offset < 0 ||
	    offset >= loader->elf.sections[section].size || offset % INSN_SIZE != 0)
		return XDPB_NO_INDEX;
	return loader->sections[section].first_insn + offset / INSN_SIZE;
}

uint32_t
xdpb_loader_routine_at(const struct xdpb_loader *loader, uint32_t section, int64_t offset)
{
	uint32_t insn = xdpb_loader_insn_at(loader, section, offset);
	uint32_t index = XDPB_COUNT_BELOW(&loader->routines, insn);

	if (index == loader->routines.count || loader->routines.items[index].start != insn)
		return XDPB_NO_INDEX;
	return index;
}

static int
gather_instructions(struct xdpb_loader *loader)
{
	const struct xdpb_elf *elf = &loader->elf;

	for (uint32_t i = 0; i < elf->section_count; i++) {
		if (!elf->sections[i].executable)
			continue;
		if (elf->sections[i].size % INSN_SIZE != 0)
			return xdpb_fail_damaged("section '%s' ends within an instruction",
			                         elf->sections[i].name);
		loader->sections[i].first_insn = loader->insn_count;
		loader->insn_count += elf->sections[i].size / INSN_SIZE;
	}
	loader->insns = XDPB_ARENA_NEW(&loader->arena, struct bpf_insn, loader->insn_count);
	if (loader->insns == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].executable)
			memcpy(&loader->insns[loader->sections[i].first_insn],
			       elf->sections[i].bytes, elf->sections[i].size);
	return 0;
}

/* iproute2 runs a section from its start, so old objects for it may export no function at all. */
static void
export_section_starts(struct xdpb_elf *elf)
{
	for (uint32_t i = 0; i < elf->symbol_count; i++)
		if (elf->sections[elf->symbols[i].section].executable && !elf->symbols[i].local)
			return;
	for (uint32_t i = 0; i < elf->symbol_count; i++) {
		struct xdpb_symbol *symbol = &elf->symbols[i];
		const struct xdpb_section *section = &elf->sections[symbol->section];

		if (section->executable && symbol->offset == 0 && symbol->type != STT_SECTION &&
		    !xdpb_name_starts(symbol->name, "LBB") &&
		    !xdpb_name_in_family(section->name, ".text", '.'))
			symbol->local = false;
	}
}

static int
add_routine(struct xdpb_loader *loader, uint32_t index)
{
	const struct xdpb_symbol *symbol = &loader->elf.symbols[index];
	const struct xdpb_section *section = &loader->elf.sections[symbol->section];
	struct xdpb_routine routine = {
		.start = xdpb_loader_insn_at(loader, symbol->section, symbol->offset),
		.symbol = index,
		.exception_callback = XDPB_NO_INDEX,
		.function.name = symbol->name,
		.function.length = symbol->size / INSN_SIZE,
	};

	/* Assembly often exports a label without giving it a type. */
	if (!section->executable || symbol->offset == section->size ||
	    (symbol->type != STT_FUNC && (symbol->type != STT_NOTYPE || symbol->local)))
		return 0;
	if (routine.start == XDPB_NO_INDEX || symbol->size % INSN_SIZE != 0)
		return xdpb_fail_damaged("function '%s' is not made of whole instructions",
		                         symbol->name);
	return XDPB_PUSH(&loader->routines, routine) ? 0 : -ENOMEM;
}

/* Of several names for one function, keeps one that is exported. */
static void
merge_aliases(struct xdpb_loader *loader)
{
	struct xdpb_routine *routines = loader->routines.items;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < loader->routines.count; i++) {
		if (kept == 0 || routines[kept - 1].start != routines[i].start)
			routines[kept++] = routines[i];
		else if (loader->elf.symbols[routines[kept - 1].symbol].local)
			routines[kept - 1] = routines[i];
	}
	loader->routines.count = kept;
}

/* A function without a size runs up to the next one. */
static int
settle_length(struct xdpb_loader *loader, uint32_t index)
{
	struct xdpb_routine *routine = &loader->routines.items[index];
	const struct xdpb_symbol *symbol = &loader->elf.symbols[routine->symbol];
	uint32_t room = (loader->elf.sections[symbol->section].size - symbol->offset) / INSN_SIZE;

	if (index + 1 < loader->routines.count && routine[1].start - routine->start < room)
		room = routine[1].start - routine->start;
	if (routine->function.length > room)
		return xdpb_fail_damaged("function '%s' overlaps the next one", symbol->name);
	if (routine->function.length == 0)
		routine->function.length = room;
	return 0;
}

int
xdpb_load_routines(struct xdpb_loader *loader)
{
	int err = gather_instructions(loader);

	export_section_starts(&loader->elf);
	for (uint32_t i = 0; err == 0 && i < loader->elf.symbol_count; i++)
		err = add_routine(loader, i);
	XDPB_SORT_BY_KEY(&loader->routines);
	merge_aliases(loader);
	for (uint32_t i = 0; err == 0 && i < loader->routines.count; i++)
		err = settle_length(loader, i);
	return err;
}
