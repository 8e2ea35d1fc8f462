/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * BTF that is safe to walk: every name and type id is in range, members lie within their
 * structure, and only a pointer to a structure or a prototype can close a cycle.
 */
#ifndef XDPB_OBJECT_TYPES_H
#define XDPB_OBJECT_TYPES_H

#include <bpf/btf.h>

#include "object/elf_file.h"
#include "object/map_def.h"

enum {
	XDPB_MAX_TYPE_DEPTH = 128,
};

struct xdpb_type_facts {
	uint32_t size;
	bool sized;    /* unlike void, a function or a forward declaration */
	uint8_t depth; /* of nested types, this one included */
	bool has_lock;
	uint32_t lock_offset;
	uint8_t timers; /* 0, 1, or 2 for more */
	uint32_t timer_offset;
	const char *unsupported_field;
};

struct xdpb_types {
	struct btf *btf; /* NULL if there is none; the owner frees it */
	uint32_t count;  /* void included */
	struct xdpb_type_facts *facts;
};

/* Checks BTF far enough that libbpf will neither complain nor stray when it parses it. */
int xdpb_btf_check(const void *aligned_bytes, uint32_t size);

int xdpb_types_open(struct xdpb_types *types, struct xdpb_arena *arena, const void *bytes,
                    uint32_t size);

/* Notes in `whole` the special fields of a part that lies `offset` bytes into it. */
void xdpb_type_facts_include(struct xdpb_type_facts *whole, const struct xdpb_type_facts *part,
                             uint32_t offset);

/* Gives a map the special fields of its value's type. */
void xdpb_type_facts_apply(const struct xdpb_type_facts *facts, struct xdpb_map_def *def);

/* Skips typedefs and qualifiers. */
uint32_t xdpb_type_bare_id(const struct xdpb_types *types, uint32_t id);

static inline const struct btf_type *
xdpb_type(const struct xdpb_types *types, uint32_t id)
{
	return btf__type_by_id(types->btf, id);
}

static inline const struct btf_type *
xdpb_type_bare(const struct xdpb_types *types, uint32_t id)
{
	return xdpb_type(types, xdpb_type_bare_id(types, id));
}

static inline const char *
xdpb_type_string(const struct xdpb_types *types, uint32_t offset)
{
	return btf__name_by_offset(types->btf, offset);
}

static inline const char *
xdpb_type_name(const struct xdpb_types *types, const struct btf_type *type)
{
	return xdpb_type_string(types, type->name_off);
}

#endif
