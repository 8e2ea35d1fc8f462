/* SPDX-License-Identifier: BSD-3-Clause */
/* DEVMAP and DEVMAP_HASH. A value is an ifindex and, optionally, an egress program. */
#include "map/bytes.h"
#include "map/redirect_table.h"
#include "map/type.h"

static int
set_device(struct xdpb_map *map, uint32_t key, const void *value, const void *program)
{
	if (xdpb_load32(value) == 0 ||
	    (xdpb_redirect_program_id(map, value) != 0 && program == NULL))
		return -EINVAL;
	return xdpb_redirect_set(map, key, value, program);
}

static int
devmap_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
             const void *referent)
{
	uint32_t index = xdpb_load32(key);
	int err = xdpb_redirect_check_indexed(map, index, flags);

	if (err != 0)
		return err;
	if (xdpb_load32(value) == 0 && xdpb_redirect_program_id(map, value) == 0)
		return xdpb_redirect_clear(map, index);
	return set_device(map, index, value, referent);
}

const struct xdpb_map_ops xdpb_devmap_ops = {
	.size = sizeof(struct xdpb_redirect_table),
	.check = xdpb_redirect_check_value_size,
	.init = xdpb_redirect_init,
	.release = xdpb_redirect_release,
	.remove = xdpb_redirect_remove_indexed,
	.owns = xdpb_redirect_owns,
	.read = xdpb_redirect_read,
	.write = devmap_write,
	.next_key = xdpb_map_next_index,
	.slot_words = xdpb_redirect_slot_words,
};

static int
devmap_hash_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                  const void *referent)
{
	if (flags > BPF_EXIST || xdpb_load32(value) == 0)
		return -EINVAL;
	/* BPF_EXIST does not stop a new key here. */
	if (flags == BPF_NOEXIST && map->lookup(map, key, 0) != NULL)
		return -EEXIST;
	return set_device(map, xdpb_load32(key), value, referent);
}

static int
devmap_hash_remove(struct xdpb_map *map, const void *key)
{
	return map->lookup(map, key, 0) != NULL ? xdpb_redirect_clear(map, xdpb_load32(key))
	                                        : -ENOENT;
}

static int
devmap_hash_next_key(struct xdpb_map *map, const void *key, void *next_key)
{
	return xdpb_hash_ops.next_key(((struct xdpb_redirect_table *)map)->index, key, next_key);
}

static int
devmap_hash_scan(struct xdpb_map *map, uint32_t *position, void *key)
{
	return xdpb_hash_ops.scan(((struct xdpb_redirect_table *)map)->index, position, key);
}

static int
devmap_hash_init(struct xdpb_map *map)
{
	struct xdpb_map *index = xdpb_map_create_index(map, sizeof(uint32_t));

	((struct xdpb_redirect_table *)map)->index = index;
	return index != NULL ? xdpb_redirect_init(map) : -errno;
}

const struct xdpb_map_ops xdpb_devmap_hash_ops = {
	.size = sizeof(struct xdpb_redirect_table),
	.check = xdpb_redirect_check_value_size,
	.init = devmap_hash_init,
	.release = xdpb_redirect_release,
	.remove = devmap_hash_remove,
	.owns = xdpb_redirect_owns,
	.read = xdpb_redirect_read,
	.write = devmap_hash_write,
	.next_key = devmap_hash_next_key,
	.scan = devmap_hash_scan,
};
