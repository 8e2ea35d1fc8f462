/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters as totals, and as rates from one sample to the next. */
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "counters.h"
#include "report.h"
#include "verbs.h"

#define CLEAR_SCREEN "\033[H\033[J"

static enum status
take_sample(struct session *session, json_t **stats)
{
	struct request request;

	request_start(&request, "stats");
	return connection_call(&session->connection, &request, stats);
}

/* Jansson reads a member of NULL as 0. */
static double
count_of(const json_t *holder, const char *name)
{
	return json_number_value(json_object_get(json_object_get(holder, "counters"), name));
}

static void
copy_member(json_t *to, const json_t *from, const char *key)
{
	json_object_set(to, key, json_object_get(from, key));
}

/* Puts the groups that every command reports in the place of the flat "counters". */
static void
group_counters(json_t *report, json_t *holder, bool with_zeros)
{
	uint64_t *values = must(calloc(xdpb_counter_count(), sizeof(*values)));
	const json_t *counters = json_object_get(holder, "counters");

	for (uint32_t i = 0; i < xdpb_counter_count(); i++)
		values[i] = json_integer_value(json_object_get(counters, xdpb_counter_at(i)->name));
	json_object_del(holder, "counters");
	counters_report(values, report, with_zeros);
	free(values);
}

/* A port or a worker, with as much as fits in a row of a table. */
static void
flatten(json_t *row)
{
	const json_t *counters = json_object_get(row, "counters");

	for (uint32_t i = 0; i < xdpb_counter_count(); i++) {
		if (xdpb_counter_at(i)->kind <= XDPB_COUNTER_VERDICT)
			copy_member(row, counters, xdpb_counter_at(i)->name);
	}
	copy_member(row, json_object_get(row, "device"), "rx_missed");
	copy_member(row, json_object_get(row, "device"), "rx_no_mbuf");
	copy_member(row, json_object_get(row, "device"), "rx_errors");
	json_object_del(row, "device");
	json_object_del(row, "object");
	json_object_del(row, "number");
	json_object_del(row, "ifindex");
	json_object_del(row, "up");
	json_object_del(row, "counters");
}

enum status
verb_stats(struct session *session)
{
	static const char *const lists[] = {"ports", "workers", "rings",
	                                    "maps",  "faults",  "lost_events"};
	bool as_json = session->config.shared.json;
	json_t *stats = NULL;
	enum status status = take_sample(session, &stats);

	if (status != STATUS_OK)
		return status;

	json_t *report = must(json_object());
	json_object_set_new(report, "seconds",
	                    report_real(json_number_value(json_object_get(stats, "seconds"))));
	group_counters(report, stats, as_json);
	for (size_t list = 0; list < RTE_DIM(lists); list++) {
		json_t *row;
		size_t i;

		json_array_foreach(json_object_get(stats, lists[list]), i, row) {
			if (json_object_get(row, "counters") == NULL)
				continue;
			if (as_json)
				group_counters(row, row, true);
			else
				flatten(row);
		}
		copy_member(report, stats, lists[list]);
	}
	report_print(stdout, report, as_json);
	json_decref(report);
	json_decref(stats);
	return STATUS_OK;
}

/* Two samples of the totals, a port or a worker. */
struct span {
	const json_t *now;
	const json_t *before;
	double seconds;
};

static double
growth(struct span span, const char *name)
{
	return count_of(span.now, name) - count_of(span.before, name);
}

static struct span
span_of_row(struct span span, const char *list, size_t index)
{
	return (struct span){json_array_get(json_object_get(span.now, list), index),
	                     json_array_get(json_object_get(span.before, list), index),
	                     span.seconds};
}

static double
missed_of(const json_t *port)
{
	return json_number_value(json_object_get(json_object_get(port, "device"), "rx_missed"));
}

/* A row for the port, and one for each way in which its packets ended. */
static void
add_port_rates(json_t *report, struct span port)
{
	json_t *row = must(json_object());

	copy_member(row, port.now, "name");
	copy_member(row, port.now, "program");
	for (uint32_t i = 0; i < xdpb_counter_count(); i++) {
		const struct xdpb_counter *counter = xdpb_counter_at(i);
		double amount = growth(port, counter->name);
		bool dropped = counter->kind == XDPB_COUNTER_DROPPED;

		if (counter->kind <= XDPB_COUNTER_VERDICT) {
			report_set_rate(row, counter->name, amount, port.seconds);
		} else if (amount > 0 && (dropped || counter->kind == XDPB_COUNTER_DELIVERED)) {
			json_t *end = must(json_pack("{s:O*, s:s}", "port",
			                             json_object_get(port.now, "name"),
			                             dropped ? "cause" : "way", counter->name));

			report_set_rate(end, "per_second", amount, port.seconds);
			json_array_append_new(
				json_object_get(report, dropped ? "dropped" : "delivered"), end);
		}
	}
	report_set_rate(row, "rx_missed", missed_of(port.now) - missed_of(port.before),
	                port.seconds);
	json_array_append_new(json_object_get(report, "ports_per_second"), row);
}

static void
add_worker_rates(json_t *report, struct span worker)
{
	json_t *row = must(json_object());

	copy_member(row, worker.now, "cpu");
	report_set_rate(row, "received", growth(worker, "received"), worker.seconds);
	report_set_rate(row, "from_cpumap", growth(worker, "cpumap_dequeued"), worker.seconds);
	json_array_append_new(json_object_get(report, "workers_per_second"), row);
}

/* A ratio is null while nothing has gone that way. */
static void
add_ratios(json_t *report, struct span total)
{
	static const char *const bulks[][3] = {
		{"rx", "received", "bursts"},
		{"tx", "tx_frames", "tx_bulks"},
		{"devmap", "devmap_frames", "devmap_bulks"},
		{"cpumap_enqueue", "cpumap_enqueued", "cpumap_enqueue_bulks"},
		{"cpumap_dequeue", "cpumap_dequeued", "cpumap_dequeue_bulks"},
	};
	double cached = growth(total, "recycled_cached");
	json_t *sizes = must(json_object());

	for (size_t i = 0; i < RTE_DIM(bulks); i++)
		json_object_set_new(
			sizes, bulks[i][0],
			report_real(growth(total, bulks[i][1]) / growth(total, bulks[i][2])));
	json_object_set_new(report, "bulk_sizes", sizes);
	json_object_set_new(report, "gro_ratio",
	                    report_real(growth(total, "gro_in") / growth(total, "gro_out")));
	json_object_set_new(report, "recycled_to_cache_percent",
	                    report_real(100 * cached / (cached + growth(total, "recycled_ring"))));
}

static bool
agree_on(const json_t *first, const json_t *second, const char *key)
{
	return json_equal(json_object_get(first, key), json_object_get(second, key));
}

static json_t *
fault_rates(struct span total)
{
	json_t *faults = must(json_deep_copy(json_object_get(total.now, "faults")) ?: json_array());
	const json_t *earlier;
	json_t *fault;
	size_t i;
	size_t j;

	json_array_foreach(faults, i, fault) {
		double amount = json_number_value(json_object_get(fault, "failures"));

		json_array_foreach(json_object_get(total.before, "faults"), j, earlier) {
			if (agree_on(fault, earlier, "port") &&
			    agree_on(fault, earlier, "program") &&
			    agree_on(fault, earlier, "instruction") &&
			    agree_on(fault, earlier, "check"))
				amount -= json_number_value(json_object_get(earlier, "failures"));
		}
		report_set_rate(fault, "per_second", amount, total.seconds);
	}
	return faults;
}

static json_t *
rates_between(const json_t *before, const json_t *now)
{
	double seconds = json_number_value(json_object_get(now, "seconds"));
	struct span total = {now, before,
	                     seconds - json_number_value(json_object_get(before, "seconds"))};
	json_t *report =
		must(json_pack("{s:o, s:[], s:[], s:[], s:[]}", "seconds", report_real(seconds),
	                       "ports_per_second", "delivered", "dropped", "workers_per_second"));

	for (size_t i = 0; i < json_array_size(json_object_get(now, "ports")); i++)
		add_port_rates(report, span_of_row(total, "ports", i));
	for (size_t i = 0; i < json_array_size(json_object_get(now, "workers")); i++)
		add_worker_rates(report, span_of_row(total, "workers", i));
	add_ratios(report, total);
	copy_member(report, now, "rings");
	copy_member(report, now, "maps");
	copy_member(report, now, "lost_events");
	json_object_set_new(report, "faults", fault_rates(total));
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
