/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for libFuzzer: gives a target each file of a directory, all of which it must accept. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "file.h"
#include "fuzz.h"

int
main(int argc, char **argv)
{
	const struct xdpb_file_kind seed = {"a seed", 1 << 20, NULL};
	int status = EXIT_SUCCESS;
	glob_t seeds;

	CHECK(argc == 2);

	char *pattern = format_string("%s/*", argv[1]);
	CHECK(glob(pattern, 0, NULL, &seeds) == 0);
	for (char **path = seeds.gl_pathv; *path != NULL; path++) {
		void *bytes;
		size_t size;

		CHECK(file_read_path(&seed, *path, &bytes, &size) == STATUS_OK);
		if (!fuzz_one(bytes, size)) {
			printf("%s was refused: %s\n", *path, xdpb_last_error());
			status = EXIT_FAILURE;
		}
		free(bytes);
	}
	globfree(&seeds);
	free(pattern);
	return status;
}
