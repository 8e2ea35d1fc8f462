/* SPDX-License-Identifier: BSD-3-Clause */
/* Linux network interfaces of the caller's namespace. Calls return 0 or a negative errno value. */
#ifndef XDPB_DRIVERS_NETDEV_H
#define XDPB_DRIVERS_NETDEV_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include <linux/netlink.h>
#include <rte_ether.h>

struct netdev {
	char name[IF_NAMESIZE];
	uint32_t ifindex;
	uint32_t mtu;
	struct rte_ether_addr mac;
	uint16_t rx_queues; /* 1 if the driver does not say. */
	bool has_combined_queues;
	bool ethernet;
	bool veth;
	bool has_bus; /* Its driver names one, as those of NICs and TAP devices do. */
	bool up;
	bool promiscuous;
	bool all_multicast;
	bool gro;
	bool has_ipv4_address;
};

int xdpb_netdev_find(const char *name, struct netdev *netdev);
int xdpb_netdev_find_index(uint32_t ifindex, struct netdev *netdev);

/* Whether the interface exists, is up and has a carrier. */
bool xdpb_netdev_has_link(uint32_t ifindex);

/* Stores the multicast addresses that Linux listens to. Returns how many, at most `room`. */
unsigned int xdpb_netdev_read_multicast(uint32_t ifindex, struct rte_ether_addr *addresses,
                                        unsigned int room);

int xdpb_netdev_set_mtu(const char *name, uint32_t mtu);
int xdpb_netdev_set_mac(const char *name, const struct rte_ether_addr *mac);
int xdpb_netdev_set_gro(const char *name, bool on);
int xdpb_netdev_set_up(const char *name);

/* Sends a routing request, and returns the length of the start of its answer, or -1. */
ssize_t xdpb_netdev_ask_netlink(const struct nlmsghdr *request, void *answer, size_t size);

#endif
