/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that the build has put into the command, so that it needs none beside it. */
#ifndef XDPBURST_APP_EMBEDDED_H
#define XDPBURST_APP_EMBEDDED_H

#include <stddef.h>
#include <stdint.h>

struct embedded {
	const char *name;
	const uint8_t *bytes;
	size_t size;
};

/* A row of zeros if the build has no file of this name. */
const struct embedded *embedded_find(const char *name);

#endif
