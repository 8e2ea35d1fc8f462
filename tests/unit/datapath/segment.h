/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds TCP segments and UDP datagrams, with none of the library's code. */
#ifndef XDPB_TEST_SEGMENT_H
#define XDPB_TEST_SEGMENT_H

#include <stdbool.h>
#include <stdint.h>

enum {
	SEGMENT_MAX_LENGTH = 1700
};

struct segment {
	bool ipv6;
	bool udp;
	uint8_t vlan_tags;
	uint16_t vlan_id;
	uint8_t station; /* the last byte of the source MAC address */
	uint8_t host;    /* the last byte of the source IP address */
	uint16_t port;   /* the source port */
	uint8_t tos;
	uint8_t ttl;
	uint16_t id;       /* or the IPv6 flow label */
	uint16_t fragment; /* the flags and the offset */
	bool ip_options;   /* or an extension header */
	uint32_t sequence; /* also decides the payload's bytes */
	uint32_t ack;
	uint8_t flags;
	uint16_t window;
	uint8_t option; /* if not 0, the TCP header has an option with this value */
	uint16_t payload;
	uint8_t padding;
	bool bad_ip_checksum;
	bool bad_checksum;
	bool no_checksum;
};

/* Writes at most SEGMENT_MAX_LENGTH bytes, and returns their number. */
uint32_t segment_write(const struct segment *segment, uint8_t *frame);

/* Makes `segment` the one that follows it in its flow. */
void segment_advance(struct segment *segment);

/* The ones' complement sum of `start` and big-endian words. */
uint16_t ones_sum(uint32_t start, const uint8_t *bytes, uint32_t length);

/* Gives a frame of `length` bytes the lengths and checksums that go with it. */
void frame_seal(uint8_t *frame, uint32_t l3, uint32_t l4, uint32_t length, bool udp);

uint32_t get_be(const uint8_t *bytes, uint32_t size);
void put_be(uint8_t *bytes, uint32_t size, uint32_t value);

#endif
