/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A state, and the file that it keeps for each object.
 *
 * FILE is a map file with three more members: "@state" (header.h), "@maps" (base.h) and "@clock"
 * (times.h). It is replaced in one step. FILE.journal holds the changes since (journal.h).
 * FILE.kept-N is an earlier FILE with something in it that could not be used.
 */
#ifndef XDPB_STATE_FILES_H
#define XDPB_STATE_FILES_H

#include <limits.h>

#include <jansson.h>
#include <rte_common.h>

#include <xdpburst/statefile.h>

#include "runtime/object.h"

enum {
	XDPB_PORT_NAME_SIZE = 128,
	XDPB_STATE_ID_SIZE = 17,
	/* A path of PATH_MAX, with a port's name and every suffix. */
	XDPB_STATE_PATH_SIZE = PATH_MAX + (2 * XDPB_PORT_NAME_SIZE),
};

#define XDPB_JOURNAL_SUFFIX ".journal"
#define XDPB_DRAFT_SUFFIX ".new"
#define XDPB_KEPT_SUFFIX ".kept-"
#define XDPB_PORT_SUFFIX ".port-"

struct xdpb_base;

struct xdpb_statefile_port {
	char name[XDPB_PORT_NAME_SIZE]; /* escaped */
	uint32_t ifindex;
	const struct xdpb_program *program; /* as the control last told it, or NULL */
	struct xdpb_snapshot *file;         /* of the object that it ran last, or NULL */
};

struct xdpb_journal {
	FILE *pending; /* records that are not on disk yet, or NULL */
	char *text;
	size_t length;
	size_t written;   /* of those bytes, by a write that then failed */
	bool uncommitted; /* they do not end in a commit */
	int fd;
	uint64_t size;
	uint64_t sync_ns; /* when written records are due to be synced; 0 if there are none */
	json_t *facts;    /* the header's changing members, as the disk has them */
};

struct xdpb_snapshot {
	struct xdpb_statefile *state;
	char path[XDPB_STATE_PATH_SIZE];
	char read_path[XDPB_STATE_PATH_SIZE]; /* restored from, until a save replaces that */
	uint32_t port;                        /* the file is for this port's object */
	struct xdpb_object *object;           /* NULL while it has none */
	bool restored; /* it was there at the start, unlike those for a client's */
	bool loaded;   /* a client chose the object */

	char id[XDPB_STATE_ID_SIZE]; /* of the save on disk, which its journal names */
	uint64_t size;
	json_t *maps;       /* the shapes of those on disk, by name */
	json_t *start_maps; /* likewise, as they were at the start; NULL if it was not restored */
	json_t *given;      /* the globals of the start's options, as settings */
	json_t *absent;     /* see absent.h */
	json_t *kept;       /* [{"number": N, "maps": [NAME, ...]}], oldest first */
	json_t *to_keep;    /* unless NULL, the next save keeps the files, for these maps */
	struct xdpb_base *base;

	struct xdpb_journal journal;
	bool stale;        /* no journal can bring the file up to date: it needs a save */
	bool failing;      /* a write has failed, and that has been told */
	uint64_t retry_ns; /* no write is tried before then */
};

struct xdpb_statefile {
	struct xdpb_statefile_opts opts;
	char *path;
	int lock_fd;
	bool removes_lock;
	bool started; /* files may be written */
	/* For a control's `state_path`, which its owner restores: no journal, and FILE.IFINDEX. */
	bool saves_only;
	bool has_secret;    /* on disk: see secret.h */
	bool secret_failed; /* to be written */
	XDPB_VECTOR(struct xdpb_statefile_port) ports;
	XDPB_VECTOR(struct xdpb_snapshot *) files;
};

/* A NULL state has no files. */
#define XDPB_FOR_EACH_FILE(file, state)                                            \
	for (struct xdpb_snapshot * (file),                                        \
	     **each = (state) != NULL ? (state)->files.items : NULL;               \
	     each != NULL && each < (state)->files.items + (state)->files.count && \
	     ((file) = *each);                                                     \
	     each++)

/* state.c */

void xdpb_statefile_warn(const struct xdpb_statefile *state, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* By its escaped name. NULL if there is none. */
struct xdpb_statefile_port *xdpb_statefile_find_port(const struct xdpb_statefile *state,
                                                     const char *name);

/* files.c. Those that write a path return `out`. */

const char *xdpb_path_with(char out[XDPB_STATE_PATH_SIZE], const char *path, const char *suffix);
const char *xdpb_path_of_port(char out[XDPB_STATE_PATH_SIZE], const struct xdpb_statefile *state,
                              const struct xdpb_statefile_port *port, bool by_ifindex);
const char *xdpb_path_kept(char out[XDPB_STATE_PATH_SIZE], const char *path, json_int_t number);
bool xdpb_path_exists(const char *path);

/* Makes the creation, renaming or removal of a file there last. */
void xdpb_path_sync_directory(const char *path);

/* Adds a file, which is stale. NULL if memory runs out. */
struct xdpb_snapshot *xdpb_statefile_add_file(struct xdpb_statefile *state, const char *path,
                                              uint32_t port);

/* Takes it off the state. The disk is left alone. */
void xdpb_statefile_drop_file(struct xdpb_snapshot *file);

/* The N of the FILE.kept-N that the next save would make. */
json_int_t xdpb_snapshot_next_kept(const struct xdpb_snapshot *file);

/* Has the next save keep the present files, and offer them for `map` unless that is NULL. */
int xdpb_snapshot_keep(struct xdpb_snapshot *file, const char *map);

/* choice.c */

/* Adds the file for the object of these ports. Errors: as for xdpb_statefile_restore(). */
struct xdpb_snapshot *xdpb_statefile_claim_file(struct xdpb_statefile *state,
                                                const char *const *ports);

/* refused.c */

/*
 * Takes those entries out of a restored object, with a warning. Constants decide what is refused,
 * so call it once they are set. Errors: ENOMEM; EIO, a compiler has failed.
 */
int xdpb_snapshot_drop_refused(struct xdpb_snapshot *file, bool has_map_file);

#endif
