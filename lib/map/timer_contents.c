/* SPDX-License-Identifier: BSD-3-Clause */
/* Timers beyond the life of their program or their map: saving, copying and handing them over. */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/error.h"
#include "map/hash.h"
#include "map/timer_queue.h"
#include "map/torn.h"
#include "map/type.h"

enum {
	REMEMBERED_HEIRS = 16
};

struct xdpb_timer_name {
	struct xdpb_callback callback;
	struct xdpb_timer_name *next;
	char text[];
};

const struct xdpb_callback *
xdpb_timers_name(struct xdpb_map *map, const char *name)
{
	struct xdpb_timer_name *known = map->timers->names;
	const size_t size = strlen(name) + 1;

	while (known != NULL && strcmp(known->text, name) != 0)
		known = known->next;
	if (known != NULL)
		return &known->callback;
	known = malloc(sizeof(*known) + size);
	if (known == NULL)
		return NULL;
	known->callback = (struct xdpb_callback){.name = memcpy(known->text, name, size)};
	known->next = map->timers->names;
	map->timers->names = known;
	return &known->callback;
}

void
xdpb_timers_free_names(struct xdpb_timers *timers)
{
	for (struct xdpb_timer_name *name = timers->names, *next; name != NULL; name = next) {
		next = name->next;
		free(name);
	}
}

uint32_t
xdpb_timers_next(const struct xdpb_timers *timers, uint32_t index, uint32_t end)
{
	end = RTE_MIN(end, __atomic_load_n(&timers->used, __ATOMIC_RELAXED));
	for (; index < end; index++)
		if (__atomic_load_n(&timers->items[index].clock, __ATOMIC_RELAXED) != 0)
			return index;
	return UINT32_MAX;
}

/* The key keeps its timer until unlock_key(). */
static struct xdpb_timer_ref
lock_key(struct xdpb_map *map, const void *key, struct xdpb_bucket **bucket)
{
	const bool is_hash = xdpb_map_has(map, XDPB_MAP_HASH);
	const uint32_t index = is_hash ? xdpb_hash_lock_key(map, key, bucket) : xdpb_load32(key);
	const bool exists = is_hash ? index != 0 : index < map->def.max_entries;

	return (struct xdpb_timer_ref){exists ? map->timers : NULL, index};
}

static void
unlock_key(struct xdpb_bucket *bucket)
{
	if (bucket != NULL)
		xdpb_spin_unlock(&bucket->lock);
}

static struct xdpb_timer_state
state_of(struct xdpb_timer *timer)
{
	if (__atomic_load_n(&timer->clock, __ATOMIC_RELAXED) == 0)
		return (struct xdpb_timer_state){0};
	xdpb_spin_lock(&timer->lock);

	const struct xdpb_timer_state state = {
		.callback = timer->callback != NULL ? timer->callback->name : NULL,
		.expiry = timer->expiry,
		.clock = timer->clock - 1U,
		.cpu = timer->cpu,
		.is_initialised = timer->clock != 0,
		.is_armed = timer->callback != NULL && (timer->is_armed || timer->is_running),
	};

	xdpb_spin_unlock(&timer->lock);
	return state;
}

bool
xdpb_timer_read(struct xdpb_map *map, const void *key, struct xdpb_timer_state *state)
{
	struct xdpb_bucket *bucket = NULL;
	const struct xdpb_timer_ref ref = lock_key(map, key, &bucket);

	if (ref.timers != NULL)
		*state = state_of(xdpb_timer_of(ref));
	unlock_key(bucket);
	return ref.timers != NULL;
}

static int
set_state(struct xdpb_timer_ref ref, const struct xdpb_timer_state *state,
          const struct xdpb_callback *callback)
{
	xdpb_timer_reset(ref.timers, ref.index);

	int err = state->is_initialised ? xdpb_timer_init(ref, state->clock) : 0;

	if (err == 0 && callback != NULL)
		err = xdpb_timer_set_callback(ref, callback);
	if (err == 0 && state->is_armed)
		err = xdpb_timer_start(ref, RTE_MIN(state->expiry, XDPB_NEVER), NULL, state->cpu);
	return err;
}

int
xdpb_timer_write(struct xdpb_map *map, const void *key, const struct xdpb_timer_state *state)
{
	const struct xdpb_callback *callback =
		state->callback != NULL ? xdpb_timers_name(map, state->callback) : NULL;
	struct xdpb_bucket *bucket = NULL;

	if (state->callback != NULL && callback == NULL)
		return xdpb_fail_memory();

	const struct xdpb_timer_ref ref = lock_key(map, key, &bucket);
	const int err = ref.timers != NULL ? set_state(ref, state, callback) : -ENOENT;

	unlock_key(bucket);
	if (err == 0)
		return 0;
	return xdpb_fail(-err, err == -ENOENT ? "a timer has no entry" : "a timer is not valid");
}

int
xdpb_timers_copy(struct xdpb_map *to, struct xdpb_map *from)
{
	const bool is_hash = xdpb_map_has(from, XDPB_MAP_HASH);
	uint8_t *key = malloc(from->def.key_size);
	struct xdpb_timer_state state;
	int err = key != NULL ? 0 : xdpb_fail_memory();

	for (uint32_t i = 0;
	     err == 0 && (i = xdpb_timers_next(from->timers, i, UINT32_MAX)) != UINT32_MAX; i++) {
		if (is_hash)
			xdpb_copy_torn(key, xdpb_hash_element(xdpb_hash_table_of(from), i)->key,
			               from->def.key_size);
		else
			xdpb_store32(key, i);
		if (xdpb_timer_read(from, key, &state) &&
		    xdpb_timer_write(to, key, &state) == -ENOMEM)
			err = -ENOMEM;
	}
	free(key);
	return err;
}

struct heirs {
	xdpb_heir_fn heir_of;
	void *arg;
	const struct xdpb_callback *old[REMEMBERED_HEIRS];
	const struct xdpb_callback *new[REMEMBERED_HEIRS];
	uint32_t asked;
};

static const struct xdpb_callback *
find_heir(struct heirs *heirs, const struct xdpb_callback *old)
{
	for (uint32_t i = 0; i < REMEMBERED_HEIRS; i++)
		if (heirs->old[i] == old)
			return heirs->new[i];

	const uint32_t place = heirs->asked++ % REMEMBERED_HEIRS;

	heirs->old[place] = old;
	heirs->new[place] = heirs->heir_of(heirs->arg, old);
	return heirs->new[place];
}

void
xdpb_timers_hand_over(struct xdpb_map *map, xdpb_heir_fn heir_of, void *arg)
{
	struct heirs heirs = {.heir_of = heir_of, .arg = arg};

	for (uint32_t i = 0; (i = xdpb_timers_next(map->timers, i, UINT32_MAX)) != UINT32_MAX;
	     i++) {
		struct xdpb_timer *timer = &map->timers->items[i];
		const struct xdpb_callback *old =
			__atomic_load_n(&timer->callback, __ATOMIC_ACQUIRE);
		const struct xdpb_callback *new = old != NULL ? find_heir(&heirs, old) : NULL;

		if (new == old)
			continue;
		xdpb_spin_lock(&timer->lock);
		if (timer->callback == old)
			__atomic_store_n(&timer->callback, new, __ATOMIC_RELEASE);
		xdpb_timer_requeue((struct xdpb_timer_ref){map->timers, i});
		xdpb_spin_unlock(&timer->lock);
	}
}

void
xdpb_timers_stop(struct xdpb_map *map)
{
	__atomic_store_n(&map->timers->is_stopped, true, __ATOMIC_RELEASE);
}

void
xdpb_timers_resume(struct xdpb_map *map, xdpb_queue_fn queue_for, void *arg)
{
	__atomic_store_n(&map->timers->is_stopped, false, __ATOMIC_RELEASE);
	for (uint32_t i = 0; (i = xdpb_timers_next(map->timers, i, UINT32_MAX)) != UINT32_MAX;
	     i++) {
		struct xdpb_timer *timer = &map->timers->items[i];

		xdpb_spin_lock(&timer->lock);
		if (timer->is_armed && timer->queue == NULL)
			timer->queue = queue_for(arg, timer->cpu);
		xdpb_timer_requeue((struct xdpb_timer_ref){map->timers, i});
		xdpb_spin_unlock(&timer->lock);
	}
}
