/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Maps, programs and BTF with lives of their own, as in Linux. No ELF file is needed.
 *
 * Each belongs to one context, has an id there, and lives while anything refers to it: a reference
 * of yours, an object, a port, a program that names it, or a map's entry. Programs and maps that
 * only refer to one another are freed together. A function that creates or gets one gives you a
 * reference, which you end with the matching put. What an object finds for you is only lent.
 *
 * Wherever a context is asked for, NULL is the process's own, which always exists. These calls are
 * safe from any thread and beside running packets, but not from a data path's callback.
 */
#ifndef XDPBURST_CONTEXT_H
#define XDPBURST_CONTEXT_H

#include "object.h"

struct bpf_insn;
struct xdpb_btf;

struct xdpb_context_opts {
	size_t size;
	/** The default number of CPU ids for its maps and programs. Default: the machine's. */
	size_t cpus;
};

/**
 * Creates a context with ids of its own. Nothing of one context can be used with that of another.
 *
 * Errors: EINVAL; E2BIG, too many CPUs; ENOMEM.
 */
XDPB_API struct xdpb_context *xdpb_context_create(const struct xdpb_context_opts *opts);

/** Ends your use of the context, which is freed with the last thing in it. Takes NULL. */
XDPB_API void xdpb_context_put(struct xdpb_context *context);

struct xdpb_context_info {
	size_t size;
	uint64_t maps;
	uint64_t programs;
	uint64_t btfs;
	uint64_t map_bytes; /**< What the kernel would allocate for the maps at once. */
	/**
	 * Maps and programs that nothing refers to, but that a long burst or frames in a cpumap's
	 * ring may still need. This call, and any other on the context, frees them when it can.
	 */
	uint64_t waiting;
	uint64_t uses_network; /**< 1 once a program that calls bpf_fib_lookup() has been loaded. */
};

/** Errors: EINVAL, `info` has no size. */
XDPB_API int xdpb_context_get_info(struct xdpb_context *context, struct xdpb_context_info *info);

/** The lowest id above `previous`, or 0 if there is none. Ids are not used again soon. */
XDPB_API uint32_t xdpb_context_next_map_id(struct xdpb_context *context, uint32_t previous);
XDPB_API uint32_t xdpb_context_next_program_id(struct xdpb_context *context, uint32_t previous);

/** Gives a reference to the map or the program with that id. Errors: ENOENT. */
XDPB_API struct xdpb_map *xdpb_context_get_map(struct xdpb_context *context, uint32_t id);
XDPB_API struct xdpb_program *xdpb_context_get_program(struct xdpb_context *context, uint32_t id);

/** Each gives another reference, and returns its argument, which may be NULL. */
XDPB_API struct xdpb_map *xdpb_map_get(struct xdpb_map *map);
XDPB_API struct xdpb_program *xdpb_program_get(struct xdpb_program *program);

/** Each ends a reference, and takes NULL. */
XDPB_API void xdpb_map_put(struct xdpb_map *map);
XDPB_API void xdpb_program_put(struct xdpb_program *program);
XDPB_API void xdpb_btf_put(struct xdpb_btf *btf);

/**
 * Reads types from the bytes of a .BTF section, which are not needed afterwards.
 *
 * Errors: EINVAL, malformed; E2BIG, past a limit; ENOMEM.
 */
XDPB_API struct xdpb_btf *xdpb_context_create_btf(struct xdpb_context *context, const void *bytes,
                                                  size_t length);

XDPB_API uint32_t xdpb_btf_id(const struct xdpb_btf *btf);

/** A map's definition, with the members of bpf(2)'s BPF_MAP_CREATE. */
struct xdpb_map_opts {
	size_t size;
	const char *name;
	/** Types the keys and values in map files, and places a bpf_spin_lock. May be NULL. */
	struct xdpb_btf *btf;
	/** For a map of maps, what its inner maps are like. It takes the types of `btf` too. */
	const struct xdpb_map_opts *inner;
	uint64_t extra;
	uint32_t type; /**< A BPF_MAP_TYPE_ value. */
	uint32_t key_size;
	uint32_t value_size;
	uint32_t max_entries;
	uint32_t flags;       /**< BPF_F_ values. */
	uint32_t clear_flags; /**< Only for xdpb_object_adjust_map(). */
	uint32_t btf_key_type;
	uint32_t btf_value_type;
};

/**
 * Creates a map. The options and their strings are not needed afterwards.
 *
 * Errors: EINVAL and E2BIG, as from the kernel; ENOTSUP, a type, a flag or a field that is missing
 * here; EXDEV, BTF of another context; ENOMEM.
 */
XDPB_API struct xdpb_map *xdpb_context_create_map(struct xdpb_context *context,
                                                  const struct xdpb_map_opts *opts);

/** Where a program runs. */
enum xdpb_program_kind {
	XDPB_PROGRAM_PORT = 0,
	XDPB_PROGRAM_DEVMAP = 1,
	XDPB_PROGRAM_CPUMAP = 2,
};

enum xdpb_program_flag {
	XDPB_PROGRAM_FRAGS = 1 << 0, /**< As SEC("xdp.frags"). */
	XDPB_PROGRAM_GPL = 1 << 1,   /**< Its licence lets it call the kernel's GPL-only helpers. */
};

struct xdpb_program_opts {
	size_t size;
	const char *name;
	/**
	 * As for BPF_PROG_LOAD. A 64-bit load of BPF_PSEUDO_MAP_IDX or BPF_PSEUDO_MAP_IDX_VALUE
	 * indexes `maps`, and a call of BPF_PSEUDO_KFUNC_CALL indexes `kfuncs`.
	 */
	const struct bpf_insn *insns;
	struct xdpb_map *const *maps;
	const char *const *kfuncs; /**< Their names. */
	/** The engine, the CPUs and the loop budget. Its `context` and `flags` must be zero. */
	const struct xdpb_object_opts *load;
	uint32_t insn_count;
	uint32_t map_count;
	uint32_t kfunc_count;
	uint32_t kind;  /**< An xdpb_program_kind. */
	uint64_t flags; /**< xdpb_program_flag values. */
};

/**
 * Creates and loads a program, which keeps the maps that it names. The options and what they point
 * to are not needed afterwards.
 *
 * Errors: those of xdpb_program_load(); EXDEV, a map of another context.
 */
XDPB_API struct xdpb_program *xdpb_context_create_program(struct xdpb_context *context,
                                                          const struct xdpb_program_opts *opts);

struct xdpb_compile_opts {
	size_t size;
	/** As in xdpb_object_opts. Default: the one that the program was last compiled for. */
	const char *engine;
};

/**
 * Compiles a loaded program again. Wherever it runs, the next burst uses the new code. On return
 * the old code has finished and is freed; after a failure it stays. Guards keep their counts.
 *
 * Errors: those of xdpb_program_load(); ENOENT, it is not loaded.
 */
XDPB_API int xdpb_program_compile(struct xdpb_program *program,
                                  const struct xdpb_compile_opts *opts);

#endif
