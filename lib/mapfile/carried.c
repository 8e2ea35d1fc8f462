/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/carried.h"

#include "common/error.h"
#include "common/sized.h"
#include "mapfile/settings.h"
#include "runtime/choices.h"
#include "runtime/describe.h"

int
xdpb_carried_add(struct xdpb_carried *carried, json_t *settings)
{
	const char *name;
	json_t *text;

	carried->values = carried->values ?: json_object();
	carried->contested = carried->contested ?: json_object();
	json_object_foreach(settings, name, text) {
		const json_t *earlier = json_object_get(carried->values, name);
		bool differs = earlier != NULL && !json_equal(earlier, text);

		if (json_object_set(differs ? carried->contested : carried->values, name, text) !=
		    0)
			return xdpb_fail_memory();
	}
	return 0;
}

/* Resetting every map must not open a filter, so constants are reset only by their section's name.
 */
static bool
is_reset(const struct xdpb_carry_opts *opts, const struct xdpb_object *object, uint32_t section)
{
	const struct xdpb_image_map *source = &object->maps.items[section]->source;

	return xdpb_carry_resets(opts, source->def.name) || (opts->reset_all && !source->read_only);
}

int
xdpb_carried_apply(const struct xdpb_carried *carried, const struct xdpb_carry_opts *opts,
                   struct xdpb_object *object)
{
	const char *name;
	json_t *text;

	json_object_foreach(carried->values, name, text) {
		const struct xdpb_image_global *global = xdpb_global_find(object, name);

		if (global != NULL && is_reset(opts, object, global->map))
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
check_value(const struct xdpb_carried *carried, struct xdpb_object *object, const char *name,
            const json_t *text)
{
	const struct xdpb_image_global *global = xdpb_global_find(object, name);

	if (global == NULL && errno == ENOENT)
		return 0;
	if (global != NULL && object->maps.items[global->map]->is_live)
		return 0;

	json_t *fitting = xdpb_global_check(object, name, json_string_value(text));
	int err = fitting != NULL ? 0 : -errno;
	json_decref(fitting);
	if (err == 0 && json_object_get(carried->contested, name) != NULL)
		err = xdpb_fail(EEXIST, "the ports have different values for it");
	if (err == 0 || err == -ENOMEM)
		return err;
	return xdpb_fail(EEXIST,
	                 "'%s' was set to %.64s, which cannot be carried over: %s; give it a value "
	                 "with --set, or take this object's own values with --reset %s",
	                 name, json_string_value(text), xdpb_last_error(),
	                 global != NULL ? object->maps.items[global->map]->map->def.name
	                                : "SECTION");
}

int
xdpb_carried_check(const struct xdpb_carried *carried, struct xdpb_object *object)
{
	const char *name;
	json_t *text;

	json_object_foreach(carried->values, name, text) {
		/* A value from the request is another string, even if it is equal. */
		int err = json_object_get(object->settings, name) == text
		                  ? check_value(carried, object, name, text)
		                  : 0;

		if (err != 0)
			return xdpb_object_blame(object, err);
	}
	return 0;
}

json_t *
xdpb_carried_describe(const struct xdpb_object *object, bool used)
{
	json_t *names = json_array();
	const char *name;
	json_t *text;

	json_object_foreach(object->settings, name, text)
		if ((xdpb_global_find(object, name) != NULL) == used)
			names = xdpb_describe_append(names, json_string(name));
	return names;
}

void
xdpb_carried_free(struct xdpb_carried *carried)
{
	json_decref(carried->values);
	json_decref(carried->contested);
}

int
xdpb_object_replace(struct xdpb_object *object, struct xdpb_object *old,
                    const struct xdpb_replace_opts *opts)
{
	struct xdpb_replace_opts ours;
	struct xdpb_carried carried = {0};
	int err = xdpb_sized_read(&ours, sizeof(ours), opts);
	const struct xdpb_carry_opts carry = {&old, 1, ours.reset, false};

	xdpb_context_lock(object->context);
	if (err == 0)
		err = xdpb_object_carry_maps(object, &carry)
		              ?: xdpb_carried_add(&carried, old->settings);
	if (err == 0)
		err = xdpb_carried_apply(&carried, &carry, object);
	err = xdpb_object_blame(object, err) ?: xdpb_carried_check(&carried, object);
	xdpb_context_unlock(object->context);
	xdpb_carried_free(&carried);
	return err;
}
