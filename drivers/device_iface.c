/* SPDX-License-Identifier: BSD-3-Clause */
/* A Linux interface as a port, through packet sockets. */
#include <string.h>

#include "af_xdp.h"
#include "device.h"
#include "ethdev.h"
#include "iface.h"

#define MAX_QUEUES 256

int
xdpb_device_describe_iface(struct xdpb_device *device, const char *name)
{
	int err = xdpb_netdev_find(name, &device->netdev);

	if (err == -ENODEV)
		return xdpb_fail(ENODEV,
		                 "there is no interface '%s' in this network namespace; "
		                 "'ip link' lists them",
		                 name);
	if (err != 0)
		return xdpb_fail(EIO, "cannot look up the interface '%s': %s", name,
		                 strerror(-err));
	if (!device->netdev.ethernet)
		return xdpb_fail(ENOTSUP,
		                 "%s is not an Ethernet interface; name one that is, "
		                 "such as one end of a veth pair",
		                 name);
	if (!device->has_port_id)
		snprintf(device->name, sizeof(device->name), "%s", name);
	device->kind = &xdpb_iface_kind;
	device->info.driver = "packet socket";
	device->info.has_host = true;
	device->info.ifindex = device->netdev.ifindex;
	device->info.mtu = device->netdev.mtu;
	device->node = xdpb_devices_home_node();
	return 0;
}

static int
prepare(struct xdpb_device *device)
{
	if (device->opts.rx_queues > MAX_QUEUES)
		return xdpb_fail(
			ENOTSUP,
			"%s: Linux spreads flows over at most %u queues; lower `rx_queues`",
			device->name, MAX_QUEUES);
	return xdpb_device_prepare_interface(device);
}

static struct iface_opts
iface_opts_of(const struct xdpb_device *device, uint32_t ifindex)
{
	return (struct iface_opts){
		.ifindex = ifindex,
		.queues = device->plan.rx_queues,
		.descriptors = device->plan.rx_descriptors,
		.ignored_mark = xdpb_takeover_mark(device->takeover),
		.reader = xdpb_device_reader_opts(device),
	};
}

static int
explain(const struct xdpb_device *device, int err)
{
	if (err == 0)
		return 0;
	return xdpb_fail(err == -EPERM ? EPERM : EIO, "%s: cannot open a packet socket: %s%s",
	                 device->name, strerror(-err),
	                 err == -EPERM ? "; run as root, or with CAP_NET_RAW" : "");
}

static int
open_sockets(struct xdpb_device *device, struct xdpb_port_opts *opts)
{
	const struct iface_opts iface_opts = iface_opts_of(device, device->netdev.ifindex);

	/* Its driver has sockets of its own, for which Linux would copy every frame. */
	if (device->has_port_id && strcmp(xdpb_ethdev_driver(device->port_id), AF_XDP_DRIVER) != 0)
		rte_eth_dev_close(device->port_id);

	int err = explain(device, xdpb_iface_open(&iface_opts, &device->iface));
	if (err != 0)
		return err;
	for (uint16_t i = 0; i < iface_opts.queues; i++)
		device->queues[i].reader = xdpb_iface_reader(device->iface, i);
	return xdpb_device_add_sink(device, xdpb_iface_send, device->iface, opts);
}

static void
avoid_merged_udp(struct xdpb_device *device)
{
	device->turned_gro_off = device->netdev.gro && !xdpb_iface_reads_merged_udp() &&
	                         xdpb_netdev_set_gro(device->netdev.name, false) == 0;
}

/* In the other order, Linux would get some frames twice. */
static int
start(struct xdpb_device *device)
{
	avoid_merged_udp(device);
	return xdpb_device_start_takeover(&device->netdev, device->takeover)
	               ?: explain(device, xdpb_iface_start(device->iface));
}

static bool
has_link(const struct xdpb_device *device)
{
	return xdpb_netdev_has_link(device->netdev.ifindex);
}

/* The takeover refuses another port's interface that has been given the name. */
static bool
restore(struct xdpb_device *device)
{
	struct netdev found;

	if (xdpb_netdev_find(device->netdev.name, &found) != 0 || !found.ethernet ||
	    xdpb_takeover_move(device->takeover, found.ifindex) != 0)
		return false;

	const struct iface_opts opts = iface_opts_of(device, found.ifindex);
	if (xdpb_iface_reopen(device->iface, &opts) != 0)
		return false;
	device->netdev = found;
	avoid_merged_udp(device);
	DEVICE_NOTE(device, "%s is back; programs still know it as ifindex %u, with MTU %u",
	            device->name, device->info.ifindex, device->info.mtu);
	return true;
}

static void
explain_errors(struct xdpb_device *device)
{
	device->warned = xdpb_device_read_counters(device)->rx_errors != 0;
	if (device->warned)
		DEVICE_WARN(device,
		            "%s: dropping frames that are too long, or merged in a way that "
		            "cannot be undone; match the MTUs, or run 'ethtool -K "
		            "PEER tx off' on a veth peer and 'ethtool -K %s gro off' here",
		            device->name, device->netdev.name);
}

static int
maintain(struct xdpb_device *device)
{
	if (device->gone) {
		device->gone = !restore(device);
	} else if (xdpb_iface_is_gone(device->iface)) {
		/* It may live on in another namespace, where nothing passes its frames. */
		xdpb_takeover_stop(device->takeover);
		xdpb_device_note_removal(device);
	} else if (!device->warned) {
		explain_errors(device);
	}
	return 0;
}

static void
read_losses(struct xdpb_device *device, struct xdpb_device_counters *losses)
{
	xdpb_iface_read_losses(device->iface, losses);
}

static void
close_sockets(struct xdpb_device *device)
{
	if (device->turned_gro_off && !device->gone)
		xdpb_netdev_set_gro(device->netdev.name, true);
	xdpb_iface_close(device->iface);
}

const struct device_kind xdpb_iface_kind = {
	.prepare = prepare,
	.plan = xdpb_device_plan_descriptors,
	.open = open_sockets,
	.start = start,
	.has_link = has_link,
	.maintain = maintain,
	.read_losses = read_losses,
	.close = close_sockets,
};
