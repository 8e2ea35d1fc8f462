/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The capture reader. libpcap is no use here: it refuses a pcapng file whose
 * interfaces differ in link type or snap length, and does not tell a cut from damage.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture_private.h"

enum {
	READ_AHEAD = 64 * 1024,
};

struct capture_reader *
capture_reader_create(int fd)
{
	struct capture_reader *reader = calloc(1, sizeof(*reader));
	struct stat status;

	/* zlib passes through whatever is not gzip. */
	if (reader == NULL || (reader->file = gzdopen(fd, "rb")) == NULL) {
		free(reader);
		close(fd);
		return NULL;
	}
	gzbuffer(reader->file, READ_AHEAD);
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		reader->file_size = (uint64_t)status.st_size;
	reader->record = reader->buffer + ETHER_HDR_LEN;
	return reader;
}

void
capture_reader_destroy(struct capture_reader *reader)
{
	if (reader == NULL)
		return;
	gzclose(reader->file);
	free(reader->interfaces);
	free(reader);
}

static int
fail_unknown_format(struct capture_reader *reader, uint32_t magic)
{
	static const struct {
		const char *magic;
		const char *hint;
	} known[] = {
		{"\177ELF", "an ELF object; the capture comes after the object"},
		{"\x28\xb5\x2f\xfd", "zstd data; pipe it in through zstdcat"},
		{"\3757zX", "xz data; pipe it in through xzcat"},
		{"BZh", "bzip2 data; pipe it in through bzcat"},
		{"\x04\x22\x4d\x18", "lz4 data; pipe it in through lz4cat"},
	};

	for (size_t i = 0; i < RTE_DIM(known); i++) {
		if (memcmp(&magic, known[i].magic, strlen(known[i].magic)) == 0)
			return capture_fail(reader, "not a pcap or pcapng capture but %s",
			                    known[i].hint);
	}
	return capture_fail(reader, "not a pcap or pcapng capture: unknown file format");
}

int
capture_reader_start(struct capture_reader *reader)
{
	uint32_t magic = 0;
	int result = capture_read_first(reader, &magic, sizeof(magic));

	if (result == CAPTURE_FAILED)
		return result;
	if (result == CAPTURE_END && !reader->notes.cut_off)
		return capture_fail(reader, "not a pcap or pcapng capture: it is empty");

	if (capture_is_pcap(magic))
		result = capture_start_pcap(reader, magic);
	else if (capture_is_pcapng(magic))
		result = capture_start_pcapng(reader);
	else
		result = fail_unknown_format(reader, magic);

	if (result == CAPTURE_END)
		result = capture_fail(reader, "the capture is truncated within its file header");
	return result == CAPTURE_OK ? 0 : result;
}

/* An idle interface of another link type does no harm, unless there is no other kind. */
static int
finish(struct capture_reader *reader)
{
	int result = CAPTURE_END;

	for (uint32_t i = 0; reader->packets == 0 && i < reader->interface_count; i++) {
		result = capture_check_link(reader, reader->interfaces[i].link_type);
		if (result == CAPTURE_OK)
			return CAPTURE_END;
	}
	return result;
}

int
capture_reader_next(struct capture_reader *reader, struct capture_packet *packet)
{
	struct capture_record record;
	int result = reader->next_record(reader, &record);

	if (result == CAPTURE_END)
		return finish(reader);
	if (result != CAPTURE_OK)
		return result;

	reader->packets++;
	reader->last_time_ns = record.time_ns;
	packet->time_ns = record.time_ns;
	return capture_make_frame(reader, &record, packet);
}

const char *
capture_reader_error(const struct capture_reader *reader)
{
	return reader->error;
}

const struct capture_notes *
capture_reader_notes(const struct capture_reader *reader)
{
	return &reader->notes;
}

double
capture_reader_fraction(const struct capture_reader *reader)
{
	if (reader->file_size == 0)
		return -1;
	return (double)gzoffset(reader->file) / (double)reader->file_size;
}
