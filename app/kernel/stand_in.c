/* SPDX-License-Identifier: BSD-3-Clause */
#include "stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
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

/* The namespace that the process came from, while it is in its own. */
static int home_fd = -1;

int
stand_in_enter(void)
{
	if (home_fd >= 0)
		return 0;

	int fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (unshare(CLONE_NEWNET) != 0)
		return close_with_error(fd);
	home_fd = fd;
	return 0;
}

int
stand_in_leave(void)
{
	if (home_fd < 0)
		return 0;
	if (setns(home_fd, CLONE_NEWNET) != 0)
		return -errno;
	close(home_fd);
	home_fd = -1;
	return 0;
}

int
stand_in_open(uint32_t ifindex, const char *name, bool is_tun)
{
	int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
	struct ifreq request = {.ifr_flags = (is_tun ? IFF_TUN : IFF_TAP) | IFF_NO_PI};

	if (fd < 0)
		return -errno;
	memcpy(request.ifr_name, name, strnlen(name, sizeof(request.ifr_name) - 1));
	if (ioctl(fd, TUNSETIFINDEX, &ifindex) != 0 || ioctl(fd, TUNSETIFF, &request) != 0)
		return close_with_error(fd);
	return fd;
}

int
stand_in_device(uint32_t ifindex)
{
	char name[IF_NAMESIZE];
	int result = stand_in_enter();

	/* The descriptor stays open until the process ends. */
	if (result == 0 && if_indextoname(ifindex, name) == NULL)
		result = stand_in_open(ifindex, "", false);
	return result < 0 ? result : 0;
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
