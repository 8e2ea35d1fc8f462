/* SPDX-License-Identifier: BSD-3-Clause */
/* What Linux's routing rules need beyond its headers. */
#ifndef XDPBURST_RULES_H
#define XDPBURST_RULES_H

/* The parts of a packet's TOS byte that a rule or a route selects on. */
enum {
	ECN_BITS = 2,
	ALL_DSCP_BITS = 0xfc,
	IPV4_TOS_MASK = 0x1c,
};

/* Netlink attributes that are newer than the headers that a build may have. */
enum {
	RULE_DSCP = 25,
	RULE_FLOW_LABEL,
	RULE_FLOW_LABEL_MASK,
	RULE_SOURCE_PORT_MASK,
	RULE_DESTINATION_PORT_MASK,
	RULE_DSCP_MASK,
};

#endif
