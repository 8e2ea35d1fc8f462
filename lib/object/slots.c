/* SPDX-License-Identifier: BSD-3-Clause */
/* The initial contents of program arrays and maps of maps, which are relocations of .maps. */
#include "object/loader.h"

static uint32_t
program_at(const struct xdpb_loader *loader, uint32_t section, int64_t offset)
{
	uint32_t routine = xdpb_loader_routine_at(loader, section, offset);
	uint32_t program = XDPB_COUNT_BELOW(&loader->entries, routine);

	if (program == loader->entries.count || loader->entries.items[program] != routine)
		return XDPB_NO_INDEX;
	return program;
}

static int
read_slot(const struct xdpb_loader *loader, uint32_t section,
          const struct xdpb_relocation *relocation, struct xdpb_filled_slot *filled)
{
	const struct xdpb_section_use *use = &loader->sections[section];
	const struct xdpb_symbol *symbol = &loader->elf.symbols[relocation->symbol];
	uint32_t before = XDPB_COUNT_BELOW(&use->maps, relocation->offset);
	const struct xdpb_map_place *place = before != 0 ? &use->maps.items[before - 1] : NULL;
	const struct xdpb_map_def *def;
	int64_t target;

	if (place == NULL || place->slots_offset == 0 || relocation->offset < place->slots_offset)
		return xdpb_fail(EINVAL, "a map holds the address of '%s' outside its 'values'",
		                 symbol->name);
	def = &loader->maps.items[place->map].def;
	if (def->key_size != sizeof(uint32_t))
		return xdpb_fail(EINVAL, "map '%s' needs 4-byte keys to have initial values",
		                 def->name);
	target = symbol->offset + relocation->addend;
	filled->order = relocation->offset;
	filled->map = place->map;
	filled->slot.key = (relocation->offset - place->slots_offset) / sizeof(uint64_t);
	filled->slot.target = def->inner != NULL
	                              ? xdpb_loader_map_at(loader, symbol->section, target)
	                              : program_at(loader, symbol->section, target);
	if (filled->slot.target == XDPB_NO_INDEX)
		return xdpb_fail(EINVAL, "slot %u of map '%s' does not hold a %s of this object",
		                 filled->slot.key, def->name,
		                 def->inner != NULL ? "map" : "program");
	return 0;
}

int
xdpb_load_slots(struct xdpb_loader *loader)
{
	uint32_t index = xdpb_elf_find_stored(&loader->elf, ".maps");
	const struct xdpb_section *section = &loader->elf.sections[index];
	uint32_t count = index != 0 ? section->relocation_count : 0;
	struct xdpb_filled_slot *filled =
		XDPB_ARENA_NEW(&loader->arena, struct xdpb_filled_slot, count);

	if (filled == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		struct xdpb_relocation relocation;
		int err = xdpb_elf_relocation(&loader->elf, section, i, &relocation);

		if (err == 0)
			err = read_slot(loader, index, &relocation, &filled[i]);
		if (err != 0)
			return err;
	}
	return xdpb_loader_set_slots(loader, filled, count);
}
