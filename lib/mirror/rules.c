/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/fib_rules.h>
#include <rte_common.h>

#include "mirror/replica.h"
#include "xdpburst_rules.h"

static void
read_tos(struct xdpb_rule *rule, uint8_t tos, const struct nlattr *const *of)
{
	if (of[RULE_DSCP] != NULL) {
		rule->tos = xdpb_attribute_number(of[RULE_DSCP], 0) << ECN_BITS;
		rule->tos_mask =
			xdpb_attribute_number(of[RULE_DSCP_MASK], ALL_DSCP_BITS >> ECN_BITS)
			<< ECN_BITS;
	} else if (tos != 0) {
		rule->tos = tos;
		rule->tos_mask = rule->family == AF_INET ? IPV4_TOS_MASK : ALL_DSCP_BITS;
	}
}

static uint32_t
read_flags(const struct fib_rule_hdr *header, const struct xdpb_attributes *attributes)
{
	const struct nlattr *const *of = attributes->of;
	struct fib_rule_uid_range users = {0};
	uint32_t flags = header->flags & FIB_RULE_INVERT ? XDPB_RULE_INVERT : 0;

	xdpb_attribute_copy(of[FRA_UID_RANGE], &users, sizeof(users));
	if (users.start != 0 || of[FRA_TUN_ID] != NULL ||
	    xdpb_attribute_number(of[FRA_L3MDEV], 0) != 0)
		flags |= XDPB_RULE_NEVER;
	if (attributes->highest_type > RULE_DSCP_MASK ||
	    xdpb_attribute_number(of[FRA_SUPPRESS_IFGROUP], UINT32_MAX) != UINT32_MAX)
		flags |= XDPB_RULE_UNSUPPORTED;
	return flags;
}

static struct xdpb_rule
read_rule(const struct fib_rule_hdr *header, const struct xdpb_attributes *attributes)
{
	const struct nlattr *const *of = attributes->of;
	const int32_t suppressed =
		(int32_t)xdpb_attribute_number(of[FRA_SUPPRESS_PREFIXLEN], UINT32_MAX);
	struct xdpb_rule rule = {
		.size = sizeof(rule),
		.priority = xdpb_attribute_number(of[FRA_PRIORITY], 0),
		.flags = read_flags(header, attributes),
		.mark = xdpb_attribute_number(of[FRA_FWMARK], 0),
		.mark_mask = xdpb_attribute_number(of[FRA_FWMASK], 0),
		.flow_label = ntohl(xdpb_attribute_number(of[RULE_FLOW_LABEL], 0)),
		.flow_label_mask = ntohl(xdpb_attribute_number(of[RULE_FLOW_LABEL_MASK], 0)),
		.source_port_mask = xdpb_attribute_number(of[RULE_SOURCE_PORT_MASK], 0),
		.destination_port_mask = xdpb_attribute_number(of[RULE_DESTINATION_PORT_MASK], 0),
		.family = header->family,
		.action = header->action,
		.source_length = header->src_len,
		.destination_length = header->dst_len,
		.protocol = xdpb_attribute_number(of[FRA_IP_PROTO], 0),
	};

	if (rule.action == FR_ACT_GOTO)
		rule.target = xdpb_attribute_number(of[FRA_GOTO], 0);
	else if (rule.action == FR_ACT_TO_TBL)
		rule.target = xdpb_attribute_number(of[FRA_TABLE], header->table);
	if (suppressed >= 0) {
		rule.flags |= XDPB_RULE_SUPPRESS_PREFIX;
		rule.suppress_prefix_length = RTE_MIN(suppressed, UINT8_MAX);
	}
	read_tos(&rule, header->tos, of);
	xdpb_attribute_copy(of[FRA_SRC], rule.source, sizeof(rule.source));
	xdpb_attribute_copy(of[FRA_DST], rule.destination, sizeof(rule.destination));
	xdpb_attribute_copy(of[FRA_IIFNAME], rule.input, sizeof(rule.input) - 1);
	xdpb_attribute_copy(of[FRA_OIFNAME], rule.output, sizeof(rule.output) - 1);
	xdpb_attribute_copy(of[FRA_SPORT_RANGE], rule.source_ports, sizeof(rule.source_ports));
	xdpb_attribute_copy(of[FRA_DPORT_RANGE], rule.destination_ports,
	                    sizeof(rule.destination_ports));
	return rule;
}

int
xdpb_replica_take_rule(const struct nlmsghdr *message, void *arg)
{
	struct xdpb_replica *replica = arg;
	struct xdpb_attributes attributes;
	const struct fib_rule_hdr *header =
		xdpb_attributes_of_message(&attributes, message, sizeof(*header));

	if (!xdpb_is_ip_family(header->family))
		return 0;
	if (replica->phase == XDPB_REPLICA_DUMP) {
		replica->dumped_rules++;
	} else if (header->family == AF_INET) {
		int err = xdpb_replica_set_flag(replica, XDPB_NETWORK_SPLIT_LOCAL, true);

		if (err != 0)
			return err;
		replica->knows_split = true;
	}

	const struct xdpb_rule rule = read_rule(header, &attributes);
	if (message->nlmsg_type == RTM_NEWRULE)
		return xdpb_network_add_rule(replica->network, &rule);
	return xdpb_network_delete_rule(replica->network, &rule);
}

int
xdpb_replica_dump_rules(struct xdpb_replica *replica, struct xdpb_netlink *netlink, uint8_t family)
{
	const struct xdpb_rule none = {
		.size = sizeof(none), .family = family, .action = FR_ACT_NOP};

	replica->dumped_rules = 0;

	int err = xdpb_netlink_dump(netlink, RTM_GETRULE, family, sizeof(struct fib_rule_hdr),
	                            xdpb_replica_take_rule, replica);
	if (err != 0 || replica->dumped_rules != 0)
		return err;
	/* Somebody has deleted even the defaults, which the network would assume. */
	return xdpb_network_add_rule(replica->network, &none)
	               ?: xdpb_network_delete_rule(replica->network, &none);
}
