/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A Linux interface as a port, through packet sockets. Frames arrive as they would on a wire:
 * with their VLAN tags, with finished checksums, and no longer than the sender's MTU.
 *
 * DPDK's af_packet driver cannot do that, since it does not ask the kernel what a frame's sender
 * left to the hardware. On veth that is all TCP traffic.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "device.h"
#include "ethdev.h"

#define MAX_QUEUES 256
/* A full-sized frame costs a socket about this much; Linux doubles what it is asked for. */
#define BYTES_PER_DESCRIPTOR 4096

struct iface {
	uint64_t missed; /* Linux resets its count whenever it is read. */
	uint16_t queues;
	struct vnet_reader readers[];
};

union control {
	struct cmsghdr header;
	uint8_t bytes[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
};

/* Linux takes the outer tag out of a frame before packet sockets see it. */
static void
restore_vlan_tag(struct vnet_slot *slot, const struct msghdr *message)
{
	const struct cmsghdr *header = CMSG_FIRSTHDR(message);
	const size_t addresses = 2 * RTE_ETHER_ADDR_LEN;
	struct tpacket_auxdata about;
	uint16_t tag[2];

	if (header == NULL || slot->length < addresses)
		return;
	memcpy(&about, CMSG_DATA(header), sizeof(about));
	if (!(about.tp_status & TP_STATUS_VLAN_VALID))
		return;
	tag[0] = htons(about.tp_vlan_tpid);
	tag[1] = htons(about.tp_vlan_tci);
	memmove(slot->buffer, slot->buffer + slot->start, addresses);
	memcpy(slot->buffer + addresses, tag, sizeof(tag));
	slot->start = 0;
	slot->length += sizeof(tag);
	slot->offloads.csum_start += sizeof(tag);
}

static unsigned int
read_frames(struct vnet_reader *reader)
{
	struct mmsghdr messages[VNET_SLOTS];
	struct iovec pieces[VNET_SLOTS][2];
	union control controls[VNET_SLOTS];
	int count;

	for (unsigned int i = 0; i < VNET_SLOTS; i++) {
		xdpb_vnet_slot_prepare(&reader->slots[i], pieces[i]);
		messages[i].msg_hdr = (struct msghdr){
			.msg_iov = pieces[i],
			.msg_iovlen = RTE_DIM(pieces[i]),
			.msg_control = &controls[i],
			.msg_controllen = sizeof(controls[i]),
		};
	}
	count = recvmmsg(reader->fd, messages, VNET_SLOTS, MSG_TRUNC, NULL);
	if (count < 0) {
		/* EINVAL: Linux dropped a frame whose offload a virtio-net header cannot express.
		 */
		reader->slots[0].length = 0;
		return errno == EINVAL;
	}
	for (int i = 0; i < count; i++) {
		xdpb_vnet_slot_set_length(&reader->slots[i], messages[i].msg_len);
		restore_vlan_tag(&reader->slots[i], &messages[i].msg_hdr);
	}
	return (unsigned int)count;
}

static int
set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0 ? 0 : -errno;
}

/* Lets in what comes from the wire, or nothing. */
static int
set_filter(int fd, uint32_t ignored_mark, bool receive)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 2, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_MARK),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ignored_mark, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, receive ? UINT32_MAX : 0),
	};
	struct sock_fprog filter = {.len = RTE_DIM(code), .filter = code};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0 ? 0
	                                                                                  : -errno;
}

/* Without CAP_NET_ADMIN the system's limit applies. */
static void
size_buffers(int fd, int bytes)
{
	if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, bytes) != 0)
		set_option(fd, SOL_SOCKET, SO_RCVBUF, bytes);
	if (set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, bytes) != 0)
		set_option(fd, SOL_SOCKET, SO_SNDBUF, bytes);
}

static int
bind_socket(int fd, const struct xdpb_device *device, uint32_t ifindex)
{
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)ifindex,
	};
	int err = set_filter(fd, device->takeover->settings.mark, false);

	if (err == 0)
		err = set_option(fd, SOL_PACKET, PACKET_VNET_HDR, 1);
	if (err == 0)
		err = set_option(fd, SOL_PACKET, PACKET_AUXDATA, 1);
	if (err != 0)
		return err;
	size_buffers(fd, device->plan.rx_descriptors * BYTES_PER_DESCRIPTOR);
	/* Only saves work: the filter keeps outgoing frames out where this does not. */
	set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
	return bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 ? 0 : -errno;
}

/* The first socket has Linux pick an unused group, and the others join that. */
static int
spread_flows(const struct iface *iface)
{
	const int mode = PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID;
	int err = set_option(iface->readers[0].fd, SOL_PACKET, PACKET_FANOUT, mode << 16);
	socklen_t size = sizeof(int);
	int group = 0;

	if (err == 0 &&
	    getsockopt(iface->readers[0].fd, SOL_PACKET, PACKET_FANOUT, &group, &size) != 0)
		err = -errno;
	for (uint16_t i = 1; err == 0 && i < iface->queues; i++)
		err = set_option(iface->readers[i].fd, SOL_PACKET, PACKET_FANOUT, group);
	return err;
}

/* Nothing is received until start_sockets(). The caller closes them whatever the result. */
static int
open_sockets(const struct xdpb_device *device, uint32_t ifindex, struct iface **result)
{
	const uint16_t queues = device->plan.rx_queues;
	struct iface *iface = *result =
		calloc(1, sizeof(*iface) + (queues * sizeof(iface->readers[0])));
	int err = iface != NULL ? 0 : -ENOMEM;

	while (err == 0 && iface->queues < queues) {
		struct vnet_reader *reader = &iface->readers[iface->queues];

		reader->fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (reader->fd < 0)
			return -errno;
		iface->queues++;
		reader->fill = read_frames;
		reader->opts = xdpb_device_reader_opts(device);
		err = bind_socket(reader->fd, device, ifindex);
	}
	return err == 0 && queues > 1 ? spread_flows(iface) : err;
}

static int
start_sockets(const struct xdpb_device *device, const struct iface *iface)
{
	int err = 0;

	for (uint16_t i = 0; err == 0 && i < iface->queues; i++)
		err = set_filter(iface->readers[i].fd, device->takeover->settings.mark, true);
	return err;
}

static void
close_sockets(struct iface *iface)
{
	for (uint16_t i = 0; iface != NULL && i < iface->queues; i++)
		close(iface->readers[i].fd);
	free(iface);
}

/* Whether the interface has left the namespace. Its sockets stay deaf even if it comes back. */
static bool
is_gone(const struct iface *iface)
{
	struct sockaddr_ll address = {0};
	socklen_t size = sizeof(address);

	return getsockname(iface->readers[0].fd, (struct sockaddr *)&address, &size) == 0 &&
	       address.sll_ifindex < 0;
}

static uint32_t
send_frames(const struct xdpb_batch *batch, void *arg)
{
	const struct iface *iface = arg;
	int fd = iface->readers[batch->queue % iface->queues].fd;
	struct iovec pieces[XDPB_MAX_BURST][VNET_MAX_PIECES];
	struct virtio_net_hdr offloads[XDPB_MAX_BURST];
	struct mmsghdr messages[XDPB_MAX_BURST];
	uint64_t refused = 0;

	for (uint32_t i = 0; i < batch->count; i++)
		messages[i].msg_hdr = (struct msghdr){
			.msg_iov = pieces[i],
			.msg_iovlen = xdpb_vnet_gather(batch->mbufs[i], &offloads[i], pieces[i]),
		};
	/* The call stops at a frame that Linux refuses, which must not cost those after it. */
	for (uint32_t next = 0; next < batch->count;) {
		int sent = sendmmsg(fd, messages + next, batch->count - next, 0);

		next += (uint32_t)RTE_MAX(sent, 0);
		if (next < batch->count)
			refused |= RTE_BIT64(next++);
	}
	return xdpb_vnet_settle(batch, refused);
}

static void
read_losses(struct xdpb_device *device, struct xdpb_device_counters *losses)
{
	struct iface *iface = device->iface;

	*losses = (struct xdpb_device_counters){0};
	for (uint16_t i = 0; i < iface->queues; i++) {
		struct tpacket_stats stats;
		socklen_t size = sizeof(stats);

		if (getsockopt(iface->readers[i].fd, SOL_PACKET, PACKET_STATISTICS, &stats,
		               &size) == 0)
			iface->missed += stats.tp_drops;
		xdpb_vnet_add_losses(&iface->readers[i], losses);
	}
	losses->rx_missed = iface->missed;
}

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
open_device(struct xdpb_device *device, struct xdpb_port_opts *opts)
{
	/* Its driver has sockets of its own, for which Linux would copy every frame. */
	if (device->has_port_id && !xdpb_ethdev_has_driver(device->port_id, AF_XDP_DRIVER))
		rte_eth_dev_close(device->port_id);

	int err = explain(device, open_sockets(device, device->netdev.ifindex, &device->iface));
	if (err != 0)
		return err;
	for (uint16_t i = 0; i < device->iface->queues; i++)
		device->queues[i].reader = &device->iface->readers[i];
	return xdpb_device_add_sink(device, send_frames, device->iface, opts);
}

/* Before Linux 6.2, a packet socket loses UDP datagrams that GRO or their sender has merged. */
static void
avoid_merged_udp(struct xdpb_device *device)
{
	struct utsname system;

	device->turned_gro_off = device->netdev.gro &&
	                         (uname(&system) != 0 || strverscmp(system.release, "6.2") < 0) &&
	                         xdpb_netdev_set_gro(device->netdev.name, false) == 0;
}

/* In the other order, Linux would get some frames twice. */
static int
start(struct xdpb_device *device)
{
	avoid_merged_udp(device);
	return xdpb_takeover_start(device->takeover)
	               ?: explain(device, start_sockets(device, device->iface));
}

static bool
has_link(const struct xdpb_device *device)
{
	return xdpb_netdev_has_link(device->netdev.ifindex);
}

/* Sockets that spread flows cannot be bound again, so new ones take over their descriptors. */
static int
reopen(struct xdpb_device *device, uint32_t ifindex)
{
	struct iface *fresh = NULL;
	int err = open_sockets(device, ifindex, &fresh) ?: start_sockets(device, fresh);

	/* The old sockets' counts would go with them. */
	read_losses(device, &device->counters);
	for (uint16_t i = 0; err == 0 && i < fresh->queues; i++)
		err = xdpb_vnet_take_over(&device->iface->readers[i], &fresh->readers[i]);
	close_sockets(fresh);
	return err;
}

/* The takeover refuses another port's interface that has been given the name. */
static bool
restore(struct xdpb_device *device)
{
	struct netdev found;

	if (xdpb_netdev_find(device->netdev.name, &found) != 0 || !found.ethernet ||
	    xdpb_takeover_move(device->takeover, found.ifindex) != 0 ||
	    reopen(device, found.ifindex) != 0)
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
	} else if (is_gone(device->iface)) {
		/* It may live on in another namespace, where nothing passes its frames. */
		xdpb_takeover_stop(device->takeover);
		xdpb_device_note_removal(device);
	} else if (!device->warned) {
		explain_errors(device);
	}
	return 0;
}

static void
close_device(struct xdpb_device *device)
{
	if (device->turned_gro_off && !device->gone)
		xdpb_netdev_set_gro(device->netdev.name, true);
	close_sockets(device->iface);
}

const struct device_kind xdpb_iface_kind = {
	.prepare = prepare,
	.plan = xdpb_device_plan_descriptors,
	.open = open_device,
	.start = start,
	.has_link = has_link,
	.maintain = maintain,
	.read_losses = read_losses,
	.close = close_device,
};
