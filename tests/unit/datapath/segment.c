/* SPDX-License-Identifier: BSD-3-Clause */
#include "segment.h"

#include <netinet/if_ether.h>
#include <netinet/in.h>
#include <string.h>

uint32_t
get_be(const uint8_t *bytes, uint32_t size)
{
	uint32_t value = 0;

	for (uint32_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

void
put_be(uint8_t *bytes, uint32_t size, uint32_t value)
{
	for (uint32_t i = size; i-- > 0; value >>= 8)
		bytes[i] = value;
}

uint16_t
ones_sum(uint32_t start, const uint8_t *bytes, uint32_t length)
{
	uint64_t sum = start;

	for (uint32_t i = 0; i < length; i++)
		sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

void
frame_seal(uint8_t *frame, uint32_t l3, uint32_t l4, uint32_t length, bool udp)
{
	uint8_t *ip = frame + l3;
	uint8_t *checksum = frame + l4 + (udp ? 6 : 16);
	uint32_t sum = length - l4 + (udp ? IPPROTO_UDP : IPPROTO_TCP);

	if (ip[0] >> 4 == 6) {
		put_be(ip + 4, 2, length - l3 - 40);
		sum = ones_sum(sum, ip + 8, 32);
	} else {
		put_be(ip + 2, 2, length - l3);
		put_be(ip + 10, 2, 0);
		put_be(ip + 10, 2, ~ones_sum(0, ip, l4 - l3));
		sum = ones_sum(sum, ip + 12, 8);
	}
	if (udp)
		put_be(frame + l4 + 4, 2, length - l4);
	put_be(checksum, 2, 0);
	sum = (uint16_t)~ones_sum(sum, frame + l4, length - l4);
	put_be(checksum, 2, sum == 0 && udp ? UINT16_MAX : sum);
}

static uint32_t
write_ethernet(const struct segment *segment, uint8_t *frame)
{
	uint32_t type = 2 * ETH_ALEN;

	frame[0] = frame[ETH_ALEN] = 2;
	frame[type - 1] = segment->station;
	for (uint32_t i = segment->vlan_tags; i > 0; i--, type += 4) {
		put_be(frame + type, 2, i > 1 ? ETH_P_8021AD : ETH_P_8021Q);
		put_be(frame + type + 2, 2, segment->vlan_id);
	}
	put_be(frame + type, 2, segment->ipv6 ? ETH_P_IPV6 : ETH_P_IP);
	return type + 2;
}

static uint32_t
write_ip(const struct segment *segment, uint8_t *ip)
{
	uint8_t protocol = segment->udp ? IPPROTO_UDP : IPPROTO_TCP;
	uint32_t options = segment->ip_options ? 8 : 0;

	if (segment->ipv6) {
		put_be(ip, 4, 6U << 28 | segment->tos << 20 | segment->id);
		ip[6] = options != 0 ? IPPROTO_DSTOPTS : protocol;
		ip[7] = segment->ttl;
		put_be(ip + 8, 4, 0x20010db8);
		ip[23] = segment->host;
		put_be(ip + 24, 4, 0x20010db8);
		ip[40] = options != 0 ? protocol : 0;
		return 40 + options;
	}
	ip[0] = 0x45 + options / 4;
	ip[1] = segment->tos;
	put_be(ip + 4, 2, segment->id);
	put_be(ip + 6, 2, segment->fragment);
	ip[8] = segment->ttl;
	ip[9] = protocol;
	put_be(ip + 12, 4, 0xc0000200 + segment->host);
	put_be(ip + 16, 4, 0xc6336401);
	return 20 + options;
}

static uint32_t
write_transport(const struct segment *segment, uint8_t *header)
{
	uint32_t length = segment->option != 0 ? 32 : 20;

	put_be(header, 2, segment->port);
	put_be(header + 2, 2, 5001);
	if (segment->udp)
		return 8;
	put_be(header + 4, 4, segment->sequence);
	put_be(header + 8, 4, segment->ack);
	header[12] = length / 4 << 4;
	header[13] = segment->flags;
	put_be(header + 14, 2, segment->window);
	if (segment->option != 0) {
		put_be(header + 20, 4, 0x0101080a);
		header[31] = segment->option;
	}
	return length;
}

uint32_t
segment_write(const struct segment *segment, uint8_t *frame)
{
	memset(frame, 0, SEGMENT_MAX_LENGTH);

	uint32_t l3 = write_ethernet(segment, frame);
	uint32_t l4 = l3 + write_ip(segment, frame + l3);
	uint32_t length = l4 + write_transport(segment, frame + l4);
	for (uint32_t i = 0; i < segment->payload; i++)
		frame[length++] = (segment->sequence + i) * 2654435761U >> 24;
	frame_seal(frame, l3, l4, length, segment->udp);

	uint8_t *checksum = frame + l4 + (segment->udp ? 6 : 16);
	if (segment->bad_checksum)
		checksum[1] ^= 1;
	if (segment->no_checksum && segment->udp)
		put_be(checksum, 2, 0);
	if (segment->bad_ip_checksum && !segment->ipv6)
		frame[l3 + 11] ^= 1;
	return length + segment->padding;
}

void
segment_advance(struct segment *segment)
{
	segment->sequence += segment->payload;
	segment->id += !segment->ipv6;
}
