/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/section.h"

#include "common/error.h"
#include "map/writes.h"
#include "runtime/choices.h"

struct walk {
	const struct xdpb_layout *layout;
	xdpb_variable_fn visit;
	void *context;
	uint32_t next;
};

bool
xdpb_section_is_initial(const struct xdpb_shape *shape, const struct xdpb_member *variable,
                        const uint8_t *bytes)
{
	const uint8_t *initial = shape->source->initial;
	size_t offset = variable->bit_offset / 8;

	for (size_t i = offset; i < offset + variable->layout->size; i++)
		if (bytes[i] != (initial != NULL ? initial[i] : 0))
			return false;
	return true;
}

static bool
is_raw(struct xdpb_json value)
{
	struct xdpb_json first = {0};

	return xdpb_json_kind(value) == XDPB_JSON_LIST && xdpb_json_next(value, &first) &&
	       xdpb_json_kind(first) == XDPB_JSON_STRING;
}

bool
xdpb_section_is_raw(const struct xdpb_entry *entry)
{
	return is_raw(entry->fields[XDPB_FIELD_VALUE]);
}

static int
walk_value(struct walk *walk, struct xdpb_json value)
{
	const struct xdpb_layout *layout = walk->layout;
	struct xdpb_json key = {0};
	struct xdpb_json item = {0};
	char name[XDPB_NAME_SIZE];
	int err = 0;

	if (is_raw(value)) {
		for (uint32_t i = 0; err == 0 && i < layout->count; i++)
			err = walk->visit(walk->context, layout->members[i].name,
			                  &layout->members[i], item);
		return err;
	}
	if (xdpb_json_kind(value) == XDPB_JSON_LIST) {
		while (err == 0 && xdpb_json_next(value, &item))
			err = walk_value(walk, item);
		return err;
	}
	if (xdpb_json_kind(value) != XDPB_JSON_OBJECT)
		return xdpb_json_expected("an object of variables", value);
	while (err == 0 && xdpb_json_next_member(value, &key, &item)) {
		if (!xdpb_json_text(key, name, sizeof(name)))
			return xdpb_json_expected("a shorter name", key);

		const struct xdpb_member *variable = xdpb_member_find(layout, name, &walk->next);
		if (variable == NULL && (name[0] == '\0' || xdpb_name_matches(layout->name, name)))
			err = walk_value(walk, item); /* bpftool's wrappers */
		else
			err = walk->visit(walk->context, name, variable, item);
	}
	return err;
}

int
xdpb_section_walk(const struct xdpb_shape *shape, const struct xdpb_entry *entry,
                  xdpb_variable_fn visit, void *context)
{
	return walk_value(&(struct walk){shape->value, visit, context, 0},
	                  entry->fields[XDPB_FIELD_VALUE]);
}

static int
store_variable(void *context, const char *name __rte_unused, const struct xdpb_member *variable,
               struct xdpb_json given __rte_unused)
{
	const struct xdpb_shape *shape = context;
	size_t offset = variable->bit_offset / 8;

	xdpb_map_write_bytes(shape->map, offset, shape->value_bytes + offset,
	                     variable->layout->size);
	return 0;
}

int
xdpb_section_store(const struct xdpb_shape *shape, const struct xdpb_entry *entry)
{
	/* Only the map knows to write around a spin lock. */
	if (shape->map->def.has_lock || shape->value->count == 0 || xdpb_section_is_raw(entry) ||
	    xdpb_entry_has(entry, XDPB_FIELD_PADDING))
		return xdpb_map_store(shape->map, shape->key_bytes, shape->value_bytes, BPF_ANY);
	return xdpb_section_walk(shape, entry, store_variable, (void *)shape);
}
