/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The counters through DPDK's telemetry socket.
 *
 * Its commands cannot be withdrawn and run on a thread of its own, so they go through a list of the
 * controls that exist.
 */
#include <errno.h>
#include <stdlib.h>

#include <rte_telemetry.h>
#include <rte_version.h>

#include "control/state.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define RTE_TEL_UINT_VAL RTE_TEL_U64_VAL
#define rte_tel_data_add_array_uint rte_tel_data_add_array_u64
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

static LIST_HEAD(, xdpb_control) controls;
static pthread_mutex_t controls_lock = PTHREAD_MUTEX_INITIALIZER;

static int
list_ports(const char *command __rte_unused, const char *params __rte_unused,
           struct rte_tel_data *data)
{
	struct xdpb_control *control;

	rte_tel_data_start_array(data, RTE_TEL_UINT_VAL);
	pthread_mutex_lock(&controls_lock);
	LIST_FOREACH(control, &controls, telemetry_link) {
		XDPB_FOR_EACH_PORT(port, control)
			rte_tel_data_add_array_uint(data, port->ifindex);
	}
	pthread_mutex_unlock(&controls_lock);
	return 0;
}

/* Adds the counters of the ports with this ifindex, or with 0 of all. False if there is none. */
static bool
sum_counters(unsigned long ifindex, uint64_t *sums)
{
	struct xdpb_control *control;
	bool found = ifindex == 0;

	pthread_mutex_lock(&controls_lock);
	LIST_FOREACH(control, &controls, telemetry_link) {
		XDPB_FOR_EACH_PORT(port, control) {
			uint64_t values[XDPB_COUNTS];

			if (ifindex != 0 && port->ifindex != ifindex)
				continue;
			found = true;
			xdpb_datapath_read_counters(control->datapath, port, NULL, values,
			                            XDPB_COUNTS);
			for (uint32_t i = 0; i < XDPB_COUNTS; i++)
				sums[i] += values[i];
		}
	}
	pthread_mutex_unlock(&controls_lock);
	return found;
}

static int
show_stats(const char *command __rte_unused, const char *params, struct rte_tel_data *data)
{
	uint64_t sums[XDPB_COUNTS] = {0};
	unsigned long ifindex = 0;

	if (params != NULL && params[0] != '\0') {
		char *end = NULL;

		ifindex = strtoul(params, &end, 10);
		if (ifindex == 0 || *end != '\0')
			return -EINVAL;
	}
	if (!sum_counters(ifindex, sums))
		return -ENODEV;
	rte_tel_data_start_dict(data);
	for (uint32_t i = 0; i < XDPB_COUNTS; i++)
		rte_tel_data_add_dict_uint(data, xdpb_counter_at(i)->name, sums[i]);
	return 0;
}

static void
register_commands(void)
{
	rte_telemetry_register_cmd("/xdpburst/ports", list_ports,
	                           "Returns the ports' ifindexes. Takes no parameters");
	rte_telemetry_register_cmd("/xdpburst/stats", show_stats,
	                           "Returns the counters. Parameters: int ifindex (optional)");
}

void
xdpb_telemetry_add(struct xdpb_control *control)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_commands);
	pthread_mutex_lock(&controls_lock);
	LIST_INSERT_HEAD(&controls, control, telemetry_link);
	pthread_mutex_unlock(&controls_lock);
}

void
xdpb_telemetry_remove(struct xdpb_control *control)
{
	pthread_mutex_lock(&controls_lock);
	LIST_REMOVE(control, telemetry_link);
	pthread_mutex_unlock(&controls_lock);
}
