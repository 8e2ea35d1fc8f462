/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Who writes a map, and when, so that code can be compiled for what the map holds.
 *
 * Such code compares `writes.begun` with the value that it was compiled for before it relies on the
 * contents. A writer raises it before it changes anything, and so waits for nobody.
 */
#ifndef XDPB_MAP_WRITES_H
#define XDPB_MAP_WRITES_H

#include "map/map.h"

/* Many programs count in the values of a hash whose keys only the control plane sets. */
enum xdpb_map_part {
	XDPB_MAP_VALUES = 1 << 0,
	XDPB_MAP_KEYS = 1 << 1, /* which there are, and where their values lie */
	XDPB_MAP_WHOLE = XDPB_MAP_VALUES | XDPB_MAP_KEYS,
};

/* Around every change by the control plane. They take and release the map's `control_lock`. */
void xdpb_map_begin_write(struct xdpb_map *map);
void xdpb_map_end_write(struct xdpb_map *map);

/* Changes part of a data section in place, so that programs' writes to the rest are not lost. */
void xdpb_map_write_bytes(struct xdpb_map *map, size_t offset, const void *bytes, uint32_t size);

/*
 * Call it before a program or a client's mapping can write the map, and outside an RCU section.
 * There is no way back.
 */
void xdpb_map_allow_program_writes(struct xdpb_map *map, enum xdpb_map_part part);

/*
 * Lets code rely on a value of a hash or a trie until its packet ends, after one comparison. Only
 * programs change those in place, so the function above then waits for such packets.
 */
void xdpb_map_put_values_in_code(struct xdpb_map *map);

enum xdpb_map_activity {
	XDPB_MAP_WRITTEN_BY_PROGRAMS,
	XDPB_MAP_BEING_WRITTEN,
	/* Quiet for less than a second, or for less time than its last spell of writes took. */
	XDPB_MAP_LATELY_WRITTEN,
	XDPB_MAP_SETTLED,
};

/*
 * With either of the last two, what is read of that part afterwards holds until `writes.begun`
 * leaves `*count`.
 */
enum xdpb_map_activity xdpb_map_get_activity(const struct xdpb_map *map, enum xdpb_map_part part,
                                             uint64_t *count);

#endif
