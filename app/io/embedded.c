/* SPDX-License-Identifier: BSD-3-Clause */
#include "embedded.h"

#include <string.h>

static const struct embedded embedded_files[] = {
#include "embedded_rows.h"
	{0},
};

const struct embedded *
embedded_find(const char *name)
{
	const struct embedded *file = embedded_files;

	while (file->name != NULL && strcmp(file->name, name) != 0)
		file++;
	return file;
}
