/* SPDX-License-Identifier: BSD-3-Clause */
/* From JSON to bytes. */
#ifndef XDPB_MAPFILE_ENCODE_H
#define XDPB_MAPFILE_ENCODE_H

#include "mapfile/json.h"
#include "object/layout.h"

struct xdpb_object;

/*
 * How to read a JSON number for a __be type. People write the number that is meant, and bpftool
 * prints the bytes as if they were in host order.
 */
enum xdpb_number_order {
	XDPB_ORDER_MEANT,
	XDPB_ORDER_HOST,
	XDPB_ORDER_UNKNOWN, /* refused, unless both orders give the same bytes */
};

/* For messages: how to name the map of a list from bpftool, and keep its byte order. */
#define XDPB_BPFTOOL_WRAPPING "[{\"name\": \"MAP\", \"elements\": [...]}]"

/* Serves any number of calls. Set `object`, and zero the rest. */
struct xdpb_encoder {
	const struct xdpb_object *object;
	enum xdpb_number_order order;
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

/*
 * NULL if there is none. Files mostly follow the declared order, so the search starts at `*next`,
 * which is at first 0.
 */
const struct xdpb_member *xdpb_member_find(const struct xdpb_layout *layout, const char *name,
                                           uint32_t *next);

#endif
