/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DEVMAP, DEVMAP_HASH, CPUMAP and XSKMAP: tables of places to send packets to.
 *
 * Only the control plane writes them. Readers take no lock and get a consistent copy of an entry.
 */
#ifndef XDPB_MAP_REDIRECT_H
#define XDPB_MAP_REDIRECT_H

#include "map/map.h"

struct xdpb_target;

struct xdpb_redirect_entry {
	uint32_t key;
	uint32_t value;                    /* the ifindex, the queue size or the socket's number */
	const struct xdpb_target *program; /* NULL for none */
	void *attachment;                  /* the hook's; NULL without one */
};

/* False if the key has no entry. */
bool xdpb_redirect_resolve(const struct xdpb_map *map, uint32_t key,
                           struct xdpb_redirect_entry *entry);

/* Walks the entries, as for a broadcast. `*cursor` is at first 0. */
bool xdpb_redirect_next(const struct xdpb_map *map, uint64_t *cursor,
                        struct xdpb_redirect_entry *entry);

/* Calls come one at a time for each map, on the thread that writes it, and must not write it. */
struct xdpb_redirect_hook {
	/*
	 * Asked before an entry is set (`before` is NULL), replaced, or cleared (`after` is NULL).
	 * It may set after->attachment, or refuse with xdpb_fail("map 'NAME': CAUSE"). If it
	 * agrees, the change is made.
	 */
	int (*change)(void *context, struct xdpb_map *map, const struct xdpb_redirect_entry *before,
	              struct xdpb_redirect_entry *after);
	/*
	 * Optional. Told of each entry that `change` accepted once new lookups no longer find its
	 * attachment. Bursts in flight may still hold that: free it after a grace period.
	 */
	void (*retire)(void *context, struct xdpb_map *map,
	               const struct xdpb_redirect_entry *entry);
	void *context;
};

/*
 * Copies the hook, and offers it each existing entry as if that were being set. If it refuses one,
 * those before are retired and the map is left without a hook.
 *
 * Errors: the hook's; EBUSY if the map has one; EINVAL for a map of another type.
 */
int xdpb_redirect_install_hook(struct xdpb_map *map, const struct xdpb_redirect_hook *hook);

/* NULL if the map has none, or is of another type. */
const struct xdpb_redirect_hook *xdpb_redirect_hook_of(const struct xdpb_map *map);

/* Takes the attachments off the entries, which stay, and retires them. */
void xdpb_redirect_remove_hook(struct xdpb_map *map);

#endif
