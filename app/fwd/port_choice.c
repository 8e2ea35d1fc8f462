/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports there are, and what programs call them. */
#include <inttypes.h>

#include "bond.h"
#include "forwarder.h"

static bool
is_selected(const struct fwd_config *config, unsigned int number)
{
	return number < MAX_PORTS &&
	       (config->portmask == 0 || config->portmask & RTE_BIT64(number));
}

static struct port *
add_port(struct forwarder *forwarder, unsigned int number)
{
	struct port *port = &forwarder->ports[forwarder->port_count++];

	port->number = (uint16_t)number;
	return port;
}

static enum status
fail_without_ports(const struct fwd_config *config, unsigned int found)
{
	if (found != 0 && config->portmask != 0)
		return FAIL(STATUS_MACHINE,
		            "no usable port: --portmask %" PRIx64
		            " selects none of the %u found; port 0 is the lowest bit",
		            config->portmask, found);
	if (config->eal_argv == NULL)
		return FAIL(
			STATUS_MACHINE,
			"no usable port: neither --iface nor EAL options were given, so none was tried. "
			"Name a Linux interface with --iface NAME, or DPDK devices before '--', as in "
			"'xdpburst fwd -a 0000:01:00.0 -- OBJ' or "
			"'xdpburst fwd --no-huge --vdev net_null0 -- OBJ'");
	return FAIL(
		STATUS_MACHINE,
		"no usable port: DPDK probed the devices that the EAL options allow, and found none "
		"to take. Bind a NIC with 'dpdk-devbind.py --bind=vfio-pci ADDRESS' and name it with "
		"-a, add a virtual one with --vdev net_null0, or name a Linux interface with "
		"--iface NAME");
}

/* Ethdevs keep their port ids, and interfaces follow in the order given. */
static enum status
find_ports(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;
	enum status status = STATUS_OK;
	unsigned int next = 0;
	uint16_t id;

	if (config->eal_argv != NULL) {
		RTE_ETH_FOREACH_DEV(id) {
			next = id + 1U;
			if (status != STATUS_OK || !is_selected(config, id))
				continue;
			if (bond_has_member(id))
				message_notice("port %u is a member of a bond", id);
			else if (port_belongs_to_linux(id))
				message_notice(
					"leaving port %u to Linux; name its device with -a to use it",
					id);
			else
				status = port_describe_ethdev(forwarder, add_port(forwarder, id));
		}
	}
	if (next + config->ifaces.count > MAX_PORTS)
		return FAIL(STATUS_USAGE, "at most %u ports can be used", MAX_PORTS);
	for (size_t i = 0; status == STATUS_OK && i < config->ifaces.count; i++, next++)
		if (is_selected(config, next))
			status = port_describe_iface(add_port(forwarder, next),
			                             config->ifaces.items[i]);
	if (status == STATUS_OK && forwarder->port_count == 0)
		return fail_without_ports(config, next);
	if (status == STATUS_OK && next < MAX_PORTS && config->portmask >> next != 0)
		message_warning("--portmask names ports beyond the last, which is %u", next - 1);
	return status;
}

static enum status
renumber_ports(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;

	if (config->ifindex_count != 0 && config->ifindex_count != forwarder->port_count)
		return FAIL(STATUS_USAGE,
		            "--ifindex needs a number for each of the %u ports, not %u",
		            forwarder->port_count, config->ifindex_count);
	for (unsigned int i = 0; i < config->ifindex_count; i++)
		forwarder->ports[i].ifindex = config->ifindexes[i];
	return STATUS_OK;
}

static enum status
check_distinct(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		for (const struct port *other = forwarder->ports; other < port; other++) {
			if (port->linux_receives && port->netdev.ifindex == other->netdev.ifindex)
				return FAIL(STATUS_USAGE, "the interface %s is named twice",
				            port->netdev.name);
			if (port->ifindex == other->ifindex)
				return FAIL(STATUS_USAGE,
				            "%s and %s would both have ifindex %u; "
				            "number the ports with --ifindex",
				            other->name, port->name, port->ifindex);
		}
	}
	return STATUS_OK;
}

enum status
ports_choose(struct forwarder *forwarder)
{
	return find_ports(forwarder) ?: renumber_ports(forwarder) ?: ports_choose_pass(forwarder) ?: check_distinct(forwarder);
}
