/* SPDX-License-Identifier: BSD-3-Clause */
/* Carrying the values that the operator set into the object that replaces a program. */
#ifndef XDPB_CONTROL_CONSTANTS_H
#define XDPB_CONTROL_CONSTANTS_H

#include <jansson.h>

#include "runtime/inherit.h"

/* Ready when zeroed. */
struct xdpb_carry {
	json_t *values;    /* of all the ports that change, as in an object's `settings` */
	json_t *contested; /* those on which the ports disagree */
};

/* Adds a port's settings, which may be NULL. Errors: ENOMEM. */
int xdpb_carry_add(struct xdpb_carry *carry, json_t *settings);

/* Sets those that fit. Call it before the request's own values are stored. Errors: ENOMEM. */
int xdpb_carry_apply(const struct xdpb_carry *carry, const struct xdpb_legacy *legacy,
                     struct xdpb_object *object);

/* Errors: EEXIST, a value could not be carried, and the request has given no other. */
int xdpb_carry_check(const struct xdpb_carry *carry, struct xdpb_object *object);

/* The names of the settings for which the object has a variable, or else of the others. */
json_t *xdpb_carry_describe(const struct xdpb_object *object, bool used);

void xdpb_carry_free(struct xdpb_carry *carry);

#endif
