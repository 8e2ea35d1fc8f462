/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/source.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/error.h"
#include "mapfile/json.h"

#define MAX_FILE_SIZE (UINT64_C(4) << 30)

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* JSON starts with an ASCII character, which the wide encodings give a zero byte. */
static int
check_encoding(const char *bytes, size_t length)
{
	if (memmem(bytes, RTE_MIN(length, (size_t)64), "\0\0\0\0\0\0\0\0", 8) != NULL)
		return xdpb_fail(EINVAL, "it is binary, where JSON was expected");
	if (length < 4 || memchr(bytes, 0, 4) == NULL)
		return 0;
	return xdpb_fail(EINVAL, "it is not UTF-8: convert it, for example with "
	                         "'iconv -f UTF-16 -t UTF-8'");
}

static size_t
mark_length(const char *text)
{
	size_t length = strlen(byte_order_mark);

	return strncmp(text, byte_order_mark, length) == 0 ? length : 0;
}

static int
skip_mark(struct xdpb_source *source)
{
	int err = check_encoding(source->buffer, source->length);
	size_t skipped = mark_length(source->buffer);

	source->text = source->buffer + skipped;
	source->length -= skipped;
	return err;
}

static int
check_start(const char *bytes, size_t length)
{
	if (check_encoding(bytes, length) != 0)
		return -EINVAL;
	return xdpb_json_check_start(bytes + mark_length(bytes), length - mark_length(bytes));
}

const struct xdpb_file_kind xdpb_map_file = {"a map file", MAX_FILE_SIZE, check_start};

int
xdpb_source_read(struct xdpb_source *source, const char *path)
{
	*source = (struct xdpb_source){0};

	int err = xdpb_file_read(&xdpb_map_file, path, &source->buffer, &source->length);
	return err != 0 ? err : skip_mark(source);
}

int
xdpb_source_copy(struct xdpb_source *source, const void *bytes, size_t length)
{
	*source = (struct xdpb_source){.buffer = malloc(length + 1), .length = length};
	if (source->buffer == NULL)
		return xdpb_fail_memory();
	memcpy(source->buffer, bytes, length);
	source->buffer[length] = '\0';
	return skip_mark(source);
}
