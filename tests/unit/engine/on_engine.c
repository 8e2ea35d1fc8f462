/* SPDX-License-Identifier: BSD-3-Clause */
#include "on_engine.h"

#include <stdio.h>
#include <string.h>

#include <rte_mbuf.h>

enum {
	CPU = 1,
	CPUS = 2,
	MARGIN = 1024,
};

struct buffer {
	uint8_t before[MARGIN];
	uint8_t bytes[HEADROOM + LINEAR_SIZE];
	uint8_t after[MARGIN];
};

static void
must(bool succeeded)
{
	if (!succeeded) {
		printf("%s\n", xdpb_last_error());
		abort();
	}
}

const char *const *
engine_names(void)
{
	static const char *const known[] = {"rte-interp", "rte", "llvm"};
	static const char *names[sizeof(known) / sizeof(known[0]) + 1];

	for (size_t i = 0, count = 0; i < sizeof(known) / sizeof(known[0]); i++)
		if (xdpb_engine_find(known[i]) != NULL)
			names[count++] = known[i];
	return names;
}

static void
read_table(struct xdpb_map *map, struct table *table)
{
	uint64_t key = 0;

	*table = (struct table){0};
	while (xdpb_map_control_next_key(map, table->count != 0 ? &key : NULL, &key) == 0)
		memcpy(table_insert(table, key), map->lookup(map, &key, CPU), map->def.value_size);
}

void
engine_get_maps(const struct loaded *loaded, struct world *world)
{
	for (int i = 0; i < MAP_COUNT; i++)
		read_table(loaded->maps[i], &world->tables[i]);
}

void
engine_set_maps(struct loaded *loaded, const struct world *world)
{
	for (int i = 0; i < MAP_COUNT; i++) {
		struct xdpb_map *map = loaded->maps[i];
		const struct table *table = &world->tables[i];
		uint64_t key = 0;

		while (world_map_is_hash(i) && xdpb_map_control_next_key(map, NULL, &key) == 0)
			must(xdpb_map_control_delete(map, &key) == 0);
		for (uint64_t j = 0; j < table->count; j++)
			must(map->update(map, &table->entries[j].key, table->entries[j].value,
			                 BPF_ANY, CPU) == 0);
	}
}

bool
engine_load(struct loaded *loaded, const char *engine, const struct program *program,
            const struct world *world, uint32_t loop_budget)
{
	*loaded = (struct loaded){.run = xdpb_run_create(CPU, 1), .loop_budget = loop_budget};
	must(loaded->run != NULL);
	loaded->run->ingress_ifindex = INGRESS_IFINDEX;
	for (int i = 0; i < MAP_COUNT; i++) {
		loaded->maps[i] = xdpb_map_create(&world_maps[i], CPUS);
		must(loaded->maps[i] != NULL);
	}
	engine_set_maps(loaded, world);
	loaded->maps[MAP_CONSTANTS]->frozen = true;

	loaded->code = (struct xdpb_code){
		.name = "main",
		.gpl_compatible = true,
		.insns = program->insns,
		.insn_count = program->length,
		.functions = program->functions,
		.function_count = program->function_count,
	};
	loaded->input = (struct xdpb_compile_input){
		.engine = xdpb_engine_find(engine),
		.code = &loaded->code,
		.maps = loaded->maps,
		.map_count = MAP_COUNT,
		.loop_budget = &loaded->loop_budget,
	};
	loaded->input.cpus = loaded->input.maps[0]->cpus;
	loaded->compiled = xdpb_compile(&loaded->input);
	return loaded->compiled != NULL;
}

void
engine_unload(struct loaded *loaded)
{
	if (loaded->compiled != NULL)
		xdpb_compiled_free(loaded->compiled);
	xdpb_run_destroy(loaded->run);
	for (int i = 0; i < MAP_COUNT; i++)
		xdpb_map_destroy(loaded->maps[i]);
}

static bool
is_zero(const uint8_t *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* The padding between values, and another CPU's values. */
static bool
maps_are_intact(const struct loaded *loaded)
{
	const struct xdpb_array_layout *padded = &loaded->maps[MAP_SMALL_ARRAY]->array;
	const struct xdpb_array_layout *per_cpu = &loaded->maps[MAP_PER_CPU]->array;
	uint32_t used = world_maps[MAP_SMALL_ARRAY].value_size;
	bool intact = true;

	for (uint32_t i = 0; i < world_maps[MAP_SMALL_ARRAY].max_entries; i++)
		intact &=
			is_zero(padded->values + i * padded->stride + used, padded->stride - used);
	for (uint32_t i = 0; i < world_maps[MAP_PER_CPU].max_entries; i++)
		intact &= is_zero(per_cpu->values + i * per_cpu->stride,
		                  world_maps[MAP_PER_CPU].value_size);
	return intact;
}

void
engine_run(struct loaded *loaded, struct packet *packets, uint32_t count)
{
	static struct buffer buffers[PACKET_COUNT];
	static struct rte_mbuf mbufs[PACKET_COUNT];
	const struct xdpb_exec *exec = loaded->compiled->exec;
	struct rte_mbuf *burst[PACKET_COUNT];
	uint8_t verdicts[XDPB_MAX_BURST];
	uint8_t constants[CONSTANTS_SIZE];

	if (count == 0)
		return;
	memcpy(constants, loaded->maps[MAP_CONSTANTS]->array.values, sizeof(constants));
	memset(buffers, 0, count * sizeof(buffers[0]));
	memset(loaded->run->heads, 0, sizeof(loaded->run->heads));
	for (uint32_t i = 0; i < count; i++) {
		memcpy(buffers[i].bytes + HEADROOM, packets[i].bytes, packets[i].length);
		mbufs[i] = (struct rte_mbuf){
			.buf_addr = buffers[i].bytes,
			.buf_len = sizeof(buffers[i].bytes),
			.data_off = HEADROOM,
			.data_len = packets[i].length,
			.pkt_len = packets[i].length,
			.nb_segs = 1,
			.refcnt = 1,
		};
		burst[i] = &mbufs[i];
	}

	exec->run_burst(exec, loaded->run, burst, verdicts, count);

	for (uint32_t i = 0; i < count; i++) {
		world_set_packet(&packets[i], 0, rte_pktmbuf_mtod(burst[i], void *),
		                 burst[i]->data_len);
		packets[i].verdict = verdicts[i];
		loaded->trespassed |= !is_zero(buffers[i].before, MARGIN) ||
		                      !is_zero(buffers[i].after, MARGIN) ||
		                      !is_zero(buffers[i].bytes, RESERVED_HEADROOM);
	}
	loaded->trespassed |= !maps_are_intact(loaded) ||
	                      memcmp(constants, loaded->maps[MAP_CONSTANTS]->array.values,
	                             sizeof(constants)) != 0;
}
