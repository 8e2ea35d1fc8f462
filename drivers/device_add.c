/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding devices to a set, and choosing where XDP_PASS leads from each. No device is touched. */
#include <stdlib.h>

#include "common/sized.h"
#include "device.h"

#define DEFAULT_BURST 32
#define MAX_DESCRIPTORS 32768
#define KNOWN_FLAGS                                                                   \
	(XDPB_DEVICE_RSS_SYMMETRIC | XDPB_DEVICE_RX_TIMESTAMPS | XDPB_DEVICE_NO_GRO | \
	 XDPB_DEVICE_GRO_UDP)

static int
read_opts(struct xdpb_device_opts *opts, const struct xdpb_device_opts *theirs)
{
	int err = xdpb_sized_read(opts, sizeof(*opts), theirs);

	if (err != 0)
		return err;
	if ((opts->flags & ~KNOWN_FLAGS) != 0)
		return xdpb_fail(EINVAL, "unknown flags %#x for a device",
		                 opts->flags & ~KNOWN_FLAGS);
	if (RTE_MAX(opts->rx_queues, opts->tx_queues) > RTE_MAX_QUEUES_PER_PORT ||
	    RTE_MAX(opts->rx_descriptors, opts->tx_descriptors) > MAX_DESCRIPTORS ||
	    opts->burst > XDPB_MAX_BURST || opts->mtu > UINT16_MAX)
		return xdpb_fail(EINVAL,
		                 "a device has at most %u queues of %u descriptors, bursts of %u "
		                 "and an MTU of %u",
		                 RTE_MAX_QUEUES_PER_PORT, MAX_DESCRIPTORS, XDPB_MAX_BURST,
		                 UINT16_MAX);
	opts->rx_queues = opts->rx_queues ?: 1;
	opts->burst = opts->burst ?: DEFAULT_BURST;
	return 0;
}

static struct xdpb_device *
create_device(struct xdpb_devices *devices, const struct xdpb_device_opts *theirs)
{
	struct xdpb_device_opts opts;
	struct xdpb_device *device;

	if (xdpb_devices_check_stage(devices, DEVICES_NEW) != 0 || read_opts(&opts, theirs) != 0)
		return NULL;
	device = malloc(sizeof(*device));
	if (device == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	*device = (struct xdpb_device){
		.set = devices,
		.opts = opts,
		.info = {.name = device->name, .rx_queues = opts.rx_queues},
	};
	return device;
}

static int
check_distinct(const struct xdpb_device *device, const struct xdpb_device *other)
{
	if (device->info.has_host && device->netdev.ifindex == other->netdev.ifindex)
		return xdpb_fail(EEXIST, "the interface %s is named twice", device->netdev.name);
	if (device->has_port_id && other->has_port_id && device->port_id == other->port_id)
		return xdpb_fail(EEXIST, "port %u is named twice", device->port_id);
	if (device->info.ifindex == other->info.ifindex)
		return xdpb_fail(
			EEXIST,
			"%s and %s would both have ifindex %u; number the ports with `ifindex`",
			other->name, device->name, device->info.ifindex);
	return 0;
}

/* Frees the device instead, if describing it has failed with `err` or the set has its like. */
static struct xdpb_device *
append(struct xdpb_device *device, int err)
{
	struct xdpb_device **link = &device->set->first;

	device->info.ifindex = device->opts.ifindex ?: device->info.ifindex;
	for (; err == 0 && *link != NULL; link = &(*link)->next)
		err = check_distinct(device, *link);
	if (err == 0)
		return *link = device;
	free(device);
	return NULL;
}

struct xdpb_device *
xdpb_devices_add_ethdev(struct xdpb_devices *devices, uint16_t port_id,
                        const struct xdpb_device_opts *opts)
{
	struct xdpb_device *device = create_device(devices, opts);

	return device != NULL ? append(device, xdpb_device_describe_ethdev(device, port_id)) : NULL;
}

struct xdpb_device *
xdpb_devices_add_interface(struct xdpb_devices *devices, const char *name,
                           const struct xdpb_device_opts *opts)
{
	struct xdpb_device *device = create_device(devices, opts);

	return device != NULL ? append(device, xdpb_device_describe_iface(device, name)) : NULL;
}

static int
check_undecided(const struct xdpb_device *device)
{
	if (device->pass != PASS_NOWHERE)
		return xdpb_fail(EINVAL, "XDP_PASS already leads somewhere from %s", device->name);
	return xdpb_devices_check_stage(device->set, DEVICES_NEW);
}

int
xdpb_device_pass_to_host(struct xdpb_device *device)
{
	int err = check_undecided(device);

	if (err != 0)
		return err;
	if (!device->info.has_host)
		return xdpb_fail(
			ENOTSUP,
			"`xdpb_device_pass_to_host` needs an interface on which Linux would "
			"receive, and %s has none; `xdpb_device_pass_to_tap` makes one",
			device->name);
	device->pass = PASS_HOST;
	return 0;
}

struct xdpb_device *
xdpb_device_pass_to_tap(struct xdpb_device *device, const char *name,
                        const struct xdpb_device_opts *opts)
{
	struct xdpb_device *tap =
		check_undecided(device) == 0 ? create_device(device->set, opts) : NULL;

	if (tap == NULL)
		return NULL;
	xdpb_device_describe_tap(tap, device, name);
	device->target = append(tap, 0);
	if (device->target != NULL)
		device->pass = PASS_TAP;
	return device->target;
}

int
xdpb_device_pass_to_device(struct xdpb_device *device, struct xdpb_device *other)
{
	int err = check_undecided(device);

	if (err != 0)
		return err;
	if (other->set != device->set)
		return xdpb_fail(EINVAL, "%s and %s are in different sets", device->name,
		                 other->name);
	device->pass = PASS_DEVICE;
	device->target = other;
	return 0;
}

int
xdpb_device_pass_to_sink(struct xdpb_device *device, xdpb_sink_fn sink, void *arg)
{
	int err = check_undecided(device);

	if (err != 0)
		return err;
	device->pass = PASS_SINK;
	device->sink = sink;
	device->sink_arg = arg;
	return 0;
}
