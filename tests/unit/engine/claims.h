/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds what the analysis says of each instruction against what the reference interpreter sees. */
#ifndef XDPB_TEST_CLAIMS_H
#define XDPB_TEST_CLAIMS_H

#include "analysis/facts.h"
#include "reference.h"

struct word;

struct claim {
	const struct xdpb_fact *fact;
	bool traps;
	struct claim *next; /* for the same instruction, called from elsewhere */
};

struct claims {
	struct parts parts;
	struct xdpb_analysis *analyses[MAX_PROGRAMS];
	struct xdpb_arena arena;
	struct instruction_claims {
		struct claim *first;
		bool merged;     /* into the instruction before */
		uint32_t ran_in; /* the last packet that has run it, plus 1 */
	} *of;

	/* The first claim to prove false. Nothing is noted after it. */
	const char *falsehood;
	uint32_t packet;
	uint32_t insn;
};

/* False if the analysis refuses one of the programs. Destroy the claims either way. */
bool claims_create(struct claims *claims, const struct program *program,
                   struct xdpb_map *const *maps);
void claims_destroy(struct claims *claims);

/* Whether the instruction has no guard and no trap, wherever it is called from. */
bool claims_prove(const struct claims *claims, uint32_t at);

/* Before the reference runs an instruction, and after it has stopped. */
void claims_check_insn(struct claims *claims, uint32_t packet, uint32_t at,
                       const struct word *registers);
void claims_check_stop(struct claims *claims, const struct reference_stop *stop);

/*
 * Claims hold only as long as the guards pass, and a guard may be stricter than the reference.
 * Give the first packet that an engine aborts, and where.
 */
bool claims_are_false(const struct claims *claims, uint32_t aborted_packet, uint32_t aborted_insn);

#endif
