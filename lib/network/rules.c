/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <linux/fib_rules.h>

#include "common/error.h"
#include "common/sized.h"
#include "network/lookup.h"

enum {
	KNOWN_FLAGS = (XDPB_RULE_NEVER << 1) - 1
};

/* Fills the rest of a name with zeros, so that rules can be compared by their bytes. */
static bool
pad(char *name, size_t size)
{
	size_t length = strnlen(name, size);

	memset(name + length, 0, size - length);
	return length < size;
}

static int
read_rule(const struct xdpb_rule *theirs, struct xdpb_rule *rule)
{
	if (xdpb_sized_read(rule, sizeof(*rule), theirs) != 0 ||
	    xdpb_net_check_prefix(rule->family, rule->source_length) != 0 ||
	    xdpb_net_check_prefix(rule->family, rule->destination_length) != 0)
		return -EINVAL;
	if ((rule->flags & ~KNOWN_FLAGS) != 0)
		return xdpb_fail(EINVAL, "rule %u: unknown flags %#x", rule->priority,
		                 rule->flags & ~KNOWN_FLAGS);
	if (!pad(rule->input, sizeof(rule->input)) || !pad(rule->output, sizeof(rule->output)))
		return xdpb_fail(EINVAL, "rule %u: a link's name has no end", rule->priority);
	rule->size = sizeof(*rule);
	return 0;
}

static bool
are_default(const struct xdpb_net_rules *rules, unsigned int family)
{
	static const uint32_t priorities[] = {0, 32766, 32767};
	static const uint32_t tables[] = {RT_TABLE_LOCAL, RT_TABLE_MAIN, RT_TABLE_DEFAULT};

	if (rules->count != (family == AF_INET ? 3 : 2))
		return false;
	for (uint32_t i = 0; i < rules->count; i++) {
		const struct xdpb_rule usual = {.size = sizeof(usual),
		                                .priority = priorities[i],
		                                .target = tables[i],
		                                .family = family,
		                                .action = FR_ACT_TO_TBL};

		if (memcmp(&rules->items[i].given, &usual, sizeof(usual)) != 0)
			return false;
	}
	return true;
}

/* Puts the rule in at a position, or takes out the one that is there. */
static int
splice(struct xdpb_net *net, const struct xdpb_rule *rule, uint32_t position, bool adds)
{
	struct xdpb_net_family *family = &net->families[rule->family == AF_INET6];
	const struct xdpb_net_rules *old = family->rules;
	const uint32_t count = old != NULL ? old->count : 0;
	const struct xdpb_net_table *table = NULL;

	if (rule->action == FR_ACT_TO_TBL) {
		table = xdpb_net_need_table(net, rule->family, rule->target ?: RT_TABLE_MAIN);
		if (table == NULL)
			return -ENOMEM;
	}

	struct xdpb_net_rules *rules = malloc(sizeof(*rules) + (count + 1) * sizeof(*rules->items));
	if (rules == NULL)
		return xdpb_fail_memory();
	rules->count = 0;
	for (uint32_t i = 0; i <= count; i++) {
		if (i == position && adds)
			rules->items[rules->count++] = (struct xdpb_net_rule){*rule, table};
		if (i < count && (i != position || adds))
			rules->items[rules->count++] = old->items[i];
	}
	rules->are_default = are_default(rules, rule->family);
	XDPB_NET_PUBLISH(family->rules, rules);
	xdpb_garbage_add(&net->garbage, old);
	return 0;
}

int
xdpb_network_add_rule(struct xdpb_network *network, const struct xdpb_rule *theirs)
{
	struct xdpb_rule rule;
	uint32_t position = 0;

	if (read_rule(theirs, &rule) != 0)
		return -EINVAL;

	struct xdpb_net *net = xdpb_net_lock(network);
	const struct xdpb_net_rules *rules = net->families[rule.family == AF_INET6].rules;

	while (rules != NULL && position < rules->count &&
	       rules->items[position].given.priority <= rule.priority)
		position++;
	return xdpb_net_unlock(network, splice(net, &rule, position, true));
}

int
xdpb_network_delete_rule(struct xdpb_network *network, const struct xdpb_rule *theirs)
{
	struct xdpb_rule rule;

	if (read_rule(theirs, &rule) != 0)
		return -EINVAL;

	struct xdpb_net *net = xdpb_net_lock(network);
	const struct xdpb_net_rules *rules = net->families[rule.family == AF_INET6].rules;

	for (uint32_t i = 0; rules != NULL && i < rules->count; i++)
		if (memcmp(&rules->items[i].given, &rule, sizeof(rule)) == 0)
			return xdpb_net_unlock(network, splice(net, &rule, i, false));
	return xdpb_net_unlock(network, xdpb_fail(ENOENT, "there is no such rule"));
}

static bool
port_matches(uint16_t port, const uint16_t *range, uint16_t mask)
{
	if (mask != 0 && ((port ^ range[0]) & mask) != 0)
		return false;
	return mask != 0 || range[0] == 0 || (port >= range[0] && port <= range[1]);
}

static bool
name_matches(const char *name, const struct xdpb_net_link *link)
{
	return name[0] == '\0' ||
	       (link != NULL && strcmp(name, XDPB_NET_READ(link->now)->name) == 0);
}

static bool
links_match(const struct xdpb_rule *rule, const struct xdpb_net_flow *flow)
{
	if (!flow->is_output)
		return rule->output[0] == '\0' && name_matches(rule->input, flow->link);
	return name_matches(rule->output, flow->link) &&
	       (rule->input[0] == '\0' ||
	        name_matches(rule->input,
	                     xdpb_index_find(&flow->net->links, xdpb_net_id(XDPB_NET_LOOPBACK))));
}

static bool
selects(const struct xdpb_rule *rule, const struct xdpb_net_flow *flow)
{
	const struct xdpb_fib_query *query = flow->query;

	/* An IPv6 lookup for output counts as having no source yet. */
	if (rule->source_length != 0 &&
	    ((rule->family == AF_INET6 && flow->is_output) ||
	     !xdpb_ip_within(xdpb_net_source(flow), xdpb_ip_read(rule->source),
	                     rule->source_length)))
		return false;
	if (rule->destination_length != 0 &&
	    !xdpb_ip_within(flow->destination, xdpb_ip_read(rule->destination),
	                    rule->destination_length))
		return false;

	const uint32_t mark = (flow->flags & XDPB_FIB_MARK) != 0 ? query->mark : 0;
	const uint32_t flow_info = rule->family == AF_INET6 ? be32toh(query->flow_info) : 0;
	const uint8_t tos = rule->family == AF_INET6 ? flow_info >> 20 : query->tos;

	return (rule->flags & XDPB_RULE_NEVER) == 0 &&
	       ((mark ^ rule->mark) & rule->mark_mask) == 0 &&
	       ((tos ^ rule->tos) & rule->tos_mask) == 0 &&
	       ((flow_info ^ rule->flow_label) & rule->flow_label_mask) == 0 &&
	       (rule->protocol == 0 || rule->protocol == query->protocol) &&
	       port_matches(be16toh(query->source_port), rule->source_ports,
	                    rule->source_port_mask) &&
	       port_matches(be16toh(query->destination_port), rule->destination_ports,
	                    rule->destination_port_mask) &&
	       links_match(rule, flow);
}

const struct xdpb_net_rule *
xdpb_net_next_rule(const struct xdpb_net_rules *rules, const struct xdpb_net_flow *flow,
                   uint32_t *position)
{
	while (*position < rules->count) {
		const struct xdpb_net_rule *item = &rules->items[(*position)++];
		const struct xdpb_rule *rule = &item->given;
		const bool is_inverted = (rule->flags & XDPB_RULE_INVERT) != 0;

		if ((rule->flags & XDPB_RULE_UNSUPPORTED) != 0 &&
		    (is_inverted || selects(rule, flow)))
			return item;
		if (selects(rule, flow) == is_inverted || rule->action == FR_ACT_NOP)
			continue;
		if (rule->action != FR_ACT_GOTO)
			return item;
		for (uint32_t i = *position; i < rules->count; i++) {
			if (rules->items[i].given.priority == rule->target) {
				*position = i;
				break;
			}
		}
	}
	return NULL;
}
