/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state of one thread that runs programs, and the contract of generated code.
 *
 * The data path fills the burst's members, generated code the packet's, and helpers use both.
 */
#ifndef XDPB_HELPER_RUN_H
#define XDPB_HELPER_RUN_H

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <xdpburst/base.h>

#include "helper/fast_clock.h"
#include "helper/services.h"
#include "map/key.h"
#include "network/ahead.h"

struct rte_mbuf;
struct xdpb_bucket;
struct xdpb_exec;
struct xdpb_hints;
struct xdpb_holdings;
struct xdpb_ir;
struct xdpb_shadows;

enum {
	XDPB_HEAD_ROOM = 216, /* for head growth and metadata, as in the kernel */
	XDPB_META_ALIGNMENT = 4,
	XDPB_MAX_TAIL_CALLS = 33,
	XDPB_MAX_HINTED_SITES = 8,
	XDPB_MAX_DIGEST_SITES = 4,
	XDPB_MAX_SITES = XDPB_MAX_HINTED_SITES + XDPB_MAX_DIGEST_SITES,
	XDPB_HINT_DISTANCE = 2, /* in packets, at which a hinted element is prefetched */
	XDPB_MAX_SUMS = 16,
	XDPB_ENGINE_AREA_SIZE = 48 * 1024,
};

/* Verdicts are XDP_ABORTED to XDP_REDIRECT, or one of these. */
enum {
	XDPB_VERDICT_INVALID = 5, /* the program returned something else */
	XDPB_VERDICT_FAULT = 6,   /* a guard failed, or the loop budget ran out */
};

/* What run_one() returns after a fault. Any other result is the program's r0, cut to 32 bits. */
#define XDPB_RESULT_FAULT (UINT64_C(1) << 32)

/* A place where a packet can be aborted. */
struct xdpb_site {
	uint64_t failures; /* relaxed atomic: faults are rare, so workers share it */
	const char *check; /* what is checked, such as "packet read" */
	const char *function;
	const char *file; /* NULL without line information */
	const char *source;
	uint32_t line;
	uint32_t insn;
	bool is_unsafe; /* as in struct xdpb_check */
};

/* What helpers know of the program that calls them. */
struct xdpb_scope {
	struct xdpb_map *const *maps; /* those it uses */
	uint32_t map_count;
	struct xdpb_map *log;                  /* the ring buffer that takes bpf_printk() text */
	const struct xdpb_callback *functions; /* by number, for timers */
	uint32_t function_count;
};

/* A program as maps hold it. `exec` is swapped with release order and freed after a grace period.
 */
struct xdpb_target {
	const struct xdpb_exec *exec;
	const struct xdpb_ir
		*ir; /* likewise; NULL unless callers may be compiled together with it */
	uint32_t id;
};

/* What a program has done to a packet's head. It follows the packet to a second program. */
struct xdpb_head {
	int32_t growth; /* bytes that data has moved down since the packet arrived */
	uint32_t meta_length;
};

enum xdpb_redirect_kind {
	XDPB_REDIRECT_NONE,
	XDPB_REDIRECT_DEVICE,    /* `index` is an ifindex, with an optional `program` */
	XDPB_REDIRECT_BROADCAST, /* to the entries of `map` */
	XDPB_REDIRECT_CPU,       /* `index` is the key in `map` */
	XDPB_REDIRECT_SOCKET,    /* `index` is the key in `map` */
};

/* The last redirect helper's choice for a packet, resolved at the call. */
struct xdpb_redirect {
	uint16_t kind;
	uint16_t flags; /* BPF_F_EXCLUDE_INGRESS */
	uint32_t index;
	struct xdpb_map *map;
	const struct xdpb_target *program;
	void *attachment; /* what the data path has hung on a cpumap or socket entry */
};

/* What a program needs around it. A program with tail calls has them all. */
enum xdpb_feature {
	XDPB_FEATURE_READS_PACKET = 1 << 0,
	XDPB_FEATURE_WRITES_PACKET = 1 << 1, /* bytes or length */
	XDPB_FEATURE_HEADS = 1 << 2,         /* uses run->heads: set them before a burst */
	XDPB_FEATURE_REDIRECTS = 1 << 3,     /* fills run->redirects: clear `kind` before a burst */
};

/* What the program runs in place of a packet, unless `map` is NULL: a timer's callback. */
struct xdpb_call_back {
	struct xdpb_map *map;
	const void *key;
	void *value;
	uint32_t function;
	uint32_t index; /* an array's key */
};

/* What look-ahead leaves for a lookup of tuned code, by packet. A digest of 0 is none. */
struct xdpb_digests {
	uint64_t digests[XDPB_MAX_BURST];
	struct xdpb_bucket *buckets[XDPB_MAX_BURST];
	uint64_t extents[XDPB_MAX_BURST]; /* of the index, as the bucket was chosen */
	uint64_t key_words[XDPB_KEY_HELD_WORDS][XDPB_MAX_BURST];
	const struct xdpb_map *maps[XDPB_MAX_BURST]; /* only if the lookup's map is no constant */
};

struct xdpb_run {
	/* The current packet, set by the burst loop if the program needs it. */
	uint8_t *data;
	uint8_t *data_end; /* of the first segment */
	struct rte_mbuf *mbuf;
	uint32_t index; /* in the burst */
	uint32_t tail_calls;
	uint64_t loop_turns_left;

	/* The burst, set by the data path. */
	uint32_t cpu;
	uint32_t ingress_ifindex;
	uint32_t rx_queue_index;
	uint32_t egress_ifindex;
	const uint64_t *packet_times; /* nanoseconds, by index; NULL for the real clock */

	const struct xdpb_services *services; /* set once by the data path; never NULL */

	/* Between generated code and helpers. */
	uint64_t fifth_arg;
	uint32_t misuse;                /* set by a XDPB_HELPER_MAY_FAULT helper to abort */
	const struct xdpb_scope *scope; /* these three are set before a XDPB_HELPER_SCOPED call */
	const uint8_t *stack;
	uint64_t stack_size;

	uint64_t random_state;
	uint32_t bursts_until_sample;
	struct xdpb_hints *hints;     /* what run_slice() adds to */
	struct xdpb_shadows *shadows; /* and what it writes in place of maps and the frame */

	/* The helpers' own. */
	uint32_t holding; /* not 0 if `holdings` may have something to release */
	const void *lock; /* the spin lock that the packet holds */
	struct xdpb_holdings *holdings;
	uint64_t timestamp_flag; /* 0 if mbufs carry no receive time */
	int timestamp_offset;
	struct xdpb_fast_clock clock;
	/* What the clocks will probably give next, for look-ahead. */
	struct {
		uint64_t monotonic, boot, coarse, atomic, jiffies;
	} next_times;

	/* Timers, set by the data path. */
	struct xdpb_timer_queue *timers; /* takes those that the program starts */
	struct xdpb_call_back call_back;

	struct xdpb_head heads[XDPB_MAX_BURST];
	struct xdpb_redirect redirects[XDPB_MAX_BURST];
	const struct xdpb_site *faults[XDPB_MAX_BURST]; /* valid where the verdict is a fault */
	/* For lookups, by hinted site: the elements to try first. Any number is safe. */
	uint32_t elements[XDPB_MAX_HINTED_SITES][XDPB_MAX_BURST + XDPB_HINT_DISTANCE];
	uint8_t hint_ways[XDPB_MAX_HINTED_SITES]; /* each an enum xdpb_recent_way */
	uint16_t flow_places[XDPB_MAX_BURST];
	uint64_t sums[XDPB_MAX_SUMS]; /* what tuned code has yet to add; zeros between bursts */
	struct xdpb_net_ahead routes; /* what a slice expects; empty between bursts */

	/* The engine's stack and spilled registers. rte's offsets from the start end at 32 KB. */
	alignas(64) uint8_t engine_area[XDPB_ENGINE_AREA_SIZE];

	struct xdpb_digests digests[XDPB_MAX_DIGEST_SITES];
};

/*
 * A compiled program, which never changes once a target has it. Callers are inside an RCU read
 * section, as other code may take its place there.
 */
struct xdpb_exec {
	/* Runs 1 to XDPB_MAX_BURST packets in order. Helpers keep the mbufs' fields up to date. */
	void (*run_burst)(const struct xdpb_exec *exec, struct xdpb_run *run,
	                  struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count);
	/* Continues with the current packet, as the target of a tail call. */
	uint64_t (*run_one)(const struct xdpb_exec *exec, struct xdpb_run *run);
	/* Likewise for the rte engine's look-ahead, without effects. It may be NULL. */
	uint64_t (*run_slice)(const struct xdpb_exec *exec, struct xdpb_run *run);
	uint32_t features;
};

/* Errors: ENOMEM. */
struct xdpb_run *xdpb_run_create(uint32_t cpu, uint64_t random_seed);

/* Takes NULL. */
void xdpb_run_destroy(struct xdpb_run *run);

/*
 * Lets the timestamp hint read the mbuf field that drivers register when a port is set up with
 * RTE_ETH_RX_OFFLOAD_TIMESTAMP. Call it after that, with the EAL running.
 */
void xdpb_run_find_timestamps(struct xdpb_run *run);

/*
 * Lets go of whatever the packet still holds: a lock, ring buffer records, dynptrs, iterators.
 * A program that uses a XDPB_HELPER_ACQUIRES helper calls it whenever it ends.
 *
 * @return Whether a lock or a record was left, which is a fault.
 */
uint64_t xdpb_run_release(struct xdpb_run *run);

/* What xdpb_run_release() would return. */
uint64_t xdpb_run_leaks(const struct xdpb_run *run);

/* Calls run_one() for a subprogram's tail call. The caller's dynptrs and iterators outlast it. */
uint64_t xdpb_run_nested(struct xdpb_run *run, const struct xdpb_exec *target);

/* Counts and records a fault of the current packet, and releases. Returns XDPB_RESULT_FAULT. */
uint64_t xdpb_run_fault(struct xdpb_run *run, struct xdpb_site *site);

/*
 * Whether the bytes lie in the current packet, the stack, a map of the scope or a record that is
 * still reserved. Needs what a XDPB_HELPER_SCOPED call does.
 */
uint64_t xdpb_run_owns(struct xdpb_run *run, const void *address, uint64_t size);

#endif
