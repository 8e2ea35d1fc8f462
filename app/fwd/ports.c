/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports' life in the data path. */
#include "forwarder.h"
#include "tap.h"

enum status
ports_prepare(struct forwarder *forwarder)
{
	enum status status = STATUS_OK;

	FOR_EACH_PORT(port, forwarder) {
		port->prepared = status == STATUS_OK;
		if (port->prepared && port->kind->prepare != NULL)
			status = port->kind->prepare(forwarder, port);
	}
	return status;
}

static struct xdpb_port_opts
options_of(const struct forwarder *forwarder, const struct port *port)
{
	const unsigned int gro = forwarder->config.gro;
	struct xdpb_port_opts opts = {.size = sizeof(opts), .tx_queues = port->plan.tx_queues};
	bool takes_merged_udp = false;

	if (port->pass == PASS_PORT) {
		opts.pass_ifindex = port->next->ifindex;
	} else if (port->pass == PASS_LINUX) {
		opts.pass = tap_send;
		opts.pass_arg = port->next->tap;
		takes_merged_udp = tap_takes_merged_udp(port->next->tap);
	} else if (port->pass == PASS_HOST) {
		opts.pass = takeover_send;
		opts.pass_arg = port->takeover;
		takes_merged_udp = takeover_takes_merged_udp(port->takeover);
	}
	if (opts.pass != NULL && gro != GRO_OFF)
		opts.flags = gro == GRO_ON && takes_merged_udp
		                     ? XDPB_PORT_GRO
		                     : XDPB_PORT_GRO | XDPB_PORT_GRO_TCP_ONLY;
	return opts;
}

static enum status
open_port(struct forwarder *forwarder, struct port *port)
{
	struct xdpb_port_opts opts = options_of(forwarder, port);
	enum status status = port->kind->open(forwarder, port, &opts);

	if (status != STATUS_OK)
		return status;
	if (xdpb_control_name_port(forwarder->control, port->handle, port->name,
	                           port_is_tap(port) ? -1 : port->number) != 0)
		return FAIL_LIBRARY(STATUS_MACHINE);
	return STATUS_OK;
}

enum status
ports_open(struct forwarder *forwarder)
{
	enum status status = STATUS_OK;

	/* A TAP device must exist before the port that passes to it. */
	FOR_EACH_PORT(port, forwarder)
		if (status == STATUS_OK && port_is_tap(port))
			status = open_port(forwarder, port);
	FOR_EACH_PORT(port, forwarder)
		if (status == STATUS_OK && !port_is_tap(port))
			status = open_port(forwarder, port);
	return status;
}

static void
announce(const struct port *port)
{
	const char *target = port->next != NULL ? port->next->name : "";

	if (port->pass == PASS_HOST)
		target = "the host";
	message_notice("port %u is %s (%s): ifindex %u, MTU %u, link %s; XDP_PASS goes %s%s",
	               port->number, port->name, port->driver, port->ifindex, port->mtu,
	               port->link ? "up" : "down", port->pass != PASS_DROP ? "to " : "nowhere",
	               target);
}

/* TAP devices come last, and so find their ports' links and addresses. */
enum status
ports_start(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		enum status status = port->kind->start(forwarder, port);

		if (status != STATUS_OK)
			return status;
		port->link = port->kind->has_link(port);
		xdpb_port_set_up(port->handle, port->link);
		if (!port_is_tap(port))
			announce(port);
	}
	return STATUS_OK;
}

bool
port_set_link(struct port *port, bool up)
{
	if (up == port->link)
		return false;
	port->link = up;
	xdpb_port_set_up(port->handle, up);
	if (port->pass == PASS_LINUX)
		tap_set_carrier(port->next->tap, up);
	message_notice("%s: link %s", port->name, up ? "up" : "down");
	return true;
}

bool
port_note_removal(struct port *port)
{
	port->gone = true;
	message_warning("%s was removed; frames for it are dropped until it is back", port->name);
	return true;
}

bool
port_give_up(struct forwarder *forwarder, struct port *port, const char *cause)
{
	port->gone = true;
	forwarder->lost_port = true;
	message_error("%s is lost, since %s; stopping", port->name, cause);
	return true;
}

static bool
mend_takeover(const struct port *port)
{
	if (port->takeover == NULL || !takeover_mend(port->takeover))
		return false;
	message_warning("%s: the TAP device that leads passed frames to it was removed or set "
	                "down, and has been made again",
	                port->name);
	return true;
}

bool
ports_watch(struct forwarder *forwarder, bool only_down)
{
	bool printed = false;

	FOR_EACH_PORT(port, forwarder) {
		if (!only_down) {
			printed |= port->kind->watch(forwarder, port);
			printed |= mend_takeover(port);
		}
		if (!only_down || !port->link)
			printed |= port_set_link(port, !port->gone && port->kind->has_link(port));
	}
	return printed;
}

/* Linux gets an interface back only once nothing else receives on it. */
void
ports_close(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		if (!port->prepared)
			continue;
		port->kind->close(port);
		takeover_close(port->takeover);
		port->prepared = false;
	}
}
