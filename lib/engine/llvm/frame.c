/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The burst loop and look-ahead of the llvm engine. This is compiled to bitcode, not into the
 * library: each program gets its own copy, with the settings as constants.
 */
#include "engine/llvm/frame.h"

#include <rte_mbuf.h>

#include "engine/backend.h"
#include "map/hash_clock.h"

enum {
	MAX_FETCHES = 4 * XDPB_MAX_BURST,
	FAR_SITES = 8,
	PART = 8, /* packets that run between two turns of the second stage */
	/* In a larger hash, too many keys would share their place among the recent ones. */
	MAX_BUCKETS_FOR_RECENT = 2800,
};

struct xdpb_ahead {
	uint32_t look;
	uint32_t *elements; /* of the slice's packet */
	uint32_t fetch_count;
	struct fetch {
		const struct xdpb_map *map;
		uint64_t value;
		uint32_t *hint; /* NULL unless the map is a hash, and its lookup takes one */
	} fetches[MAX_FETCHES];
	uint32_t fetches_end[XDPB_MAX_BURST]; /* by packet */
	/* xdpb_map_prefetch_pays(), asked once a burst. */
	const struct xdpb_map *asked[FAR_SITES];
	bool pays[FAR_SITES];
};

uint64_t
xdpb_frame_fault(struct xdpb_run *run, uint32_t index, struct xdpb_site *site)
{
	run->index = index;
	return xdpb_run_fault(run, site);
}

uint64_t
xdpb_frame_tail_call(struct xdpb_run *run, const struct xdpb_exec *target)
{
	return __atomic_load_n(&target->run_one, __ATOMIC_ACQUIRE)(target, run);
}

static const struct xdpb_hash_table *
table_of(const struct xdpb_map *map, const struct xdpb_hash_table *copy)
{
	const struct xdpb_hash_table *table = copy != NULL ? copy : xdpb_hash_table_of(map);

	/* The engine inlines hashes only on a CPU with AES. */
	__builtin_assume(table->seed.aes);
	return table;
}

void *
xdpb_frame_lookup(const struct xdpb_map *map, const struct xdpb_hash_table *table, const void *key,
                  uint32_t key_size, uint32_t cpu)
{
	return xdpb_hash_lookup(map, table_of(map, table), key, key_size, cpu);
}

/* It needs no secret, since keys that collide only take the usual way. */
static uint16_t *
recent_place(const void *bytes, uint32_t key_size, uint32_t cpu, uint32_t site)
{
	static const uint64_t factors[XDPB_KEY_HELD_WORDS] = {
		0x9e3779b97f4a7c15, 0xc13fa9a902a6328f, 0x91e10da5c79e7b1d,
		0xd1b54a32d192ed03, 0xabc98388fb8fac03, 0x8cb92ba72f3d8dd7};
	struct xdpb_key key;
	uint64_t sum = 0;

	xdpb_key_init(&key, bytes, key_size);
#pragma unroll
	for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
		sum += key.words[i] * factors[i];
	return &xdpb_settings.recent[(size_t)cpu * xdpb_settings.hinted_sites + site]
	                            [sum >> (64 - XDPB_RECENT_BITS)];
}

/*
 * For a lookup that mostly finds its key. Going straight to the element spares the digest and the
 * bucket, which the rest of the packet would wait for.
 */
void *
xdpb_frame_lookup_hinted(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                         const void *key, uint32_t key_size, uint32_t cpu,
                         const struct xdpb_run *run, uint32_t index, uint32_t site)
{
	uint16_t *recent = recent_place(key, key_size, cpu, site);

	table = table_of(map, table);

	const bool is_small = xdpb_hash_extent(table).limit * table->columns <=
	                      MAX_BUCKETS_FOR_RECENT << XDPB_HASH_COLUMN_BITS;
	uint8_t *value = xdpb_hash_lookup_by_hint(
		table, key, key_size, cpu, likely(is_small) ? *recent : run->elements[index][site]);
	if (likely(value != NULL))
		return value;
	value = xdpb_hash_lookup(map, table, key, key_size, cpu);
	if (is_small && value != NULL)
		*recent = (uint64_t)(value - xdpb_hash_value(table, 0, cpu)) / table->values.stride;
	return value;
}

/* After a lookup of the same key, LLVM uses that one's digest. */
uint64_t
xdpb_frame_update(struct xdpb_run *run, struct xdpb_map *map, const struct xdpb_hash_table *table,
                  const void *key, uint32_t key_size, const void *value, uint32_t value_size,
                  uint64_t flags, uint32_t cpu)
{
	struct xdpb_hash *hash = xdpb_hash_of(map);
	uint64_t copy[XDPB_KEY_HELD_WORDS];
	struct xdpb_key words;

	/* As the helper does. */
	if (unlikely(run->lock != NULL)) {
		run->misuse = 1;
		return 0;
	}
	/* The key is read once, since it may lie where another thread writes. */
	xdpb_key_init(&words, key, key_size);

	const uint64_t digest = xdpb_digest(&table_of(map, table)->seed, &words);
	if (xdpb_hash_may_displace(hash, flags, cpu) &&
	    likely(xdpb_hash_displace(
		    hash, table,
		    (struct xdpb_hash_entry){words.words, value, key_size, value_size, digest},
		    cpu)))
		return 0;
	xdpb_key_store(&words, copy);
	return (uint64_t)(int64_t)xdpb_hash_update_by_digest(map, copy, value, flags, cpu, digest);
}

void *
xdpb_frame_peek(struct xdpb_map *map, const struct xdpb_hash_table *table, const void *key,
                uint32_t key_size, uint32_t cpu)
{
	struct xdpb_key words;

	if (key_size == 0)
		return map->lookup(map, key, cpu);
	table = table_of(map, table);
	xdpb_key_init(&words, key, key_size);

	/* It trusts a matching tag without comparing keys, since any element is safe to read. */
	struct xdpb_probe probe = xdpb_hash_probe(table, &words);
	uint32_t matches = xdpb_bucket_match(probe.bucket, probe.tag);
	if (matches == 0)
		return NULL;
	return xdpb_hash_value(
		table,
		__atomic_load_n(&probe.bucket->slots[__builtin_ctz(matches)], __ATOMIC_RELAXED),
		cpu);
}

uint32_t
xdpb_frame_is_far(struct xdpb_ahead *ahead, uint32_t site, const struct xdpb_map *map)
{
	site %= FAR_SITES;
	if (unlikely(ahead->asked[site] != map)) {
		ahead->asked[site] = map;
		ahead->pays[site] = xdpb_map_prefetch_pays(map);
	}
	return ahead->pays[site];
}

uint32_t
xdpb_frame_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map,
                 const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                 uint32_t cpu, uint32_t site)
{
	uint64_t value = key_size != 0 ? xdpb_hash_prefetch(table_of(map, table), key, key_size)
	                               : map->prefetch(map, key, cpu);

	if (unlikely(ahead->fetch_count == MAX_FETCHES))
		return true;
	ahead->fetches[ahead->fetch_count++] = (struct fetch){
		map, value, site < XDPB_MAX_HINTED_SITES ? &ahead->elements[site] : NULL};
	return ahead->look == XDPB_LOOK_TO_FIRST;
}

uint32_t
xdpb_frame_fetch_element(const struct xdpb_ahead *ahead, const void *element)
{
	__builtin_prefetch(element);
	return ahead->look == XDPB_LOOK_TO_FIRST;
}

static void
prefetch_packet(struct rte_mbuf *const *mbufs, uint32_t index, uint32_t count)
{
	if (xdpb_settings.prefetch && index < count)
		__builtin_prefetch(rte_pktmbuf_mtod(mbufs[index], void *));
}

static const uint32_t slice_loop_budget = XDPB_LOOK_LOOP_BUDGET;

static void
set_up(struct xdpb_run *run, struct rte_mbuf *mbuf, uint32_t index, const uint32_t *loop_budget)
{
	if (xdpb_settings.needs & XDPB_IR_NEEDS_BUDGET)
		run->loop_turns_left = __atomic_load_n(loop_budget, __ATOMIC_RELAXED);
	if (xdpb_settings.needs & XDPB_IR_NEEDS_MBUF) {
		run->mbuf = mbuf;
		run->index = index;
	}
	if (xdpb_settings.needs & XDPB_IR_NEEDS_DATA) {
		uint8_t *data = rte_pktmbuf_mtod(mbuf, uint8_t *);

		run->data_end = data + mbuf->data_len;
		run->data = data;
	}
	if (xdpb_settings.needs & XDPB_IR_NEEDS_TAIL_CALLS)
		run->tail_calls = 0;
}

/* The second stage, for the fetches from `first` up to the packet's last. Returns their end. */
static uint32_t
follow_fetches(const struct xdpb_ahead *ahead, uint32_t first, uint32_t packet, uint32_t cpu)
{
	for (const uint32_t end = ahead->fetches_end[packet]; first < end; first++) {
		const struct fetch *fetch = &ahead->fetches[first];

		if (xdpb_settings.hinted_sites != 0 && fetch->hint != NULL)
			*fetch->hint = xdpb_hash_prefetch_element(xdpb_hash_table_of(fetch->map),
			                                          fetch->value, cpu);
		else
			fetch->map->prefetch_value(fetch->map, fetch->value, cpu);
	}
	return first;
}

/* The first stage, for the whole burst. */
static void
look_ahead(struct xdpb_ahead *ahead, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
           uint32_t count)
{
	uint32_t cpu = run->cpu;

	memset((void *)ahead->asked, 0, sizeof(ahead->asked));
	ahead->fetch_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		prefetch_packet(mbufs, i + XDPB_PREFETCH_DISTANCE, count);
		set_up(run, mbufs[i], i, &slice_loop_budget);
		ahead->elements = run->elements[i];
		xdpb_program_slice(run, ahead, cpu);
		ahead->fetches_end[i] = ahead->fetch_count;
	}
	if (run->routes.count != 0)
		xdpb_net_fetch(&run->routes);
}

/*
 * Runs the packets from `first` to before `end`, and prefetches frames before `prefetch_end`.
 * Look-ahead stays out of this loop, for speed.
 */
static __rte_noinline void
run_part(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t first,
         uint32_t end, uint32_t prefetch_end)
{
	uint32_t cpu = run->cpu;

#pragma nounroll
	for (uint32_t i = first; i < end; i++) {
		prefetch_packet(mbufs, i + XDPB_PREFETCH_DISTANCE, prefetch_end);
		set_up(run, mbufs[i], i, xdpb_settings.loop_budget);

		uint64_t result = xdpb_program_run(run, i, cpu);
		if (unlikely(result > XDP_REDIRECT))
			result = result == XDPB_RESULT_FAULT ? XDPB_VERDICT_FAULT
			                                     : XDPB_VERDICT_INVALID;
		verdicts[i] = (uint8_t)result;
	}
}

static __rte_noinline void
run_looking_ahead(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts,
                  uint32_t count, enum xdpb_look look)
{
	struct xdpb_ahead ahead;
	uint32_t followed = 0;

	ahead.look = look;
	look_ahead(&ahead, run, mbufs, count);
	for (uint32_t first = 0; first < count; first += PART) {
		followed = follow_fetches(&ahead, followed,
		                          RTE_MIN(count, first + PART + XDPB_PREFETCH_DISTANCE) - 1,
		                          run->cpu);
		run_part(run, mbufs, verdicts, first, RTE_MIN(count, first + PART), 0);
	}
	if (xdpb_settings.hinted_sites != 0)
		memset(run->elements, 0, count * sizeof(run->elements[0]));
}

static void
run_packets(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count,
            enum xdpb_look look)
{
#pragma nounroll
	for (uint32_t i = 1; i < RTE_MIN(count, (uint32_t)XDPB_PREFETCH_DISTANCE); i++)
		prefetch_packet(mbufs, i, count);
	if (xdpb_settings.looks == 1 || look == XDPB_LOOK_NOWHERE)
		run_part(run, mbufs, verdicts, 0, count, count);
	else
		run_looking_ahead(run, mbufs, verdicts, count, look);
}

void
xdpb_frame_burst(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run,
                 struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	struct xdpb_sampler *sampler = xdpb_settings.sampler;

	if (sampler != NULL && unlikely(__atomic_load_n(&sampler->wanted, __ATOMIC_RELAXED) > 0)) {
		uint32_t sampled = xdpb_sample(sampler, run, mbufs, verdicts, count);

		if (sampled != 0) {
			run_part(run, mbufs, verdicts, sampled, count, count);
			return;
		}
	}
	if (xdpb_settings.choices == NULL || count < XDPB_LOOK_MIN_BURST) {
		run_packets(run, mbufs, verdicts, count, XDPB_LOOK_NOWHERE);
		return;
	}

	struct xdpb_look_choice *choice = &xdpb_settings.choices[run->cpu];
	/* The last choice is not even to prefetch frames, which pays where they are in the cache.
	 */
	const uint32_t look = xdpb_look_begin(choice, xdpb_settings.looks + xdpb_settings.prefetch);
	if (look < xdpb_settings.looks)
		run_packets(run, mbufs, verdicts, count, look);
	else
		run_part(run, mbufs, verdicts, 0, count, 0);
	xdpb_look_end(choice, count);
}

uint64_t
xdpb_frame_one(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run)
{
	return xdpb_program_run(run, run->index, run->cpu);
}
