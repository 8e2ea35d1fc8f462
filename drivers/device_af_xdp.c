/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A Linux interface as a port, through DPDK's af_xdp driver. Left to itself that binds one queue,
 * and when it is closed, it removes whatever XDP program the interface has.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <rte_dev.h>

#include "common/clock.h"
#include "device.h"
#include "ethdev.h"

#define PROGRAM_NAME "xdpburst_xsk"

static const uint8_t program[] = {
#include "af_xdp.inc"
};

struct xdp_attachment {
	uint32_t id;  /* 0 if the interface has no program. */
	bool is_ours; /* From this process or another. */
	bool generic;
};

struct af_xdp {
	int program_fd;
	uint32_t program_id; /* Of what the driver has attached. */
	uint64_t checked_ns;
};

static bool
is_ours(uint32_t id)
{
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);
	int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0)
		return false;
	bpf_obj_get_info_by_fd(fd, &info, &size);
	close(fd);
	return strcmp(info.name, PROGRAM_NAME) == 0;
}

static int
query(uint32_t ifindex, struct xdp_attachment *attachment)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, found);
	int err = bpf_xdp_query((int)ifindex, 0, &found);
	uint32_t id = found.drv_prog_id ?: found.skb_prog_id;

	*attachment = (struct xdp_attachment){id, id != 0 && is_ours(id), found.skb_prog_id != 0};
	return err;
}

/*
 * Has the driver make the port again under the same id, for all of the interface's queues and,
 * unless the arguments name another, with our XDP program. That removes the interface's program.
 */
static int
probe_again(const struct xdpb_device *device)
{
	char own_program[48] = "";
	uint16_t new_id;
	char *args;

	/* The driver takes a program only by its path. */
	if (!xdpb_ethdev_has_arg(device->port_id, "xdp_prog")) {
		const int fd = device->af_xdp->program_fd = memfd_create(PROGRAM_NAME, MFD_CLOEXEC);

		if (fd < 0 || write(fd, program, sizeof(program)) != sizeof(program))
			return -errno;
		snprintf(own_program, sizeof(own_program), ",xdp_prog=/proc/self/fd/%d", fd);
	}
	/* Of an argument that is given twice, the last counts. */
	if (asprintf(&args, "%s,start_queue=0,queue_count=%u%s", xdpb_ethdev_args(device->port_id),
	             device->netdev.rx_queues, own_program) < 0)
		return -ENOMEM;

	int err = rte_eal_hotplug_remove("vdev", device->name) ?: rte_eal_hotplug_add("vdev", device->name, args)
		?: rte_eth_dev_get_port_by_name(device->name, &new_id);
	free(args);
	return err == 0 && new_id == device->port_id ? 0 : -ENODEV;
}

static int
check_interface(const struct xdpb_device *device)
{
	const struct netdev *netdev = &device->netdev;
	struct xdp_attachment found;
	int err = query(netdev->ifindex, &found);

	if (err != 0)
		return xdpb_fail(EIO, "%s: cannot ask for its XDP program: %s", netdev->name,
		                 strerror(-err));
	/* We have the interface's lock, so a program of ours is left from a kill. */
	if (found.id != 0 && !found.is_ours)
		return xdpb_fail(
			EBUSY,
			"%s runs the XDP program with id %u, which af_xdp would remove. "
			"Use `xdpb_devices_add_interface` %s, which runs behind it, or first take it off with "
			"'ip link set %s %s off'",
			netdev->name, found.id, netdev->name, netdev->name,
			found.generic ? "xdpgeneric" : "xdp");
	if (netdev->rx_queues > 1 && !netdev->has_combined_queues)
		return xdpb_fail(
			ENOTSUP,
			"%s has %u receive queues, and the af_xdp driver binds several only if "
			"they are combined ones. Use `xdpb_devices_add_interface` %s, or leave it one queue with "
			"'ethtool -L %s rx 1'",
			netdev->name, netdev->rx_queues, netdev->name, netdev->name);
	return 0;
}

static int
prepare(struct xdpb_device *device)
{
	struct af_xdp *own = device->af_xdp = calloc(1, sizeof(*own));
	const uint16_t queues = device->netdev.rx_queues;

	if (own == NULL)
		return xdpb_fail_memory();
	own->program_fd = -1;

	int err = xdpb_device_prepare_interface(device) ?: check_interface(device);
	if (err != 0)
		return err;
	if (device->opts.rx_queues > queues)
		return xdpb_fail(
			ENOTSUP,
			"%s has %u receive queue%s, not %u; lower `rx_queues`, or see 'ethtool -L'",
			device->netdev.name, queues, queues == 1 ? "" : "s",
			device->opts.rx_queues);
	err = probe_again(device);
	if (err != 0)
		return xdpb_fail(EIO, "%s: the driver could not take all %u queues of %s: %s",
		                 device->name, queues, device->netdev.name, strerror(-err));
	return 0;
}

static int
start(struct xdpb_device *device)
{
	struct xdp_attachment attached;
	int err = xdpb_takeover_start(device->takeover);

	if (err != 0)
		return err;
	/* Starting the port would undo the operator's own setting. */
	if (device->netdev.promiscuous)
		rte_eth_promiscuous_enable(device->port_id);
	err = xdpb_device_start_driver(device);
	query(device->netdev.ifindex, &attached);
	device->af_xdp->program_id = attached.id;
	if (err != 0)
		return err;
	/* Passed frames skip generic XDP from Linux 6.4 on, and tcx links came after that. */
	if (attached.generic && device->pass == PASS_HOST && !device->takeover->gate.is_link)
		return xdpb_fail(
			ENOTSUP,
			"%s has only generic XDP, with which `xdpb_device_pass_to_host` needs Linux 6.6; "
			"use `xdpb_devices_add_interface` %s",
			device->netdev.name, device->netdev.name);
	/* A socket is not told that Linux has left a checksum to be filled in. */
	device->finishes_checksums = device->netdev.veth || attached.generic;
	return 0;
}

/* Once a second, since asking for one interface's program lists them all. */
static int
maintain(struct xdpb_device *device)
{
	struct af_xdp *own = device->af_xdp;
	struct xdp_attachment attached;
	struct netdev now;

	if (xdpb_clock_ns() - own->checked_ns < XDPB_NS_PER_SECOND)
		return 0;
	own->checked_ns = xdpb_clock_ns();

	int err = xdpb_netdev_find_index(device->netdev.ifindex, &now);
	if (err == -ENODEV && if_nametoindex(device->netdev.name) != device->netdev.ifindex)
		return xdpb_device_give_up(device, "its interface was removed");
	if (query(device->netdev.ifindex, &attached) == 0 && attached.id != own->program_id)
		return xdpb_device_give_up(device,
		                           "the XDP program that feeds it was removed or replaced");
	if (err != 0 || now.rx_queues <= device->plan.rx_queues || device->warned)
		return 0;
	DEVICE_WARN(device,
	            "%s now has %u receive queues; until a restart, what arrives on the new "
	            "ones is dropped",
	            now.name, now.rx_queues);
	device->warned = true;
	return 0;
}

/* Beside a program that is not the driver's, the port stays open until the process ends. */
static void
close_af_xdp(struct xdpb_device *device)
{
	struct af_xdp *own = device->af_xdp;
	struct xdp_attachment attached;

	if (own == NULL)
		return;
	query(device->netdev.ifindex, &attached);
	if (own->program_id != 0 && (attached.id == own->program_id || attached.id == 0))
		xdpb_ethdev_close(device->port_id, &device->plan);
	if (own->program_fd >= 0)
		close(own->program_fd);
	free(own);
}

const struct device_kind xdpb_af_xdp_kind = {
	.prepare = prepare,
	.plan = xdpb_device_plan_ethdev,
	.open = xdpb_device_open_ethdev,
	.start = start,
	.has_link = xdpb_device_ethdev_has_link,
	.maintain = maintain,
	.read_losses = xdpb_device_read_ethdev_losses,
	.close = close_af_xdp,
};
