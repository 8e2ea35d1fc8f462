/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The program as engines see it: calls expanded, guards explicit, and the kernel's arithmetic
 * spelt out in operations that have no special cases. Variables are 64 bits wide, and may be
 * assigned many times.
 */
#ifndef XDPB_ENGINE_IR_IR_H
#define XDPB_ENGINE_IR_IR_H

#include "analysis/facts.h"

struct xdpb_lookup;

enum {
	XDPB_IR_NO_VARIABLE = UINT32_MAX,
	XDPB_IR_MAX_BLOCK_LENGTH = 256,
	XDPB_IR_MAX_READ_SIZE = 128,
	XDPB_IR_MAX_FRAMES = 3 * XDPB_MAX_FRAMES, /* with two more for the origins of each */
	XDPB_IR_MAX_SHADOW = 64 * 8,              /* in bytes: a word has a bit for each slot */
	XDPB_IR_MAX_SCRATCH = 1024,               /* in bytes */
	XDPB_IR_NULL_PAGE = 4096,                 /* in bytes */
	XDPB_IR_CERTAIN = 1 << 20,                /* as the weight of an edge */
};

enum xdpb_ir_operand_kind {
	XDPB_IR_CONSTANT,
	XDPB_IR_VARIABLE,
	XDPB_IR_IN_STACK, /* the address `value` bytes into the stack */
	XDPB_IR_IN_RUN,   /* likewise in the struct xdpb_run, which also stands for the context */
};

struct xdpb_ir_operand {
	uint64_t value;
	uint8_t kind;
	bool last_use; /* of what the variable holds now */
};

/* Arithmetic of 32 bits ignores its operands' upper halves, and clears the result's. */
enum xdpb_ir_code {
	XDPB_IR_MOVE,
	XDPB_IR_SWAP_BYTES,
	XDPB_IR_ADD,
	XDPB_IR_SUB,
	XDPB_IR_MUL,
	XDPB_IR_DIV, /* this and the next are unsigned, and `b` is not zero */
	XDPB_IR_MOD,
	XDPB_IR_OR,
	XDPB_IR_AND,
	XDPB_IR_XOR,
	XDPB_IR_LSH, /* counts are below the width */
	XDPB_IR_RSH,
	XDPB_IR_ARSH,       /* 64 bits only */
	XDPB_IR_LOAD,       /* from `a` plus `offset`, zero-extended */
	XDPB_IR_STORE,      /* `b`, to there */
	XDPB_IR_ATOMIC_ADD, /* likewise */
	XDPB_IR_CALL,
	XDPB_IR_SUM, /* adds `b` to the counter of xdpb_ir.sums[a]; only on hot paths */
	/* No effect: `a` is an element of an array too large for the caches, found by `call`. */
	XDPB_IR_FAR_ELEMENT,
};

/* Accesses to different spaces never overlap. */
enum xdpb_ir_space {
	XDPB_IR_SPACE_ANY, /* the stack, the packet or a map */
	XDPB_IR_SPACE_RUN,
	XDPB_IR_SPACE_STACK,
	XDPB_IR_SPACE_PACKET,
	XDPB_IR_SPACE_MAP, /* other threads may write it */
	XDPB_IR_SPACES,
};

enum xdpb_ir_call_role {
	XDPB_IR_CALL_OTHER,
	XDPB_IR_CALL_LOOKUP, /* the map is the argument before `key_arg` */
	XDPB_IR_CALL_UPDATE, /* likewise, and the value and the flags follow the key */
	XDPB_IR_CALL_ADJUST_HEAD,
	/* Only in tuned code: such a call, which does nothing and gives 1 unless it is simple. */
	XDPB_IR_CALL_MOVE_HEAD,
	XDPB_IR_CALL_ADJUST_META,
	/*
	 * Likewise, on a packet without metadata. It takes a valid length. In a slice, only the
	 * slice's own length of the metadata changes.
	 */
	XDPB_IR_CALL_MAKE_META,
	XDPB_IR_CALL_FETCH_ADD, /* (address, number), of the operation's width */
	XDPB_IR_CALL_NESTED,    /* xdpb_support_nested_call(): the engine fills in `area_size` */
	XDPB_IR_CALL_TAIL,      /* (run, map, key): finds the target of an XDPB_IR_TAIL_CALL */
};

/* Of a C function that takes and returns 64-bit words. */
struct xdpb_ir_call {
	uintptr_t function;
	struct xdpb_ir_operand args[XDPB_MAX_ARGS];
	/* If not 0, the argument is in the stack, and the function only reads this many bytes. */
	uint16_t read_size[XDPB_MAX_ARGS];
	uint8_t arg_count;
	uint8_t role;
	uint8_t key_arg;
	/* These six are for calls that have a `shape`. Sites are counted from 1. */
	uint8_t hinted_site; /* of a lookup that mostly finds, and of the updates of its key */
	uint8_t digest_site; /* likewise, of a far one that does not */
	bool has_cpu_map;    /* its map is NULL, or an inner one that the CPU's number picks */
	bool owns_site; /* an update, which takes its digest from look-ahead as a lookup does */
	bool seldom_finds;
	bool follows_update; /* it probably looks up the key that was just put into an LRU */
	bool is_in_array;    /* a lookup whose maps are all arrays of values */
	bool returns_pointer;
	bool is_pure;                     /* it can be dropped if its result is not needed */
	bool is_far;                      /* it searches what may be too large for the caches */
	bool supposes_miss;               /* in a slice, such a lookup at most prefetches */
	const struct xdpb_helper *helper; /* NULL for the engine's own functions */
	const struct xdpb_map *map;       /* NULL unless it is known at load */
	/* Set if it can be inlined: all that it may be are AES hashes with one short key size. */
	const struct xdpb_map_def *shape;
	/* An update's `shape` once it is hot. Its maps' values are alike too, and have no timer. */
	const struct xdpb_map_def *update_shape;
	struct xdpb_lookup *report; /* NULL in a copy */
};

struct xdpb_ir_op {
	uint8_t code;
	uint8_t width; /* in bits */
	uint8_t space;
	bool is_at_data; /* `a` has just been loaded from xdpb_run.data, and `offset` is not
	                    negative */
	/* Even past a skipped rare branch, it reads valid memory or the page at NULL. */
	bool is_harmless;
	bool is_aligned;     /* it stores into a map's value, at a multiple of its width */
	bool is_own_load;    /* the program's, so any result is safe */
	bool is_meta_length; /* it loads that of the current packet */
	bool is_in_frame;    /* it is certain to store into the frame or its metadata */
	bool is_in_counted_loop;
	bool has_key_in_packet;
	bool reads_shadow; /* outside the slice too, where stores go to both */
	int16_t offset;    /* 0 unless `a` is a variable */
	/* Where the slice keeps what it accesses, or a lookup's key: an offset plus 1, or 0. */
	uint16_t shadow;
	uint32_t result;
	uint32_t maps; /* at least the arrays that it may touch: a bit for each id, modulo 32 */
	struct xdpb_ir_operand a;
	struct xdpb_ir_operand b;
	struct xdpb_ir_call *call;
	/* Likewise certain: the per-CPU array with one small value that has it, or NULL. */
	const struct xdpb_map *scratch;
	const struct xdpb_map *values_of; /* likewise any array or hash */
};

enum xdpb_ir_ending {
	XDPB_IR_JUMP,      /* to next[0] */
	XDPB_IR_BRANCH,    /* to next[1] if `a` and `b` meet the condition, else to next[0] */
	XDPB_IR_RETURN,    /* `a`, which is what xdpb_exec.run_one() returns */
	XDPB_IR_TAIL_CALL, /* to the struct xdpb_exec in `a` */
	XDPB_IR_FAULT,     /* at the struct xdpb_site in `a` */
	XDPB_IR_RESTART,   /* runs xdpb_ir.original instead; only in tuned code */
};

struct xdpb_ir_block {
	uint32_t id; /* indexes xdpb_ir.blocks */
	uint32_t first_op;
	uint32_t op_count;
	uint8_t ending;
	uint8_t condition; /* a BPF_J* comparison of 64 bits, but not BPF_JSET */
	struct xdpb_ir_operand a;
	struct xdpb_ir_operand b;
	struct xdpb_ir_block *next[2];
	uint32_t weights[2]; /* how often each edge is taken; two zeros if that is not known */
	bool is_shortcut;    /* next[0] is right even if the condition holds */
	bool is_guess;       /* such a shortcut, which pays only if it is nearly always taken */
	bool is_cold;
	bool guards_lifetime; /* of maps that only next[0] uses */
	bool guards_budget;   /* only so that LLVM knows it */
	uint64_t *live;       /* the variables needed on entry, by bit */
};

/* What the burst loop must set in the struct xdpb_run before each packet. */
enum xdpb_ir_need {
	XDPB_IR_NEEDS_DATA = 1 << 0, /* and data_end */
	XDPB_IR_NEEDS_MBUF = 1 << 1, /* and index */
	XDPB_IR_NEEDS_BUDGET = 1 << 2,
	XDPB_IR_NEEDS_TAIL_CALLS = 1 << 3,
};

/* At `address`, plus `per_cpu` times the CPU's number. */
struct xdpb_map_word {
	uint64_t address;
	uint64_t per_cpu;
	uint64_t bytes;
};

/* A counter that tuned code adds to through xdpb_run.sums. */
struct xdpb_ir_sum {
	struct xdpb_map_word word;
	bool is_atomic;
	/* A packet adds only as it ends, so that it can restart until then. */
	bool is_deferred;
	/*
	 * An earlier deferred sum's index plus 1, or 0. This one then holds only its difference
	 * from that. Where packets add the same to both, LLVM leaves the addition out.
	 */
	uint8_t leader;
};

/* What the hot paths use of a hash's large values, for look-ahead. */
struct xdpb_ir_value_use {
	const struct xdpb_map_def *shape;
	uint64_t words[XDPB_IR_NULL_PAGE / 8 / 64]; /* by bit */
};

struct xdpb_ir {
	const char *name;
	/* The first is the entry, and nothing leads to it. Most edges go forward. */
	XDPB_VECTOR(struct xdpb_ir_block *) blocks;
	XDPB_VECTOR(struct xdpb_ir_op) ops;
	uint32_t variable_count;
	uint64_t *outlives_calls; /* variables, by bit */
	uint32_t stack_size;
	/*
	 * By frame and bit, the 8-byte slots that must have an address. The others are reached only
	 * by loads and stores at XDPB_IR_IN_STACK within one slot, and through `read_size`.
	 */
	uint64_t exposed[XDPB_IR_MAX_FRAMES];
	bool exposes_all;
	bool zeroes_stack;              /* as far as it can read it */
	const struct xdpb_ir *original; /* NULL unless a block restarts */
	uint32_t reach; /* of a slice: it may read so many bytes of the frame without a check */
	/* The engine must make all safe that xdpb_ir_can_check() or xdpb_ir_needs_range(). */
	bool checks_reads;
	/* By bit, the slots that are read of the shadow. That ends the slice's stack. */
	uint64_t read_shadow;
	uint32_t hinted_sites;
	uint32_t digest_sites;
	struct xdpb_ir_value_use value_uses[XDPB_MAX_SITES];
	uint32_t value_use_count;
	struct xdpb_ir_sum sums[XDPB_MAX_SUMS];
	uint32_t sum_count;
	uint32_t needs;
	uint32_t features; /* of the struct xdpb_exec */
	const struct xdpb_scope *scope;
	uint64_t written_maps; /* of the scope, by bit: through pointers to their values */
	uint64_t updated_maps; /* likewise, through helpers */
	const uint32_t *loop_budget;
	uint32_t usual_budget;
	uint32_t cpus;
	bool may_follow_tail_call;
	struct xdpb_arena arena;
};

static inline struct xdpb_ir_operand
xdpb_ir_constant(uint64_t value)
{
	return (struct xdpb_ir_operand){.kind = XDPB_IR_CONSTANT, .value = value};
}

static inline struct xdpb_ir_operand
xdpb_ir_variable(uint32_t variable)
{
	return (struct xdpb_ir_operand){.kind = XDPB_IR_VARIABLE, .value = variable};
}

static inline struct xdpb_ir_operand
xdpb_ir_in_stack(uint64_t offset)
{
	return (struct xdpb_ir_operand){.kind = XDPB_IR_IN_STACK, .value = offset};
}

static inline struct xdpb_ir_operand
xdpb_ir_in_run(uint64_t offset)
{
	return (struct xdpb_ir_operand){.kind = XDPB_IR_IN_RUN, .value = offset};
}

static inline unsigned int
xdpb_ir_successors(const struct xdpb_ir_block *block)
{
	return block->ending == XDPB_IR_BRANCH ? 2 : block->ending == XDPB_IR_JUMP;
}

static inline bool
xdpb_ir_has_intrinsic(const struct xdpb_ir_op *op, enum xdpb_intrinsic intrinsic)
{
	return op->code == XDPB_IR_CALL && op->call->helper != NULL &&
	       op->call->helper->intrinsic == intrinsic;
}

static inline bool
xdpb_ir_moves_packet(const struct xdpb_ir_op *op)
{
	return op->code == XDPB_IR_CALL &&
	       (op->call->role == XDPB_IR_CALL_NESTED ||
	        (op->call->helper != NULL && (op->call->helper->flags & XDPB_HELPER_MOVES_PACKET)));
}

/* It may wake a reader, release a lock or run another program, and they might look. */
static inline bool
xdpb_ir_calls_out(const struct xdpb_ir_call *call)
{
	if (call->role == XDPB_IR_CALL_NESTED)
		return true;
	return call->helper != NULL &&
	       (call->helper->bitcode_name == NULL ||
	        (call->helper->flags & XDPB_HELPER_SYNCHRONISES)) &&
	       call->role != XDPB_IR_CALL_LOOKUP && call->role != XDPB_IR_CALL_ADJUST_HEAD;
}

/* In a slice, the engine must then move only the slice's own start of the frame. */
static inline bool
xdpb_ir_moves_head(const struct xdpb_ir_call *call)
{
	return call->role == XDPB_IR_CALL_ADJUST_HEAD || call->role == XDPB_IR_CALL_MOVE_HEAD;
}

/* Whether it is a store that is certain to write into a key of that size. */
static inline bool
xdpb_ir_writes_key(const struct xdpb_ir_op *op, struct xdpb_ir_operand key, uint32_t size)
{
	return op->code == XDPB_IR_STORE && op->a.kind == XDPB_IR_IN_STACK &&
	       key.kind == XDPB_IR_IN_STACK && op->a.value - key.value < size;
}

/* Arithmetic whose `b` is only known to be in range on the ways that the program allows. */
static inline bool
xdpb_ir_needs_range(const struct xdpb_ir_op *op)
{
	return op->b.kind != XDPB_IR_CONSTANT &&
	       (op->code == XDPB_IR_DIV || op->code == XDPB_IR_MOD || op->code == XDPB_IR_LSH ||
	        op->code == XDPB_IR_RSH || op->code == XDPB_IR_ARSH);
}

/* A load, or a lookup's key, at an address that is computed within memory that is known. */
static inline bool
xdpb_ir_can_check(const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_LOAD)
		return op->a.kind == XDPB_IR_VARIABLE && !op->is_at_data && !op->is_harmless &&
		       (op->space == XDPB_IR_SPACE_PACKET || op->values_of != NULL);
	return op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP &&
	       (op->call->map != NULL || op->call->has_cpu_map) &&
	       op->call->args[op->call->key_arg].kind == XDPB_IR_VARIABLE &&
	       (op->has_key_in_packet || op->values_of != NULL);
}

/* Numbers the hinted sites and then the digest sites from 0. XDPB_MAX_SITES if it has neither. */
static inline uint32_t
xdpb_ir_site_of(const struct xdpb_ir_call *call)
{
	if (call->hinted_site != 0)
		return call->hinted_site - 1U;
	return call->digest_site != 0 ? XDPB_MAX_HINTED_SITES + call->digest_site - 1U
	                              : XDPB_MAX_SITES;
}

static inline bool
xdpb_bit_is_set(const uint64_t *bits, uint32_t index)
{
	return (bits[index / 64] >> index % 64 & 1) != 0;
}

/* On a path that no packet can take, an offset may be anything. */
static inline bool
xdpb_ir_is_in_stack(const struct xdpb_ir *ir, uint64_t offset, uint32_t bytes)
{
	return offset <= ir->stack_size && bytes <= ir->stack_size - offset;
}

/* Whether a slot of the stack needs an address. */
static inline bool
xdpb_ir_is_exposed(const struct xdpb_ir *ir, uint64_t slot)
{
	return ir->exposes_all || xdpb_bit_is_set(ir->exposed, (uint32_t)slot);
}

static inline uint32_t
xdpb_ir_shadow_size(const struct xdpb_ir *ir)
{
	return ir->read_shadow != 0 ? 8 * (64 - (uint32_t)__builtin_clzll(ir->read_shadow)) : 0;
}

/* Whether such a map can be the `shape` of a call. */
bool xdpb_ir_can_inline(const struct xdpb_map_def *def);
bool xdpb_ir_can_inline_update(const struct xdpb_map_def *def);

/* What an arithmetic operation gives, before it is cut to its width. */
uint64_t xdpb_ir_fold(unsigned int width, uint64_t a, enum xdpb_ir_code code, uint64_t b);

/* Errors: ENOMEM. */
int xdpb_ir_copy(const struct xdpb_ir *ir, struct xdpb_ir *copy);

/*
 * Drops what has no effect or cannot be reached, and fills in `id`, `live`, `last_use` and
 * `outlives_calls`. Variables that are read before they are assigned start as zero.
 */
int xdpb_ir_prune(struct xdpb_ir *ir);

/* Speeds up the loops that add up words of the packet. `ir` is and stays pruned. Errors: ENOMEM. */
int xdpb_ir_shorten_sum_loops(struct xdpb_ir *ir);

/* Likewise, takes the tests out of most turns of hot loops that have many. */
int xdpb_ir_count_loops(struct xdpb_ir *ir);

/*
 * The block that compares the result of the block's operation `at` with NULL, or NULL. The search
 * passes other branches only with a profile, and then goes the way of most packets.
 */
const struct xdpb_ir_block *xdpb_ir_find_null_test(const struct xdpb_ir *ir, const float *shares,
                                                   const struct xdpb_ir_block *block, uint32_t at);

/*
 * The part of a program that finds the keys of its far lookups, without any effect outside its
 * stack. It is as safe as the program, but may guess wrong. `slice` has no blocks if there are no
 * such lookups. `ir` stays as it is.
 */
int xdpb_ir_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice);

/*
 * Likewise, but it also reaches the program's tail calls, and counts them in the struct xdpb_run.
 * Each is an XDPB_IR_TAIL_CALL, which must lead to the target's slice and not to the target.
 * It also keeps what a key may pass through: changes of the metadata's length, and the stores that
 * have a `scratch` or are `is_in_frame`. The engine must keep those from having an effect.
 */
int xdpb_ir_chained_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice);

/* Takes a half-built one. */
void xdpb_ir_release(struct xdpb_ir *ir);

#endif
