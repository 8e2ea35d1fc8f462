/* SPDX-License-Identifier: BSD-3-Clause */
#include "experiments.h"

#include "measurement.h"

enum {
	MILLION = 1000000,
	LISTED_SOURCES = 10000,
	BACKENDS = 64,
	/* So many frames do not stay in a core's own caches while they wait. */
	COLD_RING = 16384,
};

static void
write_balancer_maps(FILE *out)
{
	fputs("{\"tunnel\": [{\"key\": 0, \"value\": {\"source_v4\": \"10.0.0.1\"}}], \"services\": [",
	      out);
	for (int ipv6 = 0; ipv6 < 2; ipv6++)
		fprintf(out,
		        "%s{\"key\": {\"address\": \"%s\", \"port\": %d, \"protocol\": 6},"
		        " \"value\": {\"count\": %d}}",
		        ipv6 ? "," : "", ipv6 ? TRAFFIC_SERVER_V6 : "::ffff:" TRAFFIC_SERVER_V4,
		        TRAFFIC_PORT, BACKENDS);
	fputs("], \"backends\": [", out);
	for (int i = 0; i < BACKENDS; i++)
		fprintf(out, "%s{\"key\": %d, \"value\": \"::ffff:10.0.1.%d\"}", i ? "," : "", i,
		        i + 1);
	fputs("]}", out);
}

/* Lists the source of every other flow. */
static void
write_sources(FILE *out, const char *map, const char *key_suffix, const char *value)
{
	fprintf(out, "{\"%s\": [", map);
	for (uint32_t i = 0; i < LISTED_SOURCES; i++) {
		uint32_t source = traffic_source(2 * i);

		fprintf(out, "%s{\"key\": \"%u.%u.%u.%u%s\", \"value\": %s}", i ? "," : "",
		        source >> 24, source >> 16 & 0xff, source >> 8 & 0xff, source & 0xff,
		        key_suffix, value);
	}
	fputs("]}", out);
}

static void
write_blocklist_maps(FILE *out)
{
	write_sources(out, "blocked_v4", "", "0");
}

static void
write_firewall_maps(FILE *out)
{
	write_sources(out, "rules_v4", "/24", "{\"action\": \"DENY\"}");
}

static void
write_ratelimit_maps(FILE *out)
{
	fputs("{\"limits\": [{\"key\": 0, \"value\": {\"packets_per_second\": 1000, \"burst\": 20}}]}",
	      out);
}

static void
write_port_maps(FILE *out)
{
	fprintf(out, "{\"ports\": [{\"key\": 0, \"value\": %d}]}", BENCH_EGRESS_IFINDEX);
}

static void
write_socket_maps(FILE *out)
{
	fputs("{\"sockets\": [{\"key\": 0, \"value\": 1}]}", out);
}

#define PROGRAM_JOB(program, what, ...) \
	{#program ", " what, #program ".o", .write_maps = write_##program##_maps, __VA_ARGS__}
#define THOUSAND_CONNECTIONS PROGRAM_JOB(balancer, "1,024 flows", .traffic.flows = 1024)
#define MILLION_CONNECTIONS PROGRAM_JOB(balancer, "a million flows", .traffic.flows = MILLION)
#define SPOOFED_FLOOD PROGRAM_JOB(ratelimit, "a spoofed flood", .traffic.flows = MILLION)

static const struct job program_jobs[] = {
	PROGRAM_JOB(balancer, "one flow", .traffic.flows = 1),
	THOUSAND_CONNECTIONS,
	PROGRAM_JOB(balancer, "mixed sizes and IPv6", .traffic = {1024, .mixed = true}),
	MILLION_CONNECTIONS,
	PROGRAM_JOB(blocklist, "1,024 flows", .traffic.flows = 1024),
	PROGRAM_JOB(firewall, "1,024 flows", .traffic.flows = 1024),
	PROGRAM_JOB(ratelimit, "1,024 flows", .traffic.flows = 1024),
	SPOOFED_FLOOD,
	{0},
};

static const struct job lookahead_jobs[] = {
	THOUSAND_CONNECTIONS,
	MILLION_CONNECTIONS,
	SPOOFED_FLOOD,
	{0},
};

static const struct job drop_jobs[] = {
	{"DROP", .object = "drop.o"},
	{0},
};

static const struct job verdict_jobs[] = {
	{"DROP", .object = "drop.o"},
	{"TX", .object = "macswap.o"},
	{"REDIRECT", "verdicts.o", "to_port", .write_maps = write_port_maps},
	{0},
};

static const struct job tx_jobs[] = {
	{"TX", .object = "macswap.o"},
	{0},
};

static const struct job sorting_jobs[] = {
	{"four verdicts at random", "verdicts.o", "at_random", .write_maps = write_port_maps},
	{0},
};

static const struct job prefetch_jobs[] = {
	{"TX, frames in cache", .object = "macswap.o"},
	{"TX, frames out of cache", "macswap.o", .rx_ring = COLD_RING},
	{0},
};

static const struct job socket_jobs[] = {
	{"REDIRECT to a socket", "verdicts.o", "to_xsk", write_socket_maps, .reads_socket = true},
	{0},
};

#define WAYS(...) ((const struct way[]){__VA_ARGS__, {0}})
#define BURST_OF(count) {"burst of " #count, .burst = (count)}

const struct experiment experiments[] = {
	{
		"programs",
		"the program alone, net of an empty one",
		measure_programs,
		program_jobs,
		WAYS({"kernel", .runner = RUNNER_KERNEL}, {.name = "bytecode"},
                     {"native C", .runner = RUNNER_NATIVE}),
	},
	{
		"look-ahead",
		"the program alone, net of an empty one",
		measure_programs,
		lookahead_jobs,
		WAYS({"off", .disabled = XDPB_DISABLE_LOOKAHEAD}, {.name = "on"}),
	},
	{
		"drop",
		"the whole path, against refilling mbufs and putting them back",
		measure_paths,
		drop_jobs,
		WAYS({"bare pool", .runner = RUNNER_NONE}, {.name = "data path"}),
	},
	{
		"bursts",
		"the whole path, with one call for each packet or for each burst",
		measure_paths,
		verdict_jobs,
		WAYS({"per packet", .baseline = XDPB_BASELINE_PER_PACKET}, {.name = "per burst"}),
	},
	{
		"burst-sizes",
		"the whole path",
		measure_paths,
		tx_jobs,
		WAYS(BURST_OF(1), BURST_OF(2), BURST_OF(4), BURST_OF(8), BURST_OF(16), BURST_OF(32),
                     BURST_OF(64)),
	},
	{
		"sorting",
		"the whole path, acting on verdicts in order of arrival or by kind",
		measure_paths,
		sorting_jobs,
		WAYS({"off", .baseline = XDPB_BASELINE_UNSORTED}, {.name = "on"}),
	},
	{
		"prefetch",
		"the whole path",
		measure_paths,
		prefetch_jobs,
		WAYS({"off", .disabled = XDPB_DISABLE_PREFETCH}, {.name = "on"}),
	},
	{
		"sockets",
		"the whole path into an XSKMAP ring, and reading that ring",
		measure_paths,
		socket_jobs,
		WAYS({"one by one", .baseline = XDPB_BASELINE_SINGLE_XSK_FRAMES},
                     {.name = "in bulk"}),
	},
	{
		"workers",
		"the whole path, with a queue and a core for each worker",
		measure_paths,
		tx_jobs,
		WAYS({.name = "one worker"}, {"two workers", .second_worker = true}),
	},
	{0},
};
