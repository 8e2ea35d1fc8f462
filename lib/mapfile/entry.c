/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/entry.h"

#include <string.h>

#include "common/error.h"
#include "mapfile/padding.h"
#include "mapfile/scalar.h"

static const char *const field_names[XDPB_FIELD_COUNT] = {
	[XDPB_FIELD_KEY] = "key",
	[XDPB_FIELD_VALUE] = "value",
	[XDPB_FIELD_VALUES] = "values",
	[XDPB_FIELD_FORMATTED] = "formatted",
	[XDPB_FIELD_MAX_ENTRIES] = "max_entries",
	[XDPB_FIELD_BLOOM] = "bloom",
	[XDPB_FIELD_PADDING] = "padding",
	[XDPB_FIELD_TIMER] = "timer",
	[XDPB_FIELD_COMMENT] = "comment",
};

int
xdpb_entry_split(struct xdpb_json object, struct xdpb_entry *entry)
{
	if (xdpb_json_kind(object) != XDPB_JSON_OBJECT)
		return xdpb_json_expected("{\"key\": ..., \"value\": ...}", object);

	int err = xdpb_json_split(object, field_names, XDPB_FIELD_COUNT, entry->fields);
	if (err != 0 || !xdpb_entry_has(entry, XDPB_FIELD_FORMATTED))
		return err;

	struct xdpb_json formatted = entry->fields[XDPB_FIELD_FORMATTED];
	if (!xdpb_entry_has(entry, XDPB_FIELD_KEY))
		entry->fields[XDPB_FIELD_KEY] = xdpb_json_member(formatted, "key");
	if (!xdpb_entry_has(entry, XDPB_FIELD_VALUE) && !xdpb_entry_has(entry, XDPB_FIELD_VALUES)) {
		entry->fields[XDPB_FIELD_VALUE] = xdpb_json_member(formatted, "value");
		entry->fields[XDPB_FIELD_VALUES] = xdpb_json_member(formatted, "values");
	}
	return 0;
}

/* Steps through "values". Returns 1 with the next CPU and its value, 0 at the end, or an error. */
static int
next_cpu(const struct xdpb_entry *entry, struct xdpb_json *item, uint32_t *cpu,
         struct xdpb_json *value)
{
	static const char *const names[] = {"cpu", "value"};
	struct xdpb_json list = entry->fields[XDPB_FIELD_VALUES];
	struct xdpb_json fields[RTE_DIM(names)];
	bool is_list = xdpb_json_kind(list) == XDPB_JSON_LIST;

	if (list.start == NULL || (is_list && !xdpb_json_next(list, item)))
		return 0;
	if (!is_list || xdpb_json_kind(*item) != XDPB_JSON_OBJECT)
		return xdpb_fail(EINVAL,
		                 "values: expected a list of {\"cpu\": ..., \"value\": ...}");
	if (xdpb_json_split(*item, names, RTE_DIM(names), fields) != 0)
		return xdpb_fail(EINVAL, "values: %s", xdpb_last_error());
	if (!xdpb_number_read_u32(fields[0], cpu) || *cpu >= XDPB_MAP_MAX_CPUS) {
		xdpb_json_expected("a number below 1024", fields[0]);
		return xdpb_fail(EINVAL, "values: cpu: %s", xdpb_last_error());
	}
	*value = fields[1];
	return 1;
}

int
xdpb_entry_count_cpus(const struct xdpb_entry *entry, uint32_t *cpus)
{
	struct xdpb_json item = {0};
	struct xdpb_json value;
	uint32_t cpu = 0;
	int result;

	while ((result = next_cpu(entry, &item, &cpu, &value)) > 0)
		*cpus = RTE_MAX(*cpus, cpu + 1);
	return result;
}

struct xdpb_json
xdpb_entry_named_value(const struct xdpb_entry *entry)
{
	struct xdpb_json value = entry->fields[XDPB_FIELD_VALUE];
	struct xdpb_json named = xdpb_json_member(entry->fields[XDPB_FIELD_FORMATTED], "value");

	return xdpb_json_kind(value) == XDPB_JSON_LIST && named.start != NULL ? named : value;
}

bool
xdpb_entry_is_vacant(const struct xdpb_entry *entry, const struct xdpb_shape *shape)
{
	return shape->storage == XDPB_STORAGE_SLOTS &&
	       xdpb_json_member(entry->fields[XDPB_FIELD_VALUE], "error").start != NULL;
}

/* An LPM key as "192.0.2.0/24", or as one address. */
static int
encode_prefix(const struct xdpb_shape *shape, struct xdpb_json key)
{
	char text[2 * XDPB_ADDRESS_TEXT_SIZE] = "";
	uint8_t address[XDPB_MAX_ADDRESS_SIZE];
	uint32_t size = shape->key->size - sizeof(uint32_t);
	uint32_t length = size * 8;

	xdpb_json_text(key, text, sizeof(text));

	char *slash = strchr(text, '/');
	bool valid = true;
	if (slash != NULL) {
		*slash++ = '\0';
		valid = *slash >= '0' && *slash <= '9' &&
		        xdpb_number_read_u32(
				(struct xdpb_json){.start = slash, .end = slash + strlen(slash)},
				&length);
	}
	if (!valid || xdpb_address_read(text, address) != size)
		return xdpb_fail(EINVAL,
		                 "key: expected an object, or %s with its /length, not %.*s",
		                 xdpb_address_kind(size), XDPB_JSON_EXCERPT(key));
	memcpy(shape->key_bytes, &length, sizeof(length));
	memcpy(shape->key_bytes + sizeof(length), address, size);
	return 0;
}

/* Whether the key can exist at all. */
static int
check_key(const struct xdpb_shape *shape)
{
	const struct xdpb_map_def *def = &shape->map->def;
	bool indexed = shape->storage != XDPB_STORAGE_KEYED;
	uint32_t first_word;

	if (!indexed && def->type != BPF_MAP_TYPE_LPM_TRIE)
		return 0;
	memcpy(&first_word, shape->key_bytes, sizeof(first_word));
	if (indexed && first_word >= def->max_entries)
		return xdpb_fail(EINVAL, "key: %u is out of range (0 to %u)", first_word,
		                 def->max_entries - 1);

	uint32_t bits = (def->key_size - sizeof(first_word)) * 8;
	if (!indexed && first_word > bits)
		return xdpb_fail(EINVAL, "key: the prefix length %u is out of range (0 to %u)",
		                 first_word, bits);
	return 0;
}

int
xdpb_entry_encode_key(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                      const struct xdpb_shape *shape)
{
	const struct xdpb_map_def *def = &shape->map->def;
	struct xdpb_json key = entry->fields[XDPB_FIELD_KEY];
	int err;

	if (shape->key == NULL)
		return key.start == NULL ? 0
		                         : xdpb_fail(EINVAL, "key: the entries of a %s have none",
		                                     xdpb_map_type_name(def->type));
	if (key.start == NULL && shape->value->kind == XDPB_LAYOUT_SECTION) {
		memset(shape->key_bytes, 0, def->key_size);
		return 0;
	}
	if (def->type == BPF_MAP_TYPE_LPM_TRIE && xdpb_json_kind(key) == XDPB_JSON_STRING &&
	    xdpb_address_kind(def->key_size - sizeof(uint32_t)) != NULL)
		err = encode_prefix(shape, key);
	else
		err = xdpb_encode(encoder, "key", shape->key, key, shape->key_bytes);
	return err != 0 ? err : check_key(shape);
}

static int
encode_each_cpu(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                const struct xdpb_shape *shape)
{
	bool seen[XDPB_MAP_MAX_CPUS];
	struct xdpb_json item = {0};
	struct xdpb_json value = {0};
	uint32_t cpu = 0;
	int result;

	if (!xdpb_map_is_per_cpu(shape->map))
		return xdpb_fail(EINVAL, "values: the map is not per-CPU, so use \"value\"");
	memset(seen, 0, shape->slots);
	while ((result = next_cpu(entry, &item, &cpu, &value)) > 0) {
		if (cpu >= shape->slots)
			return xdpb_fail(EINVAL, "values: cpu %u is out of range (0 to %u)", cpu,
			                 shape->slots - 1);
		if (seen[cpu])
			return xdpb_fail(EINVAL, "values: cpu %u is given twice", cpu);
		seen[cpu] = true;
		result = xdpb_encode(encoder, "value", shape->value, value,
		                     shape->value_bytes + ((size_t)cpu * shape->stride));
		if (result != 0)
			return xdpb_fail(-result, "cpu %u: %s", cpu, xdpb_last_error());
	}
	return result;
}

static int
encode_value(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
             const struct xdpb_shape *shape)
{
	uint8_t *bytes = shape->value_bytes;
	uint32_t id = 0;
	int err = 0;

	if (shape->value->kind == XDPB_LAYOUT_SECTION)
		err = xdpb_map_control_lookup(shape->map, shape->key_bytes, bytes, 0);
	if (err == 0)
		err = xdpb_encode(encoder, "value", shape->value, entry->fields[XDPB_FIELD_VALUE],
		                  bytes);
	if (err == 0 && shape->has_rules &&
	    xdpb_map_value_reference(shape->map, bytes, &id) != XDPB_MAP_REFERS_TO_NOTHING)
		err = xdpb_encode(encoder, "value", shape->value, xdpb_entry_named_value(entry),
		                  bytes);
	if (err == 0 && xdpb_entry_has(entry, XDPB_FIELD_PADDING))
		err = xdpb_padding_encode(encoder, shape, entry->fields[XDPB_FIELD_PADDING]);
	for (size_t slot = 1; slot < shape->slots; slot++)
		memcpy(bytes + (slot * shape->stride), bytes, shape->value->size);
	return err;
}

int
xdpb_entry_encode(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                  const struct xdpb_shape *shape)
{
	bool each_cpu = xdpb_entry_has(entry, XDPB_FIELD_VALUES);
	int err = xdpb_entry_encode_key(entry, encoder, shape);

	if (err != 0)
		return err;
	if (each_cpu && !xdpb_entry_has(entry, XDPB_FIELD_VALUE))
		memset(shape->value_bytes, 0, (size_t)shape->slots * shape->stride);
	else
		err = encode_value(entry, encoder, shape);
	return err == 0 && each_cpu ? encode_each_cpu(entry, encoder, shape) : err;
}

int
xdpb_bloom_apply_piece(const struct xdpb_entry *entry, struct xdpb_encoder *encoder,
                       const struct xdpb_shape *shape, bool storing)
{
	struct xdpb_bloom_piece ours;
	struct xdpb_bloom_piece piece;

	if (shape->storage != XDPB_STORAGE_BLOOM || xdpb_entry_has(entry, XDPB_FIELD_VALUE))
		return xdpb_fail(EINVAL, "bloom: it takes the place of a value, in a Bloom filter");

	uint8_t *bits = xdpb_bloom_describe(shape->map, &ours);
	int err = xdpb_encode(encoder, "bloom", &xdpb_bloom_piece_layout,
	                      entry->fields[XDPB_FIELD_BLOOM], &piece);
	if (err != 0)
		return err;
	if (piece.format != ours.format)
		return xdpb_fail(EINVAL, "bloom: this version does not know format %u",
		                 piece.format);
	if (memcmp(&piece, &ours, offsetof(struct xdpb_bloom_piece, offset)) != 0 ||
	    piece.offset >= ours.size)
		return xdpb_fail(EINVAL,
		                 "bloom: the bits are of a filter that was declared differently");
	for (uint32_t i = 0; storing && i < sizeof(piece.bits) && piece.offset + i < ours.size; i++)
		__atomic_fetch_or(&bits[piece.offset + i], piece.bits[i], __ATOMIC_RELAXED);
	return 0;
}
