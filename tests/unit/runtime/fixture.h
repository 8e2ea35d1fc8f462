/* SPDX-License-Identifier: BSD-3-Clause */
/* A freshly opened holders.bpf.o for each test. */
#ifndef XDPB_TEST_RUNTIME_FIXTURE_H
#define XDPB_TEST_RUNTIME_FIXTURE_H

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <xdpburst_internal.h>

#include "harness.h"
#include "runtime/object.h"

static struct xdpb_object *object;

static inline void
reopen(void)
{
	const struct xdpb_object_opts opts = {.size = sizeof(opts), .cpus = 3};

	xdpb_object_close(object);
	object = xdpb_object_open(HOLDERS_OBJECT, &opts);
	if (object == NULL)
		puts(xdpb_last_error());
	REQUIRE(object != NULL);
}

static inline struct xdpb_map *
map(const char *name)
{
	struct xdpb_map *found = xdpb_object_find_map(object, name);

	REQUIRE(found != NULL);
	return found;
}

static inline struct xdpb_program *
program(const char *name)
{
	struct xdpb_program *found = xdpb_object_find_program(object, name);

	REQUIRE(found != NULL);
	return found;
}

static inline bool
said(const char *words)
{
	if (strstr(xdpb_last_error(), words) != NULL)
		return true;
	printf("\nthe message was: %s\n", xdpb_last_error());
	return false;
}

#endif
