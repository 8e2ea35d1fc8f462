/* SPDX-License-Identifier: BSD-3-Clause */
/* Carrying the values that the operator set into the object that replaces a program. */
#ifndef XDPB_MAPFILE_CARRIED_H
#define XDPB_MAPFILE_CARRIED_H

#include <jansson.h>

#include "runtime/carry.h"

/* Ready when zeroed. */
struct xdpb_carried {
	json_t *values;    /* of all the ports that change, as in an object's `settings` */
	json_t *contested; /* those on which the ports disagree */
};

/* Adds a port's settings, which may be NULL. Errors: ENOMEM. */
int xdpb_carried_add(struct xdpb_carried *carried, json_t *settings);

/* Sets those that fit. Call it before the request's own values are stored. Errors: ENOMEM. */
int xdpb_carried_apply(const struct xdpb_carried *carried, const struct xdpb_carry_opts *opts,
                       struct xdpb_object *object);

/* Errors: EEXIST, a value could not be carried, and the request has given no other. */
int xdpb_carried_check(const struct xdpb_carried *carried, struct xdpb_object *object);

/* The names of the settings for which the object has a variable, or else of the others. */
json_t *xdpb_carried_describe(const struct xdpb_object *object, bool used);

void xdpb_carried_free(struct xdpb_carried *carried);

#endif
