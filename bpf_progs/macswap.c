/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends every frame back where it came from, with its MAC addresses swapped. */
#include "packet.h"

SEC("xdp")
int
macswap(struct xdp_md *ctx)
{
	struct cursor cursor = cursor_start(ctx);
	__u16 *words = cursor_take(&cursor, sizeof(struct ethhdr));

	if (!words)
		return XDP_DROP;
	for (int i = 0; i < ETH_ALEN / 2; i++) {
		__u16 destination = words[i];

		words[i] = words[i + ETH_ALEN / 2];
		words[i + ETH_ALEN / 2] = destination;
	}
	return XDP_TX;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
