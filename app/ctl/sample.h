/* SPDX-License-Identifier: BSD-3-Clause */
/* The result of the protocol's `stats`, which every report on a running forwarder is made of. */
#ifndef XDPBURST_APP_CTL_SAMPLE_H
#define XDPBURST_APP_CTL_SAMPLE_H

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

/* A copy of `now` whose time and counts run from `before`, which may be NULL for the start. */
json_t *sample_since(const json_t *now, const json_t *before);

double sample_seconds(const json_t *sample);

/* Here `holder` is a sample, or one of its ports or workers. */
uint64_t sample_count(const json_t *holder, const char *name);

/* As counters_report(). */
void sample_report(const json_t *holder, json_t *report, bool with_zeros);

/* Copies those of the members that `from` has. `keys` ends in NULL. */
void sample_copy(json_t *to, const json_t *from, const char *const *keys);
#define COPY_MEMBERS(to, from, ...) sample_copy(to, from, (const char *const[]){__VA_ARGS__, NULL})

#endif
