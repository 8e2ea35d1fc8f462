/* SPDX-License-Identifier: BSD-3-Clause */
/* A slow interpreter that knows what object each pointer belongs to, and checks every access. */
#ifndef XDPB_TEST_REFERENCE_H
#define XDPB_TEST_REFERENCE_H

#include "program.h"
#include "world.h"

enum ending {
	ENDS_WELL,
	ENDS_IN_VIOLATION, /* an engine must have aborted the packet by then */
	/* What follows depends on addresses, unwritten bytes or stale pointers, or takes too long.
	 */
	ENDS_UNDEFINED,
};

/* What the tests must be seen to reach. */
enum event {
	EVENT_TAIL_CALL,
	EVENT_TAIL_CALL_FROM_FUNCTION,
	EVENT_TAIL_CALL_LIMIT,
	EVENT_INNER_MAP,
	EVENT_METADATA_ACCESS,
	EVENT_METADATA_RESIZED,
	EVENT_RECORD_SUBMITTED,
	EVENT_RING_FULL,
	EVENT_DYNPTR_COPY,
	EVENT_SLICE,
	EVENT_COUNT,
};

struct reference_stop {
	enum ending ending;
	uint32_t packet; /* the first that did not end well, or PACKET_COUNT */
	uint32_t insn;
	const char *reason;
	bool is_misuse;  /* the violation is for a helper to find, not for a guard */
	uint32_t events; /* by bit */
};

struct claims;

/* Runs well-formed instructions, and leaves `world` as it was before the packet that stopped. */
struct reference_stop reference_run(const struct program *program, struct world *world,
                                    uint64_t max_steps, struct claims *claims);

#endif
