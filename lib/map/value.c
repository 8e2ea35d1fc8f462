/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/value.h"

#include "map/lock.h"
#include "map/memory.h"
#include "map/torn.h"

static void
copy_shared(const struct xdpb_map *map, void *to, const void *from, const uint8_t *stored,
            uint64_t flags)
{
	if ((flags & BPF_F_LOCK) == 0) {
		xdpb_copy_torn(to, from, map->def.value_size);
		return;
	}
	xdpb_value_lock(stored + map->def.lock_offset);
	xdpb_copy(to, from, map->def.value_size);
	xdpb_value_unlock(stored + map->def.lock_offset);
}

void
xdpb_value_read(const struct xdpb_map *map, const uint8_t *stored, uint64_t cpu_stride,
                uint8_t *buffer, uint64_t flags)
{
	uint64_t slot_size = xdpb_round8(map->def.value_size);

	if (cpu_stride != 0) {
		for (uint32_t cpu = 0; cpu < map->cpus; cpu++)
			xdpb_copy_torn(buffer + cpu * slot_size, stored + cpu * cpu_stride,
			               slot_size);
		return;
	}
	copy_shared(map, buffer, stored, stored, flags);
	if (map->def.has_lock)
		xdpb_store32(buffer + map->def.lock_offset, 0);
	if (map->def.has_timer)
		memset(buffer + map->def.timer_offset, 0, sizeof(struct bpf_timer));
}

void
xdpb_value_write(const struct xdpb_map *map, uint8_t *stored, uint64_t cpu_stride,
                 const uint8_t *buffer, uint64_t flags)
{
	uint64_t slot_size = xdpb_round8(map->def.value_size);

	if (cpu_stride == 0) {
		copy_shared(map, stored, buffer, stored, flags);
		return;
	}
	for (uint32_t cpu = 0; cpu < map->cpus; cpu++)
		xdpb_copy_torn(stored + cpu * cpu_stride, buffer + cpu * slot_size,
		               map->def.value_size);
}

bool
xdpb_value_within(const struct xdpb_map *map, const struct xdpb_array_layout *layout,
                  uint64_t count, const void *address, size_t size)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)layout->values;
	uint64_t cpu = layout->cpu_stride != 0 ? offset / layout->cpu_stride : 0;

	if (cpu >= map->cpus)
		return false;

	const struct xdpb_memory_items values = {
		.start = layout->values + cpu * layout->cpu_stride,
		.count = count,
		.stride = layout->stride,
		.to = map->def.value_size,
	};

	return xdpb_memory_within(&values, address, size);
}
