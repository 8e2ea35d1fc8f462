/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is freed in one call, and growing arrays. */
#ifndef XDPB_COMMON_ARENA_H
#define XDPB_COMMON_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ready when zeroed. */
struct xdpb_arena {
	struct xdpb_arena_chunk *chunks;
	size_t free_bytes;
};

/* `count` zeroed items, or NULL with the error set. */
void *xdpb_arena_alloc(struct xdpb_arena *arena, size_t count, size_t item_size);

#define XDPB_ARENA_NEW(arena, type, count) ((type *)xdpb_arena_alloc(arena, count, sizeof(type)))

void xdpb_arena_free(struct xdpb_arena *arena);

/* Ready when zeroed; free(items) releases it. */
#define XDPB_VECTOR(type)          \
	struct {                   \
		type *items;       \
		uint32_t count;    \
		uint32_t capacity; \
	}

bool xdpb_vector_grow(void *items_pointer, uint32_t *capacity, size_t item_size);

/* Appends a value. False, with the error set, when memory runs out. */
#define XDPB_PUSH(vector, ...)                                            \
	(((vector)->count < (vector)->capacity ||                         \
	  xdpb_vector_grow((void *)&(vector)->items, &(vector)->capacity, \
	                   sizeof(__typeof__(*(vector)->items)))) &&      \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* Zeroed memory on cache lines of its own, for free(). NULL with the error set. */
void *xdpb_alloc_lines(size_t size);

#endif
