/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole files in memory. */
#ifndef XDPBURST_APP_FILE_H
#define XDPBURST_APP_FILE_H

#include <stddef.h>

#include "message.h"

/* In place of a magic: the start of a JSON object or list. */
#define FILE_MAGIC_JSON NULL

/* The library's limits, for files that the command reads itself. */
#define FILE_MAX_OBJECT ((size_t)128 << 20)
#define FILE_MAX_MAPS ((size_t)4 << 30)

/* The most bytes of one input that are held in memory: half of what the process may use. */
size_t file_memory_limit(void);

/* Says that the input is past that limit, and returns STATUS_MACHINE. */
enum status file_fail_to_hold(const char *name);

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
