/* SPDX-License-Identifier: BSD-3-Clause */
/* XSKMAP. A value is the number of a socket, which means something only to the data path. */
#include "map/bytes.h"
#include "map/redirect_table.h"
#include "map/type.h"

static int
xskmap_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
             const void *referent)
{
	uint32_t index = xdpb_load32(key);

	(void)referent;
	if (flags > BPF_EXIST)
		return -EINVAL;
	if (index >= map->def.max_entries)
		return -E2BIG;

	int err = xdpb_map_check_presence(flags, map->lookup(map, key, 0) != NULL);

	return err != 0 ? err : xdpb_redirect_set(map, index, value, NULL);
}

const struct xdpb_map_ops xdpb_xskmap_ops = {
	.size = sizeof(struct xdpb_redirect_table),
	.init = xdpb_redirect_init,
	.release = xdpb_redirect_release,
	.remove = xdpb_redirect_remove_indexed,
	.owns = xdpb_redirect_owns,
	.read = xdpb_redirect_read,
	.write = xskmap_write,
	.next_key = xdpb_map_next_index,
	.slot_words = xdpb_redirect_slot_words,
};
