/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A file that is written out of sight and then takes its name in one step.
 *
 * It has no name until then, so that even SIGKILL leaves nothing behind. On file systems without
 * O_TMPFILE it has a hidden one, which is removed at exit and on the signals that end a process.
 */
#ifndef XDPBURST_APP_STAGED_FILE_H
#define XDPBURST_APP_STAGED_FILE_H

#include <sys/queue.h>

#include <xdpburst_internal.h>

struct staged_file {
	LIST_ENTRY(staged_file) link;
	struct xdpb_draft draft; /* For the caller to seal and publish. */
	bool replaces;
};

/*
 * Returns a descriptor for the caller to close, or -1 with errno set. `target` is an absolute path
 * and no symbolic link.
 */
int staged_file_create(struct staged_file *file, const char *target);

/* Removes the file if it was not published. Takes a zeroed one. */
void staged_file_release(struct staged_file *file);

#endif
