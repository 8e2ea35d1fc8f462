/* SPDX-License-Identifier: BSD-3-Clause */
#include "sides.h"

#include <string.h>

#include <rte_mbuf.h>

struct side sides[SIDES];
struct address addresses[ADDRESSES];
uint32_t flow_count;
struct dice dice;

void
put_bytes(const char *name, const void *key, size_t key_size, uint32_t value)
{
	const uint64_t per_cpu[CPUS] = {value, value};

	for (struct side *side = sides; side != sides + SIDES; side++) {
		struct xdpb_map *map = xdpb_object_find_map(side->object, name);

		REQUIRE(xdpb_map_update(map, key, key_size, per_cpu,
		                        xdpb_map_value_buffer_size(map), BPF_ANY) == 0);
	}
}

void
put(const char *name, uint32_t key, uint32_t value)
{
	put_bytes(name, &key, sizeof(key), value);
}

void
put_reference(const char *name, uint32_t key, const char *target)
{
	for (struct side *side = sides; side != sides + SIDES; side++) {
		const uint32_t id =
			strcmp(name, "chain") == 0
				? xdpb_program_id(xdpb_object_find_program(side->object, target))
				: xdpb_object_find_map(side->object, target)->id;

		REQUIRE(xdpb_map_update(xdpb_object_find_map(side->object, name), &key, sizeof(key),
		                        &id, sizeof(id), BPF_ANY) == 0);
	}
}

void
open_sides(const char *entry)
{
	open_sides_with_budget(entry, 0);
}

void
open_sides_with_budget(const char *entry, uint32_t loop_budget)
{
	dice = (struct dice){1};
	flow_count = 0;
	for (struct side *side = sides; side != sides + SIDES; side++) {
		side->object = xdpb_object_open(
			SIDES_OBJECT,
			&(struct xdpb_object_opts){.size = sizeof(struct xdpb_object_opts),
		                                   .engine = side == &sides[TUNED] ? "llvm"
		                                                                   : "rte-interp",
		                                   .cpus = CPUS,
		                                   .loop_budget = loop_budget});
		side->run = xdpb_run_create(1, 1);
		REQUIRE(side->object != NULL && side->run != NULL);
		side->program = xdpb_object_find_program(side->object, entry);
		REQUIRE(xdpb_program_load(side->program) == 0);
	}
	/* Few bits are set, so that prefixes nest. */
	for (uint32_t i = 0; i < ADDRESSES; i++)
		for (uint32_t word = 0; word < 4; word++)
			addresses[i].words[word] = roll(&dice, UINT32_MAX) & 0x93411203;
}

void
close_sides(void)
{
	for (struct side *side = sides; side != sides + SIDES; side++) {
		xdpb_object_close(side->object);
		xdpb_run_destroy(side->run);
	}
}

void
run_side(struct side *side, const struct xdpb_program *program)
{
	struct rte_mbuf mbufs[BURST];
	struct rte_mbuf *burst[BURST];

	for (uint32_t i = 0; i < BURST; i++) {
		mbufs[i] = (struct rte_mbuf){.buf_addr = &side->frames[i],
		                             .buf_len = sizeof(struct frame),
		                             .data_len = sizeof(struct frame),
		                             .pkt_len = sizeof(struct frame)};
		burst[i] = &mbufs[i];
	}
	memset(side->run->heads, 0, sizeof(side->run->heads));
	program->target.exec->run_burst(program->target.exec, side->run, burst, side->verdicts,
	                                BURST);
}

void
compare_bursts(uint32_t count)
{
	while (count-- > 0) {
		for (uint32_t i = 0; i < BURST; i++) {
			struct frame frame = {.address = addresses[roll(&dice, ADDRESSES)]};

			if (flow_count != 0)
				frame.address = (struct address){
					{roll(&dice, flow_count), roll(&dice, 50)}};
			sides[TUNED].frames[i] = sides[PLAIN].frames[i] = frame;
		}
		for (struct side *side = sides; side != sides + SIDES; side++)
			run_side(side, side->program);
		REQUIRE(memcmp(sides[TUNED].verdicts, sides[PLAIN].verdicts, BURST) == 0);
		REQUIRE(memcmp(sides[TUNED].frames, sides[PLAIN].frames, sizeof(sides[0].frames)) ==
		        0);
	}
}

static int
feed(void *arg __rte_unused, uint64_t *counts __rte_unused, uint32_t size __rte_unused)
{
	sides[TUNED].run->bursts_until_sample = 0;
	compare_bursts(1);
	return 0;
}

void
tune(void)
{
	xdpb_compiled_stop_tuning(sides[TUNED].program->compiled);
	REQUIRE(xdpb_program_tune(sides[TUNED].program, &(struct xdpb_feed){feed, NULL}) == 0);
	compare_bursts(100);
}

const char *
use_of(const char *map)
{
	struct xdpb_tuning_report report;

	xdpb_compiled_report_tuning(sides[TUNED].program->compiled, &report);
	for (uint32_t i = 0; i < report.table_count; i++)
		if (strcmp(report.tables[i].map, map) == 0)
			return report.tables[i].use;
	return "";
}

void
open_flooded(const char *entry)
{
	open_sides(entry);
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	flow_count = 4 * FLOWS;
	tune();
}

void
compare_with_digests(uint32_t site)
{
	uint32_t handed_over = 0;

	for (uint32_t i = 0; i < 3000; i++) {
		compare_bursts(1);
		handed_over += sides[TUNED].run->digests[site].digests[0] != 0;
	}
	CU_ASSERT_NOT_EQUAL(handed_over, 0);
}
