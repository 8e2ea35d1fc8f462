/* SPDX-License-Identifier: BSD-3-Clause */
/* Times the program alone, in the same way on both sides. */
#ifndef XDPBURST_APP_COMPARE_SPEED_H
#define XDPBURST_APP_COMPARE_SPEED_H

#include <jansson.h>

#include "trial/trial.h"

/* Adds "speed" to the report or, where there can be none, the reason to its "not_compared". */
void speed_report(const struct trial *trial, json_t *report);

#endif
