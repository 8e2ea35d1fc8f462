/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/source.h"

#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "mapfile/json.h"

#define MAX_FILE_SIZE (UINT64_C(4) << 30)

static const char byte_order_mark[] = "\xef\xbb\xbf";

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

static size_t
mark_length(const char *text)
{
	size_t length = strlen(byte_order_mark);

	return strncmp(text, byte_order_mark, length) == 0 ? length : 0;
}

static int
decode(struct xdpb_source *source)
{
	const char *encoding = wide_encoding((const uint8_t *)source->buffer, source->length);
	int err = encoding != NULL ? convert(source, encoding) : 0;
	size_t skipped = mark_length(source->buffer);

	source->text = source->buffer + skipped;
	source->length -= skipped;
	return err;
}

static int
check_start(const char *bytes, size_t length)
{
	if (memmem(bytes, length, "\0\0\0\0\0\0\0\0", 8) != NULL)
		return xdpb_fail(EINVAL, "it is binary, where JSON was expected");
	if (wide_encoding((const uint8_t *)bytes, length) != NULL)
		return 0;
	return xdpb_json_check_start(bytes + mark_length(bytes), length - mark_length(bytes));
}

const struct xdpb_file_kind xdpb_map_file = {"a map file", MAX_FILE_SIZE, check_start};

int
xdpb_source_read(struct xdpb_source *source, const char *path)
{
	*source = (struct xdpb_source){0};

	int err = xdpb_file_read(&xdpb_map_file, path, &source->buffer, &source->length);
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
