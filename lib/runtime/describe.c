/* SPDX-License-Identifier: BSD-3-Clause */
/* A program as JSON. A NULL from jansson makes each enclosing call fail in turn. */
#include <string.h>

#include <jansson.h>

#include "common/error.h"
#include "runtime/holder.h"
#include "runtime/load.h"

enum {
	MAX_TEXT = 1024,
	SECONDS_DIGITS = 6,
};

static json_t *
text(const char *raw)
{
	char safe[MAX_TEXT];

	return raw != NULL ? json_string(xdpb_text_escape(safe, sizeof(safe), raw, strlen(raw)))
	                   : NULL;
}

static json_t *
append(json_t *list, json_t *item)
{
	if (json_array_append_new(list, item) == 0)
		return list;
	json_decref(list);
	return NULL;
}

static json_t *
describe_site(const struct xdpb_site *site)
{
	bool located = site->file != NULL;

	return json_pack("{s:o, s:o*, s:I, s:o*, s:o*, s:o*, s:I}", "check", text(site->check),
	                 "function", text(site->function), "instruction", (json_int_t)site->insn,
	                 "file", text(site->file), "line",
	                 located ? json_integer(site->line) : NULL, "source",
	                 located ? text(site->source) : NULL, "failures",
	                 (json_int_t)__atomic_load_n(&site->failures, __ATOMIC_RELAXED));
}

static json_t *
describe_sites(const struct xdpb_compiled *compiled, uint32_t first, uint32_t end)
{
	json_t *list = json_array();

	for (uint32_t i = first; i < end; i++)
		list = append(list, describe_site(&compiled->sites[i]));
	return list;
}

static json_t *
describe_helpers(const struct xdpb_compiled *compiled)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < compiled->helper_count; i++) {
		const struct xdpb_helper *helper = compiled->helpers[i];

		list = append(list, json_pack("{s:s, s:b, s:b}", "name", helper->name, "uses_clock",
		                              (helper->flags & XDPB_HELPER_USES_CLOCK) != 0,
		                              "uses_random",
		                              (helper->flags & XDPB_HELPER_USES_RANDOM) != 0));
	}
	return list;
}

static json_t *
describe_maps(const struct xdpb_scope *scope)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < scope->map_count; i++)
		list = append(list, text(scope->maps[i]->def.name));
	return list;
}

static json_t *
describe_reach(const struct xdpb_program *program)
{
	struct xdpb_reach reach = {0};
	json_t *list = NULL;

	/* All that a loaded program reaches is loaded, so the walk changes nothing. */
	if (xdpb_program_reach((struct xdpb_program *)program, &reach) == 0)
		list = json_array();
	for (uint32_t i = 1; i < reach.programs.count; i++)
		list = append(list, text(reach.programs.items[i].program->def->name));
	xdpb_reach_free(&reach);
	return list;
}

static json_t *
describe_loaded(const struct xdpb_program *program)
{
	const struct xdpb_compiled *compiled = program->compiled;

	return json_pack("{s:s, s:I, s:I, s:f, s:I, s:o, s:o, s:o, s:o, s:o}", "engine",
	                 compiled->engine_name, "instructions",
	                 (json_int_t)program->code->insn_count, "regions",
	                 (json_int_t)compiled->region_count, "load_seconds",
	                 (double)program->load_nanoseconds / 1e9, "proven",
	                 (json_int_t)compiled->proven_count, "maps",
	                 describe_maps(&compiled->scope), "helpers", describe_helpers(compiled),
	                 "guards", describe_sites(compiled, 0, compiled->guard_count), "aborts",
	                 describe_sites(compiled, compiled->guard_count, compiled->site_count),
	                 "reaches", describe_reach(program));
}

char *
xdpb_program_describe(const struct xdpb_program *program)
{
	const struct xdpb_image_program *def = program->def;
	char *result = NULL;

	pthread_mutex_lock(&program->object->lock);
	bool loaded = program->compiled != NULL;
	json_t *root =
		json_pack("{s:o, s:o, s:I, s:s, s:b, s:b}", "name", text(def->name), "section",
	                  text(def->section), "id", (json_int_t)program->target.id, "attach",
	                  xdpb_attach_name(def->attach), "frags", def->frags, "loaded", loaded);
	if (!loaded || json_object_update_new(root, describe_loaded(program)) == 0)
		result = json_dumps(root, JSON_REAL_PRECISION(SECONDS_DIGITS));
	pthread_mutex_unlock(&program->object->lock);
	json_decref(root);
	if (result == NULL)
		xdpb_object_blame(program->object, xdpb_fail_memory());
	return result;
}
