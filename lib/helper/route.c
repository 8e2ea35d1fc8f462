/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_fib_lookup(), which answers from the host's network. */
#include "helper/table.h"

#include <errno.h>

#include "network/query.h"

HELPER(fib_lookup, query, size, flags)
{
	const struct xdpb_network *network =
		__atomic_load_n(&run->services->network, __ATOMIC_ACQUIRE);

	if ((int32_t)size < (int32_t)sizeof(struct xdpb_fib_query))
		return from_signed(-EINVAL);
	/* Any answer would be made up, and would look like a real one. */
	if (network == NULL)
		return misuse(run);
	return from_signed(xdpb_net_lookup(network, as_pointer(query), (uint32_t)flags));
}

HELPER(expect_fib_lookup, query, size, flags)
{
	const struct xdpb_network *network =
		__atomic_load_n(&run->services->network, __ATOMIC_ACQUIRE);

	if (network != NULL && (int32_t)size >= (int32_t)sizeof(struct xdpb_fib_query))
		xdpb_net_expect(&run->routes, network, as_pointer(query), (uint32_t)flags);
	return XDPB_FIB_SUCCESS;
}

const struct xdpb_helper xdpb_route_helpers[] = {
	{
		.name = "bpf_fib_lookup",
		.fn = fib_lookup,
		.expect = expect_fib_lookup,
		.fault = "bpf_fib_lookup without a network",
		.args = {ARG(CONTEXT), ARG_SIZED_BY(3, XDPB_ARG_WRITTEN), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_UP_TO(XDPB_FIB_VLAN_FAILURE),
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_MAY_FAULT,
	},
	{0},
};
