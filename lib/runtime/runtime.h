/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open object: its image, its maps and its programs.
 *
 * Control threads change these structures under the object's lock. Workers read only a program's
 * `target`, and the members that are fixed when the object is opened.
 */
#ifndef XDPB_RUNTIME_RUNTIME_H
#define XDPB_RUNTIME_RUNTIME_H

#include <pthread.h>

#include <xdpburst_internal.h>

#include "common/arena.h"
#include "engine/engine.h"
#include "object/image.h"
#include "runtime/budget.h"

enum {
	XDPB_MAX_MAPS = 1 << 17 /* in an object, with the inner maps that are created later */
};

struct xdpb_program {
	/* `exec` is NULL until the program is loaded. The address never changes. */
	struct xdpb_target target;
	struct xdpb_object *object;
	const struct xdpb_image_program *def; /* its name, attach kind and frags flag */
	struct xdpb_code *code;               /* this and `compiled` are NULL until it is loaded */
	struct xdpb_compiled *compiled;
	uint64_t load_nanoseconds;
};

struct xdpb_object {
	const char *name; /* of the file, for messages */
	const struct xdpb_image *image;
	const struct xdpb_engine *engine;
	uint32_t cpus;
	struct xdpb_budget budget;
	uint32_t disabled;
	enum xdpb_auto_llvm auto_llvm;
	bool keep_code;
	/* Those of the image, in its order, then the inner maps that were created later. */
	XDPB_VECTOR(struct xdpb_map *) maps;
	void *maps_by_name;            /* a tree of tsearch(3), with the first map of each name */
	uint64_t promised_memory;      /* to all of `maps` */
	uint64_t memory_limit;         /* as it was last seen */
	struct xdpb_map *log;          /* takes the text of bpf_printk() */
	struct xdpb_program *programs; /* as many as the image has, in its order */
	uint64_t unreported_log_losses;
	uint64_t digest;         /* of the file */
	struct json_t *settings; /* see mapfile/settings.h */
	pthread_mutex_t lock;
};

/* A map as one object knows it. */
struct xdpb_map_view {
	struct xdpb_object *object;
	uint32_t id;
	uint32_t btf_key_type;
	uint32_t btf_value_type;
};

/*
 * A map's `owner`: all that ties it to objects. Maps know nothing else of objects, and an object
 * holds them only through `maps`.
 *
 * A map that was carried over is in several objects. `object`, and the map's own id and BTF types,
 * then follow the newest view. Such a map holds neither programs nor maps.
 */
struct xdpb_map_tie {
	struct xdpb_object *object;
	XDPB_VECTOR(struct xdpb_map_view) views; /* oldest first */
	/* The first loaded program to reach the map. Those stored in it must suit this one. */
	const struct xdpb_program *user;
	uint64_t unreported_losses; /* of events */
	const char *file; /* the first object's name: element calls may outlast any one object */
	char name[];
};

static inline struct xdpb_map_tie *
xdpb_map_tie(const struct xdpb_map *map)
{
	return map->owner;
}

static inline bool
xdpb_map_is_shared(const struct xdpb_map *map)
{
	return xdpb_map_tie(map)->views.count > 1;
}

/* What the source says of the map at `index`. NULL for an inner map that was created later. */
static inline const struct xdpb_image_map *
xdpb_object_map_source(const struct xdpb_object *object, uint32_t index)
{
	return index < object->image->map_count ? &object->image->maps[index] : NULL;
}

/* The map's place in `object->maps`, from 1. 0 if it is not there. */
uint32_t xdpb_object_map_id(const struct xdpb_object *object, const struct xdpb_map *map);

/* xdpb_object_poll_events(), for at most `limit` events from each source. */
int xdpb_object_take_events(struct xdpb_object *object, xdpb_event_fn callback, void *arg,
                            uint32_t limit);

/* Puts the file's name before the message of a failure, and returns `result`. */
int xdpb_object_blame(const struct xdpb_object *object, int result);

/*
 * The calls below leave the file's name out of their messages, and unless the object is being
 * opened or closed they need its lock.
 */

/* Fails with ENOMEM unless the memory that the process may use holds the maps and `extra` bytes. */
int xdpb_object_check_memory(struct xdpb_object *object, uint64_t extra);

/* Creates a map, with the next id. The name is copied. */
struct xdpb_map *xdpb_object_add_map(struct xdpb_object *object, const struct xdpb_map_def *def);

/* Adds a map from the template of `outer`. `max_entries` 0 keeps the template's. */
struct xdpb_map *xdpb_object_add_inner_map(struct xdpb_object *object, const struct xdpb_map *outer,
                                           const char *name, uint32_t max_entries);

/* Puts another object's map of the same name in the place of the one at `index`, which is unused.
 */
int xdpb_object_share_map(struct xdpb_object *object, uint32_t index, struct xdpb_map *map);

/* Lets go of all but the first `count` maps. Nothing may refer to the others. */
void xdpb_object_drop_maps(struct xdpb_object *object, uint32_t count);

/* NULL if there is none, without a message. */
struct xdpb_map *xdpb_object_map_by_id(const struct xdpb_object *object, uint32_t id);
struct xdpb_map *xdpb_object_map_by_name(const struct xdpb_object *object, const char *name);
struct xdpb_program *xdpb_object_program_by_id(const struct xdpb_object *object, uint32_t id);

/* NULL if there is none, with a message that suggests another name. */
struct xdpb_map *xdpb_object_need_map(const struct xdpb_object *object, const char *name);
struct xdpb_program *xdpb_object_need_program(const struct xdpb_object *object, const char *name);

/* Finds what `value` names for xdpb_map_control_update(), checks it, and loads what it needs. */
int xdpb_map_admit(struct xdpb_map *map, const void *value, const void **referent);

/* xdpb_map_update(), on buffers of the right sizes. */
int xdpb_map_store(struct xdpb_map *map, const void *key, const void *value, uint64_t flags);

#endif
