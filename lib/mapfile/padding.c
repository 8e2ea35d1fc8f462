/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/padding.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "mapfile/section.h"
#include "runtime/choices.h"

/* Clears the bits that have a name. Of a section, those are all of its variables. */
static void
clear_named(const struct xdpb_layout *layout, uint8_t *bytes)
{
	bool is_section = layout->kind == XDPB_LAYOUT_SECTION;

	if (layout->kind == XDPB_LAYOUT_ARRAY && layout->element->kind >= XDPB_LAYOUT_ARRAY) {
		for (size_t i = 0; i < layout->count; i++)
			clear_named(layout->element, bytes + (i * layout->element->size));
		return;
	}
	if ((layout->kind != XDPB_LAYOUT_RECORD && !is_section) ||
	    (layout->flags & XDPB_LAYOUT_ADDRESS) != 0) {
		memset(bytes, 0, layout->size);
		return;
	}
	for (uint32_t i = 0; i < layout->count; i++) {
		const struct xdpb_member *member = &layout->members[i];
		uint64_t first = member->bit_offset;

		for (uint64_t bit = first; bit < first + member->bits; bit++)
			bytes[bit / 8] &= ~(1U << (bit % 8));
		if (is_section)
			memset(bytes + (first / 8), 0, member->layout->size);
		else if (member->bits == 0 && !member->alias)
			clear_named(member->layout, bytes + (first / 8));
	}
}

struct output {
	const struct xdpb_writer *writer;
	uint8_t *scratch;
	bool any;
};

/* `usual` is what reading the typed form leaves there, or NULL for zeroes. */
static void
write_part(struct output *output, const char *name, const struct xdpb_layout *layout,
           const uint8_t *bytes, const uint8_t *usual)
{
	uint8_t differing = 0;

	for (uint32_t i = 0; i < layout->size; i++)
		output->scratch[i] = bytes[i] ^ (usual != NULL ? usual[i] : 0);
	clear_named(layout, output->scratch);
	for (uint32_t i = 0; i < layout->size; i++)
		differing |= output->scratch[i];
	if (differing == 0)
		return;
	memcpy(output->scratch, bytes, layout->size);
	clear_named(layout, output->scratch);
	xdpb_write(output->writer, output->any ? "," : ",\"padding\":{");
	xdpb_write_name(output->writer->out, name);
	xdpb_write(output->writer, ":");
	xdpb_write_raw(output->writer->out, output->scratch, layout->size);
	output->any = true;
}

int
xdpb_padding_write(const struct xdpb_writer *writer, const struct xdpb_shape *shape,
                   const uint8_t *value)
{
	const struct xdpb_layout *section = shape->value;
	struct output output = {writer, malloc(section->size), false};

	if (output.scratch == NULL)
		return xdpb_fail_memory();
	for (uint32_t i = 0; i < section->count; i++) {
		const struct xdpb_member *variable = &section->members[i];

		write_part(&output, variable->name, variable->layout,
		           value + (variable->bit_offset / 8), NULL);
	}
	write_part(&output, section->name, section, value, shape->source->initial);
	xdpb_write(writer, output.any ? "}" : "");
	free(output.scratch);
	return 0;
}

static int
encode_part(struct xdpb_encoder *encoder, const struct xdpb_layout *layout, struct xdpb_json raw,
            uint8_t *bytes)
{
	size_t count = 0;

	if (xdpb_json_kind(raw) != XDPB_JSON_LIST)
		return xdpb_fail(EINVAL, "padding: expected raw bytes");
	for (struct xdpb_json item = {0}; xdpb_json_next(raw, &item);)
		count++;
	if (count != layout->size || count == 0)
		return 0;

	uint8_t *changes = calloc(1, count);
	if (changes == NULL)
		return xdpb_fail_memory();

	int err = xdpb_encode(encoder, "padding", layout, raw, changes);
	for (size_t i = 0; i < count; i++)
		changes[i] ^= bytes[i];
	clear_named(layout, changes);
	for (size_t i = 0; err == 0 && i < count; i++)
		bytes[i] ^= changes[i];
	free(changes);
	return err;
}

int
xdpb_padding_encode(struct xdpb_encoder *encoder, const struct xdpb_shape *shape,
                    struct xdpb_json padding)
{
	struct xdpb_json key = {0};
	struct xdpb_json raw = {0};
	char name[XDPB_NAME_SIZE];
	uint32_t next = 0;
	int err = 0;

	if (!xdpb_shape_is_section(shape) || xdpb_json_kind(padding) != XDPB_JSON_OBJECT)
		return xdpb_fail(EINVAL, "padding: it is an object, in a data section's entry");
	while (err == 0 && xdpb_json_next_member(padding, &key, &raw)) {
		if (!xdpb_json_text(key, name, sizeof(name)))
			return xdpb_json_expected("a shorter name", key);

		const struct xdpb_member *variable = xdpb_member_find(shape->value, name, &next);
		if (variable != NULL)
			err = encode_part(encoder, variable->layout, raw,
			                  shape->value_bytes + (variable->bit_offset / 8));
		else if (xdpb_name_matches(shape->value->name, name))
			err = encode_part(encoder, shape->value, raw, shape->value_bytes);
	}
	return err;
}
