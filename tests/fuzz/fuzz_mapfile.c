/* SPDX-License-Identifier: BSD-3-Clause */
/* Applies a map file. What the maps then hold must make a map file that applies too. */
#include <stdlib.h>

#include "fuzz.h"
#include "map/map.h"
#include "mapfile/mapfile.h"

static void
check_dump(struct xdpb_object *object)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	CHECK(out != NULL && xdpb_object_dump_maps(object, out, NULL) == 0 && fclose(out) == 0);
	check_json(text, length);

	struct xdpb_object *fresh = open_every_map();
	struct xdpb_mapfile *file = xdpb_mapfile_open_bytes("dump", text, length);
	CHECK(file != NULL && xdpb_mapfile_apply(file, fresh) == 0);
	xdpb_mapfile_close(file);
	xdpb_object_close(fresh);
	free(text);
}

bool
fuzz_one(const uint8_t *data, size_t size)
{
	struct xdpb_mapfile *file = xdpb_mapfile_open_bytes("input", data, size);

	if (file == NULL) {
		check_last_error();
		return false;
	}

	struct xdpb_object *object = open_every_map();
	CHECK(xdpb_mapfile_cpus(file, object) <= XDPB_MAP_MAX_CPUS);

	bool applied = xdpb_mapfile_apply(file, object) == 0;
	if (applied)
		check_dump(object);
	else
		check_last_error();
	xdpb_mapfile_close(file);
	xdpb_object_close(object);
	return applied;
}
