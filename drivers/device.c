/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every kind of device does alike: receiving, links and notices.
 *
 * A receiver sets its queue's `in_use` and then reads `receives`. A pause clears `receives` and
 * then reads each `in_use`. Both need a fence in between, and membarrier(2) supplies the
 * receiver's, so that a poll pays for none.
 */
#include "device.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/membarrier.h>

#define MAX_NOTICE 512

void
xdpb_devices_tell(const struct xdpb_devices *devices, enum xdpb_notice_level level,
                  const char *format, ...)
{
	char text[MAX_NOTICE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (devices->opts.on_notice != NULL)
		devices->opts.on_notice(level, text, devices->opts.arg);
	else
		rte_log(level == XDPB_NOTICE_WARNING ? RTE_LOG_WARNING : RTE_LOG_INFO,
		        (uint32_t)rte_log_register("lib.xdpburst"), "xdpburst: %s\n", text);
}

int
xdpb_devices_check_stage(const struct xdpb_devices *devices, enum devices_stage stage)
{
	static const char *const names[] = {"new", "prepared", "open", "started", "failed"};

	if (devices->stage == stage)
		return 0;
	return xdpb_fail(EINVAL, "that call is for a set of devices that is %s, and this one is %s",
	                 names[stage], names[devices->stage]);
}

const struct xdpb_device_info *
xdpb_device_get_info(const struct xdpb_device *device)
{
	return &device->info;
}

struct xdpb_port *
xdpb_device_port(const struct xdpb_device *device)
{
	return device->port;
}

const struct xdpb_device_counters *
xdpb_device_read_counters(struct xdpb_device *device)
{
	if (device->port != NULL)
		device->kind->read_losses(device, &device->counters);
	return &device->counters;
}

struct xdpb_queue *
xdpb_device_add_queue(struct xdpb_device *device, struct xdpb_worker *worker, uint32_t index)
{
	const struct xdpb_queue_opts opts = {
		.size = sizeof(opts),
		.pool = device->plan.plain_rx ? device->set->pools[device->node] : NULL,
	};

	if (device->port != NULL && index < device->info.rx_queues)
		return xdpb_worker_add_queue(worker, device->port, index, &opts);
	xdpb_set_error(EINVAL, "%s has no open RX queue %u", device->name, index);
	return NULL;
}

uint32_t
xdpb_device_receive(struct xdpb_device *device, uint32_t index,
                    struct rte_mbuf *mbufs[XDPB_MAX_BURST], uint32_t count)
{
	struct rx_queue *queue = &device->queues[index];
	const uint16_t wanted = (uint16_t)RTE_ALIGN_CEIL(RTE_MIN(count, (uint32_t)XDPB_MAX_BURST),
	                                                 device->burst_step);
	uint32_t received = 0;

	__atomic_store_n(&queue->in_use, true, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	/* Pairs with the store that ends a start or a reset. */
	if (likely(__atomic_load_n(&device->receives, __ATOMIC_ACQUIRE))) {
		received = queue->reader != NULL ? xdpb_vnet_receive(queue->reader, mbufs, wanted)
		                                 : rte_eth_rx_burst(device->port_id,
		                                                    (uint16_t)index, mbufs, wanted);
		for (uint32_t i = 0; device->finishes_checksums && i < received; i++)
			xdpb_checksum_finish(rte_pktmbuf_mtod(mbufs[i], uint8_t *),
			                     mbufs[i]->data_len);
	}
	__atomic_store_n(&queue->in_use, false, __ATOMIC_RELEASE);
	return received;
}

bool
xdpb_device_pause(struct xdpb_device *device)
{
	__atomic_store_n(&device->receives, false, __ATOMIC_SEQ_CST);
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0 ||
	    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
		return false;
	for (uint32_t i = 0; i < device->info.rx_queues; i++)
		while (__atomic_load_n(&device->queues[i].in_use, __ATOMIC_SEQ_CST))
			sched_yield();
	return true;
}

void
xdpb_device_set_link(struct xdpb_device *device, bool up)
{
	if (up == device->info.up)
		return;
	device->info.up = up;
	xdpb_port_set_up(device->port, up);
	if (device->pass == PASS_TAP)
		xdpb_tap_set_carrier(device->target->tap, up);
	DEVICE_NOTE(device, "%s: link %s", device->name, up ? "up" : "down");
}

void
xdpb_device_note_removal(struct xdpb_device *device)
{
	device->gone = true;
	DEVICE_WARN(device, "%s was removed; frames for it are dropped until it is back",
	            device->name);
}

int
xdpb_device_give_up(struct xdpb_device *device, const char *cause)
{
	device->lost = true;
	__atomic_store_n(&device->receives, false, __ATOMIC_SEQ_CST);
	xdpb_device_set_link(device, false);
	return xdpb_fail(ENODEV, "%s is lost, since %s", device->name, cause);
}
