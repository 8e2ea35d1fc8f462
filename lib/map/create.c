/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of map types, and the kernel's checks on a definition. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bpf/libbpf.h>
#include <rte_common.h>

#include <xdpburst/base.h>

#include "common/error.h"
#include "map/bytes.h"
#include "map/memory.h"
#include "map/timer.h"
#include "map/type.h"

enum {
	/* Newer than the oldest headers that we build with. */
	FLAG_TOKEN_FD = 1 << 16,
	FLAG_RB_OVERWRITE = 1 << 19,
	KNOWN_FLAGS = (FLAG_RB_OVERWRITE << 1) - 1,

	CONTROL_ACCESS = BPF_F_RDONLY | BPF_F_WRONLY,
	PROGRAM_ACCESS = BPF_F_RDONLY_PROG | BPF_F_WRONLY_PROG,
	TABLE_FLAGS = BPF_F_NUMA_NODE | CONTROL_ACCESS,
	DATA_FLAGS = TABLE_FLAGS | PROGRAM_ACCESS,
	HASH_FLAGS = DATA_FLAGS | BPF_F_NO_PREALLOC | BPF_F_ZERO_SEED,
	LRU_FLAGS = HASH_FLAGS | BPF_F_NO_COMMON_LRU,
	HASH = XDPB_MAP_HASH | XDPB_MAP_SEARCHED,
	OUTER = XDPB_MAP_HOLDS_MAPS | XDPB_MAP_CONTROL_WRITES,

	MAX_PER_CPU_VALUE = 32 * 1024,
	REASON_SIZE = 160,
};

/* clang-format off */
#define NONE {0, 0}
#define WORD {4, 4}
#define ANY {1, UINT32_MAX}

static const struct xdpb_map_type types[] = {
	[BPF_MAP_TYPE_ARRAY] = {&xdpb_array_ops, DATA_FLAGS | BPF_F_MMAPABLE | BPF_F_INNER_MAP,
		XDPB_MAP_LOCKABLE | XDPB_MAP_TIMED, WORD, ANY},
	[BPF_MAP_TYPE_PERCPU_ARRAY] = {&xdpb_array_ops, DATA_FLAGS, XDPB_MAP_PER_CPU, WORD, ANY},
	[BPF_MAP_TYPE_HASH] = {&xdpb_hash_ops, HASH_FLAGS,
		HASH | XDPB_MAP_LOCKABLE | XDPB_MAP_TIMED, ANY, ANY},
	[BPF_MAP_TYPE_PERCPU_HASH] = {&xdpb_hash_ops, HASH_FLAGS, HASH | XDPB_MAP_PER_CPU,
		ANY, ANY},
	[BPF_MAP_TYPE_LRU_HASH] = {&xdpb_hash_ops, LRU_FLAGS,
		HASH | XDPB_MAP_LRU | XDPB_MAP_TIMED, ANY, ANY},
	[BPF_MAP_TYPE_LRU_PERCPU_HASH] = {&xdpb_hash_ops, LRU_FLAGS,
		HASH | XDPB_MAP_LRU | XDPB_MAP_PER_CPU, ANY, ANY},
	[BPF_MAP_TYPE_LPM_TRIE] = {&xdpb_lpm_ops, DATA_FLAGS | BPF_F_NO_PREALLOC,
		XDPB_MAP_SEARCHED, {5, 260}, {1, XDPB_KMALLOC_MAX - 280}},
	[BPF_MAP_TYPE_QUEUE] = {&xdpb_queue_ops, DATA_FLAGS, 0, NONE, ANY},
	[BPF_MAP_TYPE_STACK] = {&xdpb_queue_ops, DATA_FLAGS, 0, NONE, ANY},
	[BPF_MAP_TYPE_BLOOM_FILTER] = {&xdpb_bloom_ops, DATA_FLAGS | BPF_F_ZERO_SEED, 0, NONE, ANY},
	[BPF_MAP_TYPE_PROG_ARRAY] = {&xdpb_reference_array_ops, TABLE_FLAGS,
		XDPB_MAP_CONTROL_WRITES, WORD, WORD},
	[BPF_MAP_TYPE_ARRAY_OF_MAPS] = {&xdpb_reference_array_ops, TABLE_FLAGS, OUTER, WORD, WORD},
	[BPF_MAP_TYPE_HASH_OF_MAPS] = {&xdpb_hash_of_maps_ops, HASH_FLAGS, OUTER, ANY, WORD},
	[BPF_MAP_TYPE_RINGBUF] = {&xdpb_ringbuf_ops, BPF_F_NUMA_NODE | FLAG_RB_OVERWRITE, 0,
		NONE, NONE},
	[BPF_MAP_TYPE_PERF_EVENT_ARRAY] = {&xdpb_perf_array_ops, TABLE_FLAGS | BPF_F_PRESERVE_ELEMS,
		XDPB_MAP_CONTROL_WRITES, WORD, WORD},
	[BPF_MAP_TYPE_DEVMAP] = {&xdpb_devmap_ops, TABLE_FLAGS, XDPB_MAP_CONTROL_WRITES,
		WORD, {4, 8}},
	[BPF_MAP_TYPE_DEVMAP_HASH] = {&xdpb_devmap_hash_ops, TABLE_FLAGS, XDPB_MAP_CONTROL_WRITES,
		WORD, {4, 8}},
	[BPF_MAP_TYPE_CPUMAP] = {&xdpb_cpumap_ops, BPF_F_NUMA_NODE, XDPB_MAP_CONTROL_WRITES,
		WORD, {4, 8}},
	[BPF_MAP_TYPE_XSKMAP] = {&xdpb_xskmap_ops, TABLE_FLAGS, XDPB_MAP_CONTROL_WRITES,
		WORD, WORD},
};
/* clang-format on */

/* A map without storage keeps the reason behind it. */
struct unsupported_map {
	struct xdpb_map map;
	char reason[REASON_SIZE];
};

static const struct xdpb_map_ops unsupported_ops = {.size = sizeof(struct unsupported_map)};
static const struct xdpb_map_type unsupported_type = {.ops = &unsupported_ops};

const char *
xdpb_map_type_name(uint32_t type)
{
	/* Those that libbpf 1.1 does not know. */
	static const char *const newer[] = {[33] = "arena", [34] = "insn_array"};
	const char *name = type <= INT32_MAX ? libbpf_bpf_map_type_str(type) : NULL;

	if (name == NULL && type < RTE_DIM(newer))
		name = newer[type];
	return name != NULL ? name : "unknown";
}

bool
xdpb_map_type_supported(uint32_t type)
{
	return type < RTE_DIM(types) && types[type].ops != NULL;
}

bool
xdpb_map_type_has(uint32_t type, enum xdpb_map_trait trait)
{
	return type < RTE_DIM(types) && (types[type].traits & trait) != 0;
}

static bool
lacks_feature(const struct xdpb_map_def *def, char reason[REASON_SIZE])
{
	const char *type_name = xdpb_map_type_name(def->type);

	if (strcmp(type_name, "unknown") == 0)
		snprintf(reason, REASON_SIZE, "map type %u", def->type);
	else if (!xdpb_map_type_supported(def->type))
		snprintf(reason, REASON_SIZE, "map type %s", type_name);
	else if ((def->flags & types[def->type].flags & FLAG_RB_OVERWRITE) != 0)
		snprintf(reason, REASON_SIZE, "map flag BPF_F_RB_OVERWRITE");
	else if ((def->flags & ~KNOWN_FLAGS) != 0)
		snprintf(reason, REASON_SIZE, "map flag %#x", def->flags & ~KNOWN_FLAGS);
	else if (def->unsupported_field != NULL)
		snprintf(reason, REASON_SIZE, "%s in a map value", def->unsupported_field);
	else
		return false;
	return true;
}

static int
check_size(const char *what, uint32_t size, struct xdpb_size_range range)
{
	if (size >= range.min && size <= range.max)
		return 0;
	if (range.min == range.max)
		return xdpb_fail(EINVAL, "the %s size is %u, and must be %u", what, size,
		                 range.min);
	if (size < range.min)
		return xdpb_fail(EINVAL, "the %s size is %u, and must be at least %u", what, size,
		                 range.min);
	return xdpb_fail(EINVAL, "the %s size is %u, and can be at most %u", what, size, range.max);
}

static int
check_flags(const struct xdpb_map_def *def, const struct xdpb_map_type *type)
{
	uint32_t accepted = type->flags | FLAG_TOKEN_FD;

	if ((def->flags & ~accepted) != 0)
		return xdpb_fail(EINVAL, "this type cannot have the flags %#x",
		                 def->flags & ~accepted);
	if ((def->flags & PROGRAM_ACCESS) == PROGRAM_ACCESS)
		return xdpb_fail(EINVAL, "it cannot be both read-only and write-only to programs");
	if (def->extra != 0 && def->type != BPF_MAP_TYPE_BLOOM_FILTER)
		return xdpb_fail(EINVAL, "this type has no use for map_extra");
	if ((type->traits & XDPB_MAP_LRU) != 0 && (def->flags & BPF_F_NO_PREALLOC) != 0)
		return xdpb_fail(XDPB_ENOTSUPP, "an LRU map cannot have BPF_F_NO_PREALLOC");
	if ((def->flags & BPF_F_NUMA_NODE) != 0 &&
	    ((type->traits & XDPB_MAP_PER_CPU) != 0 || (def->flags & BPF_F_NO_COMMON_LRU) != 0))
		return xdpb_fail(EINVAL,
		                 "a map with a part for each CPU cannot have BPF_F_NUMA_NODE");
	return 0;
}

static int
check_definition(const struct xdpb_map_def *def)
{
	const struct xdpb_map_type *type = &types[def->type];
	int error = check_flags(def, type);

	if (error == 0)
		error = check_size("key", def->key_size, type->key);
	if (error == 0)
		error = check_size("value", def->value_size, type->value);
	if (error != 0)
		return error;
	/* libbpf gives such a perf array a slot for each CPU. */
	if (def->max_entries == 0 && def->type != BPF_MAP_TYPE_PERF_EVENT_ARRAY)
		return xdpb_fail(EINVAL, "max_entries is 0");
	if (def->has_lock && def->lock_offset + (uint64_t)sizeof(uint32_t) > def->value_size)
		return xdpb_fail(EINVAL, "its spin lock lies outside the value");
	if (type->ops->check != NULL)
		error = type->ops->check(def);
	if (error == 0 && (type->traits & XDPB_MAP_PER_CPU) != 0 &&
	    def->value_size > MAX_PER_CPU_VALUE)
		return xdpb_fail(E2BIG, "a per-CPU value can have at most %d bytes",
		                 MAX_PER_CPU_VALUE);
	if (error == 0 && (def->flags & CONTROL_ACCESS) == CONTROL_ACCESS)
		return xdpb_fail(EINVAL, "it cannot be both read-only and write-only");
	return error;
}

static int
check_template(const struct xdpb_map_def *inner)
{
	if (inner == NULL)
		return xdpb_fail(EBADF, "it does not say what its inner maps are like");
	if ((types[inner->type].traits & XDPB_MAP_HOLDS_MAPS) != 0)
		return xdpb_fail(EINVAL, "maps of maps cannot be nested");
	if (inner->type == BPF_MAP_TYPE_PROG_ARRAY)
		return xdpb_fail(XDPB_ENOTSUPP, "a program array cannot be an inner map");

	int error = check_definition(inner);

	return error != 0 ? xdpb_fail(-error, "in its inner maps, %s", xdpb_last_error()) : 0;
}

/* The definition as it stands once libbpf and the kernel have created the map. */
static struct xdpb_map_def
settle(const struct xdpb_map_def *declared, const struct xdpb_map_type *type, uint32_t cpus)
{
	struct xdpb_map_def def = *declared;

	/* The kernel refuses such fields, whereupon libbpf creates the map without its BTF. */
	if ((type->traits & XDPB_MAP_LOCKABLE) == 0 || (def.flags & PROGRAM_ACCESS) != 0)
		def.has_lock = false;
	if ((type->traits & XDPB_MAP_TIMED) == 0 || (def.flags & PROGRAM_ACCESS) != 0)
		def.has_timer = false;
	if (def.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY && def.max_entries == 0)
		def.max_entries = cpus;
	if (def.type == BPF_MAP_TYPE_DEVMAP || def.type == BPF_MAP_TYPE_DEVMAP_HASH)
		def.flags |= BPF_F_RDONLY_PROG;
	return def;
}

int
xdpb_map_check_inner(const struct xdpb_map *outer, const struct xdpb_map *inner)
{
	if (inner == NULL)
		return -EBADF;

	const struct xdpb_map_def *def = &inner->def;
	struct xdpb_map_def model = settle(outer->def.inner, inner->type, outer->cpus);
	bool indexed = def->type == BPF_MAP_TYPE_XSKMAP || def->type == BPF_MAP_TYPE_PERCPU_ARRAY ||
	               def->type == BPF_MAP_TYPE_ARRAY;

	if (inner->unsupported != NULL || inner->cpus != outer->cpus || def->type != model.type ||
	    def->key_size != model.key_size || def->value_size != model.value_size ||
	    ((def->flags ^ model.flags) & ~CONTROL_ACCESS) != 0 ||
	    def->has_lock != model.has_lock ||
	    (def->has_lock && def->lock_offset != model.lock_offset) ||
	    def->has_timer != model.has_timer ||
	    (def->has_timer && def->timer_offset != model.timer_offset))
		return -EINVAL;
	if (indexed && (def->flags & BPF_F_INNER_MAP) == 0 && def->max_entries != model.max_entries)
		return -EINVAL;
	return 0;
}

static void *
refuse_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	(void)map;
	(void)key;
	(void)cpu;
	return NULL;
}

static int
refuse_update(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
              uint32_t cpu)
{
	(void)map;
	(void)key;
	(void)value;
	(void)flags;
	(void)cpu;
	return -EINVAL;
}

static uint64_t
skip_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu)
{
	(void)map;
	(void)key;
	(void)cpu;
	return 0;
}

static uint32_t
skip_prefetch_value(const struct xdpb_map *map, uint64_t hint, uint32_t cpu)
{
	(void)map;
	(void)hint;
	(void)cpu;
	return 0;
}

static struct xdpb_map *
allocate(const struct xdpb_map_def *def, const struct xdpb_map_type *type, uint32_t cpus)
{
	size_t size = xdpb_memory_span(1, type->ops->size);
	struct xdpb_map *map = aligned_alloc(RTE_CACHE_LINE_SIZE, size);

	if (map == NULL) {
		xdpb_set_error(ENOMEM, "out of memory");
		return NULL;
	}
	memset(map, 0, size);
	map->lookup = refuse_lookup;
	map->update = refuse_update;
	map->prefetch = skip_prefetch;
	map->prefetch_value = skip_prefetch_value;
	map->cache_size = xdpb_memory_cache_size();
	map->type = type;
	map->def = settle(def, type, cpus);
	map->cpus = cpus;
	pthread_mutex_init(&map->control_lock, NULL);
	return map;
}

static struct xdpb_map *
create_unsupported(const struct xdpb_map_def *def, uint32_t cpus, const char reason[REASON_SIZE])
{
	struct xdpb_map *map = allocate(def, &unsupported_type, cpus);

	if (map != NULL)
		map->unsupported =
			memcpy(((struct unsupported_map *)map)->reason, reason, REASON_SIZE);
	return map;
}

static struct xdpb_map *
create(const struct xdpb_map_def *def, uint32_t cpus)
{
	bool outer = xdpb_map_type_has(def->type, XDPB_MAP_HOLDS_MAPS);
	char reason[REASON_SIZE] = "";

	if (cpus == 0 || cpus > XDPB_MAP_MAX_CPUS) {
		xdpb_set_error(EINVAL, "the number of CPUs must be 1 to %d", XDPB_MAP_MAX_CPUS);
		return NULL;
	}
	if (def->type == BPF_MAP_TYPE_UNSPEC) {
		xdpb_set_error(EINVAL, "it has no type");
		return NULL;
	}
	if (lacks_feature(def, reason) ||
	    (outer && def->inner != NULL && lacks_feature(def->inner, reason)))
		return create_unsupported(def, cpus, reason);
	if (check_definition(def) != 0 || (outer && check_template(def->inner) != 0))
		return NULL;

	struct xdpb_map *map = allocate(def, &types[def->type], cpus);
	int error = map != NULL ? map->type->ops->init(map) : 0;

	if (error == 0 && map != NULL && map->def.has_timer)
		error = xdpb_timers_create(map);
	if (error == 0)
		return map;
	xdpb_map_destroy(map);
	errno = -error;
	return NULL;
}

struct xdpb_map *
xdpb_map_create(const struct xdpb_map_def *def, uint32_t cpus)
{
	struct xdpb_map *map = create(def, cpus);

	if (map == NULL)
		xdpb_set_error(errno, "cannot create map '%s' (%s): %s", def->name,
		               xdpb_map_type_name(def->type), xdpb_last_error());
	return map;
}

struct xdpb_map *
xdpb_map_create_index(const struct xdpb_map *map, uint32_t value_size)
{
	const struct xdpb_map_def def = {
		.name = map->def.name,
		.type = BPF_MAP_TYPE_HASH,
		.key_size = map->def.key_size,
		.value_size = value_size,
		.max_entries = map->def.max_entries,
		.flags = map->def.flags & BPF_F_NO_PREALLOC,
	};

	return create(&def, 1);
}

void
xdpb_map_destroy(struct xdpb_map *map)
{
	if (map == NULL)
		return;
	xdpb_timers_destroy(map->timers);
	if (map->type->ops->release != NULL)
		map->type->ops->release(map);
	xdpb_memory_release(map);
	pthread_mutex_destroy(&map->control_lock);
	free(map);
}
