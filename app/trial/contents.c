/* SPDX-License-Identifier: BSD-3-Clause */
#include "contents.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <linux/bpf.h>

#include <rte_common.h>

#include "digest.h"

static const enum map_kind kinds[] = {
	[BPF_MAP_TYPE_ARRAY] = KIND_ARRAY,         [BPF_MAP_TYPE_ARRAY_OF_MAPS] = KIND_MAPS,
	[BPF_MAP_TYPE_BLOOM_FILTER] = KIND_BLOOM,  [BPF_MAP_TYPE_CPUMAP] = KIND_CPUS,
	[BPF_MAP_TYPE_DEVMAP] = KIND_DEVICES,      [BPF_MAP_TYPE_DEVMAP_HASH] = KIND_DEVICES,
	[BPF_MAP_TYPE_HASH] = KIND_HASH,           [BPF_MAP_TYPE_HASH_OF_MAPS] = KIND_MAPS,
	[BPF_MAP_TYPE_LPM_TRIE] = KIND_HASH,       [BPF_MAP_TYPE_LRU_HASH] = KIND_LRU,
	[BPF_MAP_TYPE_LRU_PERCPU_HASH] = KIND_LRU, [BPF_MAP_TYPE_PERCPU_ARRAY] = KIND_ARRAY,
	[BPF_MAP_TYPE_PERCPU_HASH] = KIND_HASH,    [BPF_MAP_TYPE_PERF_EVENT_ARRAY] = KIND_PERF,
	[BPF_MAP_TYPE_PROG_ARRAY] = KIND_PROGRAMS, [BPF_MAP_TYPE_QUEUE] = KIND_QUEUE,
	[BPF_MAP_TYPE_RINGBUF] = KIND_RING,        [BPF_MAP_TYPE_STACK] = KIND_STACK,
	[BPF_MAP_TYPE_XSKMAP] = KIND_SOCKETS,
};

struct map_shape
map_shape_of(struct xdpb_map *map, uint32_t cpus)
{
	struct map_shape shape = {.map = map, .info.size = sizeof(shape.info)};

	xdpb_map_get_info(map, &shape.info);
	if (shape.info.type < sizeof(kinds) / sizeof(*kinds))
		shape.kind = kinds[shape.info.type];
	shape.slots = RTE_MIN(shape.info.cpus, cpus);
	shape.slot_size = RTE_ALIGN_CEIL(shape.info.value_size, 8);
	shape.value_size = shape.slots > 0 ? shape.slots * shape.slot_size : shape.info.value_size;
	return shape;
}

bool
map_has_results(const struct map_shape *shape)
{
	return shape->kind >= KIND_ARRAY && shape->kind <= KIND_STACK;
}

uint32_t
map_value_program(const struct map_shape *shape, const void *value)
{
	uint32_t words[2] = {0};

	memcpy(words, value, RTE_MIN(shape->value_size, sizeof(words)));
	if (shape->kind == KIND_PROGRAMS)
		return words[0];
	return shape->kind == KIND_DEVICES || shape->kind == KIND_CPUS ? words[1] : 0;
}

bool
is_all_zero(const void *bytes, size_t length)
{
	const uint8_t *first = bytes;

	return length == 0 || (*first == 0 && memcmp(first, first + 1, length - 1) == 0);
}

void
contents_add(struct contents *contents, const void *key, const void *value)
{
	const struct map_shape *shape = contents->shape;

	if (shape->kind == KIND_ARRAY && is_all_zero(value, shape->value_size))
		return;
	if (contents->count == contents->capacity) {
		contents->capacity = RTE_MAX(contents->capacity * 2, 1UL);
		contents->keys = must(reallocarray(contents->keys, contents->capacity,
		                                   RTE_MAX(shape->info.key_size, 1U)));
		contents->values =
			must(reallocarray(contents->values, contents->capacity, shape->value_size));
	}

	uint8_t *copy = contents->values + contents->count * shape->value_size;

	if (shape->info.key_size > 0)
		memcpy(contents->keys + contents->count * shape->info.key_size, key,
		       shape->info.key_size);
	memcpy(copy, value, shape->value_size);
	for (size_t slot = 0; slot < shape->slots; slot++)
		memset(copy + slot * shape->slot_size + shape->info.value_size, 0,
		       shape->slot_size - shape->info.value_size);
	contents->count++;
}

static int
add_visited(const void *key, const void *value, void *contents)
{
	contents_add(contents, key, value);
	return 0;
}

enum status
contents_read(struct contents *contents)
{
	if (xdpb_map_for_each(contents->shape->map, add_visited, contents) < 0)
		return FAIL_LIBRARY(STATUS_MACHINE);
	return STATUS_OK;
}

enum status
contents_read_file(struct contents *contents, const struct xdpb_object *object, const char *path)
{
	struct xdpb_mapfile *file = xdpb_mapfile_open(path);
	enum status status = STATUS_OK;

	if (file == NULL)
		return FAIL(
			STATUS_USAGE,
			"%s: a map file for a Bloom filter is read twice, so it cannot be a pipe",
			path);
	if (xdpb_mapfile_for_each(file, object, contents->shape->map, add_visited, contents) < 0)
		status = FAIL_LIBRARY(STATUS_MACHINE);
	xdpb_mapfile_close(file);
	return status;
}

void
contents_reverse(struct contents *contents)
{
	struct contents reversed = {.shape = contents->shape};

	for (size_t i = contents->count; i > 0; i--)
		contents_add(&reversed, contents_key(contents, i - 1),
		             contents_value(contents, i - 1));
	contents_free(contents);
	*contents = reversed;
}

uint64_t
contents_digest(const struct contents *contents)
{
	const struct map_shape *shape = contents->shape;
	/* An inner map's size can come from the map file. Other sizes may follow the CPU count. */
	uint64_t digest =
		shape->kind == KIND_HASH || shape->kind == KIND_LRU ? shape->info.max_entries : 0;

	digest = digest_add(DIGEST_START, &digest, sizeof(digest));
	for (size_t i = 0; i < contents->count; i++) {
		digest = digest_add(digest, contents_key(contents, i), shape->info.key_size);
		digest = digest_add(digest, contents_value(contents, i), shape->value_size);
	}
	return digest;
}

void
contents_free(struct contents *contents)
{
	free(contents->keys);
	free(contents->values);
	*contents = (struct contents){.shape = contents->shape};
}
