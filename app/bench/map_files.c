/* SPDX-License-Identifier: BSD-3-Clause */
#include "map_files.h"

#include <netinet/in.h>

#include "traffic.h"

enum {
	LISTED_SOURCES = 10000,
	DENIED_SOURCES = 100,
	BACKENDS = 64,
	SERVICES = 4, /* TCP and UDP, over IPv4 and IPv6. */
};

static const char *
comma_before(uint32_t index)
{
	return index > 0 ? "," : "";
}

/* Starts an entry, up to its value. */
static void
write_service(FILE *out, uint32_t index)
{
	fprintf(out,
	        "%s{\"key\": {\"address\": \"%s\", \"port\": %d, \"protocol\": %d}, \"value\": ",
	        comma_before(index), index % 2 ? TRAFFIC_SERVER_V6 : "::ffff:" TRAFFIC_SERVER_V4,
	        TRAFFIC_PORT, index / 2 ? IPPROTO_UDP : IPPROTO_TCP);
}

/* Lists the source of every other flow, from `first` on. */
static void
write_sources(FILE *out, uint32_t first, uint32_t count, uint32_t bits, const char *value)
{
	for (uint32_t i = 0; i < count; i++) {
		uint32_t source = traffic_source(first + 2 * i);

		fprintf(out, "%s{\"key\": \"%u.%u.%u.%u", comma_before(i), source >> 24,
		        source >> 16 & 0xff, source >> 8 & 0xff, source & 0xff);
		if (bits < 32)
			fprintf(out, "/%u", bits);
		fprintf(out, "\", \"value\": %s}", value);
	}
}

void
write_balancer_maps(FILE *out)
{
	fputs("{\"tunnel\": [{\"key\": 0, \"value\": {\"source_v4\": \"10.0.0.1\"}}], \"services\": [",
	      out);
	for (uint32_t i = 0; i < SERVICES; i++) {
		write_service(out, i);
		fprintf(out, "{\"count\": %d}}", BACKENDS);
	}
	fputs("], \"backends\": [", out);
	for (uint32_t i = 0; i < BACKENDS; i++)
		fprintf(out, "%s{\"key\": %u, \"value\": \"::ffff:10.0.1.%u\"}", comma_before(i), i,
		        i + 1);
	fputs("]}", out);
}

void
write_blocklist_maps(FILE *out)
{
	fputs("{\"blocked_v4\": [", out);
	write_sources(out, 0, LISTED_SOURCES, 32, "0");
	fputs("]}", out);
}

void
write_firewall_maps(FILE *out)
{
	fputs("{\"rules_v4\": [", out);
	write_sources(out, 0, LISTED_SOURCES, 24, "{\"action\": \"DENY\"}");
	fputs("]}", out);
}

/* The denied sources are searched for each packet, but send none. */
void
write_gateway_maps(FILE *out)
{
	fputs("{\"chain\": [{\"key\": 1, \"value\": \"gateway\"}],"
	      "\"settings\": [{\"key\": 0, \"value\":"
	      " {\"mac\": \"02:00:00:00:00:02\", \"filtering\": true, \"accounting\": true}}],"
	      "\"next_hops\": [{\"key\": 1, \"value\": {\"mac\": \"02:00:00:00:01:01\", \"mtu\": 1500}}],"
	      "\"services\": [",
	      out);
	for (uint32_t i = 0; i < SERVICES; i++) {
		write_service(out, i);
		fprintf(out,
		        "{\"endpoint\": {\"address\": \"%s\", \"port\": 8080}, \"next_hop\": 1}}",
		        i % 2 ? "fd00:1::1" : "::ffff:10.0.1.1");
	}
	fputs("], \"denied_v4\": [", out);
	write_sources(out, INT32_MAX, DENIED_SOURCES, 32, "1");
	fputs("], \"denied_v6\": [", out);
	for (uint32_t i = 0; i < DENIED_SOURCES; i++) {
		uint32_t source = traffic_source(INT32_MAX + i);

		fprintf(out, "%s{\"key\": \"2001:db8:%x:%x::/64\", \"value\": 1}", comma_before(i),
		        source >> 16, source & 0xffff);
	}
	fputs("]}", out);
}

void
write_ratelimit_maps(FILE *out)
{
	fputs("{\"limits\": [{\"key\": 0, \"value\": {\"packets_per_second\": 1000, \"burst\": 20}}]}",
	      out);
}

void
write_verdicts_maps(FILE *out)
{
	fprintf(out,
	        "{\"ports\": [{\"key\": 0, \"value\": %d}], \"sockets\": [{\"key\": 0, \"value\": 1}]}",
	        BENCH_EGRESS_IFINDEX);
}
