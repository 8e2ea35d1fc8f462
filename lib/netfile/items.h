/* SPDX-License-Identifier: BSD-3-Clause */
/* The members of a network's items, as one table for reading and for writing. */
#ifndef XDPB_NETFILE_ITEMS_H
#define XDPB_NETFILE_ITEMS_H

#include <stdio.h>

#include <xdpburst/netfile.h>

#include "mapfile/json.h"

#define XDPB_NETFILE_FORMAT "xdpburst network"

enum {
	XDPB_NETFILE_VERSION = 1,
	XDPB_MAX_MEMBERS = 24,
};

/* Where a number or a row of bytes lies in an item. */
struct xdpb_place {
	uint16_t offset;
	uint16_t size;
};

#define XDPB_PLACE(type, member) {offsetof(type, member), sizeof(((type *)NULL)->member)}

/* Lists of these end in an empty one. */
struct xdpb_word {
	const char *name;
	uint32_t value;
};

enum xdpb_item_member_kind {
	XDPB_MEMBER_NUMBER,  /* or one of `words` */
	XDPB_MEMBER_FLAGS,   /* a list of `words` */
	XDPB_MEMBER_ADDRESS, /* of the item's family */
	XDPB_MEMBER_PREFIX,  /* the same, with its length in `second` */
	XDPB_MEMBER_MAC,
	XDPB_MEMBER_NAME,
	XDPB_MEMBER_PORTS, /* the first and the last */
	XDPB_MEMBER_HOPS,  /* a pointer, with their count in `second` */
};

/* A member that is zero is left out, unless it is required. */
struct xdpb_item_member {
	const char *name;
	enum xdpb_item_member_kind kind;
	struct xdpb_place place;
	struct xdpb_place second;
	const struct xdpb_word *words;
	bool is_required;
	/* Set in `second` if the member is there, even as zero. A list of flags leaves it out. */
	uint32_t flag;
};

struct xdpb_item_type {
	const char *name;
	const char *plural; /* the name of its list */
	size_t size;
	struct xdpb_place family;
	const struct xdpb_item_member *members; /* end in an empty one */
};

/* In the order of a walk. */
enum xdpb_item_kind {
	XDPB_ITEM_LINK,
	XDPB_ITEM_ADDRESS,
	XDPB_ITEM_RULE,
	XDPB_ITEM_NEXTHOP,
	XDPB_ITEM_ROUTE,
	XDPB_ITEM_NEIGHBOUR,
	XDPB_ITEM_KINDS
};

extern const struct xdpb_item_type xdpb_item_types[XDPB_ITEM_KINDS];
extern const struct xdpb_item_type xdpb_settings_type, xdpb_hop_type;
extern const struct xdpb_word xdpb_table_words[], xdpb_protocol_words[];

uint64_t xdpb_place_get(const void *item, struct xdpb_place place);
void xdpb_place_set(void *item, struct xdpb_place place, uint64_t value);

/* read_item.c */

typedef XDPB_VECTOR(struct xdpb_hop) xdpb_hop_list;

/* Fills a structure that begins with its size. Its hops, if it can have any, go into `hops`. */
int xdpb_item_read(const struct xdpb_item_type *type, struct xdpb_json given, void *item,
                   xdpb_hop_list *hops);

/* write.c */

enum xdpb_netfile_form {
	XDPB_NETFILE_LINE, /* JSON on one line */
	XDPB_NETFILE_TEXT,
	XDPB_NETFILE_FILE,
};

/* `only` is one list, or XDPB_ITEM_KINDS for everything. The errors are xdpb_network_save()'s. */
int xdpb_netfile_write(struct xdpb_network *network, FILE *out, enum xdpb_netfile_form form,
                       enum xdpb_item_kind only);

#endif
