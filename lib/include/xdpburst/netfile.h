/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Network files: a network as JSON, which needs no privilege to read. doc/networks.md has the
 * format.
 */
#ifndef XDPBURST_NETFILE_H
#define XDPBURST_NETFILE_H

#include <stdio.h>

#include "network.h"

/**
 * Creates a network from a file.
 *
 * Errors: EINVAL, with the line and the item; ENOTSUP, a later version; E2BIG; ENOMEM; those of
 * open(2) and read(2).
 */
XDPB_API struct xdpb_network *xdpb_network_open(const char *path,
                                                const struct xdpb_network_opts *opts);

/** The same from memory. `name` is for messages. */
XDPB_API struct xdpb_network *xdpb_network_open_memory(const char *name, const void *bytes,
                                                       size_t size,
                                                       const struct xdpb_network_opts *opts);

/**
 * Writes a network file. Changes wait meanwhile, and packets do not. The caller checks the stream.
 *
 * Errors: EAGAIN, the network is suspended; ENOMEM.
 */
XDPB_API int xdpb_network_save(struct xdpb_network *network, FILE *out);

#endif
