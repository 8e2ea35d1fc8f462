/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports that are Linux devices: an interface named by --iface, and a TAP device. */
#include <string.h>

#include "forwarder.h"
#include "iface.h"
#include "tap.h"

#define DEFAULT_IFACE_DESCRIPTORS 2048
#define MAX_IFACE_QUEUES 256
/* A TAP device's ifindex for programs is this plus its port's number. */
#define TAP_IFINDEX_BASE 1000000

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
	snprintf(port->name, sizeof(port->name), "%s", name);
	port->kind = &iface_kind;
	port->driver = "packet socket";
	port->ifindex = port->netdev.ifindex;
	port->mtu = port->netdev.mtu;
	port->node = rte_socket_id() < RTE_MAX_NUMA_NODES ? rte_socket_id() : 0;
	return STATUS_OK;
}

void
port_describe_tap(struct port *tap, const struct port *beside, const char *prefix)
{
	snprintf(tap->name, sizeof(tap->name), "%s%u", prefix, beside->number);
	tap->kind = &tap_kind;
	tap->driver = "tap";
	tap->ifindex = TAP_IFINDEX_BASE + beside->number;
	tap->mtu = beside->mtu;
	tap->node = beside->node;
}

static enum status
plan_linux(const struct forwarder *forwarder, struct port *port)
{
	const struct fwd_config *config = &forwarder->config;
	bool chained = port_data_room(port->mtu) > forwarder->data_room;

	if (!port_is_tap(port) && config->rx_queues > MAX_IFACE_QUEUES)
		return FAIL(STATUS_MACHINE,
		            "%s: Linux spreads flows over at most %u queues; lower --rxq",
		            port->name, MAX_IFACE_QUEUES);
	port->plan = (struct port_plan){
		.rx_queues = port_is_tap(port) ? 1 : (uint16_t)config->rx_queues,
		/* System calls need no lock, so each worker may count as having a queue. */
		.tx_queues = (uint16_t)forwarder->worker_count,
		.rx_descriptors = (uint16_t)(config->rx_descriptors ?: DEFAULT_IFACE_DESCRIPTORS),
		.rx_burst = (uint16_t)config->shared.burst,
		.chained_rx = chained,
		.plain_rx = !chained,
	};
	return STATUS_OK;
}

static struct vnet_reader_opts
reader_opts(const struct forwarder *forwarder, const struct port *port)
{
	return (struct vnet_reader_opts){forwarder->pools[port->node], port->plan.chained_rx};
}

static enum status
add_sink(struct forwarder *forwarder, struct port *port, xdpb_sink_fn sink, void *arg,
         struct xdpb_port_opts *opts)
{
	opts->flags |= XDPB_PORT_CHAINS;
	opts->mtu = port->mtu;
	port->handle = xdpb_datapath_add_sink(forwarder->datapath, port->ifindex, sink, arg, opts);
	return port->handle != NULL ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
}

static void
warn_about_iface(const struct forwarder *forwarder, const struct port *port)
{
	const char *name = port->name;

	if (!port->netdev.up)
		message_warning("%s is down; run 'ip link set %s up'", name, name);
	if (port->netdev.has_ipv4_address)
		message_warning("%s has an address, and Linux receives for it whatever the program "
		                "decides; remove it, and use --pass linux for the host's traffic",
		                name);
	else if (forwarder->config.pass == PASS_LINUX && port->netdev.answers_arp)
		message_warning("%s also answers ARP for addresses on %s, which leads traffic past "
		                "the program; run 'ip link set %s arp off'",
		                name, port->next->name, name);
	if (forwarder->config.mtu != 0 && forwarder->config.mtu != port->mtu)
		message_warning("%s keeps its MTU of %u; run 'ip link set %s mtu %u' first", name,
		                port->mtu, name, forwarder->config.mtu);
}

static struct iface_opts
iface_opts_of(const struct forwarder *forwarder, const struct port *port, uint32_t ifindex)
{
	return (struct iface_opts){
		.ifindex = ifindex,
		.queues = port->plan.rx_queues,
		.descriptors = port->plan.rx_descriptors,
		.reader = reader_opts(forwarder, port),
	};
}

static enum status
open_iface(struct forwarder *forwarder, struct port *port, struct xdpb_port_opts *opts)
{
	const struct iface_opts iface_opts = iface_opts_of(forwarder, port, port->netdev.ifindex);
	int err = iface_open(&iface_opts, &port->iface);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "%s: cannot open a packet socket: %s%s", port->name,
		            strerror(-err),
		            err == -EPERM ? "; run as root, or with CAP_NET_RAW" : "");
	warn_about_iface(forwarder, port);
	return add_sink(forwarder, port, iface_send, port->iface, opts);
}

static struct vnet_reader *
iface_queue(struct port *port, uint16_t queue)
{
	return iface_reader(port->iface, queue);
}

static bool
iface_has_link(const struct port *port)
{
	return netdev_has_link(port->netdev.ifindex);
}

static bool
iface_has_gone(const struct port *port)
{
	return iface_is_gone(port->iface);
}

/* Another port's interface may have been given the name, and would be received twice. */
static bool
is_taken(const struct forwarder *forwarder, const struct netdev *netdev)
{
	for (unsigned int i = 0; i < forwarder->port_count; i++)
		if (!forwarder->ports[i].gone &&
		    forwarder->ports[i].netdev.ifindex == netdev->ifindex)
			return true;
	return false;
}

static bool
restore_iface(const struct forwarder *forwarder, struct port *port)
{
	struct netdev found;

	if (netdev_find(port->name, &found) != 0 || !found.ethernet || is_taken(forwarder, &found))
		return false;

	const struct iface_opts opts = iface_opts_of(forwarder, port, found.ifindex);
	if (iface_reopen(port->iface, &opts) != 0)
		return false;
	port->netdev = found;
	message_notice("%s is back; programs still know it as ifindex %u, with MTU %u", port->name,
	               port->ifindex, port->mtu);
	return true;
}

static void
iface_losses(struct port *port, struct xdpb_device_counters *losses)
{
	iface_read_losses(port->iface, losses);
}

static void
close_iface(struct port *port)
{
	iface_close(port->iface);
}

const struct port_kind iface_kind = {
	.plan = plan_linux,
	.open = open_iface,
	.reader = iface_queue,
	.has_link = iface_has_link,
	.is_gone = iface_has_gone,
	.restore = restore_iface,
	.read_losses = iface_losses,
	.close = close_iface,
};

static const char *
tap_cure(int err)
{
	switch (-err) {
	case EBUSY:
		return "; the name is taken, so choose another with --tap-prefix";
	case EPERM:
	case EACCES:
		return "; run as root, or with CAP_NET_ADMIN";
	case ENOENT:
		return "; /dev/net/tun is missing, so run 'modprobe tun'";
	default:
		return "";
	}
}

/* Returns `mac`, or NULL for an address that Linux picks. */
static const struct rte_ether_addr *
choose_tap_mac(const struct port *tap, struct rte_ether_addr *mac)
{
	const struct port *beside = tap->next;
	/* Where Linux hears the port too, one address on both would deliver each frame twice. */
	bool shared = beside->netdev.ifindex == 0 &&
	              rte_eth_macaddr_get(beside->number, mac) == 0 &&
	              rte_is_valid_assigned_ether_addr(mac);

	return shared ? mac : NULL;
}

static enum status
open_tap(struct forwarder *forwarder, struct port *port, struct xdpb_port_opts *opts)
{
	const struct vnet_reader_opts reader = reader_opts(forwarder, port);
	struct rte_ether_addr mac;
	int err = tap_open(port->name, port->mtu, choose_tap_mac(port, &mac), &reader, &port->tap);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "cannot create the TAP device %s: %s%s", port->name,
		            strerror(-err), tap_cure(err));
	return add_sink(forwarder, port, tap_send, port->tap, opts);
}

static struct vnet_reader *
tap_queue(struct port *port, uint16_t queue __rte_unused)
{
	return tap_reader(port->tap);
}

static bool
tap_has_link(const struct port *port)
{
	return tap_is_up(port->tap);
}

static bool
tap_has_gone(const struct port *port)
{
	return tap_is_gone(port->tap);
}

static bool
restore_tap(const struct forwarder *forwarder __rte_unused, struct port *port)
{
	struct rte_ether_addr mac;

	if (tap_reopen(port->tap, port->name, port->mtu, choose_tap_mac(port, &mac)) != 0)
		return false;
	message_notice("%s is back: it was created again, and needs its addresses and routes",
	               port->name);
	return true;
}

static void
tap_losses(struct port *port, struct xdpb_device_counters *losses)
{
	vnet_add_losses(tap_reader(port->tap), losses);
}

static void
close_tap(struct port *port)
{
	tap_close(port->tap);
}

const struct port_kind tap_kind = {
	.plan = plan_linux,
	.open = open_tap,
	.reader = tap_queue,
	.has_link = tap_has_link,
	.is_gone = tap_has_gone,
	.restore = restore_tap,
	.read_losses = tap_losses,
	.close = close_tap,
};
