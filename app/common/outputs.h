/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A command's output files, which appear together and complete, or not at all.
 *
 * Data goes to unnamed files beside their targets until outputs_commit(), so an error or a signal
 * leaves older files as they were. "-", devices, pipes and /dev/fd names are written directly.
 */
#ifndef XDPBURST_APP_OUTPUTS_H
#define XDPBURST_APP_OUTPUTS_H

#include <stdbool.h>
#include <stdio.h>

#include "message.h"
#include "options.h"

/* Zero it to start. */
struct outputs {
	const struct operands *inputs; /* Files that outputs_open() refuses to replace, or NULL. */
	struct output *first;
	struct retired_file *retired;
	bool uses_stdout;
};

/*
 * The stream belongs to `outputs`, and has no fileno(). On failure it prints why and returns NULL,
 * for which the status is STATUS_USAGE.
 */
FILE *outputs_open(struct outputs *outputs, const char *path);

/* Has outputs_commit() delete an older file, unless it is one of the outputs. */
void outputs_retire(struct outputs *outputs, const char *path);

/* Reports the first failed write, if any. Cheap enough to call once a burst. */
enum status outputs_check(const struct outputs *outputs);

/* Flushes every file and, only if all of them are whole, gives each its name. */
enum status outputs_commit(struct outputs *outputs);

/* Frees everything, and discards what was not committed. */
void outputs_close(struct outputs *outputs);

/* Where the command's summary goes: standard output, unless an output file has taken it. */
FILE *outputs_summary_stream(const struct outputs *outputs);

#endif
