/* SPDX-License-Identifier: BSD-3-Clause */
/* The library names its own options and functions as cures. An operator needs the command's. */
#include <stdlib.h>
#include <string.h>

#include "forwarder.h"

static const struct {
	const char *library;
	const char *command;
} names[] = {
	{"`burst`", "--burst"},
	{"`ifindex`", "--ifindex"},
	{"`mbuf_size`", "--mbuf-size"},
	{"`mbufs`", "--total-num-mbufs"},
	{"`mtu`", "--mtu"},
	{"`name`", "--tap-prefix"},
	{"`rx_descriptors`", "--rxd"},
	{"`rx_queues`", "--rxq"},
	{"`tx_descriptors`", "--txd"},
	{"`XDPB_DEVICE_RSS_SYMMETRIC`", "--rss-symmetric"},
	{"`XDPB_DEVICE_RX_TIMESTAMPS`", "--enable-rx-timestamp"},
	{"`xdpb_device_pass_to_host`", "--pass host"},
	{"`xdpb_device_pass_to_tap`", "--pass linux"},
	{"`xdpb_devices_add_interface`", "--iface"},
};

void
port_message(const char *label, const char *text)
{
	char *line = must(strdup(text));

	for (size_t i = 0; i < RTE_DIM(names); i++) {
		const char *found;

		while ((found = strstr(line, names[i].library)) != NULL) {
			char *changed =
				format_string("%.*s%s%s", (int)(found - line), line,
			                      names[i].command, found + strlen(names[i].library));

			free(line);
			line = changed;
		}
	}
	message_print(label, "%s", line);
	free(line);
}
