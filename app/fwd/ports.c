/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports' life in the data path. */
#include <errno.h>

#include "forwarder.h"
#include "tap.h"

static enum status
open_port(struct forwarder *forwarder, struct port *port)
{
	struct xdpb_port_opts opts = {.size = sizeof(opts), .tx_queues = port->plan.tx_queues};
	enum status status;

	if (port->next != NULL && port_is_tap(port->next)) {
		opts.pass = tap_send;
		opts.pass_arg = port->next->tap;
		if (forwarder->config.shared.gro)
			opts.flags |= XDPB_PORT_GRO;
		if (forwarder->config.shared.gro && !tap_takes_merged_udp(port->next->tap))
			opts.flags |= XDPB_PORT_GRO_TCP_ONLY;
	} else if (port->next != NULL) {
		opts.pass_ifindex = port->next->ifindex;
	}
	port->opened = true;
	status = port->kind->open(forwarder, port, &opts);
	if (status != STATUS_OK)
		return status;
	port->link = port->kind->has_link(port);
	xdpb_port_set_up(port->handle, port->link);
	return STATUS_OK;
}

static void
announce(const struct port *port)
{
	message_notice("port %u is %s (%s): ifindex %u, MTU %u, link %s; XDP_PASS goes %s%s",
	               port->number, port->name, port->driver, port->ifindex, port->mtu,
	               port->link ? "up" : "down", port->next != NULL ? "to " : "nowhere",
	               port->next != NULL ? port->next->name : "");
}

enum status
ports_open(struct forwarder *forwarder)
{
	enum status status = STATUS_OK;

	/* A TAP device must exist before the port that passes to it. */
	FOR_EACH_PORT(port, forwarder)
		if (status == STATUS_OK && port_is_tap(port))
			status = open_port(forwarder, port);
	FOR_EACH_PORT(port, forwarder) {
		if (status != STATUS_OK || port_is_tap(port))
			break;
		status = open_port(forwarder, port);
		if (status == STATUS_OK)
			announce(port);
	}
	return status;
}

enum status
ports_attach(struct forwarder *forwarder, struct xdpb_program *program)
{
	FOR_EACH_PORT(port, forwarder) {
		int err = port_is_tap(port) ? 0 : xdpb_port_attach(port->handle, program);

		if (err != 0)
			return FAIL_LIBRARY(err == -ENOMEM ? STATUS_MACHINE : STATUS_USAGE);
	}
	return STATUS_OK;
}

void
ports_watch_links(struct forwarder *forwarder, bool only_down)
{
	FOR_EACH_PORT(port, forwarder) {
		if ((only_down && port->link) || port->kind->has_link(port) == port->link)
			continue;
		port->link = !port->link;
		xdpb_port_set_up(port->handle, port->link);
		message_notice("%s: link %s", port->name, port->link ? "up" : "down");
	}
}

void
ports_close(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		if (port->opened)
			port->kind->close(port);
		port->opened = false;
	}
}
