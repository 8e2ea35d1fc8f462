/* SPDX-License-Identifier: BSD-3-Clause */
#include "iface.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

/* A full-sized frame costs a socket about this much; Linux doubles what it is asked for. */
#define BYTES_PER_DESCRIPTOR 4096

struct iface {
	uint64_t missed; /* Linux resets its count whenever it is read. */
	uint32_t ignored_mark;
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
bind_socket(int fd, const struct iface_opts *opts)
{
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)opts->ifindex,
	};
	int err = set_filter(fd, opts->ignored_mark, false);

	if (err == 0)
		err = set_option(fd, SOL_PACKET, PACKET_VNET_HDR, 1);
	if (err == 0)
		err = set_option(fd, SOL_PACKET, PACKET_AUXDATA, 1);
	if (err != 0)
		return err;
	size_buffers(fd, (int)opts->descriptors * BYTES_PER_DESCRIPTOR);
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

static int
open_queues(struct iface *iface, const struct iface_opts *opts)
{
	int err = 0;

	while (err == 0 && iface->queues < opts->queues) {
		struct vnet_reader *reader = &iface->readers[iface->queues];

		reader->fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (reader->fd < 0)
			return -errno;
		iface->queues++;
		reader->fill = read_frames;
		reader->opts = opts->reader;
		err = bind_socket(reader->fd, opts);
	}
	return err == 0 && iface->queues > 1 ? spread_flows(iface) : err;
}

int
xdpb_iface_open(const struct iface_opts *opts, struct iface **result)
{
	struct iface *iface = calloc(1, sizeof(*iface) + opts->queues * sizeof(iface->readers[0]));
	int err;

	if (iface == NULL)
		return -ENOMEM;
	iface->ignored_mark = opts->ignored_mark;
	err = open_queues(iface, opts);
	if (err != 0) {
		xdpb_iface_close(iface);
		return err;
	}
	*result = iface;
	return 0;
}

int
xdpb_iface_start(struct iface *iface)
{
	int err = 0;

	for (uint16_t i = 0; err == 0 && i < iface->queues; i++)
		err = set_filter(iface->readers[i].fd, iface->ignored_mark, true);
	return err;
}

bool
xdpb_iface_reads_merged_udp(void)
{
	struct utsname system;

	return uname(&system) == 0 && strverscmp(system.release, "6.2") >= 0;
}

void
xdpb_iface_close(struct iface *iface)
{
	for (uint16_t i = 0; iface != NULL && i < iface->queues; i++)
		close(iface->readers[i].fd);
	free(iface);
}

bool
xdpb_iface_is_gone(const struct iface *iface)
{
	struct sockaddr_ll address = {0};
	socklen_t size = sizeof(address);

	return getsockname(iface->readers[0].fd, (struct sockaddr *)&address, &size) == 0 &&
	       address.sll_ifindex < 0;
}

/* Sockets that spread flows cannot be bound again, so new ones take over their descriptors. */
int
xdpb_iface_reopen(struct iface *iface, const struct iface_opts *opts)
{
	struct iface *fresh = NULL;
	int err = xdpb_iface_open(opts, &fresh) ?: xdpb_iface_start(fresh);

	/* The old sockets' counts would go with them. */
	xdpb_iface_read_losses(iface, &(struct xdpb_device_counters){0});
	for (uint16_t i = 0; err == 0 && i < iface->queues; i++)
		err = xdpb_vnet_take_over(&iface->readers[i], &fresh->readers[i]);
	xdpb_iface_close(fresh);
	return err;
}

struct vnet_reader *
xdpb_iface_reader(struct iface *iface, uint16_t queue)
{
	return &iface->readers[queue];
}

uint32_t
xdpb_iface_send(const struct xdpb_batch *batch, void *arg)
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

void
xdpb_iface_read_losses(struct iface *iface, struct xdpb_device_counters *losses)
{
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
