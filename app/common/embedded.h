/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that the build has put into the command, so that it needs none beside it. */
#ifndef XDPBURST_APP_EMBEDDED_H
#define XDPBURST_APP_EMBEDDED_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct embedded {
	const char *name;
	const uint8_t *bytes;
	size_t size;
};

/* Ends in an empty row. */
extern const struct embedded embedded_files[];

/* That empty row, if the build has no file of this name. */
static inline const struct embedded *
embedded_find(const char *name)
{
	const struct embedded *file = embedded_files;

	while (file->name != NULL && strcmp(file->name, name) != 0)
		file++;
	return file;
}

#endif
