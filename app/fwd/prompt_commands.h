/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's own commands, which have testpmd's names. */
#ifndef XDPBURST_APP_FWD_PROMPT_COMMANDS_H
#define XDPBURST_APP_FWD_PROMPT_COMMANDS_H

#include "forwarder.h"

#define BLANKS " \t"

/* Samples, or NULL. Clearing only takes one, so that metrics and the totals never go backwards. */
struct port_marks {
	json_t *shown;
	json_t *cleared;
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
