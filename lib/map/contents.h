/* SPDX-License-Identifier: BSD-3-Clause */
/* Contents that no element command shows, for saving and restoring maps. */
#ifndef XDPB_MAP_CONTENTS_H
#define XDPB_MAP_CONTENTS_H

#include "map/map.h"

/* Copies a queue's or a stack's value at `position`, oldest first. False past the last. */
bool xdpb_queue_read(struct xdpb_map *map, uint32_t position, void *value);

/* A Bloom filter's live bits, which mean the same in every process and on every CPU. */
uint64_t *xdpb_bloom_words(struct xdpb_map *map, size_t *word_count);

#endif
