/* SPDX-License-Identifier: BSD-3-Clause */
/* What the devices that Linux knows have in common. */

#include "device.h"

#define DEFAULT_DESCRIPTORS 2048

/* The host may raise its MTU past what the pool's mbufs hold, as DHCP does in some clouds. */
static bool
takes_any_length(const struct xdpb_device *device)
{
	return device->pass == PASS_HOST;
}

int
xdpb_device_plan_descriptors(struct xdpb_device *device)
{
	bool chained = xdpb_port_data_room(device->info.mtu) > device->set->needs.mbuf_size;

	device->plan = (struct port_plan){
		.rx_queues = (uint16_t)device->info.rx_queues,
		/* System calls need no lock, so each worker may count as having a queue. */
		.tx_queues = (uint16_t)device->set->needs.workers,
		.rx_descriptors = (uint16_t)(device->opts.rx_descriptors ?: DEFAULT_DESCRIPTORS),
		.burst_step = 1,
		.chained_rx = chained,
		.plain_rx = !chained && !takes_any_length(device),
	};
	return 0;
}

struct vnet_reader_opts
xdpb_device_reader_opts(const struct xdpb_device *device)
{
	return (struct vnet_reader_opts){device->set->pools[device->node], device->plan.chained_rx,
	                                 takes_any_length(device)};
}

int
xdpb_device_add_sink(struct xdpb_device *device, xdpb_sink_fn sink, void *arg,
                     struct xdpb_port_opts *opts)
{
	opts->flags |= XDPB_PORT_CHAINS;
	device->port = xdpb_datapath_add_sink(device->set->datapath, device->info.ifindex, sink,
	                                      arg, opts);
	return device->port != NULL ? 0 : -errno;
}

int
xdpb_device_prepare_interface(struct xdpb_device *device)
{
	const char *name = device->netdev.name;
	const uint32_t mtu = device->opts.mtu;
	/* Under kernel XDP, a program sees only the frames that are meant for the host. */
	const struct takeover_opts opts = {.passes = device->pass == PASS_HOST,
	                                   .promiscuous = device->pass != PASS_HOST};

	if (!device->netdev.up)
		DEVICE_WARN(device, "%s is down; run 'ip link set %s up'", name, name);
	if (device->netdev.has_ipv4_address && device->pass != PASS_HOST)
		DEVICE_WARN(device,
		            "%s has an address, at which Linux will receive nothing; "
		            "`xdpb_device_pass_to_host` would give it the packets that pass",
		            name);
	if (mtu != 0 && mtu != device->info.mtu)
		DEVICE_WARN(device, "%s keeps its MTU of %u; run 'ip link set %s mtu %u' first",
		            name, device->info.mtu, name, mtu);
	return xdpb_takeover_open(&device->netdev, &opts, &device->takeover);
}
