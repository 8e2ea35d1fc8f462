/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the field that a CO-RE relocation means, in the object's types and in the target's. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "object/core.h"

enum {
	MAX_STEPS = 64, /* as in libbpf */
	MAX_DIGITS = 9,
	REGISTER_BITS = 64,
};

/* Reads a number and the colon that may follow it. */
static bool
next_index(const char **path, uint32_t *index)
{
	uint32_t digits = 0;

	for (*index = 0; digits < MAX_DIGITS && **path >= '0' && **path <= '9'; digits++)
		*index = *index * 10 + (*(*path)++ - '0');
	if (digits == 0 || (**path != ':' && **path != '\0'))
		return false;
	*path += **path == ':';
	return true;
}

static void
enter_element(const struct xdpb_types *types, struct xdpb_core_field *field, uint32_t type,
              uint32_t index)
{
	field->type = type;
	field->bit_offset += (uint64_t)index * types->facts[type].size * CHAR_BIT;
	field->bitfield_size = 0;
}

static void
enter_member(struct xdpb_core_field *field, const struct btf_type *parent, uint32_t index)
{
	field->type = btf_members(parent)[index].type;
	field->bit_offset += btf_member_bit_offset(parent, index);
	field->bitfield_size = btf_member_bitfield_size(parent, index);
}

/* Looks into anonymous structures and unions too. */
static bool
enter_named_member(const struct xdpb_types *types, struct xdpb_core_field *field, const char *name)
{
	const struct btf_type *parent = xdpb_type_bare(types, field->type);

	for (uint32_t i = 0; btf_is_composite(parent) && i < btf_vlen(parent); i++) {
		const char *found = xdpb_type_string(types, btf_members(parent)[i].name_off);
		struct xdpb_core_field member = *field;

		enter_member(&member, parent, i);
		if (found[0] == '\0' ? enter_named_member(types, &member, name)
		                     : strcmp(found, name) == 0) {
			*field = member;
			return true;
		}
	}
	return false;
}

static bool
enter_target_element(const struct xdpb_types *types, struct xdpb_core_field *field, uint32_t index)
{
	const struct btf_type *array = xdpb_type_bare(types, field->type);

	/* An array without elements is a flexible one. */
	if (!btf_is_array(array) ||
	    (btf_array(array)->nelems != 0 && index >= btf_array(array)->nelems))
		return false;
	enter_element(types, field, btf_array(array)->type, index);
	return true;
}

static bool
step(const struct xdpb_core *core, uint32_t index, struct xdpb_core_access *access)
{
	const struct btf_type *parent = xdpb_type_bare(core->local, access->local.type);
	const char *name;

	if (btf_is_array(parent)) {
		enter_element(core->local, &access->local, btf_array(parent)->type, index);
		access->in_target = access->in_target &&
		                    enter_target_element(&core->target, &access->target, index);
		return true;
	}
	if (!btf_is_composite(parent) || index >= btf_vlen(parent))
		return false;
	enter_member(&access->local, parent, index);
	name = xdpb_type_string(core->local, btf_members(parent)[index].name_off);
	if (name[0] != '\0') {
		access->name = name;
		access->in_target =
			access->in_target &&
			enter_named_member(&core->target, &access->target, name) &&
			xdpb_core_fields_agree(core, access->local.type, access->target.type);
	}
	return true;
}

bool
xdpb_core_follow(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id,
                 const char *path, struct xdpb_core_access *access)
{
	uint32_t index;

	*access = (struct xdpb_core_access){.name = "", .in_target = target_id != 0};
	/* The first number indexes the pointer as if it were an array. */
	if (!next_index(&path, &index))
		return false;
	enter_element(core->local, &access->local, local_id, index);
	enter_element(&core->target, &access->target, target_id, index);
	for (uint32_t steps = 1; *path != '\0'; steps++)
		if (steps == MAX_STEPS || !next_index(&path, &index) || !step(core, index, access))
			return false;
	return true;
}

bool
xdpb_core_field_value(const struct xdpb_core *core, const struct xdpb_core_field *field,
                      enum bpf_core_relo_kind kind, uint64_t *value)
{
	const struct btf_type *type = xdpb_type_bare(&core->target, field->type);
	uint64_t size = core->target.facts[field->type].size;
	uint64_t bits = field->bitfield_size != 0 ? field->bitfield_size : size * CHAR_BIT;
	uint64_t offset = field->bit_offset / CHAR_BIT;

	/* A bitfield is read as the aligned integer around it; none in the target straddles two. */
	if (field->bitfield_size != 0)
		offset -= offset % size;
	switch (kind) {
	case BPF_CORE_FIELD_BYTE_OFFSET:
		*value = offset;
		return offset <= INT32_MAX;
	case BPF_CORE_FIELD_BYTE_SIZE:
		*value = size;
		return true;
	case BPF_CORE_FIELD_SIGNED:
		*value = btf_is_int(type) ? (btf_int_encoding(type) & BTF_INT_SIGNED) != 0
		                          : btf_is_any_enum(type) && btf_kflag(type);
		return true;
	case BPF_CORE_FIELD_LSHIFT_U64:
		*value = REGISTER_BITS - (field->bit_offset + bits - offset * CHAR_BIT);
		return bits <= REGISTER_BITS;
	case BPF_CORE_FIELD_RSHIFT_U64:
		*value = REGISTER_BITS - bits;
		return bits <= REGISTER_BITS;
	default:
		return false;
	}
}
