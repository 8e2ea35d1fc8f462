/* SPDX-License-Identifier: BSD-3-Clause */
/* A map file whose syntax has been checked. It knows no object. */
#ifndef XDPB_MAPFILE_MAPFILE_H
#define XDPB_MAPFILE_MAPFILE_H

#include <xdpburst/mapfile.h>

#include "mapfile/entry.h"

/* The entries for one map. Several lists may name the same one. */
struct xdpb_list {
	const char *name; /* NULL for a bare list, as bpftool prints one map */
	struct xdpb_json entries;
	size_t count;
	enum xdpb_number_order order;
};

struct xdpb_mapfile {
	char *buffer;
	const char *text; /* in it, past a byte-order mark, and followed by a NUL */
	struct xdpb_json_document document;
	struct xdpb_arena arena;
	XDPB_VECTOR(struct xdpb_list) lists;
	xdpb_names list_names; /* counted from 1 */
	bool from_bpftool;
	uint32_t cpus; /* that "values" name */
	char path[];
};

/* As xdpb_mapfile_open(). Unless `bytes` is NULL they are the file, and `path` only names it. */
struct xdpb_mapfile *xdpb_mapfile_open_bytes(const char *path, const void *bytes, size_t length);

typedef int (*xdpb_entry_fn)(void *context, const struct xdpb_entry *entry);

/* Stops at the first failure, and puts `map_name`, if any, and the entry before its message. */
int xdpb_list_walk(const struct xdpb_mapfile *file, const struct xdpb_list *list,
                   const char *map_name, xdpb_entry_fn visit, void *context);

/* The map that a list is for. NULL with a message if there is none, or no telling which. */
struct xdpb_map *xdpb_list_target(const struct xdpb_mapfile *file, const struct xdpb_list *list,
                                  const struct xdpb_object *object);

/* Adds them to the object, whose lock the caller holds. Some may remain after a failure. */
int xdpb_mapfile_create_inner_maps(const struct xdpb_mapfile *file, struct xdpb_object *object);

#endif
