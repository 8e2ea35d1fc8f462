/* SPDX-License-Identifier: BSD-3-Clause */
#include "tap.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/if_tun.h>
#include <rte_string_fns.h>

/* From Linux 6.2. */
#ifndef TUN_F_USO4
#define TUN_F_USO4 0x20
#define TUN_F_USO6 0x40
#endif

static unsigned int
read_frames(struct vnet_reader *reader)
{
	unsigned int count;

	for (count = 0; count < VNET_SLOTS; count++) {
		struct iovec pieces[2];
		ssize_t length;

		xdpb_vnet_slot_prepare(&reader->slots[count], pieces);
		length = readv(reader->fd, pieces, RTE_DIM(pieces));
		if (length <= 0)
			break;
		xdpb_vnet_slot_set_length(&reader->slots[count], (size_t)length);
	}
	return count;
}

static int
attach_device(struct tap *tap, const char *name)
{
	const unsigned long tcp = TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN;
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR | IFF_NO_CARRIER};
	/* A persistent device remembers the size that its last user chose. */
	const int header_size = sizeof(struct virtio_net_hdr);
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	tap->reader.fd = fd;
	if (fd < 0)
		return -errno;
	if (rte_strscpy(request.ifr_name, name, sizeof(request.ifr_name)) < 0)
		return -ENAMETOOLONG;
	if (ioctl(fd, TUNSETIFF, &request) != 0 || ioctl(fd, TUNSETVNETHDRSZ, &header_size) != 0)
		return -errno;
	/* A kernel that can send merged UDP can also take it. */
	tap->merged_udp = ioctl(fd, TUNSETOFFLOAD, tcp | TUN_F_USO4 | TUN_F_USO6) == 0;
	if (!tap->merged_udp && ioctl(fd, TUNSETOFFLOAD, tcp) != 0)
		return -errno;
	tap->has_offloads = true;
	return xdpb_netdev_find(request.ifr_name, &tap->device);
}

int
xdpb_tap_open(const char *name, const struct vnet_reader_opts *opts, struct tap **result)
{
	struct tap *tap = *result = calloc(1, sizeof(*tap));

	if (tap == NULL)
		return -ENOMEM;
	tap->reader.fill = read_frames;
	tap->reader.opts = *opts;
	return attach_device(tap, name);
}

int
xdpb_tap_bring_up(struct tap *tap, uint32_t mtu, const struct rte_ether_addr *mac)
{
	const char *name = tap->device.name;
	int err = xdpb_netdev_set_mtu(name, mtu);

	/* Even the same address would have Linux forget its neighbours, permanent ones too. */
	if (err == 0 && mac != NULL && !rte_is_same_ether_addr(mac, &tap->device.mac))
		err = xdpb_netdev_set_mac(name, mac);
	return err ?: xdpb_netdev_set_up(name);
}

void
xdpb_tap_set_carrier(struct tap *tap, bool carrier)
{
	ioctl(tap->reader.fd, TUNSETCARRIER, &(int){carrier});
}

void
xdpb_tap_close(struct tap *tap)
{
	if (tap != NULL && tap->has_offloads)
		ioctl(tap->reader.fd, TUNSETOFFLOAD, 0UL);
	if (tap != NULL && tap->reader.fd >= 0)
		close(tap->reader.fd);
	free(tap);
}

/* Linux gives POLLOUT only while the device is up, and POLLERR once it has been deleted. */
static bool
polls_as(const struct tap *tap, short event)
{
	struct pollfd device = {.fd = tap->reader.fd, .events = POLLOUT};

	return poll(&device, 1, 0) > 0 && (device.revents & event) != 0;
}

bool
xdpb_tap_is_up(const struct tap *tap)
{
	return polls_as(tap, POLLOUT);
}

bool
xdpb_tap_is_gone(const struct tap *tap)
{
	return polls_as(tap, POLLERR);
}

int
xdpb_tap_replace(struct tap *tap, struct tap *fresh)
{
	fresh->has_offloads = false;
	tap->device = fresh->device;
	return xdpb_vnet_take_over(&tap->reader, &fresh->reader);
}

uint32_t
xdpb_tap_send(const struct xdpb_batch *batch, void *arg)
{
	const struct tap *tap = arg;
	uint64_t refused = 0;

	for (uint32_t i = 0; i < batch->count; i++) {
		struct iovec pieces[VNET_MAX_PIECES];
		struct virtio_net_hdr offloads;
		unsigned int count = xdpb_vnet_gather(batch->mbufs[i], &offloads, pieces);

		if (writev(tap->reader.fd, pieces, (int)count) <= 0)
			refused |= RTE_BIT64(i);
	}
	return xdpb_vnet_settle(batch, refused);
}
