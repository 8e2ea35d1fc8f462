/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The values that the operator has given to global variables, which outlast an object.
 *
 * `object->settings` maps a variable's name to a string: the value as JSON, as it was written. So
 * it means the same where the variable has moved or its type has changed, or is refused there. It
 * also passes on the values for variables that only an earlier object had.
 */
#ifndef XDPB_MAPFILE_SETTINGS_H
#define XDPB_MAPFILE_SETTINGS_H

#include <jansson.h>

#include "mapfile/scope.h"
#include "mapfile/section.h"

/* The string for a value that `encoder` has made `bytes` of. `given` may be absent. */
json_t *xdpb_setting_text(const struct xdpb_encoder *encoder, const struct xdpb_layout *layout,
                          struct xdpb_json given, const uint8_t *bytes);

/* The settings' keys are escaped. Borrows the string, or gives NULL. */
json_t *xdpb_setting_get(const json_t *settings, const char *name);

/* Takes over `text`. Errors: ENOMEM, also if that is NULL. */
int xdpb_setting_put(json_t *settings, const char *name, json_t *text);

void xdpb_setting_forget(json_t *settings, const char *name);

/* Records what an entry in the shape's buffers says of a section's variables. Errors: ENOMEM. */
int xdpb_settings_note(const struct xdpb_encoder *encoder, const struct xdpb_shape *shape,
                       const struct xdpb_entry *entry);

/* The same for one of them, as xdpb_section_walk() visits it. */
int xdpb_settings_note_variable(const struct xdpb_encoder *encoder, const struct xdpb_shape *shape,
                                const struct xdpb_member *variable, struct xdpb_json given);

/* Each use of bpf_printk() declares its format as a variable, which would crowd out the rest. */
bool xdpb_global_is_listed(const char *name);

/* global.c */

/* Errors: ENOENT; EINVAL, several have the name. */
const struct xdpb_image_global *xdpb_global_find(const struct xdpb_object *object,
                                                 const char *name);

/* The string that xdpb_global_store() would record, or NULL with its error. */
json_t *xdpb_global_check(struct xdpb_object *object, const char *name, const char *value);

#endif
