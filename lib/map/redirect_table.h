/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table behind DEVMAP, DEVMAP_HASH, CPUMAP and XSKMAP.
 *
 * A slot has room for two entries. The writer fills the one that is not in use and then flips the
 * slot's state, so a reader never waits, and tries again only if the state changed as it copied.
 * The states lie together, so that a lookup in a large table touches little memory.
 */
#ifndef XDPB_MAP_REDIRECT_TABLE_H
#define XDPB_MAP_REDIRECT_TABLE_H

#include "map/redirect.h"

struct xdpb_redirect_table {
	struct xdpb_map map;
	struct xdpb_map *index; /* DEVMAP_HASH: key to slot. Elsewhere the key is the slot. */
	uint64_t *states;
	struct xdpb_redirect_slot *slots;
	uint32_t home_mask;  /* a hash puts a key in the slot that its low bits name, if it can */
	uint32_t slots_used; /* none from here on has ever been set */
	uint32_t first_free; /* none before it is free */
	struct xdpb_redirect_hook hook;
	bool hook_refused;
};

/* Operations that the four types share. */
int xdpb_redirect_init(struct xdpb_map *map);
void xdpb_redirect_release(struct xdpb_map *map);
int xdpb_redirect_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags);
bool xdpb_redirect_owns(const struct xdpb_map *map, const void *address, size_t size);
int xdpb_redirect_check_value_size(const struct xdpb_map_def *def);

/* The checks on an update where the key is the slot. */
int xdpb_redirect_check_indexed(const struct xdpb_map *map, uint32_t key, uint64_t flags);

/* Both ask the hook. Setting gives -E2BIG if a hash is full; clearing no entry succeeds. */
int xdpb_redirect_set(struct xdpb_map *map, uint32_t key, const void *value, const void *program);
int xdpb_redirect_clear(struct xdpb_map *map, uint32_t key);

/* A delete where the key is the slot. */
int xdpb_redirect_remove_indexed(struct xdpb_map *map, const void *key);

/* These two take a map of any type. The program that a value names, or 0. */
uint32_t xdpb_redirect_program_id(const struct xdpb_map *map, const void *value);

/* Whether the write that has just failed was refused by the hook, which has set the message. */
bool xdpb_redirect_hook_refused(struct xdpb_map *map);

#endif
