/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/shape.h"

#include <string.h>

#include "common/error.h"
#include "map/contents.h"

enum {
	DEFAULT_BLOOM_HASHES = 5
};

static const struct xdpb_layout u8 = {.kind = XDPB_LAYOUT_INTEGER, .size = 1};
static const struct xdpb_layout u32 = {.kind = XDPB_LAYOUT_INTEGER, .size = 4};
static const struct xdpb_layout program = {.kind = XDPB_LAYOUT_PROGRAM, .size = 4};
static const struct xdpb_layout no_program = {.kind = XDPB_LAYOUT_PROGRAM};
static const struct xdpb_layout inner_map = {.kind = XDPB_LAYOUT_MAP, .size = 4};

/* The union that ends struct bpf_devmap_val and struct bpf_cpumap_val. */
static const struct xdpb_member bpf_prog_members[] = {
	{.name = "fd", .layout = &program},
	{.name = "id", .layout = &program},
};
static const struct xdpb_layout bpf_prog = {
	.kind = XDPB_LAYOUT_RECORD,
	.size = 4,
	.count = RTE_DIM(bpf_prog_members),
	.members = bpf_prog_members,
	.bare = bpf_prog_members,
};

static const struct xdpb_layout bloom_bits = {
	.kind = XDPB_LAYOUT_ARRAY,
	.size = XDPB_BLOOM_PIECE_SIZE,
	.count = XDPB_BLOOM_PIECE_SIZE,
	.element = &u8,
};
#define PIECE_MEMBER(member, type) \
	{.name = #member,          \
	 .layout = &(type),        \
	 .bit_offset = 8 * offsetof(struct xdpb_bloom_piece, member)}
static const struct xdpb_member bloom_members[] = {
	PIECE_MEMBER(format, u32),      PIECE_MEMBER(hashes, u32), PIECE_MEMBER(zero_seed, u32),
	PIECE_MEMBER(value_size, u32),  PIECE_MEMBER(size, u32),   PIECE_MEMBER(offset, u32),
	PIECE_MEMBER(bits, bloom_bits),
};
const struct xdpb_layout xdpb_bloom_piece_layout = {
	.kind = XDPB_LAYOUT_RECORD,
	.size = sizeof(struct xdpb_bloom_piece),
	.count = RTE_DIM(bloom_members),
	.members = bloom_members,
};

/* The types that dictate their values. */
static const struct type_row {
	const struct xdpb_layout *value;
	const char *destination; /* the first member of a redirect map's value */
} type_rows[BPF_MAP_TYPE_BLOOM_FILTER + 1] = {
	[BPF_MAP_TYPE_PROG_ARRAY] = {.value = &program},
	[BPF_MAP_TYPE_ARRAY_OF_MAPS] = {.value = &inner_map},
	[BPF_MAP_TYPE_HASH_OF_MAPS] = {.value = &inner_map},
	[BPF_MAP_TYPE_XSKMAP] = {.value = &u32},
	[BPF_MAP_TYPE_DEVMAP] = {.destination = "ifindex"},
	[BPF_MAP_TYPE_DEVMAP_HASH] = {.destination = "ifindex"},
	[BPF_MAP_TYPE_CPUMAP] = {.destination = "qsize"},
};

uint8_t *
xdpb_bloom_describe(struct xdpb_map *map, struct xdpb_bloom_piece *piece)
{
	size_t word_count = 0;
	uint64_t *words = xdpb_bloom_words(map, &word_count);

	*piece = (struct xdpb_bloom_piece){
		.format = XDPB_BLOOM_FORMAT,
		.hashes = map->def.extra != 0 ? (uint32_t)map->def.extra : DEFAULT_BLOOM_HASHES,
		.zero_seed = (map->def.flags & BPF_F_ZERO_SEED) != 0,
		.value_size = map->def.value_size,
		.size = (uint32_t)(word_count * sizeof(*words)),
	};
	return (uint8_t *)words;
}

/* A record with room for `count` members, to which `*members` is set. */
static struct xdpb_layout *
new_record(struct xdpb_arena *arena, uint32_t size, uint32_t count, struct xdpb_member **members)
{
	struct xdpb_layout *record = XDPB_ARENA_NEW(arena, struct xdpb_layout, 1);

	*members = XDPB_ARENA_NEW(arena, struct xdpb_member, count);
	if (record == NULL || *members == NULL)
		return NULL;
	*record =
		(struct xdpb_layout){.kind = XDPB_LAYOUT_RECORD, .size = size, .members = *members};
	return record;
}

/* The same whatever the program has declared, whose own member names are taken too. */
static const struct xdpb_layout *
redirect_value(struct xdpb_arena *arena, const char *destination,
               const struct xdpb_layout *declared)
{
	uint32_t declared_count = declared->kind == XDPB_LAYOUT_RECORD ? declared->count : 0;
	bool has_room = declared->size >= u32.size + program.size;
	uint64_t program_offset = has_room ? 32 : 0;
	const struct xdpb_member own[] = {
		{destination, &u32, 0, 0, false},
		{"prog", has_room ? &program : &no_program, program_offset, 0, false},
		{"bpf_prog", has_room ? &bpf_prog : &no_program, program_offset, 0, true},
	};
	struct xdpb_member *members = NULL;
	struct xdpb_layout *record =
		new_record(arena, declared->size, RTE_DIM(own) + declared_count, &members);

	if (record == NULL)
		return NULL;
	memcpy(members, own, sizeof(own));
	record->count = RTE_DIM(own);
	record->bare = members;
	for (uint32_t i = 0; i < declared_count; i++) {
		struct xdpb_member alias = declared->members[i];

		alias.alias = true;
		if (alias.bit_offset == 32 && alias.bits == 0 &&
		    alias.layout->size == bpf_prog.size)
			alias.layout = &bpf_prog;
		members[record->count++] = alias;
	}
	return record;
}

/* For an LPM trie that declares only the size of its key. */
static const struct xdpb_layout *
prefix_key(struct xdpb_arena *arena, uint32_t size)
{
	const struct xdpb_layout *data = xdpb_layout_of(arena, NULL, 0, size - u32.size);
	const struct xdpb_member own[] = {
		{"prefixlen", &u32, 0, 0, false},
		{"data", data, 32, 0, false},
		{"addr", data, 32, 0, true},
	};
	struct xdpb_member *members = NULL;
	struct xdpb_layout *record = new_record(arena, size, RTE_DIM(own), &members);

	if (record == NULL || data == NULL)
		return NULL;
	memcpy(members, own, sizeof(own));
	record->count = RTE_DIM(own);
	return record;
}

static const struct xdpb_layout *
value_layout(struct xdpb_arena *arena, const struct xdpb_image *image,
             const struct xdpb_image_map *map)
{
	const struct type_row *row = &type_rows[map->def.type];

	if (map->is_section)
		return map->variables;
	if (row->value != NULL)
		return row->value;

	const struct xdpb_layout *declared =
		xdpb_layout_of(arena, image, map->def.btf_value_type, map->def.value_size);
	if (declared == NULL || row->destination == NULL)
		return declared;
	return redirect_value(arena, row->destination, declared);
}

static const struct xdpb_layout *
key_layout(struct xdpb_arena *arena, const struct xdpb_image *image,
           const struct xdpb_image_map *map)
{
	if (map->def.type == BPF_MAP_TYPE_LPM_TRIE && map->def.btf_key_type == 0)
		return prefix_key(arena, map->def.key_size);
	return xdpb_layout_of(arena, image, map->def.btf_key_type, map->def.key_size);
}

int
xdpb_shape_init(struct xdpb_shape *shape, struct xdpb_arena *arena,
                const struct xdpb_object *object, struct xdpb_map *map)
{
	const struct xdpb_object_map *entry = xdpb_object_entry_of(object, map);
	const struct xdpb_image *image = entry->btf != NULL ? entry->btf->image : NULL;
	const struct xdpb_image_map *source = &entry->source;

	*shape = (struct xdpb_shape){object, source, map, .storage = xdpb_map_storage(map)};
	if (shape->storage == XDPB_STORAGE_NONE)
		return 0;

	const struct type_row *row = &type_rows[map->def.type];
	shape->has_rules = row->value != NULL || row->destination != NULL;
	shape->slots = xdpb_map_is_per_cpu(map) ? map->cpus : 1;
	shape->stride = xdpb_map_value_buffer_size(map) / shape->slots;
	shape->key_bytes = xdpb_arena_alloc(arena, 1, map->def.key_size);
	shape->value_bytes = xdpb_arena_alloc(arena, shape->slots, shape->stride);
	shape->value = value_layout(arena, image, source);
	if (map->def.key_size != 0)
		shape->key = key_layout(arena, image, source);
	if (shape->key_bytes == NULL || shape->value_bytes == NULL || shape->value == NULL ||
	    (map->def.key_size != 0 && shape->key == NULL))
		return xdpb_fail_memory();
	if (shape->value->kind == XDPB_LAYOUT_SECTION)
		shape->typed = shape->value->count != 0;
	else
		shape->typed = shape->has_rules || source->def.btf_key_type != 0 ||
		               source->def.btf_value_type != 0;
	return 0;
}
