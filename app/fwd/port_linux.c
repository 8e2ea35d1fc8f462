/* SPDX-License-Identifier: BSD-3-Clause */
/* What the ports on Linux devices have in common. */
#include <string.h>

#include "forwarder.h"

#define DEFAULT_DESCRIPTORS 2048

void
port_plan_descriptors(const struct forwarder *forwarder, struct port *port, uint16_t queues)
{
	const struct fwd_config *config = &forwarder->config;
	bool chained = port_data_room(port->mtu) > forwarder->data_room;

	port->plan = (struct port_plan){
		.rx_queues = queues,
		/* System calls need no lock, so each worker may count as having a queue. */
		.tx_queues = (uint16_t)forwarder->worker_count,
		.rx_descriptors = (uint16_t)(config->rx_descriptors ?: DEFAULT_DESCRIPTORS),
		.rx_burst = (uint16_t)config->shared.burst,
		.chained_rx = chained,
		.plain_rx = !chained,
	};
}

struct vnet_reader_opts
port_reader_opts(const struct forwarder *forwarder, const struct port *port)
{
	return (struct vnet_reader_opts){forwarder->pools[port->node], port->plan.chained_rx};
}

enum status
port_add_sink(struct forwarder *forwarder, struct port *port, xdpb_sink_fn sink, void *arg,
              struct xdpb_port_opts *opts)
{
	opts->flags |= XDPB_PORT_CHAINS;
	opts->mtu = port->mtu;
	port->handle = xdpb_datapath_add_sink(forwarder->datapath, port->ifindex, sink, arg, opts);
	return port->handle != NULL ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
}

static enum status
explain_takeover(const struct netdev *netdev, int err)
{
	const char *cure = "; it needs BPF programs on tc";

	if (err == 0)
		return STATUS_OK;
	if (err == -EADDRINUSE)
		return FAIL(STATUS_MACHINE, "%s is already a port of a running forwarder",
		            netdev->name);
	if (err == -EPERM || err == -EACCES)
		cure = "; run as root, or with CAP_BPF, CAP_NET_ADMIN and CAP_NET_RAW";
	else if (err == -ENOENT)
		cure = "; it needs the modules tun, sch_ingress and cls_bpf";
	return FAIL(STATUS_MACHINE, "%s: cannot take its traffic from Linux: %s%s", netdev->name,
	            strerror(-err), cure);
}

enum status
port_open_takeover(const struct netdev *netdev, const struct takeover_opts *opts,
                   struct takeover **takeover)
{
	return explain_takeover(netdev, takeover_open(netdev->ifindex, opts, takeover));
}

enum status
port_start_takeover(const struct netdev *netdev, struct takeover *takeover)
{
	return explain_takeover(netdev, takeover_start(takeover));
}

enum status
port_prepare_interface(const struct forwarder *forwarder, struct port *port)
{
	const char *name = port->netdev.name;
	const uint32_t mtu = forwarder->config.mtu;
	/* Under kernel XDP, a program sees only the frames that are meant for the host. */
	const struct takeover_opts opts = {.passes = port->pass == PASS_HOST,
	                                   .promiscuous = port->pass != PASS_HOST};

	if (!port->netdev.up)
		message_warning("%s is down; run 'ip link set %s up'", name, name);
	if (port->netdev.has_ipv4_address && port->pass != PASS_HOST)
		message_warning("%s has an address, at which Linux will receive nothing; "
		                "--pass host would give it the packets that pass",
		                name);
	if (mtu != 0 && mtu != port->mtu)
		message_warning("%s keeps its MTU of %u; run 'ip link set %s mtu %u' first", name,
		                port->mtu, name, mtu);
	return port_open_takeover(&port->netdev, &opts, &port->takeover);
}
