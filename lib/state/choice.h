/* SPDX-License-Identifier: BSD-3-Clause */
/* Which file an object starts from. */
#ifndef XDPB_STATE_CHOICE_H
#define XDPB_STATE_CHOICE_H

#include "state/files.h"

/* Adds the file for the object of these ports. Errors: as for xdpb_statefile_restore(). */
struct xdpb_snapshot *xdpb_statefile_claim_file(struct xdpb_statefile *state,
                                                const char *const *ports);

#endif
