/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/sanitizer.h"

enum {
#ifdef XDPB_ADDRESS_SANITIZER
	/* A chunk for each allocation, so that the sanitizer sees its end. */
	CHUNK_BYTES = 0,
	GRAIN = 1,
#else
	CHUNK_BYTES = 64 * 1024,
	GRAIN = alignof(max_align_t),
#endif
	FIRST_CAPACITY = 8,
};

struct xdpb_arena_chunk {
	struct xdpb_arena_chunk *next;
	alignas(max_align_t) char bytes[];
};

void *
xdpb_arena_alloc(struct xdpb_arena *arena, size_t count, size_t item_size)
{
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2) {
		xdpb_fail_memory();
		return NULL;
	}
	size = RTE_ALIGN_CEIL(size, GRAIN);
	if (arena->chunks == NULL || size > arena->free_bytes) {
		size_t chunk_bytes = RTE_MAX(size, CHUNK_BYTES);
		struct xdpb_arena_chunk *chunk = calloc(1, sizeof(*chunk) + chunk_bytes);

		if (chunk == NULL) {
			xdpb_fail_memory();
			return NULL;
		}
		chunk->next = arena->chunks;
		arena->chunks = chunk;
		arena->free_bytes = chunk_bytes;
	}
	arena->free_bytes -= size;
	return arena->chunks->bytes + arena->free_bytes;
}

void
xdpb_arena_free(struct xdpb_arena *arena)
{
	while (arena->chunks != NULL) {
		struct xdpb_arena_chunk *chunk = arena->chunks;

		arena->chunks = chunk->next;
		free(chunk);
	}
	arena->free_bytes = 0;
}

bool
xdpb_vector_grow(void *items_pointer, uint32_t *capacity, size_t item_size)
{
	void **items = (void **)items_pointer;
	uint32_t wanted = *capacity != 0 ? *capacity * 2 : FIRST_CAPACITY;
	void *grown = wanted > *capacity ? reallocarray(*items, wanted, item_size) : NULL;

	if (grown == NULL) {
		xdpb_fail_memory();
		return false;
	}
	*items = grown;
	*capacity = wanted;
	return true;
}

void *
xdpb_alloc_lines(size_t size)
{
	size_t whole_lines = RTE_CACHE_LINE_ROUNDUP(size);
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, whole_lines);

	if (memory == NULL) {
		(void)xdpb_fail_memory();
		return NULL;
	}
	return memset(memory, 0, whole_lines);
}
