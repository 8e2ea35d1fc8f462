/* SPDX-License-Identifier: BSD-3-Clause */
/* For rte_dev_event_callback_register(), which DPDK calls experimental. */
#define ALLOW_EXPERIMENTAL_API

#include "ethdev_events.h"

#include <sched.h>

#include <rte_dev.h>
#include <rte_ethdev.h>

static const enum rte_eth_event_type watched[] = {
	RTE_ETH_EVENT_INTR_RESET,
	RTE_ETH_EVENT_INTR_RMV,
	RTE_ETH_EVENT_RECOVERY_FAILED,
};

static int
on_port_event(uint16_t port_id __rte_unused, enum rte_eth_event_type type, void *events,
              void *result __rte_unused)
{
	atomic_fetch_or((atomic_uint *)events,
	                type == RTE_ETH_EVENT_INTR_RESET ? ETHDEV_RESET : ETHDEV_REMOVED);
	return 0;
}

/* VFIO asks for a device in this way, and whoever unplugs or unbinds it waits for the answer. */
static void
on_device_event(const char *name __rte_unused, enum rte_dev_event_type type, void *events)
{
	if (type == RTE_DEV_EVENT_REMOVE)
		atomic_fetch_or((atomic_uint *)events, ETHDEV_REMOVED);
}

int
xdpb_ethdev_events_watch(uint16_t port_id, atomic_uint *events)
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
void
xdpb_ethdev_events_unwatch(uint16_t port_id, atomic_uint *events)
{
	for (size_t i = 0; i < RTE_DIM(watched); i++)
		while (rte_eth_dev_callback_unregister(port_id, watched[i], on_port_event,
		                                       events) == -EAGAIN)
			sched_yield();
	while (rte_dev_event_callback_unregister(NULL, on_device_event, events) == -EAGAIN)
		sched_yield();
}
