/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/secret.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xdpburst_internal.h>

#include "common/error.h"
#include "helper/secret.h"

#define SECRET_SUFFIX ".secret"

static int
check_private(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return xdpb_fail_system();
	if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
		return xdpb_fail(EPERM, "other users have access to it");
	return 0;
}

static int
read_secret(int fd, struct xdpb_secret *secret)
{
	char more;

	if (read(fd, secret, sizeof(*secret)) != sizeof(*secret) || read(fd, &more, 1) != 0)
		return xdpb_fail(EINVAL, "it does not hold %zu bytes", sizeof(*secret));
	return 0;
}

int
xdpb_statefile_read_secret(struct xdpb_statefile *state)
{
	char path[XDPB_STATE_PATH_SIZE];
	struct xdpb_secret secret;
	int fd = open(xdpb_path_with(path, state->path, SECRET_SUFFIX),
	              O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int err = fd < 0 ? xdpb_fail_system() : check_private(fd) ?: read_secret(fd, &secret);

	if (fd >= 0)
		close(fd);
	state->has_secret = err == 0;
	if (err == 0)
		xdpb_secret_set(&secret);
	if (err == 0 || err == -ENOENT)
		return 0;
	return xdpb_blame(path, err);
}

static int
write_secret(const char *path, const struct xdpb_secret *secret)
{
	char name[XDPB_STATE_PATH_SIZE];
	struct xdpb_draft draft = {
		.target = path,
		.name = xdpb_path_with(name, path, XDPB_DRAFT_SUFFIX),
	};

	unlink(name);
	if (xdpb_draft_open(&draft, S_IRUSR | S_IWUSR) != 0)
		return xdpb_fail_system();

	/* Some file systems ignore the mode. */
	int err = check_private(draft.fd);

	errno = ENOSPC; /* for a short write */
	if (err == 0 && (write(draft.fd, secret, sizeof(*secret)) != sizeof(*secret) ||
	                 xdpb_draft_seal(&draft, true) != 0 || xdpb_draft_publish(&draft) != 0))
		err = xdpb_fail_system();
	close(draft.fd);
	xdpb_draft_discard(&draft);
	if (err == 0)
		xdpb_path_sync_directory(path);
	return err;
}

int
xdpb_statefile_keep_secret(struct xdpb_statefile *state)
{
	char path[XDPB_STATE_PATH_SIZE];
	struct xdpb_secret secret;

	if (state->has_secret || !xdpb_secret_get(&secret))
		return 0;

	int err = write_secret(xdpb_path_with(path, state->path, SECRET_SUFFIX), &secret);

	state->has_secret = err == 0;
	return err == 0 ? 0 : xdpb_blame(path, err);
}
