/* SPDX-License-Identifier: BSD-3-Clause */
#include "network/index.h"

#include <stdlib.h>

#include "common/error.h"

enum {
	MIN_SLOTS = 64
};

/* It equals no key. */
static struct xdpb_index_key mark;

/* Returns whether the item took the place of a mark. */
static bool
place(struct xdpb_index_array *array, struct xdpb_index_key *item)
{
	for (uint64_t i = xdpb_index_hash(item);; i++) {
		const struct xdpb_index_key *old = array->slots[i & array->mask];

		if (old == NULL || old == &mark) {
			XDPB_NET_PUBLISH(array->slots[i & array->mask], item);
			return old != NULL;
		}
	}
}

int
xdpb_index_reserve(struct xdpb_index *index, struct xdpb_garbage *garbage)
{
	struct xdpb_index_array *old = index->array;
	struct xdpb_index_key *item;
	uint64_t slots = MIN_SLOTS;

	if (old != NULL && 2 * (index->count + index->marks) < old->mask)
		return 0;
	while (slots < 3 * index->count)
		slots *= 2;

	struct xdpb_index_array *array = calloc(1, sizeof(*array) + slots * sizeof(void *));
	if (array == NULL)
		return xdpb_fail_memory();
	array->mask = slots - 1;
	XDPB_INDEX_FOR_EACH(item, index)
		place(array, item);
	XDPB_NET_PUBLISH(index->array, array);
	index->marks = 0;
	xdpb_garbage_add(garbage, old);
	return 0;
}

void
xdpb_index_insert(struct xdpb_index *index, struct xdpb_index_key *item)
{
	index->marks -= place(index->array, item);
	index->count++;
}

void
xdpb_index_remove(struct xdpb_index *index, struct xdpb_garbage *garbage,
                  const struct xdpb_index_key *item)
{
	struct xdpb_index_array *array = index->array;
	uint64_t i = xdpb_index_hash(item);

	while (array->slots[i & array->mask] != item)
		i++;
	XDPB_NET_PUBLISH(array->slots[i & array->mask], &mark);
	index->count--;
	index->marks++;
	xdpb_garbage_add(garbage, item);
}

void *
xdpb_index_next(const struct xdpb_index *index, uint64_t *cursor)
{
	while (index->array != NULL && *cursor <= index->array->mask) {
		struct xdpb_index_key *item = index->array->slots[(*cursor)++];

		if (item != NULL && item != &mark)
			return item;
	}
	return NULL;
}

static int
compare(const void *left, const void *right)
{
	const struct xdpb_index_key *a = *(void *const *)left;
	const struct xdpb_index_key *b = *(void *const *)right;

	if (a->family != b->family)
		return a->family - b->family;
	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return memcmp(a->address.bytes, b->address.bytes, sizeof(a->address))
	               ?: a->length - b->length;
}

void **
xdpb_index_sorted(const struct xdpb_index *index)
{
	void **items = (void **)calloc(index->count + 1, sizeof(*items));
	uint64_t cursor = 0;

	if (items == NULL) {
		(void)xdpb_fail_memory();
		return NULL;
	}
	for (uint64_t i = 0; i < index->count; i++)
		items[i] = xdpb_index_next(index, &cursor);
	qsort((void *)items, index->count, sizeof(*items), compare);
	return items;
}

void
xdpb_index_release(struct xdpb_index *index)
{
	void *item;

	XDPB_INDEX_FOR_EACH(item, index)
		free(item);
	free(index->array);
}
