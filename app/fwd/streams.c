/* SPDX-License-Identifier: BSD-3-Clause */
#include "streams.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include <rte_log.h>

#include "outputs.h"
#include "progress.h"

#define TURN_PATIENCE_MS 100

/* A standard stream that was closed is /dev/null, open for reading. */
static bool
can_write_for(int fd, int other_fd)
{
	return is_same_open_file(fd, other_fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

/* DPDK's log, which has the library's warnings too, keeps its own pointer to standard error. */
static void
set_variable(FILE **variable, FILE *stream)
{
	/* The threads of LLVM and the EAL read these pointers with no lock. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*variable = stream;
	if (variable == &stderr)
		rte_openlog_stream(stream);
}

enum status
streams_divert(struct streams *streams, FILE **variable, int fd, const char *name)
{
	struct diversion added = {
		.name = name, .variable = variable, .original = *variable, .fd = fd};

	for (unsigned int i = 0; i < streams->count; i++)
		if (can_write_for(streams->diversions[i].fd, fd))
			added.spool = streams->diversions[i].spool;
	added.shares_spool = added.spool != NULL;
	added.spool = added.spool ?: spool_create(fd);
	if (added.spool == NULL)
		return FAIL(STATUS_MACHINE, "cannot start a thread for output: %s",
		            strerror(errno));
	fflush(*variable);

	FILE *stream = spool_stream(added.spool);
	setvbuf(stream, NULL, fd == STDERR_FILENO ? _IONBF : _IOLBF, 0);
	set_variable(variable, stream);
	streams->diversions[streams->count++] = added;
	return STATUS_OK;
}

void
streams_start_turn(struct streams *streams)
{
	streams->turn_end = clock_timespec_in(TURN_PATIENCE_MS);
}

static bool
has_room(const struct streams *streams, const FILE *stream, const struct timespec *deadline)
{
	for (unsigned int i = 0; i < streams->count; i++)
		if (*streams->diversions[i].variable == stream)
			return spool_has_room(streams->diversions[i].spool, deadline);
	return true;
}

bool
streams_have_room(const struct streams *streams, const FILE *stream)
{
	return has_room(streams, stream, &streams->turn_end);
}

bool
streams_have_room_now(const struct streams *streams, const FILE *stream)
{
	return has_room(streams, stream, NULL);
}

static void
report_failure(struct diversion *diversion, const char *cause)
{
	if (diversion->failed || diversion->name == NULL)
		return;
	diversion->failed = true;
	message_error("cannot write %s: %s", diversion->name, cause);
}

bool
streams_check(struct streams *streams)
{
	bool all_open = true;

	for (unsigned int i = 0; i < streams->count; i++) {
		fflush(*streams->diversions[i].variable);

		int error = spool_error(streams->diversions[i].spool);

		if (error != 0)
			report_failure(&streams->diversions[i], strerror(error));
		all_open &= error != EPIPE;
	}
	return all_open;
}

/* In reverse, so that standard error, if it is the first, can tell of the others. */
enum status
streams_close(struct streams *streams)
{
	enum status status = STATUS_OK;

	for (; streams->count > 0; streams->count--) {
		struct diversion *last = &streams->diversions[streams->count - 1];
		FILE *stream = *last->variable;

		fflush(stream);
		if (!spool_drain(last->spool))
			report_failure(last, "its reader has stopped reading");
		streams_check(streams);
		if (last->failed)
			status = STATUS_USAGE;
		set_variable(last->variable, last->original);
		fclose(stream);
		if (!last->shares_spool)
			spool_destroy(last->spool);
	}
	return status;
}
