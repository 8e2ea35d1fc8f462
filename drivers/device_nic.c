/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK port whose driver has the device to itself: a NIC, a virtual port, or a bond of them. */

/* For rte_dev_event_callback_register(), which DPDK calls experimental. */
#define ALLOW_EXPERIMENTAL_API

#include <sched.h>
#include <stdlib.h>

#include <rte_dev.h>
#include <rte_errno.h>

#include "bond.h"
#include "device.h"
#include "ethdev.h"

/* As many as iavf takes. */
#define MAX_MULTICAST 64

/* The port itself, or one member of its bond. */
struct ethdev {
	uint16_t id;
	unsigned int events;
	bool removed;
	struct netdev netdev;
	struct takeover *takeover; /* Only for a member that Linux would receive on. */
};

struct nic {
	struct bond_members members;
	struct ethdev ethdevs[RTE_MAX_ETHPORTS];
	unsigned int ethdev_count;
	struct rte_ether_addr multicast[MAX_MULTICAST];
	unsigned int multicast_count;
	bool started;
};

/* What drivers say of their devices is kept from DPDK's own threads until maintain() asks. */
enum ethdev_event {
	/* The device works again only after rte_eth_dev_reset() and a new start. */
	ETHDEV_RESET = 1 << 0,
	/* It is gone or broken for good, or Linux wants it back. */
	ETHDEV_REMOVED = 1 << 1,
};

static const enum rte_eth_event_type watched[] = {
	RTE_ETH_EVENT_INTR_RESET,
	RTE_ETH_EVENT_INTR_RMV,
	RTE_ETH_EVENT_RECOVERY_FAILED,
};

static int
on_port_event(uint16_t port_id __rte_unused, enum rte_eth_event_type type, void *events,
              void *result __rte_unused)
{
	__atomic_fetch_or((unsigned int *)events,
	                  type == RTE_ETH_EVENT_INTR_RESET ? ETHDEV_RESET : ETHDEV_REMOVED,
	                  __ATOMIC_SEQ_CST);
	return 0;
}

/* VFIO asks for a device in this way, and whoever unplugs or unbinds it waits for the answer. */
static void
on_device_event(const char *name __rte_unused, enum rte_dev_event_type type, void *events)
{
	if (type == RTE_DEV_EVENT_REMOVE)
		__atomic_fetch_or((unsigned int *)events, ETHDEV_REMOVED, __ATOMIC_SEQ_CST);
}

static int
watch_events(uint16_t port_id, unsigned int *events)
{
	struct rte_eth_dev_info info;
	int err = rte_eth_dev_info_get(port_id, &info);

	for (size_t i = 0; err == 0 && i < RTE_DIM(watched); i++)
		err = rte_eth_dev_callback_register(port_id, watched[i], on_port_event, events);
	if (err == 0)
		err = rte_dev_event_callback_register(rte_dev_name(info.device), on_device_event,
		                                      events);
	return err;
}

/* DPDK keeps a callback that is running, and says so with EAGAIN. */
static void
unwatch_events(uint16_t port_id, unsigned int *events)
{
	for (size_t i = 0; i < RTE_DIM(watched); i++)
		while (rte_eth_dev_callback_unregister(port_id, watched[i], on_port_event,
		                                       events) == -EAGAIN)
			sched_yield();
	while (rte_dev_event_callback_unregister(NULL, on_device_event, events) == -EAGAIN)
		sched_yield();
}

static int
add_ethdev(struct xdpb_device *device, uint16_t id)
{
	struct ethdev *ethdev = &device->nic->ethdevs[device->nic->ethdev_count++];
	struct rte_eth_dev_info info;

	ethdev->id = id;
	if (watch_events(id, &ethdev->events) != 0)
		return xdpb_fail_memory();
	if (id == device->port_id)
		return 0;
	if (xdpb_ethdev_has_driver(id, AF_XDP_DRIVER))
		return xdpb_fail(
			ENOTSUP,
			"%s: an af_xdp port cannot be a member; bond the interfaces in Linux",
			device->name);
	if (!xdpb_ethdev_shares_interface(id) || rte_eth_dev_info_get(id, &info) != 0 ||
	    xdpb_netdev_find_index(info.if_index, &ethdev->netdev) != 0)
		return 0;
	return xdpb_takeover_open(&ethdev->netdev, &(struct takeover_opts){0}, &ethdev->takeover);
}

static int
prepare(struct xdpb_device *device)
{
	struct nic *nic = device->nic = calloc(1, sizeof(*nic));
	const struct takeover_opts opts = {.passes = device->pass == PASS_HOST};
	int err = 0;

	if (nic == NULL)
		return xdpb_fail_memory();
	if (!xdpb_bond_find_members(device->port_id, &nic->members))
		return xdpb_fail(ENOTSUP,
		                 "%s: its arguments must name members that exist, once each",
		                 device->name);
	if (nic->members.count == 0)
		err = add_ethdev(device, device->port_id);
	for (unsigned int i = 0; err == 0 && i < nic->members.count; i++)
		err = add_ethdev(device, nic->members.ids[i]);
	if (err == 0 && device->info.has_host)
		err = xdpb_takeover_open(&device->netdev, &opts, &device->takeover);
	if (err == 0 && nic->members.count != 0 &&
	    !xdpb_bond_add_members(device->port_id, &nic->members))
		return xdpb_fail(
			EBUSY,
			"%s did not take all of its members: one is in another bond, or DPDK's messages say why",
			device->name);
	return err;
}

static void
warn_if_refused(const struct xdpb_device *device, const char *what, int err)
{
	if (err != 0 && err != -ENOTSUP)
		DEVICE_WARN(device, "%s: cannot be made to receive %s: %s", device->name, what,
		            rte_strerror(-err));
}

/* On iavf and some others, being promiscuous does not include multicast. */
static void
receive_everything(struct xdpb_device *device)
{
	warn_if_refused(device, "for other addresses than its own",
	                rte_eth_promiscuous_enable(device->port_id));
	warn_if_refused(device, "all multicast", rte_eth_allmulticast_enable(device->port_id));
	device->nic->multicast_count = 0;
}

static void
tell_of_fast_paths(const struct xdpb_device *device)
{
	struct rte_eth_burst_mode receive, transmit;

	if (rte_eth_rx_burst_mode_get(device->port_id, 0, &receive) == 0 &&
	    rte_eth_tx_burst_mode_get(device->port_id, 0, &transmit) == 0)
		DEVICE_NOTE(device, "%s: %s profile; receives with '%s' and transmits with '%s'",
		            device->name, device->plan.profile, receive.info, transmit.info);
}

static int
start(struct xdpb_device *device)
{
	struct nic *nic = device->nic;
	int err = 0;

	if (device->takeover != NULL)
		err = xdpb_takeover_start(device->takeover);
	for (unsigned int i = 0; err == 0 && i < nic->ethdev_count; i++)
		if (nic->ethdevs[i].takeover != NULL)
			err = xdpb_takeover_start(nic->ethdevs[i].takeover);
	if (err == 0)
		err = xdpb_device_start_driver(device);
	if (err != 0)
		return err;
	nic->started = true;
	receive_everything(device);
	tell_of_fast_paths(device);
	return 0;
}

/* A virtual function that is not trusted gets only the groups that it asks for, and is not told. */
static void
follow_multicast(struct xdpb_device *device)
{
	struct nic *nic = device->nic;
	struct rte_ether_addr groups[MAX_MULTICAST];
	const unsigned int count = xdpb_netdev_read_multicast(device->target->tap->device.ifindex,
	                                                      groups, RTE_DIM(groups));

	if (count == nic->multicast_count &&
	    memcmp(groups, nic->multicast, count * sizeof(groups[0])) == 0)
		return;
	memcpy(nic->multicast, groups, count * sizeof(groups[0]));
	nic->multicast_count = count;

	int err = rte_eth_dev_set_mc_addr_list(device->port_id, count != 0 ? groups : NULL, count);
	if (err == 0 || err == -ENOTSUP || device->warned)
		return;
	warn_if_refused(device, "the multicast groups of its TAP device", err);
	device->warned = true;
}

/* The other ports go on forwarding meanwhile. */
static int
reset(struct xdpb_device *device, uint16_t id)
{
	DEVICE_WARN(device, "%s: the device was reset; starting it again", device->name);
	xdpb_device_set_link(device, false);
	if (!xdpb_device_pause(device))
		return xdpb_device_give_up(device, "a reset needs membarrier(2)");
	rte_eth_dev_stop(device->port_id);
	if (rte_eth_dev_reset(id) != 0 || xdpb_device_configure(device) != 0 ||
	    xdpb_device_start_driver(device) != 0)
		return xdpb_device_give_up(device, "it did not come back from a reset");
	receive_everything(device);
	__atomic_store_n(&device->receives, true, __ATOMIC_SEQ_CST);
	return 0;
}

/* A bond goes on while it has a member left. */
static int
note_removal(struct xdpb_device *device, struct ethdev *ethdev)
{
	const struct nic *nic = device->nic;

	ethdev->removed = true;
	for (unsigned int i = 0; i < nic->ethdev_count; i++) {
		if (!nic->ethdevs[i].removed) {
			DEVICE_WARN(device, "%s: its member, port %u, was removed", device->name,
			            ethdev->id);
			return 0;
		}
	}
	return xdpb_device_give_up(device, "its device was removed");
}

static int
maintain(struct xdpb_device *device)
{
	struct nic *nic = device->nic;

	for (unsigned int i = 0; i < nic->ethdev_count; i++) {
		struct ethdev *ethdev = &nic->ethdevs[i];
		const unsigned int events =
			__atomic_exchange_n(&ethdev->events, 0, __ATOMIC_SEQ_CST);

		if (ethdev->removed)
			continue;
		if ((events & ETHDEV_REMOVED) != 0 || rte_eth_dev_is_removed(ethdev->id))
			return note_removal(device, ethdev);
		if ((events & ETHDEV_RESET) != 0)
			return reset(device, ethdev->id);
	}
	if (device->pass == PASS_TAP)
		follow_multicast(device);
	return 0;
}

/* mlx5 would leave these on its Linux interface, and so would a bond of Linux interfaces. */
static void
undo_settings(const struct xdpb_device *device)
{
	if (!device->netdev.promiscuous)
		rte_eth_promiscuous_disable(device->port_id);
	if (!device->netdev.all_multicast)
		rte_eth_allmulticast_disable(device->port_id);
}

static void
close_nic(struct xdpb_device *device)
{
	struct nic *nic = device->nic;

	if (nic == NULL)
		return;
	for (unsigned int i = 0; i < nic->ethdev_count; i++)
		unwatch_events(nic->ethdevs[i].id, &nic->ethdevs[i].events);
	if (nic->started && !device->lost)
		undo_settings(device);
	/* A bond must go before its members, which the EAL's own order does not ensure. */
	xdpb_ethdev_close(device->port_id, &device->plan);
	for (unsigned int i = 0; i < nic->ethdev_count; i++) {
		const uint16_t id = nic->ethdevs[i].id;

		if (id != device->port_id && !xdpb_ethdev_has_driver(id, AF_XDP_DRIVER))
			xdpb_ethdev_close(id, &device->plan);
		xdpb_takeover_close(nic->ethdevs[i].takeover);
	}
	if (device->info.has_host && device->netdev.mtu != device->info.mtu)
		xdpb_netdev_set_mtu(device->netdev.name, device->netdev.mtu);
	free(nic);
}

const struct device_kind xdpb_nic_kind = {
	.prepare = prepare,
	.plan = xdpb_device_plan_ethdev,
	.open = xdpb_device_open_ethdev,
	.start = start,
	.has_link = xdpb_device_ethdev_has_link,
	.maintain = maintain,
	.read_losses = xdpb_device_read_ethdev_losses,
	.close = close_nic,
};
