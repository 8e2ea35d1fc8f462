/* SPDX-License-Identifier: BSD-3-Clause */
/* Layouts from BTF. Each step returns false for a type that is unfit, or when memory runs out. */
#include "mapfile/layout.h"

#include <string.h>

#include <bpf/btf.h>
#include <rte_bitops.h>
#include <rte_common.h>

enum {
	MAX_DEPTH = 32,
	MAX_ALIASES = 32,
	MAX_PARTS = 1 << 18,
	MAX_INTEGER_SIZE = 16,
};

struct builder {
	struct xdpb_arena *arena;
	const struct btf *btf;
	int64_t parts_left;
	bool out_of_memory;
};

/* What the well-known names of types say beyond their structure. */
static const struct {
	const char *name;
	uint32_t size;
	uint32_t flags;
} known_types[] = {
	{"char", 1, XDPB_LAYOUT_CHAR | XDPB_LAYOUT_EITHER_SIGN},
	{"__be16", 2, XDPB_LAYOUT_BIG_ENDIAN},
	{"__be32", 4, XDPB_LAYOUT_BIG_ENDIAN | XDPB_LAYOUT_ADDRESS},
	{"__be64", 8, XDPB_LAYOUT_BIG_ENDIAN},
	{"in_addr", 4, XDPB_LAYOUT_ADDRESS},
	{"in6_addr", 16, XDPB_LAYOUT_ADDRESS},
	{"ether_addr", 6, XDPB_LAYOUT_ADDRESS},
};

static const struct xdpb_layout byte = {.kind = XDPB_LAYOUT_INTEGER, .size = 1};

static const struct xdpb_layout *build(struct builder *builder, uint32_t id, int depth);

static void *
allocate(struct builder *builder, size_t count, size_t item_size)
{
	void *items = xdpb_arena_alloc(builder->arena, count, item_size);

	builder->out_of_memory |= items == NULL;
	return items;
}

static const char *
name_at(const struct builder *builder, uint32_t offset)
{
	const char *name = btf__name_by_offset(builder->btf, offset);

	return name != NULL ? name : "";
}

static bool
is_integer_size(uint32_t size)
{
	return rte_is_power_of_2(size) && size <= MAX_INTEGER_SIZE;
}

static struct xdpb_layout
untyped(uint32_t size)
{
	if (is_integer_size(size))
		return (struct xdpb_layout){.kind = XDPB_LAYOUT_INTEGER,
		                            .flags = XDPB_LAYOUT_UNTYPED | XDPB_LAYOUT_EITHER_SIGN,
		                            .size = size};
	return (struct xdpb_layout){.kind = XDPB_LAYOUT_ARRAY,
	                            .flags = XDPB_LAYOUT_UNTYPED,
	                            .size = size,
	                            .count = size,
	                            .element = &byte};
}

static bool
build_integer(const struct btf_type *type, struct xdpb_layout *layout)
{
	uint8_t encoding = btf_int_encoding(type);

	layout->kind = (encoding & BTF_INT_BOOL) != 0 ? XDPB_LAYOUT_BOOL : XDPB_LAYOUT_INTEGER;
	layout->flags = (encoding & BTF_INT_SIGNED) != 0 ? XDPB_LAYOUT_SIGNED : 0;
	layout->size = type->size;
	return is_integer_size(type->size);
}

static bool
build_enum(struct builder *builder, const struct btf_type *type, struct xdpb_layout *layout)
{
	uint32_t count = btf_vlen(type);
	struct xdpb_enumerator *names = allocate(builder, count, sizeof(struct xdpb_enumerator));

	if (names == NULL)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		if (btf_is_enum64(type)) {
			names[i].name = name_at(builder, btf_enum64(type)[i].name_off);
			names[i].value = btf_enum64_value(&btf_enum64(type)[i]);
		} else {
			int32_t value = btf_enum(type)[i].val;

			names[i].name = name_at(builder, btf_enum(type)[i].name_off);
			names[i].value = btf_kflag(type) ? (uint64_t)value : (uint32_t)value;
		}
	}
	/* Older compilers do not record an enum's sign. */
	layout->flags = XDPB_LAYOUT_EITHER_SIGN | (btf_kflag(type) ? XDPB_LAYOUT_SIGNED : 0);
	layout->kind = XDPB_LAYOUT_INTEGER;
	layout->size = type->size;
	layout->count = count;
	layout->enumerators = names;
	builder->parts_left -= count;
	return is_integer_size(type->size);
}

static bool
build_array(struct builder *builder, const struct btf_type *type, struct xdpb_layout *layout,
            int depth)
{
	const struct xdpb_layout *element = build(builder, btf_array(type)->type, depth + 1);

	if (element == NULL)
		return false;
	layout->kind = XDPB_LAYOUT_ARRAY;
	layout->element = element;
	layout->count = element->size != 0 ? btf_array(type)->nelems : 0;
	/* Four __be32 are how programs spell an IPv6 address. */
	if ((element->flags & XDPB_LAYOUT_BIG_ENDIAN) != 0 && element->size == 4 &&
	    layout->count == 4)
		layout->flags = XDPB_LAYOUT_ADDRESS;
	return !__builtin_mul_overflow(element->size, layout->count, &layout->size);
}

static bool
build_member(struct builder *builder, const struct btf_type *record, uint32_t index,
             struct xdpb_member *member, int depth)
{
	const struct xdpb_layout *layout =
		build(builder, btf_members(record)[index].type, depth + 1);

	if (layout == NULL)
		return false;
	*member = (struct xdpb_member){
		.name = name_at(builder, btf_members(record)[index].name_off),
		.layout = layout,
		.bit_offset = btf_member_bit_offset(record, index),
		.bits = (uint8_t)btf_member_bitfield_size(record, index),
	};

	uint64_t bits = member->bits != 0 ? member->bits : layout->size * UINT64_C(8);
	bool scalar = layout->kind == XDPB_LAYOUT_INTEGER || layout->kind == XDPB_LAYOUT_BOOL;
	if (member->bits != 0 ? !scalar || bits > layout->size * UINT64_C(8)
	                      : member->bit_offset % 8 != 0)
		return false;
	return member->bit_offset + bits <= record->size * UINT64_C(8);
}

/* Replaces anonymous members with their own. Counts them, and writes them if `flat` is set. */
static uint32_t
flatten(const struct xdpb_member *declared, uint32_t declared_count, struct xdpb_member *flat)
{
	uint32_t count = 0;

	for (const struct xdpb_member *each = declared; each < declared + declared_count; each++) {
		if (each->name[0] != '\0') {
			if (flat != NULL)
				flat[count] = *each;
			count++;
		} else if (each->layout->kind == XDPB_LAYOUT_RECORD) {
			for (uint32_t i = 0; flat != NULL && i < each->layout->count; i++) {
				flat[count + i] = each->layout->members[i];
				flat[count + i].bit_offset += each->bit_offset;
			}
			count += each->layout->count;
		}
	}
	return count;
}

static bool
build_record(struct builder *builder, const struct btf_type *type, struct xdpb_layout *layout,
             int depth)
{
	uint32_t count = btf_vlen(type);
	struct xdpb_member *declared = allocate(builder, count, sizeof(struct xdpb_member));

	for (uint32_t i = 0; i < count; i++)
		if (declared == NULL || !build_member(builder, type, i, &declared[i], depth))
			return false;
	layout->count = flatten(declared, count, NULL);

	struct xdpb_member *flat = allocate(builder, layout->count, sizeof(struct xdpb_member));
	if (flat == NULL)
		return false;
	flatten(declared, count, flat);
	layout->kind = XDPB_LAYOUT_RECORD;
	layout->size = type->size;
	layout->members = flat;
	layout->bare = layout->count == 1 ? flat : NULL;
	if (btf_is_union(type) || (count == 1 && declared[0].name[0] == '\0' &&
	                           (declared[0].layout->flags & XDPB_LAYOUT_UNION) != 0))
		layout->flags = XDPB_LAYOUT_UNION;
	return true;
}

static bool
build_kind(struct builder *builder, const struct btf_type *type, struct xdpb_layout *layout,
           int depth)
{
	switch (btf_kind(type)) {
	case BTF_KIND_INT:
		return build_integer(type, layout);
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return build_enum(builder, type, layout);
	case BTF_KIND_ARRAY:
		return build_array(builder, type, layout, depth);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return build_record(builder, type, layout, depth);
	case BTF_KIND_PTR:
		*layout = untyped(sizeof(uint64_t));
		return true;
	case BTF_KIND_FLOAT: /* as bytes, lest a number be taken for its value */
		*layout = untyped(0);
		layout->size = layout->count = type->size;
		return true;
	default:
		return false;
	}
}

/* The type behind typedefs and qualifiers. Sets a bit in `known` for each well-known name. */
static const struct btf_type *
resolve(const struct builder *builder, uint32_t id, uint32_t *known)
{
	for (int step = 0; step < MAX_ALIASES; step++) {
		const struct btf_type *type = btf__type_by_id(builder->btf, id);

		if (type == NULL)
			return NULL;
		for (size_t i = 0; i < RTE_DIM(known_types) && !btf_is_var(type); i++)
			if (strcmp(name_at(builder, type->name_off), known_types[i].name) == 0)
				*known |= 1U << i;
		if (!btf_is_mod(type) && !btf_is_typedef(type) && !btf_is_var(type))
			return type;
		id = type->type;
	}
	return NULL;
}

static const struct xdpb_layout *
build(struct builder *builder, uint32_t id, int depth)
{
	uint32_t known = 0;
	const struct btf_type *type = resolve(builder, id, &known);

	if (type == NULL || depth > MAX_DEPTH || --builder->parts_left < 0)
		return NULL;

	struct xdpb_layout *layout = allocate(builder, 1, sizeof(struct xdpb_layout));
	if (layout == NULL || !build_kind(builder, type, layout, depth))
		return NULL;
	for (size_t i = 0; i < RTE_DIM(known_types); i++)
		if ((known & 1U << i) != 0 && layout->size == known_types[i].size)
			layout->flags |= known_types[i].flags;
	return layout;
}

const struct xdpb_layout *
xdpb_layout_build(struct xdpb_arena *arena, const struct btf *btf, uint32_t type, uint32_t size)
{
	struct builder builder = {.arena = arena, .btf = btf, .parts_left = MAX_PARTS};
	const struct xdpb_layout *typed =
		btf != NULL && type != 0 ? build(&builder, type, 0) : NULL;

	/* Without its type, the same text could stand for other bytes. */
	if (builder.out_of_memory)
		return NULL;
	if (typed != NULL && typed->size == size)
		return typed;

	struct xdpb_layout *layout = XDPB_ARENA_NEW(arena, struct xdpb_layout, 1);
	if (layout != NULL)
		*layout = untyped(size);
	return layout;
}
