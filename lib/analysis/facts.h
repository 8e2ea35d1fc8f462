/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The result of the analysis: the reachable program as a graph with its calls expanded, and for
 * each instruction what is known and what must be checked at run time.
 */
#ifndef XDPB_ANALYSIS_FACTS_H
#define XDPB_ANALYSIS_FACTS_H

#include "analysis/isa.h"
#include "common/arena.h"
#include "helper/helper.h"
#include "map/map.h"
#include "object/code.h"

enum {
	XDPB_MAX_USED_MAPS = 64, /* by one program, as in the kernel */
	XDPB_NOT_ON_STACK = -1,
};

enum xdpb_kind {
	XDPB_KIND_NUMBER = 1 << 0,
	XDPB_KIND_NULL = 1 << 1, /* only ever beside a kind of pointer */
	XDPB_KIND_CONTEXT = 1 << 2,
	XDPB_KIND_PACKET = 1 << 3,
	XDPB_KIND_PACKET_END = 1 << 4,
	XDPB_KIND_META = 1 << 5,
	XDPB_KIND_STACK = 1 << 6,
	XDPB_KIND_VALUE = 1 << 7,
	XDPB_KIND_BORROWED = 1 << 8, /* a record, a slice, a key, or a shared function's argument */
	XDPB_KIND_MAP = 1 << 9,
	XDPB_KIND_CALLBACK = 1 << 10,
	XDPB_KINDS_MEMORY = XDPB_KIND_PACKET | XDPB_KIND_META | XDPB_KIND_STACK | XDPB_KIND_VALUE |
	                    XDPB_KIND_BORROWED,
};

enum xdpb_form {
	XDPB_FORM_VARIABLE,
	XDPB_FORM_CONSTANT, /* `value` itself: a number, or the address of a map or a global */
	XDPB_FORM_STACK,    /* `value` bytes into the stack, where frames follow each other */
	XDPB_FORM_CONTEXT,
};

/* An operand or a result. */
struct xdpb_known {
	uint64_t value;
	uint64_t max; /* unsigned */
	uint8_t form;
	bool nonzero;
	bool may_point;
};

/*
 * Run-time checks. A pointer's "origin" is the object that it was derived from; engines carry it
 * beside the pointer only where a guard needs it.
 */
enum xdpb_guard {
	XDPB_GUARD_NULL = 1 << 0,
	XDPB_GUARD_ORIGIN = 1 << 1, /* is of `kinds` and `frames`, and writable if need be */
	XDPB_GUARD_BOUNDS = 1 << 2,
	XDPB_GUARD_PACKET_END = 1 << 3, /* the lower bound is proven, and the sum cannot wrap */
	XDPB_GUARD_ALIVE = 1 << 4,      /* xdpb_run_owns() the bytes, if they are borrowed */
	XDPB_GUARD_ALIGNED = 1 << 5,
	XDPB_GUARD_STRING = 1 << 6, /* the origin is read-only, with a NUL ahead */
	XDPB_GUARD_CONTEXT = 1 << 7,
	XDPB_GUARD_MAP = 1 << 8, /* is one of `maps` or `inner_maps` */
	/* If it is borrowed from the stack, then by the shared function that is running. */
	XDPB_GUARD_LENT = 1 << 9,
};

enum xdpb_size_source {
	XDPB_SIZE_FIXED,     /* `size` */
	XDPB_SIZE_REGISTER,  /* `size` times `size_register` */
	XDPB_SIZE_MAP_KEY,   /* of the map in `size_register` */
	XDPB_SIZE_MAP_VALUE, /* likewise */
};

/* A memory access or a pointer argument. It is proven if `guards` is 0. */
struct xdpb_check {
	const char *what; /* such as "packet read"; NULL if there is nothing to check */
	uint64_t maps;    /* by bit, those that a map argument may be, or a value belong to */
	uint64_t inner_maps;
	uint32_t size;
	uint16_t guards;
	uint16_t kinds;
	uint16_t frames;
	uint16_t stack_start; /* the bytes of each of `frames` that it may touch */
	uint16_t stack_end;
	uint8_t size_source;
	uint8_t size_register;
	bool writes;
	bool is_aligned; /* a load or a store, in a value at a multiple of its size */
	bool is_unsafe;  /* the guard is no loss of precision: the kernel refuses the access */
	bool or_null;    /* a NULL passes every guard */
	bool or_context; /* a load whose pointer is the context on some paths, memory on others */
};

struct xdpb_call {
	const struct xdpb_helper *helper; /* NULL for a shared function */
	struct xdpb_known args[XDPB_MAX_ARGS];
	struct xdpb_check checks[XDPB_MAX_ARGS];
	uint8_t map_register;          /* 0 if the helper takes no map */
	int32_t map;                   /* indexes the used maps if only one is possible; else -1 */
	struct xdpb_known array_index; /* the key of a lookup in an array */
};

struct xdpb_fact {
	struct bpf_insn insn; /* maybe a simpler one with the same effect */
	uint32_t index;       /* in its function */
	struct xdpb_known dst;
	struct xdpb_known src;
	struct xdpb_known result;
	struct xdpb_check check;
	struct xdpb_call *call;
	int32_t map;          /* of a wide load: indexes the used maps, or is -1 */
	int32_t stack_offset; /* of an access to one known place, as in XDPB_FORM_STACK */
	bool moves_pointer;   /* to or from a stack slot that is not known at load */
};

enum xdpb_ending {
	XDPB_END_JUMP,        /* to next[0] */
	XDPB_END_BRANCH,      /* to next[1] if the last instruction jumps, else to next[0] */
	XDPB_END_CALL,        /* into one of `callees` */
	XDPB_END_SHARED_CALL, /* into callees[0], and from there to next[0] */
	XDPB_END_RETURN,      /* to next[1] if the function is inlined */
	XDPB_END_TAIL_CALL,   /* like XDPB_END_RETURN if it succeeds, else to next[0] */
	XDPB_END_TRAP,        /* the last instruction cannot but fail: see `problem` */
};

/* Where a function's return leads. */
enum xdpb_return {
	XDPB_RETURN_TO_CALLER,
	XDPB_RETURN_TO_ANY_CALLER, /* it is shared: there is one instance for all its calls */
	XDPB_RETURN_FROM_PROGRAM,
};

/* A function, as called from one place. */
struct xdpb_instance {
	const struct xdpb_routine *routine;
	struct xdpb_node *caller; /* NULL for an entry point and for shared functions */
	struct xdpb_node **nodes; /* by block; NULL until reached */
	struct xdpb_instance *sibling;
	uint32_t callback; /* the number that stands for the routine in a register */
	uint32_t frame;
	uint32_t serial;
	enum xdpb_return returns;
};

/* A basic block of an instance. */
struct xdpb_node {
	struct xdpb_instance *instance;
	struct xdpb_fact *facts;
	uint32_t fact_count;
	uint32_t id; /* indexes xdpb_analysis.nodes */
	enum xdpb_ending ending;
	struct xdpb_node *next[2];
	bool loops[2];                 /* the edge closes a loop; every cycle has such an edge */
	struct xdpb_instance *callees; /* chained by `sibling`, unless shared */
	const char *problem;

	/* Private to the analysis. */
	struct xdpb_state *state;
	uint32_t block;
	bool queued;
	bool doubtful;
	bool reachable;
};

/* A timer's callback, which starts at frame 0 with a map, a key and a value. */
struct xdpb_entry_point {
	struct xdpb_instance *instance;
	uint32_t map_bit; /* indexes the used maps, plus XDPB_MAX_USED_MAPS for an inner map */
	bool doubtful;    /* private to the analysis */
};

struct xdpb_analysis {
	const struct xdpb_code *code;
	/* The first is the entry. Loops are contiguous, and other edges go forward. */
	XDPB_VECTOR(struct xdpb_node *) nodes;
	XDPB_VECTOR(struct xdpb_entry_point) callbacks;
	struct xdpb_map *maps[XDPB_MAX_USED_MAPS];
	uint32_t map_count;
	uint32_t frame_count;
	struct xdpb_arena arena;
};

/* Errors: as xdpb_program_load(). `maps` are the object's, with their constants frozen. */
struct xdpb_analysis *xdpb_analyse(const struct xdpb_code *code, struct xdpb_map *const *maps,
                                   uint32_t map_count);
void xdpb_analysis_free(struct xdpb_analysis *analysis);

/* The program, or the shared function, that an instance is inlined into. */
static inline const struct xdpb_instance *
xdpb_instance_root(const struct xdpb_instance *instance)
{
	while (instance->caller != NULL)
		instance = instance->caller->instance;
	return instance;
}

/* Fills in the site's place: that of a fact, or of the call if its function is built in. */
void xdpb_locate(const struct xdpb_code *code, const struct xdpb_node *node,
                 const struct xdpb_fact *fact, struct xdpb_site *site);

/* The bytes of a map that can never change, or NULL. */
const uint8_t *xdpb_frozen_bytes(const struct xdpb_map *map);

/* Whether programs may write the values of such a map. */
bool xdpb_values_writable(const struct xdpb_map_def *def);

#endif
