/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes and the failures of a capture, for the parsers of both formats. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "capture_private.h"

enum {
	MAX_INTERFACES = 65536,
};

int
capture_fail(struct capture_reader *reader, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(reader->error, sizeof(reader->error), format, args);
	va_end(args);
	return CAPTURE_FAILED;
}

int
capture_fail_damaged(struct capture_reader *reader, const char *what)
{
	return capture_fail(reader, "damaged at packet %" PRIu64 ": %s", reader->packets + 1, what);
}

static int
read_bytes(struct capture_reader *reader, void *out, uint32_t length, bool may_end)
{
	int count = gzread(reader->file, out, length);
	int code;

	if (count == (int)length)
		return CAPTURE_OK;

	gzerror(reader->file, &code);
	if (code == Z_ERRNO)
		return capture_fail(reader, "%s", strerror(errno));
	/* Z_BUF_ERROR is a gzip stream that stops short. */
	if (code != Z_OK && code != Z_BUF_ERROR)
		return capture_fail(reader, "the gzip data is damaged");
	reader->notes.cut_off |= count > 0 || !may_end || code == Z_BUF_ERROR;
	return CAPTURE_END;
}

int
capture_read(struct capture_reader *reader, void *out, uint32_t length)
{
	return read_bytes(reader, out, length, false);
}

int
capture_read_first(struct capture_reader *reader, void *out, uint32_t length)
{
	return read_bytes(reader, out, length, true);
}

int
capture_read_packet(struct capture_reader *reader, uint32_t length)
{
	if (length > CAPTURE_MAX_RECORD)
		return capture_fail(reader, "packet %" PRIu64 " claims %u bytes; the limit is %u",
		                    reader->packets + 1, length, CAPTURE_MAX_RECORD);
	return capture_read(reader, reader->record, length);
}

int
capture_add_interface(struct capture_reader *reader, const struct capture_interface *interface)
{
	if (reader->interface_count == MAX_INTERFACES)
		return capture_fail(reader, "a section is past the limit of %d interfaces",
		                    MAX_INTERFACES);

	struct capture_interface *interfaces =
		reallocarray(reader->interfaces, reader->interface_count + 1, sizeof(*interfaces));
	if (interfaces == NULL)
		return capture_fail(reader, "out of memory");
	interfaces[reader->interface_count++] = *interface;
	reader->interfaces = interfaces;
	reader->notes.fine_times |= US_PER_SECOND % interface->ticks_per_second != 0;
	return CAPTURE_OK;
}
