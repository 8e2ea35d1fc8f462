/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps that hold programs or other maps, and the kernel's rules for which programs go together. */
#ifndef XDPB_RUNTIME_HOLDER_H
#define XDPB_RUNTIME_HOLDER_H

#include "runtime/runtime.h"

/* "port", "devmap" or "cpumap". */
const char *xdpb_attach_name(enum xdpb_attach attach);

/* Whether the map, or one inside it, can hold programs. */
bool xdpb_holder_leads_to_programs(const struct xdpb_map_def *def);

/* Calls `visit` with the id of each program or map that the map holds, until that fails. */
int xdpb_holder_walk(struct xdpb_map *map, int (*visit)(void *context, uint32_t id), void *context);

/* Whether two programs may both use or be held by the map. Errors: EINVAL. */
int xdpb_holder_check_pair(const struct xdpb_map *map, const struct xdpb_program *first,
                           const struct xdpb_program *second);

/* Whether the map may hold `program`. `user` is one that uses the map, or NULL. Errors: EINVAL. */
int xdpb_holder_check_program(const struct xdpb_map *map, const struct xdpb_program *user,
                              const struct xdpb_program *program);

#endif
