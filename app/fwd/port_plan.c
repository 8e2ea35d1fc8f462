/* SPDX-License-Identifier: BSD-3-Clause */
/* How large the mbufs are, and how each port is to be set up for them. */
#include "forwarder.h"

/* Lets a program grow a full-sized frame at either end. */
#define GROWTH_ROOM 384
#define MAX_DATA_ROOM 32768

/* One mbuf holds any frame, which keeps vector paths on and suits programs without xdp.frags. */
static uint32_t
choose_data_room(struct forwarder *forwarder)
{
	uint32_t room = RTE_MBUF_DEFAULT_DATAROOM + ROOM_AROUND_FRAME;

	FOR_EACH_PORT(port, forwarder)
		room = RTE_MAX(room, port_data_room(port->mtu) + GROWTH_ROOM);
	return forwarder->config.mbuf_size ?: RTE_MIN(room, (uint32_t)MAX_DATA_ROOM);
}

static enum status
plan_each_port(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		enum status status = port->kind->plan(forwarder, port);

		if (status != STATUS_OK)
			return status;
	}
	return STATUS_OK;
}

/* Any port may send what any other receives, so its transmit set-up depends on them all. */
enum status
ports_plan(struct forwarder *forwarder)
{
	enum status status;

	forwarder->data_room = choose_data_room(forwarder);
	status = plan_each_port(forwarder);
	if (status != STATUS_OK)
		return status;
	forwarder->plain_mbufs = true;
	FOR_EACH_PORT(port, forwarder) {
		forwarder->plain_mbufs &=
			port->plan.plain_rx && port->node == forwarder->ports->node;
		forwarder->chained_mbufs |= port->plan.chained_rx;
	}
	return plan_each_port(forwarder);
}

void
ports_replan_bursts(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		struct port trial = *port;

		if (port->kind->plan(forwarder, &trial) == STATUS_OK)
			port->plan.rx_burst = trial.plan.rx_burst;
	}
}
