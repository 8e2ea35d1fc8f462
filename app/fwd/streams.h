/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the forwarder writes while it runs. Forwarding, control and a stop must outlast a reader
 * that stalls and a disk that fills, so each stream that may block is diverted through a spool.
 *
 * It belongs to the main thread, but for streams_have_room_now().
 */
#ifndef XDPBURST_APP_FWD_STREAMS_H
#define XDPBURST_APP_FWD_STREAMS_H

#include "message.h"
#include "spool.h"

#define MAX_DIVERSIONS 4

struct diversion {
	const char *name; /* NULL for standard error, whose failures there is no way to report. */
	FILE **variable;
	FILE *original;
	struct spool *spool;
	int fd;
	bool shares_spool; /* With an earlier diversion to the same file, to keep their order. */
	bool failed;
};

/* Zero it to start. */
struct streams {
	struct diversion diversions[MAX_DIVERSIONS];
	unsigned int count;
	struct timespec turn_end;
};

/* Until streams_close(), `*variable` is a stream to `fd` that never blocks. */
enum status streams_divert(struct streams *streams, FILE **variable, int fd, const char *name);

/* Renews the short time for which streams_have_room() may wait in all. */
void streams_start_turn(struct streams *streams);

/* Whether another record may be written to the stream. True for one that is not diverted. */
bool streams_have_room(const struct streams *streams, const FILE *stream);
bool streams_have_room_now(const struct streams *streams, const FILE *stream);

/* Flushes each stream, and reports its first failure. False if a pipe's reader has left. */
bool streams_check(struct streams *streams);

/* Writes what is left, and puts the variables back. Fails if any stream has. */
enum status streams_close(struct streams *streams);

#endif
