/* SPDX-License-Identifier: BSD-3-Clause */
/* The link types that are read, and how each becomes Ethernet. */
#include <arpa/inet.h>
#include <netpacket/packet.h>
#include <stddef.h>
#include <sys/param.h>

#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "capture_private.h"

/* The number in files; DLT_RAW differs between systems, and old files hold that instead. */
#define LINKTYPE_RAW 101

struct link {
	uint16_t type;
	uint8_t header_length;
	/* Fills in what the packet tells of its Ethernet header. NULL if it has one. */
	void (*convert)(struct capture_reader *reader, struct ether_header *header);
};

static void
convert_cooked(struct capture_reader *reader, struct ether_header *header, unsigned int direction,
               const uint8_t *sender, unsigned int sender_length)
{
	if (sender_length == ETHER_ADDR_LEN)
		memcpy(header->ether_shost, sender, ETHER_ADDR_LEN);
	if (direction == PACKET_BROADCAST)
		memset(header->ether_dhost, 0xff, ETHER_ADDR_LEN);
	reader->notes.cooked++;
}

static void
convert_sll(struct capture_reader *reader, struct ether_header *header)
{
	struct sll_header sll;

	memcpy(&sll, reader->record, sizeof(sll));
	header->ether_type = sll.sll_protocol;
	convert_cooked(reader, header, ntohs(sll.sll_pkttype), sll.sll_addr, ntohs(sll.sll_halen));
}

static void
convert_sll2(struct capture_reader *reader, struct ether_header *header)
{
	struct sll2_header sll;

	memcpy(&sll, reader->record, sizeof(sll));
	header->ether_type = sll.sll2_protocol;
	convert_cooked(reader, header, sll.sll2_pkttype, sll.sll2_addr, sll.sll2_halen);
}

static void
convert_raw_ip(struct capture_reader *reader, struct ether_header *header)
{
	header->ether_type = htons(reader->record[0] >> 4 == 6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	reader->notes.raw_ip++;
}

static const struct link links[] = {
	{LINKTYPE_ETHERNET, 0, NULL},
	{DLT_LINUX_SLL, SLL_HDR_LEN, convert_sll},
	{DLT_LINUX_SLL2, SLL2_HDR_LEN, convert_sll2},
	{LINKTYPE_RAW, 0, convert_raw_ip},
	{DLT_RAW, 0, convert_raw_ip},
	{DLT_IPV4, 0, convert_raw_ip},
	{DLT_IPV6, 0, convert_raw_ip},
};

static const struct link *
find_link(struct capture_reader *reader, uint16_t type)
{
	for (size_t i = 0; i < sizeof(links) / sizeof(links[0]); i++) {
		if (links[i].type == type)
			return &links[i];
	}

	const char *name = pcap_datalink_val_to_description(type);
	capture_fail(reader,
	             "unsupported link type %u (%s): only Ethernet, Linux cooked and raw IP "
	             "captures are read",
	             type, name != NULL ? name : "unknown");
	return NULL;
}

int
capture_check_link(struct capture_reader *reader, uint16_t link_type)
{
	return find_link(reader, link_type) != NULL ? CAPTURE_OK : CAPTURE_FAILED;
}

int
capture_make_frame(struct capture_reader *reader, const struct capture_record *record,
                   struct capture_packet *packet)
{
	const struct link *link = find_link(reader, record->interface->link_type);
	uint32_t wire_length = MAX(record->wire_length, record->length);
	struct ether_header header = {
		.ether_dhost = {0x02, 0, 0, 0, 0, 0x02},
		.ether_shost = {0x02, 0, 0, 0, 0, 0x01},
	};

	if (link == NULL)
		return CAPTURE_FAILED;

	/* A NIC strips the frame check sequence before XDP runs. */
	wire_length -= MIN(wire_length, record->fcs_length ?: record->interface->fcs_length);
	reader->notes.snapped += record->length < wire_length;
	packet->data = reader->record;
	packet->length = MIN(record->length, wire_length);
	if (link->convert == NULL)
		return CAPTURE_OK;
	if (packet->length < MAX(link->header_length, 1U)) {
		packet->length = 0;
		return CAPTURE_OK;
	}

	link->convert(reader, &header);
	packet->data = memcpy(reader->record + link->header_length - sizeof(header), &header,
	                      sizeof(header));
	packet->length += sizeof(header) - link->header_length;
	return CAPTURE_OK;
}
