/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Maps, with the flags and error codes of the bpf(2) system call.
 *
 * Element calls are safe beside each other and beside running packets. Their buffer sizes must be
 * the map's, or they fail with EINVAL. The value buffer of a per-CPU map holds one slot for each
 * CPU, each rounded up to 8 bytes. Where the kernel takes a file descriptor in a value and reads
 * back an id, both are xdpb_program_id() or the map's id here. That may be of any program or map
 * of the same context, which then lives as long as the entry.
 *
 * Each element call can also fail with EPERM, if the map is frozen or its flags forbid the call,
 * and with EOPNOTSUPP or the kernel's own 524, if its type has no such operation.
 */
#ifndef XDPBURST_MAP_H
#define XDPBURST_MAP_H

#include "base.h"

struct xdpb_map_info {
	size_t size;
	const char *name;      /**< As in the source, or a section's name such as ".bss". */
	const char *type_name; /**< As bpftool prints it. */
	/** Why the map could not be created, or NULL. Programs that reach it are refused. */
	const char *unsupported;
	uint32_t id;   /**< Non-zero, and unique in its context. */
	uint32_t type; /**< A BPF_MAP_TYPE_ value. */
	uint32_t key_size;
	uint32_t value_size;
	uint32_t value_buffer_size; /**< value_size or, for a per-CPU map, that of all slots. */
	uint32_t max_entries;
	uint32_t flags; /**< BPF_F_ values. */
	uint32_t cpus;  /**< Slots in a value: 0 unless the map is per-CPU. */
};

/** Walks the maps: pass NULL for the first. NULL follows the last. */
XDPB_API struct xdpb_map *xdpb_object_next_map(struct xdpb_object *object,
                                               struct xdpb_map *previous);

/** Errors: ENOENT. */
XDPB_API struct xdpb_map *xdpb_object_find_map(struct xdpb_object *object, const char *name);

/**
 * Adds to the object a map shaped like the inner maps of `outer`, ready to be stored there.
 * `max_entries` 0 keeps the template's.
 *
 * Errors: EINVAL, `outer` is no map of maps or the object's maps are deferred; EEXIST, the name is
 * taken; EXDEV; E2BIG; ENOMEM.
 */
XDPB_API struct xdpb_map *xdpb_object_create_inner_map(struct xdpb_object *object,
                                                       const struct xdpb_map *outer,
                                                       const char *name, uint32_t max_entries);

/**
 * Has the object keep such a map only while a map of maps holds it, as it does with those that a
 * map file creates. Errors: EINVAL, the object has not created it.
 */
XDPB_API int xdpb_object_release_inner_map(struct xdpb_object *object, struct xdpb_map *map);

/** Errors: EINVAL, `info` has no size. */
XDPB_API int xdpb_map_get_info(const struct xdpb_map *map, struct xdpb_map_info *info);

/** Peeks at a queue or a stack, and tests a Bloom filter for `value`. Errors: ENOENT. */
XDPB_API int xdpb_map_lookup(struct xdpb_map *map, const void *key, size_t key_size, void *value,
                             size_t value_size, uint64_t flags);

/**
 * Pushes to a queue, a stack or a Bloom filter.
 * Storing a program loads it, if a loaded program can reach the map.
 *
 * Errors: EEXIST and ENOENT, by `flags`; E2BIG or ENOSPC, the map is full; EBADF, an id names
 * nothing; EINVAL, a program, a map or a port does not suit; those of xdpb_program_load() and of
 * the switch after xdpb_object_replace().
 */
XDPB_API int xdpb_map_update(struct xdpb_map *map, const void *key, size_t key_size,
                             const void *value, size_t value_size, uint64_t flags);

/** Errors: ENOENT; EINVAL, it is an array. */
XDPB_API int xdpb_map_delete(struct xdpb_map *map, const void *key, size_t key_size);

/** Pops from a queue or a stack. Errors: ENOENT. */
XDPB_API int xdpb_map_lookup_and_delete(struct xdpb_map *map, const void *key, size_t key_size,
                                        void *value, size_t value_size, uint64_t flags);

/**
 * Pass a NULL `key` for the first. ENOENT follows the last. As in the kernel, a key that has left
 * the map is followed by the first again, so read a live map with xdpb_map_for_each().
 */
XDPB_API int xdpb_map_next_key(struct xdpb_map *map, const void *key, void *next_key,
                               size_t key_size);

/** `key` is NULL for a queue or a stack. Both are valid during the call only. */
typedef int (*xdpb_map_entry_fn)(const void *key, const void *value, void *arg);

/**
 * Visits the entries in an order that depends only on their keys; those of a queue or a stack
 * oldest first, without popping them. Array slots that are all zeroes are skipped, at next to no
 * cost. Bloom filters and event buffers have no entries to visit.
 *
 * Programs, other threads and `callback` may change the map meanwhile. An entry that is there
 * throughout is visited exactly once, and there are at most `max_entries` visits. A value that has
 * a spin lock is copied under it.
 *
 * @return 0, ENOMEM, or the first result of `callback` that is not 0, which ends the walk.
 */
XDPB_API int xdpb_map_for_each(struct xdpb_map *map, xdpb_map_entry_fn callback, void *arg);

#endif
