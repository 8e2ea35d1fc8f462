/* SPDX-License-Identifier: BSD-3-Clause */
/* The text of a file, as UTF-8. */
#ifndef XDPB_MAPFILE_SOURCE_H
#define XDPB_MAPFILE_SOURCE_H

#include "common/file.h"

struct xdpb_source {
	char *buffer;     /* for the caller to free, also after a failure */
	const char *text; /* without a byte-order mark, and followed by a NUL */
	size_t length;
};

/* Errors: those of xdpb_file_read(); EINVAL if it is not UTF-8. */
int xdpb_source_read(struct xdpb_source *source, const char *path);

/* The same from a file that is in memory, and below 4 GiB. */
int xdpb_source_copy(struct xdpb_source *source, const void *bytes, size_t length);

#endif
