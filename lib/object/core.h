/* SPDX-License-Identifier: BSD-3-Clause */
/* CO-RE: the object's view of the kernel's types, held against the types built into the library. */
#ifndef XDPB_OBJECT_CORE_H
#define XDPB_OBJECT_CORE_H

#include <linux/bpf.h>

#include "object/types.h"

struct xdpb_core {
	const struct xdpb_types *local;
	struct xdpb_types target;
	xdpb_names target_names;
	struct xdpb_arena arena;
};

enum xdpb_core_presence {
	XDPB_CORE_ABSENT,
	XDPB_CORE_NAMED, /* Linux has a type of this name, but the target does not describe it */
	XDPB_CORE_DESCRIBED, /* the target has its layout */
};

/* Needs closing even after a failure. */
int xdpb_core_open(struct xdpb_core *core, const struct xdpb_types *local);
void xdpb_core_close(struct xdpb_core *core);

/* Looks for the target's type of the same kind and name, whatever the ___flavour. */
enum xdpb_core_presence xdpb_core_find(const struct xdpb_core *core, uint32_t local_id,
                                       uint32_t *target_id);

/* The target's enumerator of this name, whatever the ___flavour. */
bool xdpb_core_find_enumerator(const struct xdpb_core *core, const struct btf_type *target,
                               const char *name, uint64_t *value);

/* NULL if the type is no enum, or has no such enumerator. */
const char *xdpb_core_enumerator_name(const struct xdpb_types *types, const struct btf_type *type,
                                      uint32_t index);

/* Three ever stricter likenesses: for a field, bpf_core_type_exists(), bpf_core_type_matches(). */
bool xdpb_core_fields_agree(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id);
bool xdpb_core_types_agree(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id);
bool xdpb_core_types_match(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id);

static inline bool
xdpb_core_same_kind(const struct btf_type *a, const struct btf_type *b)
{
	return btf_kind(a) == btf_kind(b) || (btf_is_any_enum(a) && btf_is_any_enum(b));
}

struct xdpb_core_field {
	uint32_t type;
	uint64_t bit_offset;
	uint32_t bitfield_size; /* or 0 */
};

struct xdpb_core_access {
	const char *name; /* of the last member on the way, or "" */
	struct xdpb_core_field local;
	struct xdpb_core_field target;
	bool in_target;
};

/*
 * Follows an access string such as "0:2:1" from a local type and, by name, from the target's
 * (0 if there is none). False if the string does not fit the local type.
 */
bool xdpb_core_follow(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id,
                      const char *path, struct xdpb_core_access *access);

/* What a relocation of this kind asks about a field of the target. False if there is no answer. */
bool xdpb_core_field_value(const struct xdpb_core *core, const struct xdpb_core_field *field,
                           enum bpf_core_relo_kind kind, uint64_t *value);

#endif
