/* SPDX-License-Identifier: BSD-3-Clause */
/* The netlink attributes of routing rules that are newer than the headers that a build may have. */
#ifndef XDPBURST_RULES_H
#define XDPBURST_RULES_H

enum {
	RULE_DSCP = 25,
	RULE_FLOW_LABEL,
	RULE_FLOW_LABEL_MASK,
	RULE_SOURCE_PORT_MASK,
	RULE_DESTINATION_PORT_MASK,
	RULE_DSCP_MASK,
};

#endif
