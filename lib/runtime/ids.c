/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/ids.h"

#include <stdlib.h>
#include <string.h>

#include "object/names.h"

void *
xdpb_ids_find(const struct xdpb_ids *ids, uint32_t id)
{
	uint32_t at = XDPB_COUNT_BELOW(&ids->entries, id);

	return at < ids->entries.count && ids->entries.items[at].id == id
	               ? ids->entries.items[at].item
	               : NULL;
}

uint32_t
xdpb_ids_next(const struct xdpb_ids *ids, uint32_t previous)
{
	for (uint32_t at = XDPB_COUNT_BELOW(&ids->entries, previous + UINT64_C(1));
	     at < ids->entries.count; at++)
		if (ids->entries.items[at].item != NULL)
			return ids->entries.items[at].id;
	return 0;
}

/* A devmap's value has the id in a signed member, where below 1 means none. */
uint32_t
xdpb_ids_add(struct xdpb_ids *ids, void *item)
{
	struct xdpb_id_entry entry = {ids->last, item};

	do
		entry.id = (entry.id % INT32_MAX) + 1;
	while (xdpb_ids_find(ids, entry.id) != NULL);

	uint32_t at = XDPB_COUNT_BELOW(&ids->entries, entry.id);
	if (!XDPB_PUSH(&ids->entries, entry))
		return 0;
	memmove(&ids->entries.items[at + 1], &ids->entries.items[at],
	        (ids->entries.count - 1 - at) * sizeof(entry));
	ids->entries.items[at] = entry;
	ids->count++;
	return ids->last = entry.id;
}

void
xdpb_ids_remove(struct xdpb_ids *ids, uint32_t id)
{
	uint32_t kept = 0;

	ids->entries.items[XDPB_COUNT_BELOW(&ids->entries, id)].item = NULL;
	if (--ids->count == 0) {
		free(ids->entries.items);
		*ids = (struct xdpb_ids){.last = ids->last};
	}
	if (ids->count >= ids->entries.count / 2)
		return;
	for (uint32_t at = 0; at < ids->entries.count; at++)
		if (ids->entries.items[at].item != NULL)
			ids->entries.items[kept++] = ids->entries.items[at];
	ids->entries.count = kept;
}
