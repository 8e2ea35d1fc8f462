/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/base.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <sys/uio.h>

#include <rte_common.h>

#include "common/error.h"
#include "mapfile/format.h"

struct xdpb_base *
xdpb_base_create(void)
{
	struct xdpb_base *base = calloc(1, sizeof(*base));

	if (base == NULL)
		xdpb_fail_memory();
	return xdpb_base_share(base);
}

struct xdpb_base *
xdpb_base_share(struct xdpb_base *base)
{
	if (base != NULL)
		base->users++;
	return base;
}

static void
free_map(void *item)
{
	struct xdpb_base_map *map = item;

	free(map->rows);
	free(map);
}

void
xdpb_base_release(struct xdpb_base *base)
{
	if (base == NULL || --base->users != 0)
		return;
	tdestroy(base->by_name, free_map);
	free((void *)base->maps.items);
	free(base);
}

static int
compare_names(const void *first, const void *second)
{
	return strcmp(((const struct xdpb_base_map *)first)->name,
	              ((const struct xdpb_base_map *)second)->name);
}

struct xdpb_base_map *
xdpb_base_find(const struct xdpb_base *base, const char *name)
{
	const struct xdpb_base_map wanted = {.name = (char *)name};
	struct xdpb_base_map **found =
		base != NULL ? tfind(&wanted, &base->by_name, compare_names) : NULL;

	return found != NULL ? *found : NULL;
}

struct xdpb_base_map *
xdpb_base_need(struct xdpb_base *base, const char *name)
{
	struct xdpb_base_map *map = xdpb_base_find(base, name);
	size_t name_size = strlen(name) + 1;

	if (map != NULL)
		return map;
	map = calloc(1, sizeof(*map) + name_size);
	if (map != NULL)
		map->name = memcpy(map + 1, name, name_size);
	if (map == NULL || tsearch(map, &base->by_name, compare_names) == NULL) {
		free(map);
		xdpb_fail_memory();
		return NULL;
	}
	return XDPB_PUSH(&base->maps, map) ? map : NULL;
}

int
xdpb_base_exchange(struct xdpb_base *first, struct xdpb_base *second, const char *name)
{
	struct xdpb_base_map *a = xdpb_base_need(first, name);
	struct xdpb_base_map *b = xdpb_base_need(second, name);

	if (a == NULL || b == NULL)
		return -ENOMEM;
	RTE_SWAP(*a, *b);
	RTE_SWAP(a->name, b->name);
	return 0;
}

static size_t
row_size(const struct xdpb_base_map *map)
{
	return sizeof(struct xdpb_base_row) + RTE_ALIGN_CEIL(map->key_size, sizeof(uint64_t));
}

struct xdpb_base_row *
xdpb_base_row_at(const struct xdpb_base_map *map, uint32_t index)
{
	return (struct xdpb_base_row *)(map->rows + (index * row_size(map)));
}

int
xdpb_base_add(struct xdpb_base_map *map, const void *key, uint32_t key_size, uint64_t digest)
{
	if (map->rows != NULL && key_size != map->key_size)
		return xdpb_fail(EINVAL, "the keys of map '%s' differ in size", map->name);
	map->key_size = key_size;
	if (map->count == map->capacity &&
	    !xdpb_vector_grow((void *)&map->rows, &map->capacity, row_size(map)))
		return -ENOMEM;

	struct xdpb_base_row *row = xdpb_base_row_at(map, map->count);
	row->digest = digest;
	row->mark = map->count++;
	memcpy(row->key, key, key_size);
	return 0;
}

static int
compare_rows(const void *first, const void *second, void *map)
{
	const struct xdpb_base_row *a = first;
	const struct xdpb_base_row *b = second;

	return memcmp(a->key, b->key, ((const struct xdpb_base_map *)map)->key_size)
	               ?: (a->mark > b->mark) - (a->mark < b->mark);
}

void
xdpb_base_sort(struct xdpb_base_map *map, bool sum)
{
	struct xdpb_base_row *last = NULL;
	uint32_t count = 0;

	if (map->rows == NULL)
		return;
	qsort_r(map->rows, map->count, row_size(map), compare_rows, map);
	for (uint32_t i = 0; i < map->count; i++) {
		const struct xdpb_base_row *row = xdpb_base_row_at(map, i);

		if (last != NULL && memcmp(last->key, row->key, map->key_size) == 0)
			last->digest = row->digest + (sum ? last->digest : 0);
		else
			last = memmove(xdpb_base_row_at(map, count++), row, row_size(map));
		last->mark = 0;
	}
	map->count = count;
}

static int
compare_key(const void *wanted, const void *row)
{
	const struct iovec *key = wanted;

	return memcmp(key->iov_base, ((const struct xdpb_base_row *)row)->key, key->iov_len);
}

struct xdpb_base_row *
xdpb_base_lookup(const struct xdpb_base_map *map, const void *key, uint32_t key_size)
{
	if (map == NULL || map->rows == NULL || map->key_size != key_size)
		return NULL;
	return bsearch(&(struct iovec){(void *)key, key_size}, map->rows, map->count, row_size(map),
	               compare_key);
}

static bool
includes(const struct xdpb_base *whole, const struct xdpb_base *part)
{
	for (uint32_t i = 0; i < part->maps.count; i++) {
		const struct xdpb_base_map *map = part->maps.items[i];
		const struct xdpb_base_map *other = xdpb_base_find(whole, map->name);

		for (uint32_t j = 0; j < map->count; j++) {
			const struct xdpb_base_row *row = xdpb_base_row_at(map, j);
			const struct xdpb_base_row *same =
				xdpb_base_lookup(other, row->key, map->key_size);

			if (same == NULL || same->digest != row->digest)
				return false;
		}
	}
	return true;
}

bool
xdpb_base_equal(const struct xdpb_base *first, const struct xdpb_base *second)
{
	return first != NULL && second != NULL && includes(first, second) &&
	       includes(second, first);
}

void
xdpb_base_write(const struct xdpb_base *base, FILE *out)
{
	fputs("{", out);
	for (uint32_t i = 0; i < base->maps.count; i++) {
		const struct xdpb_base_map *map = base->maps.items[i];

		fputs(i == 0 ? "\n    " : ",\n    ", out);
		xdpb_write_name(out, map->name);
		fputs(": [", out);
		for (uint32_t j = 0; j < map->count; j++) {
			const struct xdpb_base_row *row = xdpb_base_row_at(map, j);

			fputs(j == 0 ? "\n      \"" : ",\n      \"", out);
			xdpb_write_hex(out, row->key, map->key_size);
			fprintf(out, " %" PRIx64 "\"", row->digest);
		}
		fputs("]", out);
	}
	fputs("}", out);
}

/* The key is decoded in place. */
static int
read_row(struct xdpb_base_map *map, const struct xdpb_reader *reader)
{
	static const char digits[] = "0123456789abcdef";
	const char *hex = reader->text + 1;
	size_t length = strspn(hex, digits);
	char *end = NULL;
	uint64_t digest = strtoull(hex + length, &end, 16);

	if (length == 0 || length % 2 != 0 || hex[length] != ' ' || *end != '"')
		return xdpb_fail(EINVAL, "it is damaged in line %zu", reader->line);
	for (size_t i = 0; i < length; i += 2)
		reader->text[i / 2] = (char)((strchr(digits, hex[i]) - digits) << 4 |
		                             (strchr(digits, hex[i + 1]) - digits));
	return xdpb_base_add(map, reader->text, length / 2, digest);
}

static int
read_map(struct xdpb_base_map *map, struct xdpb_reader *reader)
{
	int result = xdpb_reader_enter(reader, '[');

	while (result == 0 && (result = xdpb_reader_item(reader)) > 0)
		result = read_row(map, reader);
	xdpb_base_sort(map, false);
	return result;
}

int
xdpb_base_read(struct xdpb_base *base, struct xdpb_reader *reader)
{
	char name[XDPB_NAME_SIZE];
	int result = xdpb_reader_enter(reader, '{');

	while (result == 0 && (result = xdpb_reader_member(reader, name)) > 0) {
		struct xdpb_base_map *map = xdpb_base_need(base, name);

		result = map != NULL ? read_map(map, reader) : -ENOMEM;
	}
	return result;
}
