/* SPDX-License-Identifier: BSD-3-Clause */
/* What --network names: Linux's network, a network file, or none. */
#ifndef XDPBURST_APP_NETWORK_SOURCE_H
#define XDPBURST_APP_NETWORK_SOURCE_H

#include <string.h>

#include <xdpburst.h>

#include "message.h"

#define NETWORK_LINUX "linux"
#define NETWORK_NONE "none"

/* NULL unless the source, which may be NULL, is a file. */
static inline const char *
network_source_file(const char *source)
{
	if (source == NULL || strcmp(source, NETWORK_LINUX) == 0 ||
	    strcmp(source, NETWORK_NONE) == 0)
		return NULL;
	return source;
}

/* Gives a reference, or NULL for "none". Of Linux it takes a copy that no longer changes. */
enum status network_source_open(const char *source, struct xdpb_network **network);

/* Whether a program that has been loaded calls bpf_fib_lookup(). */
bool network_is_used(void);

#endif
