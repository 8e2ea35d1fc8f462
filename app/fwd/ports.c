/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports' life in the data path. */
#include "forwarder.h"

enum status
ports_prepare(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;
	uint64_t slots = forwarder->cpumap_slots;

	FOR_EACH_PORT(port, forwarder)
		if (forwarder->has_xskmap && !port->is_tap)
			slots += (uint64_t)port->info->rx_queues * XSK_RING_FRAMES;

	const struct xdpb_prepare_opts opts = {
		.size = sizeof(opts),
		.workers = forwarder->worker_count,
		.ring_slots = (uint32_t)RTE_MIN(slots, (uint64_t)INT32_MAX),
		.mbuf_size = config->mbuf_size,
		.cache_size = config->mbuf_cache ?: XDPB_POOL_NO_CACHE,
		.mbufs = config->total_mbufs,
	};
	int err = xdpb_devices_prepare(forwarder->devices, &opts);

	return err == 0 ? STATUS_OK : FAIL_DEVICE(err == -EINVAL ? STATUS_USAGE : STATUS_MACHINE);
}

enum status
ports_open(struct forwarder *forwarder)
{
	if (xdpb_devices_open(forwarder->devices, forwarder->datapath) != 0)
		return FAIL_DEVICE(STATUS_MACHINE);
	FOR_EACH_PORT(port, forwarder) {
		port->handle = xdpb_device_port(port->device);
		if (xdpb_control_name_port(forwarder->control, port->handle, port->name,
		                           port->is_tap ? -1 : port->number) != 0)
			return FAIL_LIBRARY(STATUS_MACHINE);
	}
	return STATUS_OK;
}

static void
announce(const struct port *port)
{
	const struct xdpb_device_info *info = port->info;
	const char *target = port->next != NULL ? port->next->name : "";

	if (port->pass == PASS_HOST)
		target = "the host";
	message_notice("port %u is %s (%s): ifindex %u, MTU %u, link %s; XDP_PASS goes %s%s",
	               port->number, port->name, info->driver, port->info->ifindex, info->mtu,
	               info->up ? "up" : "down", port->pass != PASS_DROP ? "to " : "nowhere",
	               target);
}

enum status
ports_start(struct forwarder *forwarder)
{
	if (xdpb_devices_start(forwarder->devices) != 0)
		return FAIL_DEVICE(STATUS_MACHINE);
	FOR_EACH_PORT(port, forwarder)
		if (!port->is_tap)
			announce(port);
	return STATUS_OK;
}

/* A lost port ends the run, so that a service manager can start it afresh. */
bool
ports_maintain(struct forwarder *forwarder)
{
	forwarder->told_of_ports = false;
	if (xdpb_devices_maintain(forwarder->devices) != 0) {
		forwarder->lost_port = true;
		message_error("%s; stopping", xdpb_last_error());
	}
	return forwarder->told_of_ports;
}

uint64_t
ports_close(struct forwarder *forwarder)
{
	const uint64_t missing = xdpb_devices_destroy(forwarder->devices);

	forwarder->devices = NULL;
	forwarder->port_count = 0;
	return missing;
}
