/* SPDX-License-Identifier: BSD-3-Clause */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xdpburst_internal.h>

#define FIRST_CAPACITY 65536

size_t
file_memory_limit(void)
{
	return xdpb_memory_limit() / 2;
}

enum status
file_fail_to_hold(const char *name)
{
	return FAIL(
		STATUS_MACHINE,
		"%s: it is past the limit of %zu MiB, half of the memory that this process may use",
		name, file_memory_limit() >> 20);
}

static bool
may_begin_with(const char *magic, const char *bytes, size_t size)
{
	/* Space, and the bytes that UTF-16, UTF-32 and byte-order marks put before the text. */
	static const char preamble[] = " \t\r\n\xef\xbb\xbf\xfe\xff";

	if (magic != FILE_MAGIC_JSON)
		return memcmp(bytes, magic, MIN(size, strlen(magic))) == 0;
	for (size_t i = 0; i < MIN(size, FIRST_CAPACITY); i++)
		if (memchr(preamble, bytes[i], sizeof(preamble)) == NULL)
			return bytes[i] == '{' || bytes[i] == '[';
	return size < FIRST_CAPACITY;
}

enum status
file_read(int fd, const char *name, const char *magic, size_t limit, void **bytes, size_t *size)
{
	struct stat status;
	size_t stated_size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
	size_t most = MIN(limit, file_memory_limit());
	size_t capacity = 0;

	*bytes = NULL;
	*size = 0;
	do {
		if (*size == capacity) {
			capacity = MIN(MAX(capacity * 2, FIRST_CAPACITY), most + 1);
			*bytes = must(realloc(*bytes, capacity));
		}

		ssize_t got = read(fd, (char *)*bytes + *size, capacity - *size);

		if (got < 0)
			return FAIL(STATUS_USAGE, "%s: %s", name, strerror(errno));
		*size += got;
		if (got == 0 || !may_begin_with(magic, *bytes, *size))
			return STATUS_OK;
	} while (MAX(*size, stated_size) <= most);
	if (MAX(*size, stated_size) <= limit)
		return file_fail_to_hold(name);
	return FAIL(STATUS_USAGE, "%s: it is past the limit of %zu MiB", name, limit >> 20);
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
