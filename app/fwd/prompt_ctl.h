/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPBURST_APP_FWD_PROMPT_CTL_H
#define XDPBURST_APP_FWD_PROMPT_CTL_H

#include "forwarder.h"

/*
 * Starts `xdpburst ctl` on the words of a line, for this forwarder. Quotes group words as in a
 * shell, and a JSON object or list is one word as it stands.
 *
 * It is a process because commands such as `watch` last until Ctrl-C, while this thread must go on
 * answering them.
 *
 * Returns the child for the caller to reap, or 0 after a message.
 */
pid_t prompt_spawn_ctl(const struct forwarder *forwarder, const char *line);

#endif
