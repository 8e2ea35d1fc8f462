/* SPDX-License-Identifier: BSD-3-Clause */
/* What --map-size, --map-flags and --inner-map say of the maps, before those are created. */
#ifndef XDPBURST_APP_MAP_OPTIONS_H
#define XDPBURST_APP_MAP_OPTIONS_H

#include "message.h"
#include "shared_options.h"

struct inner_shape {
	uint32_t type; /* 0 keeps the object's template. */
	uint32_t key_size;
	uint32_t value_size;
	uint32_t max_entries;
	uint32_t flags;
};

struct map_change {
	char *name;
	uint32_t max_entries; /* 0 keeps the object's. */
	bool has_flags;
	uint32_t flags;
	struct inner_shape inner;
};

/* One for each map that an option names. */
struct map_changes {
	struct map_change *items;
	size_t count;
};

/* Prints why it fails. Call map_changes_free() even then. */
enum status map_changes_parse(struct map_changes *changes, const struct shared_options *options);
void map_changes_free(struct map_changes *changes);

/* NULL if no option names the map. */
const struct map_change *map_changes_find(const struct map_changes *changes, const char *name);

#endif
