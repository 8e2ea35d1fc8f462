/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing all of an object's state. A crash at any point leaves the old file or the new one. */
#ifndef XDPB_STATE_SAVE_H
#define XDPB_STATE_SAVE_H

#include "state/files.h"

/* Replaces the file, and ends its journal. Messages name it. */
int xdpb_snapshot_save(struct xdpb_snapshot *file);

/* Writes the same to a stream, for a copy. `only` is as for xdpb_dump_maps(). */
int xdpb_snapshot_copy(const struct xdpb_snapshot *file, FILE *out, const char *const *only);

#endif
