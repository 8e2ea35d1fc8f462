/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps that are declared by their types, in .maps. */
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

	for (size_t i = 0; i < RTE_DIM(fields); i++) {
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
	if (btf_is_struct(xdpb_type_bare(types, pointer->type)))
		xdpb_type_facts_apply(facts, def);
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

	if (!xdpb_type_holds_maps(outer->def.type))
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
	xdpb_loader_complete_sizes(&inner->def);
	return err;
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
			err = xdpb_loader_add_map(loader, section, place->offset, &map.def,
			                          map.has_values ? place->offset + map.values_offset
			                                         : 0);
	}
	return err;
}

int
xdpb_load_maps(struct xdpb_loader *loader)
{
	const struct xdpb_elf *elf = &loader->elf;
	uint32_t typed = xdpb_elf_find_stored(elf, ".maps");
	int err = typed != 0 ? load_typed_maps(loader, typed) : 0;

	if (err == 0)
		err = xdpb_load_legacy_maps(loader);
	for (uint32_t i = 0; i < elf->section_count; i++)
		XDPB_SORT_BY_KEY(&loader->sections[i].maps);
	XDPB_SORT_BY_KEY(&loader->map_ids);
	return err;
}
