/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/reader.h"

#include <stdlib.h>

#include "common/error.h"
#include "mapfile/json.h"

enum {
	FIRST_CAPACITY = 4096
};

int
xdpb_reader_open(struct xdpb_reader *reader, const char *path)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	char start[sizeof(byte_order_mark)] = "";

	*reader = (struct xdpb_reader){.in = fopen(path, "re"), .line = 1};
	if (reader->in == NULL)
		return xdpb_fail(errno, "%s: %s", path, strerror(errno));
	if (fgets(start, sizeof(start), reader->in) == NULL || strcmp(start, byte_order_mark) != 0)
		return fseek(reader->in, 0, SEEK_SET) == 0 ? 0 : xdpb_fail_system();
	return 0;
}

void
xdpb_reader_close(struct xdpb_reader *reader)
{
	if (reader->in != NULL)
		fclose(reader->in);
	free(reader->text);
}

static int
fail_at(const struct xdpb_reader *reader, int found)
{
	if (ferror(reader->in))
		return xdpb_fail(EINVAL, "line %zu cannot be read: %s", reader->line,
		                 strerror(errno));
	return xdpb_fail(EINVAL,
	                 found == EOF ? "it is cut short in line %zu" : "it is damaged in line %zu",
	                 reader->line);
}

/* The next character that is neither space nor a separator, which stays to be read. */
static int
peek(struct xdpb_reader *reader)
{
	int next;

	while ((next = getc_unlocked(reader->in)) > 0 && strchr(" \t\r\n,:", next) != NULL)
		reader->line += next == '\n';
	return ungetc(next, reader->in);
}

static bool
take(struct xdpb_reader *reader, char wanted)
{
	return peek(reader) == wanted && getc_unlocked(reader->in) == wanted;
}

static bool
append(struct xdpb_reader *reader, char next)
{
	if (reader->length + 1 >= reader->capacity) {
		size_t capacity = 2 * reader->capacity ?: FIRST_CAPACITY;
		char *grown = realloc(reader->text, capacity);

		if (grown == NULL)
			return false;
		reader->text = grown;
		reader->capacity = capacity;
	}
	reader->text[reader->length++] = next;
	reader->text[reader->length] = '\0';
	return true;
}

int
xdpb_reader_value(struct xdpb_reader *reader)
{
	int next = peek(reader);
	bool quoted = false;
	bool escaped = false;
	size_t depth = 0;

	if (next != '{' && next != '[' && next != '"')
		return fail_at(reader, next);
	reader->length = 0;
	do {
		next = getc_unlocked(reader->in);
		if (next <= 0 || (quoted && next == '\n'))
			return fail_at(reader, next);
		if (!append(reader, (char)next))
			return xdpb_fail_memory();
		reader->line += next == '\n';
		if (next == '"' && !escaped)
			quoted = !quoted;
		else if (!quoted && (next == '{' || next == '['))
			depth++;
		else if (!quoted && (next == '}' || next == ']'))
			depth--;
		escaped = quoted && !escaped && next == '\\';
	} while (quoted || depth != 0);
	return 0;
}

int
xdpb_reader_enter(struct xdpb_reader *reader, char opening)
{
	return take(reader, opening) ? 0 : fail_at(reader, peek(reader));
}

int
xdpb_reader_member(struct xdpb_reader *reader, char name[XDPB_NAME_SIZE])
{
	struct xdpb_json_document document;

	if (take(reader, '}'))
		return 0;

	int err = peek(reader) == '"' ? xdpb_reader_value(reader) : fail_at(reader, peek(reader));
	if (err != 0)
		return err;

	bool valid = xdpb_json_parse(reader->text, reader->length, &document) == 0 &&
	             xdpb_json_text(document.root, name, XDPB_NAME_SIZE);
	free(document.extents.items);
	return valid ? 1 : fail_at(reader, '"');
}

int
xdpb_reader_item(struct xdpb_reader *reader)
{
	return take(reader, ']') ? 0 : xdpb_reader_value(reader) ?: 1;
}

int
xdpb_reader_finish(struct xdpb_reader *reader)
{
	return peek(reader) == EOF ? 0 : fail_at(reader, 0);
}
