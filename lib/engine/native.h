/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory for generated code, which is never writable and executable at once. */
#ifndef XDPB_ENGINE_NATIVE_H
#define XDPB_ENGINE_NATIVE_H

#include <stddef.h>
#include <stdint.h>

struct xdpb_native {
	uint8_t *start; /* NULL until it is reserved */
	size_t size;
};

/* Writable zeros. Errors: ENOMEM. */
int xdpb_native_reserve(struct xdpb_native *code, size_t size);

/* Makes it executable instead. Errors: ENOMEM; ENOTSUP, the system forbids that. */
int xdpb_native_seal(const struct xdpb_native *code);

/* Names it for perf(1), if XDPBURST_PERF_MAP is set in the environment. */
void xdpb_native_name(const struct xdpb_native *code, const char *program, const char *part);

void xdpb_native_release(const struct xdpb_native *code);

#endif
