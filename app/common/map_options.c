/* SPDX-License-Identifier: BSD-3-Clause */
#include "map_options.h"

#include <stdlib.h>
#include <string.h>

#include <bpf/libbpf.h>
#include <rte_common.h>

#define FLAG(name) {#name, BPF_F_##name}

static const struct {
	const char *name;
	uint32_t value;
} flag_names[] = {
	FLAG(NO_PREALLOC), FLAG(NO_COMMON_LRU), FLAG(NUMA_NODE),      FLAG(RDONLY),
	FLAG(WRONLY),      FLAG(ZERO_SEED),     FLAG(RDONLY_PROG),    FLAG(WRONLY_PROG),
	FLAG(MMAPABLE),    FLAG(INNER_MAP),     FLAG(PRESERVE_ELEMS),
};

/* Whether the word is that name, in either case, with or without the kernel's prefix. */
static bool
is_named(const char *word, const char *prefix, const char *name)
{
	if (strncasecmp(word, prefix, strlen(prefix)) == 0)
		word += strlen(prefix);
	return strcasecmp(word, name) == 0;
}

static bool
read_u32(const char *word, uint32_t *value)
{
	uint64_t number = 0;
	bool valid = word != NULL && options_read_number(word, 10, &number) && number <= UINT32_MAX;

	*value = (uint32_t)number;
	return valid;
}

static bool
read_flags(char *text, uint32_t *flags)
{
	*flags = 0;
	for (const char *word; (word = strsep(&text, ",|")) != NULL;) {
		uint32_t flag;
		bool valid = read_u32(word, &flag);

		for (size_t i = 0; !valid && i < RTE_DIM(flag_names); i++) {
			valid = is_named(word, "BPF_F_", flag_names[i].name);
			flag = flag_names[i].value;
		}
		if (!valid)
			return false;
		*flags |= flag;
	}
	return true;
}

static bool
read_type(const char *word, uint32_t *type)
{
	for (*type = 1; libbpf_bpf_map_type_str(*type) != NULL; ++*type) {
		if (is_named(word, "BPF_MAP_TYPE_", libbpf_bpf_map_type_str(*type)))
			return true;
	}
	return false;
}

static bool
take_size(struct map_change *change, char *text)
{
	return read_u32(text, &change->max_entries) && change->max_entries != 0;
}

static bool
take_flags(struct map_change *change, char *text)
{
	change->has_flags = true;
	return read_flags(text, &change->flags);
}

static bool
take_inner(struct map_change *change, char *text)
{
	struct inner_shape *inner = &change->inner;

	inner->flags = 0;
	return read_type(strsep(&text, ","), &inner->type) &&
	       read_u32(strsep(&text, ","), &inner->key_size) &&
	       read_u32(strsep(&text, ","), &inner->value_size) &&
	       read_u32(strsep(&text, ","), &inner->max_entries) && inner->max_entries != 0 &&
	       (text == NULL || read_flags(text, &inner->flags));
}

static struct map_change *
change_for(struct map_changes *changes, const char *name)
{
	const struct map_change *known = map_changes_find(changes, name);

	if (known != NULL)
		return &changes->items[known - changes->items];
	changes->items =
		must(reallocarray(changes->items, changes->count + 1, sizeof(*changes->items)));
	changes->items[changes->count] = (struct map_change){.name = must(strdup(name))};
	return &changes->items[changes->count++];
}

static enum status
parse_list(struct map_changes *changes, const struct string_list *list,
           bool (*take)(struct map_change *change, char *text), const char *usage)
{
	for (size_t i = 0; i < list->count; i++) {
		char *name = must(strdup(list->items[i]));
		char *value = strrchr(name, '=');
		bool valid = value != NULL && value != name;

		if (valid) {
			*value++ = '\0';
			valid = take(change_for(changes, name), value);
		}
		free(name);
		if (!valid)
			return FAIL(STATUS_USAGE, "%s, not '%s'", usage, list->items[i]);
	}
	return STATUS_OK;
}

enum status
map_changes_parse(struct map_changes *changes, const struct shared_options *options)
{
	*changes = (struct map_changes){0};

	enum status status =
		parse_list(changes, &options->map_sizes, take_size,
	                   "--map-size takes NAME=ENTRIES, with 1 to 4294967295 entries");

	if (status == STATUS_OK)
		status = parse_list(changes, &options->map_flags, take_flags,
		                    "--map-flags takes NAME=FLAGS, with a number or names such as "
		                    "no_prealloc,rdonly_prog");
	if (status == STATUS_OK)
		status = parse_list(
			changes, &options->inner_maps, take_inner,
			"--inner-map takes NAME=TYPE,KEY_SIZE,VALUE_SIZE,ENTRIES[,FLAGS], "
			"such as tables=hash,4,8,1024");
	return status;
}

void
map_changes_free(struct map_changes *changes)
{
	for (size_t i = 0; i < changes->count; i++)
		free(changes->items[i].name);
	free(changes->items);
	*changes = (struct map_changes){0};
}

const struct map_change *
map_changes_find(const struct map_changes *changes, const char *name)
{
	for (size_t i = 0; i < changes->count; i++) {
		if (strcmp(changes->items[i].name, name) == 0)
			return &changes->items[i];
	}
	return NULL;
}
