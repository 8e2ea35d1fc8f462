/* SPDX-License-Identifier: BSD-3-Clause */
/* From JSON to bytes. */
#ifndef XDPB_MAPFILE_ENCODE_H
#define XDPB_MAPFILE_ENCODE_H

#include "mapfile/json.h"
#include "object/layout.h"

struct xdpb_object;

/* Serves any number of calls. Set `object`, and zero the rest. */
struct xdpb_encoder {
	const struct xdpb_object *object;
	bool host_order; /* numbers for __be types are as bpftool prints them: not swapped */
	uint8_t *scratch;
	size_t scratch_size;
};

void xdpb_encoder_free(struct xdpb_encoder *encoder);

/*
 * Sets all `layout->size` bytes, except a section's variables that `value` leaves out. A message
 * starts with `what` and the path to the member at fault. Errors: EINVAL, ENOMEM.
 */
int xdpb_encode(struct xdpb_encoder *encoder, const char *what, const struct xdpb_layout *layout,
                struct xdpb_json value, void *bytes);

#endif
