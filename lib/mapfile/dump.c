/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes maps as they are read, an entry on each line, in the order of their keys. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <xdpburst/mapfile.h>

#include "common/error.h"
#include "common/sized.h"
#include "map/contents.h"
#include "map/redirect.h"
#include "mapfile/format.h"
#include "mapfile/pages.h"
#include "mapfile/shape.h"
#include "runtime/holder.h"

enum {
	SKIP_BYTES = 4096,
	/* A larger .bss is left out while it is all zeroes, like any array slot. */
	SMALL_SECTION_SIZE = 64 * 1024,
};

struct dump {
	struct xdpb_writer writer;
	struct xdpb_shape shape;
	bool empty; /* the current map's list, so far */
};

static bool
is_zero(const uint8_t *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* The map that the current value names, if it was created after the object was opened. */
static const struct xdpb_map *
created_inner_map(const struct dump *dump)
{
	const struct xdpb_object *object = dump->writer.object;
	uint32_t id = 0;

	if (xdpb_map_value_reference(dump->shape.map, dump->shape.value_bytes, &id) !=
	    XDPB_MAP_REFERS_TO_MAP)
		return NULL;
	return id > object->image->map_count ? xdpb_object_map_by_id(object, id) : NULL;
}

static void
write_part(const struct dump *dump, const struct xdpb_layout *layout, const uint8_t *bytes,
           bool typed)
{
	if (typed)
		xdpb_write_typed(&dump->writer, layout, bytes);
	else
		xdpb_write_raw(&dump->writer, bytes, layout->size);
}

static void
write_key_and_value(const struct dump *dump, bool typed)
{
	const struct xdpb_writer *writer = &dump->writer;
	const struct xdpb_shape *shape = &dump->shape;

	if (shape->key != NULL && !(typed && shape->value->kind == XDPB_LAYOUT_SECTION)) {
		xdpb_write(writer, "\"key\":");
		write_part(dump, shape->key, shape->key_bytes, typed);
		xdpb_write(writer, ",");
	}
	if (!xdpb_map_is_per_cpu(shape->map)) {
		xdpb_write(writer, "\"value\":");
		write_part(dump, shape->value, shape->value_bytes, typed);
		return;
	}
	for (size_t cpu = 0; cpu < shape->slots; cpu++) {
		xdpb_write(writer, cpu == 0 ? "\"values\":[{\"cpu\":" : "},{\"cpu\":");
		xdpb_write_number(writer, cpu);
		xdpb_write(writer, ",\"value\":");
		write_part(dump, shape->value, shape->value_bytes + (cpu * shape->stride), typed);
	}
	xdpb_write(writer, "}]");
}

static void
start_entry(struct dump *dump)
{
	xdpb_write(&dump->writer, dump->empty ? "\n    {" : ",\n    {");
	dump->empty = false;
}

static void
write_entry(struct dump *dump)
{
	const struct xdpb_writer *writer = &dump->writer;
	const struct xdpb_map *inner = created_inner_map(dump);

	if (ferror_unlocked(writer->out))
		return;
	start_entry(dump);
	write_key_and_value(dump, false);
	if (dump->shape.typed) {
		xdpb_write(writer, ",\"formatted\":{");
		write_key_and_value(dump, true);
		xdpb_write(writer, "}");
	}
	if (inner != NULL) {
		xdpb_write(writer, ",\"max_entries\":");
		xdpb_write_number(writer, inner->def.max_entries);
	}
	xdpb_write(writer, "}");
}

/* Reads the value of the shape's key. False if it has none. */
static bool
fetch(const struct xdpb_shape *shape)
{
	struct xdpb_redirect_entry entry;
	uint32_t index;

	if (shape->map->def.type != BPF_MAP_TYPE_XSKMAP)
		return xdpb_map_control_lookup(shape->map, shape->key_bytes, shape->value_bytes,
		                               0) == 0;
	/* As in the kernel, the control plane cannot look a socket up. */
	memcpy(&index, shape->key_bytes, sizeof(index));
	if (!xdpb_redirect_resolve(shape->map, index, &entry))
		return false;
	memcpy(shape->value_bytes, &entry.value, sizeof(entry.value));
	return true;
}

static void
write_index(struct dump *dump, uint32_t index)
{
	memcpy(dump->shape.key_bytes, &index, sizeof(index));
	if (fetch(&dump->shape))
		write_entry(dump);
}

static int
dump_slots(struct dump *dump)
{
	for (uint32_t index = 0; index < dump->shape.map->def.max_entries; index++)
		write_index(dump, index);
	return 0;
}

/* Whether any CPU has anything but zeroes in `count` values from `index` on. */
static bool
holds_data(const struct xdpb_shape *shape, const struct xdpb_pages *pages, uint64_t index,
           uint64_t count)
{
	const struct xdpb_array_layout *array = &shape->map->array;
	size_t size = ((count - 1) * array->stride) + shape->value->size;

	for (uint32_t cpu = 0; cpu < shape->slots; cpu++) {
		const uint8_t *start =
			array->values + (index * array->stride) + (cpu * array->cpu_stride);

		if (xdpb_pages_touched(pages, start, size) && !is_zero(start, size))
			return true;
	}
	return false;
}

static int
dump_array(struct dump *dump)
{
	const struct xdpb_shape *shape = &dump->shape;
	const struct xdpb_map *map = shape->map;
	uint64_t count = map->def.max_entries;
	uint64_t step = MAX(SKIP_BYTES / map->array.stride, 1);
	struct xdpb_pages pages;

	if (shape->value->kind == XDPB_LAYOUT_SECTION &&
	    (shape->value->size <= SMALL_SECTION_SIZE ||
	     dump->writer.object->image->maps[map->id - 1].initial != NULL))
		return dump_slots(dump);
	xdpb_pages_scan(&pages, map->array.values,
	                ((count - 1) * map->array.stride) +
	                        ((shape->slots - 1) * map->array.cpu_stride) + shape->value->size);
	for (uint64_t first = 0; first < count; first += step) {
		uint64_t end = MIN(first + step, count);

		if (!holds_data(shape, &pages, first, end - first))
			continue;
		for (uint64_t index = first; index < end; index++)
			if (holds_data(shape, &pages, index, 1))
				write_index(dump, (uint32_t)index);
	}
	free(pages.touched);
	return 0;
}

/* Numbers go by their value, and all else by its bytes. */
static int
compare_keys(const void *first, const void *second, void *context)
{
	const struct xdpb_layout *key = context;
	const uint8_t *a = first;
	const uint8_t *b = second;

	if (key->kind != XDPB_LAYOUT_INTEGER || (key->flags & XDPB_LAYOUT_BIG_ENDIAN) != 0)
		return memcmp(a, b, key->size);
	for (uint32_t i = key->size; i-- > 0;)
		if (a[i] != b[i])
			return a[i] - b[i];
	return 0;
}

static int
dump_keyed(struct dump *dump)
{
	const struct xdpb_shape *shape = &dump->shape;
	size_t size = shape->key->size;
	/* A key that a running program deletes makes the walk start again. */
	uint64_t limit = shape->map->def.max_entries * UINT64_C(4);
	uint8_t *keys = NULL;
	uint32_t capacity = 0;
	size_t count = 0;

	for (const void *previous = NULL;
	     count < limit &&
	     xdpb_map_control_next_key(shape->map, previous, shape->key_bytes) == 0;
	     previous = shape->key_bytes) {
		if (count == capacity && !xdpb_vector_grow((void *)&keys, &capacity, size)) {
			free(keys);
			return -ENOMEM;
		}
		memcpy(keys + (size * count++), shape->key_bytes, size);
	}
	if (keys == NULL)
		return 0;
	qsort_r(keys, count, size, compare_keys, (void *)shape->key);
	for (const uint8_t *key = keys; key < keys + (count * size); key += size) {
		memcpy(shape->key_bytes, key, size);
		if ((key == keys || memcmp(key - size, key, size) != 0) && fetch(shape))
			write_entry(dump);
	}
	free(keys);
	return 0;
}

static int
dump_sequence(struct dump *dump)
{
	for (uint32_t i = 0; xdpb_queue_read(dump->shape.map, i, dump->shape.value_bytes); i++)
		write_entry(dump);
	return 0;
}

static int
dump_bloom(struct dump *dump)
{
	struct xdpb_bloom_piece piece;
	const uint8_t *bits = xdpb_bloom_describe(dump->shape.map, &piece);
	size_t size = MIN(piece.size, sizeof(piece.bits)); /* both are powers of two */

	for (; piece.offset < piece.size; piece.offset += size) {
		memcpy(piece.bits, bits + piece.offset, size);
		if (is_zero(piece.bits, size))
			continue;
		start_entry(dump);
		xdpb_write(&dump->writer, "\"bloom\":");
		xdpb_write_typed(&dump->writer, &xdpb_bloom_piece_layout, (const uint8_t *)&piece);
		xdpb_write(&dump->writer, "}");
	}
	return 0;
}

static int
dump_map(struct dump *dump, struct xdpb_map *map)
{
	static int (*const dumpers[])(struct dump *) = {
		[XDPB_STORAGE_ARRAY] = dump_array, [XDPB_STORAGE_SLOTS] = dump_slots,
		[XDPB_STORAGE_KEYED] = dump_keyed, [XDPB_STORAGE_SEQUENCE] = dump_sequence,
		[XDPB_STORAGE_BLOOM] = dump_bloom,
	};
	struct xdpb_arena arena = {0};
	int err = xdpb_shape_init(&dump->shape, &arena, map);

	dump->empty = true;
	xdpb_write_name(&dump->writer, map->def.name);
	xdpb_write(&dump->writer, ": [");
	if (err == 0 && dump->shape.storage != XDPB_STORAGE_NONE)
		err = dumpers[dump->shape.storage](dump);
	xdpb_write(&dump->writer, dump->empty ? "]" : "\n  ]");
	xdpb_arena_free(&arena);
	return err != 0 ? xdpb_fail(-err, "map '%s': %s", map->def.name, xdpb_last_error()) : 0;
}

static int
choose_held_map(void *context, uint32_t id)
{
	bool *chosen = context;

	chosen[id - 1] = true;
	return 0;
}

/* A created map that no other holds is left out: a file could not say what it is made from. */
static int
choose_maps(const struct xdpb_object *object, const char *const *only, bool *chosen)
{
	int err = 0;

	for (uint32_t i = 0; err == 0 && only == NULL && i < object->image->map_count; i++) {
		chosen[i] = true;
		if (object->maps.items[i]->def.inner != NULL)
			err = xdpb_holder_walk(object->maps.items[i], choose_held_map, chosen);
	}
	for (; only != NULL && *only != NULL; only++) {
		const struct xdpb_map *map = xdpb_object_need_map(object, *only);

		if (map == NULL)
			return -ENOENT;
		chosen[map->id - 1] = true;
	}
	return err;
}

static int
dump_chosen(const struct xdpb_object *object, FILE *out, const bool *chosen)
{
	struct dump dump = {.writer = {out, object}};
	const char *separator = "\n  ";
	int err = 0;

	flockfile(out);
	xdpb_write(&dump.writer, "{");
	for (uint32_t i = 0; err == 0 && i < object->maps.count; i++) {
		if (!chosen[i])
			continue;
		xdpb_write(&dump.writer, separator);
		separator = ",\n  ";
		err = dump_map(&dump, object->maps.items[i]);
	}
	if (err == 0)
		xdpb_write(&dump.writer, "\n}\n");
	funlockfile(out);

	int cause = fflush(out) != 0 ? errno : EIO;
	if (err == 0 && ferror(out))
		err = xdpb_fail(cause, "cannot write its maps: %s", strerror(cause));
	return err;
}

int
xdpb_object_dump_maps(struct xdpb_object *object, FILE *out, const struct xdpb_dump_opts *opts)
{
	struct xdpb_dump_opts ours;
	int err = xdpb_sized_read(&ours, sizeof(ours), opts);

	if (err != 0)
		return err;

	bool *chosen = calloc(object->maps.count + 1, sizeof(*chosen));
	err = chosen != NULL ? choose_maps(object, ours.only, chosen) : xdpb_fail_memory();
	if (err == 0 && chosen != NULL)
		err = dump_chosen(object, out, chosen);
	free(chosen);
	return xdpb_object_blame(object, err);
}
