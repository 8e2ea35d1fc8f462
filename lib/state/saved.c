/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/saved.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/error.h"
#include "mapfile/entry.h"
#include "state/header.h"
#include "state/reader.h"

json_t *
xdpb_saved_parse(struct xdpb_json value)
{
	if (value.start == NULL)
		return NULL;
	return json_loadb(value.start, (size_t)(value.end - value.start), 0, NULL);
}

/* It comes first, unless a tool has sorted the members: then only sections can be before it. */
static json_t *
read_header(struct xdpb_reader *reader)
{
	char name[XDPB_NAME_SIZE];

	if (xdpb_reader_enter(reader, '{') != 0)
		return NULL;
	while (xdpb_reader_member(reader, name) > 0 && strcmp(name, XDPB_HEADER_MEMBER) <= 0 &&
	       xdpb_reader_value(reader) == 0)
		if (strcmp(name, XDPB_HEADER_MEMBER) == 0 && reader->text[0] == '{')
			return json_loadb(reader->text, reader->length, 0, NULL);
	return NULL;
}

json_t *
xdpb_saved_header(const char *path)
{
	struct xdpb_reader reader;
	json_t *header = xdpb_reader_open(&reader, path) == 0 ? read_header(&reader) : NULL;

	xdpb_reader_close(&reader);
	return header;
}

struct lines {
	FILE *in;
	char *text;
	size_t capacity;
	uint64_t position;
	void *extents; /* of the last record */
};

static bool
open_lines(struct lines *lines, const struct xdpb_saved *saved)
{
	char path[XDPB_STATE_PATH_SIZE];

	*lines = (struct lines){
		.in = fopen(xdpb_path_with(path, saved->path, XDPB_JOURNAL_SUFFIX), "re")};
	if (lines->in == NULL)
		xdpb_set_error(errno, "%s: %s", path, strerror(errno));
	return lines->in != NULL;
}

/* False at the end. The record is absent if the line is damaged. */
static bool
next_line(struct lines *lines, struct xdpb_json *record)
{
	char *text = lines->text;
	size_t capacity = lines->capacity;
	ssize_t length = getline(&text, &capacity, lines->in);
	struct xdpb_json_document document = {0};

	lines->text = text;
	lines->capacity = capacity;
	*record = (struct xdpb_json){0};
	if (length <= 0)
		return false;
	lines->position += (uint64_t)length;
	if (lines->text[length - 1] == '\n' &&
	    xdpb_json_parse(lines->text, (size_t)length, &document) == 0)
		*record = document.root;
	free(lines->extents);
	lines->extents = document.extents.items;
	return true;
}

static void
close_lines(struct lines *lines)
{
	fclose(lines->in);
	free(lines->extents);
	free(lines->text);
}

static bool
names_save(const struct xdpb_saved *saved, struct xdpb_json first, const char *member)
{
	const char *id = json_string_value(json_object_get(saved->header, member));
	char named[XDPB_STATE_ID_SIZE];

	return id != NULL &&
	       xdpb_json_text(xdpb_json_member(first, "journal"), named, sizeof(named)) &&
	       strcmp(id, named) == 0;
}

static void
survey_journal(struct xdpb_saved *saved, struct lines *lines)
{
	struct xdpb_json record;

	if (!next_line(lines, &record) || names_save(saved, record, "replaces"))
		return;
	if (!names_save(saved, record, "id")) {
		saved->health = XDPB_JOURNAL_FOREIGN;
		return;
	}
	while (next_line(lines, &record)) {
		json_t *commit = xdpb_saved_parse(xdpb_json_member(record, "commit"));

		if (record.start == NULL)
			saved->health = XDPB_JOURNAL_DAMAGED;
		if (commit != NULL && json_object_update_new(saved->header, commit) == 0)
			saved->journal_size = lines->position;
	}
	if (saved->journal_size != lines->position || ferror(lines->in))
		saved->health = XDPB_JOURNAL_DAMAGED;
}

int
xdpb_saved_open(struct xdpb_saved *saved, const char *path)
{
	struct xdpb_reader reader;
	struct lines lines;
	struct stat status;
	int err = xdpb_reader_open(&reader, path);

	*saved = (struct xdpb_saved){.path = path, .exists = err == 0};
	if (err == 0 && fstat(fileno(reader.in), &status) == 0)
		saved->size = (uint64_t)status.st_size;
	if (err == 0)
		saved->header = read_header(&reader);
	xdpb_reader_close(&reader);
	if (err != 0 && err != -ENOENT)
		return err;
	if (!open_lines(&lines, saved))
		return errno == ENOENT ? 0 : -errno;
	survey_journal(saved, &lines);
	close_lines(&lines);
	return 0;
}

int
xdpb_saved_walk_journal(const struct xdpb_saved *saved, xdpb_record_fn visit, void *context)
{
	struct lines lines;
	struct xdpb_json record;

	if (saved->journal_size == 0)
		return 0;
	if (!open_lines(&lines, saved))
		return -errno;

	int err = 0;
	while (err == 0 && lines.position < saved->journal_size && next_line(&lines, &record))
		err = record.start != NULL ? visit(context, record) : 0;
	close_lines(&lines);
	return err;
}

/* All the entries of a map have the same CPUs, so the first tells. */
static int
count_cpus_in_list(struct xdpb_reader *reader, uint32_t *cpus)
{
	struct xdpb_json_document document;
	struct xdpb_entry entry;
	int result = xdpb_reader_enter(reader, '[') ?: xdpb_reader_item(reader);

	if (result <= 0)
		return result;
	if (xdpb_json_parse(reader->text, reader->length, &document) == 0 &&
	    xdpb_entry_split(document.root, &entry) == 0)
		xdpb_entry_count_cpus(&entry, cpus);
	free(document.extents.items);
	while ((result = xdpb_reader_item(reader)) > 0)
		continue;
	return result;
}

uint32_t
xdpb_saved_cpus(const char *path)
{
	json_t *header = xdpb_saved_header(path);
	json_int_t named = json_integer_value(json_object_get(header, "cpus"));
	struct xdpb_reader reader;
	char name[XDPB_NAME_SIZE];
	uint32_t cpus = 0;

	json_decref(header);
	if (named > 0)
		return (uint32_t)RTE_MIN(named, XDPB_MAP_MAX_CPUS);
	if (xdpb_reader_open(&reader, path) == 0 && xdpb_reader_enter(&reader, '{') == 0)
		while (xdpb_reader_member(&reader, name) > 0 &&
		       count_cpus_in_list(&reader, &cpus) == 0)
			continue;
	xdpb_reader_close(&reader);
	return cpus;
}
