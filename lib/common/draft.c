/* SPDX-License-Identifier: BSD-3-Clause */
/* Replacing a file in one step. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include <xdpburst_internal.h>

int
xdpb_draft_open(struct xdpb_draft *draft, mode_t mode)
{
	/* First, so that a signal cannot come between the file and the note of it. */
	draft->has_name = true;
	draft->fd = open(draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	return draft->fd >= 0 ? 0 : -errno;
}

int
xdpb_draft_open_unnamed(struct xdpb_draft *draft, mode_t mode)
{
	char path[PATH_MAX];

	/* Without privilege, /proc is the only way to name the file later. */
	if (access("/proc/self/fd", X_OK) != 0)
		return -errno;
	snprintf(path, sizeof(path), "%s", draft->name);
	draft->fd = open(dirname(path), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	return draft->fd >= 0 ? 0 : -errno;
}

int
xdpb_draft_seal(struct xdpb_draft *draft, bool sync)
{
	char link[32];

	if (sync && fsync(draft->fd) != 0)
		return -errno;
	if (draft->has_name)
		return 0;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", draft->fd);
	draft->has_name = true;
	return linkat(AT_FDCWD, link, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW) == 0 ? 0 : -errno;
}

int
xdpb_draft_publish(struct xdpb_draft *draft)
{
	if (rename(draft->name, draft->target) != 0)
		return -errno;
	draft->has_name = false;
	return 0;
}

void
xdpb_draft_discard(struct xdpb_draft *draft)
{
	if (draft->has_name)
		unlink(draft->name);
	draft->has_name = false;
}
