/* SPDX-License-Identifier: BSD-3-Clause */
/* Contents that no element command shows, for saving and restoring maps. */
#ifndef XDPB_MAP_CONTENTS_H
#define XDPB_MAP_CONTENTS_H

#include "map/map.h"

/*
 * Copies the next key of a hash of any kind or a trie, in no useful order. `position` is at first
 * 0. Unlike xdpb_map_control_next_key(), a scan never starts again: it gives each key that stays in
 * the map once, and at most max_entries keys in all. A key that leaves and returns may come twice.
 */
bool xdpb_map_scan(struct xdpb_map *map, uint32_t *position, void *key);

/* A quicker scan of a hash, with the value. Beside a writer, both may be torn or another key's. */
bool xdpb_hash_peek(struct xdpb_map *map, uint32_t *position, void *key, void *value);

/* Copies the value of exactly this key, under the value's lock if it has one. False if absent. */
bool xdpb_map_read_entry(struct xdpb_map *map, const void *key, void *value);

/* Values are numbered so that one keeps its number while others come and go. At first zeroed. */
struct xdpb_queue_cursor {
	uint64_t next;
	uint64_t end;
	bool started;
};

/*
 * Copies the next value of a queue or a stack, oldest first. Each value that stays comes once, and
 * there are no more than it held at the start. False past the last.
 */
bool xdpb_queue_read(struct xdpb_map *map, struct xdpb_queue_cursor *cursor, void *value);

/* The plain hash that a HASH_OF_MAPS is built on. Each value begins with an inner map's address. */
struct xdpb_map *xdpb_outer_hash(const struct xdpb_map *map);

/* Of a map of slots by index, such as a devmap: a word for each, which is 0 until it is set. */
const uint64_t *xdpb_map_slot_words(const struct xdpb_map *map);

/* A Bloom filter's live bits, which mean the same in every process and on every CPU. */
uint64_t *xdpb_bloom_words(struct xdpb_map *map, size_t *word_count);

#endif
