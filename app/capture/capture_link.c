/* SPDX-License-Identifier: BSD-3-Clause */
/* The link types that are read, and how each becomes Ethernet. */
#include <arpa/inet.h>
#include <netpacket/packet.h>
#include <stddef.h>

#include "capture_private.h"

enum {
	LINKTYPE_OLD_RAW = 12, /* Linux's DLT_RAW, which old files hold in place of LINKTYPE_RAW. */
	LINKTYPE_RAW = 101,
	LINKTYPE_LINUX_SLL = 113,
	LINKTYPE_IPV4 = 228,
	LINKTYPE_IPV6 = 229,
	LINKTYPE_LINUX_SLL2 = 276,
};

struct sll_header {
	uint16_t direction;
	uint16_t hardware;
	uint16_t sender_length;
	uint8_t sender[8];
	uint16_t protocol;
};

struct sll2_header {
	uint16_t protocol;
	uint16_t reserved;
	uint32_t ifindex;
	uint16_t hardware;
	uint8_t direction;
	uint8_t sender_length;
	uint8_t sender[8];
};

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
	header->ether_type = sll.protocol;
	convert_cooked(reader, header, ntohs(sll.direction), sll.sender, ntohs(sll.sender_length));
}

static void
convert_sll2(struct capture_reader *reader, struct ether_header *header)
{
	struct sll2_header sll;

	memcpy(&sll, reader->record, sizeof(sll));
	header->ether_type = sll.protocol;
	convert_cooked(reader, header, sll.direction, sll.sender, sll.sender_length);
}

static void
convert_raw_ip(struct capture_reader *reader, struct ether_header *header)
{
	header->ether_type = htons(reader->record[0] >> 4 == 6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	reader->notes.raw_ip++;
}

static const struct link links[] = {
	{LINKTYPE_ETHERNET, 0, NULL},
	{LINKTYPE_LINUX_SLL, sizeof(struct sll_header), convert_sll},
	{LINKTYPE_LINUX_SLL2, sizeof(struct sll2_header), convert_sll2},
	{LINKTYPE_RAW, 0, convert_raw_ip},
	{LINKTYPE_OLD_RAW, 0, convert_raw_ip},
	{LINKTYPE_IPV4, 0, convert_raw_ip},
	{LINKTYPE_IPV6, 0, convert_raw_ip},
};

static const struct link *
find_link(struct capture_reader *reader, uint16_t type)
{
	for (size_t i = 0; i < RTE_DIM(links); i++) {
		if (links[i].type == type)
			return &links[i];
	}

	/* Those that people capture by mistake. */
	static const char *const names[] = {[0] = " (BSD loopback)",
	                                    [9] = " (PPP)",
	                                    [105] = " (802.11)",
	                                    [127] = " (802.11 with radiotap)"};
	const char *name = type < RTE_DIM(names) ? names[type] : NULL;

	capture_fail(reader,
	             "unsupported link type %u%s: only Ethernet, Linux cooked and raw IP "
	             "captures are read",
	             type, name != NULL ? name : "");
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
	uint32_t wire_length = RTE_MAX(record->wire_length, record->length);
	struct ether_header header = {
		.ether_dhost = {0x02, 0, 0, 0, 0, 0x02},
		.ether_shost = {0x02, 0, 0, 0, 0, 0x01},
	};

	if (link == NULL)
		return CAPTURE_FAILED;

	/* A NIC strips the frame check sequence before XDP runs. */
	wire_length -= RTE_MIN(wire_length, record->fcs_length ?: record->interface->fcs_length);
	reader->notes.snapped += record->length < wire_length;
	packet->data = reader->record;
	packet->length = RTE_MIN(record->length, wire_length);
	if (link->convert == NULL)
		return CAPTURE_OK;
	if (packet->length < RTE_MAX(link->header_length, 1U)) {
		packet->length = 0;
		return CAPTURE_OK;
	}

	link->convert(reader, &header);
	packet->data = memcpy(reader->record + link->header_length - sizeof(header), &header,
	                      sizeof(header));
	packet->length += sizeof(header) - link->header_length;
	return CAPTURE_OK;
}
