/* SPDX-License-Identifier: BSD-3-Clause */
/* The redirect helpers only note a target. The data path acts on it after the burst. */
#include "helper/table.h"

#include <rte_common.h>

#include "map/redirect_read.h"

enum {
	MISS_ACTION_MASK = XDP_ABORTED | XDP_DROP | XDP_PASS | XDP_TX,
	DEVMAP_FLAGS = BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS,
};

HELPER(redirect, ifindex, flags)
{
	if (flags != 0)
		return XDP_ABORTED;
	run->redirects[run->index] = (struct xdpb_redirect){
		.kind = XDPB_REDIRECT_DEVICE,
		.index = (uint32_t)ifindex,
	};
	return XDP_REDIRECT;
}

static enum xdpb_redirect_kind
entry_kind(const struct xdpb_map *map)
{
	if (map->def.type == BPF_MAP_TYPE_CPUMAP)
		return XDPB_REDIRECT_CPU;
	return map->def.type == BPF_MAP_TYPE_XSKMAP ? XDPB_REDIRECT_SOCKET : XDPB_REDIRECT_DEVICE;
}

XDPB_INLINE uint64_t
aim(struct xdpb_redirect *target, struct xdpb_map *map, const struct xdpb_redirect_entry *entry)
{
	enum xdpb_redirect_kind kind = entry_kind(map);

	*target = (struct xdpb_redirect){
		.kind = kind,
		.index = kind == XDPB_REDIRECT_DEVICE ? entry->value : entry->key,
		.map = map,
		.program = entry->program,
		.attachment = entry->attachment,
	};
	return XDP_REDIRECT;
}

XDPB_INLINE uint64_t
miss(struct xdpb_redirect *target, uint64_t flags)
{
	target->kind = XDPB_REDIRECT_NONE;
	return flags & MISS_ACTION_MASK;
}

/* Out of line, so that the usual redirect keeps its entry in registers. */
static __rte_noinline uint64_t
resolve_slowly(struct xdpb_redirect *target, struct xdpb_map *map, uint32_t key, uint64_t flags)
{
	struct xdpb_redirect_entry entry;

	return xdpb_redirect_resolve(map, key, &entry) ? aim(target, map, &entry)
	                                               : miss(target, flags);
}

HELPER(redirect_map, map_arg, key, flags)
{
	struct xdpb_map *map = as_pointer(map_arg);
	struct xdpb_redirect *target = &run->redirects[run->index];
	enum xdpb_redirect_kind kind = entry_kind(map);
	uint64_t known_flags = MISS_ACTION_MASK | (kind == XDPB_REDIRECT_DEVICE ? DEVMAP_FLAGS : 0);
	struct xdpb_redirect_entry entry;

	if ((flags & ~known_flags) != 0)
		return XDP_ABORTED;
	if ((flags & BPF_F_BROADCAST) != 0) {
		*target = (struct xdpb_redirect){
			.kind = XDPB_REDIRECT_BROADCAST,
			.flags = flags & BPF_F_EXCLUDE_INGRESS,
			.map = map,
		};
		return XDP_REDIRECT;
	}
	if (xdpb_redirect_resolve_quickly(map, (uint32_t)key, &entry))
		return aim(target, map, &entry);
	if (xdpb_redirect_surely_misses(map, (uint32_t)key))
		return miss(target, flags);
	return resolve_slowly(target, map, (uint32_t)key, flags);
}

const struct xdpb_helper xdpb_redirect_helpers[] = {
	{
		.name = "bpf_redirect",
		INLINED(redirect),
		.args = {ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_RANGE(XDP_ABORTED, XDP_REDIRECT),
		.flags = XDPB_HELPER_USES_PACKET | XDPB_HELPER_REDIRECTS,
	},
	{
		.name = "bpf_redirect_map",
		INLINED(redirect_map),
		.args = {ARG(MAP), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_RANGE(XDP_ABORTED, XDP_REDIRECT),
		.flags = XDPB_HELPER_USES_PACKET | XDPB_HELPER_REDIRECTS,
		.map_types = MAP_TYPE(DEVMAP) | MAP_TYPE(DEVMAP_HASH) | MAP_TYPE(CPUMAP) |
                             MAP_TYPE(XSKMAP),
	},
	{0},
};
