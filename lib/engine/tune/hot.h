/* SPDX-License-Identifier: BSD-3-Clause */
/* Tunes a program for a profile and for its tables. */
#ifndef XDPB_ENGINE_TUNE_HOT_H
#define XDPB_ENGINE_TUNE_HOT_H

#include "engine/tune/link.h"
#include "engine/tune/usual_keys.h"

/*
 * The result is right for any traffic and any contents of the maps. With NULL `shares` every path
 * counts as hot. `tables` starts as a copy of the linked program's, or is NULL to fold none.
 *
 * Call it inside an RCU section in which those were found unchanged. Errors: ENOMEM.
 */
int xdpb_tune(const struct xdpb_linked *linked, const float *shares,
              const struct xdpb_usual_keys *usual_keys, struct xdpb_tables *tables,
              struct xdpb_ir *tuned);

#endif
