/* SPDX-License-Identifier: BSD-3-Clause */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#include <jansson.h>

const struct xdpb_object_opts fuzz_object_opts = {
	.size = sizeof(fuzz_object_opts),
	.engine = "rte",
	.cpus = 8,
};

const char every_map_path[] = EVERY_MAP_OBJECT;

void
fuzz_stop(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: failed: %s\nThe last error: %s\n", file, line, condition,
	        xdpb_last_error());
	abort();
}

void
check_last_error(void)
{
	const char *message = xdpb_last_error();
	json_t *string = json_string(message);

	CHECK(string != NULL && message[0] != '\0');
	json_decref(string);
	for (const char *at = message; *at != '\0'; at++)
		CHECK((uint8_t)*at >= ' ' && *at != '\x7f');
}

void
check_json(const char *text, size_t length)
{
	json_error_t error;
	json_t *value = json_loadb(text, length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);

	/* These two are limits of Jansson, not of JSON. */
	if (value == NULL && json_error_code(&error) != json_error_numeric_overflow &&
	    json_error_code(&error) != json_error_null_byte_in_key)
		fuzz_stop(error.text, "JSON", error.line);
	json_decref(value);
}

struct xdpb_object *
open_every_map(void)
{
	struct xdpb_object *object = xdpb_object_open(every_map_path, &fuzz_object_opts);

	CHECK(object != NULL);
	return object;
}
