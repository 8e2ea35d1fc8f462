/* SPDX-License-Identifier: BSD-3-Clause */
/* A Linux interface as a port, through DPDK's af_xdp driver. */
#include <string.h>
#include <unistd.h>

#include "af_xdp.h"
#include "clock.h"
#include "ethdev.h"
#include "forwarder.h"
#include "port_ethdev.h"

struct af_xdp_port {
	int program_fd;
	uint32_t program_id; /* Of what the driver has attached. */
	uint64_t checked_ns;
};

static enum status
check_interface(const struct port *port)
{
	const struct netdev *netdev = &port->netdev;
	struct xdp_attachment found;
	int err = af_xdp_query(netdev->ifindex, &found);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "%s: cannot ask for its XDP program: %s", netdev->name,
		            strerror(-err));
	/* We have the interface's lock, so a program of ours is left from a kill. */
	if (found.id != 0 && !found.is_ours)
		return FAIL(STATUS_MACHINE,
		            "%s runs the XDP program with id %u, which af_xdp would remove. "
		            "Use --iface %s, which runs behind it, or first take it off with "
		            "'ip link set %s %s off'",
		            netdev->name, found.id, netdev->name, netdev->name,
		            found.generic ? "xdpgeneric" : "xdp");
	if (netdev->rx_queues > 1 && !netdev->has_combined_queues)
		return FAIL(STATUS_MACHINE,
		            "%s has %u receive queues, and the af_xdp driver binds several only if "
		            "they are combined ones. Use --iface %s, or leave it one queue with "
		            "'ethtool -L %s rx 1'",
		            netdev->name, netdev->rx_queues, netdev->name, netdev->name);
	return STATUS_OK;
}

static enum status
prepare(struct forwarder *forwarder, struct port *port)
{
	struct af_xdp_port *own = port->af_xdp = must(calloc(1, sizeof(*own)));
	const uint16_t queues = port->netdev.rx_queues;

	own->program_fd = -1;

	enum status status = port_prepare_interface(forwarder, port) ?: check_interface(port);
	if (status != STATUS_OK)
		return status;
	if (forwarder->config.rx_queues > queues)
		return FAIL(STATUS_MACHINE,
		            "%s has %u receive queue%s, not %u; lower --rxq, or see 'ethtool -L'",
		            port->netdev.name, queues, plural(queues), forwarder->config.rx_queues);

	int err = af_xdp_probe_again(port->number, queues, &own->program_fd);
	if (err != 0)
		return FAIL(STATUS_MACHINE, "%s: the driver could not take all %u queues of %s: %s",
		            port->name, queues, port->netdev.name, strerror(-err));
	return STATUS_OK;
}

static enum status
plan(const struct forwarder *forwarder, struct port *port)
{
	return port_plan_ethdev(forwarder, port, port->netdev.rx_queues);
}

static enum status
start(struct forwarder *forwarder, struct port *port)
{
	struct xdp_attachment attached;
	enum status status = port_start_takeover(&port->netdev, port->takeover);

	if (status != STATUS_OK)
		return status;
	/* Starting the port would undo the operator's own setting. */
	if (port->netdev.promiscuous)
		rte_eth_promiscuous_enable(port->number);
	status = port_start_driver(forwarder, port);
	af_xdp_query(port->netdev.ifindex, &attached);
	port->af_xdp->program_id = attached.id;
	if (status != STATUS_OK)
		return status;
	if (attached.generic && port->pass == PASS_HOST &&
	    !takeover_skips_generic_xdp(port->takeover))
		return FAIL(STATUS_MACHINE,
		            "%s has only generic XDP, with which --pass host needs Linux 6.6; "
		            "use --iface %s",
		            port->netdev.name, port->netdev.name);
	/* A socket is not told that Linux has left a checksum to be filled in. */
	port->finishes_checksums = port->netdev.veth || attached.generic;
	return STATUS_OK;
}

/* Once a second, since asking for one interface's program lists them all. */
static bool
watch(struct forwarder *forwarder, struct port *port)
{
	struct af_xdp_port *own = port->af_xdp;
	struct xdp_attachment attached;
	struct netdev now;

	if (clock_now_ns() - own->checked_ns < NS_PER_S)
		return false;
	own->checked_ns = clock_now_ns();

	int err = netdev_find_index(port->netdev.ifindex, &now);
	if (err == -ENODEV && if_nametoindex(port->netdev.name) != port->netdev.ifindex)
		return port_give_up(forwarder, port, "its interface was removed");
	if (af_xdp_query(port->netdev.ifindex, &attached) == 0 && attached.id != own->program_id)
		return port_give_up(forwarder, port,
		                    "the XDP program that feeds it was removed or replaced");
	if (err != 0 || now.rx_queues <= port->plan.rx_queues || port->warned)
		return false;
	message_warning("%s now has %u receive queues; until a restart, what arrives on the new "
	                "ones is dropped",
	                now.name, now.rx_queues);
	port->warned = true;
	return true;
}

/* Beside a program that is not the driver's, the port stays open until the process ends. */
static void
close_af_xdp(struct port *port)
{
	struct af_xdp_port *own = port->af_xdp;
	struct xdp_attachment attached;

	af_xdp_query(port->netdev.ifindex, &attached);
	if (own->program_id != 0 && (attached.id == own->program_id || attached.id == 0))
		ethdev_close(port->number, &port->plan);
	if (own->program_fd >= 0)
		close(own->program_fd);
	free(own);
}

const struct port_kind af_xdp_kind = {
	.prepare = prepare,
	.plan = plan,
	.open = port_open_ethdev,
	.start = start,
	.has_link = port_ethdev_has_link,
	.watch = watch,
	.read_losses = port_read_ethdev_losses,
	.close = close_af_xdp,
};
