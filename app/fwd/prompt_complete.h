/* SPDX-License-Identifier: BSD-3-Clause */
/* What could be typed next at the prompt: command words, and the names of ports, maps and files. */
#ifndef XDPBURST_APP_FWD_PROMPT_COMPLETE_H
#define XDPBURST_APP_FWD_PROMPT_COMPLETE_H

#include "forwarder.h"

/* Zero it to start. */
struct completions {
	char **words;
	size_t count;
	size_t typed; /* How much of each word the line has already. */
};

/* Replaces the contents with the words that the last one of `line` could become. */
void completions_find(struct completions *found, struct forwarder *forwarder, const char *line);

/* Stores what all of them would add to the line. Returns false if that is nothing. */
bool completions_agree(const struct completions *found, char *out, size_t size);

void completions_clear(struct completions *found);

#endif
