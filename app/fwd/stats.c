/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats.h"

#include <stdlib.h>

#include "clock.h"
#include "counters.h"
#include "progress.h"
#include "report.h"

static uint64_t *
read_counters(const struct forwarder *forwarder, const struct xdpb_port *port,
              const struct xdpb_worker *worker)
{
	uint64_t *values = must(calloc(xdpb_counter_count(), sizeof(*values)));

	xdpb_datapath_read_counters(forwarder->datapath, port, worker, values,
	                            xdpb_counter_count());
	return values;
}

static uint64_t
value_of(const uint64_t *values, const char *name)
{
	return values[xdpb_counter_find(name)];
}

static uint64_t
dropped_of(const uint64_t *values)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < xdpb_counter_count(); i++)
		if (xdpb_counter_at(i)->kind == XDPB_COUNTER_DROPPED)
			sum += values[i];
	return sum;
}

static uint64_t
sent_of(const uint64_t *values)
{
	return value_of(values, "forwarded") + value_of(values, "transmitted") +
	       value_of(values, "redirected") + value_of(values, "copies_sent");
}

uint64_t
stats_received(const struct forwarder *forwarder)
{
	uint64_t *values = read_counters(forwarder, NULL, NULL);
	uint64_t received = value_of(values, "received");

	free(values);
	return received;
}

json_t *
stats_port_counts(const struct forwarder *forwarder, struct port *port)
{
	uint64_t *values = read_counters(forwarder, port->handle, NULL);
	uint64_t sent = sent_of(values);
	const struct xdpb_device_counters losses = *xdpb_device_read_counters(port->device);
	json_t *row = must(json_object());

	if (port_is_tap(port)) {
		uint64_t *beside = read_counters(forwarder, port->next->handle, NULL);

		sent += value_of(beside, "passed");
		free(beside);
	}
	report_set_count(row, "received", value_of(values, "received"));
	report_set_count(row, "sent", sent);
	report_set_count(row, "dropped", dropped_of(values));
	report_set_count(row, "rx_missed", losses.rx_missed);
	report_set_count(row, "rx_no_mbuf", losses.rx_no_mbuf);
	report_set_count(row, "rx_errors", losses.rx_errors);
	free(values);
	return row;
}

static json_t *
driver_counters(uint16_t port_id)
{
	const int count = RTE_MAX(rte_eth_xstats_get_names(port_id, NULL, 0), 0);
	struct rte_eth_xstat_name *names = must(calloc((size_t)count + 1, sizeof(*names)));
	struct rte_eth_xstat *values = must(calloc((size_t)count + 1, sizeof(*values)));
	json_t *counters = must(json_object());

	if (rte_eth_xstats_get_names(port_id, names, (unsigned int)count) == count &&
	    rte_eth_xstats_get(port_id, values, (unsigned int)count) == count)
		for (int i = 0; i < count; i++)
			report_set_count(counters, names[values[i].id].name, values[i].value);
	free(values);
	free(names);
	return counters;
}

json_t *
stats_port_extended(const struct forwarder *forwarder, const struct port *port)
{
	uint64_t *values = read_counters(forwarder, port->handle, NULL);
	json_t *counts = must(json_object());

	counters_report(values, counts, true);
	free(values);
	if (port->info->is_ethdev)
		json_object_set_new(counts, "driver", driver_counters(port->number));
	return counts;
}

json_t *
stats_since(json_t *counts, const json_t *earlier)
{
	json_t *growth, *value;
	const char *key;

	if (json_is_integer(counts))
		return must(json_integer(json_integer_value(counts) - json_integer_value(earlier)));
	growth = must(json_object());
	json_object_foreach(counts, key, value)
		json_object_set_new(growth, key, stats_since(value, json_object_get(earlier, key)));
	return growth;
}

json_t *
stats_describe_port(const struct forwarder *forwarder, const struct port *port)
{
	const struct xdpb_program *program = programs_running_on(forwarder, port);
	json_t *row = must(json_object());

	json_object_set_new(row, "number",
	                    port_is_tap(port) ? json_null() : json_integer(port->number));
	json_object_set_new(row, "name", report_string(port->name));
	report_set_count(row, "ifindex", port->ifindex);
	json_object_set_new(row, "up", json_boolean(port->info->up));
	json_object_set_new(row, "program",
	                    program != NULL ? report_string(xdpb_program_name(program))
	                                    : json_null());
	return row;
}

static json_t *
port_row(const struct forwarder *forwarder, struct port *port)
{
	json_t *row = stats_describe_port(forwarder, port);

	json_object_update_new(row, stats_port_counts(forwarder, port));
	return row;
}

static json_t *
describe_operand(const struct forwarder *forwarder)
{
	struct subject subject = {0};

	if (forwarder->operand != NULL)
		subject.program = programs_running_on(forwarder, forwarder->operand_port);
	if (subject.program == NULL)
		return must(json_object());
	subject.path = xdpb_object_name(xdpb_program_object(subject.program));
	return subject_report(&subject);
}

static json_t *
gather_faults(struct forwarder *forwarder)
{
	json_t *faults = must(json_array());
	struct xdpb_object *object;

	for (unsigned int at = 0; (object = programs_next_object(forwarder, &at)) != NULL;) {
		json_t *part = must(json_object());

		faults_report(object, part);
		json_array_extend(faults, json_object_get(part, "faults"));
		json_decref(part);
	}
	return faults;
}

static json_t *
worker_row(const struct forwarder *forwarder, const struct worker *worker)
{
	uint64_t *values = read_counters(forwarder, NULL, worker->handle);
	json_t *row = must(json_object());

	report_set_count(row, "cpu", worker->cpu);
	report_set_count(row, "queues", worker->source_count);
	report_set_count(row, "received", value_of(values, "received"));
	report_set_count(row, "from_cpumap", value_of(values, "cpumap_dequeued"));
	free(values);
	return row;
}

json_t *
stats_report(struct forwarder *forwarder)
{
	uint64_t *values = read_counters(forwarder, NULL, NULL);
	uint64_t milliseconds = (clock_now_ns() - forwarder->start_ns) / 1000000;
	json_t *report = describe_operand(forwarder);
	json_t *ports = must(json_array());
	json_t *workers = must(json_array());

	json_object_set_new(report, "seconds", report_real((double)milliseconds / 1000));
	counters_report(values, report, forwarder->config.shared.json);
	free(values);
	json_object_set_new(report, "faults", gather_faults(forwarder));
	events_report(&forwarder->config.events, report, forwarder->config.shared.json);
	FOR_EACH_PORT(port, forwarder)
		json_array_append_new(ports, port_row(forwarder, port));
	json_object_set_new(report, "ports", ports);
	for (unsigned int i = 0; i < forwarder->worker_count; i++)
		json_array_append_new(workers, worker_row(forwarder, &forwarder->workers[i]));
	json_object_set_new(report, "workers", workers);
	return report;
}

/* Jansson reads a member of NULL as 0. */
static double
growth(const json_t *now, const json_t *earlier, const char *key)
{
	return json_number_value(json_object_get(now, key)) -
	       json_number_value(json_object_get(earlier, key));
}

void
stats_add_port_rates(json_t *row, const json_t *counts, const json_t *earlier, double seconds)
{
	static const char *const rates[][2] = {
		{"received", "received_pps"}, {"sent", "sent_pps"}, {"dropped", "dropped_pps"}};

	for (size_t i = 0; i < RTE_DIM(rates); i++)
		report_set_rate(row, rates[i][1], growth(counts, earlier, rates[i][0]), seconds);
}

void
stats_add_rates(json_t *report, const json_t *earlier)
{
	double seconds = RTE_MAX(growth(report, earlier, "seconds"), 0.01);
	json_t *rows = must(json_array());
	const json_t *port;
	size_t i;

	json_array_foreach(json_object_get(report, "ports"), i, port) {
		const json_t *before = json_array_get(json_object_get(earlier, "ports"), i);
		json_t *row = must(json_object());

		json_object_set(row, "name", json_object_get(port, "name"));
		stats_add_port_rates(row, port, before, seconds);
		json_array_append_new(rows, row);
	}
	json_object_set_new(report, "rates", rows);
}

void
stats_print(const struct forwarder *forwarder, json_t *report)
{
	const struct fwd_config *config = &forwarder->config;
	FILE *out = outputs_summary_stream(&forwarder->outputs);
	const bool one_of_many = config->stats_period != 0 || config->interactive;

	progress_clear();
	if (config->shared.json && one_of_many)
		json_dumpf(report, out, JSON_COMPACT | JSON_REAL_PRECISION(12));
	else
		report_print(out, report, config->shared.json);
	if (one_of_many)
		fputc('\n', out);
	fflush(out);
}
