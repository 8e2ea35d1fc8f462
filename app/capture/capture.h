/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Capture files as a source and a sink of Ethernet frames.
 *
 * The reader streams pcap (either byte order and precision) and pcapng (any mix of interfaces and
 * sections), plain or gzipped. Cooked and raw-IP packets are given an Ethernet header.
 */
#ifndef XDPBURST_DRIVERS_CAPTURE_H
#define XDPBURST_DRIVERS_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The longest record that is read: the snap length of tcpdump and Wireshark. */
#define CAPTURE_MAX_RECORD 262144
/* The longest frame that comes out, since a raw-IP record gains a header. */
#define CAPTURE_MAX_FRAME (CAPTURE_MAX_RECORD + 14)

struct capture_packet {
	const uint8_t *data;
	uint32_t length;  /* May be less than an Ethernet header, or zero. */
	uint64_t time_ns; /* Since the epoch. */
};

/* What the reader has met so far that its user should hear of. */
struct capture_notes {
	uint64_t cooked;  /* Linux cooked packets that were given an Ethernet header. */
	uint64_t raw_ip;  /* Likewise for raw IP. */
	uint64_t snapped; /* Packets captured shorter than they were on the wire. */
	bool fine_times;  /* An interface counts time in less than microseconds. */
	bool cut_off;     /* The file ends inside a record, which was left out. */
};

struct capture_reader;

/* Takes over `fd`, which need not be seekable. Reads nothing yet. NULL if memory runs out. */
struct capture_reader *capture_reader_create(int fd);

/* Takes NULL. */
void capture_reader_destroy(struct capture_reader *reader);

/* Reads the file's header. Returns 0, or -1 with the cause in capture_reader_error(). */
int capture_reader_start(struct capture_reader *reader);

/* Returns 1 with a packet that is valid until the next call, 0 at the end, or -1 as above. */
int capture_reader_next(struct capture_reader *reader, struct capture_packet *packet);

const char *capture_reader_error(const struct capture_reader *reader);
const struct capture_notes *capture_reader_notes(const struct capture_reader *reader);

/* How much of the file has been read, from 0 to 1; negative if its size is unknown. */
double capture_reader_fraction(const struct capture_reader *reader);

enum capture_precision {
	CAPTURE_MICROSECONDS,
	CAPTURE_NANOSECONDS,
};

/* The writer makes classic Ethernet pcap. The caller checks the stream for errors. */
struct capture_writer {
	FILE *out;
	enum capture_precision precision;
};

void capture_write_header(const struct capture_writer *writer);
void capture_write_packet(const struct capture_writer *writer, const struct capture_packet *packet);

#endif
