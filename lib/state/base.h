/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the map file held at the last start: the base of a three-way merge with today's file and the
 * saved maps. Each entry is its key and a digest of its value, and is saved as "KEY DIGEST" in
 * hexadecimal. Values without a key are their own key, with their count as the digest. A variable's
 * key is a digest of its name.
 */
#ifndef XDPB_STATE_BASE_H
#define XDPB_STATE_BASE_H

#include "state/reader.h"

#include "common/arena.h"

struct xdpb_base_row {
	uint64_t digest;
	uint64_t mark; /* for whoever sorts or merges */
	uint8_t key[];
};

struct xdpb_base_map {
	char *name; /* escaped */
	uint32_t key_size;
	uint32_t count;
	uint32_t capacity;
	uint8_t *rows;
};

struct xdpb_base {
	uint32_t users;
	void *by_name; /* a tree of tsearch(3) */
	XDPB_VECTOR(struct xdpb_base_map *) maps;
};

/* Those that give a pointer fail with ENOMEM. */
struct xdpb_base *xdpb_base_create(void);

/* These two take NULL. */
struct xdpb_base *xdpb_base_share(struct xdpb_base *base);
void xdpb_base_release(struct xdpb_base *base);

/* NULL if there is none, or `base` is NULL. */
struct xdpb_base_map *xdpb_base_find(const struct xdpb_base *base, const char *name);

/* Adds the map, unless it is there. */
struct xdpb_base_map *xdpb_base_need(struct xdpb_base *base, const char *name);

/* Exchanges what two bases have for a map. Errors: ENOMEM. */
int xdpb_base_exchange(struct xdpb_base *first, struct xdpb_base *second, const char *name);

/* The first key sets the size of all. Errors: EINVAL, another size; ENOMEM. */
int xdpb_base_add(struct xdpb_base_map *map, const void *key, uint32_t key_size, uint64_t digest);

/* Call it after the last add. Of rows with one key the last stays or, with `sum`, their total. */
void xdpb_base_sort(struct xdpb_base_map *map, bool sum);

struct xdpb_base_row *xdpb_base_row_at(const struct xdpb_base_map *map, uint32_t index);

/* NULL if there is none, or `map` is NULL. */
struct xdpb_base_row *xdpb_base_lookup(const struct xdpb_base_map *map, const void *key,
                                       uint32_t key_size);

/* Either may be NULL, which equals nothing. */
bool xdpb_base_equal(const struct xdpb_base *first, const struct xdpb_base *second);

void xdpb_base_write(const struct xdpb_base *base, FILE *out);

/* Errors: the reader's. */
int xdpb_base_read(struct xdpb_base *base, struct xdpb_reader *reader);

#endif
