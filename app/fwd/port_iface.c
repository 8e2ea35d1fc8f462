/* SPDX-License-Identifier: BSD-3-Clause */
/* A Linux interface as a port, through packet sockets. */
#include <string.h>

#include "forwarder.h"
#include "iface.h"

#define MAX_QUEUES 256

enum status
port_describe_iface(struct port *port, const char *name)
{
	int err = netdev_find(name, &port->netdev);

	if (err == -ENODEV)
		return FAIL(STATUS_MACHINE,
		            "there is no interface '%s' in this network namespace; "
		            "'ip link' lists them",
		            name);
	if (err != 0)
		return FAIL(STATUS_MACHINE, "cannot look up the interface '%s': %s", name,
		            strerror(-err));
	if (!port->netdev.ethernet)
		return FAIL(STATUS_MACHINE,
		            "%s is not an Ethernet interface; name one that is, "
		            "such as one end of a veth pair",
		            name);
	if (!port->is_ethdev)
		snprintf(port->name, sizeof(port->name), "%s", name);
	port->kind = &iface_kind;
	port->driver = "packet socket";
	port->linux_receives = true;
	port->ifindex = port->netdev.ifindex;
	port->mtu = port->netdev.mtu;
	port->node = rte_socket_id() < RTE_MAX_NUMA_NODES ? rte_socket_id() : 0;
	return STATUS_OK;
}

static enum status
prepare(struct forwarder *forwarder, struct port *port)
{
	if (forwarder->config.rx_queues > MAX_QUEUES)
		return FAIL(STATUS_MACHINE,
		            "%s: Linux spreads flows over at most %u queues; lower --rxq",
		            port->name, MAX_QUEUES);
	return port_prepare_interface(forwarder, port);
}

static enum status
plan(const struct forwarder *forwarder, struct port *port)
{
	port_plan_descriptors(forwarder, port, (uint16_t)forwarder->config.rx_queues);
	return STATUS_OK;
}

static struct iface_opts
iface_opts_of(const struct forwarder *forwarder, const struct port *port, uint32_t ifindex)
{
	return (struct iface_opts){
		.ifindex = ifindex,
		.queues = port->plan.rx_queues,
		.descriptors = port->plan.rx_descriptors,
		.ignored_mark = takeover_mark(port->takeover),
		.reader = port_reader_opts(forwarder, port),
	};
}

static enum status
explain(const struct port *port, int err)
{
	if (err == 0)
		return STATUS_OK;
	return FAIL(STATUS_MACHINE, "%s: cannot open a packet socket: %s%s", port->name,
	            strerror(-err), err == -EPERM ? "; run as root, or with CAP_NET_RAW" : "");
}

static enum status
open_sockets(struct forwarder *forwarder, struct port *port, struct xdpb_port_opts *opts)
{
	const struct iface_opts iface_opts = iface_opts_of(forwarder, port, port->netdev.ifindex);

	/* Its driver has sockets of its own, for which Linux would copy every frame. */
	if (port->is_ethdev)
		rte_eth_dev_close(port->number);
	return explain(port, iface_open(&iface_opts, &port->iface))
	               ?: port_add_sink(forwarder, port, iface_send, port->iface, opts);
}

static struct vnet_reader *
reader(struct port *port, uint16_t queue)
{
	return iface_reader(port->iface, queue);
}

static void
avoid_merged_udp(struct port *port)
{
	port->turned_gro_off = port->netdev.gro && !iface_reads_merged_udp() &&
	                       netdev_set_gro(port->netdev.name, false) == 0;
}

/* In the other order, Linux would get some frames twice. */
static enum status
start(struct forwarder *forwarder __rte_unused, struct port *port)
{
	avoid_merged_udp(port);
	return port_start_takeover(&port->netdev, port->takeover)
	               ?: explain(port, iface_start(port->iface));
}

static bool
has_link(const struct port *port)
{
	return netdev_has_link(port->netdev.ifindex);
}

/* The takeover refuses another port's interface that has been given the name. */
static bool
restore(const struct forwarder *forwarder, struct port *port)
{
	struct netdev found;

	if (netdev_find(port->netdev.name, &found) != 0 || !found.ethernet ||
	    takeover_move(port->takeover, found.ifindex) != 0)
		return false;

	const struct iface_opts opts = iface_opts_of(forwarder, port, found.ifindex);
	if (iface_reopen(port->iface, &opts) != 0)
		return false;
	port->netdev = found;
	avoid_merged_udp(port);
	message_notice("%s is back; programs still know it as ifindex %u, with MTU %u", port->name,
	               port->ifindex, port->mtu);
	return true;
}

static bool
explain_errors(struct port *port)
{
	struct xdpb_device_counters losses;

	if (port->warned)
		return false;
	iface_read_losses(port->iface, &losses);
	port->warned = losses.rx_errors != 0;
	if (port->warned)
		message_warning("%s: dropping frames that are too long, or merged in a way that "
		                "cannot be undone; match the MTUs, or run 'ethtool -K "
		                "PEER tx off' on a veth peer and 'ethtool -K %s gro off' here",
		                port->name, port->netdev.name);
	return port->warned;
}

static bool
watch(struct forwarder *forwarder, struct port *port)
{
	if (port->gone) {
		port->gone = !restore(forwarder, port);
		return !port->gone;
	}
	return iface_is_gone(port->iface) ? port_note_removal(port) : explain_errors(port);
}

static void
read_losses(struct port *port, struct xdpb_device_counters *losses)
{
	iface_read_losses(port->iface, losses);
}

static void
close_sockets(struct port *port)
{
	if (port->turned_gro_off && !port->gone)
		netdev_set_gro(port->netdev.name, true);
	iface_close(port->iface);
}

const struct port_kind iface_kind = {
	.prepare = prepare,
	.plan = plan,
	.open = open_sockets,
	.reader = reader,
	.start = start,
	.has_link = has_link,
	.watch = watch,
	.read_losses = read_losses,
	.close = close_sockets,
};
