/* SPDX-License-Identifier: BSD-3-Clause */
#include "netdev.h"

#include <errno.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <rte_string_fns.h>

static int
ask(const char *name, unsigned long command, struct ifreq *request)
{
	int fd;
	int err;

	if (rte_strscpy(request->ifr_name, name, sizeof(request->ifr_name)) < 0)
		return -ENODEV;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	err = ioctl(fd, command, request) == 0 ? 0 : -errno;
	close(fd);
	return err;
}

static bool
is_veth(const char *name)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	struct ifreq request = {.ifr_data = (void *)&info};

	return ask(name, SIOCETHTOOL, &request) == 0 && strcmp(info.driver, "veth") == 0;
}

int
netdev_find(const char *name, struct netdev *netdev)
{
	struct ifreq index = {0}, mtu = {0}, mac = {0}, flags = {0}, address = {0};
	/* The kernel would take "eth0:1" as an alias of eth0. */
	int err = strchr(name, ':') != NULL ? -ENODEV : ask(name, SIOCGIFINDEX, &index);

	if (err == 0)
		err = ask(name, SIOCGIFMTU, &mtu);
	if (err == 0)
		err = ask(name, SIOCGIFHWADDR, &mac);
	if (err == 0)
		err = ask(name, SIOCGIFFLAGS, &flags);
	if (err != 0)
		return err;
	*netdev = (struct netdev){
		.ifindex = (uint32_t)index.ifr_ifindex,
		.mtu = (uint32_t)mtu.ifr_mtu,
		.ethernet = mac.ifr_hwaddr.sa_family == ARPHRD_ETHER,
		.veth = is_veth(name),
		.up = flags.ifr_flags & IFF_UP,
		.promiscuous = flags.ifr_flags & IFF_PROMISC,
		.answers_arp = !(flags.ifr_flags & IFF_NOARP),
		.has_ipv4_address = ask(name, SIOCGIFADDR, &address) == 0,
	};
	rte_strscpy(netdev->name, name, sizeof(netdev->name));
	memcpy(&netdev->mac, mac.ifr_hwaddr.sa_data, sizeof(netdev->mac));
	return 0;
}

int
netdev_find_index(uint32_t ifindex, struct netdev *netdev)
{
	char name[IF_NAMESIZE];

	return if_indextoname(ifindex, name) != NULL ? netdev_find(name, netdev) : -ENODEV;
}

bool
netdev_has_link(uint32_t ifindex)
{
	struct ethtool_value carrier = {.cmd = ETHTOOL_GLINK};
	struct ifreq request = {.ifr_data = (void *)&carrier};
	char name[IF_NAMESIZE];

	if (if_indextoname(ifindex, name) == NULL)
		return false;
	/* IFF_RUNNING can follow the carrier by a second, so the driver is asked first. */
	if (ask(name, SIOCETHTOOL, &request) == 0)
		return carrier.data != 0;
	return ask(name, SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING);
}

int
netdev_bring_up(const char *name, uint32_t mtu, const struct rte_ether_addr *mac)
{
	struct ifreq request = {.ifr_mtu = (int)mtu};
	int err = ask(name, SIOCSIFMTU, &request);

	if (err == 0 && mac != NULL) {
		request.ifr_hwaddr.sa_family = ARPHRD_ETHER;
		memcpy(request.ifr_hwaddr.sa_data, mac, sizeof(*mac));
		err = ask(name, SIOCSIFHWADDR, &request);
	}
	if (err == 0)
		err = ask(name, SIOCGIFFLAGS, &request);
	if (err != 0)
		return err;
	request.ifr_flags |= IFF_UP;
	return ask(name, SIOCSIFFLAGS, &request);
}
