/* SPDX-License-Identifier: BSD-3-Clause */
/* Where XDP_PASS leads from each port. */
#include "forwarder.h"

static unsigned int
paired_position(unsigned int topology, unsigned int position, unsigned int count)
{
	if (topology == TOPOLOGY_CHAINED)
		return (position + 1) % count;
	if (topology == TOPOLOGY_PAIRED && (position ^ 1) < count)
		return position ^ 1;
	return position;
}

/*
 * A frame that goes back with its source address teaches the switch that its sender is on our port,
 * which cuts that host off. So it takes an option that can mean nothing else.
 */
static bool
may_send_back(const struct fwd_config *config, const struct port *port, unsigned int count)
{
	return port->has_no_wire || config->topology == TOPOLOGY_LOOP ||
	       config->mode == MODE_MACSWAP || (config->pass == PASS_PORT && count == 1);
}

static void
pair(struct forwarder *forwarder, unsigned int position, unsigned int count)
{
	const struct fwd_config *config = &forwarder->config;
	struct port *port = &forwarder->ports[position];
	struct port *partner =
		&forwarder->ports[paired_position(config->topology, position, count)];

	if (partner != port || may_send_back(config, port, count)) {
		port->pass = PASS_PORT;
		port->next = partner;
	} else if (port->linux_receives) {
		port->pass = PASS_HOST;
	} else {
		port->pass = PASS_DROP;
		message_warning(
			"%s has no port to pair with, and no interface in Linux, so XDP_PASS "
			"goes nowhere; choose --pass linux, --pass drop or "
			"--port-topology loop",
			port->name);
	}
}

static void
add_tap(struct forwarder *forwarder, struct port *port)
{
	struct port *tap = &forwarder->ports[forwarder->port_count++];

	*tap = (struct port){.number = port->number, .pass = PASS_PORT, .next = port};
	port_describe_tap(tap, port, forwarder->config.tap_prefix);
	port->next = tap;
}

enum status
ports_choose_pass(struct forwarder *forwarder)
{
	const unsigned int count = forwarder->port_count;

	for (unsigned int i = 0; i < count; i++) {
		struct port *port = &forwarder->ports[i];

		port->pass = forwarder->config.pass;
		if (port->pass == PASS_UNSET || port->pass == PASS_PORT)
			pair(forwarder, i, count);
		else if (port->pass == PASS_LINUX)
			add_tap(forwarder, port);
		else if (port->pass == PASS_HOST && !port->linux_receives)
			return FAIL(STATUS_USAGE,
			            "--pass host needs an interface on which Linux would receive, "
			            "and %s has none; --pass linux makes one",
			            port->name);
		forwarder->serves_host |= port->pass == PASS_HOST;
	}
	return STATUS_OK;
}
