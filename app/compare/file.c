/* SPDX-License-Identifier: BSD-3-Clause */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_CAPACITY 65536

enum status
file_read(int fd, const char *name, const char *magic, size_t limit, void **bytes, size_t *size)
{
	struct stat status;
	size_t stated_size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
	size_t capacity = 0;

	*bytes = NULL;
	*size = 0;
	while (MAX(*size, stated_size) <= limit) {
		if (*size == capacity) {
			capacity = MIN(MAX(capacity * 2, FIRST_CAPACITY), limit + 1);
			*bytes = must(realloc(*bytes, capacity));
		}

		ssize_t got = read(fd, (char *)*bytes + *size, capacity - *size);

		if (got < 0)
			return FAIL(STATUS_USAGE, "%s: %s", name, strerror(errno));
		*size += got;
		if (got == 0 || memcmp(*bytes, magic, MIN(*size, strlen(magic))) != 0)
			return STATUS_OK;
	}
	return FAIL(STATUS_USAGE, "%s: larger than the limit of %zu MiB", name, limit >> 20);
}

enum status
file_read_path(const char *path, const char *magic, size_t limit, void **bytes, size_t *size)
{
	if (strcmp(path, "-") == 0)
		return file_read(STDIN_FILENO, "standard input", magic, limit, bytes, size);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	*bytes = NULL;
	if (fd < 0)
		return FAIL(STATUS_USAGE, "%s: %s", path, strerror(errno));

	enum status status = file_read(fd, path, magic, limit, bytes, size);

	close(fd);
	return status;
}
