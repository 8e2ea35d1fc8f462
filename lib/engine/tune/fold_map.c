/* SPDX-License-Identifier: BSD-3-Clause */
/* The lookups and updates of a hot path. */
#include <rte_common.h>

#include "engine/tune/fold.h"
#include "engine/tune/lookups.h"
#include "engine/tune/value_use.h"
#include "map/type.h"

/* NULL unless the call's map is a constant here. */
static struct xdpb_map *
map_of(const struct xdpb_folder *folder, const struct xdpb_ir_call *call)
{
	const struct xdpb_number number =
		xdpb_path_operand(&folder->path, call->args[call->key_arg - 1]);
	bool is_map = false;

	for (uint32_t i = 0; i < folder->linked->maps.count; i++)
		is_map |= number.value == (uintptr_t)folder->linked->maps.items[i];
	for (uint32_t i = 0; i < folder->inner_maps.count; i++)
		is_map |= number.value == (uintptr_t)folder->inner_maps.items[i];
	return is_map && xdpb_number_is_constant(number) ? (struct xdpb_map *)number.value : NULL;
}

/* What never changes in the call's map. */
#define MAP_MEMBER(member)                                                                      \
	(map != NULL ? xdpb_ir_constant((uint64_t)map->member)                                  \
	             : xdpb_build_load(builder,                                                 \
	                               (struct xdpb_place){call->args[call->key_arg - 1],       \
	                                                   offsetof(struct xdpb_map, member),   \
	                                                   8 * sizeof(__typeof__(map->member)), \
	                                                   XDPB_IR_SPACE_RUN}))

/* `map` is NULL if it differs between packets. */
static struct xdpb_ir_operand
look_up_in_array(struct xdpb_builder *builder, const struct xdpb_map *map,
                 const struct xdpb_ir_call *call)
{
	const struct xdpb_ir_operand index =
		xdpb_build_load(builder, (struct xdpb_place){call->args[call->key_arg], 0, 32,
	                                                     XDPB_IR_SPACE_STACK});
	const struct xdpb_ir_operand cpu = xdpb_build_load(builder, XDPB_RUN_MEMBER(cpu));
	const struct xdpb_ir_operand offset = xdpb_build(
		builder, xdpb_build(builder, index, XDPB_IR_MUL, MAP_MEMBER(array.stride)),
		XDPB_IR_ADD, xdpb_build(builder, cpu, XDPB_IR_MUL, MAP_MEMBER(array.cpu_stride)));
	const struct xdpb_ir_operand is_within = xdpb_build_with(
		builder, xdpb_build(builder, index, XDPB_IR_SUB, MAP_MEMBER(def.max_entries)),
		XDPB_IR_ARSH, 63);

	return xdpb_build(builder, is_within, XDPB_IR_AND,
	                  xdpb_build(builder, offset, XDPB_IR_ADD, MAP_MEMBER(array.values)));
}

/*
 * Finds or adds a lookup's site, and returns its number from 1, or 0 if there is no room. A hint or
 * a digest is right for one map only. That is NULL for a call that must check which it is.
 */
static uint8_t
choose_site(struct xdpb_lookup_site *sites, uint32_t *count, uint32_t max,
            const struct xdpb_ir_op *op, const struct xdpb_ir_call *call)
{
	uint8_t site = 0;

	while (site < *count && (sites[site].op != op || sites[site].map != call->map))
		site++;
	if (site == max)
		return 0;
	sites[site] = (struct xdpb_lookup_site){op, call->map, call->args[call->key_arg]};
	*count = RTE_MAX(*count, site + 1U);
	return site + 1;
}

void
xdpb_fold_note_keys(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	for (uint32_t i = 0; i < XDPB_MAX_SITES; i++) {
		const struct xdpb_lookup_site *site =
			i < XDPB_MAX_HINTED_SITES ? &folder->hinted[i]
						  : &folder->digested[i - XDPB_MAX_HINTED_SITES];

		if (site->map != NULL && xdpb_ir_writes_key(op, site->key, site->map->def.key_size))
			folder->rewritten |= 1U << i;
	}
}

/* A lookup that may have had an update's key. It is likelier if the key lay in the same place. */
struct earlier {
	uint8_t site; /* from 1, or 0 for none */
	bool is_alike;
};

static struct earlier
find_earlier(const struct xdpb_lookup_site *sites, uint32_t count, uint32_t rewritten,
             const struct xdpb_ir_call *update)
{
	const struct xdpb_ir_operand key = update->args[update->key_arg];
	struct earlier best = {0};

	for (uint32_t i = 0; i < count; i++) {
		const bool is_alike =
			sites[i].key.kind == key.kind && sites[i].key.value == key.value;

		if (sites[i].map == update->map && sites[i].op->call->role == XDPB_IR_CALL_LOOKUP &&
		    !(is_alike && (rewritten >> i & 1) != 0) && is_alike >= best.is_alike)
			best = (struct earlier){(uint8_t)(i + 1), is_alike};
	}
	return best;
}

/* An update that has had no lookup before it gets a site of its own. */
static void
choose_for_update(struct xdpb_folder *folder, const struct xdpb_ir_op *op,
                  struct xdpb_ir_call *call)
{
	struct xdpb_ir *ir = folder->builder.ir;
	const struct earlier hinted =
		find_earlier(folder->hinted, ir->hinted_sites, folder->rewritten, call);
	const struct earlier digested =
		find_earlier(folder->digested, ir->digest_sites,
	                     folder->rewritten >> XDPB_MAX_HINTED_SITES, call);

	if (hinted.site != 0 && (digested.site == 0 || hinted.is_alike > digested.is_alike)) {
		call->hinted_site = hinted.site;
	} else if (digested.site != 0 || call->map == NULL) {
		call->digest_site = digested.site;
	} else {
		call->digest_site = choose_site(folder->digested, &ir->digest_sites,
		                                XDPB_MAX_DIGEST_SITES, op, call);
		call->owns_site = call->digest_site != 0;
		call->is_far |= call->owns_site;
	}
}

static void
choose_hint(struct xdpb_folder *folder, const struct xdpb_ir_op *op, struct xdpb_ir_call *call)
{
	if (call->shape == NULL)
		return;
	if (call->role == XDPB_IR_CALL_UPDATE) {
		folder->updated =
			xdpb_map_type_has(call->shape->type, XDPB_MAP_LRU) ? call->map : NULL;
		choose_for_update(folder, op, call);
		return;
	}
	call->follows_update = call->map != NULL && call->map == folder->updated;
	folder->updated = NULL;
	if (call->follows_update)
		return;

	const struct xdpb_lookup_shares lookups = xdpb_fold_call_shares(folder);
	/* If most packets never test the result, a hint may spare much, and in the cache costs
	 * little. */
	const bool is_untested = folder->shares != NULL && lookups.made == 0 && call->map != NULL &&
	                         !xdpb_map_prefetch_pays(call->map);

	call->seldom_finds = lookups.found < XDPB_SELDOM_FOUND;
	if (lookups.found > XDPB_MOSTLY_FOUND || is_untested)
		call->hinted_site = choose_site(folder->hinted, &folder->builder.ir->hinted_sites,
		                                XDPB_MAX_HINTED_SITES, op, call);
	else if (call->is_far)
		call->digest_site = choose_site(folder->digested, &folder->builder.ir->digest_sites,
		                                XDPB_MAX_DIGEST_SITES, op, call);
}

/* Of the call's map, if that is an XDPB_BASE_INNER_MAP which suits the inlined code. Else NULL. */
static const struct xdpb_map_def *
cpu_map_of(const struct xdpb_folder *folder, const struct xdpb_ir_call *call)
{
	const struct xdpb_number map =
		xdpb_path_operand(&folder->path, call->args[call->key_arg - 1]);

	if (map.base != XDPB_BASE_INNER_MAP || call->shape == NULL)
		return NULL;

	const struct xdpb_map_def *inner = ((const struct xdpb_map *)map.value)->def.inner;
	return xdpb_ir_can_inline(inner) && inner->key_size == call->shape->key_size ? inner : NULL;
}

/* A copy of a lookup or an update, with the map and the key's place filled in if they are known. */
static struct xdpb_map *
fill_in(const struct xdpb_folder *folder, const struct xdpb_ir_op *op, struct xdpb_ir_call *call)
{
	struct xdpb_map *map = map_of(folder, op->call);

	*call = *op->call;
	if (call->role == XDPB_IR_CALL_UPDATE)
		call->shape = call->update_shape;
	call->has_cpu_map = cpu_map_of(folder, call) != NULL;
	if (map == NULL || map->unsupported != NULL || map->def.key_size == 0)
		return NULL;
	call->map = map;
	call->args[call->key_arg - 1] = xdpb_ir_constant((uintptr_t)map);
	if (call->role == XDPB_IR_CALL_UPDATE)
		call->shape = xdpb_ir_can_inline_update(&map->def) ? &map->def : NULL;
	else
		call->shape = xdpb_ir_can_inline(&map->def) ? &map->def : NULL;

	struct xdpb_ir_operand *key = &call->args[call->key_arg];
	*key = xdpb_path_place(&folder->path, *key, 0, map->def.key_size);
	return map;
}

/* Only here is an update inlined, since that takes much code. */
void
xdpb_fold_map_call(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	struct xdpb_ir_call call;
	struct xdpb_map *map = fill_in(folder, op, &call);
	const struct xdpb_ir_operand key = call.args[call.key_arg];
	struct xdpb_fold_result result = {0};
	bool is_written = false;

	xdpb_sums_note(&folder->sums, op, &folder->builder, &folder->path);
	if (call.role == XDPB_IR_CALL_LOOKUP) {
		is_written = (map != NULL ? map->array.values != NULL : call.is_in_array) &&
		             key.kind == XDPB_IR_IN_STACK && key.value % sizeof(uint32_t) == 0;
		if (is_written)
			result.operand = look_up_in_array(&folder->builder, map, &call);
		else if (map != NULL)
			is_written = xdpb_fold_table_lookup(folder, op, &call, &result);
	}
	if (!is_written) {
		struct xdpb_ir_op filled = *op;

		if (call.role == XDPB_IR_CALL_LOOKUP)
			result.number = xdpb_fold_value_of(map != NULL ? &map->def
			                                               : cpu_map_of(folder, &call));
		if (result.number.is_known)
			result.number.use = xdpb_value_use_of(folder->builder.ir, &call);
		if (call.is_far && map != NULL && folder->tables != NULL)
			call.is_far = !xdpb_tables_take_as_near(folder->tables, map);
		choose_hint(folder, op, &call);
		if (call.role == XDPB_IR_CALL_LOOKUP)
			folder->rewritten &= ~(1U << xdpb_ir_site_of(&call));
		filled.call = &call;
		xdpb_scratch_note(&folder->scratch, &filled, &folder->path, folder->builder.ir);
		xdpb_build_copy(&folder->builder, &filled);
		folder->guarded = 0;
	} else if (op->result != XDPB_IR_NO_VARIABLE) {
		xdpb_build_assign(&folder->builder, op->result, result.operand);
	}
	xdpb_path_apply(&folder->path, op, result.number);
	folder->cost++;
}
