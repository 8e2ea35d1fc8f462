/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Options that mean the same in every command. Embed `struct shared_options` in the command's
 * structure, and list the groups that make sense for it:
 *
 *	{object_option_specs, offsetof(struct config, shared)},
 */
#ifndef XDPBURST_APP_SHARED_OPTIONS_H
#define XDPBURST_APP_SHARED_OPTIONS_H

#include <xdpburst.h>

#include "options.h"

#define DEFAULT_BURST 32

struct shared_options {
	const char *prog;
	unsigned int engine; /* An index into engine_names. */
	const char *maps;
	const char *network; /* NULL for the command's default. */
	const char *state;   /* The file of --state. */
	struct string_list globals;
	struct string_list map_sizes;
	struct string_list map_flags;
	struct string_list inner_maps;
	struct string_list added_files;
	struct string_list shared_maps;
	const char *dump_maps;
	struct string_list only_maps;
	uint32_t burst;    /* The command's defaults set this to DEFAULT_BURST. */
	uint32_t disabled; /* xdpb_disable values, which only the benchmark suite sets. */
	enum xdpb_auto_llvm auto_llvm; /* What --engine auto means for the command. */
	/* In fwd: the objects opened so far, ending in NULL. A name may then be another's. */
	struct xdpb_object *const *other_objects;
	bool keep_code;
	bool gro;
	bool json;
};

extern const char *const engine_names[];

extern const struct option_spec object_option_specs[];  /* --prog, --maps, --with and the like */
extern const struct option_spec dump_option_specs[];    /* --dump-maps, --only-map */
extern const struct option_spec burst_option_specs[];   /* --burst */
extern const struct option_spec gro_option_specs[];     /* --gro */
extern const struct option_spec network_option_specs[]; /* --network */
extern const struct option_spec json_option_specs[];    /* --json */

#endif
