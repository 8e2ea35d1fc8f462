/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports' life in the data path. */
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
	if (xdpb_control_name_port(forwarder->control, port->handle, port->name,
	                           port_is_tap(port) ? -1 : port->number) != 0)
		return FAIL_LIBRARY(STATUS_MACHINE);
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

/* Each of these three returns whether it printed anything. */
static bool
follow_link(struct port *port)
{
	if ((!port->gone && port->kind->has_link(port)) == port->link)
		return false;
	port->link = !port->link;
	xdpb_port_set_up(port->handle, port->link);
	message_notice("%s: link %s", port->name, port->link ? "up" : "down");
	return true;
}

static bool
follow_removal(const struct forwarder *forwarder, struct port *port)
{
	if (port->gone) {
		port->gone = !port->kind->restore(forwarder, port);
		return !port->gone;
	}
	port->gone = port->kind->is_gone != NULL && port->kind->is_gone(port);
	if (port->gone)
		message_warning("%s was removed; frames for it are dropped until it is back",
		                port->name);
	return port->gone;
}

static bool
explain_errors(struct port *port)
{
	struct xdpb_device_counters losses = {0};

	if (port->kind != &iface_kind || port->errors_explained)
		return false;
	port->kind->read_losses(port, &losses);
	port->errors_explained = losses.rx_errors != 0;
	if (port->errors_explained)
		message_warning(
			"%s: dropping frames that are too long, or that their sender left "
			"to be segmented inside a tunnel; match the MTUs, or run 'ethtool -K "
			"PEER tx off' on a veth peer and 'ethtool -K %s gro off' here",
			port->name, port->name);
	return port->errors_explained;
}

bool
ports_watch(struct forwarder *forwarder, bool only_down)
{
	bool printed = false;

	FOR_EACH_PORT(port, forwarder) {
		if (!only_down) {
			printed |= follow_removal(forwarder, port);
			printed |= explain_errors(port);
		}
		if (!only_down || !port->link)
			printed |= follow_link(port);
	}
	return printed;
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
