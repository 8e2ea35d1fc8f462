/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every map type offers to programs and to the control plane.
 *
 * Any number of workers and control threads may call at once; lookups take no lock. A value's
 * memory stays mapped until its map is destroyed, so a stale pointer never faults. Programs can
 * write any bytes into values, so nothing that a map relies on is kept there. Keys and values may
 * be unaligned, and may lie in the map itself.
 */
#ifndef XDPB_MAP_MAP_H
#define XDPB_MAP_MAP_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <linux/bpf.h>

#include "object/map_def.h"

struct xdpb_map;

enum {
	XDPB_MAP_MAX_CPUS = 1024,
	XDPB_ENOTSUPP = 524, /* the kernel's own code, which reaches its users */
};

/*
 * `cpu` is the calling worker's id: below the map's `cpus`, and used by one thread at a time.
 * Workers call from inside an RCU section.
 */
typedef void *(*xdpb_map_lookup_fn)(struct xdpb_map *map, const void *key, uint32_t cpu);
typedef int (*xdpb_map_update_fn)(struct xdpb_map *map, const void *key, const void *value,
                                  uint64_t flags, uint32_t cpu);
typedef uint64_t (*xdpb_map_prefetch_fn)(const struct xdpb_map *map, const void *key, uint32_t cpu);
typedef uint32_t (*xdpb_map_prefetch_value_fn)(const struct xdpb_map *map, uint64_t hint,
                                               uint32_t cpu);

enum xdpb_map_trait {
	XDPB_MAP_PER_CPU = 1 << 0,
	XDPB_MAP_LRU = 1 << 1,      /* a program's lookup counts as a use */
	XDPB_MAP_LOCKABLE = 1 << 2, /* values may hold a struct bpf_spin_lock */
	XDPB_MAP_HOLDS_MAPS = 1 << 3,
	XDPB_MAP_CONTROL_WRITES = 1 << 4, /* programs can neither write values nor delete */
	XDPB_MAP_HASH = 1 << 5,           /* it is a struct xdpb_hash */
	XDPB_MAP_SEARCHED = 1 << 6, /* a lookup can miss the cache twice, so look-ahead helps */
	XDPB_MAP_TIMED = 1 << 7,    /* values may hold a struct bpf_timer */
};

/* Where the values of a plain or per-CPU array are, so that engines can look them up inline. */
struct xdpb_array_layout {
	uint8_t *values; /* NULL for every other type */
	uint64_t stride;
	uint64_t cpu_stride; /* 0 unless per-CPU */
};

/* See map/writes.h. All are atomic. */
struct xdpb_map_writes {
	uint64_t begun; /* by the control plane */
	uint64_t ended;
	uint64_t spell_start_ns;
	uint64_t last_ns;
	uint8_t by_programs; /* enum xdpb_map_part, by bit */
	bool has_values_in_code;
};

struct xdpb_map {
	/*
	 * Chosen for the key size at creation, and never NULL. A map of maps yields the inner map,
	 * and a program array the struct xdpb_target.
	 */
	xdpb_map_lookup_fn lookup;
	xdpb_map_update_fn update; /* likewise: bpf_map_update_elem() */
	/*
	 * Look-ahead, likewise never NULL, and without any effect but on the caches. `prefetch`
	 * starts to fetch what a lookup of the key reads first, and returns a hint. Some packets
	 * later, when that has arrived, `prefetch_value` follows it to the key and its value. A
	 * hash then gives the likely element, and all else 0. Any key and any hint are safe. Both
	 * stages belong in one RCU section.
	 */
	xdpb_map_prefetch_fn prefetch;
	xdpb_map_prefetch_value_fn prefetch_value;
	const struct xdpb_map_type *type;
	struct xdpb_array_layout array;
	/* A program array or array of maps, else NULL: what `lookup` loads, with acquire order. */
	void **referents;
	struct xdpb_map_def def; /* as the kernel would report it: some types adjust it */
	uint32_t cpus;
	uint32_t id;
	bool frozen;             /* the control plane can no longer write */
	const char *unsupported; /* if set, the map has a definition but no storage */
	void *owner;             /* for the layer that created the map */
	uint64_t promised;       /* its bytes when full, if the kernel would take them at once */

	/* Private to this directory. */
	uint8_t *memory;
	uint64_t memory_size;
	uint64_t cache_size;          /* of one core's own caches */
	pthread_mutex_t control_lock; /* held by control calls that write */
	struct xdpb_map_writes writes;

	struct xdpb_timers *timers; /* NULL unless def.has_timer */
};

/*
 * Creates a map for `cpus` workers. The strings and the inner template of `def` must outlive it.
 * The caller sets `id`, `owner` and `frozen`. What is valid in the kernel but missing here gives a
 * map with `unsupported` set; only control calls, which fail, may be made on it.
 *
 * @return NULL with the kernel's error for a bad definition, or with ENOMEM and the bytes needed.
 */
struct xdpb_map *xdpb_map_create(const struct xdpb_map_def *def, uint32_t cpus);

/* Accepts NULL. Nothing may still use the map. */
void xdpb_map_destroy(struct xdpb_map *map);

/* As bpftool prints it, supported or not. "unknown" for a number without a name. */
const char *xdpb_map_type_name(uint32_t type);
bool xdpb_map_type_supported(uint32_t type);

/* False if the type is not supported. */
bool xdpb_map_type_has(uint32_t type, enum xdpb_map_trait trait);

bool xdpb_map_is_per_cpu(const struct xdpb_map *map);

/* The size of a value in control calls: that of all slots, each rounded up to 8, if per-CPU. */
uint32_t xdpb_map_value_buffer_size(const struct xdpb_map *map);

/*
 * Whether [address, address + size) lies within the values or keys that programs may point to.
 * A map of maps asks each of its inner maps.
 */
bool xdpb_map_owns(const struct xdpb_map *map, const void *address, size_t size);

/*
 * The program side, beside map->lookup and map->update. These return the helper's result, 0 or a
 * negative errno value, and set no message. A type without the operation fails or gives NULL.
 */

int xdpb_map_program_delete(struct xdpb_map *map, const void *key);
int xdpb_map_program_push(struct xdpb_map *map, const void *value, uint64_t flags);
int xdpb_map_program_pop(struct xdpb_map *map, void *value);
int xdpb_map_program_peek(struct xdpb_map *map, void *value);

/* NULL if `cpu` is out of range. */
void *xdpb_map_program_lookup_cpu(struct xdpb_map *map, const void *key, uint32_t cpu);

/*
 * The next value of an array or a hash of any kind, or NULL. `cursor` is 8 bytes of any alignment
 * and content, at first zero.
 */
void *xdpb_map_next_value(struct xdpb_map *map, void *cursor, uint32_t cpu);

/* The key of the value that the cursor last gave. For an array it points into the cursor. */
const void *xdpb_map_cursor_key(const struct xdpb_map *map, const void *cursor);

/* bpf_map_sum_elem_count(): the keys in a hash of any kind, and 0 for other types. */
uint64_t xdpb_map_element_count(const struct xdpb_map *map);

/* What a flood does to a map. */
struct xdpb_map_usage {
	uint64_t entries;
	uint64_t evictions; /* entries that made way for new ones */
	uint64_t refusals;  /* new entries for which there was no room */
};

/* For any thread at any time. False, and zeros, unless it is a hash, a trie, a queue or a stack. */
bool xdpb_map_get_usage(const struct xdpb_map *map, struct xdpb_map_usage *usage);

/*
 * Whether the map can prefetch, and what it now holds is too large for a core's own caches, or
 * several workers are evicting from it. Cheap enough to ask for each burst. It does not know how
 * many of the keys the traffic uses.
 */
bool xdpb_map_prefetch_pays(const struct xdpb_map *map);

/*
 * The control side: bpf(2)'s element commands, on buffers of the map's sizes. `key` is ignored
 * where the key size is 0. Failures set the message, which names the map.
 */

int xdpb_map_control_lookup(struct xdpb_map *map, const void *key, void *value, uint64_t flags);

enum xdpb_map_reference {
	XDPB_MAP_REFERS_TO_NOTHING,
	XDPB_MAP_REFERS_TO_PROGRAM, /* a const struct xdpb_target */
	XDPB_MAP_REFERS_TO_MAP,     /* a struct xdpb_map */
};

/* What `value` names by its id. NOTHING also for a devmap or cpumap entry without a program. */
enum xdpb_map_reference xdpb_map_value_reference(const struct xdpb_map *map, const void *value,
                                                 uint32_t *id);

/*
 * `referent` is what xdpb_map_value_reference() names, and outlives the map. Pass NULL if the id
 * names nothing suitable, to get the kernel's error for that. Inner maps are checked against the
 * template here. Writes to a map of maps wait for bursts in flight, as may those to a map with a
 * hook, so they must not be made inside an RCU section.
 */
int xdpb_map_control_update(struct xdpb_map *map, const void *key, const void *value,
                            uint64_t flags, const void *referent);

int xdpb_map_control_delete(struct xdpb_map *map, const void *key);
int xdpb_map_control_lookup_and_delete(struct xdpb_map *map, const void *key, void *value,
                                       uint64_t flags);

/*
 * A NULL `key` asks for the first, and so does one that has left the map, as in the kernel: to read
 * a live map whole, use xdpb_map_scan(). The order depends only on the operations so far.
 */
int xdpb_map_control_next_key(struct xdpb_map *map, const void *key, void *next_key);

#endif
