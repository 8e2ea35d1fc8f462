/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeping programs' clocks ahead of the times in restored maps.
 *
 * Whatever goes to disk is followed by a reading of the clocks. In the same boot they go on as they
 * were. After another they go on from that reading, plus the time that the wall clock says has
 * passed, unless the machine's are further already.
 */
#ifndef XDPB_STATE_TIMES_H
#define XDPB_STATE_TIMES_H

#include <jansson.h>

#include "mapfile/shape.h"

/* NULL if memory runs out. */
json_t *xdpb_times_read(void);

/* Moves the clocks ahead as a saved reading demands. False if it is none. */
bool xdpb_times_resume(const json_t *reading);

/* For a file without a reading: the latest of its numbers that may be a time. */
struct xdpb_times_guess {
	uint64_t unit_ns; /* of the object's clocks; 0 if it reads none */
	uint64_t latest_ns;
};

struct xdpb_times_guess xdpb_times_start_guess(const struct xdpb_object *object);

/* Looks at the entry in the shape's buffers. */
void xdpb_times_consider(struct xdpb_times_guess *guess, const struct xdpb_shape *shape);

/* Returns by how many seconds it has moved the clocks for the file at `path`. */
uint64_t xdpb_times_resume_guess(const struct xdpb_times_guess *guess, const char *path);

#endif
