/* SPDX-License-Identifier: BSD-3-Clause */
/* A port of the forwarder: a DPDK ethdev, a Linux interface, or the TAP device beside either. */
#ifndef XDPBURST_APP_FWD_PORT_H
#define XDPBURST_APP_FWD_PORT_H

#include <xdpburst.h>

#include "message.h"
#include "netdev.h"
#include "profile.h"
#include "vnet.h"

#define XSK_RING_FRAMES 2048

struct forwarder;
struct port;

struct port_kind {
	/* Fills in the plan. It runs again once what the other ports deliver is known. */
	enum status (*plan)(const struct forwarder *forwarder, struct port *port);
	/* Starts the port and adds it to the data path with `opts`, which it completes. */
	enum status (*open)(struct forwarder *forwarder, struct port *port,
	                    struct xdpb_port_opts *opts);
	struct vnet_reader *(*reader)(struct port *port, uint16_t queue); /* NULL for an ethdev. */
	bool (*has_link)(const struct port *port);
	/* Both NULL unless a device that was removed can be taken back. `restore` says if it is. */
	bool (*is_gone)(const struct port *port);
	bool (*restore)(const struct forwarder *forwarder, struct port *port);
	void (*read_losses)(struct port *port, struct xdpb_device_counters *losses);
	void (*close)(struct port *port); /* Also after a failed open. */
};

struct port {
	const struct port_kind *kind;
	char name[RTE_ETH_NAME_MAX_LEN];
	const char *driver;
	uint16_t number; /* Its bit in --portmask, and an ethdev's port id. */
	uint32_t ifindex;
	uint32_t mtu;
	unsigned int node;
	struct netdev netdev; /* Its ifindex is 0 if Linux does not know the port. */
	struct port *next;    /* Where XDP_PASS goes; NULL for nowhere. */
	struct port_plan plan;
	struct xdpb_program *first_program; /* NULL for a TAP device, or without an object. */

	bool opened;
	bool link;
	bool gone;
	bool made_promiscuous;
	bool errors_explained;
	struct xdpb_port *handle;
	struct iface *iface;
	struct tap *tap;
};

extern const struct port_kind ethdev_kind;
extern const struct port_kind iface_kind;
extern const struct port_kind tap_kind;

static inline bool
port_is_tap(const struct port *port)
{
	return port->kind == &tap_kind;
}

/* Each fills in a zeroed port that has its number. */
enum status port_describe_ethdev(const struct forwarder *forwarder, struct port *port);
enum status port_describe_iface(struct port *port, const char *name);
void port_describe_tap(struct port *tap, const struct port *beside, const char *prefix);

/* Whether Linux uses the ethdev's device and no EAL option names it. */
bool port_belongs_to_linux(uint16_t port_id);

#endif
