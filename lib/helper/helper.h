/* SPDX-License-Identifier: BSD-3-Clause */
/* BPF helpers and kfuncs: the one table that the analysis, the engines and the manual read. */
#ifndef XDPB_HELPER_HELPER_H
#define XDPB_HELPER_HELPER_H

#include "helper/run.h"
#include "object/code.h"

/*
 * Arguments follow `run` in order, without any XDPB_ARG_CONTEXT. If five remain, the last is in
 * run->fifth_arg. The analysis has proven or guarded all that the argument's kind promises.
 */
typedef uint64_t (*xdpb_helper_fn)(struct xdpb_run *run, uint64_t a, uint64_t b, uint64_t c,
                                   uint64_t d);

enum xdpb_arg_kind {
	XDPB_ARG_NONE,
	XDPB_ARG_NUMBER,   /* any 64 bits; also pointers that the helper checks for itself */
	XDPB_ARG_OPTIONAL, /* likewise, but the program need not set it */
	XDPB_ARG_CONTEXT,
	XDPB_ARG_MAP, /* a struct xdpb_map with storage, of one of `map_types` */
	XDPB_ARG_CALLBACK,
	/* Pointers to memory. Keys and values are those of the call's XDPB_ARG_MAP. */
	XDPB_ARG_KEY,
	XDPB_ARG_VALUE,
	XDPB_ARG_BYTES,  /* as many as `size_arg` holds, times `size` if that is set; else `size` */
	XDPB_ARG_STRING, /* in a frozen map, with a NUL before the value ends */
	XDPB_ARG_LOCK,   /* the struct bpf_spin_lock of a map value */
	XDPB_ARG_TIMER,  /* 16 bytes of a map value, which the helper must find to be its timer */
};

enum xdpb_arg_flag {
	XDPB_ARG_WRITTEN = 1 << 0,      /* the helper may write the bytes */
	XDPB_ARG_OR_NULL = 1 << 1,      /* NULL passes with any size: the helper must test for it */
	XDPB_ARG_ON_STACK = 1 << 2,     /* nowhere else, and never a copy: its address matters */
	XDPB_ARG_IN_MAP_VALUE = 1 << 3, /* nowhere else */
};

struct xdpb_arg {
	uint8_t kind;
	uint8_t flags;
	uint8_t size_arg; /* 1 to 5, as the register is numbered; 0 for none */
	uint8_t size;
};

enum xdpb_result_kind {
	XDPB_RESULT_NUMBER, /* within [min, max] as a signed number, unless both are 0 */
	XDPB_RESULT_VOID,
	XDPB_RESULT_MAP_VALUE, /* NULL, or a value or an inner map of the call's map */
	XDPB_RESULT_MAP_KEY,   /* a key of the call's map, for reading */
	/* NULL, or bytes that last until a call that moves the packet or releases a record. */
	XDPB_RESULT_BORROWED,
};

struct xdpb_result {
	uint8_t kind;
	bool writable;    /* this and the next three describe XDPB_RESULT_BORROWED */
	uint8_t size_arg; /* as in struct xdpb_arg */
	uint8_t size;
	uint8_t buffer_arg; /* if not 0, the result may be this argument */
	int64_t min;
	int64_t max;
};

enum xdpb_helper_flag {
	XDPB_HELPER_GPL_ONLY = 1 << 0,
	XDPB_HELPER_USES_PACKET = 1 << 1,   /* needs run->mbuf, data, data_end and index */
	XDPB_HELPER_WRITES_PACKET = 1 << 2, /* changes bytes or length, or returns a way to */
	XDPB_HELPER_MOVES_PACKET = 1 << 3,  /* packet pointers go stale; uses run->heads */
	XDPB_HELPER_REDIRECTS = 1 << 4,
	XDPB_HELPER_WRITES_MAP = 1 << 5,  /* refused on a BPF_F_RDONLY_PROG map */
	XDPB_HELPER_ACQUIRES = 1 << 6,    /* see xdpb_run_release() */
	XDPB_HELPER_RELEASES = 1 << 7,    /* ends the life of a ring buffer record */
	XDPB_HELPER_MAY_FAULT = 1 << 8,   /* may set run->misuse */
	XDPB_HELPER_SCOPED = 1 << 9,      /* needs run->scope and run->stack */
	XDPB_HELPER_USES_CLOCK = 1 << 10, /* needs run->index; differs from run to run */
	XDPB_HELPER_USES_RANDOM = 1 << 11,
	XDPB_HELPER_USES_SECRET = 1 << 12,   /* needs xdpb_secret_make() at load */
	XDPB_HELPER_SETS_CALLBACK = 1 << 13, /* needs run->scope; gets the function's number */
	XDPB_HELPER_SYNCHRONISES = 1 << 14,  /* other threads rely on what is written before it */
};

/* Calls that the analysis or the engines treat in their own way. */
enum xdpb_intrinsic {
	XDPB_INTRINSIC_NONE,
	XDPB_INTRINSIC_MAP_LOOKUP,    /* `fn` serves calls whose map is not known at load */
	XDPB_INTRINSIC_MAP_UPDATE,    /* `fn` serves all that are not inlined */
	XDPB_INTRINSIC_ADJUST_HEAD,   /* `fn` serves all but the simple case on the llvm engine */
	XDPB_INTRINSIC_ADJUST_META,   /* likewise, in tuned code */
	XDPB_INTRINSIC_PACKET_LENGTH, /* look-ahead may call `fn` */
	/* For these two, `fn` serves all but a few bytes in the first segment. */
	XDPB_INTRINSIC_LOAD_BYTES,
	XDPB_INTRINSIC_STORE_BYTES,
	/* In tuned code, a slice of the headers through the packet's own dynptr needs no call. */
	XDPB_INTRINSIC_PACKET_DYNPTR,
	XDPB_INTRINSIC_DYNPTR_SLICE,
	XDPB_INTRINSIC_CPU_ID,
	/* `fn` gives the struct xdpb_exec to continue with, and counts the call, or gives 0. */
	XDPB_INTRINSIC_TAIL_CALL,
	XDPB_INTRINSIC_NOTHING, /* has no effect here, such as bpf_rcu_read_lock() */
	/* These have no `fn`: the analysis has them as BPF functions. */
	XDPB_INTRINSIC_THROW,
	XDPB_INTRINSIC_LOOP,
	XDPB_INTRINSIC_FOR_EACH,
	XDPB_INTRINSIC_ITER_NUM_NEW,
	XDPB_INTRINSIC_ITER_NUM_NEXT,
	XDPB_INTRINSIC_ITER_NUM_DESTROY,
};

struct xdpb_helper {
	const char *name; /* with its bpf_ prefix */
	xdpb_helper_fn fn;
	/* If set, look-ahead calls it in place of `fn` to prefetch, unless its map is small. */
	xdpb_helper_fn expect;
	/*
	 * If set, look-ahead calls it for a likely result. It writes through no argument but the
	 * first, and not at all if it gives a pointer.
	 */
	xdpb_helper_fn guess;
	/* If set, the place in the struct xdpb_run of a result that look-ahead takes instead. */
	size_t likely_result;
	const char *fault;        /* what it means if `fn` aborts the packet; default: the name */
	const char *bitcode_name; /* of `fn`, if the llvm engine inlines it */
	struct xdpb_arg args[XDPB_MAX_ARGS];
	struct xdpb_result result;
	uint32_t flags;
	enum xdpb_intrinsic intrinsic;
	uint64_t map_types; /* 1 << BPF_MAP_TYPE_* for each type that XDPB_ARG_MAP takes */
};

/* NULL if there is no such helper here. */
const struct xdpb_helper *xdpb_helper_by_id(int32_t id);
const struct xdpb_helper *xdpb_kfunc_by_name(const char *name);

/* The kernel's name for a helper, supported or not. NULL for an id that it does not have. */
const char *xdpb_helper_name(int32_t id);

/*
 * The steps of bpf_for_each_map_elem(), as helpers that programs cannot name.
 *   next(map, &cursor)        the next value, or NULL. The cursor is 8 bytes, at first zero.
 *   key(map, &cursor, value)  that value's key. For an array it points into the cursor.
 */
extern const struct xdpb_helper xdpb_helper_for_each_next;
extern const struct xdpb_helper xdpb_helper_for_each_key;

#endif
