/* SPDX-License-Identifier: BSD-3-Clause */
/* The statistics in Prometheus's text format, version 0.0.4. */
#include <string.h>

#include "common/error.h"
#include "control/commands.h"

enum {
	MAX_LABELS = 7,
	NAME_SIZE = 64,
};

/* One sample for each row of a list in the statistics. */
struct family {
	const char *name;
	const char *help;
	const char *list;
	const char *group; /* the member of a row that holds the value, if any */
	const char *value; /* NULL for a constant 1 */
	const char *labels[MAX_LABELS + 1];
};

static const struct family families[] = {
	{"port_up", "Whether the port can send", "ports", NULL, "up", {"name"}},
	{"port_info",
         "What runs on the port",
         "ports",
         NULL,
         NULL,
         {"name", "ifindex", "object", "program"}},
	{"rx_missed_packets_total",
         "Packets that the device found no room for",
         "ports",
         "device",
         "rx_missed",
         {"name"}},
	{"rx_no_mbuf_total",
         "Failures to refill an RX queue",
         "ports",
         "device",
         "rx_no_mbuf",
         {"name"}},
	{"rx_errors_total", "Bad packets received", "ports", "device", "rx_errors", {"name"}},
	{"tx_errors_total",
         "Packets that the device failed to send",
         "ports",
         "device",
         "tx_errors",
         {"name"}},
	{"received_packets_total",
         "Packets handed to the data path",
         "ports",
         "counters",
         "received",
         {"name"}},
	{"worker_received_packets_total",
         "Packets that a worker received",
         "workers",
         "counters",
         "received",
         {"cpu"}},
	{"worker_cpumap_packets_total",
         "Frames that a worker took from cpumap rings",
         "workers",
         "counters",
         "cpumap_dequeued",
         {"cpu"}},
	{"ring_depth",
         "Frames in a cpumap or socket ring",
         "rings",
         NULL,
         "depth",
         {"map", "cpu", "xsk"}},
	{"ring_capacity",
         "Frames that the ring can hold",
         "rings",
         NULL,
         "capacity",
         {"map", "cpu", "xsk"}},
	{"map_entries", "Entries in the map", "maps", NULL, "entries", {"port", "map"}},
	{"map_max_entries",
         "Entries that the map can hold",
         "maps",
         NULL,
         "max_entries",
         {"port", "map"}},
	{"map_evictions_total",
         "Entries that made way for others",
         "maps",
         NULL,
         "evictions",
         {"port", "map"}},
	{"map_refusals_total",
         "Entries refused because the map was full",
         "maps",
         NULL,
         "refusals",
         {"port", "map"}},
	{"lost_events_total",
         "Records that found their buffer full",
         "lost_events",
         NULL,
         "lost",
         {"port", "event", "map"}},
	{"guard_failures_total",
         "Packets aborted at a place in a program",
         "faults",
         NULL,
         "failures",
         {"port", "program", "check", "function", "instruction", "file", "line"}},
};

/* A sample for each port and each counter of a kind, whose name is a label. */
static const struct breakdown {
	enum xdpb_counter_kind kind;
	const char *label;
	const char *name;
	const char *help;
} breakdowns[] = {
	{XDPB_COUNTER_VERDICT, "verdict", "verdict_packets_total",
         "Packets by the program's verdict"},
	{XDPB_COUNTER_DELIVERED, "way", "delivered_packets_total", "Packets by how they left"},
	{XDPB_COUNTER_DROPPED, "cause", "dropped_packets_total",
         "Packets by why they were dropped"},
};

static void
write_heading(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP xdpburst_%s %s\n# TYPE xdpburst_%s %s\n", name, help, name,
	        strstr(name, "_total") != NULL ? "counter" : "gauge");
}

/* The text has no control characters. */
static void
write_label(FILE *out, const char *separator, const char *name, const json_t *value)
{
	fprintf(out, "%s%s=\"", separator, strcmp(name, "name") == 0 ? "port" : name);
	if (json_is_integer(value))
		fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	for (const char *at = json_string_value(value); at != NULL && *at != '\0'; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

static void
write_value(FILE *out, const json_t *value)
{
	fprintf(out, "} %" JSON_INTEGER_FORMAT "\n",
	        json_is_boolean(value) ? json_is_true(value) : json_integer_value(value));
}

static void
write_family(FILE *out, const json_t *stats, const struct family *family)
{
	const json_t *row;
	size_t i;

	write_heading(out, family->name, family->help);
	json_array_foreach(json_object_get(stats, family->list), i, row) {
		const json_t *holder = family->group ? json_object_get(row, family->group) : row;
		const char *separator = "";

		if (holder == NULL)
			continue;
		fprintf(out, "xdpburst_%s{", family->name);
		for (const char *const *label = family->labels; *label != NULL; label++) {
			if (json_object_get(row, *label) == NULL)
				continue;
			write_label(out, separator, *label, json_object_get(row, *label));
			separator = ",";
		}
		write_value(out,
		            family->value ? json_object_get(holder, family->value) : json_true());
	}
}

static void
write_breakdown(FILE *out, const json_t *stats, const struct breakdown *breakdown)
{
	const json_t *port;
	size_t i;

	write_heading(out, breakdown->name, breakdown->help);
	json_array_foreach(json_object_get(stats, "ports"), i, port) {
		for (uint32_t j = 0; j < XDPB_COUNTS; j++) {
			const struct xdpb_counter *counter = xdpb_counter_at(j);

			if (counter->kind != breakdown->kind)
				continue;
			fprintf(out, "xdpburst_%s{", breakdown->name);
			write_label(out, "", "port", json_object_get(port, "name"));
			fprintf(out, ",%s=\"%s\"", breakdown->label, counter->name);
			write_value(out, json_object_get(json_object_get(port, "counters"),
			                                 counter->name));
		}
	}
}

static void
write_detail(FILE *out, const json_t *stats, const struct xdpb_counter *counter)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s_total", counter->name);
	write_family(
		out, stats,
		&(struct family){
			name, counter->description, "ports", "counters", counter->name, {"name"}});
}

int
xdpb_command_metrics(struct xdpb_request *request)
{
	json_t *stats = xdpb_control_stats(request->control);
	int err = stats != NULL ? xdpb_request_reply_text(request) : xdpb_fail_memory();

	for (size_t i = 0; err == 0 && i < RTE_DIM(families); i++)
		write_family(request->out, stats, &families[i]);
	for (size_t i = 0; err == 0 && i < RTE_DIM(breakdowns); i++)
		write_breakdown(request->out, stats, &breakdowns[i]);
	for (uint32_t i = 0; err == 0 && i < XDPB_COUNTS; i++)
		if (xdpb_counter_at(i)->kind == XDPB_COUNTER_DETAIL)
			write_detail(request->out, stats, xdpb_counter_at(i));
	json_decref(stats);
	return err;
}
