/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/redirect_table.h"

#include <rte_bitops.h>
#include <rte_common.h>

#include "common/error.h"
#include "common/unseen.h"
#include "map/bytes.h"
#include "map/memory.h"
#include "map/type.h"

static bool
is_redirect_table(const struct xdpb_map *map)
{
	return map->type->ops->release == xdpb_redirect_release;
}

static void
set_state(struct xdpb_map *map, uint32_t slot, uint64_t state)
{
	__atomic_store_n(&xdpb_redirect_table_of(map)->states[slot], state, __ATOMIC_RELEASE);
}

/* As xdpb_slot_at_home(), for the slot that the index of a hash names. */
static uint32_t
in_index(const struct xdpb_map *map, uint32_t key, uint64_t *state)
{
	struct xdpb_map *index = xdpb_redirect_table_of(map)->index;
	const uint32_t *stored = index != NULL ? index->lookup(index, &key, 0) : NULL;

	if (stored == NULL)
		return XDPB_NO_SLOT;

	uint32_t slot = __atomic_load_n(stored, __ATOMIC_RELAXED);

	*state = xdpb_slot_state(map, slot);
	return xdpb_slot_holds(*state, key) ? slot : XDPB_NO_SLOT;
}

/* False if the slot is empty. */
static bool
copy_entry(const struct xdpb_map *map, uint32_t slot, struct xdpb_redirect_entry *entry,
           uint32_t *program_id)
{
	for (;;) {
		uint64_t state = xdpb_slot_state(map, slot);

		if (!xdpb_slot_is_set(state))
			return false;
		*program_id = __atomic_load_n(&xdpb_slot_entry(map, slot, state)->shown.program_id,
		                              __ATOMIC_ACQUIRE);
		if (xdpb_slot_try_copy(map, slot, state, entry))
			return true;
	}
}

static void
publish(struct xdpb_map *map, uint32_t slot, const struct xdpb_redirect_entry *entry,
        uint32_t program_id)
{
	uint32_t changes = (uint32_t)xdpb_slot_state(map, slot) + XDPB_SLOT_STEP;
	uint64_t state = (uint64_t)entry->key << XDPB_SLOT_KEY_SHIFT | changes | XDPB_SLOT_SET;
	struct xdpb_stored_entry *stored = xdpb_slot_entry(map, slot, state);

	XDPB_UNSEEN_RELEASE(entry->program);
	XDPB_UNSEEN_RELEASE(entry->attachment);
	__atomic_store_n(&stored->key, entry->key, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->shown.value, entry->value, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->program, entry->program, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->attachment, entry->attachment, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->shown.program_id, program_id, __ATOMIC_RELEASE);
	set_state(map, slot, state);
}

/* The key's slot, or XDPB_NO_SLOT. In a hash, the slot may pass to another key meanwhile. */
XDPB_INLINE uint32_t
find(const struct xdpb_map *map, uint32_t key, struct xdpb_redirect_entry *entry,
     uint32_t *program_id)
{
	uint64_t state;
	uint32_t slot = xdpb_slot_at_home(map, key, &state);

	if (slot == XDPB_NO_SLOT)
		slot = in_index(map, key, &state);

	bool found = slot != XDPB_NO_SLOT && copy_entry(map, slot, entry, program_id) &&
	             entry->key == key;

	return found ? slot : XDPB_NO_SLOT;
}

bool
xdpb_redirect_resolve(const struct xdpb_map *map, uint32_t key, struct xdpb_redirect_entry *entry)
{
	uint32_t program_id;

	return find(map, key, entry, &program_id) != XDPB_NO_SLOT;
}

bool
xdpb_redirect_next(const struct xdpb_map *map, uint64_t *cursor, struct xdpb_redirect_entry *entry)
{
	uint32_t end = __atomic_load_n(&xdpb_redirect_table_of(map)->slots_used, __ATOMIC_RELAXED);
	uint32_t program_id;

	while (*cursor < end) {
		if (copy_entry(map, (*cursor)++, entry, &program_id))
			return true;
	}
	return false;
}

/* Programs see a socket as struct bpf_xdp_sock, which holds its queue. */
static size_t
shown_offset(const struct xdpb_map *map)
{
	return map->def.type == BPF_MAP_TYPE_XSKMAP ? offsetof(struct xdpb_stored_entry, key) : 0;
}

struct xdpb_redirect_layout
xdpb_redirect_layout_of(const struct xdpb_map *map)
{
	const struct xdpb_redirect_table *table = xdpb_redirect_table_of(map);

	if (map->unsupported != NULL ||
	    (map->def.type != BPF_MAP_TYPE_DEVMAP && map->def.type != BPF_MAP_TYPE_XSKMAP))
		return (struct xdpb_redirect_layout){0};
	return (struct xdpb_redirect_layout){table->states,
	                                     (uint8_t *)table->slots + shown_offset(map)};
}

/* Out of line, so that the usual lookup needs no stack frame. */
static __rte_noinline void *
lookup_in_index(const struct xdpb_map *map, uint32_t key)
{
	uint64_t state;
	uint32_t slot = in_index(map, key, &state);

	return slot != XDPB_NO_SLOT ? xdpb_slot_entry(map, slot, state) : NULL;
}

static void *
redirect_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	uint64_t state;
	uint32_t slot = xdpb_slot_at_home(map, xdpb_load32(key), &state);

	(void)cpu;
	if (slot == XDPB_NO_SLOT)
		return lookup_in_index(map, xdpb_load32(key));
	return (uint8_t *)xdpb_slot_entry(map, slot, state) + shown_offset(map);
}

bool
xdpb_redirect_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	size_t from = shown_offset(map);
	struct xdpb_memory_items values = {(const uint8_t *)xdpb_redirect_table_of(map)->slots,
	                                   map->def.max_entries, sizeof(struct xdpb_redirect_slot),
	                                   from, from + map->def.value_size};

	if (xdpb_memory_within(&values, address, size))
		return true;
	values.start += sizeof(struct xdpb_stored_entry);
	return xdpb_memory_within(&values, address, size);
}

int
xdpb_redirect_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	struct xdpb_redirect_entry entry;
	struct xdpb_shown_entry shown;

	(void)flags;
	if (find(map, xdpb_load32(key), &entry, &shown.program_id) == XDPB_NO_SLOT)
		return -ENOENT;
	shown.value = entry.value;
	memcpy(value, &shown, map->def.value_size);
	return 0;
}

static int
ask_hook(struct xdpb_map *map, const struct xdpb_redirect_entry *before,
         struct xdpb_redirect_entry *after)
{
	struct xdpb_redirect_table *table = xdpb_redirect_table_of(map);
	int err = 0;

	if (table->hook.change != NULL)
		err = table->hook.change(table->hook.context, map, before, after);
	table->hook_refused = err != 0;
	return err;
}

static void
retire(struct xdpb_map *map, const struct xdpb_redirect_entry *entry)
{
	const struct xdpb_redirect_hook *hook = &xdpb_redirect_table_of(map)->hook;

	if (hook->retire != NULL)
		hook->retire(hook->context, map, entry);
}

bool
xdpb_redirect_hook_refused(struct xdpb_map *map)
{
	if (!is_redirect_table(map) || !xdpb_redirect_table_of(map)->hook_refused)
		return false;
	xdpb_redirect_table_of(map)->hook_refused = false;
	return true;
}

/* The slot for a key that has no entry. It is max_entries if a hash is full. */
static uint32_t
vacant_slot(struct xdpb_redirect_table *table, uint32_t key)
{
	uint32_t home = key & table->home_mask;

	if (home < table->map.def.max_entries &&
	    !xdpb_slot_is_set(xdpb_slot_state(&table->map, home)))
		return home;
	while (table->first_free < table->slots_used &&
	       xdpb_slot_is_set(xdpb_slot_state(&table->map, table->first_free)))
		table->first_free++;
	return table->first_free;
}

int
xdpb_redirect_set(struct xdpb_map *map, uint32_t key, const void *value, const void *program)
{
	struct xdpb_redirect_table *table = xdpb_redirect_table_of(map);
	uint32_t program_id = xdpb_redirect_program_id(map, value);
	struct xdpb_redirect_entry after = {key, xdpb_load32(value),
	                                    program_id != 0 ? program : NULL, NULL};
	struct xdpb_redirect_entry before;
	uint32_t old_program_id;
	uint32_t old = find(map, key, &before, &old_program_id);
	uint32_t number = old != XDPB_NO_SLOT ? old : vacant_slot(table, key);

	if (number == map->def.max_entries)
		return -E2BIG;

	int err = ask_hook(map, old != XDPB_NO_SLOT ? &before : NULL, &after);

	if (err != 0)
		return err;
	publish(map, number, &after, program_id);
	xdpb_memory_promote_behind(map, number * sizeof(uint64_t), sizeof(uint64_t));
	if (number >= table->slots_used)
		__atomic_store_n(&table->slots_used, number + 1, __ATOMIC_RELAXED);
	if (old != XDPB_NO_SLOT)
		retire(map, &before);
	else if (table->index != NULL)
		return xdpb_hash_ops.write(table->index, &key, &number, BPF_ANY, NULL);
	return 0;
}

int
xdpb_redirect_clear(struct xdpb_map *map, uint32_t key)
{
	struct xdpb_redirect_table *table = xdpb_redirect_table_of(map);
	struct xdpb_redirect_entry before;
	uint32_t program_id;
	uint32_t slot = find(map, key, &before, &program_id);
	int err = slot != XDPB_NO_SLOT ? ask_hook(map, &before, NULL) : 0;

	if (slot == XDPB_NO_SLOT || err != 0)
		return err;
	set_state(map, slot, xdpb_slot_state(map, slot) & ~(uint64_t)XDPB_SLOT_SET);
	if (table->index != NULL) {
		xdpb_hash_ops.remove(table->index, &key);
		table->first_free = RTE_MIN(table->first_free, slot);
	}
	retire(map, &before);
	return 0;
}

int
xdpb_redirect_remove_indexed(struct xdpb_map *map, const void *key)
{
	uint32_t index = xdpb_load32(key);

	return index < map->def.max_entries ? xdpb_redirect_clear(map, index) : -EINVAL;
}

int
xdpb_redirect_check_indexed(const struct xdpb_map *map, uint32_t key, uint64_t flags)
{
	if (flags > BPF_EXIST)
		return -EINVAL;
	if (key >= map->def.max_entries)
		return -E2BIG;
	return flags == BPF_NOEXIST ? -EEXIST : 0;
}

uint32_t
xdpb_redirect_program_id(const struct xdpb_map *map, const void *value)
{
	if (!is_redirect_table(map) || map->def.value_size < sizeof(struct xdpb_shown_entry))
		return 0;

	uint32_t id =
		xdpb_load32((const uint8_t *)value + offsetof(struct xdpb_shown_entry, program_id));

	/* In the kernel it is a file descriptor, and a negative one means none. */
	return id <= INT32_MAX ? id : 0;
}

/* Removes the hook, which has accepted the entries in the slots before `end`. */
static void
detach(struct xdpb_map *map, uint32_t end)
{
	for (uint32_t number = 0; number < end; number++) {
		struct xdpb_redirect_entry entry;
		uint32_t program_id;

		if (!copy_entry(map, number, &entry, &program_id))
			continue;

		struct xdpb_redirect_entry bare = entry;

		bare.attachment = NULL;
		publish(map, number, &bare, program_id);
		retire(map, &entry);
	}
	xdpb_redirect_table_of(map)->hook = (struct xdpb_redirect_hook){0};
}

static int
attach(struct xdpb_map *map, const struct xdpb_redirect_hook *hook)
{
	struct xdpb_redirect_table *table = xdpb_redirect_table_of(map);

	if (table->hook.change != NULL)
		return xdpb_fail(EBUSY, "map '%s' already belongs to a data path", map->def.name);
	table->hook = *hook;
	for (uint32_t number = 0; number < table->slots_used; number++) {
		struct xdpb_redirect_entry entry;
		uint32_t program_id;

		if (!copy_entry(map, number, &entry, &program_id))
			continue;

		int err = hook->change(hook->context, map, NULL, &entry);

		if (err != 0) {
			detach(map, number);
			return err;
		}
		publish(map, number, &entry, program_id);
	}
	return 0;
}

int
xdpb_redirect_install_hook(struct xdpb_map *map, const struct xdpb_redirect_hook *hook)
{
	if (!is_redirect_table(map))
		return xdpb_fail(EINVAL, "packets cannot be redirected to map '%s'", map->def.name);
	pthread_mutex_lock(&map->control_lock);

	int err = attach(map, hook);

	pthread_mutex_unlock(&map->control_lock);
	return err;
}

const struct xdpb_redirect_hook *
xdpb_redirect_hook_of(const struct xdpb_map *map)
{
	return is_redirect_table(map) && xdpb_redirect_table_of(map)->hook.change != NULL
	               ? &xdpb_redirect_table_of(map)->hook
	               : NULL;
}

void
xdpb_redirect_remove_hook(struct xdpb_map *map)
{
	if (!is_redirect_table(map))
		return;
	pthread_mutex_lock(&map->control_lock);
	detach(map, xdpb_redirect_table_of(map)->slots_used);
	pthread_mutex_unlock(&map->control_lock);
}

const uint64_t *
xdpb_redirect_slot_words(const struct xdpb_map *map)
{
	return xdpb_redirect_table_of(map)->states;
}

int
xdpb_redirect_check_value_size(const struct xdpb_map_def *def)
{
	if (def->value_size % sizeof(uint32_t) != 0)
		return xdpb_fail(EINVAL, "the value size is %u, and must be 4 or 8",
		                 def->value_size);
	return 0;
}

int
xdpb_redirect_init(struct xdpb_map *map)
{
	struct xdpb_redirect_table *table = xdpb_redirect_table_of(map);
	uint64_t total = xdpb_memory_span(map->def.max_entries, sizeof(uint64_t));
	uint64_t slots =
		xdpb_memory_place(&total, map->def.max_entries, sizeof(struct xdpb_redirect_slot));
	int err = xdpb_memory_reserve(map, total);

	if (err != 0)
		return err;
	table->states = (uint64_t *)map->memory;
	table->slots = (struct xdpb_redirect_slot *)(map->memory + slots);
	table->home_mask = rte_align64pow2(map->def.max_entries) - 1;
	map->lookup = redirect_lookup;
	return 0;
}

void
xdpb_redirect_release(struct xdpb_map *map)
{
	xdpb_map_destroy(xdpb_redirect_table_of(map)->index);
}
