/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/source.h"

#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/error.h"

#define MAX_FILE_SIZE (UINT64_C(4) << 30)

enum {
	FIRST_READ_SIZE = 64 * 1024
};

/* Reads to the end, since a pipe has no size. */
static int
read_all(struct xdpb_source *source, FILE *file)
{
	struct stat status;

	if (fstat(fileno(file), &status) != 0)
		return xdpb_fail_system();
	for (size_t capacity = FIRST_READ_SIZE;; capacity = MIN(capacity * 2, MAX_FILE_SIZE + 1)) {
		if (MAX(source->length, (uint64_t)status.st_size) > MAX_FILE_SIZE)
			return xdpb_fail(E2BIG, "it is past the limit of 4 GiB for a map file");

		char *grown = realloc(source->buffer, capacity + 1);
		if (grown == NULL)
			return xdpb_fail_memory();
		source->buffer = grown;
		source->length += fread(grown + source->length, 1, capacity - source->length, file);
		grown[source->length] = '\0';
		if (ferror(file))
			return xdpb_fail_system();
		if (feof(file))
			return 0;
		if (memmem(grown, FIRST_READ_SIZE, "\0\0\0\0\0\0\0\0", 8) != NULL)
			return xdpb_fail(EINVAL, "it is binary, where JSON was expected");
	}
}

/* JSON starts with an ASCII character, so its zero bytes tell as much as a byte-order mark. */
static const char *
wide_encoding(const uint8_t *bytes, size_t length)
{
	if (length < 4)
		return NULL;
	if (bytes[0] == 0 && bytes[1] == 0)
		return "UTF-32BE";
	if (bytes[2] == 0 && bytes[3] == 0)
		return "UTF-32LE";
	if (bytes[0] == 0 || (bytes[0] == 0xfe && bytes[1] == 0xff))
		return "UTF-16BE";
	if (bytes[1] == 0 || (bytes[0] == 0xff && bytes[1] == 0xfe))
		return "UTF-16LE";
	return NULL;
}

static int
convert(struct xdpb_source *source, const char *encoding)
{
	iconv_t converter = iconv_open("UTF-8", encoding);

	if (converter == (iconv_t)-1)
		return xdpb_fail(EINVAL, "it is in %s, which this system cannot convert", encoding);

	size_t in_left = source->length;
	size_t out_left = in_left + (in_left / 2); /* two bytes become at most three */
	char *converted = malloc(out_left + 1);
	char *in = source->buffer;
	char *out = converted;
	int err = converted != NULL ? 0 : xdpb_fail_memory();

	if (err == 0 && iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
		err = xdpb_fail(EINVAL, "it starts as %s text, but is not valid at byte %zu",
		                encoding, source->length - in_left);
	iconv_close(converter);
	if (converted != NULL) {
		*out = '\0';
		free(source->buffer);
		source->buffer = converted;
		source->length = (size_t)(out - converted);
	}
	return err;
}

static int
decode(struct xdpb_source *source)
{
	static const char mark[] = "\xef\xbb\xbf";
	const char *encoding = wide_encoding((const uint8_t *)source->buffer, source->length);
	int err = encoding != NULL ? convert(source, encoding) : 0;

	source->text = source->buffer;
	if (strncmp(source->text, mark, strlen(mark)) == 0) {
		source->text += strlen(mark);
		source->length -= strlen(mark);
	}
	return err;
}

int
xdpb_source_read(struct xdpb_source *source, const char *path)
{
	FILE *file = fopen(path, "rbe");

	*source = (struct xdpb_source){0};
	if (file == NULL)
		return xdpb_fail_system();

	int err = read_all(source, file);
	fclose(file);
	return err != 0 ? err : decode(source);
}

int
xdpb_source_copy(struct xdpb_source *source, const void *bytes, size_t length)
{
	*source = (struct xdpb_source){.buffer = malloc(length + 1), .length = length};
	if (source->buffer == NULL)
		return xdpb_fail_memory();
	memcpy(source->buffer, bytes, length);
	source->buffer[length] = '\0';
	return decode(source);
}
