/* SPDX-License-Identifier: BSD-3-Clause */
#include "stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/if_tun.h>
#include <linux/if_xdp.h>

static int
close_with_error(int fd)
{
	int err = -errno;

	close(fd);
	return err;
}

int
stand_in_device(uint32_t ifindex)
{
	static bool in_own_namespace;
	char name[IF_NAMESIZE];

	if (!in_own_namespace && unshare(CLONE_NEWNET) != 0)
		return -errno;
	in_own_namespace = true;
	if (if_indextoname(ifindex, name) != NULL)
		return 0;

	/* The device lives as long as this descriptor, which is until the process ends. */
	int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};

	if (fd < 0)
		return -errno;
	if (ioctl(fd, TUNSETIFINDEX, &ifindex) != 0 || ioctl(fd, TUNSETIFF, &request) != 0)
		return close_with_error(fd);
	return 0;
}

int
stand_in_socket(void)
{
	const int ring_slots = 1;
	int fd = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_XDP, XDP_RX_RING, &ring_slots, sizeof(ring_slots)) != 0)
		return close_with_error(fd);
	return fd;
}
