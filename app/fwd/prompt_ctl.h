/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A command of ctl at the prompt. It is a client of the forwarder's control on a thread of its own,
 * because commands such as `watch` last until Ctrl-C, while the main thread goes on answering.
 */
#ifndef XDPBURST_APP_FWD_PROMPT_CTL_H
#define XDPBURST_APP_FWD_PROMPT_CTL_H

#include "forwarder.h"

struct ctl_job;

/*
 * Quotes group the line's words as in a shell, and a JSON object or list is one word as it stands.
 * NULL after a message.
 */
struct ctl_job *ctl_job_start(const struct forwarder *forwarder, const char *line);

/* Does what Ctrl-C does to `xdpburst ctl`. */
void ctl_job_interrupt(struct ctl_job *job);

/* Frees the job if it has ended, and returns whether it has. Call it often. */
bool ctl_job_reap(struct ctl_job *job);

#endif
