/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The key of SYN cookies. As in Linux there is one for all programs, so it outlasts any swap.
 *
 * Workers read its words with relaxed order. A change under traffic costs the handshakes that are
 * under way, and nothing else.
 */
#ifndef XDPB_HELPER_SECRET_H
#define XDPB_HELPER_SECRET_H

#include <stdbool.h>
#include <stdint.h>

struct xdpb_secret {
	uint64_t words[2];
};

/* It has no value before xdpb_secret_make() or xdpb_secret_set(), which alone write it. */
extern struct xdpb_secret xdpb_process_secret;

/* Makes it random, unless it has a value. Errors: those of getrandom(2). */
int xdpb_secret_make(void);

void xdpb_secret_set(const struct xdpb_secret *secret);

/* False while it has no value. */
bool xdpb_secret_get(struct xdpb_secret *secret);

#endif
