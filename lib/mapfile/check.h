/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds out whether entries could be stored, without storing them. Where a map type has rules of
 * its own, a scratch map of that type is asked, so that they are not written down twice.
 */
#ifndef XDPB_MAPFILE_CHECK_H
#define XDPB_MAPFILE_CHECK_H

#include "mapfile/shape.h"

/* Ready when zeroed. */
struct xdpb_check {
	struct xdpb_map *values; /* takes each entry as the real map would */
	struct xdpb_map *keys;   /* those present and those to come, if they may be too many */
	size_t queued;
};

/* `count` is the number of entries to come. */
int xdpb_check_start(struct xdpb_check *check, const struct xdpb_shape *shape, size_t count);

/* Checks the entry in the shape's buffers. It may load the program that the entry names. */
int xdpb_check_entry(struct xdpb_check *check, const struct xdpb_shape *shape);

void xdpb_check_free(struct xdpb_check *check);

/* The bytes that `count` new entries add to a map which takes memory only as it fills; else 0. */
uint64_t xdpb_check_growth(const struct xdpb_shape *shape, size_t count);

#endif
