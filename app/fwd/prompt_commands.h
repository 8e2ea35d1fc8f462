/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's own commands, which have testpmd's names. */
#ifndef XDPBURST_APP_FWD_PROMPT_COMMANDS_H
#define XDPBURST_APP_FWD_PROMPT_COMMANDS_H

#include "forwarder.h"

#define BLANKS " \t"

/* Counts as they were at some moment. */
struct mark {
	json_t *counts; /* NULL for the start. */
	uint64_t time_ns;
};

/* Clearing only moves a mark, so that metrics and the final report never go backwards. */
struct port_marks {
	struct mark shown;
	json_t *cleared;
	json_t *extended_cleared;
};

struct session {
	struct forwarder *forwarder;
	struct port_marks marks[2 * MAX_PORTS];
	bool quit;
};

/* Only its subcommands are set. */
extern const struct command prompt_command;

/* Runs a line that begins with a word. Returns false, having done nothing, if it is for ctl. */
bool session_run(struct session *session, const char *line);

void session_release(struct session *session);

#endif
