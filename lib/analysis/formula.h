/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linear relations between the values of one state. They tie a loop's pointers to its counter, and
 * an address that is computed twice to the test that it has passed. The kernel needs neither, as
 * it walks each turn of a loop with constants.
 */
#ifndef XDPB_ANALYSIS_FORMULA_H
#define XDPB_ANALYSIS_FORMULA_H

#include "analysis/value.h"

/* Gives a value that may serve as an offset a formula of its own, unless it has one. */
void xdpb_formula_name(struct xdpb_value *value, uint32_t *last_id);

/* For the result of a BPF operation of `width` bits, which must have none yet. */
void xdpb_formula_compute(struct xdpb_value *result, unsigned int op, unsigned int width,
                          const struct xdpb_value *left, const struct xdpb_value *right);

/* How far `to` lies beyond `from`. False if their formulas do not tell. */
bool xdpb_formula_distance(const struct xdpb_value *from, const struct xdpb_value *to,
                           int64_t *distance);

/* Narrows `value` to what the range of `known` leaves for it. False if that is nothing. */
bool xdpb_formula_narrow(struct xdpb_value *value, const struct xdpb_value *known);

/* A formula that fits a place on both sides of a join, and how each side gives its unknown. */
struct xdpb_formula_fit {
	struct xdpb_value *value;
	struct xdpb_formula formula;
	uint32_t old_id; /* these two are 0 where the side has a constant */
	uint32_t other_id;
	int64_t shift;
};

/* Call it before the values are joined. False if no formula fits. */
bool xdpb_formula_fit(struct xdpb_formula_fit *fit, struct xdpb_value *value,
                      const struct xdpb_value *other);

/* Afterwards, gives the values their formulas. True if that says less than they did before. */
bool xdpb_formula_join(const struct xdpb_formula_fit *fits, uint32_t count, uint32_t *last_id);

#endif
