/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps a program on the best code that the llvm engine can give it: first general code, and then
 * code that is tuned for its traffic and its tables, again whenever those change.
 */
#ifndef XDPB_ENGINE_TUNE_TUNER_H
#define XDPB_ENGINE_TUNE_TUNER_H

#include "engine/backend.h"
#include "engine/compiled.h"

struct xdpb_tuner;

/* Keeps a copy of the IR. `disabled` holds xdpb_disable values. Errors: ENOMEM. */
struct xdpb_tuner *xdpb_tuner_create(const struct xdpb_ir *ir, uint32_t disabled);

/* For the program's general code to call. NULL if the program is not to be tuned. */
struct xdpb_sampler *xdpb_tuner_sampler(struct xdpb_tuner *tuner);

/*
 * Takes over the code. If there is `first` code, of the rte engine, `general` is only prepared, and
 * is compiled later.
 */
void xdpb_tuner_give(struct xdpb_tuner *tuner, struct xdpb_generated *first,
                     struct xdpb_generated *general);

/* From now on the tuner writes the target's code, and the `engine_name` of `compiled`. */
void xdpb_tuner_start(struct xdpb_tuner *tuner, struct xdpb_target *target,
                      struct xdpb_compiled *compiled);

/* As xdpb_compiled_tune(). The code goes to `listing` as text, unless that is NULL. */
int xdpb_tuner_tune_now(struct xdpb_tuner *tuner, const struct xdpb_feed *feed, FILE *listing);

void xdpb_tuner_report(struct xdpb_tuner *tuner, struct xdpb_tuning_report *report);

/* Both take NULL. After the first nothing writes to the target, or reads the program's maps. */
void xdpb_tuner_stop(struct xdpb_tuner *tuner);
void xdpb_tuner_free(struct xdpb_tuner *tuner);

#endif
