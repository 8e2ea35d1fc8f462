/* SPDX-License-Identifier: BSD-3-Clause */
/* Which packets meet a route with several hops, among which the kernel chooses by its secret. */
#ifndef XDPBURST_APP_COMPARE_MULTIPATH_H
#define XDPBURST_APP_COMPARE_MULTIPATH_H

#include "trial/trial.h"

/* Gives a flag for each packet of the capture, or NULL without a network. Free it in any case. */
enum status multipath_find(const struct trial *trial, bool **is_hashed);

#endif
