/* SPDX-License-Identifier: BSD-3-Clause */
/* CPUMAP. The key is a CPU, and a value a queue size and, optionally, a program. */
#include "common/error.h"
#include "map/bytes.h"
#include "map/redirect_table.h"
#include "map/type.h"

enum {
	MAX_QUEUE_SIZE = 16384,
	MAX_ENTRIES = 8192, /* the most CPUs that a kernel can be built for */
};

static int
cpumap_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
             const void *referent)
{
	uint32_t cpu = xdpb_load32(key);
	uint32_t queue_size = xdpb_load32(value);
	int err = xdpb_redirect_check_indexed(map, cpu, flags);

	if (err != 0)
		return err;
	if (queue_size > MAX_QUEUE_SIZE)
		return -EOVERFLOW;
	if (queue_size == 0)
		return xdpb_redirect_clear(map, cpu);
	if (xdpb_redirect_program_id(map, value) != 0 && referent == NULL)
		return -EINVAL;
	return xdpb_redirect_set(map, cpu, value, referent);
}

static int
cpumap_check(const struct xdpb_map_def *def)
{
	int err = xdpb_redirect_check_value_size(def);

	if (err == 0 && def->max_entries > MAX_ENTRIES)
		return xdpb_fail(E2BIG, "it can have at most %d CPUs", MAX_ENTRIES);
	return err;
}

const struct xdpb_map_ops xdpb_cpumap_ops = {
	.size = sizeof(struct xdpb_redirect_table),
	.check = cpumap_check,
	.init = xdpb_redirect_init,
	.release = xdpb_redirect_release,
	.remove = xdpb_redirect_remove_indexed,
	.read = xdpb_redirect_read,
	.write = cpumap_write,
	.next_key = xdpb_map_next_index,
	.slot_words = xdpb_redirect_slot_words,
};
