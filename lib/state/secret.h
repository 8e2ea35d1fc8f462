/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * FILE.secret: the bytes of the process's secret for SYN cookies. It is apart from FILE, which
 * people copy and show, and whose mode they choose. It exists only once a program has needed it.
 */
#ifndef XDPB_STATE_SECRET_H
#define XDPB_STATE_SECRET_H

#include "state/files.h"

/* Makes the file's secret, if there is one, the process's. Fails if others could know it. */
int xdpb_statefile_read_secret(struct xdpb_statefile *state);

/* Writes the process's secret, if there is one and the disk lacks it. */
int xdpb_statefile_keep_secret(struct xdpb_statefile *state);

#endif
