/* SPDX-License-Identifier: BSD-3-Clause */
#include "sample.h"

#include <stdlib.h>

#include <rte_common.h>

#include "counters.h"
#include "message.h"

/* Jansson reads a member of NULL as 0. A count that has fallen gives 0 too. */
static void
subtract(json_t *holder, const json_t *before)
{
	static const char *const groups[] = {"counters", "device", "driver"};
	const char *name;
	json_t *count;

	for (size_t i = 0; i < RTE_DIM(groups); i++) {
		const json_t *earlier = json_object_get(before, groups[i]);

		json_object_foreach(json_object_get(holder, groups[i]), name, count) {
			json_int_t growth = json_integer_value(count) -
			                    json_integer_value(json_object_get(earlier, name));

			json_integer_set(count, RTE_MAX(growth, 0));
		}
	}
}

json_t *
sample_since(const json_t *now, const json_t *before)
{
	static const char *const lists[] = {"ports", "workers"};
	json_t *span = must(json_deep_copy(now));
	json_t *row;
	size_t i;

	json_object_set_new(span, "seconds",
	                    json_real(sample_seconds(now) - sample_seconds(before)));
	subtract(span, before);
	for (size_t list = 0; list < RTE_DIM(lists); list++)
		json_array_foreach(json_object_get(span, lists[list]), i, row)
			subtract(row, json_array_get(json_object_get(before, lists[list]), i));
	return span;
}

double
sample_seconds(const json_t *sample)
{
	return json_number_value(json_object_get(sample, "seconds"));
}

uint64_t
sample_count(const json_t *holder, const char *name)
{
	return json_integer_value(json_object_get(json_object_get(holder, "counters"), name));
}

void
sample_report(const json_t *holder, json_t *report, bool with_zeros)
{
	uint64_t *values = must(calloc(xdpb_counter_count(), sizeof(*values)));

	for (uint32_t i = 0; i < xdpb_counter_count(); i++)
		values[i] = sample_count(holder, xdpb_counter_at(i)->name);
	counters_report(values, report, with_zeros);
	free(values);
}

void
sample_copy(json_t *to, const json_t *from, const char *const *keys)
{
	for (; *keys != NULL; keys++)
		json_object_set(to, *keys, json_object_get(from, *keys));
}
