/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK port whose driver has the device to itself: a NIC, a virtual port, or a bond of them. */
#include <rte_errno.h>

#include "af_xdp.h"
#include "bond.h"
#include "ethdev.h"
#include "ethdev_events.h"
#include "forwarder.h"
#include "port_ethdev.h"
#include "tap.h"

/* As many as iavf takes. */
#define MAX_MULTICAST 64

/* The port's device, or one member of its bond. */
struct device {
	uint16_t id;
	atomic_uint events;
	bool removed;
	struct netdev netdev;
	struct takeover *takeover; /* Only for a member that Linux would receive on. */
};

struct nic_port {
	struct bond_members members;
	struct device devices[RTE_MAX_ETHPORTS];
	unsigned int device_count;
	struct rte_ether_addr multicast[MAX_MULTICAST];
	unsigned int multicast_count;
	bool started;
};

static enum status
add_device(struct port *port, uint16_t id)
{
	struct device *device = &port->nic->devices[port->nic->device_count++];
	struct rte_eth_dev_info info;

	device->id = id;
	if (ethdev_events_watch(id, &device->events) != 0)
		out_of_memory();
	if (id == port->number)
		return STATUS_OK;
	if (strcmp(ethdev_driver(id), AF_XDP_DRIVER) == 0)
		return FAIL(STATUS_MACHINE,
		            "%s: an af_xdp port cannot be a member; bond the interfaces in Linux",
		            port->name);
	if (!ethdev_shares_interface(id) || rte_eth_dev_info_get(id, &info) != 0 ||
	    netdev_find_index(info.if_index, &device->netdev) != 0)
		return STATUS_OK;
	return port_open_takeover(&device->netdev, &(struct takeover_opts){0}, &device->takeover);
}

static enum status
prepare(struct forwarder *forwarder __rte_unused, struct port *port)
{
	struct nic_port *nic = port->nic = must(calloc(1, sizeof(*nic)));
	const struct takeover_opts opts = {.passes = port->pass == PASS_HOST};
	enum status status = STATUS_OK;

	if (!bond_find_members(port->number, &nic->members))
		return FAIL(STATUS_MACHINE,
		            "%s: its arguments must name members that exist, once each",
		            port->name);
	if (nic->members.count == 0)
		status = add_device(port, port->number);
	for (unsigned int i = 0; status == STATUS_OK && i < nic->members.count; i++)
		status = add_device(port, nic->members.ids[i]);
	if (status == STATUS_OK && port->linux_receives)
		status = port_open_takeover(&port->netdev, &opts, &port->takeover);
	if (status == STATUS_OK && nic->members.count != 0 &&
	    !bond_add_members(port->number, &nic->members))
		return FAIL(
			STATUS_MACHINE,
			"%s did not take all of its members: one is in another bond, or DPDK's messages say why",
			port->name);
	return status;
}

static enum status
plan(const struct forwarder *forwarder, struct port *port)
{
	return port_plan_ethdev(forwarder, port, (uint16_t)forwarder->config.rx_queues);
}

static void
warn_if_refused(const struct port *port, const char *what, int err)
{
	if (err != 0 && err != -ENOTSUP)
		message_warning("%s: cannot be made to receive %s: %s", port->name, what,
		                rte_strerror(-err));
}

/* On iavf and some others, being promiscuous does not include multicast. */
static void
receive_everything(struct port *port)
{
	warn_if_refused(port, "for other addresses than its own",
	                rte_eth_promiscuous_enable(port->number));
	warn_if_refused(port, "all multicast", rte_eth_allmulticast_enable(port->number));
	port->nic->multicast_count = 0;
}

static void
tell_of_fast_paths(const struct port *port)
{
	struct rte_eth_burst_mode receive, transmit;

	if (rte_eth_rx_burst_mode_get(port->number, 0, &receive) == 0 &&
	    rte_eth_tx_burst_mode_get(port->number, 0, &transmit) == 0)
		message_notice("%s: %s profile; receives with '%s' and transmits with '%s'",
		               port->name, port->plan.profile, receive.info, transmit.info);
}

static enum status
start(struct forwarder *forwarder, struct port *port)
{
	struct nic_port *nic = port->nic;
	enum status status = STATUS_OK;

	if (port->takeover != NULL)
		status = port_start_takeover(&port->netdev, port->takeover);
	for (unsigned int i = 0; status == STATUS_OK && i < nic->device_count; i++)
		if (nic->devices[i].takeover != NULL)
			status = port_start_takeover(&nic->devices[i].netdev,
			                             nic->devices[i].takeover);
	if (status == STATUS_OK)
		status = port_start_driver(forwarder, port);
	if (status != STATUS_OK)
		return status;
	nic->started = true;
	receive_everything(port);
	tell_of_fast_paths(port);
	return STATUS_OK;
}

/* A virtual function that is not trusted gets only the groups that it asks for, and is not told. */
static bool
follow_multicast(struct port *port)
{
	struct nic_port *nic = port->nic;
	struct rte_ether_addr groups[MAX_MULTICAST];
	const unsigned int count =
		netdev_read_multicast(tap_ifindex(port->next->tap), groups, RTE_DIM(groups));

	if (count == nic->multicast_count &&
	    memcmp(groups, nic->multicast, count * sizeof(groups[0])) == 0)
		return false;
	memcpy(nic->multicast, groups, count * sizeof(groups[0]));
	nic->multicast_count = count;

	int err = rte_eth_dev_set_mc_addr_list(port->number, count != 0 ? groups : NULL, count);
	if (err == 0 || err == -ENOTSUP || port->warned)
		return false;
	warn_if_refused(port, "the multicast groups of its TAP device", err);
	port->warned = true;
	return true;
}

/* The other ports go on forwarding meanwhile. */
static bool
reset(struct forwarder *forwarder, struct port *port, uint16_t device_id)
{
	message_warning("%s: the device was reset; starting it again", port->name);
	port_set_link(port, false);
	workers_pause_port(forwarder, port, true);
	rte_eth_dev_stop(port->number);
	if (rte_eth_dev_reset(device_id) != 0 || ethdev_configure(port->number, &port->plan) != 0 ||
	    port_start_driver(forwarder, port) != STATUS_OK)
		return port_give_up(forwarder, port, "it did not come back from a reset");
	receive_everything(port);
	workers_pause_port(forwarder, port, false);
	return true;
}

/* A bond goes on while it has a member left. */
static bool
note_removal(struct forwarder *forwarder, struct port *port, struct device *device)
{
	struct nic_port *nic = port->nic;

	device->removed = true;
	for (unsigned int i = 0; i < nic->device_count; i++) {
		if (!nic->devices[i].removed) {
			message_warning("%s: its member, port %u, was removed", port->name,
			                device->id);
			return true;
		}
	}
	return port_give_up(forwarder, port, "its device was removed");
}

static bool
watch(struct forwarder *forwarder, struct port *port)
{
	struct nic_port *nic = port->nic;

	for (unsigned int i = 0; i < nic->device_count; i++) {
		struct device *device = &nic->devices[i];
		const unsigned int events = atomic_exchange(&device->events, 0);

		if (device->removed)
			continue;
		if ((events & ETHDEV_REMOVED) != 0 || rte_eth_dev_is_removed(device->id))
			return note_removal(forwarder, port, device);
		if ((events & ETHDEV_RESET) != 0)
			return reset(forwarder, port, device->id);
	}
	return port->pass == PASS_LINUX && follow_multicast(port);
}

/* mlx5 would leave these on its Linux interface, and so would a bond of Linux interfaces. */
static void
undo_settings(const struct port *port)
{
	if (!port->netdev.promiscuous)
		rte_eth_promiscuous_disable(port->number);
	if (!port->netdev.all_multicast)
		rte_eth_allmulticast_disable(port->number);
}

static void
close_nic(struct port *port)
{
	struct nic_port *nic = port->nic;

	for (unsigned int i = 0; i < nic->device_count; i++)
		ethdev_events_unwatch(nic->devices[i].id, &nic->devices[i].events);
	if (nic->started && !port->gone)
		undo_settings(port);
	/* A bond must go before its members, which the EAL's own order does not ensure. */
	ethdev_close(port->number, &port->plan);
	for (unsigned int i = 0; i < nic->device_count; i++) {
		const uint16_t id = nic->devices[i].id;

		if (id != port->number && strcmp(ethdev_driver(id), AF_XDP_DRIVER) != 0)
			ethdev_close(id, &port->plan);
		takeover_close(nic->devices[i].takeover);
	}
	if (port->linux_receives && port->netdev.mtu != port->mtu)
		netdev_set_mtu(port->netdev.name, port->netdev.mtu);
	free(nic);
}

const struct port_kind nic_kind = {
	.prepare = prepare,
	.plan = plan,
	.open = port_open_ethdev,
	.start = start,
	.has_link = port_ethdev_has_link,
	.watch = watch,
	.read_losses = port_read_ethdev_losses,
	.close = close_nic,
};
