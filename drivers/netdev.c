/* SPDX-License-Identifier: BSD-3-Clause */
#include "netdev.h"

#include <errno.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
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

static void
ask_driver(struct netdev *netdev)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};

	ask(netdev->name, SIOCETHTOOL, &(struct ifreq){.ifr_data = (void *)&info});
	netdev->veth = strcmp(info.driver, "veth") == 0;
	netdev->has_bus = info.bus_info[0] != '\0' && strcmp(info.bus_info, "N/A") != 0;
}

static bool
has_gro(const char *name)
{
	struct ethtool_value gro = {.cmd = ETHTOOL_GGRO};

	return ask(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = (void *)&gro}) == 0 &&
	       gro.data != 0;
}

static void
count_queues(struct netdev *netdev)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ifreq request = {.ifr_data = (void *)&channels};

	ask(netdev->name, SIOCETHTOOL, &request);
	netdev->rx_queues = (uint16_t)RTE_MAX(channels.rx_count + channels.combined_count, 1U);
	netdev->has_combined_queues = channels.rx_count == 0 && channels.combined_count != 0;
}

int
xdpb_netdev_find(const char *name, struct netdev *netdev)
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
		.gro = has_gro(name),
		.up = flags.ifr_flags & IFF_UP,
		.promiscuous = flags.ifr_flags & IFF_PROMISC,
		.all_multicast = flags.ifr_flags & IFF_ALLMULTI,
		.has_ipv4_address = ask(name, SIOCGIFADDR, &address) == 0,
	};
	rte_strscpy(netdev->name, name, sizeof(netdev->name));
	memcpy(&netdev->mac, mac.ifr_hwaddr.sa_data, sizeof(netdev->mac));
	ask_driver(netdev);
	count_queues(netdev);
	return 0;
}

int
xdpb_netdev_find_index(uint32_t ifindex, struct netdev *netdev)
{
	char name[IF_NAMESIZE];

	return if_indextoname(ifindex, name) != NULL ? xdpb_netdev_find(name, netdev) : -ENODEV;
}

bool
xdpb_netdev_has_link(uint32_t ifindex)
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

/* A line is the ifindex, the name, two counts of users, and the address as twelve digits. */
unsigned int
xdpb_netdev_read_multicast(uint32_t ifindex, struct rte_ether_addr *addresses, unsigned int room)
{
	FILE *list = fopen("/proc/thread-self/net/dev_mcast", "re");
	unsigned int count = 0;
	char line[128];

	while (list != NULL && count < room && fgets(line, sizeof(line), list) != NULL) {
		const char *digits = strrchr(line, ' ');

		if (digits == NULL || strtoul(line, NULL, 10) != ifindex)
			continue;

		const uint64_t address = rte_cpu_to_be_64(strtoull(digits, NULL, 16) << 16);
		memcpy(&addresses[count++], &address, RTE_ETHER_ADDR_LEN);
	}
	if (list != NULL)
		fclose(list);
	return count;
}

int
xdpb_netdev_set_mtu(const char *name, uint32_t mtu)
{
	return ask(name, SIOCSIFMTU, &(struct ifreq){.ifr_mtu = (int)mtu});
}

int
xdpb_netdev_set_mac(const char *name, const struct rte_ether_addr *mac)
{
	struct ifreq request = {.ifr_hwaddr.sa_family = ARPHRD_ETHER};

	memcpy(request.ifr_hwaddr.sa_data, mac, sizeof(*mac));
	return ask(name, SIOCSIFHWADDR, &request);
}

int
xdpb_netdev_set_gro(const char *name, bool on)
{
	struct ethtool_value gro = {ETHTOOL_SGRO, on};

	return ask(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = (void *)&gro});
}

int
xdpb_netdev_set_up(const char *name)
{
	struct ifreq request = {0};
	int err = ask(name, SIOCGIFFLAGS, &request);

	request.ifr_flags |= IFF_UP;
	return err ?: ask(name, SIOCSIFFLAGS, &request);
}

ssize_t
xdpb_netdev_ask_netlink(const struct nlmsghdr *request, void *answer, size_t size)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return -1;

	ssize_t length =
		send(fd, request, request->nlmsg_len, 0) > 0 ? recv(fd, answer, size, 0) : -1;
	close(fd);
	return length;
}
