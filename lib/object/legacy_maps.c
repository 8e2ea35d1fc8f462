/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps that are declared as structures of numbers, in the sections "maps" and "maps/NAME". */
#include <stdlib.h>
#include <string.h>

#include "object/loader.h"

enum {
	MAX_OUTER_MAPS = 256, /* each of them searches all maps */
};

/* All loaders agree up to `flags`. From there on, only the size tells their structures apart. */
struct fields {
	uint32_t type, key_size, value_size, max_entries, flags;
	union {
		uint32_t id;            /* iproute2 and aya */
		uint32_t inner_map_idx; /* the kernel's samples, where numa_node may follow */
	};
	uint32_t pinning, inner_id, inner_idx; /* iproute2 */
};

struct legacy_map {
	const struct xdpb_symbol *symbol;
	uint32_t size;
	uint32_t map;
	struct fields fields;
	const struct legacy_map *pointee; /* the map whose address the structure holds */
};

struct legacy_maps {
	struct legacy_map *items; /* in the order of the file */
	uint32_t count;
};

static bool
declares_map(const struct xdpb_elf *elf, const struct xdpb_symbol *symbol)
{
	const struct xdpb_section *section = &elf->sections[symbol->section];

	return symbol->type != STT_SECTION && section->bytes != NULL && !section->executable &&
	       xdpb_name_in_family(section->name, "maps", '/');
}

static int
compare_places(const void *left, const void *right)
{
	const struct xdpb_symbol *a = ((const struct legacy_map *)left)->symbol;
	const struct xdpb_symbol *b = ((const struct legacy_map *)right)->symbol;

	if (a->section != b->section)
		return a->section < b->section ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static int
compare_symbols(const void *left, const void *right)
{
	const struct xdpb_symbol *a = ((const struct legacy_map *)left)->symbol;
	const struct xdpb_symbol *b = ((const struct legacy_map *)right)->symbol;

	return (a > b) - (a < b);
}

/* Old compilers and assembly give a symbol no size: it then runs up to the next one. */
static int
read_fields(const struct xdpb_elf *elf, struct legacy_map *map, const struct legacy_map *next)
{
	const struct xdpb_symbol *symbol = map->symbol;
	const struct xdpb_section *section = &elf->sections[symbol->section];
	bool is_last = next == NULL || next->symbol->section != symbol->section;

	map->size = symbol->size;
	if (map->size == 0)
		map->size = (is_last ? section->size : next->symbol->offset) - symbol->offset;
	if (map->size < offsetof(struct fields, flags))
		return xdpb_fail(EINVAL, "legacy map '%s' is too short for a definition",
		                 symbol->name);
	memcpy(&map->fields, section->bytes + symbol->offset,
	       RTE_MIN(map->size, sizeof(map->fields)));
	return 0;
}

/* goebpf lets a declaration leave out what the kernel insists on. */
static void
add_required(struct xdpb_map_def *def)
{
	bool is_array = def->type == BPF_MAP_TYPE_ARRAY || def->type == BPF_MAP_TYPE_PERCPU_ARRAY ||
	                def->type == BPF_MAP_TYPE_ARRAY_OF_MAPS ||
	                def->type == BPF_MAP_TYPE_PROG_ARRAY;

	if (is_array && def->key_size == 0)
		def->key_size = sizeof(uint32_t);
	if (def->type == BPF_MAP_TYPE_PROG_ARRAY && def->value_size == 0)
		def->value_size = sizeof(uint32_t);
	if (def->type == BPF_MAP_TYPE_LPM_TRIE)
		def->flags |= BPF_F_NO_PREALLOC;
}

static int
add_map(struct xdpb_loader *loader, struct legacy_map *map)
{
	const struct fields *fields = &map->fields;
	struct xdpb_map_id id = {fields->id, loader->maps.count};
	struct xdpb_map_def def = {
		.name = map->symbol->name,
		.type = fields->type,
		.key_size = fields->key_size,
		.value_size = fields->value_size,
		.max_entries = fields->max_entries,
		.flags = fields->flags,
	};

	add_required(&def);
	map->map = loader->maps.count;
	if (def.type == BPF_MAP_TYPE_PROG_ARRAY && map->size >= offsetof(struct fields, pinning) &&
	    !XDPB_PUSH(&loader->map_ids, id))
		return -ENOMEM;
	return xdpb_loader_add_map(loader, map->symbol->section, map->symbol->offset, &def, 0);
}

static struct legacy_map *
find_map(const struct legacy_maps *maps, uint32_t section, uint32_t offset)
{
	const struct xdpb_symbol place = {.section = section, .offset = offset};

	return bsearch(&(struct legacy_map){.symbol = &place}, maps->items, maps->count,
	               sizeof(*maps->items), compare_places);
}

/* goebpf names the template by a pointer, which follows `flags`. */
static int
follow_pointers(const struct xdpb_elf *elf, const struct legacy_maps *maps, uint32_t index)
{
	const uint32_t member = RTE_ALIGN_CEIL(offsetof(struct fields, id), sizeof(uint64_t));
	const struct xdpb_section *section = &elf->sections[index];

	for (uint32_t i = 0; i < section->relocation_count; i++) {
		struct xdpb_relocation relocation;
		int err = xdpb_elf_relocation(elf, section, i, &relocation);

		if (err != 0)
			return err;

		const struct xdpb_symbol *target = &elf->symbols[relocation.symbol];
		struct legacy_map *outer = find_map(maps, index, relocation.offset - member);

		if (outer != NULL)
			outer->pointee =
				find_map(maps, target->section, target->offset + relocation.addend);
	}
	return 0;
}

static bool
is_for_iproute2(const struct legacy_map *map)
{
	return map->size == sizeof(struct fields);
}

static bool
has_inner_id_of(const struct legacy_map *outer, const struct legacy_map *inner)
{
	return is_for_iproute2(outer) && is_for_iproute2(inner) && outer->fields.inner_id != 0 &&
	       outer->fields.inner_id == inner->fields.id;
}

static const struct legacy_map *
find_template(const struct legacy_maps *maps, const struct legacy_map *outer)
{
	bool has_index = outer->size == offsetof(struct fields, pinning) ||
	                 outer->size == offsetof(struct fields, inner_id);

	if (has_index && outer->fields.inner_map_idx < maps->count)
		return &maps->items[outer->fields.inner_map_idx];
	for (uint32_t i = 0; i < maps->count; i++)
		if (has_inner_id_of(outer, &maps->items[i]))
			return &maps->items[i];
	return outer->pointee;
}

static bool
fills_slot_of(const struct legacy_map *inner, const struct legacy_map *outer)
{
	return has_inner_id_of(outer, inner) && inner->fields.inner_id == 0 &&
	       inner->fields.inner_idx != UINT32_MAX;
}

/* iproute2 stores each map that has the outer map's inner_id at its own inner_idx. */
static int
add_slots(struct xdpb_loader *loader, const struct legacy_maps *maps,
          const struct legacy_map *outer)
{
	struct xdpb_image_map *map = &loader->maps.items[outer->map];
	struct xdpb_image_slot *slots;
	uint32_t count = 0;

	for (uint32_t i = 0; i < maps->count; i++)
		count += fills_slot_of(&maps->items[i], outer);
	slots = XDPB_ARENA_NEW(&loader->arena, struct xdpb_image_slot, count);
	if (slots == NULL)
		return -ENOMEM;
	map->slots = slots;
	for (const struct legacy_map *inner = maps->items; map->slot_count < count; inner++)
		if (fills_slot_of(inner, outer))
			slots[map->slot_count++] =
				(struct xdpb_image_slot){inner->fields.inner_idx, inner->map};
	return 0;
}

/* A map that names no template is left without one, for the loader's options to give. */
static int
add_template(struct xdpb_loader *loader, const struct legacy_maps *maps,
             const struct legacy_map *outer)
{
	const struct legacy_map *template = find_template(maps, outer);
	struct xdpb_map_def *inner;

	if (template == NULL || xdpb_type_holds_maps(template->fields.type))
		return 0;
	inner = XDPB_ARENA_NEW(&loader->arena, struct xdpb_map_def, 1);
	if (inner == NULL)
		return -ENOMEM;
	*inner = loader->maps.items[template->map].def;
	inner->name = xdpb_loader_text(loader, "%s.inner", outer->symbol->name);
	loader->maps.items[outer->map].def.inner = inner;
	return inner->name != NULL ? add_slots(loader, maps, outer) : -ENOMEM;
}

static int
add_templates(struct xdpb_loader *loader, const struct legacy_maps *maps)
{
	uint32_t followed = 0;
	uint32_t outer_count = 0;
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < maps->count; i++) {
		const struct legacy_map *map = &maps->items[i];

		if (!xdpb_type_holds_maps(map->fields.type))
			continue;
		if (++outer_count > MAX_OUTER_MAPS)
			return xdpb_fail(E2BIG, "it has more than %u legacy maps of maps",
			                 MAX_OUTER_MAPS);
		if (map->symbol->section != followed)
			err = follow_pointers(&loader->elf, maps, map->symbol->section);
		followed = map->symbol->section;
		if (err == 0)
			err = add_template(loader, maps, map);
	}
	return err;
}

static int
add_maps(struct xdpb_loader *loader, struct legacy_maps *maps)
{
	int err = 0;

	qsort(maps->items, maps->count, sizeof(*maps->items), compare_places);
	for (uint32_t i = 0; err == 0 && i < maps->count; i++)
		err = read_fields(&loader->elf, &maps->items[i],
		                  i + 1 < maps->count ? &maps->items[i + 1] : NULL);
	/* Recordings hold the maps in the order of their symbols. */
	qsort(maps->items, maps->count, sizeof(*maps->items), compare_symbols);
	for (uint32_t i = 0; err == 0 && i < maps->count; i++)
		err = add_map(loader, &maps->items[i]);
	qsort(maps->items, maps->count, sizeof(*maps->items), compare_places);
	return err != 0 ? err : add_templates(loader, maps);
}

int
xdpb_load_legacy_maps(struct xdpb_loader *loader)
{
	const struct xdpb_elf *elf = &loader->elf;
	XDPB_VECTOR(struct legacy_map) found = {0};
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < elf->symbol_count; i++)
		if (declares_map(elf, &elf->symbols[i]) &&
		    !XDPB_PUSH(&found, (struct legacy_map){.symbol = &elf->symbols[i]}))
			err = -ENOMEM;
	if (err == 0 && found.count != 0)
		err = add_maps(loader, &(struct legacy_maps){found.items, found.count});
	free(found.items);
	return err;
}
