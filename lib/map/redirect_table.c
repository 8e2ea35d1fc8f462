/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/redirect_table.h"

#include <rte_common.h>

#include "common/error.h"
#include "map/bytes.h"
#include "map/memory.h"
#include "map/type.h"

enum {
	STATE_SET = 1,
	STATE_STEP = 2, /* the bits from here up count the changes */
};

/* What the control plane reads, and a program too. */
struct shown {
	uint32_t value;
	uint32_t program_id;
};

struct stored_entry {
	struct shown shown;
	uint32_t key;
	const struct xdpb_target *program;
	void *attachment;
};

struct slot {
	struct stored_entry entries[2];
	uint32_t state;
};

static bool
is_redirect_table(const struct xdpb_map *map)
{
	return map->type->ops->release == xdpb_redirect_release;
}

static struct xdpb_redirect_table *
table_of(const struct xdpb_map *map)
{
	return (struct xdpb_redirect_table *)map;
}

static struct slot *
slot_at(const struct xdpb_map *map, uint64_t number)
{
	return (struct slot *)map->memory + number;
}

static struct stored_entry *
entry_in(struct slot *slot, uint32_t state)
{
	return &slot->entries[state / STATE_STEP % 2];
}

/* NULL if the key can have no entry now. */
XDPB_INLINE struct slot *
slot_of(const struct xdpb_map *map, uint32_t key)
{
	struct xdpb_map *index = table_of(map)->index;

	if (index == NULL)
		return key < map->def.max_entries ? slot_at(map, key) : NULL;

	const uint32_t *number = index->lookup(index, &key, 0);

	return number != NULL ? slot_at(map, __atomic_load_n(number, __ATOMIC_RELAXED)) : NULL;
}

/* False if the slot is empty. */
XDPB_INLINE bool
copy_entry(struct slot *slot, struct xdpb_redirect_entry *entry, uint32_t *program_id)
{
	uint32_t state;

	do {
		state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
		if ((state & STATE_SET) == 0)
			return false;

		const struct stored_entry *stored = entry_in(slot, state);

		/* Each pairs with a release in publish(), and keeps the state's second load last.
		 */
		entry->key = __atomic_load_n(&stored->key, __ATOMIC_ACQUIRE);
		entry->value = __atomic_load_n(&stored->shown.value, __ATOMIC_ACQUIRE);
		entry->program = __atomic_load_n(&stored->program, __ATOMIC_ACQUIRE);
		entry->attachment = __atomic_load_n(&stored->attachment, __ATOMIC_ACQUIRE);
		*program_id = __atomic_load_n(&stored->shown.program_id, __ATOMIC_ACQUIRE);
	} while (__atomic_load_n(&slot->state, __ATOMIC_RELAXED) != state);
	return true;
}

static void
publish(struct slot *slot, const struct xdpb_redirect_entry *entry, uint32_t program_id)
{
	uint32_t state = (slot->state + STATE_STEP) | STATE_SET;
	struct stored_entry *stored = entry_in(slot, state);

	__atomic_store_n(&stored->key, entry->key, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->shown.value, entry->value, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->program, entry->program, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->attachment, entry->attachment, __ATOMIC_RELEASE);
	__atomic_store_n(&stored->shown.program_id, program_id, __ATOMIC_RELEASE);
	__atomic_store_n(&slot->state, state, __ATOMIC_RELEASE);
}

/* The key's slot if it has an entry. In a hash, the slot may have passed to another key. */
XDPB_INLINE struct slot *
find(const struct xdpb_map *map, uint32_t key, struct xdpb_redirect_entry *entry,
     uint32_t *program_id)
{
	struct slot *slot = slot_of(map, key);

	return slot != NULL && copy_entry(slot, entry, program_id) && entry->key == key ? slot
	                                                                                : NULL;
}

bool
xdpb_redirect_resolve(const struct xdpb_map *map, uint32_t key, struct xdpb_redirect_entry *entry)
{
	uint32_t program_id;

	return find(map, key, entry, &program_id) != NULL;
}

bool
xdpb_redirect_next(const struct xdpb_map *map, uint64_t *cursor, struct xdpb_redirect_entry *entry)
{
	uint32_t end = __atomic_load_n(&table_of(map)->slots_used, __ATOMIC_RELAXED);
	uint32_t program_id;

	while (*cursor < end) {
		if (copy_entry(slot_at(map, (*cursor)++), entry, &program_id))
			return true;
	}
	return false;
}

static void *
redirect_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	struct slot *slot = slot_of(map, xdpb_load32(key));
	uint32_t state = slot != NULL ? __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE) : 0;

	(void)cpu;
	if ((state & STATE_SET) == 0)
		return NULL;
	/* Programs see a socket as struct bpf_xdp_sock, which holds its queue. */
	if (map->def.type == BPF_MAP_TYPE_XSKMAP)
		return &entry_in(slot, state)->key;
	return &entry_in(slot, state)->shown;
}

bool
xdpb_redirect_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	size_t from = map->def.type == BPF_MAP_TYPE_XSKMAP ? offsetof(struct stored_entry, key) : 0;
	struct xdpb_memory_items values = {map->memory, map->def.max_entries, sizeof(struct slot),
	                                   from, from + map->def.value_size};

	if (xdpb_memory_within(&values, address, size))
		return true;
	values.start += sizeof(struct stored_entry);
	return xdpb_memory_within(&values, address, size);
}

int
xdpb_redirect_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	struct xdpb_redirect_entry entry;
	struct shown shown;

	(void)flags;
	if (find(map, xdpb_load32(key), &entry, &shown.program_id) == NULL)
		return -ENOENT;
	shown.value = entry.value;
	memcpy(value, &shown, map->def.value_size);
	return 0;
}

static int
ask_hook(struct xdpb_map *map, const struct xdpb_redirect_entry *before,
         struct xdpb_redirect_entry *after)
{
	struct xdpb_redirect_table *table = table_of(map);
	int error = 0;

	if (table->hook.change != NULL)
		error = table->hook.change(table->hook.context, map, before, after);
	table->hook_refused = error != 0;
	return error;
}

static void
retire(struct xdpb_map *map, const struct xdpb_redirect_entry *entry)
{
	const struct xdpb_redirect_hook *hook = &table_of(map)->hook;

	if (hook->retire != NULL)
		hook->retire(hook->context, map, entry);
}

bool
xdpb_redirect_hook_refused(struct xdpb_map *map)
{
	if (!is_redirect_table(map) || !table_of(map)->hook_refused)
		return false;
	table_of(map)->hook_refused = false;
	return true;
}

/* The slot for a key that has no entry. It is max_entries if a hash is full. */
static uint32_t
vacant_slot(struct xdpb_redirect_table *table, uint32_t key)
{
	if (table->index == NULL)
		return key;
	while (table->first_free < table->slots_used &&
	       (slot_at(&table->map, table->first_free)->state & STATE_SET) != 0)
		table->first_free++;
	return table->first_free;
}

int
xdpb_redirect_set(struct xdpb_map *map, uint32_t key, const void *value, const void *program)
{
	struct xdpb_redirect_table *table = table_of(map);
	uint32_t program_id = xdpb_redirect_program_id(map, value);
	struct xdpb_redirect_entry after = {key, xdpb_load32(value),
	                                    program_id != 0 ? program : NULL, NULL};
	struct xdpb_redirect_entry before;
	uint32_t old_program_id;
	const struct slot *old = find(map, key, &before, &old_program_id);
	uint32_t number = old != NULL ? old - slot_at(map, 0) : vacant_slot(table, key);

	if (number == map->def.max_entries)
		return -E2BIG;

	int error = ask_hook(map, old != NULL ? &before : NULL, &after);

	if (error != 0)
		return error;
	publish(slot_at(map, number), &after, program_id);
	if (number >= table->slots_used)
		__atomic_store_n(&table->slots_used, number + 1, __ATOMIC_RELAXED);
	if (old != NULL)
		retire(map, &before);
	else if (table->index != NULL)
		return xdpb_hash_ops.write(table->index, &key, &number, BPF_ANY, NULL);
	return 0;
}

int
xdpb_redirect_clear(struct xdpb_map *map, uint32_t key)
{
	struct xdpb_redirect_table *table = table_of(map);
	struct xdpb_redirect_entry before;
	uint32_t program_id;
	struct slot *slot = find(map, key, &before, &program_id);
	int error = slot != NULL ? ask_hook(map, &before, NULL) : 0;

	if (slot == NULL || error != 0)
		return error;
	__atomic_store_n(&slot->state, slot->state & ~STATE_SET, __ATOMIC_RELEASE);
	if (table->index != NULL) {
		xdpb_hash_ops.remove(table->index, &key);
		table->first_free = RTE_MIN(table->first_free, (uint32_t)(slot - slot_at(map, 0)));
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
	if (!is_redirect_table(map) || map->def.value_size < sizeof(struct shown))
		return 0;

	uint32_t id = xdpb_load32((const uint8_t *)value + offsetof(struct shown, program_id));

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

		if (!copy_entry(slot_at(map, number), &entry, &program_id))
			continue;

		struct xdpb_redirect_entry bare = entry;

		bare.attachment = NULL;
		publish(slot_at(map, number), &bare, program_id);
		retire(map, &entry);
	}
	table_of(map)->hook = (struct xdpb_redirect_hook){0};
}

static int
attach(struct xdpb_map *map, const struct xdpb_redirect_hook *hook)
{
	struct xdpb_redirect_table *table = table_of(map);

	if (table->hook.change != NULL)
		return xdpb_fail(EBUSY, "map '%s' already belongs to a data path", map->def.name);
	table->hook = *hook;
	for (uint32_t number = 0; number < table->slots_used; number++) {
		struct xdpb_redirect_entry entry;
		uint32_t program_id;

		if (!copy_entry(slot_at(map, number), &entry, &program_id))
			continue;

		int error = hook->change(hook->context, map, NULL, &entry);

		if (error != 0) {
			detach(map, number);
			return error;
		}
		publish(slot_at(map, number), &entry, program_id);
	}
	return 0;
}

int
xdpb_redirect_install_hook(struct xdpb_map *map, const struct xdpb_redirect_hook *hook)
{
	if (!is_redirect_table(map))
		return xdpb_fail(EINVAL, "packets cannot be redirected to map '%s'", map->def.name);
	pthread_mutex_lock(&map->control_lock);

	int error = attach(map, hook);

	pthread_mutex_unlock(&map->control_lock);
	return error;
}

const struct xdpb_redirect_hook *
xdpb_redirect_hook_of(const struct xdpb_map *map)
{
	return is_redirect_table(map) && table_of(map)->hook.change != NULL ? &table_of(map)->hook
	                                                                    : NULL;
}

void
xdpb_redirect_remove_hook(struct xdpb_map *map)
{
	if (!is_redirect_table(map))
		return;
	pthread_mutex_lock(&map->control_lock);
	detach(map, table_of(map)->slots_used);
	pthread_mutex_unlock(&map->control_lock);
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
	map->lookup = redirect_lookup;
	return xdpb_memory_reserve(map,
	                           xdpb_memory_span(map->def.max_entries, sizeof(struct slot)));
}

void
xdpb_redirect_release(struct xdpb_map *map)
{
	xdpb_map_destroy(table_of(map)->index);
}
