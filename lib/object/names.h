/* SPDX-License-Identifier: BSD-3-Clause */
/* A table from names to numbers: filled, sorted once, then searched. */
#ifndef XDPB_OBJECT_NAMES_H
#define XDPB_OBJECT_NAMES_H

#include <rte_common.h>

#include "common/arena.h"

struct xdpb_name {
	const char *name;
	uint32_t value;
};

typedef XDPB_VECTOR(struct xdpb_name) xdpb_names;

int xdpb_names_add(xdpb_names *names, const char *name, uint32_t value);
void xdpb_names_sort(xdpb_names *names);

/* The lowest value that has this name, or 0. */
uint32_t xdpb_names_find(const xdpb_names *names, const char *name);

/* The length of a name without its ___flavour suffix. */
size_t xdpb_name_essence(const char *name);

/* The list's own copy of the name, or NULL. */
const char *xdpb_name_among(const char *const *list, size_t count, const char *name);

#define XDPB_NAME_AMONG(list, name) xdpb_name_among(list, RTE_DIM(list), name)

bool xdpb_name_starts(const char *name, const char *prefix);

/* Whether the name is `stem`, alone or followed by `separator` and more. */
bool xdpb_name_in_family(const char *name, const char *stem, char separator);

/* Of `count` items sorted by the uint32_t that each starts with, how many lie below `key`. */
uint32_t xdpb_count_below(const void *items, uint32_t count, size_t item_size, uint64_t key);

/* Sorts items by the uint32_t that each starts with. */
void xdpb_sort_by_key(void *items, uint32_t count, size_t item_size);

#define XDPB_COUNT_BELOW(vector, key) \
	xdpb_count_below((vector)->items, (vector)->count, sizeof(*(vector)->items), key)
#define XDPB_SORT_BY_KEY(vector) \
	xdpb_sort_by_key((vector)->items, (vector)->count, sizeof(*(vector)->items))

#endif
