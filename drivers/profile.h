/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Port profiles: pure functions from what a device reports and what the user asks for to an
 * ethdev configuration that keeps the driver's fast paths.
 */
#ifndef XDPB_DRIVERS_PROFILE_H
#define XDPB_DRIVERS_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_ethdev.h>

#define PLAN_MAX_WARNINGS 8
#define PLAN_TEXT_SIZE 200

struct port_request {
	const char *devargs; /* As given to the EAL, or NULL. */
	uint16_t rx_queues;
	uint16_t tx_queues;      /* A wish: workers share queues if the device has fewer. */
	uint16_t rx_descriptors; /* 0 leaves the choice to the profile. */
	uint16_t tx_descriptors; /* Likewise. */
	uint16_t burst;
	uint16_t mtu;
	uint16_t data_room; /* Of the pool's mbufs, headroom included. */
	uint16_t simd_bits; /* The EAL's limit on vector width. */
	/* Everything sent will be a direct, unchained, unshared mbuf of one pool. */
	bool plain_tx;
	bool chained_tx; /* Chains may be sent. */
	bool rss_symmetric;
	bool rx_timestamps;
};

struct port_plan {
	const char *profile;
	struct rte_eth_conf conf;
	struct rte_eth_rxconf rx_conf;
	struct rte_eth_txconf tx_conf;
	uint16_t rx_queues;
	uint16_t tx_queues;
	uint16_t rx_descriptors;
	uint16_t tx_descriptors;
	uint16_t rx_burst;   /* What to ask the driver for; it may exceed the request's burst. */
	uint16_t burst_step; /* A power of two, of which `rx_burst` is a multiple. */
	uint32_t held_mbufs; /* The most that the device keeps at a time. */
	bool chained_rx;     /* A frame may arrive in several mbufs. */
	/* Every frame arrives in one direct, unshared mbuf of the queue's pool. */
	bool plain_rx;
	/* What is sent waits in the receive queues, which closing does not empty. */
	bool loops_back;
	bool needs_page_per_mbuf; /* See XDPB_POOL_PAGE_PER_MBUF. */
	bool needs_set_mtu;       /* The driver may overlook the MTU in `conf`. */
	unsigned int warning_count;
	char warnings[PLAN_MAX_WARNINGS][PLAN_TEXT_SIZE]; /* Each ends with its cure. */
	char refusal[PLAN_TEXT_SIZE];
};

/* The smallest data room with which every driver puts a frame of this MTU in one mbuf. */
uint32_t xdpb_port_data_room(uint32_t mtu);

/* Returns false, with the cause in plan->refusal, if the device cannot do what is asked. */
bool xdpb_port_plan(const struct rte_eth_dev_info *device, const struct port_request *request,
                    struct port_plan *plan);

#endif
