/* SPDX-License-Identifier: BSD-3-Clause */
/* Map declarations: typed ones in .maps, and the legacy structures in "maps". */
#include <limits.h>
#include <string.h>

#include "object/loader.h"

enum {
	MAX_ATTRIBUTES = 32,
};

struct declaration {
	struct xdpb_map_def def;
	bool has_values;
	uint32_t values_type;
	uint32_t values_offset;
};

#define fail_attribute(def, attribute, problem) \
	xdpb_fail(EINVAL, "map '%s': '%s' " problem, (def)->name, attribute)

/* __uint() makes a pointer to an array of that length; __ulong() makes an enum of that value. */
static bool
read_number(const struct xdpb_types *types, uint32_t id, uint64_t *number)
{
	const struct btf_type *type = xdpb_type_bare(types, id);

	if (btf_is_ptr(type) && btf_is_array(xdpb_type(types, type->type)))
		*number = btf_array(xdpb_type(types, type->type))->nelems;
	else if (btf_is_enum(type) && btf_vlen(type) == 1)
		*number = (uint32_t)btf_enum(type)->val;
	else if (btf_is_enum64(type) && btf_vlen(type) == 1)
		*number = btf_enum64_value(btf_enum64(type));
	else
		return false;
	return true;
}

/* A size may be given twice, as a number and by a type. */
static int
set_number(struct xdpb_map_def *def, const char *attribute, uint32_t *field, uint64_t number)
{
	if (number > UINT32_MAX)
		return fail_attribute(def, attribute, "is too large");
	if (*field != 0 && *field != number)
		return fail_attribute(def, attribute, "conflicts with the size given before it");
	*field = number;
	return 0;
}

static int
read_numeric_attribute(const struct xdpb_types *types, struct xdpb_map_def *def,
                       const char *attribute, uint32_t id)
{
	uint32_t ignored = 0;
	const struct {
		const char *name;
		uint32_t *field;
	} fields[] = {
		{"type", &def->type},         {"max_entries", &def->max_entries},
		{"key_size", &def->key_size}, {"value_size", &def->value_size},
		{"map_flags", &def->flags},   {"map_extra", NULL},
		{"numa_node", &ignored},      {"pinning", &ignored},
	};

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++) {
		uint64_t number;

		if (strcmp(attribute, fields[i].name) != 0)
			continue;
		if (!read_number(types, id, &number))
			return fail_attribute(def, attribute, "must be declared with __uint()");
		if (fields[i].field != NULL)
			return set_number(def, attribute, fields[i].field, number);
		def->extra = number;
		return 0;
	}
	return fail_attribute(def, attribute, "is not a known attribute");
}

static int
read_type_attribute(const struct xdpb_types *types, struct xdpb_map_def *def, const char *attribute,
                    uint32_t id)
{
	const struct btf_type *pointer = xdpb_type_bare(types, id);
	const struct xdpb_type_facts *facts;

	if (!btf_is_ptr(pointer))
		return fail_attribute(def, attribute, "must be declared with __type()");
	facts = &types->facts[pointer->type];
	if (!facts->sized)
		return fail_attribute(def, attribute, "has a type of unknown size");
	if (strcmp(attribute, "key") == 0) {
		def->btf_key_type = pointer->type;
		return set_number(def, attribute, &def->key_size, facts->size);
	}
	def->btf_value_type = pointer->type;
	/* The kernel looks for special fields only among the members of a structure. */
	if (btf_is_struct(xdpb_type_bare(types, pointer->type))) {
		def->has_lock = facts->has_lock;
		def->lock_offset = facts->lock_offset;
		def->unsupported_field = facts->unsupported_field;
	}
	return set_number(def, attribute, &def->value_size, facts->size);
}

/* __array(values, T) makes a flexible array of pointers to T. */
static int
read_values_attribute(const struct xdpb_types *types, struct declaration *map, uint32_t id)
{
	const struct btf_type *array = xdpb_type_bare(types, id);

	if (!btf_is_array(array) || !btf_is_ptr(xdpb_type_bare(types, btf_array(array)->type)))
		return fail_attribute(&map->def, "values", "must be declared with __array()");
	map->has_values = true;
	map->values_type = xdpb_type_bare(types, btf_array(array)->type)->type;
	return set_number(&map->def, "values", &map->def.value_size, sizeof(uint32_t));
}

static int
read_declaration(const struct xdpb_types *types, uint32_t id, struct declaration *map)
{
	const struct btf_type *type = xdpb_type_bare(types, id);
	int err = 0;

	if (!btf_is_struct(type) || btf_vlen(type) > MAX_ATTRIBUTES)
		return xdpb_fail(EINVAL, "map '%s' is not a structure of attributes",
		                 map->def.name);
	for (uint32_t i = 0; err == 0 && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *attribute = xdpb_type_string(types, member->name_off);

		if (strcmp(attribute, "values") == 0) {
			map->values_offset = btf_member_bit_offset(type, i) / CHAR_BIT;
			err = read_values_attribute(types, map, member->type);
		} else if (strcmp(attribute, "key") == 0 || strcmp(attribute, "value") == 0) {
			err = read_type_attribute(types, &map->def, attribute, member->type);
		} else {
			err = read_numeric_attribute(types, &map->def, attribute, member->type);
		}
	}
	if (err == 0 && map->def.type == BPF_MAP_TYPE_UNSPEC)
		return fail_attribute(&map->def, "type", "is missing");
	return err;
}

static int
read_inner_template(struct xdpb_loader *loader, struct declaration *outer)
{
	struct declaration *inner;
	int err;

	if (outer->def.type != BPF_MAP_TYPE_ARRAY_OF_MAPS &&
	    outer->def.type != BPF_MAP_TYPE_HASH_OF_MAPS)
		return fail_attribute(&outer->def, "values",
		                      "needs a program array or a map of maps");
	inner = XDPB_ARENA_NEW(&loader->arena, struct declaration, 1);
	if (inner == NULL)
		return -ENOMEM;
	inner->def.name = xdpb_loader_text(loader, "%s.inner", outer->def.name);
	if (inner->def.name == NULL)
		return -ENOMEM;
	outer->def.inner = &inner->def;
	err = read_declaration(&loader->types, outer->values_type, inner);
	if (err == 0 && inner->has_values)
		return fail_attribute(&inner->def, "values", "cannot be used in an inner map");
	return err;
}

static int
add_map(struct xdpb_loader *loader, uint32_t section, uint32_t offset,
        const struct declaration *map)
{
	struct xdpb_map_place place = {
		.offset = offset,
		.map = loader->maps.count,
		.slots_offset = map->has_values ? offset + map->values_offset : 0,
	};

	if (!XDPB_PUSH(&loader->sections[section].maps, place) ||
	    !XDPB_PUSH(&loader->maps, (struct xdpb_image_map){.def = map->def}))
		return -ENOMEM;
	return 0;
}

static int
load_typed_maps(struct xdpb_loader *loader, uint32_t section)
{
	const struct xdpb_types *types = &loader->types;
	const struct btf_type *datasec;
	int err = 0;

	if (loader->sections[section].datasec == 0)
		return xdpb_fail(EINVAL,
		                 "the maps in section .maps need BTF: compile with clang -g");
	datasec = xdpb_type(types, loader->sections[section].datasec);
	for (uint32_t i = 0; err == 0 && i < btf_vlen(datasec); i++) {
		const struct btf_var_secinfo *place = &btf_var_secinfos(datasec)[i];
		const struct btf_type *variable = xdpb_type(types, place->type);
		struct declaration map = {.def.name = xdpb_type_name(types, variable)};

		err = read_declaration(types, variable->type, &map);
		if (err == 0 && map.has_values && map.def.type != BPF_MAP_TYPE_PROG_ARRAY)
			err = read_inner_template(loader, &map);
		if (err == 0)
			err = add_map(loader, section, place->offset, &map);
	}
	return err;
}

/* The struct bpf_map_def of old libbpf and iproute2's struct bpf_elf_map start alike. */
static int
load_legacy_map(struct xdpb_loader *loader, const struct xdpb_symbol *symbol)
{
	struct {
		uint32_t type, key_size, value_size, max_entries, flags;
		uint32_t id; /* iproute2 only */
	} legacy = {0};
	struct declaration map = {0};

	if (symbol->size < sizeof(legacy) - sizeof(legacy.flags) - sizeof(legacy.id))
		return xdpb_fail(EINVAL, "legacy map '%s' is too short for a definition",
		                 symbol->name);
	memcpy(&legacy, loader->elf.sections[symbol->section].bytes + symbol->offset,
	       symbol->size < sizeof(legacy) ? symbol->size : sizeof(legacy));
	map.def = (struct xdpb_map_def){
		.name = symbol->name,
		.type = legacy.type,
		.key_size = legacy.key_size,
		.value_size = legacy.value_size,
		.max_entries = legacy.max_entries,
		.flags = legacy.flags,
	};
	if (legacy.type == BPF_MAP_TYPE_ARRAY_OF_MAPS || legacy.type == BPF_MAP_TYPE_HASH_OF_MAPS)
		return xdpb_fail(ENOTSUP, "legacy map '%s' is a map of maps: declare it in .maps",
		                 symbol->name);

	struct xdpb_map_id id = {legacy.id, loader->maps.count};

	if (legacy.type == BPF_MAP_TYPE_PROG_ARRAY && symbol->size >= sizeof(legacy) &&
	    !XDPB_PUSH(&loader->map_ids, id))
		return -ENOMEM;
	return add_map(loader, symbol->section, symbol->offset, &map);
}

int
xdpb_load_maps(struct xdpb_loader *loader)
{
	const struct xdpb_elf *elf = &loader->elf;
	uint32_t typed = xdpb_elf_find_stored(elf, ".maps");
	int err = typed != 0 ? load_typed_maps(loader, typed) : 0;

	for (uint32_t i = 0; err == 0 && i < elf->symbol_count; i++) {
		const struct xdpb_symbol *symbol = &elf->symbols[i];
		const struct xdpb_section *section = &elf->sections[symbol->section];

		if (symbol->type != STT_SECTION && section->bytes != NULL && !section->executable &&
		    xdpb_name_in_family(section->name, "maps", '/'))
			err = load_legacy_map(loader, symbol);
	}
	for (uint32_t i = 0; i < elf->section_count; i++)
		XDPB_SORT_BY_KEY(&loader->sections[i].maps);
	XDPB_SORT_BY_KEY(&loader->map_ids);
	return err;
}

uint32_t
xdpb_loader_map_at(const struct xdpb_loader *loader, uint32_t section, int64_t offset)
{
	const struct xdpb_section_use *use = &loader->sections[section];
	uint32_t index = XDPB_COUNT_BELOW(&use->maps, offset);

	if (index == use->maps.count || use->maps.items[index].offset != offset)
		return XDPB_NO_INDEX;
	return use->maps.items[index].map;
}
