/* SPDX-License-Identifier: BSD-3-Clause */
/* Matching names, and what to say about one that does not exist. */
#ifndef XDPB_RUNTIME_CHOICES_H
#define XDPB_RUNTIME_CHOICES_H

#include <stdbool.h>
#include <stddef.h>

enum {
	XDPB_CHOICES_TEXT_SIZE = 512,
	XDPB_NAME_SIZE = 2048, /* holds the longest name that the kernel takes, escaped */
};

/* Whether `wanted` is the name, either as the object has it or as xdpb_text_escape() shows it. */
bool xdpb_name_matches(const char *name, const char *wanted);

/* The name as xdpb_text_escape() shows it. Returns `out`. */
const char *xdpb_name_escape(char out[XDPB_NAME_SIZE], const char *name);

/* If not, only the very same name matches. */
bool xdpb_name_may_be_escaped(const char *wanted);

/* Ready when zeroed. Set `wanted` to have a near match suggested. */
struct xdpb_choices {
	const char *wanted;
	const char *nearest;
	size_t nearest_distance;
	size_t count;
	size_t listed;
	char text[XDPB_CHOICES_TEXT_SIZE];
};

void xdpb_choices_add(struct xdpb_choices *choices, const char *name);

/* The end of a message: the near match, or else the choices. Call it once, after the last add. */
const char *xdpb_choices_hint(struct xdpb_choices *choices);

#endif
