/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/holder.h"

#include "common/error.h"

const char *
xdpb_attach_name(enum xdpb_attach attach)
{
	static const char *const names[] = {
		[XDPB_ATTACH_PORT] = "port",
		[XDPB_ATTACH_DEVMAP] = "devmap",
		[XDPB_ATTACH_CPUMAP] = "cpumap",
	};

	return names[attach];
}

/* The kind that the programs of a redirect map must be. XDPB_ATTACH_PORT for other maps. */
static enum xdpb_attach
second_stage(const struct xdpb_map_def *def)
{
	if (def->type == BPF_MAP_TYPE_DEVMAP || def->type == BPF_MAP_TYPE_DEVMAP_HASH)
		return XDPB_ATTACH_DEVMAP;
	return def->type == BPF_MAP_TYPE_CPUMAP ? XDPB_ATTACH_CPUMAP : XDPB_ATTACH_PORT;
}

static bool
holds_programs(const struct xdpb_map_def *def)
{
	return def->type == BPF_MAP_TYPE_PROG_ARRAY || second_stage(def) != XDPB_ATTACH_PORT;
}

bool
xdpb_map_routes(const struct xdpb_map_def *def)
{
	def = def->inner ?: def;
	return holds_programs(def) || def->type == BPF_MAP_TYPE_XSKMAP;
}

int
xdpb_holder_check_pair(const struct xdpb_map *map, const struct xdpb_image_program *a,
                       const struct xdpb_image_program *b)
{
	if (!holds_programs(&map->def))
		return 0;
	if (map->def.type == BPF_MAP_TYPE_PROG_ARRAY && a->attach != b->attach)
		return xdpb_fail(
			EINVAL,
			"map '%s': a program array cannot join the %s program '%s' and the %s program '%s'",
			map->def.name, xdpb_attach_name(a->attach), a->name,
			xdpb_attach_name(b->attach), b->name);
	if (a->frags != b->frags)
		return xdpb_fail(
			EINVAL,
			"map '%s': its programs must agree on fragments, but '%s' is declared xdp.frags and '%s' is not",
			map->def.name, a->frags ? a->name : b->name, a->frags ? b->name : a->name);
	return 0;
}

int
xdpb_holder_check_program(const struct xdpb_map *map, const struct xdpb_image_program *user,
                          const struct xdpb_image_program *def)
{
	enum xdpb_attach needed = second_stage(&map->def);

	if (!def->is_xdp)
		return xdpb_fail(EINVAL,
		                 "map '%s': '%s' is not an XDP program: its section is '%s'",
		                 map->def.name, def->name, def->section);
	if (needed != XDPB_ATTACH_PORT && def->attach != needed)
		return xdpb_fail(
			EINVAL,
			"map '%s': it takes programs from section 'xdp/%s', but '%s' is in '%s'",
			map->def.name, xdpb_attach_name(needed), def->name, def->section);
	return user != NULL ? xdpb_holder_check_pair(map, user, def) : 0;
}
