/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/room.h"

int
xdpb_file_check_size(const struct xdpb_file_kind *kind, uint64_t size)
{
	if (size > kind->max_size)
		return xdpb_fail(E2BIG, "it is past the limit of %" PRIu64 " MiB for %s",
		                 kind->max_size >> 20, kind->name);
	return xdpb_room_check_half(size);
}

static int
read_more(FILE *file, size_t wanted, char **bytes, size_t *length)
{
	char *grown = realloc(*bytes, *length + wanted + 1);

	if (grown == NULL)
		return xdpb_fail_memory();
	*bytes = grown;
	*length += fread(grown + *length, 1, wanted, file);
	grown[*length] = '\0';
	return ferror(file) ? xdpb_fail_system() : 0;
}

static int
read_all(const struct xdpb_file_kind *kind, FILE *file, char **bytes, size_t *length)
{
	struct stat status;
	int err = fstat(fileno(file), &status) == 0
	                  ? read_more(file, XDPB_FILE_START_SIZE, bytes, length)
	                  : xdpb_fail_system();

	if (err == 0 && !feof(file))
		err = kind->check_start(*bytes, *length);
	while (err == 0) {
		/* A pipe has no size, and a file may grow. */
		size_t known = MAX(*length, (size_t)status.st_size);

		err = xdpb_file_check_size(kind, known);
		if (err != 0 || feof(file))
			break;
		err = read_more(file, known > *length ? known - *length + 1 : known / 4, bytes,
		                length);
	}
	return err;
}

int
xdpb_file_read(const struct xdpb_file_kind *kind, const char *path, char **bytes, size_t *length)
{
	FILE *file = fopen(path, "rbe");

	*bytes = NULL;
	*length = 0;
	if (file == NULL)
		return xdpb_fail_system();

	int err = read_all(kind, file, bytes, length);
	fclose(file);
	return err;
}
