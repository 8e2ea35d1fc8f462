/* SPDX-License-Identifier: BSD-3-Clause */
/* Helper calls. */

#include <rte_common.h>

#include "engine/ir/lower.h"
#include "engine/recorder.h"

void
xdpb_lower_argument_guards(struct xdpb_lowering *lowering)
{
	const struct xdpb_call *call = lowering->fact->call;
	/* A built-in function's own instructions show what it does with a pointer. */
	bool is_built_in = call->helper != NULL && call->helper->fn == NULL;

	/* The map comes first, as the other guards may read its sizes. */
	for (unsigned int pass = 0; pass < 2; pass++) {
		for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
			if ((BPF_REG_1 + i == call->map_register) != (pass == 0))
				continue;
			xdpb_lower_guards(lowering, &call->checks[i], BPF_REG_1 + i, &call->args[i],
			                  0);
			xdpb_lower_note_access(lowering, &call->checks[i],
			                       !is_built_in && xdpb_lower_read_size(call, i) == 0);
		}
	}
}

static enum xdpb_ir_call_role
role_of(const struct xdpb_lowering *lowering, const struct xdpb_helper *helper)
{
	if (helper->intrinsic == XDPB_INTRINSIC_TAIL_CALL &&
	    lowering->node->instance->returns == XDPB_RETURN_FROM_PROGRAM)
		return XDPB_IR_CALL_TAIL;
	if (helper->intrinsic == XDPB_INTRINSIC_ADJUST_HEAD)
		return XDPB_IR_CALL_ADJUST_HEAD;
	if (helper->intrinsic == XDPB_INTRINSIC_ADJUST_META)
		return XDPB_IR_CALL_ADJUST_META;
	return helper->intrinsic == XDPB_INTRINSIC_MAP_UPDATE ? XDPB_IR_CALL_UPDATE
	                                                      : XDPB_IR_CALL_OTHER;
}

static struct xdpb_ir_operand
call_function(struct xdpb_lowering *lowering, const struct xdpb_map *map)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_helper *helper = lowering->fact->call->helper;
	struct xdpb_ir_call call = {
		.function = (uintptr_t)helper->fn,
		.args = {xdpb_ir_in_run(0)},
		.arg_count = 1,
		.role = role_of(lowering, helper),
		.key_arg = helper->intrinsic == XDPB_INTRINSIC_MAP_UPDATE ? 2 : 0,
		.returns_pointer = lowering->fact->result.may_point,
		.helper = helper,
		.map = map,
	};

	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
		if (helper->args[i].kind == XDPB_ARG_NONE ||
		    helper->args[i].kind == XDPB_ARG_CONTEXT)
			continue;
		if (call.arg_count == XDPB_MAX_ARGS) {
			xdpb_build_store(builder, XDPB_RUN_MEMBER(fifth_arg),
			                 xdpb_lower_argument(lowering, BPF_REG_1 + i));
			break;
		}
		call.read_size[call.arg_count] = xdpb_lower_read_size(lowering->fact->call, i);
		call.args[call.arg_count++] = xdpb_lower_argument(lowering, BPF_REG_1 + i);
	}
	if (call.role == XDPB_IR_CALL_UPDATE) {
		call.update_shape = xdpb_lower_update_shape(lowering);
		call.is_far = map != NULL && xdpb_lower_is_far(lowering, &map->def);
	}
	xdpb_lower_prepare_call(lowering, helper->flags);

	struct xdpb_ir_operand result = xdpb_build_call(builder, &call, 64);
	if (call.role == XDPB_IR_CALL_UPDATE)
		xdpb_lower_note_memory(lowering, &lowering->fact->call->checks[1]);
	if (helper->flags & XDPB_HELPER_MAY_FAULT)
		xdpb_build_jump_if(
			builder, xdpb_build_load(builder, XDPB_RUN_MEMBER(misuse)), BPF_JNE,
			xdpb_ir_constant(0),
			xdpb_lower_fault(lowering, helper->fault ?: helper->name, false));
	return result;
}

static struct xdpb_ir_operand
copy_bytes(struct xdpb_lowering *lowering)
{
	const uint32_t result = xdpb_build_temporary(&lowering->builder);
	struct xdpb_ir_block *done = xdpb_lower_simple_copy(lowering, result);

	xdpb_build_assign(&lowering->builder, result, call_function(lowering, NULL));
	if (done != NULL)
		xdpb_build_join(&lowering->builder, done);
	return xdpb_ir_variable(result);
}

static struct xdpb_ir_operand
value_tag(struct xdpb_lowering *lowering)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_call *call = lowering->fact->call;

	if (call->map >= 0)
		return xdpb_ir_constant(lowering->lookup_tags[call->map]);

	struct xdpb_ir_operand bit = xdpb_build_with(
		builder, xdpb_origin_of(lowering, call->map_register).tag, XDPB_IR_RSH, 32);
	struct xdpb_ir_operand entry = xdpb_build_with(
		builder, xdpb_build_with(builder, bit, XDPB_IR_MUL, sizeof(uint64_t)), XDPB_IR_ADD,
		(uintptr_t)lowering->lookup_tags);
	return xdpb_build_load(builder, (struct xdpb_place){entry, 0, 64, XDPB_IR_SPACE_MAP});
}

static struct xdpb_ir_operand
borrowed_tag(struct xdpb_lowering *lowering, const struct xdpb_result *spec)
{
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_ir_operand size = xdpb_ir_constant(spec->size);

	if (spec->kind == XDPB_RESULT_MAP_KEY)
		size = xdpb_build_load(
			builder,
			(struct xdpb_place){
				xdpb_lower_argument(lowering, lowering->fact->call->map_register),
				offsetof(struct xdpb_map, def.key_size), 32, XDPB_IR_SPACE_MAP});
	else if (spec->size_arg != 0)
		size = xdpb_build_with(builder, xdpb_lower_argument(lowering, spec->size_arg),
		                       XDPB_IR_MUL, RTE_MAX(spec->size, 1));
	return xdpb_build_with(builder, xdpb_build_with(builder, size, XDPB_IR_LSH, 32), XDPB_IR_OR,
	                       XDPB_KIND_BORROWED | (spec->writable ? XDPB_TAG_WRITABLE : 0));
}

static void
set_result_origin(struct xdpb_lowering *lowering, const struct xdpb_result *spec)
{
	struct xdpb_builder *builder = &lowering->builder;

	xdpb_origin_start(lowering, BPF_REG_0,
	                  spec->kind == XDPB_RESULT_MAP_VALUE ? value_tag(lowering)
	                                                      : borrowed_tag(lowering, spec));
	if (!spec->writable || spec->buffer_arg == 0 ||
	    !lowering->fact->call->args[spec->buffer_arg - 1].may_point)
		return;

	/* The caller's own buffer keeps its origin, which ends with its frame. */
	struct xdpb_origin own = xdpb_origin_of(lowering, BPF_REG_0);
	struct xdpb_ir_operand difference = xdpb_build(
		builder, own.base, XDPB_IR_XOR, xdpb_lower_argument(lowering, spec->buffer_arg));
	xdpb_origin_set(lowering, BPF_REG_0,
	                xdpb_origin_blend(lowering, xdpb_build_nonzero_mask(builder, difference),
	                                  own, xdpb_origin_of(lowering, spec->buffer_arg)));
}

/* Only in a recording copy. */
static void
record_call(struct xdpb_lowering *lowering)
{
	const struct xdpb_helper *helper = lowering->fact->call->helper;
	struct xdpb_ir_call call = {.function = (uintptr_t)xdpb_note_call,
	                            .arg_count = XDPB_MAX_ARGS};

	if (lowering->compiled->record_as == 0)
		return;
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++)
		if (helper->args[i].kind != XDPB_ARG_NONE &&
		    helper->args[i].kind != XDPB_ARG_OPTIONAL)
			call.args[i] = xdpb_lower_argument(lowering, BPF_REG_1 + i);
	/* Keys and values are read through their addresses. */
	lowering->builder.ir->exposes_all = true;
	xdpb_build_call(&lowering->builder, &call, 64);
}

struct xdpb_ir_operand
xdpb_lower_helper(struct xdpb_lowering *lowering)
{
	const struct xdpb_call *call = lowering->fact->call;
	const struct xdpb_helper *helper = call->helper;
	const struct xdpb_map *map = call->map >= 0 ? lowering->analysis->maps[call->map] : NULL;
	struct xdpb_ir_operand result = xdpb_ir_constant(0);

	xdpb_lower_argument_guards(lowering);
	record_call(lowering);
	if (helper->intrinsic == XDPB_INTRINSIC_MAP_LOOKUP)
		result = xdpb_lower_lookup(lowering, map);
	else if (helper->intrinsic == XDPB_INTRINSIC_CPU_ID)
		result = xdpb_build_load(&lowering->builder, XDPB_RUN_MEMBER(cpu));
	else if (helper->intrinsic == XDPB_INTRINSIC_LOAD_BYTES ||
	         helper->intrinsic == XDPB_INTRINSIC_STORE_BYTES)
		result = copy_bytes(lowering);
	else if (helper->intrinsic != XDPB_INTRINSIC_NOTHING)
		result = call_function(lowering, map);

	xdpb_lower_write(lowering, BPF_REG_0, xdpb_lower_record_result(lowering, result));
	if (lowering->tracks_origins && lowering->fact->result.may_point)
		set_result_origin(lowering, &helper->result);
	return xdpb_ir_variable(xdpb_lower_register(lowering, BPF_REG_0, XDPB_PART_VALUE));
}
