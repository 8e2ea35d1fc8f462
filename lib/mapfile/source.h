/* SPDX-License-Identifier: BSD-3-Clause */
/* The text of a file, as UTF-8. */
#ifndef XDPB_MAPFILE_SOURCE_H
#define XDPB_MAPFILE_SOURCE_H

#include "common/file.h"

extern const struct xdpb_file_kind xdpb_map_file;

struct xdpb_source {
	char *buffer;     /* for the caller to free, also after a failure */
	const char *text; /* without a byte-order mark, and followed by a NUL */
	size_t length;
};

/* Takes UTF-8, UTF-16 and UTF-32. Errors: those of xdpb_file_read(); EINVAL. */
int xdpb_source_read(struct xdpb_source *source, const char *path);

/* The same from a file that is in memory, and below 4 GiB. */
int xdpb_source_copy(struct xdpb_source *source, const void *bytes, size_t length);

#endif
