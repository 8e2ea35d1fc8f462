/* SPDX-License-Identifier: BSD-3-Clause */
/* Everything that is counted, as JSON. */
#include <rte_ethdev.h>

#include "common/clock.h"
#include "control/commands.h"
#include "map/events.h"
#include "runtime/describe.h"

static json_t *
read_counters(const struct xdpb_control *control, const struct xdpb_port *port,
              const struct xdpb_worker *worker)
{
	uint64_t values[XDPB_COUNTS];
	json_t *counters = json_object();

	xdpb_datapath_read_counters(control->datapath, port, worker, values, XDPB_COUNTS);
	for (uint32_t i = 0; i < XDPB_COUNTS; i++)
		counters = xdpb_describe_set(counters, xdpb_counter_at(i)->name,
		                             json_integer((json_int_t)values[i]));
	return counters;
}

static bool
read_device(const struct xdpb_control *control, const struct xdpb_port *port,
            struct xdpb_device_counters *device)
{
	const struct xdpb_control_opts *opts = &control->opts;
	struct rte_eth_stats stats;

	if (port->sink != NULL)
		return opts->read_device != NULL && opts->read_device(port, device, opts->arg);
	if (rte_eth_stats_get(port->ethdev, &stats) != 0)
		return false;
	*device = (struct xdpb_device_counters){stats.imissed, stats.rx_nombuf, stats.ierrors,
	                                        stats.oerrors};
	return true;
}

static json_t *
port_stats(struct xdpb_control *control, const struct xdpb_port *port)
{
	json_t *row = xdpb_describe_set(xdpb_control_describe_port(control, port), "counters",
	                                read_counters(control, port, NULL));
	struct xdpb_device_counters device = {0};

	if (!read_device(control, port, &device))
		return row;
	return xdpb_describe_set(
		row, "device",
		json_pack("{s:I, s:I, s:I, s:I}", "rx_missed", (json_int_t)device.rx_missed,
	                  "rx_no_mbuf", (json_int_t)device.rx_no_mbuf, "rx_errors",
	                  (json_int_t)device.rx_errors, "tx_errors", (json_int_t)device.tx_errors));
}

static void
add_to(json_t *object, const char *key, uint32_t amount)
{
	json_t *number = json_object_get(object, key);

	json_integer_set(number, json_integer_value(number) + amount);
}

/* Two objects may each have a ring of one name, and those count as one. */
static void
add_ring(const struct xdpb_ring_state *ring, void *arg)
{
	json_t **rings = arg;
	const char *id = ring->map != NULL ? "cpu" : "xsk";
	json_t *row = json_pack("{s:o*, s:I, s:I, s:I}", "map", xdpb_describe_text(ring->map), id,
	                        (json_int_t)ring->id, "depth", (json_int_t)ring->depth, "capacity",
	                        (json_int_t)ring->capacity);
	json_t *other;
	size_t i;

	json_array_foreach(*rings, i, other) {
		if (json_equal(json_object_get(other, "cpu"), json_object_get(row, "cpu")) &&
		    json_equal(json_object_get(other, "map"), json_object_get(row, "map"))) {
			add_to(other, "depth", ring->depth);
			add_to(other, "capacity", ring->capacity);
			json_decref(row);
			return;
		}
	}
	*rings = xdpb_describe_append(*rings, row);
}

static json_t *
list_faults(struct xdpb_control *control)
{
	struct xdpb_running running;
	json_t *faults = json_array();

	xdpb_control_running(control, &running);
	for (uint32_t i = 0; i < running.count; i++) {
		size_t first = json_array_size(faults);

		faults = xdpb_describe_faults(faults, running.objects[i]);
		for (size_t j = first; j < json_array_size(faults); j++)
			json_object_set_new(
				json_array_get(faults, j), "port",
				json_string(xdpb_control_port_name(control, running.ports[i])));
	}
	return faults;
}

static bool
is_listed_earlier(const struct xdpb_running *running, uint32_t index, const struct xdpb_map *map)
{
	for (uint32_t i = 0; i < index; i++)
		if (xdpb_object_entry_of(running->objects[i], map) != NULL)
			return true;
	return false;
}

/* The maps that can fill up, each once and with the first port that has it. */
static json_t *
list_maps(struct xdpb_control *control)
{
	struct xdpb_running running;
	struct xdpb_map_usage usage;
	json_t *maps = json_array();

	xdpb_control_running(control, &running);
	for (uint32_t i = 0; i < running.count; i++) {
		for (uint32_t j = 0; j < running.objects[i]->maps.count; j++) {
			const struct xdpb_map *map = running.objects[i]->maps.items[j]->map;

			if (!xdpb_map_get_usage(map, &usage) || is_listed_earlier(&running, i, map))
				continue;

			json_t *row = json_pack("{s:o, s:s, s:I}", "map",
			                        xdpb_describe_text(map->def.name), "port",
			                        xdpb_control_port_name(control, running.ports[i]),
			                        "max_entries", (json_int_t)map->def.max_entries);
			maps = xdpb_describe_append(maps, xdpb_describe_usage(row, map));
		}
	}
	return maps;
}

/* `name` is NULL for the buffer of bpf_printk(). */
static json_t *
add_lost_events(json_t *list, const struct xdpb_map *source, const char *name, const char *port)
{
	uint64_t lost = xdpb_events_lost(source);
	const char *kind = source->def.type == BPF_MAP_TYPE_RINGBUF ? "ringbuf" : "perf";

	if (lost == 0)
		return list;
	return xdpb_describe_append(list, json_pack("{s:s, s:o*, s:s, s:I}", "event",
	                                            name != NULL ? kind : "printk", "map",
	                                            xdpb_describe_text(name), "port", port, "lost",
	                                            (json_int_t)lost));
}

static json_t *
list_lost_events(struct xdpb_control *control)
{
	struct xdpb_running running;
	json_t *list = json_array();

	xdpb_control_running(control, &running);
	for (uint32_t i = 0; i < running.count; i++) {
		const char *port = xdpb_control_port_name(control, running.ports[i]);

		list = add_lost_events(list, running.objects[i]->origin->log, NULL, port);
		for (uint32_t j = 0; j < running.objects[i]->maps.count; j++) {
			const struct xdpb_map *map = running.objects[i]->maps.items[j]->map;

			if (!is_listed_earlier(&running, i, map))
				list = add_lost_events(list, map, map->def.name, port);
		}
	}
	return list;
}

json_t *
xdpb_control_stats(struct xdpb_control *control)
{
	struct xdpb_datapath *datapath = control->datapath;
	json_t *ports = json_array();
	json_t *workers = json_array();
	json_t *rings = json_array();

	XDPB_FOR_EACH_PORT(port, control)
		ports = xdpb_describe_append(ports, port_stats(control, port));
	for (uint32_t i = 0; i < xdpb_worker_count(datapath); i++) {
		const struct xdpb_worker *worker = datapath->workers[i];

		workers = xdpb_describe_append(
			workers, json_pack("{s:I, s:o}", "cpu", (json_int_t)worker->cpu, "counters",
		                           read_counters(control, NULL, worker)));
	}
	xdpb_datapath_for_each_ring(datapath, add_ring, (void *)&rings);
	return json_pack("{s:f, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "seconds",
	                 (double)(xdpb_clock_ns() - control->start_ns) / 1e9, "counters",
	                 read_counters(control, NULL, NULL), "ports", ports, "workers", workers,
	                 "rings", rings, "maps", list_maps(control), "faults", list_faults(control),
	                 "lost_events", list_lost_events(control));
}

int
xdpb_command_stats(struct xdpb_request *request)
{
	return xdpb_request_reply(request, xdpb_control_stats(request->control));
}
