/* SPDX-License-Identifier: BSD-3-Clause */
/* The forwarder's counts, as a report. For the main thread; the workers may be running. */
#ifndef XDPBURST_APP_FWD_STATS_H
#define XDPBURST_APP_FWD_STATS_H

#include "forwarder.h"

uint64_t stats_received(const struct forwarder *forwarder);

/* Everything since the start. */
json_t *stats_report(struct forwarder *forwarder);

/* Adds packets a second since an `earlier` report, or with NULL since the start. */
void stats_add_rates(json_t *report, const json_t *earlier);

/* A port's number, names, link and program. */
json_t *stats_describe_port(const struct forwarder *forwarder, const struct port *port);

/* These two hold only counts: the main ones, and all those of the data path and the driver. */
json_t *stats_port_counts(const struct forwarder *forwarder, struct port *port);
json_t *stats_port_extended(const struct forwarder *forwarder, const struct port *port);

/* A copy of such counts, less `earlier` ones, which may be NULL. */
json_t *stats_since(json_t *counts, const json_t *earlier);

/* Adds a port's packets a second to `row`. `earlier` may be NULL. */
void stats_add_port_rates(json_t *row, const json_t *counts, const json_t *earlier, double seconds);

/* With --json, and --stats-period or -i, each report takes one line. */
void stats_print(const struct forwarder *forwarder, json_t *report);

#endif
