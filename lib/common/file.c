/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/memory_limit.h"

int
xdpb_file_check_size(const struct xdpb_file_kind *kind, uint64_t size)
{
	if (size > kind->max_size)
		return xdpb_fail(E2BIG, "it is past the limit of %" PRIu64 " MiB for %s",
		                 kind->max_size >> 20, kind->name);
	return xdpb_memory_check_half(size);
}

/* Adds `wanted` bytes, or fewer at the end of the file. Returns 1 there, else 0 or -errno. */
static int
read_more(int fd, size_t wanted, char **bytes, size_t *length)
{
	const size_t end = *length + wanted;
	char *grown = realloc(*bytes, end + 1);
	ssize_t got = 1;

	if (grown == NULL)
		return xdpb_fail_memory();
	*bytes = grown;
	while (*length < end && (got = read(fd, grown + *length, end - *length)) > 0)
		*length += (size_t)got;
	grown[*length] = '\0';
	return got < 0 ? xdpb_fail_system() : got == 0;
}

int
xdpb_file_read_fd(const struct xdpb_file_kind *kind, int fd, char **bytes, size_t *length)
{
	struct stat status;

	*bytes = NULL;
	*length = 0;
	if (fstat(fd, &status) != 0)
		return xdpb_fail_system();

	int ended = read_more(fd, XDPB_FILE_START_SIZE, bytes, length);
	if (ended == 0 && kind->check_start != NULL)
		ended = kind->check_start(*bytes, *length);
	while (ended >= 0) {
		/* A pipe has no size, and a file may grow. */
		size_t known = RTE_MAX(*length, (size_t)status.st_size);
		int err = xdpb_file_check_size(kind, known);

		if (err != 0 || ended)
			return err;
		ended = read_more(fd, known > *length ? known - *length + 1 : known / 4, bytes,
		                  length);
	}
	return ended;
}

int
xdpb_file_read(const struct xdpb_file_kind *kind, const char *path, char **bytes, size_t *length)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	*bytes = NULL;
	*length = 0;
	if (fd < 0)
		return xdpb_fail_system();

	int err = xdpb_file_read_fd(kind, fd, bytes, length);
	close(fd);
	return err;
}
