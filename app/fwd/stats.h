/* SPDX-License-Identifier: BSD-3-Clause */
/* The forwarder's counts, as a report. For the main thread; the workers may be running. */
#ifndef XDPBURST_APP_FWD_STATS_H
#define XDPBURST_APP_FWD_STATS_H

#include "forwarder.h"

/* Everything since the start. */
json_t *stats_report(struct forwarder *forwarder);

/* Adds packets a second since an `earlier` report, or with NULL since the start. */
void stats_add_rates(json_t *report, const json_t *earlier);

/* With --json and --stats-period, each report takes one line. */
void stats_print(const struct forwarder *forwarder, json_t *report);

#endif
