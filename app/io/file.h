/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole files in memory. */
#ifndef XDPBURST_APP_FILE_H
#define XDPBURST_APP_FILE_H

#include <xdpburst_internal.h>

#include "message.h"

/* xdpb_file_read_fd(), which prints why it fails. */
enum status file_read(const struct xdpb_file_kind *kind, int fd, const char *name, void **bytes,
                      size_t *size);

/* The same for a path. "-" is standard input. */
enum status file_read_path(const struct xdpb_file_kind *kind, const char *path, void **bytes,
                           size_t *size);

#endif
