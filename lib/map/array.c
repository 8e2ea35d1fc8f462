/* SPDX-License-Identifier: BSD-3-Clause */
/* ARRAY and PERCPU_ARRAY. Each CPU's values lie together, so that workers share no cache line. */
#include "map/array.h"

#include <limits.h>
#include <sys/mman.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "common/error.h"
#include "map/memory.h"
#include "map/timer.h"
#include "map/torn.h"
#include "map/type.h"
#include "map/value.h"

/* The cursor of bpf_for_each_map_elem() is the last key, then the next. */
enum {
	CURSOR_NEXT = sizeof(uint32_t)
};

static uint8_t *
value_at(const struct xdpb_map *map, uint32_t index, uint32_t cpu)
{
	return map->array.values + cpu * map->array.cpu_stride + index * map->array.stride;
}

static void *
array_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	uint32_t index = xdpb_load32_once(key);

	return index < map->def.max_entries ? value_at(map, index, cpu) : NULL;
}

static int
check_update(const struct xdpb_map *map, uint32_t index, uint64_t flags)
{
	bool locks = (flags & BPF_F_LOCK) != 0;

	if ((flags & ~(uint64_t)BPF_F_LOCK) > BPF_EXIST)
		return -EINVAL;
	if (index >= map->def.max_entries)
		return -E2BIG;
	if ((flags & BPF_NOEXIST) != 0)
		return -EEXIST;
	return locks && !map->def.has_lock ? -EINVAL : 0;
}

static int
array_update(struct xdpb_map *map, const void *key, const void *value, uint64_t flags, uint32_t cpu)
{
	uint32_t index = xdpb_load32_once(key);
	int err = check_update(map, index, flags);

	if (err != 0)
		return err;
	if ((flags & BPF_F_LOCK) != 0)
		xdpb_value_write(map, value_at(map, index, cpu), 0, value, flags);
	else
		xdpb_copy_torn(value_at(map, index, cpu), value, map->def.value_size);
	return 0;
}

static void
reset_timer(struct xdpb_map *map, uint32_t index)
{
	xdpb_zero_torn(value_at(map, index, 0) + map->def.timer_offset, sizeof(struct bpf_timer));
	xdpb_timer_reset(map->timers, index);
}

static int
timed_update(struct xdpb_map *map, const void *key, const void *value, uint64_t flags, uint32_t cpu)
{
	const uint32_t index = xdpb_load32_once(key);
	const int err = array_update(map, &index, value, flags, cpu);

	if (err == 0)
		reset_timer(map, index);
	return err;
}

static int
array_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	const uint8_t *stored = array_lookup(map, key, 0);

	if (stored == NULL)
		return -ENOENT;
	xdpb_value_read(map, stored, map->array.cpu_stride, value, flags);
	return 0;
}

static int
array_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
            const void *referent)
{
	uint32_t index = xdpb_load32_once(key);
	int err = check_update(map, index, flags);

	(void)referent;
	if (err != 0)
		return err;
	xdpb_value_write(map, value_at(map, index, 0), map->array.cpu_stride, value, flags);
	if (map->def.has_timer)
		reset_timer(map, index);
	for (uint32_t cpu = 0; cpu < (map->array.cpu_stride != 0 ? map->cpus : 1); cpu++)
		xdpb_memory_promote_behind(map, value_at(map, index, cpu) - map->memory,
		                           map->array.stride);
	return 0;
}

int
xdpb_map_next_index(struct xdpb_map *map, const void *key, void *next_key)
{
	uint32_t index = key != NULL ? xdpb_load32(key) : UINT32_MAX;

	if (index == map->def.max_entries - 1)
		return -ENOENT;
	xdpb_store32(next_key, index < map->def.max_entries ? index + 1 : 0);
	return 0;
}

static void *
array_next_value(struct xdpb_map *map, void *cursor, uint32_t cpu)
{
	uint32_t index = xdpb_load32((uint8_t *)cursor + CURSOR_NEXT);

	if (index >= map->def.max_entries)
		return NULL;
	xdpb_store32(cursor, index);
	xdpb_store32((uint8_t *)cursor + CURSOR_NEXT, index + 1);
	return value_at(map, index, cpu);
}

static const void *
array_cursor_key(const struct xdpb_map *map, const void *cursor)
{
	(void)map;
	return cursor;
}

static uint64_t
array_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu)
{
	uint32_t index = xdpb_load32_once(key);

	if (index < map->def.max_entries)
		__builtin_prefetch(value_at(map, index, cpu));
	return 0;
}

/* Which values are in use is not known. */
static uint64_t
array_footprint(const struct xdpb_map *map)
{
	return map->def.max_entries * map->array.stride;
}

static bool
array_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	return xdpb_value_within(map, &map->array, map->def.max_entries, address, size);
}

static int
array_check(const struct xdpb_map_def *def)
{
	if (def->value_size > INT_MAX)
		return xdpb_fail(E2BIG, "a value can have at most %d bytes", INT_MAX);
	return 0;
}

/*
 * The kernel rounds values up to 8 bytes, which only a mapping can show. Without that, a ring for
 * consistent hashing takes half as much of the caches.
 */
static uint64_t
stride_of(const struct xdpb_map *map)
{
	const bool may_pack = !xdpb_map_is_per_cpu(map) && (map->def.flags & BPF_F_MMAPABLE) == 0;

	return may_pack && map->def.value_size < sizeof(uint64_t)
	               ? rte_align32pow2(map->def.value_size)
	               : xdpb_round8(map->def.value_size);
}

static int
array_init(struct xdpb_map *map)
{
	bool per_cpu = xdpb_map_is_per_cpu(map);
	uint64_t stride = stride_of(map);
	uint64_t span = xdpb_memory_span(map->def.max_entries, stride);
	int err = (map->def.flags & BPF_F_MMAPABLE) != 0
	                  ? xdpb_memory_reserve_pages(map, span)
	                  : xdpb_memory_reserve(map, per_cpu ? span * map->cpus : span);

	if (err != 0)
		return err;
	map->array = (struct xdpb_array_layout){map->memory, stride, per_cpu ? span : 0};
	map->lookup = array_lookup;
	map->update = map->def.has_timer ? timed_update : array_update;
	map->prefetch = array_prefetch;
	return 0;
}

int
xdpb_array_open_file(struct xdpb_map *map)
{
	struct xdpb_memfd *memfd = &((struct xdpb_array *)map)->memfd;

	if (memfd->bytes != NULL)
		return memfd->fd;

	int err = xdpb_memfd_open(memfd, map->memory_size);
	/* The analysis relies on constants, so no client ever gets a file that could change them.
	 */
	if (err == 0 && (map->frozen || (map->def.flags & BPF_F_RDONLY_PROG) != 0))
		err = xdpb_memfd_seal(memfd);
	if (err != 0)
		xdpb_memfd_close(memfd, false);
	return err ?: memfd->fd;
}

int
xdpb_array_use_file(struct xdpb_map *map)
{
	struct xdpb_memfd *memfd = &((struct xdpb_array *)map)->memfd;

	if (mremap(memfd->bytes, memfd->size, memfd->size, MREMAP_MAYMOVE | MREMAP_FIXED,
	           map->memory) == MAP_FAILED)
		return xdpb_fail_system();
	memfd->bytes = map->memory;
	return 0;
}

static void
array_release(struct xdpb_map *map)
{
	xdpb_memfd_close(&((struct xdpb_array *)map)->memfd, xdpb_array_file(map) != NULL);
}

const struct xdpb_map_ops xdpb_array_ops = {
	.size = sizeof(struct xdpb_array),
	.check = array_check,
	.init = array_init,
	.release = array_release,
	.next_value = array_next_value,
	.cursor_key = array_cursor_key,
	.footprint = array_footprint,
	.owns = array_owns,
	.read = array_read,
	.write = array_write,
	.next_key = xdpb_map_next_index,
	.refusal = EINVAL,
};
