/* SPDX-License-Identifier: BSD-3-Clause */
/* A port of the forwarder: one of the library's devices, and what the command line says of it. */
#ifndef XDPBURST_APP_FWD_PORT_H
#define XDPBURST_APP_FWD_PORT_H

#include <rte_ethdev.h>
#include <xdpburst.h>

#include "config.h"
#include "message.h"

#define XSK_RING_FRAMES 2048

struct forwarder;

struct port {
	struct xdpb_device *device;
	const struct xdpb_device_info *info;
	struct xdpb_port *handle; /* NULL until the ports are open. */
	const char *name;
	uint32_t ifindex;
	uint16_t number; /* Its bit in --portmask, and an ethdev's port id. */
	bool is_tap;     /* Then it has the number of the port that passes to it. */
	enum pass_target pass;
	struct port *next; /* With PASS_PORT and PASS_LINUX, where XDP_PASS goes. */
	struct xdpb_program *first_program; /* NULL for a TAP device, or without an object. */
};

static inline bool
port_is_tap(const struct port *port)
{
	return port->is_tap;
}

/* Makes the device the forwarder's next port. */
struct port *port_add(struct forwarder *forwarder, struct xdpb_device *device, unsigned int number);

/* Prints a message of the library about devices, with the command's options as its cures. */
void port_message(const char *label, const char *text);

/* As FAIL_LIBRARY(), through port_message(). */
#define FAIL_DEVICE(status) (port_message("", xdpb_last_error()), (status))

#endif
