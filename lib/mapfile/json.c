/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves through text that xdpb_json_parse() has accepted, so nothing here checks syntax. */
#include "mapfile/json.h"

#include <string.h>

#include <jansson.h>

#include "common/error.h"
#include "runtime/choices.h"

enum {
	MAX_EXCERPT = 64,
	MAX_KNOWN_NAME = 32,
	FIELD_NAME_SIZE = 64,
};

enum xdpb_json_kind
xdpb_json_kind(struct xdpb_json value)
{
	if (value.start == NULL)
		return XDPB_JSON_ABSENT;
	switch (*value.start) {
	case '{':
		return XDPB_JSON_OBJECT;
	case '[':
		return XDPB_JSON_LIST;
	case '"':
		return XDPB_JSON_STRING;
	case 'n':
		return XDPB_JSON_NULL;
	case 't':
	case 'f':
		return XDPB_JSON_BOOL;
	default:
		return XDPB_JSON_NUMBER;
	}
}

static const char *
skip_string(const char *at)
{
	for (at++; *at != '"'; at++)
		if (*at == '\\')
			at++;
	return at + 1;
}

static bool
is_container(const char *at)
{
	return *at == '[' || *at == '{';
}

/* Takes the next name or value at or after `at`. False at the end of its container. */
static bool
take(const char *at, const struct xdpb_json_extent *extent, struct xdpb_json *value)
{
	while (*at <= ' ' || *at == ',' || *at == ':')
		at++;
	if (*at == ']' || *at == '}')
		return false;
	value->start = at;
	value->extent = extent;
	if (*at == '"')
		at = skip_string(at);
	else if (is_container(at))
		at += extent->length;
	else
		while (*at > ' ' && *at != ',' && *at != ']' && *at != '}')
			at++;
	value->end = at;
	return true;
}

/* Takes what follows `previous` in the container, or its first item if that is absent. */
static bool
take_after(struct xdpb_json container, struct xdpb_json previous, struct xdpb_json *next)
{
	if (previous.start == NULL)
		return take(container.start + 1, container.extent + 1, next);
	if (is_container(previous.start))
		previous.extent += previous.extent->nested + 1;
	return take(previous.end, previous.extent, next);
}

bool
xdpb_json_next(struct xdpb_json list, struct xdpb_json *item)
{
	return take_after(list, *item, item);
}

bool
xdpb_json_next_member(struct xdpb_json object, struct xdpb_json *name, struct xdpb_json *value)
{
	return take_after(object, *value, name) && take_after(object, *name, value);
}

struct xdpb_json
xdpb_json_member(struct xdpb_json object, const char *name)
{
	struct xdpb_json each = {0};
	struct xdpb_json value = {0};
	char text[MAX_KNOWN_NAME];

	if (xdpb_json_kind(object) == XDPB_JSON_OBJECT)
		while (xdpb_json_next_member(object, &each, &value))
			if (xdpb_json_text(each, text, sizeof(text)) && strcmp(text, name) == 0)
				return value;
	return (struct xdpb_json){0};
}

static bool
copy_text(char *out, size_t size, const char *text, size_t length)
{
	if (length >= size)
		return false;
	memcpy(out, text, length);
	out[length] = '\0';
	return true;
}

bool
xdpb_json_text(struct xdpb_json string, char *out, size_t size)
{
	if (xdpb_json_kind(string) != XDPB_JSON_STRING)
		return false;

	size_t length = (size_t)(string.end - string.start);
	if (memchr(string.start, '\\', length) == NULL)
		return copy_text(out, size, string.start + 1, length - 2);

	json_t *decoded = json_loadb(string.start, length, JSON_DECODE_ANY, NULL);
	bool fits = decoded != NULL &&
	            copy_text(out, size, json_string_value(decoded), json_string_length(decoded));
	json_decref(decoded);
	return fits;
}

static int
unknown_field(const char *name, const char *const *names, size_t count)
{
	struct xdpb_choices choices = {.wanted = name};

	for (size_t i = 0; i < count; i++)
		xdpb_choices_add(&choices, names[i]);
	return xdpb_fail(EINVAL, "'%s' has no meaning here: %s", name, xdpb_choices_hint(&choices));
}

int
xdpb_json_split(struct xdpb_json object, const char *const *names, size_t count,
                struct xdpb_json *fields)
{
	struct xdpb_json key = {0};
	struct xdpb_json value = {0};
	char name[FIELD_NAME_SIZE];

	memset(fields, 0, count * sizeof(*fields));
	while (xdpb_json_next_member(object, &key, &value)) {
		size_t i = 0;

		if (!xdpb_json_text(key, name, sizeof(name)))
			return xdpb_json_expected("a known name", key);
		while (i < count && strcmp(names[i], name) != 0)
			i++;
		if (i == count)
			return unknown_field(name, names, count);
		if (fields[i].start != NULL)
			return xdpb_fail(EINVAL, "'%s' is given twice", name);
		fields[i] = value;
	}
	return 0;
}

int
xdpb_json_excerpt_length(struct xdpb_json value)
{
	return (int)RTE_MIN(value.end - value.start, MAX_EXCERPT);
}

int
xdpb_json_expected(const char *what, struct xdpb_json found)
{
	switch (xdpb_json_kind(found)) {
	case XDPB_JSON_ABSENT:
		return xdpb_fail(EINVAL, "it is missing");
	case XDPB_JSON_LIST:
		return xdpb_fail(EINVAL, "expected %s, not a list", what);
	case XDPB_JSON_OBJECT:
		return xdpb_fail(EINVAL, "expected %s, not an object", what);
	default:
		return xdpb_fail(EINVAL, "expected %s, not %.*s", what, XDPB_JSON_EXCERPT(found));
	}
}
