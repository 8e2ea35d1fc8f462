/* SPDX-License-Identifier: BSD-3-Clause */
/* What DEVMAP, DEVMAP_HASH, CPUMAP and XSKMAP share. */
#ifndef XDPB_MAP_REDIRECT_TABLE_H
#define XDPB_MAP_REDIRECT_TABLE_H

#include "map/redirect_read.h"

/* Operations that the four types share. */
int xdpb_redirect_init(struct xdpb_map *map);
void xdpb_redirect_release(struct xdpb_map *map);
int xdpb_redirect_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags);
bool xdpb_redirect_owns(const struct xdpb_map *map, const void *address, size_t size);
const uint64_t *xdpb_redirect_slot_words(const struct xdpb_map *map);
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
