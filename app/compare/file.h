/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole files in memory. */
#ifndef XDPBURST_APP_COMPARE_FILE_H
#define XDPBURST_APP_COMPARE_FILE_H

#include <stddef.h>

#include "message.h"

/*
 * Reads `fd` to its end, but stops early if it does not begin with `magic`. The caller frees
 * `*bytes`, also on failure.
 */
enum status file_read(int fd, const char *name, const char *magic, size_t limit, void **bytes,
                      size_t *size);

/* The same for a path. "-" is standard input. */
enum status file_read_path(const char *path, const char *magic, size_t limit, void **bytes,
                           size_t *size);

#endif
