/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rte engine's look-ahead. The worker's trials run every second burst with another choice than
 * the one before, so the first bursts look ahead whatever the clock says.
 */
#include <stdio.h>
#include <string.h>

#include <rte_mbuf.h>

#include "dice.h"
#include "engine/look.h"
#include "harness.h"
#include "map/hash.h"
#include "runtime/context.h"

enum {
	BURST = 32,
	WORDS = 16,
	LAST_SLOT = 3,
	ZONE = 1000,
	FLOWS = 1 << 15, /* as many as the table holds */
	PEERS = 100,     /* more than theirs does */
	TRIAL_BURSTS = XDPB_LOOK_SHORT_PERIODS * XDPB_LOOK_TRIAL_BURSTS,
};

struct side {
	struct xdpb_object *object;
	struct xdpb_program *program;
	struct xdpb_run *run;
	uint32_t words[BURST][WORDS];
	uint8_t verdicts[BURST];
};

/* What look-ahead has asked of the table of flows. */
static struct {
	xdpb_hash_digest_fn digest;
	xdpb_map_prefetch_value_fn prefetch_value;
	uint32_t keys[BURST];
	uint64_t hints[BURST];
	uint32_t key_count;
	uint32_t followed;
	uint32_t unhinted;
} spy;

static uint64_t
note_key(const struct xdpb_map *map, const void *key)
{
	uint32_t index = spy.key_count++ % BURST;

	memcpy(&spy.keys[index], key, sizeof(spy.keys[index]));
	spy.hints[index] = spy.digest(map, key);
	return spy.hints[index];
}

static uint32_t
note_hint(const struct xdpb_map *map, uint64_t hint, uint32_t cpu)
{
	CU_ASSERT_EQUAL(hint, spy.hints[spy.followed++ % BURST]);
	return spy.prefetch_value(map, hint, cpu);
}

static void
put(struct side *side, const char *map, uint32_t key, uint32_t value)
{
	REQUIRE(xdpb_map_update(xdpb_object_find_map(side->object, map), &key, sizeof(key), &value,
	                        sizeof(value), BPF_ANY) == 0);
}

/* The table of flows is full. It and the Bloom filter count as larger than the caches. */
static void
open_side(struct side *side, const char *entry, const char *target, uint32_t disabled)
{
	side->object = xdpb_object_open(
		AHEAD_OBJECT, &(struct xdpb_object_opts){.size = sizeof(struct xdpb_object_opts),
	                                                 .engine = "rte",
	                                                 .cpus = 1});
	side->run = xdpb_run_create(0, 1);
	REQUIRE(side->object != NULL && side->run != NULL);
	xdpb_object_disable(side->object, disabled);
	side->program = xdpb_object_find_program(side->object, entry);
	put(side, "chain", LAST_SLOT,
	    xdpb_program_id(xdpb_object_find_program(side->object, target)));
	put(side, "zones", 0, ZONE);
	xdpb_object_find_map(side->object, "contacts")->cache_size = 0;
	for (uint32_t flow = 0; flow < FLOWS; flow++)
		put(side, "flows", flow, 0);
	REQUIRE(xdpb_program_load(side->program) == 0);

	struct xdpb_map *flows = xdpb_object_find_map(side->object, "flows");
	flows->cache_size = 0;
	spy = (__typeof__(spy)){.digest = xdpb_hash_of(flows)->digest,
	                        .prefetch_value = flows->prefetch_value};
	xdpb_hash_of(flows)->digest = note_key;
	flows->prefetch_value = note_hint;
}

static void
close_side(struct side *side)
{
	xdpb_object_close(side->object);
	xdpb_run_destroy(side->run);
}

static void
run_burst(struct side *side, uint64_t seed)
{
	static struct rte_mbuf mbufs[BURST];
	const struct xdpb_exec *exec = side->program->target.exec;
	struct rte_mbuf *burst[BURST];
	struct dice dice = {seed};

	memset(side->words, 0, sizeof(side->words));
	for (uint32_t i = 0; i < BURST; i++) {
		side->words[i][0] = roll(&dice, 2 * FLOWS);
		side->words[i][1] = roll(&dice, PEERS);
		mbufs[i] = (struct rte_mbuf){.buf_addr = side->words[i],
		                             .data_len = sizeof(side->words[i]),
		                             .pkt_len = sizeof(side->words[i])};
		burst[i] = &mbufs[i];
	}
	memset(side->run->heads, 0, sizeof(side->run->heads));
	exec->run_burst(exec, side->run, burst, side->verdicts, BURST);
}

static char *
dump_maps(const struct side *side)
{
	static const char *const names[] = {"peers", "flows", "scratch", ".bss", NULL};
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	REQUIRE(out != NULL);
	REQUIRE(xdpb_object_dump_maps(
			side->object, out,
			&(struct xdpb_dump_opts){sizeof(struct xdpb_dump_opts), names}) == 0);
	REQUIRE(fclose(out) == 0);
	return text;
}

/* Both LRUs evict all the time, so one use too many would soon change what they hold. */
static void
compare_with_none(const char *entry, const char *target, uint32_t disabled)
{
	static struct side looking;
	static struct side plain;

	open_side(&plain, entry, target, XDPB_DISABLE_LOOKAHEAD);
	open_side(&looking, entry, target, disabled);
	for (uint32_t i = 0; i < TRIAL_BURSTS; i++) {
		uint32_t fetched = spy.key_count;

		run_burst(&plain, i);
		REQUIRE(spy.key_count == fetched);
		/* Another program may have left any hints. */
		for (size_t at = 0; at < XDPB_MAX_HINTED_SITES * BURST; at++)
			looking.run->elements[at / BURST][at % BURST] =
				i % 4 == 0 ? i * at * at : 0;
		run_burst(&looking, i);
		REQUIRE(memcmp(looking.verdicts, plain.verdicts, sizeof(plain.verdicts)) == 0);
		REQUIRE(memcmp(looking.words, plain.words, sizeof(plain.words)) == 0);
	}

	char *expected = dump_maps(&plain);
	char *found = dump_maps(&looking);
	CU_ASSERT(strcmp(found, expected) == 0);
	CU_ASSERT_EQUAL(spy.key_count != 0,
	                strcmp(target, "plain") != 0 && strcmp(target, "root") != 0);
	free(expected);
	free(found);
	close_side(&plain);
	close_side(&looking);
}

static void
it_changes_no_result_counter_or_eviction(void)
{
	compare_with_none("track", "track", 0);
	compare_with_none("root", "track", 0);
	compare_with_none("nested_root", "track", XDPB_DISABLE_LINKING);
	compare_with_none("parse", "add_parsed", 0);
	compare_with_none("rewritten", "add_words", 0);
	compare_with_none("add_words", "add_words", 0);
	compare_with_none("through_dynptr", "through_dynptr", 0);
}

static void
a_target_needs_no_slice(void)
{
	compare_with_none("root", "plain", 0);
}

static void
a_circle_of_tail_calls_ends(void)
{
	compare_with_none("root", "root", 0);
}

/* The key depends on what a small LRU holds, so the slice must read that. */
static void
it_prefetches_each_packets_key(void)
{
	static const char *const entries[] = {"track", "root", "nested_root"};
	static struct side side;

	for (size_t i = 0; i < RTE_DIM(entries); i++) {
		open_side(&side, entries[i], "track", 0);
		run_burst(&side, 1);
		run_burst(&side, 2);
		CU_ASSERT_EQUAL(spy.key_count, BURST);
		CU_ASSERT_EQUAL(spy.followed, BURST);
		for (uint32_t packet = 0; packet < BURST; packet++)
			CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][0] + ZONE);
		close_side(&side);
	}
}

static void
it_reads_behind_a_header_that_is_removed(void)
{
	static struct side side;

	open_side(&side, "unwrapped", "plain", 0);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	for (uint32_t packet = 0; packet < BURST; packet++) {
		CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][1]);
		CU_ASSERT_EQUAL(side.verdicts[packet], XDP_TX);
	}
	close_side(&side);
}

static void
it_follows_keys_through_a_per_cpu_array_and_metadata(void)
{
	static const char *const targets[] = {"find_parsed", "add_parsed"};
	static struct side side;

	for (size_t adds = 0; adds < RTE_DIM(targets); adds++) {
		struct dice dice = {2};

		open_side(&side, "parse", targets[adds], 0);
		REQUIRE(xdpb_map_update(xdpb_object_find_map(side.object, "scratch"),
		                        &(uint32_t){0}, sizeof(uint32_t), (uint32_t[4]){ZONE},
		                        sizeof(uint32_t[4]), BPF_ANY) == 0);
		run_burst(&side, 1);
		run_burst(&side, dice.state);
		CU_ASSERT_EQUAL(spy.key_count, BURST);
		for (uint32_t packet = 0; packet < BURST; packet++) {
			const uint32_t flow = roll(&dice, 2 * FLOWS);
			const uint32_t peer = roll(&dice, PEERS);

			CU_ASSERT_EQUAL(spy.keys[packet], flow + adds * (ZONE + peer));
		}
		close_side(&side);
	}
}

static void
it_follows_keys_through_rewritten_headers(void)
{
	static const char *const entries[] = {"add_words", "rewritten"};
	static struct side side;

	for (size_t start = 0; start < RTE_DIM(entries); start++) {
		open_side(&side, entries[start], "add_words", 0);
		run_burst(&side, 1);
		run_burst(&side, 2);
		CU_ASSERT_EQUAL(spy.key_count, BURST);
		for (uint32_t packet = 0; packet < BURST; packet++)
			CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][start]);
		close_side(&side);
	}
}

static uint64_t
note_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu __rte_unused)
{
	return note_key(map, key);
}

static void
it_prefetches_for_an_update_without_a_lookup(void)
{
	static struct side side;

	open_side(&side, "learn", "plain", 0);
	xdpb_object_find_map(side.object, "flows")->prefetch = note_prefetch;
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.followed, BURST);
	for (uint32_t packet = 0; packet < BURST; packet++)
		CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][0]);
	close_side(&side);
}

static void
it_reads_the_packet_through_a_dynptr(void)
{
	static struct side side;

	open_side(&side, "through_dynptr", "plain", 0);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	for (uint32_t packet = 0; packet < BURST; packet++)
		CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][0] + side.words[packet][1]);
	close_side(&side);
}

static uint64_t
note_value(const struct xdpb_map *map __rte_unused, const void *value, uint32_t cpu __rte_unused)
{
	memcpy(&spy.keys[spy.key_count++ % BURST], value, sizeof(*spy.keys));
	return 0;
}

static void
it_prefetches_the_bits_of_a_bloom_filter(void)
{
	static struct side side;

	open_side(&side, "first_sight", "plain", 0);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(side.verdicts[0], XDP_TX);
	close_side(&side);

	open_side(&side, "first_sight", "plain", 0);
	xdpb_object_find_map(side.object, "contacts")->prefetch = note_value;
	run_burst(&side, 1);
	run_burst(&side, 1);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	for (uint32_t packet = 0; packet < BURST; packet++) {
		CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][0]);
		CU_ASSERT_EQUAL(side.verdicts[packet], XDP_DROP);
	}
	close_side(&side);
}

static void
it_passes_tests_of_the_time_and_of_chance(void)
{
	static struct side side;

	open_side(&side, "timed", "plain", 0);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	close_side(&side);
}

static void
it_reads_the_values_that_it_needs_but_no_blocklist(void)
{
	static struct side side;

	open_side(&side, "filtered", "plain", 0);
	put(&side, "wide_zones", 0, ZONE);
	for (uint32_t peer = 0; peer < PEERS; peer++)
		put(&side, peer % 4 == 0 ? "peers" : "banned", peer, 0);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	for (uint32_t packet = 0; packet < BURST; packet++) {
		CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][0] + ZONE);
		CU_ASSERT_EQUAL(side.verdicts[packet], XDP_DROP);
	}
	close_side(&side);
}

static void
it_does_not_read_a_list_that_only_lets_packets_pass(void)
{
	static struct side side;

	open_side(&side, "allowed", "plain", 0);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	for (uint32_t packet = 0; packet < BURST; packet++) {
		CU_ASSERT_EQUAL(spy.keys[packet], side.words[packet][0]);
		CU_ASSERT_EQUAL(side.verdicts[packet] == XDP_PASS, side.words[packet][1] != 0);
	}
	close_side(&side);
}

static void
it_follows_a_key_that_another_far_lookup_finds(void)
{
	static struct side side;
	uint32_t right = 0;

	open_side(&side, "by_owner", "plain", 0);
	xdpb_object_find_map(side.object, "wide_zones")->cache_size = 0;
	for (uint32_t peer = 0; peer < PEERS; peer++)
		put(&side, "wide_zones", peer, ZONE + peer);
	for (uint32_t i = 0; i < TRIAL_BURSTS && spy.key_count == 0; i++)
		run_burst(&side, i);
	REQUIRE(spy.key_count > 0);
	for (uint32_t packet = 0; packet < BURST; packet++) {
		right += spy.keys[packet] == ZONE + side.words[packet][1];
		CU_ASSERT_EQUAL(side.verdicts[packet], XDP_TX);
	}
	/* A hint is wrong where two keys in a bucket have one tag. */
	CU_ASSERT(right > BURST / 2);
	close_side(&side);
}

static void
it_may_give_all_packets_the_value_of_the_first(void)
{
	static struct side side;
	uint32_t bursts = 0;

	open_side(&side, "by_owner", "plain", 0);
	for (uint32_t peer = 0; peer < PEERS; peer++)
		put(&side, "wide_zones", peer, ZONE + peer);
	for (uint32_t i = 0; i < TRIAL_BURSTS; i++) {
		uint32_t alike = 0;

		memset(spy.keys, 0, sizeof(spy.keys));
		run_burst(&side, i);
		for (uint32_t packet = 0; packet < BURST; packet++) {
			alike += spy.keys[packet] == ZONE + side.words[0][1];
			CU_ASSERT_EQUAL(side.verdicts[packet], XDP_TX);
		}
		bursts += alike == BURST;
	}
	CU_ASSERT_NOT_EQUAL(bursts, 0);
	close_side(&side);
}

static void
it_reads_an_inner_array(void)
{
	static struct side side;

	open_side(&side, "through_inner_array", "plain", 0);
	put(&side, "offsets", 0, ZONE);
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.key_count, BURST);
	CU_ASSERT_EQUAL(spy.keys[0], side.words[0][0] + ZONE);
	close_side(&side);
}

static void
a_table_that_fits_the_caches_is_not_prefetched(void)
{
	static struct side side;

	open_side(&side, "track", "track", 0);
	xdpb_object_find_map(side.object, "flows")->cache_size = UINT64_MAX;
	run_burst(&side, 1);
	run_burst(&side, 2);
	CU_ASSERT_EQUAL(spy.followed, 0);
	close_side(&side);
}

static void *
note_lookup(struct xdpb_map *map __rte_unused, const void *key __rte_unused,
            uint32_t cpu __rte_unused)
{
	spy.unhinted++;
	return NULL;
}

static void
a_key_that_it_has_found_needs_no_second_search(void)
{
	static struct side side;
	uint32_t found = 0;

	open_side(&side, "timed", "plain", 0);
	run_burst(&side, 1);
	xdpb_object_find_map(side.object, "flows")->lookup = note_lookup;
	run_burst(&side, 2);
	for (uint32_t packet = 0; packet < BURST; packet++)
		found += side.verdicts[packet] == XDP_TX;
	/* Half of the keys are there. A hint is wrong where two in a bucket have one tag. */
	CU_ASSERT(found > BURST / 4 && found + spy.unhinted == BURST);
	close_side(&side);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(it_changes_no_result_counter_or_eviction),
		UNIT_TEST(a_target_needs_no_slice),
		UNIT_TEST(a_circle_of_tail_calls_ends),
		UNIT_TEST(it_prefetches_each_packets_key),
		UNIT_TEST(a_key_that_it_has_found_needs_no_second_search),
		UNIT_TEST(it_follows_keys_through_a_per_cpu_array_and_metadata),
		UNIT_TEST(it_follows_keys_through_rewritten_headers),
		UNIT_TEST(it_reads_behind_a_header_that_is_removed),
		UNIT_TEST(it_prefetches_for_an_update_without_a_lookup),
		UNIT_TEST(it_reads_the_packet_through_a_dynptr),
		UNIT_TEST(it_prefetches_the_bits_of_a_bloom_filter),
		UNIT_TEST(it_passes_tests_of_the_time_and_of_chance),
		UNIT_TEST(it_reads_the_values_that_it_needs_but_no_blocklist),
		UNIT_TEST(it_does_not_read_a_list_that_only_lets_packets_pass),
		UNIT_TEST(it_follows_a_key_that_another_far_lookup_finds),
		UNIT_TEST(it_may_give_all_packets_the_value_of_the_first),
		UNIT_TEST(it_reads_an_inner_array),
		UNIT_TEST(a_table_that_fits_the_caches_is_not_prefetched),
	};

	return UNIT_RUN("look_ahead", tests);
}
