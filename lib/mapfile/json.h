/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * JSON read in place. The text is checked and indexed once; then a value is just a span of it.
 *
 * A tree from jansson will not do for map files: it refuses integers past 63 bits, drops repeated
 * names, and takes gigabytes for a million entries. It still decodes escapes and fractions.
 */
#ifndef XDPB_MAPFILE_JSON_H
#define XDPB_MAPFILE_JSON_H

#include <stdbool.h>
#include <stddef.h>

#include <rte_common.h>

#include "common/arena.h"

enum {
	XDPB_JSON_MAX_DEPTH = 64
};

enum xdpb_json_kind {
	XDPB_JSON_ABSENT,
	XDPB_JSON_NULL,
	XDPB_JSON_BOOL,
	XDPB_JSON_NUMBER,
	XDPB_JSON_STRING,
	XDPB_JSON_LIST,
	XDPB_JSON_OBJECT,
};

/* One for each list and object, in the order in which they open. It lets a reader skip them. */
struct xdpb_json_extent {
	uint64_t length : 33;
	uint64_t nested : 31; /* the extents that follow and lie within this one */
};

/* Absent when zeroed. */
struct xdpb_json {
	const char *start;
	const char *end;
	const struct xdpb_json_extent *extent; /* its own, or else that of the next to open */
};

struct xdpb_json_document {
	struct xdpb_json root;
	XDPB_VECTOR(struct xdpb_json_extent) extents; /* for the caller to free, whatever happens */
};

/*
 * `text` is below 8 GiB, and has a NUL after its `length` bytes.
 *
 * Errors: EINVAL and E2BIG, with line and column; ENOMEM.
 */
int xdpb_json_parse(const char *text, size_t length, struct xdpb_json_document *document);

/* The same for the start of a text. It fails only for what no continuation could mend. */
int xdpb_json_check_start(const char *text, size_t length);

/* The line of `text`, counted from 1, that holds `position`. */
size_t xdpb_json_line(const char *text, const char *position);

enum xdpb_json_kind xdpb_json_kind(struct xdpb_json value);

/* These step through a list and an object. `item` and `value` are at first absent. */
bool xdpb_json_next(struct xdpb_json list, struct xdpb_json *item);
bool xdpb_json_next_member(struct xdpb_json object, struct xdpb_json *name,
                           struct xdpb_json *value);

/* Absent if there is no such member, or `object` is not an object. */
struct xdpb_json xdpb_json_member(struct xdpb_json object, const char *name);

/* Sorts an object's members into `fields`, by their place in `names`, and refuses any other. */
int xdpb_json_split(struct xdpb_json object, const char *const *names, size_t count,
                    struct xdpb_json *fields);

/* Decodes a string, which never holds a NUL. False if it does not fit, or is not a string. */
bool xdpb_json_text(struct xdpb_json string, char *out, size_t size);

/* The start of a value as it is written, for "%.*s" in a message. */
#define XDPB_JSON_EXCERPT(value) xdpb_json_excerpt_length(value), (value).start
int xdpb_json_excerpt_length(struct xdpb_json value);

/* Fails with EINVAL, saying what was expected and what was found. */
int xdpb_json_expected(const char *what, struct xdpb_json found);

#endif
