/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ports of DPDK's bonding driver. It does not own its members, so they look like free ports, and it
 * adds them only when it is first configured.
 */
#ifndef XDPB_DRIVERS_BOND_H
#define XDPB_DRIVERS_BOND_H

#include <rte_ethdev.h>

#define BOND_DRIVER "net_bonding"

struct bond_members {
	uint16_t ids[RTE_MAX_ETHPORTS];
	unsigned int count;
};

/* The ports that the arguments name; none if it is no bond. Returns false if one is wrong. */
bool xdpb_bond_find_members(uint16_t port_id, struct bond_members *members);

/* Whether the arguments of some bond name the port. */
bool xdpb_bond_has_member(uint16_t port_id);

/*
 * Has the bond take its members, after which it reports what they can do together. Returns false
 * if it does not take them all.
 */
bool xdpb_bond_add_members(uint16_t port_id, const struct bond_members *members);

#endif
