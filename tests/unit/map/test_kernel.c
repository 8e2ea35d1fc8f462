/* SPDX-License-Identifier: BSD-3-Clause */
/* Random definitions and operations give the kernel's results. Usage: probe.bpf.o [SEED] */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <rte_common.h>

#include "fixture.h"
#include "kernel.h"

enum {
	STEPS = 6000,
	KEYS = 24,
	DEFINITIONS = 20000,
	BUFFER = PROBE_BYTES * XDPB_MAP_MAX_CPUS,
	KEYED = 1 << PROBE_LOOKUP | 1 << PROBE_UPDATE | 1 << PROBE_DELETE,
	FILTER = 1 << PROBE_PUSH | 1 << PROBE_PEEK,
	LIST = FILTER | 1 << PROBE_POP,
};

struct shape {
	struct xdpb_map_def def;
	uint32_t program_operations;
	bool ordered; /* the kernel's order of iteration is defined */
};

struct pair {
	const struct shape *shape;
	struct xdpb_map *ours;
	int theirs;
	struct xdpb_map *our_inner;
	int their_inner;
	struct kernel_probe probes[PROBE_OPERATIONS];
};

static const struct xdpb_map_def inner = {DEF(ARRAY, 4, 8, 2)};

/* LRU maps are so large that the kernel evicts nothing, and cpumaps have no impossible CPU. */
static const struct shape shapes[] = {
	{{DEF(ARRAY, 4, 12, 20)}, KEYED, true},
	{{DEF(ARRAY, 4, 16, 20), .has_lock = true, .lock_offset = 4}, 0, true},
	{{DEF(PERCPU_ARRAY, 4, 8, 20)}, KEYED, true},
	{{DEF(HASH, 4, 3, 12)}, KEYED, false},
	{{DEF(HASH, 13, 40, 12), .flags = BPF_F_NO_PREALLOC}, KEYED, false},
	{{DEF(HASH, 4, 16, 12), .has_lock = true, .lock_offset = 8}, 0, false},
	{{DEF(PERCPU_HASH, 16, 24, 12)}, KEYED, false},
	{{DEF(LRU_HASH, 40, 8, 1 << 17)}, KEYED, false},
	{{DEF(LRU_PERCPU_HASH, 6, 8, 1 << 17)}, KEYED, false},
	{{DEF(LPM_TRIE, 5, 4, 40), .flags = BPF_F_NO_PREALLOC}, KEYED, true},
	{{DEF(LPM_TRIE, 8, 8, 300), .flags = BPF_F_NO_PREALLOC}, KEYED, true},
	{{DEF(LPM_TRIE, 23, 5, 300), .flags = BPF_F_NO_PREALLOC}, KEYED, true},
	{{DEF(QUEUE, 0, 6, 3)}, LIST, true},
	{{DEF(STACK, 0, 16, 3)}, LIST, true},
	{{DEF(BLOOM_FILTER, 0, 4, 500), .flags = BPF_F_ZERO_SEED}, FILTER, true},
	{{DEF(BLOOM_FILTER, 0, 13, 500), .flags = BPF_F_ZERO_SEED, .extra = 3}, FILTER, true},
	{{DEF(ARRAY_OF_MAPS, 4, 4, 20), .inner = &inner}, 0, true},
	{{DEF(HASH_OF_MAPS, 4, 4, 3), .inner = &inner}, 0, false},
	{{DEF(DEVMAP, 4, 8, 20)}, 1 << PROBE_LOOKUP, true},
	{{DEF(DEVMAP_HASH, 4, 4, 12)}, 1 << PROBE_LOOKUP, false},
	{{DEF(PERCPU_HASH, 37, 8, 12)}, KEYED, false},
	{{DEF(HASH, 63, 8, 12)}, KEYED, false},
	{{DEF(CPUMAP, 4, 4, 1)}, 0, true},
	{{DEF(RINGBUF, 0, 0, 1 << 16)}, 0, true},
};

static const char *probe_path;
static __u64 state;

static uint32_t
draw(uint32_t count)
{
	return probe_draw(&state, count);
}

#define PICK(...) ((const uint32_t[]){__VA_ARGS__}[draw(RTE_DIM(((uint32_t[]){__VA_ARGS__})))])

static void
draw_call(const struct xdpb_map_def *def, uint32_t keys, struct probe_call *call, uint8_t *value,
          uint32_t size)
{
	uint32_t word = draw(keys);
	uint32_t bits = (def->key_size - 4) * 8;

	memset(call, 0, sizeof(*call));
	if (def->type == BPF_MAP_TYPE_LPM_TRIE) {
		/* Few bits set: prefixes nest, share long runs and come up again. */
		word = draw(2) ? draw(bits + 2) : bits - draw(3) * 4;
		for (uint32_t n = draw(3); n > 0; n--)
			call->key[4 + draw(bits / 8)] |= PICK(0x80, 0x10, 0x01, 0x06);
	} else if (def->key_size > 4) {
		call->key[def->key_size - 1] = draw(2);
	}
	memcpy(call->key, &word, sizeof(word));
	for (uint32_t i = 0; i < size; i++)
		value[i] = draw(256);
	if (def->type == BPF_MAP_TYPE_DEVMAP || def->type == BPF_MAP_TYPE_DEVMAP_HASH)
		memcpy(value, (uint32_t[]){PICK(0, 1, 1), PICK(0, 0, UINT32_MAX, 99999)}, 8);
	if (def->type == BPF_MAP_TYPE_CPUMAP)
		memcpy(value, (uint32_t[]){PICK(0, 192, 16384, 16385)}, 4);
	memcpy(call->value, value, sizeof(call->value));
	call->flags = PICK(0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 32);
}

static int
our_program_call(struct xdpb_map *map, uint32_t operation, struct probe_call *call)
{
	const void *found;

	switch (operation) {
	case PROBE_LOOKUP:
		found = map->lookup(map, call->key, sched_getcpu());
		if (found != NULL)
			memcpy(call->value, found, map->def.value_size);
		return found != NULL ? 0 : -ENOENT;
	case PROBE_UPDATE:
		return map->update(map, call->key, call->value, call->flags, sched_getcpu());
	case PROBE_DELETE:
		return xdpb_map_program_delete(map, call->key);
	case PROBE_PUSH:
		return xdpb_map_program_push(map, call->value, call->flags);
	case PROBE_POP:
		return xdpb_map_program_pop(map, call->value);
	default:
		return xdpb_map_program_peek(map, call->value);
	}
}

/* Prints any difference. */
static bool
agree(const struct pair *pair, const char *what, const struct probe_call *call, int ours,
      int theirs, bool same_bytes)
{
	if (ours != theirs || !same_bytes)
		printf("\n%s, %s of key %u with flags %llu: ours %d, the kernel's %d%s\n",
		       pair->shape->def.name, what, call->key[0], call->flags, ours, theirs,
		       same_bytes ? "" : ", and the bytes differ");
	return ours == theirs && same_bytes;
}

static bool
program_step(const struct pair *pair, uint32_t operation, struct probe_call *call)
{
	const struct kernel_probe *probe = &pair->probes[operation];

	*probe->call = *call;
	REQUIRE(kernel_probe_run(probe, 1) >= 0);

	int ours = our_program_call(pair->ours, operation, call);

	return agree(pair, "a program's call", call, ours, (int)probe->call->result,
	             memcmp(call->value, probe->call->value, sizeof(call->value)) == 0);
}

static bool
update_step(const struct pair *pair, const struct probe_call *call, const void *key, void *value)
{
	bool outer = pair->our_inner != NULL;
	int ours = xdpb_map_control_update(pair->ours, key, outer ? &pair->our_inner->id : value,
	                                   call->flags, pair->our_inner);
	int theirs = bpf_map_update_elem(pair->theirs, key, outer ? &pair->their_inner : value,
	                                 call->flags);

	return agree(pair, "update", call, ours, theirs, true);
}

static bool
control_step(const struct pair *pair, struct probe_call *call, uint8_t *value, uint32_t size)
{
	static uint8_t their_value[BUFFER];
	const void *key = pair->shape->def.key_size != 0 ? call->key : NULL;
	uint32_t choice = draw(8);
	const char *what = "lookup";
	int ours;
	int theirs;

	if (choice < 3)
		return update_step(pair, call, key, value);
	if (choice == 3)
		return agree(pair, "delete", call, xdpb_map_control_delete(pair->ours, key),
		             bpf_map_delete_elem(pair->theirs, key), true);
	memcpy(their_value, value, size);
	if (choice == 4) {
		what = "lookup and delete";
		ours = xdpb_map_control_lookup_and_delete(pair->ours, key, value, call->flags);
		theirs = bpf_map_lookup_and_delete_elem_flags(pair->theirs, key, their_value,
		                                              call->flags);
	} else if (choice == 5 && pair->shape->ordered) {
		what = "next key";
		size = pair->shape->def.key_size;
		key = draw(8) != 0 ? key : NULL;
		ours = xdpb_map_control_next_key(pair->ours, key, value);
		theirs = bpf_map_get_next_key(pair->theirs, key, their_value);
	} else {
		ours = xdpb_map_control_lookup(pair->ours, key, value, call->flags);
		theirs = bpf_map_lookup_elem_flags(pair->theirs, key, their_value, call->flags);
	}
	return agree(pair, what, call, ours, theirs,
	             ours != 0 || memcmp(value, their_value, size) == 0);
}

static void
open_pair(struct pair *pair, const struct shape *shape)
{
	const struct xdpb_map_def *def = &shape->def;
	struct bpf_map_info info = {0};

	*pair = (struct pair){.shape = shape, .theirs = kernel_map_create(def)};
	pair->ours = xdpb_map_create(def, libbpf_num_possible_cpus());
	REQUIRE(pair->ours != NULL && pair->theirs >= 0);
	if (def->inner != NULL) {
		pair->our_inner = xdpb_map_create(def->inner, pair->ours->cpus);
		pair->their_inner = kernel_map_create(def->inner);
		REQUIRE(bpf_obj_get_info_by_fd(pair->their_inner, &info, &(__u32){sizeof(info)}) ==
		        0);
		pair->our_inner->id = info.id;
	}
	for (uint32_t operation = 0; operation < PROBE_OPERATIONS; operation++) {
		struct probe_config config = {operation, def->type, def->value_size, 0};

		if ((shape->program_operations >> operation & 1) != 0)
			REQUIRE(kernel_probe_open(&pair->probes[operation], probe_path,
			                          pair->theirs, &config));
	}
}

static void
close_pair(struct pair *pair)
{
	for (uint32_t operation = 0; operation < PROBE_OPERATIONS; operation++)
		kernel_probe_close(&pair->probes[operation]);
	if (pair->our_inner != NULL)
		close(pair->their_inner);
	close(pair->theirs);
	xdpb_map_destroy(pair->ours);
	xdpb_map_destroy(pair->our_inner);
}

static bool
agrees_for(const struct shape *shape, uint32_t keys, uint32_t steps)
{
	static uint8_t value[BUFFER];
	struct pair pair;
	bool same = true;

	open_pair(&pair, shape);
	for (uint32_t step = 0; step < steps && same; step++) {
		uint32_t size = xdpb_map_value_buffer_size(pair.ours);
		uint32_t operation = draw(PROBE_OPERATIONS);
		struct probe_call call;

		draw_call(&shape->def, keys, &call, value, size);
		if ((shape->program_operations >> operation & 1) != 0)
			same = program_step(&pair, operation, &call);
		else
			same = control_step(&pair, &call, value, size);
	}
	close_pair(&pair);
	return same;
}

static void
random_operations_agree(void)
{
	/* The kernel waits for a grace period on each write to a map of maps. */
	for (const struct shape *shape = shapes; shape < shapes + RTE_DIM(shapes); shape++)
		CU_ASSERT(agrees_for(shape, KEYS, shape->def.inner != NULL ? STEPS / 30 : STEPS));
}

/* Each index doubles several times, and the first map fills up. */
static void
growing_hashes_agree(void)
{
	static const struct shape growing[] = {
		{{DEF(HASH, 4, 8, 1600)}, KEYED, false},
		{{DEF(PERCPU_HASH, 16, 8, 5000)}, KEYED, false},
		{{DEF(LRU_HASH, 40, 8, 1 << 19)}, KEYED, false},
		{{DEF(LRU_PERCPU_HASH, 6, 8, 1 << 19)}, KEYED, false},
	};

	for (size_t i = 0; i < RTE_DIM(growing); i++)
		CU_ASSERT(agrees_for(&growing[i], 4000, 4 * STEPS));
}

static void
random_definitions_agree(void)
{
	uint32_t created = 0;
	uint32_t differences = 0;

	for (uint32_t i = 0; i < DEFINITIONS && differences < 10; i++) {
		struct xdpb_map_def def = {
			.name = "random",
			.type = draw(BPF_MAP_TYPE_BLOOM_FILTER + 1),
			.key_size = PICK(0, 0, 4, 4, 4, 4, 5, 8, 260, 261, 600),
			.value_size = PICK(0, 1, 4, 4, 4, 4, 6, 8, 12, 32768, 32769),
			.max_entries = PICK(0, 1, 2, 2, 2),
			.flags = PICK(0, 1 << draw(13)) | PICK(0, 0, 0, 1, 1 << draw(13)),
			.extra = draw(8) == 0 ? PICK(1, 15, 16) : 0,
		};

		/* libbpf sizes an empty perf array itself. */
		if (!xdpb_map_type_supported(def.type) ||
		    (def.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY && def.max_entries == 0))
			continue;
		if (def.type == BPF_MAP_TYPE_RINGBUF)
			def.max_entries *= PICK(3, 1 << 16, 3 << 16);
		if (def.type == BPF_MAP_TYPE_ARRAY_OF_MAPS || def.type == BPF_MAP_TYPE_HASH_OF_MAPS)
			def.inner = &inner;

		int theirs = kernel_map_create(&def);
		struct xdpb_map *map = xdpb_map_create(&def, 2);
		int ours = map != NULL ? 0 : -errno;

		if (ours != RTE_MIN(theirs, 0)) {
			printf("\n%s, key %u, value %u, %u entries, flags %#x: ours %d, the kernel's %d\n",
			       xdpb_map_type_name(def.type), def.key_size, def.value_size,
			       def.max_entries, def.flags, ours, theirs);
			differences++;
		}
		if (theirs >= 0)
			created += close(theirs) == 0;
		xdpb_map_destroy(map);
	}
	CU_ASSERT_EQUAL(differences, 0);
	CU_ASSERT(created > DEFINITIONS / 50);
}

static uint64_t
kernel_bytes(int map)
{
	char text[512] = "";

	snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", map);

	FILE *file = fopen(text, "r");

	REQUIRE(file != NULL);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);

	const char *field = strstr(text, "memlock:");

	REQUIRE(field != NULL);
	return strtoull(field + strlen("memlock:"), NULL, 10);
}

/* The kernel allocates these in full, and ours can use no more than its mapping. */
static void
full_hashes_are_no_larger(void)
{
	const struct xdpb_map_def defs[] = {
		{DEF(HASH, 4, 4, 1 << 16)},
		{DEF(HASH, 4, 8, 1 << 20)},
		{DEF(HASH, 16, 256, 1 << 16)},
		{DEF(PERCPU_HASH, 16, 8, 1 << 16)},
		{DEF(LRU_HASH, 16, 8, 1000000)},
		{DEF(LRU_HASH, 40, 16, 1000000)},
		{DEF(LRU_PERCPU_HASH, 16, 8, 1 << 16)},
	};

	for (const struct xdpb_map_def *def = defs; def < defs + RTE_DIM(defs); def++) {
		struct xdpb_map *ours = xdpb_map_create(def, libbpf_num_possible_cpus());
		int theirs = kernel_map_create(def);

		REQUIRE(ours != NULL && theirs >= 0);
		printf("\n%s, %u of %u + %u bytes: %" PRIu64 " here, %" PRIu64 " in the kernel",
		       def->name, def->max_entries, def->key_size, def->value_size,
		       ours->memory_size, kernel_bytes(theirs));
		/* Older kernels count only the keys and values. */
		if (kernel_bytes(theirs) <
		    (def->key_size + def->value_size + UINT64_C(16)) * def->max_entries)
			printf(" (not compared: this kernel does not report its overhead)");
		else
			CU_ASSERT(ours->memory_size <= kernel_bytes(theirs));
		xdpb_map_destroy(ours);
		close(theirs);
	}
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(random_operations_agree),
		UNIT_TEST(growing_hashes_agree),
		UNIT_TEST(random_definitions_agree),
		UNIT_TEST(full_hashes_are_no_larger),
	};
	const char *obstacle = kernel_enter();

	if (obstacle != NULL)
		return unit_skip(obstacle);
	probe_path = argv[1];
	state = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
	return UNIT_RUN("maps against the kernel", tests);
}
