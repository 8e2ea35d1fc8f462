/* SPDX-License-Identifier: BSD-3-Clause */
/* Things as JSON. A NULL from jansson makes each enclosing call fail in turn. */
#ifndef XDPB_RUNTIME_DESCRIBE_H
#define XDPB_RUNTIME_DESCRIBE_H

#include <jansson.h>

#include "runtime/object.h"

/* Any bytes as a string, through xdpb_text_escape(). NULL for NULL. */
json_t *xdpb_describe_text(const char *raw);

/* These take over both their arguments, and return the container or NULL. */
json_t *xdpb_describe_append(json_t *list, json_t *item);
json_t *xdpb_describe_set(json_t *object, const char *key, json_t *value);

/* As xdpb_program_describe(). */
json_t *xdpb_describe_program(const struct xdpb_program *program);

/* Adds "entries", "evictions" and "refusals" to a JSON object, if the map counts them. */
json_t *xdpb_describe_usage(json_t *object, const struct xdpb_map *map);

/* Appends the places in the object's programs that have aborted packets. */
json_t *xdpb_describe_faults(json_t *list, struct xdpb_object *object);

#endif
