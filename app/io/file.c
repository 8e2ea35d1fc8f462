/* SPDX-License-Identifier: BSD-3-Clause */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum status
file_read(const struct xdpb_file_kind *kind, int fd, const char *name, void **bytes, size_t *size)
{
	int err = xdpb_file_read_fd(kind, fd, (char **)bytes, size);

	if (err == 0)
		return STATUS_OK;
	return FAIL(err == -ENOMEM ? STATUS_MACHINE : STATUS_USAGE, "%s: %s", name,
	            xdpb_last_error());
}

enum status
file_read_path(const struct xdpb_file_kind *kind, const char *path, void **bytes, size_t *size)
{
	if (strcmp(path, "-") == 0)
		return file_read(kind, STDIN_FILENO, "standard input", bytes, size);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	*bytes = NULL;
	*size = 0;
	if (fd < 0)
		return FAIL(STATUS_USAGE, "%s: %s", path, strerror(errno));

	enum status status = file_read(kind, fd, path, bytes, size);

	close(fd);
	return status;
}
