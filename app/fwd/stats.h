/* SPDX-License-Identifier: BSD-3-Clause */
/* The forwarder's reports. For the main thread; the workers may be running. */
#ifndef XDPBURST_APP_FWD_STATS_H
#define XDPBURST_APP_FWD_STATS_H

#include "ctl/sample.h"
#include "forwarder.h"

/* Its time runs from the start of forwarding. */
json_t *stats_sample(const struct forwarder *forwarder);

json_t *stats_report(struct forwarder *forwarder, const json_t *sample);

/* Of a new sample, with rates since `*last`, which it replaces. That is NULL for the start. */
json_t *stats_report_with_rates(struct forwarder *forwarder, json_t **last);

/* Borrows the port's part of a sample. */
json_t *stats_find_port(const json_t *sample, const struct port *port);

/* A port's number, names, link and program. The second has its main counts too. */
json_t *stats_describe_port(const json_t *sample, const struct port *port);
json_t *stats_port_row(const json_t *sample, const struct port *port);

/* Adds packets a second, from a result of sample_since(). */
void stats_add_port_rates(json_t *row, const json_t *span, const struct port *port);

/* Takes over the report. With --json, and --stats-period or -i, each takes one line. */
void stats_print(const struct forwarder *forwarder, json_t *report);

#endif
