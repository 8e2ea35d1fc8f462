/* SPDX-License-Identifier: BSD-3-Clause */
/* A state file and its journal on disk, before their entries are read. */
#ifndef XDPB_STATE_SAVED_H
#define XDPB_STATE_SAVED_H

#include "mapfile/json.h"
#include "state/files.h"

enum xdpb_journal_health {
	XDPB_JOURNAL_SOUND,   /* or there is none, or the file already has its changes */
	XDPB_JOURNAL_DAMAGED, /* its whole and committed records still count */
	XDPB_JOURNAL_FOREIGN, /* it follows another save */
};

struct xdpb_saved {
	const char *path;
	bool exists;
	uint64_t size;
	/* With the journal's commits. NULL if the file is of version 1, or is damaged there. */
	json_t *header;
	uint64_t journal_size; /* up to its last commit; 0 if it does not count */
	enum xdpb_journal_health health;
};

/* Errors: those of open(2), but ENOENT. Free `header` whatever happens. */
int xdpb_saved_open(struct xdpb_saved *saved, const char *path);

/* The header alone, as it was saved. NULL if there is none. */
json_t *xdpb_saved_header(const char *path);

/* As xdpb_statefile_cpus(). */
uint32_t xdpb_saved_cpus(const char *path);

typedef int (*xdpb_record_fn)(void *context, struct xdpb_json record);

/* Visits the journal's committed records, until that fails. */
int xdpb_saved_walk_journal(const struct xdpb_saved *saved, xdpb_record_fn visit, void *context);

/* For jansson. NULL if it is absent or cannot be held. */
json_t *xdpb_saved_parse(struct xdpb_json value);

#endif
