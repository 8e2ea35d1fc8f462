/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the command or option that a mistyped one was meant to be. */
#ifndef XDPBURST_APP_GUESS_H
#define XDPBURST_APP_GUESS_H

#include <stddef.h>

/* Zero it first. */
struct guess {
	const char *best; /* NULL while nothing is near. */
	size_t slips;
};

/* Keeps `known` if it is near to `typed`, and nearer than any before. */
void guess_offer(struct guess *guess, const char *typed, size_t length, const char *known);

#endif
