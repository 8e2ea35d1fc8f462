/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Usage: test_scarcity OBJECT [MAP_FILE] [OBJECT [MAP_FILE]]...
 * Opens each object, applies its map file and loads its programs, once for each allocation in all
 * that, which is made to fail.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xdpburst_internal.h>

#include "harness.h"
#include "scarcity.h"

struct load {
	const char *object_path;
	const char *map_path; /* or NULL */
	uint64_t refused;     /* a bit for each program that no amount of memory loads */
	size_t failing;       /* the number of the allocation */
	bool retries;         /* or else gives up, and closes what it has */
	bool struck;
	struct xdpb_object *object;
	struct xdpb_mapfile *file;
	struct xdpb_program *program;
};

static char **paths;

static int
open_object(struct load *load)
{
	const struct xdpb_object_opts opts = {.size = sizeof(opts), .engine = "rte", .cpus = 4};

	load->object = xdpb_object_open(load->object_path, &opts);
	if (load->object == NULL)
		return -errno;
	xdpb_object_keep_code(load->object);
	return 0;
}

static int
open_map_file(struct load *load)
{
	load->file = xdpb_mapfile_open(load->map_path);
	return load->file != NULL ? 0 : -errno;
}

static int
apply_map_file(struct load *load)
{
	return xdpb_mapfile_apply(load->file, load->object);
}

static int
load_program(struct load *load)
{
	return xdpb_program_load(load->program);
}

static void
expect(const struct load *load, bool holds, const char *what, int err)
{
	if (!holds)
		printf("\n%s, allocation %zu: expected %s; result %d, last message: %s\n",
		       load->object_path, load->failing, what, err, xdpb_last_error());
	CU_ASSERT(holds);
}

static bool
blames_memory(const char *message)
{
	return strstr(message, "memory") != NULL || strstr(message, "the system refuses") != NULL;
}

/* Returns whether the step is done. */
static bool
take_step(struct load *load, int (*step)(struct load *))
{
	/* So that a step which fails without a word cannot show an earlier one's. */
	xdpb_object_open_memory("nothing", "", 0, &(struct xdpb_object_opts){.size = 1});

	int err = step(load);
	if (scarcity_struck()) {
		load->struck = true;
		expect(load, err == -ENOMEM && blames_memory(xdpb_last_error()), "ENOMEM", err);
		if (err == 0 || !load->retries)
			return err == 0;
		err = step(load);
	}
	expect(load, err == 0, "success", err);
	return err == 0;
}

/* Returns whether there are as many allocations as the one that was to fail. */
static bool
attempt(struct load load)
{
	size_t held = scarcity_held();

	scarcity_arm(load.failing);
	bool going = take_step(&load, open_object);
	if (going && load.map_path != NULL)
		going = take_step(&load, open_map_file) && take_step(&load, apply_map_file);
	for (uint64_t bit = 1; going; bit <<= 1) {
		load.program = xdpb_object_next_program(load.object, load.program);
		going = load.program != NULL &&
		        ((load.refused & bit) != 0 || take_step(&load, load_program));
	}
	scarcity_arm(0);
	xdpb_mapfile_close(load.file);
	xdpb_object_close(load.object);
	expect(&load, scarcity_held() == held, "no leak", 0);
	return load.struck;
}

static uint64_t
find_refused(struct load load)
{
	uint64_t refused = 0;
	uint32_t loaded = 0;

	REQUIRE(open_object(&load) == 0);
	for (uint64_t bit = 1; (load.program = xdpb_object_next_program(load.object, load.program));
	     bit <<= 1) {
		if (load_program(&load) == 0)
			loaded++;
		else
			refused |= bit;
	}
	xdpb_object_close(load.object);
	expect(&load, loaded > 0, "a program that loads", 0);
	return refused;
}

static void
fail_allocations(size_t stride, bool retries)
{
	for (char **path = paths; *path != NULL; path++) {
		struct load load = {.object_path = *path, .failing = 1, .retries = retries};

		if (path[1] != NULL && strstr(path[1], ".json") != NULL)
			load.map_path = *++path;
		load.refused = find_refused(load);
		while (attempt(load))
			load.failing += stride;
		printf("\n%s: %zu failures ", load.object_path, (load.failing - 1) / stride);
		CU_ASSERT(load.failing > 20);
	}
}

static void
a_failed_step_leaves_nothing_behind(void)
{
	fail_allocations(1, false);
}

static void
a_failed_step_can_be_taken_again(void)
{
	/* A sample, since each of these costs a whole load. */
	fail_allocations(13, true);
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_failed_step_leaves_nothing_behind),
		UNIT_TEST(a_failed_step_can_be_taken_again),
	};

	paths = argv + 1;
	return argc > 1 ? UNIT_RUN("scarcity", tests) : EXIT_FAILURE;
}
