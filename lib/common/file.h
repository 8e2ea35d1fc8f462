/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole files in memory. */
#ifndef XDPB_COMMON_FILE_H
#define XDPB_COMMON_FILE_H

#include <xdpburst_internal.h>

enum {
	XDPB_FILE_START_SIZE = 64 * 1024
};

/* Errors: E2BIG past the kind's limit; ENOMEM past half of the memory that the process may use. */
int xdpb_file_check_size(const struct xdpb_file_kind *kind, uint64_t size);

/* xdpb_file_read_fd() for a path. It adds the errors of open(2). */
int xdpb_file_read(const struct xdpb_file_kind *kind, const char *path, char **bytes,
                   size_t *length);

#endif
