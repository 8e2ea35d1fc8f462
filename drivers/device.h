/* SPDX-License-Identifier: BSD-3-Clause */
/* A set of devices, and the kinds of device. A function that fails has set the error. */
#ifndef XDPB_DRIVERS_DEVICE_H
#define XDPB_DRIVERS_DEVICE_H

#include <stdalign.h>

#include <xdpburst.h>

#include "common/error.h"
#include "profile.h"
#include "takeover.h"

/* In the order that they are called. Until `start`, a device's traffic goes where it always did. */
struct device_kind {
	int (*prepare)(struct xdpb_device *device); /* May be NULL. */
	/* Fills in the plan. It runs again once what the other devices deliver is known. */
	int (*plan)(struct xdpb_device *device);
	/* Adds the device to the data path with `opts`, which it completes. */
	int (*open)(struct xdpb_device *device, struct xdpb_port_opts *opts);
	int (*start)(struct xdpb_device *device);
	bool (*has_link)(const struct xdpb_device *device);
	/* Several times a second. It fails only through xdpb_device_give_up(). */
	int (*maintain)(struct xdpb_device *device);
	void (*read_losses)(struct xdpb_device *device, struct xdpb_device_counters *losses);
	void (*close)(struct xdpb_device *device); /* At any stage from a failed `prepare` on. */
};

enum pass_target {
	PASS_NOWHERE,
	PASS_HOST,
	PASS_TAP,
	PASS_DEVICE,
	PASS_SINK
};

struct rx_queue {
	alignas(RTE_CACHE_LINE_SIZE) struct vnet_reader *reader; /* NULL for an ethdev. */
	bool in_use;
};

struct xdpb_device {
	/* For receiving. */
	struct rx_queue *queues;
	bool receives;
	bool finishes_checksums;
	uint16_t burst_step;
	uint16_t port_id; /* If `has_port_id`. */

	struct xdpb_devices *set;
	struct xdpb_device *next;
	const struct device_kind *kind;
	struct xdpb_device_opts opts;
	struct xdpb_device_info info;
	struct xdpb_device_counters counters;
	char name[RTE_ETH_NAME_MAX_LEN];
	unsigned int node;
	struct netdev netdev; /* Its ifindex is 0 if Linux does not know the device. */
	enum pass_target pass;
	struct xdpb_device *target; /* With PASS_TAP and PASS_DEVICE. */
	xdpb_sink_fn sink;
	void *sink_arg;
	struct port_plan plan;
	uint32_t routed_link; /* What the set's mirror was last told. */

	bool has_port_id; /* Also if packet sockets serve it in its driver's place. */
	bool prepared;
	bool gone; /* It may come back. */
	bool lost;
	bool turned_gro_off;
	bool warned; /* Of the fault that `maintain` looks for. */
	struct xdpb_port *port;
	struct takeover *takeover; /* If Linux would receive. */
	struct nic *nic;
	struct af_xdp *af_xdp;
	struct iface *iface;
	struct tap *tap;
};

enum devices_stage {
	DEVICES_NEW,
	DEVICES_PREPARED,
	DEVICES_OPEN,
	DEVICES_STARTED,
	DEVICES_FAILED
};

struct xdpb_devices {
	struct xdpb_devices_opts opts;
	struct xdpb_prepare_opts needs; /* With its defaults filled in. */
	enum devices_stage stage;
	struct xdpb_device *first; /* A TAP device comes after the one that passes to it. */
	struct xdpb_datapath *datapath;
	struct xdpb_mirror *mirror;
	struct rte_mempool *pools[RTE_MAX_NUMA_NODES];
	bool plain_mbufs; /* Every frame is in one direct mbuf, and there is one pool. */
	bool chained_mbufs;
	uint64_t maintained_ns;
	uint64_t links_checked_ns;
};

#define FOR_EACH_DEVICE(device, devices)                                         \
	for (struct xdpb_device * (device) = (devices)->first; (device) != NULL; \
	     (device) = (device)->next)

extern const struct device_kind xdpb_af_xdp_kind;
extern const struct device_kind xdpb_iface_kind;
extern const struct device_kind xdpb_nic_kind;
extern const struct device_kind xdpb_tap_kind;

/* device.c */

void xdpb_devices_tell(const struct xdpb_devices *devices, enum xdpb_notice_level level,
                       const char *format, ...) __attribute__((format(printf, 3, 4)));
#define DEVICE_NOTE(device, ...) xdpb_devices_tell((device)->set, XDPB_NOTICE_INFO, __VA_ARGS__)
#define DEVICE_WARN(device, ...) xdpb_devices_tell((device)->set, XDPB_NOTICE_WARNING, __VA_ARGS__)

int xdpb_devices_check_stage(const struct xdpb_devices *devices, enum devices_stage stage);

/* On a return of true, no thread is receiving from the device, or will until `receives` is set. */
bool xdpb_device_pause(struct xdpb_device *device);

/* Tells the data path, the TAP device and the user of a change. */
void xdpb_device_set_link(struct xdpb_device *device, bool up);

/* The device may come back. */
void xdpb_device_note_removal(struct xdpb_device *device);
/* It will not. Returns -ENODEV. */
int xdpb_device_give_up(struct xdpb_device *device, const char *cause);

/* Each fills in a device that has its set and options. */
int xdpb_device_describe_ethdev(struct xdpb_device *device, uint16_t port_id);
int xdpb_device_describe_iface(struct xdpb_device *device, const char *name);
void xdpb_device_describe_tap(struct xdpb_device *tap, struct xdpb_device *beside,
                              const char *name);

/* pools.c */

int xdpb_devices_plan(struct xdpb_devices *devices);
int xdpb_devices_create_pools(struct xdpb_devices *devices);
/* Returns how many mbufs had not come back. */
uint64_t xdpb_devices_free_pools(struct xdpb_devices *devices);

/* The node for a device that is on none. */
unsigned int xdpb_devices_home_node(void);

/* device_ethdev.c: the steps of a DPDK port that af_xdp shares with the other drivers. */

int xdpb_device_plan_ethdev(struct xdpb_device *device);
int xdpb_device_open_ethdev(struct xdpb_device *device, struct xdpb_port_opts *opts);
int xdpb_device_configure(const struct xdpb_device *device);
int xdpb_device_start_driver(const struct xdpb_device *device);
bool xdpb_device_ethdev_has_link(const struct xdpb_device *device);
void xdpb_device_read_ethdev_losses(struct xdpb_device *device,
                                    struct xdpb_device_counters *losses);

/* device_linux.c */

/* For the devices that are read and written through descriptors. */
int xdpb_device_plan_descriptors(struct xdpb_device *device);
struct vnet_reader_opts xdpb_device_reader_opts(const struct xdpb_device *device);
int xdpb_device_add_sink(struct xdpb_device *device, xdpb_sink_fn sink, void *arg,
                         struct xdpb_port_opts *opts);

/* For a device on top of a Linux interface, which keeps its settings. */
int xdpb_device_prepare_interface(struct xdpb_device *device);

/* device_routes.c */

/* Tells the set's mirror, if any, of links that have gone or come back. */
void xdpb_devices_update_mirror(struct xdpb_devices *devices);

#endif
