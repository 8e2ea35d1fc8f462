/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/writes.h"

#include <rte_common.h>

#include "common/clock.h"
#include "common/rcu.h"
#include "map/torn.h"

#define MIN_QUIET_NS ((uint64_t)XDPB_NS_PER_SECOND)
/* A pause this long ends a spell of writes. */
#define MAX_QUIET_NS (60 * MIN_QUIET_NS)

void
xdpb_map_begin_write(struct xdpb_map *map)
{
	pthread_mutex_lock(&map->control_lock);
	/* Whoever sees the change has seen this. */
	__atomic_fetch_add(&map->writes.begun, 1, __ATOMIC_SEQ_CST);
}

void
xdpb_map_end_write(struct xdpb_map *map)
{
	struct xdpb_map_writes *writes = &map->writes;
	const uint64_t now = xdpb_clock_ns();

	if (writes->ended == 0 || now - writes->last_ns >= MAX_QUIET_NS)
		__atomic_store_n(&writes->spell_start_ns, now, __ATOMIC_RELAXED);
	__atomic_store_n(&writes->last_ns, now, __ATOMIC_RELAXED);
	/* Pairs with xdpb_map_get_activity(). */
	__atomic_store_n(&writes->ended, writes->ended + 1, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&map->control_lock);
}

void
xdpb_map_write_bytes(struct xdpb_map *map, size_t offset, const void *bytes, uint32_t size)
{
	xdpb_map_begin_write(map);
	xdpb_copy_torn(map->array.values + offset, bytes, size);
	xdpb_map_end_write(map);
}

void
xdpb_map_allow_program_writes(struct xdpb_map *map, enum xdpb_map_part part)
{
	if ((__atomic_load_n(&map->writes.by_programs, __ATOMIC_ACQUIRE) & part) != part) {
		xdpb_map_begin_write(map);
		__atomic_fetch_or(&map->writes.by_programs, part, __ATOMIC_RELEASE);
		xdpb_map_end_write(map);
	}
	/* Code that is made after this load finds `begun` changed. */
	if (__atomic_load_n(&map->writes.has_values_in_code, __ATOMIC_SEQ_CST)) {
		xdpb_rcu_synchronize();
		__atomic_store_n(&map->writes.has_values_in_code, false, __ATOMIC_SEQ_CST);
	}
}

void
xdpb_map_put_values_in_code(struct xdpb_map *map)
{
	__atomic_store_n(&map->writes.has_values_in_code, true, __ATOMIC_SEQ_CST);
}

enum xdpb_map_activity
xdpb_map_get_activity(const struct xdpb_map *map, enum xdpb_map_part part, uint64_t *count)
{
	const struct xdpb_map_writes *writes = &map->writes;

	*count = __atomic_load_n(&writes->ended, __ATOMIC_ACQUIRE);

	const uint64_t last = __atomic_load_n(&writes->last_ns, __ATOMIC_RELAXED);
	const uint64_t spell = last - __atomic_load_n(&writes->spell_start_ns, __ATOMIC_RELAXED);

	if (__atomic_load_n(&writes->by_programs, __ATOMIC_RELAXED) & part)
		return XDPB_MAP_WRITTEN_BY_PROGRAMS;
	if (__atomic_load_n(&writes->begun, __ATOMIC_ACQUIRE) != *count)
		return XDPB_MAP_BEING_WRITTEN;
	return xdpb_clock_ns() - last < MIN_QUIET_NS + RTE_MIN(spell, MAX_QUIET_NS)
	               ? XDPB_MAP_LATELY_WRITTEN
	               : XDPB_MAP_SETTLED;
}
