/* SPDX-License-Identifier: BSD-3-Clause */
/* The order in which a trie's prefixes are iterated. */
#include "map/lpm.h"

uint32_t
xdpb_lpm_reference_after(const union xdpb_lpm_node *node, uint32_t slot)
{
	while (slot != 1) {
		if (slot % 2 != 0) {
			slot /= 2;
		} else {
			for (slot++; slot < XDPB_LPM_FIRST_CHILD;)
				slot *= 2;
		}
		if (node->slots[slot] != 0)
			return node->slots[slot];
	}
	return 0;
}

uint32_t
xdpb_lpm_first_leaf(const struct xdpb_lpm *lpm, uint32_t reference)
{
	/* Slot 0 holds no reference, and is followed by the first child. */
	while (xdpb_lpm_is_node(reference))
		reference = xdpb_lpm_reference_after(&lpm->nodes[reference], 0);
	return reference;
}
