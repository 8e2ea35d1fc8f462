/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing to a client, for those who stream to it. */
#include "control/client.h"

enum {
	MAX_BACKLOG = 1 << 20,
};

bool
xdpb_client_is_behind(const struct xdpb_client *client)
{
	return client->output.length >= MAX_BACKLOG;
}

void
xdpb_client_write_hex(struct xdpb_client *client, const void *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";

	putc_unlocked('"', client->out);
	for (const uint8_t *at = bytes; length-- > 0; at++) {
		putc_unlocked(digits[*at >> 4], client->out);
		putc_unlocked(digits[*at & 15], client->out);
	}
	putc_unlocked('"', client->out);
}
