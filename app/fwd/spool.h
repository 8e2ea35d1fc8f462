/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes to a descriptor from a thread of its own, so that a reader which stops holds up nobody.
 *
 * Any thread may write. A spool takes all that it is given: a writer that may go on for ever asks
 * first whether there is room, and so leaves out whole records rather than parts of them.
 */
#ifndef XDPBURST_APP_FWD_SPOOL_H
#define XDPBURST_APP_FWD_SPOOL_H

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

struct spool;

/* It writes to its own copy of the descriptor. NULL, with errno set, on failure. */
struct spool *spool_create(int fd);

/* A new stream into the spool. Close it before spool_destroy(). */
FILE *spool_stream(struct spool *spool);

/* It waits for room until `deadline`, unless that is NULL or the reader is known to have stopped.
 */
bool spool_has_room(struct spool *spool, const struct timespec *deadline);

/* The errno value of the last write that failed, or 0. Later writes are still tried. */
int spool_error(struct spool *spool);

/* Waits for as long as the reader goes on reading. Returns whether it took everything. */
bool spool_drain(struct spool *spool);

/* For the end of the process: a thread that is stuck in a write is left behind. */
void spool_destroy(struct spool *spool);

#endif
