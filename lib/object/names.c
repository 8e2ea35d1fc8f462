/* SPDX-License-Identifier: BSD-3-Clause */
#include "object/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int
compare_numbers(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int
compare_names(const void *left, const void *right)
{
	const struct xdpb_name *a = left;
	const struct xdpb_name *b = right;
	int order = strcmp(a->name, b->name);

	return order != 0 ? order : compare_numbers(a->value, b->value);
}

int
xdpb_names_add(xdpb_names *names, const char *name, uint32_t value)
{
	return XDPB_PUSH(names, (struct xdpb_name){name, value}) ? 0 : -ENOMEM;
}

void
xdpb_names_sort(xdpb_names *names)
{
	if (names->count > 1)
		qsort(names->items, names->count, sizeof(*names->items), compare_names);
}

uint32_t
xdpb_names_find(const xdpb_names *names, const char *name)
{
	uint32_t low = 0;
	uint32_t high = names->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (strcmp(names->items[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == names->count || strcmp(names->items[low].name, name) != 0)
		return 0;
	return names->items[low].value;
}

size_t
xdpb_name_essence(const char *name)
{
	size_t length = strlen(name);

	/* The last run of exactly three underscores with a character on both sides. */
	for (size_t end = length; end >= 5; end--) {
		const char *window = name + end - 5;

		if (window[0] != '_' && xdpb_name_starts(window + 1, "___") && window[4] != '_')
			return end - 4;
	}
	return length;
}

const char *
xdpb_name_among(const char *const *list, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(list[i], name) == 0)
			return list[i];
	return NULL;
}

bool
xdpb_name_starts(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

bool
xdpb_name_in_family(const char *name, const char *stem, char separator)
{
	size_t length = strlen(stem);

	return xdpb_name_starts(name, stem) && (name[length] == '\0' || name[length] == separator);
}

uint32_t
xdpb_count_below(const void *items, uint32_t count, size_t item_size, uint64_t key)
{
	uint32_t low = 0;
	uint32_t high = count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (*(const uint32_t *)((const char *)items + middle * item_size) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int
compare_keys(const void *left, const void *right)
{
	return compare_numbers(*(const uint32_t *)left, *(const uint32_t *)right);
}

void
xdpb_sort_by_key(void *items, uint32_t count, size_t item_size)
{
	if (count > 1)
		qsort(items, count, item_size, compare_keys);
}
