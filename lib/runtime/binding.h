/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A data path is bound to the maps and programs that its ports can reach. What is later stored in
 * a bound map is bound too. Callers hold the context's lock.
 */
#ifndef XDPB_RUNTIME_BINDING_H
#define XDPB_RUNTIME_BINDING_H

#include "runtime/object.h"

/* A binding serves one context, from this call until xdpb_binding_end(). Errors: EXDEV. */
int xdpb_binding_begin(struct xdpb_binding *binding, struct xdpb_context *context);
void xdpb_binding_end(struct xdpb_binding *binding);

/* Both bind all that they lead to, or nothing more. Errors: those of `bind_map`. */
int xdpb_bind(struct xdpb_binding *binding, struct xdpb_counted *start);
int xdpb_bind_object(struct xdpb_binding *binding, struct xdpb_object *object);

/* Unbinds what the object leads to, unless one of `kept` does too. Those may be NULL. */
void xdpb_unbind_object(struct xdpb_binding *binding, struct xdpb_object *object,
                        struct xdpb_object *const *kept, uint32_t kept_count);

#endif
