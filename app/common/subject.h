/* SPDX-License-Identifier: BSD-3-Clause */
/* The object and the program that a command works on, set up as the shared options say. */
#ifndef XDPBURST_APP_SUBJECT_H
#define XDPBURST_APP_SUBJECT_H

#include <stdio.h>

#include <jansson.h>
#include <xdpburst.h>

#include "map_options.h"
#include "message.h"
#include "outputs.h"
#include "shared_options.h"

struct subject {
	const char *path;
	const struct shared_options *options;
	struct map_changes changes;
	struct xdpb_object *object;
	struct xdpb_program *program; /* NULL until subject_load(). */
	struct xdpb_network *network; /* NULL unless the program has one to look routes up in. */
	uint32_t cpus;                /* How many CPU ids the object has. */
	FILE *dump;                   /* NULL without --dump-maps. */
};

/*
 * Every call that fails has printed why, and returns the exit status.
 *
 * Opens the object, fills its maps and sets its globals. It gets as many CPUs as the machine has,
 * as the map file names, or `min_cpus`, whichever is most. Call subject_close() even on failure.
 */
enum status subject_open(struct subject *subject, const char *path,
                         const struct shared_options *options, uint32_t min_cpus);

/*
 * The same from a state, unless that is NULL. The map file and the globals of `options` take the
 * place of those of `opts`. The object keeps as many CPUs as it was saved with, if memory allows.
 */
enum status subject_restore(struct subject *subject, const char *path,
                            const struct shared_options *options, uint32_t min_cpus,
                            struct xdpb_statefile *state, const struct xdpb_restore_opts *opts);

/* Opens the subject's files once more, with the maps as the files fill them. */
enum status subject_open_unfilled(const struct subject *subject, struct xdpb_object **object);

/* Picks the program that --prog names, or the only one, and loads it. */
enum status subject_load(struct subject *subject);

/* Gives the loaded program the network of --network, or else that of `by_default`. */
enum status subject_open_network(struct subject *subject, const char *by_default);

/* Prints why xdpb_program_load() has just returned `error`. */
enum status subject_refusal(int error);

/* Starts a command's report with the object, the loaded program and its engine. */
json_t *subject_report(const struct subject *subject);

/* xdpb_program_describe(), parsed. */
json_t *describe_program(const struct xdpb_program *program);

/* Keeps outputs from replacing the objects, the map file and the state. */
void subject_protect_inputs(const struct subject *subject, struct outputs *outputs);

/* Opens the file of --dump-maps, if any. Call it before the run, so that a bad path shows early. */
enum status subject_open_dump(struct subject *subject, struct outputs *outputs);

/* Writes the maps to that file. outputs_commit() then puts it in place. */
enum status subject_write_dump(const struct subject *subject);

void subject_close(struct subject *subject);

#endif
