/* SPDX-License-Identifier: BSD-3-Clause */
/* One instruction's effect on the state. The walk over the graph calls these. */
#ifndef XDPB_ANALYSIS_STEP_H
#define XDPB_ANALYSIS_STEP_H

#include "analysis/routine.h"
#include "analysis/state.h"

struct xdpb_step {
	struct xdpb_analysis *analysis;
	struct xdpb_map *const *object_maps;
	uint32_t object_map_count;
	struct xdpb_state *state;
	uint32_t last_link_id;
	struct xdpb_node *node;
	struct xdpb_fact *fact;
	int err; /* once set, the analysis stops */
};

/* Ends the path: the instruction fails however it is reached. Always false. */
bool xdpb_step_wrong(struct xdpb_step *step, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* A register that the instruction reads. NULL, and the path ended, if it was never written. */
struct xdpb_value *xdpb_step_read(struct xdpb_step *step, unsigned int reg);
void xdpb_step_write(struct xdpb_step *step, unsigned int reg, const struct xdpb_value *value);

/* A copy of a value in the state, linked to it so that what is learnt of one holds for both. */
struct xdpb_value xdpb_step_copy(struct xdpb_step *step, struct xdpb_value *value);

struct xdpb_known xdpb_step_known(const struct xdpb_step *step, const struct xdpb_value *value);

/* The one map that a value refers or points into, as an index of the used maps; or -1. */
int32_t xdpb_step_single_map(const struct xdpb_value *value);

/*
 * Walks the definitions of the maps that a value may belong to. *index starts at 0. Afterwards
 * *index - 1 is the map's bit, plus XDPB_MAX_USED_MAPS for an inner map.
 */
const struct xdpb_map_def *xdpb_step_next_map(const struct xdpb_step *step,
                                              const struct xdpb_value *value, uint32_t *index);

/* These return false if the path ends. */
bool xdpb_step_alu(struct xdpb_step *step);
bool xdpb_step_wide_load(struct xdpb_step *step, const struct bpf_insn *insn);
bool xdpb_step_load(struct xdpb_step *step);
bool xdpb_step_store(struct xdpb_step *step);
bool xdpb_step_atomic(struct xdpb_step *step);
bool xdpb_step_helper(struct xdpb_step *step, const struct xdpb_helper *helper);
bool xdpb_step_shared_call(struct xdpb_step *step, const struct xdpb_routine *routine);

/* Checks a helper's arguments, and applies what it may write through them. */
bool xdpb_step_arguments(struct xdpb_step *step, const struct xdpb_helper *helper);

/* A call that will be refused by name: goes on as if it could do anything, to find the others. */
void xdpb_step_missing_call(struct xdpb_step *step);

/* The state in which a shared function starts. */
void xdpb_step_enter_shared(struct xdpb_state *state, const struct xdpb_instance *instance);

bool xdpb_step_read_branch(struct xdpb_step *step);
/* Narrows `state` to one outcome of the branch. False if that outcome is impossible. */
bool xdpb_assume_branch(struct xdpb_state *state, const struct bpf_insn *insn, bool taken);
/* Whether the kernel, knowing more on each path, might rule out an outcome that is open here. */
bool xdpb_branch_is_blurred(struct xdpb_state *state, const struct bpf_insn *insn);

/* What a passed test or guard teaches of a value in the state, and of those linked to it. */
void xdpb_learn_not_null(struct xdpb_state *state, struct xdpb_value *pointer);
void xdpb_learn_bytes_ahead(struct xdpb_state *state, struct xdpb_value *pointer,
                            int64_t bytes_ahead);
/* The same for a packet pointer that is computed anew after the test. */
void xdpb_recall_bytes_ahead(struct xdpb_state *state, struct xdpb_value *pointer);

struct xdpb_access {
	const char *subject; /* for messages, such as "read" or "argument 2 of bpf_x" */
	int32_t offset;
	uint64_t min_size;
	uint64_t max_size;
	unsigned int kinds; /* where it may go */
	bool aligned;
};

/*
 * Proves the access, or chooses guards for it, or ends the path. `check` comes with its size,
 * `writes` and `or_null` set.
 */
bool xdpb_check_access(struct xdpb_step *step, struct xdpb_value *pointer,
                       const struct xdpb_access *access, struct xdpb_check *check);
bool xdpb_check_context(struct xdpb_step *step, const struct xdpb_value *pointer,
                        const char *subject, struct xdpb_check *check);

/* The stack's side of checked accesses through a pointer that may lead there. */
void xdpb_stack_note_reach(const struct xdpb_value *pointer, const struct xdpb_access *access,
                           struct xdpb_check *check);
struct xdpb_value xdpb_stack_read(struct xdpb_step *step, const struct xdpb_value *pointer,
                                  int32_t offset, unsigned int size);
void xdpb_stack_write(struct xdpb_step *step, const struct xdpb_value *pointer, int32_t offset,
                      unsigned int size, struct xdpb_value *value);
void xdpb_stack_clobber(struct xdpb_step *step, const struct xdpb_value *pointer,
                        const struct xdpb_access *access);

#endif
