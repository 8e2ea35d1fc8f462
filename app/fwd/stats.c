/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats.h"

#include <stdlib.h>

#include "clock.h"
#include "progress.h"
#include "report.h"

json_t *
stats_sample(const struct forwarder *forwarder)
{
	char *text = must(xdpb_control_describe(forwarder->control));
	json_t *sample = must(json_loads(text, 0, NULL));

	free(text);
	json_object_set_new(sample, "seconds",
	                    json_real((double)(clock_now_ns() - forwarder->start_ns) / NS_PER_S));
	return sample;
}

json_t *
stats_find_port(const json_t *sample, const struct port *port)
{
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(sample, "ports"), i, row)
		if (json_integer_value(json_object_get(row, "ifindex")) == port->info->ifindex)
			return row;
	return NULL;
}

json_t *
stats_describe_port(const json_t *sample, const struct port *port)
{
	json_t *row = must(json_object());

	COPY_MEMBERS(row, stats_find_port(sample, port), "number", "name", "ifindex", "up",
	             "program");
	return row;
}

json_t *
stats_port_row(const json_t *sample, const struct port *port)
{
	static const char *const losses[] = {"rx_missed", "rx_no_mbuf", "rx_errors"};
	const json_t *counts = stats_find_port(sample, port);
	json_t *row = stats_describe_port(sample, port);
	uint64_t sent = sample_count(counts, "forwarded") + sample_count(counts, "transmitted") +
	                sample_count(counts, "redirected") + sample_count(counts, "copies_sent");
	uint64_t dropped = 0;

	if (port->is_tap)
		sent += sample_count(stats_find_port(sample, port->next), "passed");
	for (uint32_t i = 0; i < xdpb_counter_count(); i++)
		if (xdpb_counter_at(i)->kind == XDPB_COUNTER_DROPPED)
			dropped += sample_count(counts, xdpb_counter_at(i)->name);
	report_set_count(row, "received", sample_count(counts, "received"));
	report_set_count(row, "sent", sent);
	report_set_count(row, "dropped", dropped);
	for (size_t i = 0; i < RTE_DIM(losses); i++)
		report_set_count(row, losses[i],
		                 json_integer_value(json_object_get(
					 json_object_get(counts, "device"), losses[i])));
	return row;
}

void
stats_add_port_rates(json_t *row, const json_t *span, const struct port *port)
{
	static const char *const rates[][2] = {
		{"received", "received_pps"}, {"sent", "sent_pps"}, {"dropped", "dropped_pps"}};
	json_t *growth = stats_port_row(span, port);

	for (size_t i = 0; i < RTE_DIM(rates); i++)
		report_set_rate(row, rates[i][1],
		                json_number_value(json_object_get(growth, rates[i][0])),
		                sample_seconds(span));
	json_decref(growth);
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
list_faults(const json_t *sample)
{
	json_t *faults = must(json_array());
	json_t *fault;
	size_t i;

	json_array_foreach(json_object_get(sample, "faults"), i, fault) {
		json_t *row = must(json_object());

		COPY_MEMBERS(row, fault, "failures", "program");
		json_object_update(row, fault);
		json_object_del(row, "port");
		json_array_append_new(faults, row);
	}
	return faults;
}

json_t *
stats_report(struct forwarder *forwarder, const json_t *sample)
{
	json_t *report = describe_operand(forwarder);
	json_t *ports = must(json_array());
	json_t *workers = must(json_array());
	const json_t *worker;
	size_t i;

	json_object_set_new(report, "seconds", report_real(sample_seconds(sample)));
	sample_report(sample, report, forwarder->config.shared.json);
	json_object_set_new(report, "faults", list_faults(sample));
	events_report(&forwarder->config.events, report, forwarder->config.shared.json);
	FOR_EACH_PORT(port, forwarder)
		json_array_append_new(ports, stats_port_row(sample, port));
	json_object_set_new(report, "ports", ports);
	json_array_foreach(json_object_get(sample, "workers"), i, worker) {
		json_t *row = must(json_object());

		COPY_MEMBERS(row, worker, "cpu");
		report_set_count(row, "queues", forwarder->workers[i].source_count);
		report_set_count(row, "received", sample_count(worker, "received"));
		report_set_count(row, "from_cpumap", sample_count(worker, "cpumap_dequeued"));
		json_array_append_new(workers, row);
	}
	json_object_set_new(report, "workers", workers);
	return report;
}

json_t *
stats_report_with_rates(struct forwarder *forwarder, json_t **last)
{
	json_t *sample = stats_sample(forwarder);
	json_t *span = sample_since(sample, *last);
	json_t *report = stats_report(forwarder, sample);
	json_t *rows = must(json_array());

	FOR_EACH_PORT(port, forwarder) {
		json_t *row = must(json_object());

		COPY_MEMBERS(row, stats_find_port(span, port), "name");
		stats_add_port_rates(row, span, port);
		json_array_append_new(rows, row);
	}
	json_object_set_new(report, "rates", rows);
	json_decref(span);
	json_decref(*last);
	*last = sample;
	return report;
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
	json_decref(report);
}
