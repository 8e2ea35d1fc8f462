/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RINGBUF and PERF_EVENT_ARRAY: records from programs to the control plane.
 *
 * Any number of threads may produce and consume. Producer calls return the helper's result and
 * set no message.
 */
#ifndef XDPB_MAP_EVENTS_H
#define XDPB_MAP_EVENTS_H

#include "map/map.h"

/* `size` bytes, 8-aligned and not zeroed. NULL, and one more loss, if they do not fit. */
void *xdpb_ringbuf_reserve(struct xdpb_map *map, uint64_t size);

/* Ends a reservation. `record` must be one that this map gave and that is still open. */
void xdpb_ringbuf_commit(struct xdpb_map *map, void *record, bool discard);

/* bpf_ringbuf_output(). Errors: EINVAL for bad flags, EAGAIN. */
int xdpb_ringbuf_output(struct xdpb_map *map, const void *data, uint64_t size, uint64_t flags);

/* bpf_ringbuf_query(). */
uint64_t xdpb_ringbuf_query(const struct xdpb_map *map, uint64_t what);

/*
 * Reserves a sample of `size` bytes in a perf array's `slot`, for the worker `cpu`. Every slot has
 * a buffer, which belongs to the CPU of that number. Fill `*sample`, then commit it.
 *
 * Errors: E2BIG past the last slot, EOPNOTSUPP for another CPU's, ENOSPC.
 */
int xdpb_perf_reserve(struct xdpb_map *map, uint32_t slot, uint32_t cpu, uint64_t size,
                      void **sample);
void xdpb_perf_commit(struct xdpb_map *map, uint32_t slot, void *sample);

/* `data` lasts for the call. `slot` is 0 for a ring buffer. Sizes are exact, without padding. */
typedef void (*xdpb_record_fn)(void *context, uint32_t slot, const void *data, uint32_t size);

/*
 * Hands up to `limit` records to `fn`, each buffer's in reservation order, and never waits. Sets
 * `*lost` to the records that found no room since the last call.
 *
 * @return The number of records, or -EINVAL for a map of another type.
 */
int xdpb_events_consume(struct xdpb_map *map, xdpb_record_fn fn, void *context, uint32_t limit,
                        uint64_t *lost);

/* How many records have ever found no room. 0 for a map of another type. */
uint64_t xdpb_events_lost(const struct xdpb_map *map);

#endif
