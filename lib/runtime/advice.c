/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds which of the command's options would let a map be created, by trying them. */
#include <stdlib.h>

#include <rte_common.h>

#include "runtime/object.h"

enum {
	MAX_ADVICE = 512
};

enum cure {
	CURE_SIZE = 1 << 0,
	CURE_FLAGS = 1 << 1,
	CURE_INNER = 1 << 2,
	ALL_CURES = CURE_SIZE | CURE_FLAGS | CURE_INNER,
};

static uint32_t
least_size(const struct xdpb_map_def *def)
{
	return def->type == BPF_MAP_TYPE_RINGBUF ? 4096 : 1;
}

static bool
is_cured(struct xdpb_map_def def, uint32_t cpus, unsigned int cures)
{
	static const struct xdpb_map_def plain = {.name = "",
	                                          .type = BPF_MAP_TYPE_ARRAY,
	                                          .key_size = 4,
	                                          .value_size = 4,
	                                          .max_entries = 1};

	if ((cures & CURE_SIZE) != 0)
		def.max_entries = least_size(&def);
	if ((cures & CURE_FLAGS) != 0)
		def.flags = def.type == BPF_MAP_TYPE_LPM_TRIE ? BPF_F_NO_PREALLOC : 0;
	if ((cures & CURE_INNER) != 0)
		def.inner = &plain;

	struct xdpb_map *map = xdpb_map_create(&def, cpus);
	const bool is_created = map != NULL;

	xdpb_map_destroy(map);
	return is_created;
}

/* A trial does not count against the context's memory, so `is_too_large` tells of that. */
static void
advise(char advice[MAX_ADVICE], const struct xdpb_map_def *def, uint32_t cpus, bool is_too_large)
{
	const struct {
		enum cure cure;
		const char *option;
		const char *value;
	} options[] = {
		{CURE_SIZE, "map-size", def->type == BPF_MAP_TYPE_RINGBUF ? "BYTES" : "ENTRIES"},
		{CURE_FLAGS, "map-flags", "FLAGS"},
		{CURE_INNER, "inner-map", "TYPE,KEY_SIZE,VALUE_SIZE,ENTRIES[,FLAGS]"},
	};

	if ((!is_too_large && is_cured(*def, cpus, 0)) || !is_cured(*def, cpus, ALL_CURES))
		return;
	for (size_t i = 0; i < RTE_DIM(options); i++) {
		const size_t used = strlen(advice);

		if ((options[i].cure == CURE_SIZE && is_too_large) ||
		    !is_cured(*def, cpus, ALL_CURES & ~options[i].cure))
			snprintf(advice + used, MAX_ADVICE - used, " --%s %s=%s", options[i].option,
			         def->name, options[i].value);
	}
}

int
xdpb_object_suggest_options(const struct xdpb_object *object, int result)
{
	const struct xdpb_object_map *failed = object->failed_map;
	char *cause = result != 0 && failed != NULL ? strdup(xdpb_last_error()) : NULL;
	char advice[MAX_ADVICE] = "";

	if (cause == NULL)
		return result;
	/* Later maps may need options too, unless none helps this one. */
	for (uint32_t i = failed->index; i < object->maps.count && strlen(advice) < MAX_ADVICE / 2;
	     i++) {
		const struct xdpb_object_map *entry = object->maps.items[i];
		const struct xdpb_map_def *def = &entry->source.def;

		if (entry->map == NULL && !entry->source.is_section)
			advise(advice, def, object->cpus,
			       entry == failed && result == -ENOMEM &&
			               def->max_entries > least_size(def));
		if (advice[0] == '\0')
			break;
	}
	xdpb_set_error(-result, "%s%s%s", cause, advice[0] != '\0' ? "; give" : "", advice);
	free(cause);
	return result;
}
