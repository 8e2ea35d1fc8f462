/* SPDX-License-Identifier: BSD-3-Clause */
/* Linux network interfaces of the caller's namespace. Calls return 0 or a negative errno value. */
#ifndef XDPB_DRIVERS_NETDEV_H
#define XDPB_DRIVERS_NETDEV_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>

struct netdev {
	char name[IF_NAMESIZE];
	uint32_t ifindex;
	uint32_t mtu;
	struct rte_ether_addr mac;
	bool ethernet;
	bool veth;
	bool up;
	bool promiscuous;
	bool answers_arp;
	bool has_ipv4_address;
};

int netdev_find(const char *name, struct netdev *netdev);
int netdev_find_index(uint32_t ifindex, struct netdev *netdev);

/* Whether the interface exists, is up and has a carrier. */
bool netdev_has_link(uint32_t ifindex);

/* Sets the MTU and, unless it is NULL, the address; then brings the interface up. */
int netdev_bring_up(const char *name, uint32_t mtu, const struct rte_ether_addr *mac);

#endif
