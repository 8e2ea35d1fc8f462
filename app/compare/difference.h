/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets two sides' results against each other. */
#ifndef XDPBURST_APP_COMPARE_DIFFERENCE_H
#define XDPBURST_APP_COMPARE_DIFFERENCE_H

#include <stdbool.h>

#include <jansson.h>

#include "trial/results.h"

/*
 * Both results have passed results_check_trial(). Adds "packets", "verdicts", "maps", the first
 * differences and "not_compared" to the report, and returns whether the sides match.
 * `is_hashed` is that of multipath_find().
 */
bool difference_report(const struct trial *trial, const struct results *here,
                       const struct results *kernel, const bool *is_hashed, json_t *report);

#endif
