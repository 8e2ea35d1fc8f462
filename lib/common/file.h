/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole files in memory. */
#ifndef XDPB_COMMON_FILE_H
#define XDPB_COMMON_FILE_H

#include <stddef.h>
#include <stdint.h>

enum {
	XDPB_FILE_START_SIZE = 64 * 1024
};

struct xdpb_file_kind {
	const char *name; /* such as "an object" */
	uint64_t max_size;
	/* Fails if no such file can begin with these bytes, which a NUL and perhaps more follow. */
	int (*check_start)(const char *bytes, size_t length);
};

/* Errors: E2BIG past the kind's limit; ENOMEM past half of the memory that the process may use. */
int xdpb_file_check_size(const struct xdpb_file_kind *kind, uint64_t size);

/*
 * Reads a file or a pipe, and puts a NUL after it. The caller frees `*bytes`, also after a
 * failure. Errors: those above, and of `check_start`, open(2) and read(2).
 */
int xdpb_file_read(const struct xdpb_file_kind *kind, const char *path, char **bytes,
                   size_t *length);

#endif
