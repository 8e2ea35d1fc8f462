/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/listener.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <xdpburst/base.h>

#include "common/error.h"

static int
new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Removes a socket that nothing listens on, and nothing else. */
static int
make_way(const struct sockaddr_un *address)
{
	struct stat file;

	if (lstat(address->sun_path, &file) != 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return xdpb_fail(EEXIST, "a file that is no socket is in the way");

	int probe = new_socket();
	if (probe < 0)
		return xdpb_fail_system();

	int cause = connect(probe, (const void *)address, sizeof(*address)) == 0 ? 0 : errno;
	close(probe);
	if (cause == 0 || cause == EAGAIN)
		return xdpb_fail(EADDRINUSE, "another process is listening there");
	errno = cause;
	return cause == ECONNREFUSED && unlink(address->sun_path) == 0 ? 0 : xdpb_fail_system();
}

static int
start(struct xdpb_listener *listener, const char *path, mode_t mode)
{
	struct sockaddr_un *address = &listener->address;

	if (strlen(path) >= sizeof(address->sun_path))
		return xdpb_fail(ENAMETOOLONG, "the path is past the limit of %zu bytes",
		                 sizeof(address->sun_path) - 1);
	if (path[0] == '\0')
		return xdpb_fail(ENOENT, "the path is empty");
	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, path, strlen(path) + 1);

	int err = make_way(address);
	if (err != 0)
		return err;
	listener->fd = new_socket();
	/* Nobody can connect before listen(), so the permissions are in time. */
	if (listener->fd < 0 || bind(listener->fd, (const void *)address, sizeof(*address)) != 0 ||
	    lstat(path, &listener->file) != 0 || chmod(path, mode) != 0 ||
	    listen(listener->fd, SOMAXCONN) != 0)
		return xdpb_fail_system();
	listener->spare = fcntl(listener->fd, F_DUPFD_CLOEXEC, 0);
	return 0;
}

int
xdpb_listener_open(struct xdpb_listener *listener, const char *path, mode_t mode)
{
	int err = start(listener, path, mode);

	return err != 0 ? xdpb_fail(-err, "control socket %s: %s", path, xdpb_last_error()) : 0;
}

int
xdpb_listener_accept(struct xdpb_listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	/* A connection that is left waiting would wake the server for ever. */
	if (fd < 0 && (errno == EMFILE || errno == ENFILE) && listener->spare >= 0) {
		close(listener->spare);

		int unwanted = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
		if (unwanted >= 0)
			close(unwanted);
		listener->spare = fcntl(listener->fd, F_DUPFD_CLOEXEC, 0);
	}
	return fd;
}

void
xdpb_listener_close(struct xdpb_listener *listener)
{
	struct stat now;

	if (S_ISSOCK(listener->file.st_mode) && lstat(listener->address.sun_path, &now) == 0 &&
	    now.st_dev == listener->file.st_dev && now.st_ino == listener->file.st_ino)
		unlink(listener->address.sun_path);
	if (listener->spare >= 0)
		close(listener->spare);
	if (listener->fd >= 0)
		close(listener->fd);
	*listener = XDPB_NO_LISTENER;
}
