/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The prompt of `fwd -i`. It runs on the main thread, and never waits: packets and the control
 * socket are served while a line is typed and while a command of ctl runs.
 */
#ifndef XDPBURST_APP_FWD_PROMPT_H
#define XDPBURST_APP_FWD_PROMPT_H

#include "forwarder.h"

struct prompt;

struct prompt *prompt_open(struct forwarder *forwarder);

/* Ends a running command and restores the terminal. Takes NULL, as do the calls below. */
void prompt_close(struct prompt *prompt);

/* What to poll for input; -1 while the prompt wants none. */
int prompt_fd(const struct prompt *prompt);

/* Takes a Ctrl-C for the running command. False without a terminal: it is then the forwarder's. */
bool prompt_interrupt(struct prompt *prompt);

/* Does what there is to do. Returns false after `quit` or at the end of the input. */
bool prompt_serve(struct prompt *prompt);

/* Shows the line that is being typed again, after other output. */
void prompt_redisplay(struct prompt *prompt);

#endif
