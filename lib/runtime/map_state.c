/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and describing a context's maps. */
#include <stdlib.h>

#include "common/error.h"
#include "common/sized.h"
#include "runtime/holder.h"

static struct xdpb_map *
create_storage(struct xdpb_map_state *state, uint32_t cpus)
{
	struct xdpb_map_def def = state->source.def;

	/* In the kernel either flag limits only the first descriptor, and the map forgets it. */
	if ((def.flags & BPF_F_RDONLY) == 0 || (def.flags & BPF_F_WRONLY) == 0)
		def.flags &= ~(BPF_F_RDONLY | BPF_F_WRONLY);

	struct xdpb_map *map = xdpb_map_create(&def, cpus);
	if (map == NULL)
		return NULL;
	if (xdpb_context_check_memory(state->context, map->promised) == 0)
		map->id = xdpb_ids_add(&state->context->maps, map);
	if (map->id != 0)
		return map;
	xdpb_map_destroy(map);
	xdpb_set_error(ENOMEM, "cannot create map '%s' (%s): %s", def.name,
	               xdpb_map_type_name(def.type), xdpb_last_error());
	return NULL;
}

struct xdpb_map *
xdpb_context_add_map(struct xdpb_context *context, const struct xdpb_image_map *source,
                     struct xdpb_btf *btf, uint32_t cpus, const char *file)
{
	const size_t name_size = strlen(source->def.name) + 1;
	struct xdpb_map_state *state = calloc(1, sizeof(*state) + name_size + strlen(file) + 1);

	if (state == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	*state = (struct xdpb_map_state){.counted.users = 1, .context = context, .source = *source};
	state->source.slot_count = 0;
	state->source.def.name = memcpy(state->name, source->def.name, name_size);
	state->file = memcpy(state->name + name_size, file, strlen(file) + 1);
	if (source->def.inner != NULL) {
		state->inner = *source->def.inner;
		state->inner.name = state->name;
		state->source.def.inner = &state->inner;
	}

	struct xdpb_map *map = state->map = create_storage(state, cpus);
	if (map == NULL) {
		free(state);
		return NULL;
	}
	map->owner = state;
	state->btf = xdpb_btf_hold(btf);
	context->promised_memory += map->promised;
	context->references++;
	if (xdpb_map_routes(&map->def))
		LIST_INSERT_HEAD(&context->routing_maps, state, link);
	return map;
}

/* Types of another size would no longer describe the map. */
static void
set_sizes(struct xdpb_map_def *def, uint32_t key_size, uint32_t value_size)
{
	if (key_size != def->key_size)
		def->btf_key_type = 0;
	if (value_size != def->value_size) {
		def->btf_value_type = 0;
		def->has_lock = false;
		def->has_timer = false;
	}
	def->key_size = key_size;
	def->value_size = value_size;
}

static void
apply_members(const struct xdpb_map_opts *opts, struct xdpb_map_def *def)
{
	set_sizes(def, opts->key_size ?: def->key_size, opts->value_size ?: def->value_size);
	def->type = opts->type ?: def->type;
	def->max_entries = opts->max_entries ?: def->max_entries;
	def->flags = (def->flags | opts->flags) & ~opts->clear_flags;
	def->extra = opts->extra ?: def->extra;
}

/* Moves the template to where it can be changed. */
static struct xdpb_map_def *
own_template(struct xdpb_map_def *def, struct xdpb_map_def *inner)
{
	*inner = def->inner != NULL ? *def->inner : (struct xdpb_map_def){.name = def->name};
	def->inner = inner;
	return inner;
}

int
xdpb_map_opts_apply(const struct xdpb_map_opts *opts, struct xdpb_map_def *def,
                    struct xdpb_map_def *inner)
{
	struct xdpb_map_opts template;

	apply_members(opts, def);
	if (opts->inner == NULL)
		return 0;
	if (!xdpb_map_type_has(def->type, XDPB_MAP_HOLDS_MAPS))
		return xdpb_fail(EINVAL, "map '%s' is not a map of maps", def->name);
	if (xdpb_sized_read(&template, sizeof(template), opts->inner) != 0)
		return -EINVAL;
	apply_members(&template, own_template(def, inner));
	return 0;
}

void
xdpb_map_def_reshape_inner(struct xdpb_map_def *def, struct xdpb_map_def *inner,
                           const struct xdpb_map_def *shape)
{
	set_sizes(own_template(def, inner), shape->key_size, shape->value_size);
	inner->type = shape->type;
	inner->max_entries = shape->max_entries;
	inner->flags = shape->flags;
	inner->extra = shape->extra;
}

int
xdpb_map_get_info(const struct xdpb_map *map, struct xdpb_map_info *info)
{
	const struct xdpb_map_info ours = {
		.name = map->def.name,
		.type_name = xdpb_map_type_name(map->def.type),
		.unsupported = map->unsupported,
		.id = map->id,
		.type = map->def.type,
		.key_size = map->def.key_size,
		.value_size = map->def.value_size,
		.value_buffer_size = xdpb_map_value_buffer_size(map),
		.max_entries = map->def.max_entries,
		.flags = map->def.flags,
		.cpus = xdpb_map_is_per_cpu(map) ? map->cpus : 0,
	};

	return xdpb_sized_write(info, &ours, sizeof(ours));
}
