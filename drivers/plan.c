/* SPDX-License-Identifier: BSD-3-Clause */
/* How large the mbufs are, and how each device is to be set up for them. */
#include "device.h"

/* Lets a program grow a full-sized frame at either end. */
#define GROWTH_ROOM 384
#define MIN_MBUF_SIZE 512
#define USUAL_MBUF_SIZE (RTE_MBUF_DEFAULT_DATAROOM + 256)
#define MAX_MBUF_SIZE 32768

/* One mbuf holds any frame, which keeps vector paths on and suits programs without xdp.frags. */
static uint32_t
choose_mbuf_size(const struct xdpb_devices *devices)
{
	uint32_t size = USUAL_MBUF_SIZE;

	FOR_EACH_DEVICE(device, devices)
		size = RTE_MAX(size, xdpb_port_data_room(device->info.mtu) + GROWTH_ROOM);
	return RTE_MIN(size, (uint32_t)MAX_MBUF_SIZE);
}

static int
plan_each(const struct xdpb_devices *devices)
{
	int err = 0;

	FOR_EACH_DEVICE(device, devices)
		err = err ?: device->kind->plan(device);
	return err;
}

/* Any device may send what any other receives, so its transmit set-up depends on them all. */
int
xdpb_devices_plan(struct xdpb_devices *devices)
{
	const uint32_t size = devices->needs.mbuf_size ?: choose_mbuf_size(devices);

	if (size < MIN_MBUF_SIZE || size > MAX_MBUF_SIZE)
		return xdpb_fail(EINVAL, "`mbuf_size` is %u to %u, not %u", MIN_MBUF_SIZE,
		                 MAX_MBUF_SIZE, size);
	devices->needs.mbuf_size = size;

	int err = plan_each(devices);
	if (err != 0)
		return err;
	devices->plain_mbufs = true;
	FOR_EACH_DEVICE(device, devices) {
		devices->plain_mbufs &=
			device->plan.plain_rx && device->node == devices->first->node;
		devices->chained_mbufs |= device->plan.chained_rx;
	}
	return plan_each(devices) ?: xdpb_devices_check_pools(devices);
}
