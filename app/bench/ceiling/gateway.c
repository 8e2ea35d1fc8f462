/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_progs/gateway.c by hand, for packets from clients. */
#include <rte_tcp.h>

#include "flows.h"
#include "gateway.h"
#include "prefixes.h"

enum {
	SETTINGS,
	DENIED,
	SESSIONS,
	NEXT_HOPS,
	COUNTER_MAP,
};

static void
prepare(struct ceiling_state *state)
{
	index_prefixes(state, state->maps[DENIED]);
}

static bool
are_allowed(const struct ceiling_state *state, uint8_t *const *frames, uint32_t count)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)state->maps[DENIED];

	for (uint32_t i = 0; i < count; i++) {
		const uint8_t *source = frames[i] + IPV4_SOURCE;
		const uint32_t subtree = find_subtree(state, source);

		if (unlikely(subtree != 0) && find_prefix(lpm, subtree, source) != NULL)
			return false;
	}
	return true;
}

XDPB_INLINE void
adjust_checksum(uint8_t *field, uint32_t change)
{
	store16(field, fold_checksum((uint16_t)~xdpb_load16(field) + change));
}

XDPB_INLINE void
rewrite(uint8_t *frame, const struct endpoint *to)
{
	uint32_t address = to->address.s6_addr32[3];
	uint16_t port = to->port;
	uint64_t sum = (uint64_t)~xdpb_load32(frame + IPV4_DESTINATION) + address;
	uint32_t change = (sum & 0xffff) + (sum >> 16);

	adjust_checksum(frame + IPV4_CHECKSUM, change + RTE_BE16(0xfeff));
	adjust_checksum(frame + TCP_CHECKSUM,
	                change + (uint16_t)~xdpb_load16(frame + TCP_DESTINATION) + port);
	frame[IPV4_TTL]--;
	xdpb_store32(frame + IPV4_DESTINATION, address);
	store16(frame + TCP_DESTINATION, port);
}

static void
run(void *arg, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count)
{
	static const enum counter counted[] = {COUNT_RECEIVED, COUNT_IPV4, COUNT_TCP,
	                                       COUNT_INBOUND};
	struct ceiling_state *state = arg;
	struct xdpb_map *const *maps = state->maps;
	const struct settings settings = *(const struct settings *)maps[SETTINGS]->array.values;
	struct burst burst;

	if (!find_flows(&burst, state, maps[SESSIONS], mbufs, count) ||
	    (settings.filtering && !are_allowed(state, burst.frames, count)))
		return;

	const struct next_hop *next_hops = (const struct next_hop *)maps[NEXT_HOPS]->array.values;
	const uint64_t mac_and_type = (xdpb_load64(settings.mac) << 16 >> 16) | RTE_BE64(0x0800);
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint8_t *frame = burst.frames[i];
		struct session *session = find_flow_value(&burst, state, maps[SESSIONS], i);

		if (unlikely(session == NULL || session->server.next_hop >= MAX_NEXT_HOPS))
			return;

		const struct next_hop *next_hop = &next_hops[session->server.next_hop];
		uint16_t length = rte_be_to_cpu_16(xdpb_load16(frame + IPV4_LENGTH));

		if (unlikely(next_hop->mtu == 0 || length > next_hop->mtu || frame[IPV4_TTL] <= 1 ||
		             (frame[TCP_FLAGS] & RTE_TCP_RST_FLAG) != 0))
			return;
		if (settings.accounting) {
			session->packets[INBOUND]++;
			session->bytes[INBOUND] += length;
		}
		rewrite(frame, &session->server.endpoint);
		store64(frame, xdpb_load64(next_hop));
		store64(frame + ETHER_SOURCE, mac_and_type);
		bytes += mbufs[i]->data_len;
		actions[i] = XDPB_TX;
	}
	for (size_t i = 0; i < RTE_DIM(counted); i++)
		add_traffic((struct traffic *)maps[COUNTER_MAP]->array.values + counted[i], count,
		            bytes);
}

const struct ceiling gateway_ceiling = {
	prepare,
	run,
	{"settings", "denied_v4", "sessions", "next_hops", "counters"},
};
