/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a set of devices. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/sized.h"
#include "device.h"

/* A link that is down is asked about more often, since frames for it are being dropped. */
#define DOWN_LINK_PERIOD_NS (XDPB_NS_PER_SECOND / 100)
#define MAINTAIN_PERIOD_NS (XDPB_NS_PER_SECOND / 10)

struct xdpb_devices *
xdpb_devices_create(const struct xdpb_devices_opts *opts)
{
	struct xdpb_devices *devices = calloc(1, sizeof(*devices));

	if (devices == NULL)
		xdpb_fail_memory();
	else if (xdpb_sized_read(&devices->opts, sizeof(devices->opts), opts) == 0)
		return devices;
	free(devices);
	return NULL;
}

static int
end_stage(struct xdpb_devices *devices, enum devices_stage reached, int err)
{
	devices->stage = err == 0 ? reached : DEVICES_FAILED;
	return err;
}

int
xdpb_devices_prepare(struct xdpb_devices *devices, const struct xdpb_prepare_opts *opts)
{
	int err = xdpb_devices_check_stage(devices, DEVICES_NEW);

	if (err != 0)
		return err;
	err = xdpb_sized_read(&devices->needs, sizeof(devices->needs), opts);
	devices->needs.workers = devices->needs.workers ?: 1;
	FOR_EACH_DEVICE(device, devices) {
		device->prepared = err == 0;
		if (err == 0 && device->kind->prepare != NULL)
			err = device->kind->prepare(device);
	}
	return end_stage(devices, DEVICES_PREPARED, err ?: xdpb_devices_plan(devices));
}

static uint32_t
gro_flags(const struct xdpb_device *device, bool takes_merged_udp)
{
	if (device->opts.flags & XDPB_DEVICE_NO_GRO)
		return 0;
	if (takes_merged_udp && (device->opts.flags & XDPB_DEVICE_GRO_UDP))
		return XDPB_PORT_GRO;
	return XDPB_PORT_GRO | XDPB_PORT_GRO_TCP_ONLY;
}

static struct xdpb_port_opts
port_opts(const struct xdpb_device *device)
{
	struct xdpb_port_opts opts = {
		.size = sizeof(opts),
		.pass = device->sink,
		.pass_arg = device->sink_arg,
		.tx_queues = device->plan.tx_queues,
		.mtu = device->info.mtu,
	};

	if (device->pass == PASS_DEVICE) {
		opts.pass_ifindex = device->target->info.ifindex;
	} else if (device->pass == PASS_TAP || device->pass == PASS_HOST) {
		struct tap *tap =
			device->pass == PASS_TAP ? device->target->tap : device->takeover->tap;

		opts.pass = xdpb_tap_send;
		opts.pass_arg = tap;
		opts.flags = gro_flags(device, tap->merged_udp);
	}
	return opts;
}

static int
open_device(struct xdpb_device *device)
{
	const size_t bytes = device->info.rx_queues * sizeof(*device->queues);
	struct xdpb_port_opts opts = port_opts(device);

	device->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);
	if (device->queues == NULL)
		return xdpb_fail_memory();
	memset(device->queues, 0, bytes);
	device->burst_step = device->plan.burst_step;

	int err = device->kind->open(device, &opts);
	/* A driver must not be asked to send before it is started. */
	if (err == 0)
		xdpb_port_set_up(device->port, false);
	return err;
}

int
xdpb_devices_open(struct xdpb_devices *devices, struct xdpb_datapath *datapath)
{
	int err = xdpb_devices_check_stage(devices, DEVICES_PREPARED);

	if (err != 0)
		return err;
	devices->datapath = datapath;
	err = xdpb_devices_create_pools(devices);
	/* A TAP device must exist before the port that passes to it. */
	FOR_EACH_DEVICE(device, devices)
		if (err == 0 && device->kind == &xdpb_tap_kind)
			err = open_device(device);
	FOR_EACH_DEVICE(device, devices)
		if (err == 0 && device->kind != &xdpb_tap_kind)
			err = open_device(device);
	return end_stage(devices, DEVICES_OPEN, err);
}

static int
start_device(struct xdpb_device *device)
{
	int err = device->kind->start(device);

	if (err != 0)
		return err;
	device->info.up = device->kind->has_link(device);
	xdpb_port_set_up(device->port, device->info.up);
	__atomic_store_n(&device->receives, true, __ATOMIC_SEQ_CST);
	return 0;
}

int
xdpb_devices_start(struct xdpb_devices *devices)
{
	int err = xdpb_devices_check_stage(devices, DEVICES_OPEN);

	if (err != 0)
		return err;
	FOR_EACH_DEVICE(device, devices)
		err = err ?: start_device(device);
	return end_stage(devices, DEVICES_STARTED, err);
}

static bool
is_due(uint64_t *last_ns, uint64_t period_ns, uint64_t now_ns)
{
	if (now_ns - *last_ns < period_ns)
		return false;
	*last_ns = now_ns - ((now_ns - *last_ns) % period_ns);
	return true;
}

static int
maintain_device(struct xdpb_device *device)
{
	if (device->takeover != NULL && xdpb_takeover_mend(device->takeover))
		DEVICE_WARN(device,
		            "%s: the TAP device that leads passed frames to it was removed or set "
		            "down, and has been made again",
		            device->name);
	return device->kind->maintain(device);
}

int
xdpb_devices_maintain(struct xdpb_devices *devices)
{
	const uint64_t now_ns = xdpb_clock_ns();
	int err = xdpb_devices_check_stage(devices, DEVICES_STARTED);

	if (err != 0 || !is_due(&devices->links_checked_ns, DOWN_LINK_PERIOD_NS, now_ns))
		return err;

	const bool all = is_due(&devices->maintained_ns, MAINTAIN_PERIOD_NS, now_ns);
	FOR_EACH_DEVICE(device, devices) {
		if (device->lost || (!all && device->info.up))
			continue;
		err = all ? maintain_device(device) : 0;
		if (err != 0)
			return err;
		xdpb_device_set_link(device, !device->gone && device->kind->has_link(device));
	}
	if (all)
		xdpb_devices_update_mirror(devices);
	return 0;
}

/* Linux gets an interface back only once nothing else receives on it. */
uint64_t
xdpb_devices_destroy(struct xdpb_devices *devices)
{
	if (devices == NULL)
		return 0;
	while (devices->first != NULL) {
		struct xdpb_device *device = devices->first;

		if (device->prepared)
			device->kind->close(device);
		xdpb_takeover_close(device->takeover);
		devices->first = device->next;
		free(device->queues);
		free(device);
	}

	const uint64_t missing = xdpb_devices_free_pools(devices);
	free(devices);
	return missing;
}
