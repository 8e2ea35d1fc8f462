/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a capture to its end. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture.h"
#include "fuzz.h"

bool
fuzz_one(const uint8_t *data, size_t size)
{
	static uint8_t copy[CAPTURE_MAX_FRAME];
	int fd = memfd_create("capture", 0);

	CHECK(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);

	struct capture_reader *reader = capture_reader_create(fd);
	CHECK(reader != NULL);

	struct capture_packet packet;
	int result = capture_reader_start(reader);
	while (result >= 0 && (result = capture_reader_next(reader, &packet)) > 0) {
		CHECK(packet.length <= sizeof(copy) && capture_reader_fraction(reader) <= 1);
		memcpy(copy, packet.data, packet.length);
	}
	CHECK(result == 0 || capture_reader_error(reader)[0] != '\0');
	capture_reader_destroy(reader);
	return result == 0;
}
