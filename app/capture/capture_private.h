/* SPDX-License-Identifier: BSD-3-Clause */
/* What the capture reader shares with the parsers of its two formats. */
#ifndef XDPBURST_DRIVERS_CAPTURE_PRIVATE_H
#define XDPBURST_DRIVERS_CAPTURE_PRIVATE_H

#include <byteswap.h>
#include <net/ethernet.h>
#include <string.h>

#include <rte_common.h>
#include <zlib.h>

#include "capture.h"

#define US_PER_SECOND 1000000U
#define NS_PER_SECOND UINT64_C(1000000000)
#define LINKTYPE_ETHERNET 1

/* Parsers return the same values as capture_reader_next(). */
enum {
	CAPTURE_FAILED = -1,
	CAPTURE_END = 0,
	CAPTURE_OK = 1,
};

/* A classic file has one interface; a pcapng section may have many. */
struct capture_interface {
	uint16_t link_type;
	uint8_t fcs_length;
	uint32_t snap_length;
	uint64_t ticks_per_second;
	uint64_t offset_seconds;
};

struct capture_record {
	const struct capture_interface *interface;
	uint32_t length;
	uint32_t wire_length;
	uint32_t fcs_length; /* 0 leaves it to the interface. */
	uint64_t time_ns;
};

struct capture_reader {
	gzFile file;
	uint64_t file_size; /* 0 if unknown. */
	/* Reads up to the end of the next packet's record, with its bytes in `record`. */
	int (*next_record)(struct capture_reader *reader, struct capture_record *record);
	bool swapped;
	struct capture_interface *interfaces;
	uint32_t interface_count;
	uint64_t packets;
	uint64_t last_time_ns;
	struct capture_notes notes;
	char error[256];
	uint8_t *record; /* In `buffer`, with room ahead for an Ethernet header. */
	uint8_t buffer[CAPTURE_MAX_FRAME];
};

int capture_fail(struct capture_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Fails with the place, and `what` is wrong there. */
int capture_fail_damaged(struct capture_reader *reader, const char *what);

/* Reads bytes that must be there: at the file's end it notes the cut and returns CAPTURE_END. */
int capture_read(struct capture_reader *reader, void *out, uint32_t length);

/* The same for the start of a record, before which the file may end. */
int capture_read_first(struct capture_reader *reader, void *out, uint32_t length);

/* Reads a packet's bytes into reader->record. */
int capture_read_packet(struct capture_reader *reader, uint32_t length);

int capture_add_interface(struct capture_reader *reader, const struct capture_interface *interface);

/* Each takes over after the file's first four bytes, if they are its own. */
bool capture_is_pcap(uint32_t magic);
int capture_start_pcap(struct capture_reader *reader, uint32_t magic);
bool capture_is_pcapng(uint32_t magic);
int capture_start_pcapng(struct capture_reader *reader);

/* Fails for a link type that cannot become Ethernet. */
int capture_check_link(struct capture_reader *reader, uint16_t link_type);

/* Turns the bytes in reader->record into an Ethernet frame, in place. */
int capture_make_frame(struct capture_reader *reader, const struct capture_record *record,
                       struct capture_packet *packet);

static inline uint16_t
capture_u16(const struct capture_reader *reader, uint16_t value)
{
	return reader->swapped ? bswap_16(value) : value;
}

static inline uint32_t
capture_u32(const struct capture_reader *reader, uint32_t value)
{
	return reader->swapped ? bswap_32(value) : value;
}

#endif
