/* SPDX-License-Identifier: BSD-3-Clause */
/* Storing the entries of a state file, and then its journal's changes, in a new object. */
#ifndef XDPB_STATE_REPLAY_H
#define XDPB_STATE_REPLAY_H

#include "mapfile/encode.h"
#include "mapfile/shape.h"
#include "runtime/carry.h"
#include "state/base.h"
#include "state/saved.h"
#include "state/times.h"

/* What has become of a map that the file or the journal names. */
struct xdpb_outcome {
	const char *name;
	struct xdpb_shape shape; /* whose map is NULL while the object has none that fits */
	json_t *saved_shape;     /* NULL in a file of version 1 */
	bool begun;              /* the saved map has taken the place of the object's own */
	bool cut_short;
	uint64_t used;
	uint64_t failed;
	uint64_t folded;
	char *reason; /* for the first thing that could not be used, or NULL */
};

/* Set the first four, and zero the rest. */
struct xdpb_replay {
	const struct xdpb_snapshot *file;
	const struct xdpb_restore_opts *opts;
	const struct xdpb_saved *saved;
	const json_t *only; /* an object whose keys are the maps to restore; NULL for all */

	XDPB_VECTOR(struct xdpb_outcome *) outcomes;
	struct xdpb_base *base; /* NULL if the file has none */
	json_t *absent;         /* see absent.h */
	char *damage;           /* why the file could not be read to its end, or NULL */
	bool has_clock;
	struct xdpb_times_guess guess;

	void *by_name;
	struct xdpb_arena arena;
	struct xdpb_encoder encoder;
};

/* The caller holds the object's lock. Errors: ENOMEM; those of open(2). */
int xdpb_replay_run(struct xdpb_replay *replay);

void xdpb_replay_free(struct xdpb_replay *replay);

static inline bool
xdpb_outcome_is_restored(const struct xdpb_outcome *outcome)
{
	return outcome->begun && (outcome->used > 0 || outcome->failed == 0);
}

static inline bool
xdpb_restore_resets(const struct xdpb_restore_opts *opts, const char *map)
{
	return xdpb_carry_resets(&(struct xdpb_carry_opts){.reset = opts->reset}, map);
}

#endif
