/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a program's LLVM module shares with the bitcode that it is linked to. The module defines
 * the settings and the three xdpb_program_ functions; the bitcode, all the rest.
 */
#ifndef XDPB_ENGINE_LLVM_FRAME_H
#define XDPB_ENGINE_LLVM_FRAME_H

#include "engine/ir/ir.h"
#include "engine/llvm/recent.h"
#include "engine/look.h"
#include "engine/tune/sampler.h"
#include "helper/run.h"
#include "map/hash.h"

enum {
	XDPB_MAX_VALUE_OFFSETS = 8
};

/* A site that the slice reaches, or zeros. */
struct xdpb_site_settings {
	struct xdpb_hash_table table; /* of the map, if that is known */
	const struct xdpb_map *map;
	uint32_t key_size;
	uint32_t seldom_finds;
	uint32_t may_swap;     /* an update may give the key that is found another element */
	uint32_t has_cpu_map;  /* so one map will do for a whole burst */
	uint32_t is_far;       /* already, so that the slice need not ask */
	uint32_t offset_count; /* 0 to prefetch the value's start */
	uint16_t offsets[XDPB_MAX_VALUE_OFFSETS]; /* in the value, to prefetch */
};

struct xdpb_settings {
	struct xdpb_site_settings sites[XDPB_MAX_SITES];
	struct xdpb_look_choice *choices; /* by CPU; NULL if there is only one */
	struct xdpb_sampler *sampler;     /* NULL if the program is not tuned */
	uint8_t *recent_tables;           /* by CPU */
	const uint32_t *loop_budget;
	struct xdpb_ir_sum sums[XDPB_MAX_SUMS];
	uint32_t sum_count;
	uint32_t hinted_sites;
	uint32_t digest_sites;
	uint32_t may_restart;
	uint32_t slice_reach;
	uint32_t leading_sites; /* by bit, those whose results may lead the slice to more keys */
	uint32_t has_fetches;   /* the slice has far lookups without a site */
	uint32_t needs;
	uint32_t looks;    /* the first so many xdpb_look values are tried; 1 without a slice */
	uint32_t prefetch; /* 1 if frames may be prefetched, else 0 */
};

struct xdpb_ahead;

/* The packet's last key at a digest site, in the program's own variables. A digest of 0 is none. */
struct xdpb_digested {
	uint64_t digest;
	struct xdpb_probe probe;
	const struct xdpb_map *map;
	uint64_t words[XDPB_KEY_HELD_WORDS];
};

extern const struct xdpb_settings xdpb_settings;

struct xdpb_ends {
	uintptr_t data;
	uintptr_t data_end;
};

/* The slice moves only these. The program's first two words are the same. */
struct xdpb_slice_ends {
	struct xdpb_ends ends;
	uint64_t made_meta; /* its length; 0 while the packet's own counts */
};

/* From tuned code: the packet has had no effect, and xdpb_program_restart() must run it. */
#define XDPB_RESULT_RESTART (XDPB_RESULT_FAULT + 1)

/* `mbuf` is where to find the packet, which spares a register. */
uint64_t xdpb_program_run(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                          uint32_t cpu, uintptr_t data, uintptr_t data_end);
uint64_t xdpb_program_restart(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                              uint32_t cpu, uintptr_t data, uintptr_t data_end);
uint64_t xdpb_program_slice(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                            uint32_t cpu, uintptr_t data, uintptr_t data_end,
                            struct xdpb_ahead *ahead);

#ifdef XDPB_BITCODE
static inline struct xdpb_recent_table *
xdpb_frame_recent(uint32_t cpu)
{
	return (struct xdpb_recent_table *)(xdpb_settings.recent_tables +
	                                    cpu * xdpb_recent_table_size(
							  xdpb_settings.hinted_sites));
}

static inline uint32_t *
xdpb_frame_hint(uint32_t cpu, uint32_t site, size_t place)
{
	return &xdpb_frame_recent(cpu)->numbers[place * xdpb_settings.hinted_sites + site];
}

/* Where a struct xdpb_digests has the packet's map. */
static inline size_t
xdpb_frame_map_index(uint32_t site, size_t packet)
{
	return xdpb_settings.sites[site].has_cpu_map ? 0 : packet;
}

static inline const struct xdpb_hash_table *
xdpb_frame_table(const struct xdpb_map *map, const struct xdpb_hash_table *copy)
{
	const struct xdpb_hash_table *table = copy != NULL ? copy : xdpb_hash_table_of(map);

	/* The engine inlines hashes only on a CPU with AES. */
	__builtin_assume(table->seed.aes);
	return table;
}
#endif

/* The functions of the struct xdpb_exec. */
void xdpb_frame_burst(const struct xdpb_exec *exec, struct xdpb_run *run,
                      struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count);
uint64_t xdpb_frame_one(const struct xdpb_exec *exec, struct xdpb_run *run);

/*
 * For generated code. `table` is a constant copy of a hash's, or NULL to use the map's own.
 *
 * An update's `last` may be NULL. Its `site` is that of the lookup which probably had its key, and
 * `found` is what that has given. Without one they are XDPB_MAX_SITES and NULL.
 */
uint64_t xdpb_frame_fault(struct xdpb_run *run, uint64_t index, struct xdpb_site *site);
uint64_t xdpb_frame_tail_call(struct xdpb_run *run, const struct xdpb_exec *target);
void xdpb_frame_show_packet(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                            const struct xdpb_ends *ends);
void xdpb_frame_show_index(struct xdpb_run *run, uint64_t index);
void xdpb_frame_read_ends(const struct xdpb_run *run, struct xdpb_ends *ends);
uint64_t xdpb_frame_move_head(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                              struct xdpb_ends *ends, uint64_t delta_arg);
uint64_t xdpb_frame_adjust_head(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                                struct xdpb_ends *ends, uint64_t delta_arg, xdpb_helper_fn helper);
uint64_t xdpb_frame_make_meta(struct xdpb_run *run, struct rte_mbuf *const *mbuf, uint64_t index,
                              const struct xdpb_ends *ends, uint64_t length);
void xdpb_frame_add_sums(struct xdpb_run *run);
void *xdpb_frame_lookup(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                        const void *key, uint32_t key_size, uint32_t cpu);
void *xdpb_frame_lookup_hinted(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                               const void *key, uint32_t key_size, uint32_t cpu,
                               const struct xdpb_run *run, uint64_t index, uint32_t site);
void xdpb_frame_take_digest(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                            const void *key, uint32_t key_size, const struct xdpb_run *run,
                            uint64_t index, uint32_t site, struct xdpb_digested *last);
void *xdpb_frame_lookup_digested(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                                 const void *key, uint32_t key_size, uint32_t cpu,
                                 const struct xdpb_run *run, uint64_t index, uint32_t site,
                                 struct xdpb_digested *last);
void *xdpb_frame_lookup_inserted(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                                 const void *key, uint32_t key_size, uint32_t cpu);
uint64_t xdpb_frame_update(struct xdpb_run *run, struct xdpb_map *map,
                           const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                           const void *value, uint32_t value_size, uint32_t per_cpu, uint64_t flags,
                           uint32_t cpu, const struct xdpb_digested *last, uint64_t index,
                           uint32_t site, const void *found);

/*
 * For the slice. A `key_size` of 0 stands for a map that is no hash. xdpb_frame_peek() is a lookup
 * that counts as no use, and may miss wrongly. xdpb_frame_sample() stands for a far one. The two
 * that fetch say whether to stop. A `lookup` is the number of its site, or any larger one.
 */
void *xdpb_frame_peek(const struct xdpb_ahead *ahead, struct xdpb_map *map,
                      const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                      uint32_t cpu, uint32_t site);
void *xdpb_frame_sample(const struct xdpb_ahead *ahead, uint32_t site);
uint32_t xdpb_frame_is_far(struct xdpb_ahead *ahead, uint32_t lookup, const struct xdpb_map *map,
                           uint32_t seldom_finds);
uint32_t xdpb_frame_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map,
                          const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                          uint32_t cpu, uint32_t lookup);
uint64_t xdpb_frame_slice_meta_length(const struct xdpb_run *run, uint64_t index,
                                      const struct xdpb_slice_ends *own);
uint64_t xdpb_frame_move_slice(const struct xdpb_run *run, struct rte_mbuf *const *mbuf,
                               uint64_t index, struct xdpb_slice_ends *own, uint64_t delta_arg);
uint64_t xdpb_frame_make_slice_meta(const struct xdpb_run *run, struct rte_mbuf *const *mbuf,
                                    uint64_t index, struct xdpb_slice_ends *own, uint64_t length);
uint32_t xdpb_frame_is_outside(struct rte_mbuf *const *mbuf, uintptr_t address, uint64_t bytes);
uint32_t xdpb_frame_fetch_element(const struct xdpb_ahead *ahead, const void *element);

#endif
