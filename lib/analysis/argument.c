/* SPDX-License-Identifier: BSD-3-Clause */
/* The arguments of helpers and of shared functions. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "analysis/step.h"

struct argument {
	struct xdpb_arg spec;
	uint32_t size; /* spec.size, which is too narrow for a function's parameter */
	struct xdpb_value *value;
	struct xdpb_check *check;
	struct xdpb_access access;
	char subject[96];
};

static bool
check_map(struct xdpb_step *step, const struct xdpb_helper *helper, struct argument *argument,
          unsigned int reg)
{
	struct xdpb_value *value = argument->value;
	struct xdpb_check *check = argument->check;
	const struct xdpb_map_def *refused = NULL;
	const struct xdpb_map_def *def;

	if (!(value->kinds & XDPB_KIND_MAP))
		return xdpb_step_wrong(step, "%s: it takes a map", argument->subject);
	for (uint32_t i = 0; (def = xdpb_step_next_map(step, value, &i)) != NULL;) {
		uint64_t *allowed = i > XDPB_MAX_USED_MAPS ? &check->inner_maps : &check->maps;
		bool type_fits = def->type < 64 && (helper->map_types >> def->type & 1) != 0;
		bool writes = (helper->flags & XDPB_HELPER_WRITES_MAP) != 0;

		/* A map that is missing here is refused by name, whatever is done with it. */
		if ((type_fits && !(writes && (def->flags & BPF_F_RDONLY_PROG))) ||
		    !xdpb_map_type_supported(def->type))
			*allowed |= UINT64_C(1) << (i - 1) % XDPB_MAX_USED_MAPS;
		else
			refused = def;
	}
	if (check->maps == 0 && check->inner_maps == 0 && refused != NULL)
		return xdpb_step_wrong(step, "%s: it cannot take %s%s map %s", argument->subject,
		                       (refused->flags & BPF_F_RDONLY_PROG) ? "read-only " : "",
		                       xdpb_map_type_name(refused->type), refused->name);

	check->what = "map argument";
	if (refused != NULL || (value->kinds & ~XDPB_KIND_NULL) != XDPB_KIND_MAP)
		check->guards = XDPB_GUARD_MAP;
	else if (value->kinds & XDPB_KIND_NULL)
		check->guards = XDPB_GUARD_NULL;

	struct xdpb_value passed = xdpb_value_pointer(XDPB_KIND_MAP, 0, false);
	passed.maps = check->maps;
	passed.inner_maps = check->inner_maps;
	*value = passed;
	step->fact->call->map_register = (uint8_t)reg;
	step->fact->call->map = xdpb_step_single_map(value);
	return true;
}

static void
size_from_map(struct xdpb_step *step, struct argument *argument)
{
	unsigned int reg = step->fact->call->map_register;
	const struct xdpb_value *map = xdpb_state_fixed(step->state, reg);
	bool is_key = argument->spec.kind == XDPB_ARG_KEY;
	bool only_bloom_filters = true;
	struct xdpb_access *access = &argument->access;
	const struct xdpb_map_def *def;

	access->min_size = UINT32_MAX;
	for (uint32_t i = 0; (def = xdpb_step_next_map(step, map, &i)) != NULL;) {
		uint32_t size = is_key ? def->key_size : def->value_size;

		access->min_size = RTE_MIN(access->min_size, size);
		access->max_size = RTE_MAX(access->max_size, size);
		only_bloom_filters &= def->type == BPF_MAP_TYPE_BLOOM_FILTER;
	}
	/* Peeking into a Bloom filter reads the value instead of writing it. */
	if (only_bloom_filters)
		argument->spec.flags &= (uint8_t)~XDPB_ARG_WRITTEN;
	argument->check->size_source = is_key ? XDPB_SIZE_MAP_KEY : XDPB_SIZE_MAP_VALUE;
	argument->check->size_register = (uint8_t)reg;
}

static void
size_from_register(struct xdpb_step *step, struct argument *argument)
{
	struct xdpb_range count =
		xdpb_value_bits(xdpb_state_fixed(step->state, argument->spec.size_arg));
	uint32_t unit = RTE_MAX(argument->size, 1);

	/* No object is this large, and nothing overflows below it. */
	argument->access.min_size = RTE_MIN(count.wide.umin, UINT32_MAX) * unit;
	argument->access.max_size = RTE_MIN(count.wide.umax, (uint64_t)UINT32_MAX + 1) * unit;
	argument->check->size_source = XDPB_SIZE_REGISTER;
	argument->check->size_register = argument->spec.size_arg;
	argument->check->size = unit;
}

static bool
check_bytes(struct xdpb_step *step, struct argument *argument)
{
	const struct xdpb_arg *spec = &argument->spec;
	struct xdpb_access *access = &argument->access;
	struct xdpb_check *check = argument->check;

	if (spec->kind == XDPB_ARG_KEY || spec->kind == XDPB_ARG_VALUE)
		size_from_map(step, argument);
	else if (spec->size_arg != 0)
		size_from_register(step, argument);
	else
		access->min_size = access->max_size = argument->size;
	if (access->min_size == access->max_size && access->max_size <= INT32_MAX) {
		check->size_source = XDPB_SIZE_FIXED;
		check->size = (uint32_t)access->max_size;
	}

	access->subject = argument->subject;
	access->kinds = XDPB_KINDS_MEMORY;
	if (spec->flags & XDPB_ARG_ON_STACK)
		access->kinds = XDPB_KIND_STACK;
	if (spec->flags & XDPB_ARG_IN_MAP_VALUE)
		access->kinds = XDPB_KIND_VALUE;
	check->writes = (spec->flags & XDPB_ARG_WRITTEN) != 0;
	check->or_null = (spec->flags & XDPB_ARG_OR_NULL) != 0;
	return xdpb_check_access(step, argument->value, access, check);
}

static bool
check_string(struct xdpb_step *step, struct argument *argument)
{
	const struct xdpb_value *value = argument->value;
	struct xdpb_check *check = argument->check;
	bool any_frozen = false;
	/* Where it may be a number, its guard lets it point into any map. */
	bool all_end = value->inner_maps == 0 && !(value->kinds & XDPB_KIND_NUMBER);

	argument->size = 1;
	argument->spec.flags |= XDPB_ARG_IN_MAP_VALUE;
	if (!check_bytes(step, argument))
		return false;
	for (uint64_t maps = value->maps; maps != 0; maps &= maps - 1) {
		const struct xdpb_map *map = step->analysis->maps[__builtin_ctzll(maps)];
		const uint8_t *bytes = xdpb_frozen_bytes(map);
		uint64_t last_start = RTE_MIN(value->range.wide.umax, map->def.value_size - 1);

		any_frozen |= bytes != NULL;
		all_end &= bytes != NULL &&
		           memchr(bytes + last_start, 0, map->def.value_size - last_start) != NULL;
	}
	if (!any_frozen)
		return xdpb_step_wrong(step, "%s: it takes a constant string", argument->subject);
	if (!all_end)
		check->guards |= XDPB_GUARD_ORIGIN | XDPB_GUARD_BOUNDS | XDPB_GUARD_STRING;
	return true;
}

static bool
check_lock(struct xdpb_step *step, struct argument *argument)
{
	const struct xdpb_value *value = argument->value;
	const struct xdpb_map_def *def;

	argument->size = sizeof(struct bpf_spin_lock);
	argument->spec.flags |= XDPB_ARG_IN_MAP_VALUE;
	if (!check_bytes(step, argument))
		return false;
	/* Locks are kept apart from the values, so a wrong address could do no harm. */
	for (uint32_t i = 0; (def = xdpb_step_next_map(step, value, &i)) != NULL;)
		if (def->has_lock && def->lock_offset >= value->range.wide.umin &&
		    def->lock_offset <= value->range.wide.umax)
			return true;
	return xdpb_step_wrong(step, "%s: it takes the bpf_spin_lock of a map value",
	                       argument->subject);
}

static bool
check_timer(struct xdpb_step *step, struct argument *argument)
{
	const struct xdpb_call *call = step->fact->call;
	const struct xdpb_value *value = argument->value;
	const struct xdpb_value *given = xdpb_state_fixed(step->state, call->map_register);
	const struct xdpb_map_def *def;

	argument->size = sizeof(struct bpf_timer);
	argument->spec.flags |= XDPB_ARG_IN_MAP_VALUE;
	if (!check_bytes(step, argument))
		return false;
	if (call->map_register != 0 && (value->maps & given->maps) == 0 &&
	    (value->inner_maps & given->inner_maps) == 0)
		return xdpb_step_wrong(step, "%s: the timer is in another map", argument->subject);
	for (uint32_t i = 0; (def = xdpb_step_next_map(step, value, &i)) != NULL;)
		if (def->has_timer && def->timer_offset >= value->range.wide.umin &&
		    def->timer_offset <= value->range.wide.umax)
			return true;
	return xdpb_step_wrong(
		step,
		"%s: it takes the one bpf_timer of a value in an array, a hash or an LRU hash",
		argument->subject);
}

static bool
check_argument(struct xdpb_step *step, struct argument *argument)
{
	switch (argument->spec.kind) {
	case XDPB_ARG_CONTEXT:
		return xdpb_check_context(step, argument->value, argument->subject,
		                          argument->check);
	case XDPB_ARG_CALLBACK:
		return (argument->value->kinds & XDPB_KIND_CALLBACK) ||
		       xdpb_step_wrong(step, "%s: it takes a function", argument->subject);
	case XDPB_ARG_KEY:
	case XDPB_ARG_VALUE:
	case XDPB_ARG_BYTES:
		return check_bytes(step, argument);
	case XDPB_ARG_STRING:
		return check_string(step, argument);
	case XDPB_ARG_LOCK:
		return check_lock(step, argument);
	case XDPB_ARG_TIMER:
		return check_timer(step, argument);
	default:
		return true;
	}
}

static bool
read_arguments(struct xdpb_step *step, const char *callee, struct argument *arguments)
{
	struct xdpb_fact *fact = step->fact;

	if (fact->call == NULL)
		fact->call = XDPB_ARENA_NEW(&step->analysis->arena, struct xdpb_call, 1);
	if (fact->call == NULL) {
		step->err = -ENOMEM;
		return false;
	}
	*fact->call = (struct xdpb_call){.map = -1};

	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
		struct argument *argument = &arguments[i];

		argument->value = xdpb_state_fixed(step->state, BPF_REG_1 + i);
		argument->check = &fact->call->checks[i];
		if (argument->spec.kind == XDPB_ARG_NONE)
			continue;
		snprintf(argument->subject, sizeof(argument->subject), "argument %u of %s", i + 1,
		         callee);
		if (argument->value->unset && argument->spec.kind != XDPB_ARG_OPTIONAL)
			return xdpb_step_wrong(step, "%s is not set", argument->subject);
		fact->call->args[i] = xdpb_step_known(step, argument->value);
	}
	return true;
}

static bool
check_arguments(struct xdpb_step *step, struct argument *arguments)
{
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++)
		if (!check_argument(step, &arguments[i]))
			return false;
	return true;
}

static void
apply_writes(struct xdpb_step *step, const struct argument *arguments)
{
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++)
		if (arguments[i].check->writes && (arguments[i].check->kinds & XDPB_KIND_STACK))
			xdpb_stack_clobber(step, arguments[i].value, &arguments[i].access);
}

bool
xdpb_step_arguments(struct xdpb_step *step, const struct xdpb_helper *helper)
{
	struct argument arguments[XDPB_MAX_ARGS] = {0};

	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
		arguments[i].spec = helper->args[i];
		arguments[i].size = helper->args[i].size;
	}
	if ((helper->flags & XDPB_HELPER_GPL_ONLY) && !step->analysis->code->gpl_compatible)
		return xdpb_step_wrong(step, "%s needs a GPL-compatible licence", helper->name);
	if (!read_arguments(step, helper->name, arguments))
		return false;
	step->fact->call->helper = helper;

	/* The map comes first, as it gives keys and values their sizes. */
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++)
		if (helper->args[i].kind == XDPB_ARG_MAP &&
		    !check_map(step, helper, &arguments[i], BPF_REG_1 + i))
			return false;
	if (!check_arguments(step, arguments))
		return false;
	/* A built-in function's own instructions show what it writes. */
	if (helper->fn != NULL)
		apply_writes(step, arguments);
	return true;
}

bool
xdpb_step_shared_call(struct xdpb_step *step, const struct xdpb_routine *routine)
{
	static const struct xdpb_arg specs[] = {
		[XDPB_PARAM_NONE] = {.kind = XDPB_ARG_NONE},
		[XDPB_PARAM_NUMBER] = {.kind = XDPB_ARG_NUMBER},
		[XDPB_PARAM_CONTEXT] = {.kind = XDPB_ARG_CONTEXT},
		[XDPB_PARAM_MEMORY] = {.kind = XDPB_ARG_BYTES,
	                               .flags = XDPB_ARG_WRITTEN | XDPB_ARG_OR_NULL},
	};
	struct argument arguments[XDPB_MAX_ARGS] = {0};

	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
		arguments[i].spec = specs[routine->function->params[i].kind];
		arguments[i].size = routine->function->params[i].size;
		if (routine->function->params[i].nonnull)
			arguments[i].spec.flags &= (uint8_t)~XDPB_ARG_OR_NULL;
	}
	if (!read_arguments(step, routine->function->name, arguments) ||
	    !check_arguments(step, arguments))
		return false;
	apply_writes(step, arguments);

	if (routine->helper_flags & XDPB_HELPER_MOVES_PACKET)
		xdpb_state_revoke_packet(step->state);
	if (routine->helper_flags & XDPB_HELPER_RELEASES)
		xdpb_state_expire_borrowed(step->state);
	xdpb_state_drop_arguments(step->state);
	*xdpb_state_fixed(step->state, BPF_REG_0) = xdpb_value_unknown();
	return true;
}

void
xdpb_step_enter_shared(struct xdpb_state *state, const struct xdpb_instance *instance)
{
	const struct xdpb_function *function = instance->routine->function;

	xdpb_state_reset(state, instance->frame);
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
		struct xdpb_value *value = xdpb_state_fixed(state, BPF_REG_1 + i);

		if (function->params[i].kind == XDPB_PARAM_NUMBER) {
			*value = xdpb_value_unknown();
		} else if (function->params[i].kind == XDPB_PARAM_CONTEXT) {
			*value = xdpb_value_pointer(XDPB_KIND_CONTEXT, 0, false);
		} else if (function->params[i].kind == XDPB_PARAM_MEMORY) {
			*value = xdpb_value_pointer(XDPB_KIND_BORROWED, function->params[i].size,
			                            true);
			if (!function->params[i].nonnull)
				value->kinds |= XDPB_KIND_NULL;
		}
	}
}
