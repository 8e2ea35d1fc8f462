/* SPDX-License-Identifier: BSD-3-Clause */
/* pcapng: draft-ietf-opsawg-pcapng. Blocks other than those named here are skipped. */
#include <inttypes.h>

#include "capture_private.h"

#define BYTE_ORDER_MAGIC 0x1a2b3c4dU

enum block_type {
	BLOCK_INTERFACE = 1,
	BLOCK_OLD_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_PACKET = 6,
	BLOCK_SECTION = 0x0a0d0d0a,
};

enum interface_option {
	OPTION_TIME_RESOLUTION = 9,
	OPTION_FCS_LENGTH = 13,
	OPTION_TIME_OFFSET = 14,
};

enum {
	OPTION_PACKET_FLAGS = 2,
	FLAGS_FCS_SHIFT = 5,
	FLAGS_FCS_MASK = 0xf,
};

/* The type, and the length at either end. */
#define BLOCK_FRAMING 12
/* Above what Wireshark writes or reads. */
#define MAX_BLOCK_LENGTH (256U << 20)

struct block {
	uint32_t type;
	uint32_t length;
	uint32_t left; /* Unread bytes of the body. */
};

static int
claim(struct capture_reader *reader, struct block *block, uint32_t length)
{
	if (length > block->left)
		return capture_fail_damaged(reader, "a block is too short for its contents");
	block->left -= length;
	return CAPTURE_OK;
}

static int
take(struct capture_reader *reader, struct block *block, void *out, uint32_t length)
{
	int result = claim(reader, block, length);

	return result == CAPTURE_OK ? capture_read(reader, out, length) : result;
}

static int
open_block(struct capture_reader *reader, struct block *block)
{
	/* A section's length cannot be understood before the byte order that follows it. */
	bool is_section = block->type == BLOCK_SECTION;
	uint32_t words[2] = {0};
	int result = capture_read(reader, words, is_section ? sizeof(words) : sizeof(words[0]));

	if (result != CAPTURE_OK)
		return result;
	if (is_section) {
		reader->swapped = words[1] != BYTE_ORDER_MAGIC;
		if (capture_u32(reader, words[1]) != BYTE_ORDER_MAGIC)
			return capture_fail_damaged(reader, "a section has no byte-order mark");
	}
	block->length = capture_u32(reader, words[0]);
	if (block->length < BLOCK_FRAMING || block->length % 4 != 0)
		return capture_fail_damaged(reader, "a block has an impossible length");
	if (block->length > MAX_BLOCK_LENGTH)
		return capture_fail(reader,
		                    "a block before packet %" PRIu64
		                    " claims %u bytes; the limit is %u",
		                    reader->packets + 1, block->length, MAX_BLOCK_LENGTH);
	block->left = block->length - BLOCK_FRAMING;
	return claim(reader, block, is_section ? sizeof(words[1]) : 0);
}

static int
skip(struct capture_reader *reader, struct block *block, uint32_t length)
{
	uint8_t skipped[4096];
	uint32_t left = block->left - RTE_MIN(length, block->left);
	int result = CAPTURE_OK;

	while (result == CAPTURE_OK && block->left > left)
		result = take(reader, block, skipped, RTE_MIN(block->left - left, sizeof(skipped)));
	return result;
}

static int
close_block(struct capture_reader *reader, struct block *block)
{
	uint32_t length = 0;
	int result = skip(reader, block, block->left);

	if (result == CAPTURE_OK)
		result = capture_read(reader, &length, sizeof(length));
	if (result == CAPTURE_OK && capture_u32(reader, length) != block->length)
		return capture_fail_damaged(reader, "a block's two lengths differ");
	return result;
}

static int
read_section(struct capture_reader *reader, struct block *block)
{
	uint16_t major = 0;
	int result = take(reader, block, &major, sizeof(major));

	if (result == CAPTURE_OK && capture_u16(reader, major) != 1)
		return capture_fail(reader, "unsupported pcapng version %u",
		                    capture_u16(reader, major));
	reader->interface_count = 0;
	return result;
}

/* The top bit chooses powers of 2 or of 10. Returns 0 if the rate does not fit. */
static uint64_t
ticks_per_second(uint8_t resolution)
{
	uint64_t ticks = 1;

	for (int i = 0; i < (resolution & 0x7f); i++) {
		if (__builtin_mul_overflow(ticks, (resolution & 0x80) != 0 ? 2 : 10, &ticks))
			return 0;
	}
	return ticks;
}

static int
read_interface_option(struct capture_reader *reader, struct block *block,
                      struct capture_interface *interface)
{
	uint16_t header[2] = {0};
	const uint8_t *value = reader->record;
	int result = take(reader, block, header, sizeof(header));
	uint16_t code = capture_u16(reader, header[0]);
	uint32_t length = capture_u16(reader, header[1]);

	if (result == CAPTURE_OK)
		result = take(reader, block, reader->record, RTE_ALIGN_CEIL(length, 4));
	if (result != CAPTURE_OK)
		return result;

	if (code == OPTION_TIME_RESOLUTION && length == 1) {
		interface->ticks_per_second = ticks_per_second(value[0]);
		if (interface->ticks_per_second == 0)
			return capture_fail_damaged(reader, "an interface has an impossible clock");
	} else if (code == OPTION_FCS_LENGTH && length == 1) {
		/* Writers disagree on whether this counts bits or bytes. */
		interface->fcs_length = value[0] < 8 ? value[0] : value[0] / 8;
	} else if (code == OPTION_TIME_OFFSET && length == sizeof(uint64_t)) {
		uint64_t seconds;

		memcpy(&seconds, value, sizeof(seconds));
		interface->offset_seconds = reader->swapped ? bswap_64(seconds) : seconds;
	}
	return CAPTURE_OK;
}

static int
read_interface(struct capture_reader *reader, struct block *block)
{
	struct {
		uint16_t link_type;
		uint16_t reserved;
		uint32_t snap_length;
	} header = {0};
	int result = take(reader, block, &header, sizeof(header));
	struct capture_interface interface = {
		.link_type = capture_u16(reader, header.link_type),
		.snap_length = capture_u32(reader, header.snap_length),
		.ticks_per_second = US_PER_SECOND,
	};

	while (result == CAPTURE_OK && block->left > 0)
		result = read_interface_option(reader, block, &interface);
	return result == CAPTURE_OK ? capture_add_interface(reader, &interface) : result;
}

static int
choose_interface(struct capture_reader *reader, uint32_t index, struct capture_record *record)
{
	if (index >= reader->interface_count)
		return capture_fail_damaged(reader, "its interface is not described");
	record->interface = &reader->interfaces[index];
	return CAPTURE_OK;
}

static int
take_packet(struct capture_reader *reader, struct block *block, uint32_t length)
{
	int result = claim(reader, block, length);

	return result == CAPTURE_OK ? capture_read_packet(reader, length) : result;
}

/* Of these only the flags matter, which may give the packet its own FCS length. */
static int
read_packet_options(struct capture_reader *reader, struct block *block,
                    struct capture_record *record)
{
	int result = skip(reader, block, block->left % 4);
	uint16_t header[2] = {0};
	uint32_t flags = 0;

	while (result == CAPTURE_OK && block->left >= sizeof(header) + sizeof(flags)) {
		result = take(reader, block, header, sizeof(header));
		if (result != CAPTURE_OK)
			return result;

		uint32_t length = capture_u16(reader, header[1]);
		if (capture_u16(reader, header[0]) == OPTION_PACKET_FLAGS &&
		    length == sizeof(flags))
			result = take(reader, block, &flags, sizeof(flags));
		else
			result = skip(reader, block, RTE_ALIGN_CEIL(length, 4));
	}
	record->fcs_length = capture_u32(reader, flags) >> FLAGS_FCS_SHIFT & FLAGS_FCS_MASK;
	return result;
}

static int
read_packet(struct capture_reader *reader, struct block *block, struct capture_record *record)
{
	struct {
		union {
			uint32_t interface;
			uint16_t old_interface;
		};
		uint32_t ticks_high;
		uint32_t ticks_low;
		uint32_t length;
		uint32_t wire_length;
	} header = {0};
	int result = take(reader, block, &header, sizeof(header));
	uint32_t index = block->type == BLOCK_PACKET ? capture_u32(reader, header.interface)
	                                             : capture_u16(reader, header.old_interface);

	if (result == CAPTURE_OK)
		result = choose_interface(reader, index, record);
	if (result != CAPTURE_OK)
		return result;

	const struct capture_interface *interface = &reader->interfaces[index];
	unsigned __int128 ticks = (uint64_t)capture_u32(reader, header.ticks_high) << 32 |
	                          capture_u32(reader, header.ticks_low);
	record->time_ns = (uint64_t)(ticks * NS_PER_SECOND / interface->ticks_per_second) +
	                  interface->offset_seconds * NS_PER_SECOND;
	record->length = capture_u32(reader, header.length);
	record->wire_length = capture_u32(reader, header.wire_length);
	result = take_packet(reader, block, record->length);
	return result == CAPTURE_OK ? read_packet_options(reader, block, record) : result;
}

/* A simple packet has no time of its own, so the clock stands still. */
static int
read_simple_packet(struct capture_reader *reader, struct block *block,
                   struct capture_record *record)
{
	uint32_t wire_length = 0;
	int result = take(reader, block, &wire_length, sizeof(wire_length));

	if (result == CAPTURE_OK)
		result = choose_interface(reader, 0, record);
	if (result != CAPTURE_OK)
		return result;

	uint32_t snap_length = reader->interfaces[0].snap_length;
	record->time_ns = reader->last_time_ns;
	record->wire_length = capture_u32(reader, wire_length);
	record->length = RTE_MIN(record->wire_length, snap_length != 0 ? snap_length : UINT32_MAX);
	return take_packet(reader, block, record->length);
}

/* Reads what follows a block's type. Sets record->interface if the block is a packet. */
static int
read_block(struct capture_reader *reader, uint32_t type, struct capture_record *record)
{
	struct block block = {.type = type};
	int result = open_block(reader, &block);

	if (result != CAPTURE_OK)
		return result;
	if (type == BLOCK_SECTION)
		result = read_section(reader, &block);
	else if (type == BLOCK_INTERFACE)
		result = read_interface(reader, &block);
	else if (type == BLOCK_PACKET || type == BLOCK_OLD_PACKET)
		result = read_packet(reader, &block, record);
	else if (type == BLOCK_SIMPLE_PACKET)
		result = read_simple_packet(reader, &block, record);
	return result == CAPTURE_OK ? close_block(reader, &block) : result;
}

static int
next_record(struct capture_reader *reader, struct capture_record *record)
{
	int result = CAPTURE_OK;

	*record = (struct capture_record){0};
	while (result == CAPTURE_OK && record->interface == NULL) {
		uint32_t type;

		result = capture_read_first(reader, &type, sizeof(type));
		if (result == CAPTURE_OK)
			result = read_block(reader, capture_u32(reader, type), record);
	}
	return result;
}

bool
capture_is_pcapng(uint32_t magic)
{
	return magic == BLOCK_SECTION;
}

int
capture_start_pcapng(struct capture_reader *reader)
{
	struct capture_record none;

	reader->next_record = next_record;
	return read_block(reader, BLOCK_SECTION, &none);
}
