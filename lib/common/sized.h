/* SPDX-License-Identifier: BSD-3-Clause */
/* Public structures that begin with their size, and so can grow. */
#ifndef XDPB_COMMON_SIZED_H
#define XDPB_COMMON_SIZED_H

#include <stddef.h>

/* Reads the caller's options, which may be NULL, shorter or longer than ours. */
int xdpb_sized_read(void *ours, size_t our_size, const void *theirs);

/* Fills the caller's structure as far as it goes, keeping its size. */
int xdpb_sized_write(void *theirs, const void *ours, size_t our_size);

#endif
