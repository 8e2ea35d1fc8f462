/* SPDX-License-Identifier: BSD-3-Clause */
/* The inner maps that a file names and the object lacks. */
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "mapfile/mapfile.h"
#include "mapfile/scalar.h"
#include "runtime/choices.h"

struct request {
	char *name;
	const struct xdpb_map *outer;
	uint32_t max_entries; /* 0 for the template's */
};

struct survey {
	const struct xdpb_mapfile *file;
	const struct xdpb_map *outer;
	XDPB_VECTOR(struct request) requests;
};

/* The size is 0 if the entry gives none. */
static int
read_size(const struct xdpb_entry *entry, uint32_t *size)
{
	*size = 0;
	if (xdpb_entry_has(entry, XDPB_FIELD_MAX_ENTRIES) &&
	    (!xdpb_number_read_u32(entry->fields[XDPB_FIELD_MAX_ENTRIES], size) || *size == 0))
		return xdpb_fail(EINVAL, "max_entries: expected a number above 0");
	return 0;
}

static int
note_request(void *context, const struct xdpb_entry *entry)
{
	struct survey *survey = context;
	struct request request = {.outer = survey->outer};
	char name[XDPB_NAME_SIZE];
	int err = read_size(entry, &request.max_entries);

	if (err != 0 || !xdpb_json_text(xdpb_entry_named_value(entry), name, sizeof(name)))
		return err;
	/* A name that appears nowhere else is more likely a slip. */
	if (request.max_entries == 0 && xdpb_names_find(&survey->file->list_names, name) == 0)
		return 0;
	request.name = strdup(name);
	if (request.name != NULL && XDPB_PUSH(&survey->requests, request))
		return 0;
	free(request.name);
	return xdpb_fail_memory();
}

/* By name, so that ids do not depend on the file's order. Those with a size come first. */
static int
compare_requests(const void *first, const void *second)
{
	const struct request *a = first;
	const struct request *b = second;
	int order = strcmp(a->name, b->name);

	return order != 0 ? order : (a->max_entries == 0) - (b->max_entries == 0);
}

static int
grant(struct xdpb_object *object, const struct request *request)
{
	const struct xdpb_map *map = xdpb_object_map_by_name(object, request->name);

	if (map == NULL)
		map = xdpb_object_add_inner_map(object, request->outer, request->name,
		                                request->max_entries);
	if (map == NULL)
		return errno == ENOMEM || errno == E2BIG ? -errno : -EINVAL;
	/* Some types round the size up. */
	if (map->def.max_entries < request->max_entries)
		return xdpb_fail(EINVAL,
		                 "map '%s': it exists with max_entries %u, below the %u asked for",
		                 request->name, map->def.max_entries, request->max_entries);
	return 0;
}

int
xdpb_mapfile_create_inner_maps(const struct xdpb_mapfile *file, struct xdpb_object *object)
{
	struct survey survey = {.file = file};
	int err = 0;

	for (uint32_t i = 0; err == 0 && i < file->lists.count; i++) {
		const struct xdpb_list *list = &file->lists.items[i];

		survey.outer =
			list->name != NULL ? xdpb_object_map_by_name(object, list->name) : NULL;
		if (survey.outer != NULL && survey.outer->def.inner != NULL)
			err = xdpb_list_walk(file, list, list->name, note_request, &survey);
	}
	if (survey.requests.items == NULL)
		return err;
	qsort(survey.requests.items, survey.requests.count, sizeof(struct request),
	      compare_requests);
	for (uint32_t i = 0; i < survey.requests.count; i++) {
		if (err == 0)
			err = grant(object, &survey.requests.items[i]);
		free(survey.requests.items[i].name);
	}
	free(survey.requests.items);
	return err;
}
