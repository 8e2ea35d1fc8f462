/* SPDX-License-Identifier: BSD-3-Clause */
/* One look over all the facts, before lowering: what the program uses, and where it can fail. */
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "engine/ir/lower.h"
#include "helper/secret.h"

enum {
	/* Beside guards: two loop edges, a helper's misuse, and what is left held at an exit. */
	MAX_SITES_IN_NODE = 4
};

struct survey {
	struct xdpb_lowering *lowering;
	XDPB_VECTOR(const struct xdpb_helper *) helpers;
	uint32_t lookup_count;
	bool failed;
};

static void
note_check(struct survey *survey, const struct xdpb_check *check)
{
	if (check->what == NULL)
		return;
	survey->lowering->compiled->guard_count += check->guards != 0;
	survey->lowering->tracks_origins |= xdpb_check_needs_origin(check);
	/* Where the origin is checked as the program runs, it may be any map's value. */
	if (check->writes && (check->kinds & XDPB_KIND_VALUE))
		survey->lowering->builder.ir->written_maps |=
			(check->guards & XDPB_GUARD_ORIGIN) ? UINT64_MAX : check->maps;
}

static void
note_helper(struct survey *survey, const struct xdpb_call *call)
{
	const struct xdpb_helper *helper = call->helper;

	if (helper->flags & XDPB_HELPER_WRITES_MAP)
		survey->lowering->builder.ir->updated_maps |=
			call->checks[call->map_register - BPF_REG_1].maps;
	survey->lowering->helper_flags |= helper->flags;
	survey->lookup_count += helper->intrinsic == XDPB_INTRINSIC_MAP_LOOKUP;
	if (helper == &xdpb_helper_for_each_next || helper == &xdpb_helper_for_each_key)
		return;
	for (uint32_t i = 0; i < survey->helpers.count; i++)
		if (survey->helpers.items[i] == helper)
			return;
	survey->failed |= !XDPB_PUSH(&survey->helpers, helper);
}

static void
note_seams(struct survey *survey, const struct xdpb_fact *fact)
{
	unsigned int class = BPF_CLASS(fact->insn.code);
	unsigned int bytes = xdpb_insn_bytes(&fact->insn);

	if ((class != BPF_ST && class != BPF_STX) || fact->stack_offset == XDPB_NOT_ON_STACK ||
	    bytes == 8)
		return;
	for (uint32_t at = (uint32_t)fact->stack_offset, end = at + bytes; at <= end; at += bytes)
		survey->lowering->seams[at / 64] |= UINT64_C(1) << at % 64;
}

static void
note_node(struct survey *survey, const struct xdpb_node *node)
{
	bool traps = node->ending == XDPB_END_TRAP;

	survey->lowering->compiled->guard_count += traps;
	for (uint32_t i = 0; i < node->fact_count - traps; i++) {
		const struct xdpb_fact *fact = &node->facts[i];

		if (fact->moves_pointer)
			xdpb_lower_mark_slots(survey->lowering->origins_in_memory, &fact->check);
		note_seams(survey, fact);
		note_check(survey, &fact->check);
		for (unsigned int arg = 0; fact->call != NULL && arg < XDPB_MAX_ARGS; arg++)
			note_check(survey, &fact->call->checks[arg]);
		if (fact->call != NULL && fact->call->helper != NULL)
			note_helper(survey, fact->call);
	}
}

static void *
lasting_copy(struct survey *survey, const void *pointers, uint32_t count)
{
	void *copy = xdpb_arena_alloc(survey->lowering->lasting, count + 1, sizeof(void *));

	survey->failed |= copy == NULL;
	if (copy != NULL && count != 0)
		memcpy(copy, pointers, count * sizeof(void *));
	return copy;
}

static void
list_callbacks(struct survey *survey)
{
	const struct xdpb_analysis *analysis = survey->lowering->analysis;
	struct xdpb_compiled *compiled = survey->lowering->compiled;

	compiled->callbacks = XDPB_ARENA_NEW(survey->lowering->lasting, struct xdpb_callback_use,
	                                     analysis->callbacks.count + 1);
	survey->failed |= compiled->callbacks == NULL;
	for (uint32_t i = 0; compiled->callbacks != NULL && i < analysis->callbacks.count; i++) {
		const struct xdpb_entry_point *entry = &analysis->callbacks.items[i];

		compiled->callbacks[compiled->callback_count++] = (struct xdpb_callback_use){
			analysis->maps[entry->map_bit % XDPB_MAX_USED_MAPS],
			entry->instance->callback};
	}
}

int
xdpb_lower_survey(struct xdpb_lowering *lowering)
{
	const struct xdpb_analysis *analysis = lowering->analysis;
	struct xdpb_compiled *compiled = lowering->compiled;
	struct survey survey = {.lowering = lowering};

	for (uint32_t i = 0; i < analysis->nodes.count; i++)
		note_node(&survey, analysis->nodes.items[i]);

	compiled->helpers = (const struct xdpb_helper **)lasting_copy(
		&survey, (const void *)survey.helpers.items, survey.helpers.count);
	compiled->helper_count = survey.helpers.count;
	free((void *)survey.helpers.items);
	compiled->scope.maps = (struct xdpb_map **)lasting_copy(
		&survey, (const void *)analysis->maps, analysis->map_count);
	compiled->scope.map_count = analysis->map_count;
	list_callbacks(&survey);
	compiled->site_count = compiled->guard_count;
	compiled->sites = XDPB_ARENA_NEW(lowering->lasting, struct xdpb_site,
	                                 compiled->guard_count +
	                                         (size_t)MAX_SITES_IN_NODE * analysis->nodes.count);
	lowering->lookup_tags =
		XDPB_ARENA_NEW(lowering->lasting, uint64_t, (size_t)2 * XDPB_MAX_USED_MAPS);
	compiled->lookups =
		XDPB_ARENA_NEW(lowering->lasting, struct xdpb_lookup, survey.lookup_count + 1);
	if (survey.failed || compiled->lookups == NULL || compiled->sites == NULL ||
	    lowering->lookup_tags == NULL)
		return -ENOMEM;

	for (uint32_t bit = 0; bit < 2 * XDPB_MAX_USED_MAPS; bit++)
		if (bit % XDPB_MAX_USED_MAPS < analysis->map_count)
			lowering->lookup_tags[bit] = xdpb_origin_lookup_tag(analysis, bit);
	return (lowering->helper_flags & XDPB_HELPER_USES_SECRET) ? xdpb_secret_make() : 0;
}
