/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/settings.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "mapfile/format.h"
#include "runtime/choices.h"

bool
xdpb_global_is_listed(const char *name)
{
	return strstr(name, ".____fmt") == NULL;
}

json_t *
xdpb_setting_text(const struct xdpb_encoder *encoder, const struct xdpb_layout *layout,
                  struct xdpb_json given, const uint8_t *bytes)
{
	/* An enumerator goes by its name, since another build may number it otherwise. */
	bool is_enum = layout->kind == XDPB_LAYOUT_INTEGER && layout->count != 0;
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		return NULL;
	if (given.start == NULL || is_enum || encoder->order == XDPB_ORDER_HOST)
		xdpb_write_typed(&(struct xdpb_writer){out, encoder->object}, layout, bytes);
	else
		xdpb_write_json(out, given);

	bool whole = !ferror(out);
	json_t *string = fclose(out) == 0 && whole ? json_stringn(text, length) : NULL;
	free(text);
	return string;
}

json_t *
xdpb_setting_get(const json_t *settings, const char *name)
{
	char key[XDPB_NAME_SIZE];

	return json_object_get(settings, xdpb_name_escape(key, name));
}

int
xdpb_setting_put(json_t *settings, const char *name, json_t *text)
{
	char key[XDPB_NAME_SIZE];

	return json_object_set_new(settings, xdpb_name_escape(key, name), text) == 0
	               ? 0
	               : xdpb_fail_memory();
}

void
xdpb_setting_forget(json_t *settings, const char *name)
{
	char key[XDPB_NAME_SIZE];

	json_object_del(settings, xdpb_name_escape(key, name));
}

struct note {
	const struct xdpb_encoder *encoder;
	const struct xdpb_shape *shape;
};

/* A dump has every counter, and every constant whether or not anybody chose its value. */
int
xdpb_settings_note_variable(const struct xdpb_encoder *encoder, const struct xdpb_shape *shape,
                            const struct xdpb_member *variable, struct xdpb_json given)
{
	json_t *settings = encoder->object->settings;
	bool is_chosen = (shape->map->def.flags & BPF_F_RDONLY_PROG) != 0 &&
	                 xdpb_global_is_listed(variable->name) &&
	                 (given.start != NULL ||
	                  !xdpb_section_is_initial(shape, variable, shape->value_bytes));

	if (!is_chosen && xdpb_setting_get(settings, variable->name) == NULL)
		return 0;
	return xdpb_setting_put(settings, variable->name,
	                        xdpb_setting_text(encoder, variable->layout, given,
	                                          shape->value_bytes + (variable->bit_offset / 8)));
}

static int
note_variable(void *context, const char *name __rte_unused, const struct xdpb_member *variable,
              struct xdpb_json given)
{
	const struct note *note = context;

	return xdpb_settings_note_variable(note->encoder, note->shape, variable, given);
}

int
xdpb_settings_note(const struct xdpb_encoder *encoder, const struct xdpb_shape *shape,
                   const struct xdpb_entry *entry)
{
	return xdpb_section_walk(shape, entry, note_variable, &(struct note){encoder, shape});
}
