/* SPDX-License-Identifier: BSD-3-Clause */
/* A port of the forwarder: a DPDK ethdev, a Linux interface, or the TAP device beside either. */
#ifndef XDPBURST_APP_FWD_PORT_H
#define XDPBURST_APP_FWD_PORT_H

#include <xdpburst.h>

#include "config.h"
#include "message.h"
#include "netdev.h"
#include "profile.h"
#include "takeover.h"
#include "vnet.h"

#define XSK_RING_FRAMES 2048

struct forwarder;
struct port;

/* In the order that they are called. Until `start`, a device's traffic goes where it always did. */
struct port_kind {
	/* Makes the checks that are left once the objects are known to be good. May be NULL. */
	enum status (*prepare)(struct forwarder *forwarder, struct port *port);
	/* Fills in the plan. It runs again once what the other ports deliver is known. */
	enum status (*plan)(const struct forwarder *forwarder, struct port *port);
	/* Adds the port to the data path with `opts`, which it completes. */
	enum status (*open)(struct forwarder *forwarder, struct port *port,
	                    struct xdpb_port_opts *opts);
	struct vnet_reader *(*reader)(struct port *port, uint16_t queue); /* NULL for an ethdev. */
	enum status (*start)(struct forwarder *forwarder, struct port *port);
	bool (*has_link)(const struct port *port);
	/* Looks after the device, several times a second. Returns whether it printed anything. */
	bool (*watch)(struct forwarder *forwarder, struct port *port);
	void (*read_losses)(struct port *port, struct xdpb_device_counters *losses);
	void (*close)(struct port *port); /* At any stage from a failed `prepare` on. */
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
	bool is_ethdev;       /* DPDK has a port with this number. */
	bool linux_receives;  /* Linux would get the same frames, unless it is cut off. */
	bool has_no_wire;     /* What it sends reaches no other host. */
	enum pass_target pass;
	struct port *next; /* With PASS_PORT and PASS_LINUX, where XDP_PASS goes. */
	struct port_plan plan;
	struct xdpb_program *first_program; /* NULL for a TAP device, or without an object. */

	bool prepared;
	bool link;
	bool gone;
	bool paused; /* Workers do not poll it. Changes only while they are stopped. */
	bool finishes_checksums;
	bool turned_gro_off;
	bool warned; /* Of the fault that `watch` looks for. */
	struct xdpb_port *handle;
	struct takeover *takeover; /* If Linux would receive. */
	struct nic_port *nic;
	struct af_xdp_port *af_xdp;
	struct iface *iface;
	struct tap *tap;
};

extern const struct port_kind af_xdp_kind;
extern const struct port_kind iface_kind;
extern const struct port_kind nic_kind;
extern const struct port_kind tap_kind;

static inline bool
port_is_tap(const struct port *port)
{
	return port->kind == &tap_kind;
}

/* Whether a DPDK driver receives for it. */
static inline bool
port_has_driver(const struct port *port)
{
	return port->kind->reader == NULL;
}

/* Each fills in a zeroed port that has its number. */
enum status port_describe_ethdev(const struct forwarder *forwarder, struct port *port);
enum status port_describe_iface(struct port *port, const char *name);
void port_describe_tap(struct port *tap, const struct port *beside, const char *prefix);

/* Whether Linux uses the ethdev's device and no EAL option names it. */
bool port_belongs_to_linux(uint16_t port_id);

/* For the ports that are read and written through descriptors. */
void port_plan_descriptors(const struct forwarder *forwarder, struct port *port, uint16_t queues);
struct vnet_reader_opts port_reader_opts(const struct forwarder *forwarder,
                                         const struct port *port);
enum status port_add_sink(struct forwarder *forwarder, struct port *port, xdpb_sink_fn sink,
                          void *arg, struct xdpb_port_opts *opts);

/* As takeover_open() and takeover_start(), but a failure is explained. */
enum status port_open_takeover(const struct netdev *netdev, const struct takeover_opts *opts,
                               struct takeover **takeover);
enum status port_start_takeover(const struct netdev *netdev, struct takeover *takeover);

/* For a port on top of a Linux interface, which keeps its settings. */
enum status port_prepare_interface(const struct forwarder *forwarder, struct port *port);

/* For `watch`. Each of these three returns whether it printed anything. */
bool port_set_link(struct port *port, bool up);
/* The device may come back. */
bool port_note_removal(struct port *port);
/* It will not, so the run ends and a service manager can start it afresh. */
bool port_give_up(struct forwarder *forwarder, struct port *port, const char *cause);

#endif
