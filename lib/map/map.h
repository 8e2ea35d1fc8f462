/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every map type offers to programs.
 *
 * Any number of workers and control threads may call at once; lookups take no lock. A value's
 * memory stays mapped until its map is destroyed, so a stale pointer never faults. Programs can
 * write any bytes into values, so nothing that a map relies on is kept there.
 */
#ifndef XDPB_MAP_MAP_H
#define XDPB_MAP_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <linux/bpf.h>

#include "object/map_def.h"

struct xdpb_map;

/* `cpu` is the calling worker's id, below the map's `cpus`. */
typedef void *(*xdpb_map_lookup_fn)(struct xdpb_map *map, const void *key, uint32_t cpu);

/* Where the values of a plain or per-CPU array are, so that engines can look them up inline. */
struct xdpb_array_layout {
	uint8_t *values; /* NULL for every other type */
	uint64_t stride;
	uint64_t cpu_stride; /* 0 unless per-CPU */
};

struct xdpb_map {
	/* Chosen for the key size at creation. A map of maps yields the inner map. */
	xdpb_map_lookup_fn lookup;
	const struct xdpb_map_type *type;
	struct xdpb_array_layout array;
	struct xdpb_map_def def;
	uint32_t cpus;
	uint32_t id;
	bool frozen;             /* the control plane can no longer write */
	const char *unsupported; /* if set, the map has a definition but no storage */
	void *owner;             /* for the layer that created the map */
};

/* Whether [address, address + size) lies within the values or keys that programs may point to. */
bool xdpb_map_owns(const struct xdpb_map *map, const void *address, size_t size);

#endif
