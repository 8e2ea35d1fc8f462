/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps that hold programs or other maps, and the kernel's rules for which programs go together. */
#ifndef XDPB_RUNTIME_HOLDER_H
#define XDPB_RUNTIME_HOLDER_H

#include "runtime/context.h"

/* "port", "devmap" or "cpumap". */
const char *xdpb_attach_name(enum xdpb_attach attach);

/* Whether it or its inner maps can lead a packet to a program, a port, a CPU or a socket. */
bool xdpb_map_routes(const struct xdpb_map_def *def);

/* Whether two programs may both use or be held by the map. Errors: EINVAL. */
int xdpb_holder_check_pair(const struct xdpb_map *map, const struct xdpb_image_program *a,
                           const struct xdpb_image_program *b);

/* Whether the map may hold `def`. `user` is one that uses the map, or NULL. Errors: EINVAL. */
int xdpb_holder_check_program(const struct xdpb_map *map, const struct xdpb_image_program *user,
                              const struct xdpb_image_program *def);

#endif
