/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/share.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/error.h"
#include "map/array.h"
#include "map/events.h"
#include "map/memory.h"
#include "map/torn.h"
#include "map/writes.h"
#include "runtime/bursts.h"
#include "runtime/pages.h"

static bool
is_ring(const struct xdpb_map *map)
{
	return map->unsupported == NULL && map->def.type == BPF_MAP_TYPE_RINGBUF;
}

static bool
is_plain_array(const struct xdpb_map *map)
{
	return map->unsupported == NULL && map->def.type == BPF_MAP_TYPE_ARRAY &&
	       !map->def.has_lock && !map->def.has_timer;
}

int
xdpb_map_memory_fd(struct xdpb_map *map)
{
	if (is_ring(map))
		return xdpb_ringbuf_open_file(map);
	if (is_plain_array(map) && (map->def.flags & BPF_F_MMAPABLE) != 0)
		return xdpb_array_open_file(map);
	return xdpb_fail(ENODEV, "map '%s' cannot be mapped", map->def.name);
}

static int
check_mapping(const struct xdpb_map *map, const struct xdpb_mapping *mapping)
{
	const uint64_t page = getpagesize();
	const uint64_t size = is_ring(map) ? 2 * (page + map->def.max_entries) : map->memory_size;
	const bool writes = (mapping->prot & PROT_WRITE) != 0;

	if (!is_ring(map) && !is_plain_array(map))
		return xdpb_fail(XDPB_ENOTSUPP,
		                 "only ring buffers and arrays without locks or timers can");
	if ((mapping->flags & MAP_SHARED) == 0)
		return xdpb_fail(EINVAL, "that takes MAP_SHARED");
	if (writes && map->frozen)
		return xdpb_fail(EPERM, "it is frozen");
	if (writes && (map->def.flags & BPF_F_RDONLY_PROG) != 0)
		return xdpb_fail(EACCES, "with BPF_F_RDONLY_PROG, a mapping cannot be writable");
	if (writes && is_ring(map) && (mapping->offset != 0 || mapping->length > page))
		return xdpb_fail(EPERM, "only its first page is writable");
	if (!is_ring(map) && (map->def.flags & BPF_F_MMAPABLE) == 0)
		return xdpb_fail(EINVAL, "it lacks BPF_F_MMAPABLE");
	if (mapping->length == 0 || mapping->offset % page != 0 || mapping->offset > size ||
	    mapping->length > size - mapping->offset)
		return xdpb_fail(EINVAL, "the range is not within it");
	return 0;
}

static void
copy_values(struct xdpb_map *map)
{
	uint8_t *file = ((struct xdpb_array *)map)->memfd.bytes;
	const uint64_t size = map->def.max_entries * map->array.stride;
	const uint64_t page = getpagesize();
	struct xdpb_pages pages;

	xdpb_pages_scan(&pages, map->array.values, size);
	for (uint64_t at = 0; at < size; at += page)
		if (xdpb_pages_touched(&pages, map->array.values + at, 1))
			xdpb_copy_torn(file + at, map->array.values + at, RTE_MIN(page, size - at));
	free(pages.touched);
}

/* The first copy has paid for the file's pages, so packets wait only for a quick one. */
static int
move_between_bursts(struct xdpb_map *map)
{
	struct xdpb_context *context = xdpb_map_state(map)->context;
	const bool is_idle = xdpb_hold_bursts(context);

	if (is_idle)
		copy_values(map);

	const int err = is_idle ? xdpb_array_use_file(map)
	                        : xdpb_fail(EAGAIN, "a program that may write it does not end");
	xdpb_release_bursts(context);
	return err;
}

static int
move_to_file(struct xdpb_map *map)
{
	uint64_t writes;
	const bool is_written =
		xdpb_map_get_activity(map, XDPB_MAP_WHOLE, &writes) == XDPB_MAP_WRITTEN_BY_PROGRAMS;

	pthread_mutex_lock(&map->control_lock);
	copy_values(map);

	const int err = is_written ? move_between_bursts(map) : xdpb_array_use_file(map);
	pthread_mutex_unlock(&map->control_lock);
	for (uint64_t at = 0; err == 0 && at < map->memory_size; at += XDPB_HUGE_PAGE)
		xdpb_memory_promote(map, at, 2);
	return err;
}

static int
share_array(struct xdpb_map *map, const struct xdpb_mapping *mapping)
{
	struct xdpb_array *array = (struct xdpb_array *)map;
	const int fd = xdpb_array_open_file(map);
	const int err =
		fd >= 0 && xdpb_array_file(map) == NULL ? move_to_file(map) : RTE_MIN(fd, 0);

	if (err != 0)
		return err;
	/* Nothing counts writes through a mapping, and mprotect(2) can make any one writable. */
	if (!array->memfd.is_read_only)
		xdpb_map_allow_program_writes(map, XDPB_MAP_VALUES);
	array->was_mapped_writable |= (mapping->prot & PROT_WRITE) != 0;
	return 0;
}

int
xdpb_map_grant_mapping(struct xdpb_map *map, const struct xdpb_mapping *mapping)
{
	const int err =
		check_mapping(map, mapping)
			?: (is_ring(map) ? xdpb_ringbuf_lend(map) : share_array(map, mapping));

	if (err != 0)
		return xdpb_fail(-err, "map '%s' cannot be mapped: %s", map->def.name,
		                 xdpb_last_error());
	xdpb_map_state(map)->is_mapped = true;
	return 0;
}

int
xdpb_map_freeze(struct xdpb_map *map)
{
	struct xdpb_array *array = is_plain_array(map) ? (struct xdpb_array *)map : NULL;

	if (map->frozen)
		return xdpb_fail(EBUSY, "map '%s' is frozen already", map->def.name);
	if (array != NULL && array->was_mapped_writable && xdpb_memfd_has_writers(&array->memfd))
		return xdpb_fail(EBUSY, "map '%s' has a writable mapping", map->def.name);

	const int err =
		array != NULL && array->memfd.bytes != NULL ? xdpb_memfd_seal(&array->memfd) : 0;
	map->frozen = err == 0;
	return err;
}

void
xdpb_map_end_clients(struct xdpb_map *map)
{
	xdpb_map_state(map)->is_mapped = false;
	if (is_ring(map))
		xdpb_ringbuf_take_back(map);
	else if (map->unsupported == NULL && map->def.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY &&
	         (map->def.flags & BPF_F_PRESERVE_ELEMS) == 0)
		xdpb_perf_remove_all(map);
}
