/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/constants.h"

#include "common/error.h"
#include "mapfile/settings.h"
#include "runtime/choices.h"
#include "runtime/describe.h"

int
xdpb_carry_add(struct xdpb_carry *carry, json_t *settings)
{
	const char *name;
	json_t *text;

	carry->values = carry->values ?: json_object();
	carry->contested = carry->contested ?: json_object();
	json_object_foreach(settings, name, text) {
		const json_t *earlier = json_object_get(carry->values, name);
		bool differs = earlier != NULL && !json_equal(earlier, text);

		if (json_object_set(differs ? carry->contested : carry->values, name, text) != 0)
			return xdpb_fail_memory();
	}
	return 0;
}

/* Resetting every map must not open a filter, so constants are reset only by their section's name.
 */
static bool
is_reset(const struct xdpb_legacy *legacy, const struct xdpb_object *object, uint32_t section)
{
	const struct xdpb_image_map *source = &object->image->maps[section];

	for (const char *const *name = legacy->reset; name != NULL && *name != NULL; name++)
		if (xdpb_name_matches(source->def.name, *name))
			return true;
	return legacy->reset_all && !source->read_only;
}

int
xdpb_carry_apply(const struct xdpb_carry *carry, const struct xdpb_legacy *legacy,
                 struct xdpb_object *object)
{
	const char *name;
	json_t *text;

	json_object_foreach(carry->values, name, text) {
		const struct xdpb_image_global *global = xdpb_global_find(object->image, name);

		if (global != NULL && is_reset(legacy, object, global->map))
			continue;
		/* A section that was carried over has the variable's current value. */
		if (global != NULL && xdpb_global_store(object, name, json_string_value(text),
		                                        XDPB_STORE_OWN) == -ENOMEM)
			return -ENOMEM;
		if (json_object_set(object->settings, name, text) != 0)
			return xdpb_fail_memory();
	}
	return 0;
}

static int
check_value(const struct xdpb_carry *carry, struct xdpb_object *object, const char *name,
            const json_t *text)
{
	const struct xdpb_image_global *global = xdpb_global_find(object->image, name);

	if (global == NULL && errno == ENOENT)
		return 0;
	if (global != NULL && xdpb_map_is_shared(object->maps.items[global->map]))
		return 0;

	json_t *fitting = xdpb_global_check(object, name, json_string_value(text));
	int err = fitting != NULL ? 0 : -errno;
	json_decref(fitting);
	if (err == 0 && json_object_get(carry->contested, name) != NULL)
		err = xdpb_fail(EEXIST, "the ports have different values for it");
	if (err == 0 || err == -ENOMEM)
		return err;
	return xdpb_fail(EEXIST,
	                 "'%s' was set to %.64s, which cannot be carried over: %s; give it a value "
	                 "with --set, or take this object's own values with --reset %s",
	                 name, json_string_value(text), xdpb_last_error(),
	                 global != NULL ? object->maps.items[global->map]->def.name : "SECTION");
}

int
xdpb_carry_check(const struct xdpb_carry *carry, struct xdpb_object *object)
{
	const char *name;
	json_t *text;

	json_object_foreach(carry->values, name, text) {
		/* A value from the request is another string, even if it is equal. */
		int err = json_object_get(object->settings, name) == text
		                  ? check_value(carry, object, name, text)
		                  : 0;

		if (err != 0)
			return xdpb_object_blame(object, err);
	}
	return 0;
}

json_t *
xdpb_carry_describe(const struct xdpb_object *object, bool used)
{
	json_t *names = json_array();
	const char *name;
	json_t *text;

	json_object_foreach(object->settings, name, text)
		if ((xdpb_global_find(object->image, name) != NULL) == used)
			names = xdpb_describe_append(names, json_string(name));
	return names;
}

void
xdpb_carry_free(struct xdpb_carry *carry)
{
	json_decref(carry->values);
	json_decref(carry->contested);
}
