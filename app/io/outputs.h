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
	struct string_list inputs;
	struct output *first;
	struct string_list retired; /* Owns its strings. */
	bool uses_stdout;
	bool are_private; /* New files are for their owner alone. */
};

/* Names a file that no later output may replace. It need not exist. `path` is kept, or NULL. */
void outputs_protect(struct outputs *outputs, const char *path);

/*
 * The stream belongs to `outputs`, and has no fileno(). On failure it prints why and returns NULL,
 * for which the status is STATUS_USAGE.
 */
FILE *outputs_open(struct outputs *outputs, const char *path);

/* The same for a new version of the input `source`, which it may replace. */
FILE *outputs_open_update(struct outputs *outputs, const char *path, const char *source);

/* Has outputs_commit() delete an older file, unless it is one of the outputs. Fails for an input.
 */
enum status outputs_retire(struct outputs *outputs, const char *path);

/* Has outputs_commit() do without a stream, whose failure the caller has reported. */
void outputs_give_up(struct outputs *outputs, const FILE *stream);

/* Reports the first failed write, if any. Cheap enough to call once a burst. */
enum status outputs_check(const struct outputs *outputs);

/*
 * For a command that must go on: reports each failed output once, and discards it, so that
 * outputs_commit() does without. Fails if any has ever failed.
 */
enum status outputs_give_up_failed(struct outputs *outputs);

/* The descriptor of a stream that is written directly, or -1. */
int outputs_direct_fd(const struct outputs *outputs, const FILE *stream);

/* Flushes every file and, only if all of them are whole, gives each its name. */
enum status outputs_commit(struct outputs *outputs);

/* Frees everything, and discards what was not committed. */
void outputs_close(struct outputs *outputs);

/* Where the command's summary goes: standard output, unless an output file has taken it. */
FILE *outputs_summary_stream(const struct outputs *outputs);

bool is_same_open_file(int fd, int other_fd);

/* Removes the files that are not committed. For a signal handler that ends the process. */
void staged_files_remove_hidden(void);

#endif
