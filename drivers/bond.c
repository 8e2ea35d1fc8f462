/* SPDX-License-Identifier: BSD-3-Clause */
#include "bond.h"

#include <stdlib.h>
#include <string.h>

#include <rte_dev.h>
#include <rte_kvargs.h>
#include <rte_pci.h>

#include "ethdev.h"

/* The name from DPDK 23.11 on. */
#ifndef RTE_ETH_DEV_BONDING_MEMBER
#define RTE_ETH_DEV_BONDING_MEMBER RTE_ETH_DEV_BONDED_SLAVE
#endif

static bool
is_at(uint16_t port_id, const struct rte_pci_addr *address)
{
	struct rte_eth_dev_info info;
	struct rte_pci_addr own;

	return rte_eth_dev_info_get(port_id, &info) == 0 &&
	       rte_pci_addr_parse(rte_dev_name(info.device), &own) == 0 &&
	       rte_pci_addr_cmp(&own, address) == 0;
}

/* The driver takes a PCI address, a port's name, or its id. */
static bool
find_port(const char *text, uint16_t *port_id)
{
	struct rte_pci_addr address;
	char *end;

	if (rte_pci_addr_parse(text, &address) == 0) {
		RTE_ETH_FOREACH_DEV(*port_id)
			if (is_at(*port_id, &address))
				return true;
		return false;
	}
	if (rte_eth_dev_get_port_by_name(text, port_id) == 0)
		return true;

	unsigned long number = strtoul(text, &end, 10);
	*port_id = (uint16_t)RTE_MIN(number, (unsigned long)RTE_MAX_ETHPORTS);
	return *end == '\0' && rte_eth_dev_is_valid_port(*port_id);
}

static int
note_member(const char *key, const char *value, void *arg)
{
	struct bond_members *members = arg;

	if (strcmp(key, "slave") != 0 && strcmp(key, "member") != 0)
		return 0;
	if (value == NULL || members->count == RTE_DIM(members->ids) ||
	    !find_port(value, &members->ids[members->count]))
		return -1;
	for (unsigned int i = 0; i < members->count; i++)
		if (members->ids[i] == members->ids[members->count])
			return -1;
	members->count++;
	return 0;
}

bool
xdpb_bond_find_members(uint16_t port_id, struct bond_members *members)
{
	members->count = 0;
	if (!xdpb_ethdev_has_driver(port_id, BOND_DRIVER))
		return true;

	struct rte_kvargs *args = rte_kvargs_parse(xdpb_ethdev_args(port_id), NULL);
	bool found = args != NULL && rte_kvargs_process(args, NULL, note_member, members) == 0;
	rte_kvargs_free(args);
	return found && members->count != 0;
}

bool
xdpb_bond_has_member(uint16_t port_id)
{
	struct bond_members members;
	uint16_t bond;

	RTE_ETH_FOREACH_DEV(bond) {
		xdpb_bond_find_members(bond, &members);
		for (unsigned int i = 0; i < members.count; i++)
			if (members.ids[i] == port_id)
				return true;
	}
	return false;
}

static unsigned int
count_taken(const struct bond_members *members)
{
	struct rte_eth_dev_info info;
	unsigned int count = 0;

	for (unsigned int i = 0; i < members->count; i++)
		count += rte_eth_dev_info_get(members->ids[i], &info) == 0 &&
		         (*info.dev_flags & RTE_ETH_DEV_BONDING_MEMBER) != 0;
	return count;
}

/* The driver only logs a member that it cannot take. */
bool
xdpb_bond_add_members(uint16_t port_id, const struct bond_members *members)
{
	return count_taken(members) == 0 &&
	       rte_eth_dev_configure(port_id, 1, 1, &(struct rte_eth_conf){0}) == 0 &&
	       count_taken(members) == members->count;
}
