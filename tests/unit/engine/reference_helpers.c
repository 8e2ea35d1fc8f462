/* SPDX-License-Identifier: BSD-3-Clause */
/* The helpers that random programs call, for the reference interpreter. */
#include <errno.h>
#include <string.h>

#include "machine.h"

enum {
	MAX_LOOPS = 1 << 23
};

/* The map and the key of a map helper. */
static union key
read_key(struct machine *machine, const struct word *arguments, bool writes)
{
	uint32_t map = arguments[0].owner;
	union key key = {0};

	machine_expect(machine, arguments[0], WORD_MAP);
	if (!world_map_has_values(map) && (writes || world_maps[map].inner == NULL))
		machine_stop(machine, ENDS_IN_VIOLATION, "a map is of the wrong type");

	uint32_t size = world_maps[map].key_size;
	memcpy(&key, machine_read(machine, arguments[1], size), size);
	return key;
}

static struct word
lookup(struct machine *machine, const struct word *arguments)
{
	union key key = read_key(machine, arguments, false);
	uint32_t map = arguments[0].owner;
	uint8_t *value = table_find(&machine->tables[map], key);

	if (value == NULL)
		return number_word(0);
	if (world_map_has_values(map))
		return (struct word){.kind = WORD_VALUE, .owner = map, .value = value};
	machine_note(machine, EVENT_INNER_MAP);
	return (struct word){.kind = WORD_MAP, .owner = *value};
}

static uint32_t
writable_map(struct machine *machine, struct word map)
{
	if (map.owner == MAP_CONSTANTS)
		machine_stop(machine, ENDS_IN_VIOLATION, "a constant is written");
	if (world_map_is_hash(map.owner))
		machine_revoke(machine, WORD_VALUE, map.owner);
	return map.owner;
}

static int64_t
update(struct machine *machine, const struct word *arguments)
{
	union key key = read_key(machine, arguments, true);
	uint32_t size = world_maps[arguments[0].owner].value_size;
	const uint8_t *source = machine_read(machine, arguments[2], size);
	uint64_t flags = machine_number(machine, arguments[3]);
	uint32_t map = writable_map(machine, arguments[0]);
	struct table *table = &machine->tables[map];
	uint8_t *value = table_find(table, key);
	uint8_t copy[DATA_SIZE];

	if (flags > BPF_EXIST)
		machine_stop(machine, ENDS_UNDEFINED, "the maps' own tests cover such flags");
	if (value != NULL && flags == BPF_NOEXIST)
		return -EEXIST;
	if (value == NULL && flags == BPF_EXIST && world_map_is_hash(map))
		return -ENOENT;
	if (value == NULL && table->count == world_maps[map].max_entries)
		return -E2BIG;
	if (value == NULL && table->count == MAX_ENTRIES)
		machine_stop(machine, ENDS_UNDEFINED, "a map holds more than a table does");
	if (value != NULL && source != value && (uintptr_t)source - (uintptr_t)value < size)
		machine_stop(machine, ENDS_UNDEFINED, "a copy overlaps");
	memcpy(copy, source, size);
	memcpy(value != NULL ? value : table_insert(table, key), copy, size);
	return 0;
}

static int64_t
erase(struct machine *machine, const struct word *arguments)
{
	union key key = read_key(machine, arguments, true);
	uint32_t map = writable_map(machine, arguments[0]);

	if (!world_map_is_hash(map))
		return -EINVAL;
	if (table_find(&machine->tables[map], key) == NULL)
		return -ENOENT;
	table_remove(&machine->tables[map], key);
	return 0;
}

static int64_t
adjust(struct machine *machine, const struct word *arguments, bool at_head)
{
	int32_t delta = (int32_t)machine_number(machine, arguments[1]);
	int64_t head = (int64_t)machine->head + (at_head ? delta : 0);
	int64_t tail = (int64_t)machine->tail + (at_head ? 0 : delta);
	uint32_t meta_length = machine->head - machine->meta;

	machine_expect(machine, arguments[0], WORD_CONTEXT);
	machine_revoke_packet(machine);
	if (head - meta_length < RESERVED_HEADROOM || tail > HEADROOM + LINEAR_SIZE ||
	    tail - head < MIN_PACKET)
		return -EINVAL;
	if (tail > machine->tail)
		memset(machine->buffer + machine->tail, 0, (size_t)delta);
	memmove(machine->buffer + head - meta_length, machine->buffer + machine->meta, meta_length);
	machine->meta = (uint32_t)head - meta_length;
	machine->head = (uint32_t)head;
	machine->tail = (uint32_t)tail;
	return 0;
}

static int64_t
adjust_metadata(struct machine *machine, const struct word *arguments)
{
	int64_t meta = (int64_t)machine->meta + (int32_t)machine_number(machine, arguments[1]);

	machine_expect(machine, arguments[0], WORD_CONTEXT);
	machine_revoke_packet(machine);
	if (meta < RESERVED_HEADROOM || meta > machine->head)
		return -EINVAL;
	if ((machine->head - meta) % 4 != 0 || machine->head - meta > UINT8_MAX)
		return -EACCES;
	machine->meta = (uint32_t)meta;
	machine_note(machine, EVENT_METADATA_RESIZED);
	return 0;
}

static int64_t
copy_bytes(struct machine *machine, const struct word *arguments, bool loads)
{
	uint32_t offset = (uint32_t)machine_number(machine, arguments[1]);
	uint64_t size = machine_number(machine, arguments[3]);

	machine_expect(machine, arguments[0], WORD_CONTEXT);
	if (size == 0 || word_is_in_packet(arguments[2]))
		machine_stop(machine, ENDS_UNDEFINED, "the kernel allows no such copy");
	machine_reach(machine, arguments[2], size, loads);
	if (offset > UINT16_MAX)
		return -EFAULT;
	if (offset + size > machine->tail - machine->head)
		return -EINVAL;

	uint8_t *bytes = machine->buffer + machine->head + offset;
	if (loads)
		memcpy(machine_write(machine, arguments[2], size), bytes, size);
	else
		memcpy(bytes, machine_read(machine, arguments[2], size), size);
	return 0;
}

/* A ones' complement sum. */
static uint64_t
fold(uint64_t sum, unsigned int width)
{
	while (sum >> width != 0)
		sum = (sum >> width) + (sum & ((UINT64_C(1) << width) - 1));
	return sum;
}

static uint32_t
sum_words(struct machine *machine, const struct word *buffer, uint64_t sum)
{
	uint64_t size = machine_number(machine, buffer[1]);

	if (size == 0 || size % 4 != 0 || (buffer[0].kind == WORD_NUMBER && buffer[0].bits == 0))
		machine_stop(machine, ENDS_UNDEFINED, "the helpers' own tests cover such buffers");

	const uint8_t *bytes = machine_read(machine, buffer[0], size);
	for (uint64_t at = 0; at < size; at += 4) {
		uint32_t word;

		memcpy(&word, bytes + at, sizeof(word));
		sum += word;
	}
	return (uint32_t)fold(sum, 32);
}

static uint64_t
checksum_difference(struct machine *machine, const struct word *arguments)
{
	uint32_t removed = sum_words(machine, &arguments[0], 0);
	uint32_t added =
		sum_words(machine, &arguments[2], (uint32_t)machine_number(machine, arguments[4]));

	return fold((uint64_t)added + (uint32_t)~removed, 16);
}

static int64_t
loop(struct machine *machine, const struct word *arguments)
{
	const struct word vague = {.kind = WORD_VAGUE};
	uint32_t count = (uint32_t)machine_number(machine, arguments[0]);

	if (machine_number(machine, arguments[3]) != 0)
		return -EINVAL;
	if (count > MAX_LOOPS)
		return -E2BIG;
	for (uint32_t i = 0; i < count; i++) {
		const struct word passed[] = {number_word(i), arguments[2], vague, vague, vague};

		machine_expect(machine, arguments[1], WORD_FUNCTION);
		if (machine_number(machine, machine_call(machine, arguments[1].owner, passed)) != 0)
			return i + 1;
	}
	return count;
}

struct word
machine_call_helper(struct machine *machine, int32_t id, const struct word *arguments)
{
	switch (id) {
	case BPF_FUNC_map_lookup_elem:
		return lookup(machine, arguments);
	case BPF_FUNC_map_update_elem:
		return number_word(update(machine, arguments));
	case BPF_FUNC_map_delete_elem:
		return number_word(erase(machine, arguments));
	case BPF_FUNC_xdp_adjust_head:
	case BPF_FUNC_xdp_adjust_tail:
		return number_word(adjust(machine, arguments, id == BPF_FUNC_xdp_adjust_head));
	case BPF_FUNC_xdp_adjust_meta:
		return number_word(adjust_metadata(machine, arguments));
	case BPF_FUNC_xdp_load_bytes:
	case BPF_FUNC_xdp_store_bytes:
		return number_word(copy_bytes(machine, arguments, id == BPF_FUNC_xdp_load_bytes));
	case BPF_FUNC_xdp_get_buff_len:
		machine_expect(machine, arguments[0], WORD_CONTEXT);
		return number_word(machine->tail - machine->head);
	case BPF_FUNC_csum_diff:
		return number_word(checksum_difference(machine, arguments));
	case BPF_FUNC_loop:
		return number_word(loop(machine, arguments));
	default:
		return machine_call_lending_helper(machine, id, arguments);
	}
}
