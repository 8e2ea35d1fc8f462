/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Objects and their programs. Nothing here needs the EAL, the kernel's BPF or any privilege.
 *
 * Calls on one object must not overlap each other, but they may overlap running packets.
 */
#ifndef XDPBURST_OBJECT_H
#define XDPBURST_OBJECT_H

#include "base.h"

/** When the engine "auto" goes from "rte" to "llvm", if the build and the machine have that. */
enum xdpb_auto_llvm {
	/** A thread compiles the program after its load; the next burst uses the result. */
	XDPB_AUTO_LLVM_IN_BACKGROUND = 0,
	XDPB_AUTO_LLVM_AT_LOAD = 1,
	XDPB_AUTO_LLVM_NEVER = 2,
};

struct xdpb_object_opts {
	size_t size;
	/**
	 * "auto" (the default), "rte", "rte-interp" or "llvm".
	 * Only "auto" ever falls back, with a warning in DPDK's log, of the type "lib.xdpburst".
	 * LLVM runs in a short-lived child process, so the application may see a SIGCHLD.
	 */
	const char *engine;
	/** How many CPU ids exist for programs and per-CPU maps. Default: the machine's count. */
	uint32_t cpus;
	/** An xdpb_auto_llvm value. */
	uint32_t auto_llvm;
	/** Loop turns that a packet may take before it is aborted: below 2^32. Default: 2^25. */
	uint64_t loop_budget;
};

/**
 * Reads an ELF object built for the kernel and creates its maps. An array or a cpumap that leaves
 * max_entries for its loader to set gets one entry for each CPU.
 *
 * Errors: those of open(2); EINVAL, a malformed object or options; ENOTSUP, an engine that this
 * build or machine lacks; E2BIG, past a limit; ENOMEM, a map that does not fit.
 */
XDPB_API struct xdpb_object *xdpb_object_open(const char *path,
                                              const struct xdpb_object_opts *opts);

/** As xdpb_object_open(), from bytes that are not needed afterwards. `name` is for messages. */
XDPB_API struct xdpb_object *xdpb_object_open_memory(const char *name, const void *bytes,
                                                     size_t length,
                                                     const struct xdpb_object_opts *opts);

/** Frees the object, its programs and its maps. No data path may still use them. Takes NULL. */
XDPB_API void xdpb_object_close(struct xdpb_object *object);

/** The path or the name that it was opened with. */
XDPB_API const char *xdpb_object_name(const struct xdpb_object *object);

/** Walks the XDP programs: pass NULL for the first. NULL follows the last. */
XDPB_API struct xdpb_program *xdpb_object_next_program(struct xdpb_object *object,
                                                       struct xdpb_program *previous);

/**
 * Finds an XDP program by name or, with NULL, the only one that can attach to a port.
 *
 * Errors: ENOENT, no such program; EINVAL, several to choose from.
 */
XDPB_API struct xdpb_program *xdpb_object_find_program(struct xdpb_object *object,
                                                       const char *name);

XDPB_API const char *xdpb_program_name(const struct xdpb_program *program);

XDPB_API struct xdpb_object *xdpb_program_object(const struct xdpb_program *program);

/** The non-zero number that stands for this program in the values of its object's maps. */
XDPB_API uint32_t xdpb_program_id(const struct xdpb_program *program);

/**
 * Analyses and compiles the program, and all that it can reach through maps. The first load
 * freezes the object's read-only data. Loading twice does nothing, and neither does a failed load.
 *
 * Errors: EINVAL, malformed; EACCES, unsafe; ENOTSUP, it needs features that are missing, all of
 * which the message names; E2BIG, past a limit; ENOMEM; EIO, LLVM failed.
 */
XDPB_API int xdpb_program_load(struct xdpb_program *program);

/**
 * Describes the program as a JSON object, for the caller to free(). Keys are only added, and all
 * text has passed through xdpb_text_escape().
 *
 *     name, section    text
 *     id               as xdpb_program_id()
 *     attach           "port", "devmap" or "cpumap"
 *     frags, loaded    true or false
 *
 * Once it is loaded, also:
 *
 *     engine           the one in use, never "auto"
 *     instructions     with those of its subprograms
 *     load_seconds     for this program alone
 *     proven           accesses and arguments that need no guard
 *     maps             the names of those that it uses
 *     helpers          [{name, uses_clock, uses_random}], with kfuncs
 *     guards           [{check, function, instruction, file, line, source, failures}], where
 *                      file, line and source are absent if the object has no line information
 *     aborts           likewise, the other places that can abort a packet: loops and helpers
 *     reaches          the names of the other programs that its maps hold, directly or not
 */
XDPB_API char *xdpb_program_describe(const struct xdpb_program *program);

enum xdpb_event_kind {
	XDPB_EVENT_PRINTK = 1,  /**< Text from bpf_printk(), without a NUL. */
	XDPB_EVENT_RINGBUF = 2, /**< A ring buffer record. */
	XDPB_EVENT_PERF = 3,    /**< A bpf_perf_event_output() sample. */
};

/** Owned by the library, and valid during the callback only. Members are only added. */
struct xdpb_event {
	enum xdpb_event_kind kind;
	uint32_t cpu;         /**< The perf buffer's index; otherwise 0. */
	struct xdpb_map *map; /**< NULL for XDPB_EVENT_PRINTK. */
	const void *data;
	size_t length;
	uint64_t lost; /**< Events of this source that found no room since the last one. */
};

typedef void (*xdpb_event_fn)(const struct xdpb_event *event, void *arg);

/**
 * Hands over the events that programs have written, without waiting for more.
 *
 * @return The number of events.
 */
XDPB_API int xdpb_object_poll_events(struct xdpb_object *object, xdpb_event_fn callback, void *arg);

#endif
