/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters as totals, and as rates from one sample to the next. */
#include <unistd.h>

#include <rte_common.h>

#include "report.h"
#include "sample.h"
#include "verbs.h"

#define CLEAR_SCREEN "\033[H\033[J"

static enum status
take_sample(struct session *session, json_t **stats)
{
	struct request request;

	request_start(&request, "stats");
	return connection_call(&session->connection, &request, stats);
}

/* A port or a worker. In text it has as much as fits in a row of a table. */
static json_t *
row_of(json_t *holder, bool as_json)
{
	json_t *row = must(as_json ? json_copy(holder) : json_object());

	if (as_json) {
		json_object_del(row, "counters");
		sample_report(holder, row, true);
		return row;
	}
	COPY_MEMBERS(row, holder, "cpu", "name", "program");
	for (uint32_t i = 0; i < xdpb_counter_count(); i++)
		if (xdpb_counter_at(i)->kind <= XDPB_COUNTER_VERDICT)
			COPY_MEMBERS(row, json_object_get(holder, "counters"),
			             xdpb_counter_at(i)->name);
	COPY_MEMBERS(row, json_object_get(holder, "device"), "rx_missed", "rx_no_mbuf",
	             "rx_errors");
	return row;
}

enum status
verb_stats(struct session *session)
{
	static const char *const lists[] = {"ports", "workers"};
	bool as_json = session->config.shared.json;
	json_t *stats = NULL;
	enum status status = take_sample(session, &stats);

	if (status != STATUS_OK)
		return status;

	json_t *report = must(json_pack("{s:o}", "seconds", report_real(sample_seconds(stats))));
	sample_report(stats, report, as_json);
	for (size_t list = 0; list < RTE_DIM(lists); list++) {
		json_t *rows = json_object_get(stats, lists[list]);

		for (size_t i = 0; i < json_array_size(rows); i++)
			json_array_set_new(rows, i, row_of(json_array_get(rows, i), as_json));
	}
	COPY_MEMBERS(report, stats, "ports", "workers", "rings", "maps", "faults", "lost_events");
	report_print(stdout, report, as_json);
	json_decref(report);
	json_decref(stats);
	return STATUS_OK;
}

/* A row for the port, and one for each way in which its packets ended. */
static void
add_port_rates(json_t *report, const json_t *port, double seconds)
{
	json_t *row = must(json_object());

	COPY_MEMBERS(row, port, "name", "program");
	for (uint32_t i = 0; i < xdpb_counter_count(); i++) {
		const struct xdpb_counter *counter = xdpb_counter_at(i);
		double amount = (double)sample_count(port, counter->name);
		bool dropped = counter->kind == XDPB_COUNTER_DROPPED;

		if (counter->kind <= XDPB_COUNTER_VERDICT) {
			report_set_rate(row, counter->name, amount, seconds);
		} else if (amount > 0 && (dropped || counter->kind == XDPB_COUNTER_DELIVERED)) {
			json_t *end =
				must(json_pack("{s:O*, s:s}", "port", json_object_get(port, "name"),
			                       dropped ? "cause" : "way", counter->name));

			report_set_rate(end, "per_second", amount, seconds);
			json_array_append_new(
				json_object_get(report, dropped ? "dropped" : "delivered"), end);
		}
	}
	report_set_rate(
		row, "rx_missed",
		json_number_value(json_object_get(json_object_get(port, "device"), "rx_missed")),
		seconds);
	json_array_append_new(json_object_get(report, "ports_per_second"), row);
}

static void
add_worker_rates(json_t *report, const json_t *worker, double seconds)
{
	json_t *row = must(json_object());

	COPY_MEMBERS(row, worker, "cpu");
	report_set_rate(row, "received", (double)sample_count(worker, "received"), seconds);
	report_set_rate(row, "from_cpumap", (double)sample_count(worker, "cpumap_dequeued"),
	                seconds);
	json_array_append_new(json_object_get(report, "workers_per_second"), row);
}

/* A ratio is null while nothing has gone that way. */
static void
add_ratios(json_t *report, const json_t *total)
{
	static const char *const bulks[][3] = {
		{"rx", "received", "bursts"},
		{"tx", "tx_frames", "tx_bulks"},
		{"devmap", "devmap_frames", "devmap_bulks"},
		{"cpumap_enqueue", "cpumap_enqueued", "cpumap_enqueue_bulks"},
		{"cpumap_dequeue", "cpumap_dequeued", "cpumap_dequeue_bulks"},
	};
	double cached = (double)sample_count(total, "recycled_cached");
	json_t *sizes = must(json_object());

	for (size_t i = 0; i < RTE_DIM(bulks); i++)
		json_object_set_new(sizes, bulks[i][0],
		                    report_real((double)sample_count(total, bulks[i][1]) /
		                                (double)sample_count(total, bulks[i][2])));
	json_object_set_new(report, "bulk_sizes", sizes);
	json_object_set_new(report, "gro_ratio",
	                    report_real((double)sample_count(total, "gro_in") /
	                                (double)sample_count(total, "gro_out")));
	json_object_set_new(report, "recycled_to_cache_percent",
	                    report_real(100 * cached /
	                                (cached + (double)sample_count(total, "recycled_ring"))));
}

static bool
agree_on(const json_t *first, const json_t *second, const char *key)
{
	return json_equal(json_object_get(first, key), json_object_get(second, key));
}

static json_t *
fault_rates(const json_t *now, const json_t *before, double seconds)
{
	json_t *faults = must(json_deep_copy(json_object_get(now, "faults")) ?: json_array());
	const json_t *earlier;
	json_t *fault;
	size_t i;
	size_t j;

	json_array_foreach(faults, i, fault) {
		double amount = json_number_value(json_object_get(fault, "failures"));

		json_array_foreach(json_object_get(before, "faults"), j, earlier) {
			if (agree_on(fault, earlier, "port") &&
			    agree_on(fault, earlier, "program") &&
			    agree_on(fault, earlier, "instruction") &&
			    agree_on(fault, earlier, "check"))
				amount -= json_number_value(json_object_get(earlier, "failures"));
		}
		report_set_rate(fault, "per_second", amount, seconds);
	}
	return faults;
}

static json_t *
rates_between(const json_t *before, const json_t *now)
{
	json_t *span = sample_since(now, before);
	const double seconds = sample_seconds(span);
	json_t *report = must(json_pack("{s:o, s:[], s:[], s:[], s:[]}", "seconds",
	                                report_real(sample_seconds(now)), "ports_per_second",
	                                "delivered", "dropped", "workers_per_second"));
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(span, "ports"), i, row)
		add_port_rates(report, row, seconds);
	json_array_foreach(json_object_get(span, "workers"), i, row)
		add_worker_rates(report, row, seconds);
	add_ratios(report, span);
	COPY_MEMBERS(report, now, "rings", "maps", "lost_events");
	json_object_set_new(report, "faults", fault_rates(now, before, seconds));
	json_decref(span);
	return report;
}

static void
show_rates(const json_t *before, const json_t *now, bool as_json)
{
	json_t *report = rates_between(before, now);

	if (as_json) {
		json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(12));
	} else {
		fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "", stdout);
		report_print(stdout, report, false);
	}
	putchar('\n');
	fflush(stdout);
	json_decref(report);
}

enum status
verb_watch(struct session *session)
{
	const struct ctl_config *config = &session->config;
	json_t *before = NULL;
	enum status status = take_sample(session, &before);

	connection_catch_signals(&session->connection);
	for (uint64_t shown = 0; status == STATUS_OK && session_wants_more(session, shown);
	     shown++) {
		json_t *now = NULL;

		if (session_has_ended(connection_pause(&session->connection, config->interval_ms)))
			break;
		status = take_sample(session, &now);
		if (status == STATUS_OK)
			show_rates(before, now, config->shared.json);
		json_decref(before);
		before = now;
	}
	json_decref(before);
	return status;
}
