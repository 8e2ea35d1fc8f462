/* SPDX-License-Identifier: BSD-3-Clause */
/* Classic pcap, read and written: draft-ietf-opsawg-pcap. */
#include "capture_private.h"

#define MAGIC_MICROSECONDS 0xa1b2c3d4U
#define MAGIC_NANOSECONDS 0xa1b23c4dU

/* Above the link type: a flag, and a count of the 16-bit words that end each packet. */
#define LINK_HAS_FCS (1U << 26)
#define LINK_FCS_SHIFT 28

/* What follows the magic number. */
struct file_header {
	uint16_t major;
	uint16_t minor;
	uint32_t reserved[2];
	uint32_t snap_length;
	uint32_t link;
};

struct record_header {
	uint32_t seconds;
	uint32_t ticks;
	uint32_t length;
	uint32_t wire_length;
};

static bool
is_native_magic(uint32_t magic)
{
	return magic == MAGIC_MICROSECONDS || magic == MAGIC_NANOSECONDS;
}

bool
capture_is_pcap(uint32_t magic)
{
	return is_native_magic(magic) || is_native_magic(bswap_32(magic));
}

static int
next_record(struct capture_reader *reader, struct capture_record *record)
{
	const struct capture_interface *interface = reader->interfaces;
	struct record_header header;
	int result = capture_read_first(reader, &header, sizeof(header));

	if (result != CAPTURE_OK)
		return result;
	*record = (struct capture_record){
		.interface = interface,
		.length = capture_u32(reader, header.length),
		.wire_length = capture_u32(reader, header.wire_length),
		.time_ns = capture_u32(reader, header.seconds) * NS_PER_SECOND +
	                   capture_u32(reader, header.ticks) *
	                           (NS_PER_SECOND / interface->ticks_per_second),
	};
	return capture_read_packet(reader, record->length);
}

int
capture_start_pcap(struct capture_reader *reader, uint32_t magic)
{
	struct file_header header;
	int result = capture_read(reader, &header, sizeof(header));

	if (result != CAPTURE_OK)
		return result;
	reader->swapped = !is_native_magic(magic);
	reader->next_record = next_record;
	if (capture_u16(reader, header.major) != 2)
		return capture_fail(reader, "unsupported pcap version %u",
		                    capture_u16(reader, header.major));

	uint32_t link = capture_u32(reader, header.link);
	const struct capture_interface interface = {
		.link_type = (uint16_t)link,
		.fcs_length = (link & LINK_HAS_FCS) != 0 ? 2 * (link >> LINK_FCS_SHIFT) : 0,
		.ticks_per_second = capture_u32(reader, magic) == MAGIC_NANOSECONDS ? NS_PER_SECOND
	                                                                            : US_PER_SECOND,
	};
	result = capture_check_link(reader, interface.link_type);
	return result == CAPTURE_OK ? capture_add_interface(reader, &interface) : result;
}

void
capture_write_header(const struct capture_writer *writer)
{
	const uint32_t magic =
		writer->precision == CAPTURE_NANOSECONDS ? MAGIC_NANOSECONDS : MAGIC_MICROSECONDS;
	const struct file_header header = {
		.major = 2,
		.minor = 4,
		.snap_length = CAPTURE_MAX_RECORD,
		.link = LINKTYPE_ETHERNET,
	};

	fwrite(&magic, sizeof(magic), 1, writer->out);
	fwrite(&header, sizeof(header), 1, writer->out);
}

void
capture_write_packet(const struct capture_writer *writer, const struct capture_packet *packet)
{
	uint32_t nanoseconds = packet->time_ns % NS_PER_SECOND;
	const struct record_header header = {
		.seconds = (uint32_t)(packet->time_ns / NS_PER_SECOND),
		.ticks =
			writer->precision == CAPTURE_NANOSECONDS ? nanoseconds : nanoseconds / 1000,
		.length = RTE_MIN(packet->length, (uint32_t)CAPTURE_MAX_RECORD),
		.wire_length = packet->length,
	};

	fwrite(&header, sizeof(header), 1, writer->out);
	fwrite(packet->data, 1, header.length, writer->out);
}
