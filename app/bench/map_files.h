/* SPDX-License-Identifier: BSD-3-Clause */
/* The map files of the suite's programs, which fit the frames of traffic.h. */
#ifndef XDPBURST_APP_BENCH_MAP_FILES_H
#define XDPBURST_APP_BENCH_MAP_FILES_H

#include <stdio.h>

#define BENCH_EGRESS_IFINDEX 2

void write_balancer_maps(FILE *out);
void write_blocklist_maps(FILE *out);
void write_firewall_maps(FILE *out);
void write_gateway_maps(FILE *out);
void write_ratelimit_maps(FILE *out);
void write_verdicts_maps(FILE *out);

#endif
