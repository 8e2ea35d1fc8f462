/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf(2)'s element commands: the checks that all types share, and the messages. */
#include <string.h>

#include <xdpburst/base.h>

#include "common/error.h"
#include "map/bytes.h"
#include "map/contents.h"
#include "map/redirect_table.h"
#include "map/type.h"
#include "map/writes.h"

enum access {
	READS = 1 << 0,
	WRITES = 1 << 1,
};

static const char *
describe(const struct xdpb_map *map, int code)
{
	switch (code) {
	case ENOENT:
		return "no such entry";
	case EEXIST:
		return "the entry exists";
	case E2BIG:
		return map->type->ops->next_key == xdpb_map_next_index
		               ? "the key is not below max_entries"
		               : "the map is full";
	case ENOSPC:
		return "the map is full";
	case EPERM:
		return map->frozen ? "the map is frozen" : "the map's flags forbid it";
	case EBADF:
		return "the value names nothing that this map can hold";
	case EINVAL:
		return "the key, the value or the flags are not valid for this map";
	case EOVERFLOW:
		return "the queue size is over 16384";
	case EOPNOTSUPP:
	case XDPB_ENOTSUPP:
		return "this type of map cannot do that";
	default:
		return strerror(code);
	}
}

static int
report(const struct xdpb_map *map, const char *action, int error)
{
	if (error == 0)
		return 0;
	if (map->unsupported != NULL)
		return xdpb_fail(-error, "cannot %s map '%s': %s is not supported", action,
		                 map->def.name, map->unsupported);
	return xdpb_fail(-error, "cannot %s map '%s': %s", action, map->def.name,
	                 describe(map, -error));
}

/* For writes, which a hook may have refused in its own words: "map 'NAME': CAUSE". */
static int
report_write(struct xdpb_map *map, const char *action, int error)
{
	if (error != 0 && xdpb_redirect_hook_refused(map))
		return xdpb_fail(-error, "cannot %s %s", action, xdpb_last_error());
	return report(map, action, error);
}

static int
check_access(const struct xdpb_map *map, enum access access, uint64_t flags)
{
	if (map->unsupported != NULL)
		return -EOPNOTSUPP;
	if ((access & READS) != 0 && (map->def.flags & BPF_F_WRONLY) != 0)
		return -EPERM;
	if ((access & WRITES) != 0 && (map->frozen || (map->def.flags & BPF_F_RDONLY) != 0))
		return -EPERM;
	if ((access & READS) != 0 && (flags & ~(uint64_t)BPF_F_LOCK) != 0)
		return -EINVAL;
	return (flags & BPF_F_LOCK) != 0 && !map->def.has_lock ? -EINVAL : 0;
}

static int
refusal(const struct xdpb_map *map)
{
	return map->type->ops->refusal != 0 ? -map->type->ops->refusal : -XDPB_ENOTSUPP;
}

int
xdpb_map_control_lookup(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	const struct xdpb_map_ops *ops = map->type->ops;
	int error = check_access(map, READS, flags);

	if (error == 0 && ops->peek != NULL)
		error = ops->peek(map, value);
	else if (error == 0)
		error = ops->read != NULL ? ops->read(map, key, value, flags) : -XDPB_ENOTSUPP;
	return report(map, "read", error);
}

enum xdpb_map_reference
xdpb_map_value_reference(const struct xdpb_map *map, const void *value, uint32_t *id)
{
	*id = 0;
	if (map->unsupported != NULL)
		return XDPB_MAP_REFERS_TO_NOTHING;
	if (xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS)) {
		*id = xdpb_load32(value);
		return XDPB_MAP_REFERS_TO_MAP;
	}
	if (map->def.type == BPF_MAP_TYPE_PROG_ARRAY) {
		*id = xdpb_load32(value);
		return XDPB_MAP_REFERS_TO_PROGRAM;
	}
	*id = xdpb_redirect_program_id(map, value);
	return *id != 0 ? XDPB_MAP_REFERS_TO_PROGRAM : XDPB_MAP_REFERS_TO_NOTHING;
}

int
xdpb_map_control_update(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                        const void *referent)
{
	const struct xdpb_map_ops *ops = map->type->ops;
	int error = check_access(map, WRITES, flags);

	/* The analysis cannot tell which inner maps a program writes. */
	if (referent != NULL && xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS))
		xdpb_map_allow_program_writes((struct xdpb_map *)referent, XDPB_MAP_WHOLE);
	xdpb_map_begin_write(map);
	if (error == 0 && ops->push != NULL)
		error = ops->push(map, value, flags);
	else if (error == 0 && ops->write != NULL)
		error = ops->write(map, key, value, flags, referent);
	else if (error == 0)
		error = -XDPB_ENOTSUPP;
	error = report_write(map, "update", error);
	xdpb_map_end_write(map);
	return error;
}

int
xdpb_map_control_delete(struct xdpb_map *map, const void *key)
{
	const struct xdpb_map_ops *ops = map->type->ops;
	int error = check_access(map, WRITES, 0);

	xdpb_map_begin_write(map);
	if (error == 0)
		error = ops->remove != NULL ? ops->remove(map, key) : refusal(map);
	error = report_write(map, "delete from", error);
	xdpb_map_end_write(map);
	return error;
}

int
xdpb_map_control_lookup_and_delete(struct xdpb_map *map, const void *key, void *value,
                                   uint64_t flags)
{
	const struct xdpb_map_ops *ops = map->type->ops;
	int error = check_access(map, READS | WRITES, flags);

	xdpb_map_begin_write(map);
	if (error == 0 && ops->pop != NULL)
		error = ops->pop(map, value);
	else if (error == 0)
		error = ops->take != NULL ? ops->take(map, key, value, flags) : -XDPB_ENOTSUPP;
	xdpb_map_end_write(map);
	return report(map, "take from", error);
}

int
xdpb_map_control_next_key(struct xdpb_map *map, const void *key, void *next_key)
{
	const struct xdpb_map_ops *ops = map->type->ops;
	int error = check_access(map, READS, 0);

	if (error == 0)
		error = ops->next_key != NULL ? ops->next_key(map, key, next_key) : refusal(map);
	return report(map, "walk", error);
}

bool
xdpb_map_scan(struct xdpb_map *map, uint32_t *position, void *key)
{
	return check_access(map, READS, 0) == 0 && map->type->ops->scan(map, position, key) == 0;
}

bool
xdpb_map_read_entry(struct xdpb_map *map, const void *key, void *value)
{
	const struct xdpb_map_ops *ops = map->type->ops;

	if (check_access(map, READS, 0) != 0)
		return false;
	if (ops->read_exact != NULL)
		return ops->read_exact(map, key, value) == 0;
	return ops->read(map, key, value, map->def.has_lock ? BPF_F_LOCK : 0) == 0;
}
