/* SPDX-License-Identifier: BSD-3-Clause */
/* Contents that no element command shows, for saving and restoring maps. */
#ifndef XDPB_MAP_CONTENTS_H
#define XDPB_MAP_CONTENTS_H

#include "map/map.h"

/* Copies a queue's or a stack's value at `position`, oldest first. False past the last. */
bool xdpb_queue_read(struct xdpb_map *map, uint32_t position, void *value);

/* Of a map of slots by index, such as a devmap: a word for each, which is 0 until it is set. */
const uint64_t *xdpb_map_slot_words(const struct xdpb_map *map);

/* A Bloom filter's live bits, which mean the same in every process and on every CPU. */
uint64_t *xdpb_bloom_words(struct xdpb_map *map, size_t *word_count);

#endif
