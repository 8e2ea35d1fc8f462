/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the xdpburst command needs beyond the public interface, to measure the library and to show
 * its workings. It is neither installed nor exported, and may change at any time.
 */
#ifndef XDPBURST_INTERNAL_H
#define XDPBURST_INTERNAL_H

#include <sys/types.h>

#include <xdpburst.h>

/* The least memory that the machine, the cgroups, RLIMIT_AS and RLIMIT_DATA allow, in bytes. */
uint64_t xdpb_memory_limit(void);

struct xdpb_file_kind {
	const char *name; /* such as "an object" */
	uint64_t max_size;
	/* Sees the start of a long file, with a NUL after it. Returns 0, -errno, or 1 to stop. */
	int (*check_start)(const char *bytes, size_t length);
};

extern const struct xdpb_file_kind xdpb_object_file, xdpb_map_file;

/*
 * Reads a file or a pipe to its end, and puts a NUL after it. The caller frees `*bytes`, also after
 * a failure. Errors: E2BIG past the kind's limit; ENOMEM past half of the memory limit; those of
 * `check_start` and read(2).
 */
int xdpb_file_read_fd(const struct xdpb_file_kind *kind, int fd, char **bytes, size_t *length);

/* A file that is written under another name, or none, and then replaces `target` in one step. */
struct xdpb_draft {
	const char *target;
	const char *name; /* in the target's directory */
	int fd;           /* for the caller to close */
	bool has_name;
};

/* Each returns 0, or -errno with errno set. An unnamed draft needs O_TMPFILE and /proc. */
int xdpb_draft_open(struct xdpb_draft *draft, mode_t mode);
int xdpb_draft_open_unnamed(struct xdpb_draft *draft, mode_t mode);
/* Does all that can run out of space. Without `sync`, a crash may leave an empty target. */
int xdpb_draft_seal(struct xdpb_draft *draft, bool sync);
int xdpb_draft_publish(struct xdpb_draft *draft);

/* Removes a draft that was not published. A signal handler may call it. */
void xdpb_draft_discard(struct xdpb_draft *draft);

/* How many slips of the fingers turn `known` into `typed`, or SIZE_MAX if it takes too many. */
size_t xdpb_typo_distance(const char *typed, size_t length, const char *known);

/*
 * If `result` is the failure to create one of the object's maps, adds the command's options that
 * would cure it to the message. Returns `result`.
 */
int xdpb_object_suggest_options(const struct xdpb_object *object, int result);

/* Ways of going faster that can be turned off. Results stay the same. */
enum xdpb_disable {
	XDPB_DISABLE_PREFETCH = 1 << 0,  /* Fetching the bytes of a burst's later packets. */
	XDPB_DISABLE_LOOKAHEAD = 1 << 1, /* Fetching the map entries that they will need. */
	XDPB_DISABLE_LINKING = 1 << 2,   /* Joining the native code of the rte engine's regions. */
	XDPB_DISABLE_TUNING = 1 << 3,    /* Compiling again for the traffic and the tables. */
	XDPB_DISABLE_TABLES = 1 << 4,    /* Folding the tables' contents into tuned code. */
};

/* Both apply to the programs that are loaded afterwards. */
void xdpb_object_disable(struct xdpb_object *object, uint32_t disabled);
/* Has xdpb_program_describe() add "regions", "lookups" and the generated "code", by line. */
void xdpb_object_keep_code(struct xdpb_object *object);

struct xdpb_feed {
	/* Runs some bursts and returns 0, or fails. It may add to the `size` counts of branches. */
	int (*run)(void *arg, uint64_t *counts, uint32_t size);
	void *arg;
};

/*
 * Does at once what a thread would do in some seconds: tunes a loaded program for its tables as
 * they are, and for what `feed` runs through it. With NULL every path counts as hot. Nothing
 * happens unless the program runs on llvm. It must not be compiled again meanwhile.
 */
int xdpb_program_tune(struct xdpb_program *program, const struct xdpb_feed *feed);

/* Has each lookup that chooses among hops set `*report`, unless that is NULL. No packet may be
 * running. */
void xdpb_network_report_hashing(struct xdpb_network *network, bool *report);

/* Slower ways to handle a burst, for benchmarks. 0 stands for none. */
enum xdpb_baseline {
	/* One call of the program for each packet, and its action at once. */
	XDPB_BASELINE_PER_PACKET = 1,
	/* Actions in the order of arrival. Drops are freed singly, and transmits staged 16 deep. */
	XDPB_BASELINE_UNSORTED,
	/* Frames enter a socket's ring one by one. */
	XDPB_BASELINE_SINGLE_XSK_FRAMES,
};

/* Sends the same frames as xdpb_queue_process(). */
void xdpb_queue_process_baseline(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs,
                                 uint32_t count, enum xdpb_baseline baseline);

/* Before the first packet: timers can be started and cancelled as usual, but none expires. */
void xdpb_datapath_pause_timers(struct xdpb_datapath *datapath);

/* How long a program may keep its replacement, or a stop, waiting with its whole budget. */
#define XDPB_BURST_WAIT_MS 500

/*
 * From a call with true to its call with false, packets get a small loop budget, so that a program
 * which spins cannot hold up a stop. No object may be attached or released in between.
 */
void xdpb_datapath_reduce_budgets(struct xdpb_datapath *datapath, bool reduce);

/*
 * Visits the entries that the file has for one map, as bytes and in the file's order. This is how
 * to learn what a Bloom filter was given. The result is as for xdpb_map_for_each().
 *
 * Errors: EINVAL, the file does not fit; ENOTSUP, it has a filter's bits instead of its values.
 */
int xdpb_mapfile_for_each(const struct xdpb_mapfile *file, const struct xdpb_object *object,
                          struct xdpb_map *map, xdpb_map_entry_fn callback, void *arg);

#endif
