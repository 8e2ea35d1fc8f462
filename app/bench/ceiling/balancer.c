/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_progs/balancer.c by hand, for IPv4 backends. */
#include "flows.h"

enum {
	TUNNEL,
	SERVICES,
	BACKENDS,
	CONNECTIONS,
	BACKEND_TRAFFIC,
};

enum {
	OUTER_HEADER = 20,
	/* DF, a TTL of 64, and IP in IP. */
	OUTER_FLAGS = 0x40004000 | IPPROTO_IPIP,
};

struct pool {
	uint32_t first;
	uint32_t count;
};

static inline struct xdpb_key
service_key(const uint8_t *frame)
{
	return KEY(20, 0, mapped(frame + IPV4_DESTINATION),
	           rte_be_to_cpu_16(xdpb_load16(frame + TCP_DESTINATION)) | IPPROTO_TCP << 16);
}

XDPB_INLINE const struct pool *
find_pool(struct ceiling_state *state, uint8_t *elements, const uint8_t *frame)
{
	const uint32_t sum =
		xdpb_load32(frame + IPV4_DESTINATION) + xdpb_load16(frame + TCP_DESTINATION);
	uint32_t *place = &state->services[sum * 0x9e3779b1 >> (32 - CEILING_SERVICE_BITS)];

	return find_value(state->maps[SERVICES], service_key(frame), (void *)(elements + *place),
	                  place);
}

XDPB_INLINE uint32_t
sum_halves(uint32_t word)
{
	return (word & 0xffff) + (word >> 16);
}

XDPB_INLINE void
wrap(struct rte_mbuf *mbuf, uint8_t *inner, uint32_t from, uint32_t to)
{
	uint8_t *outer = inner - OUTER_HEADER;
	uint32_t length =
		rte_cpu_to_be_16(rte_be_to_cpu_16(xdpb_load16(inner + IPV4_LENGTH)) + OUTER_HEADER);
	uint32_t sum = RTE_BE16(0x4500) + sum_halves(RTE_BE32(OUTER_FLAGS)) + sum_halves(from);

	store64(outer, xdpb_load64(inner + ETHER_SOURCE));
	store64(outer + ETHER_SOURCE, xdpb_load64(inner));
	store64(outer + ETHER_TYPE, RTE_BE32(0x08004500) | (uint64_t)length << 32);
	xdpb_store32(outer + IPV4_FRAGMENT, RTE_BE32(OUTER_FLAGS));
	store16(outer + IPV4_CHECKSUM, fold_checksum(sum + length + sum_halves(to)));
	store64(outer + IPV4_SOURCE, from | (uint64_t)to << 32);
	mbuf->data_off -= OUTER_HEADER;
	mbuf->data_len += OUTER_HEADER;
	mbuf->pkt_len += OUTER_HEADER;
}

static void
run(void *arg, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count)
{
	struct ceiling_state *state = arg;
	struct xdpb_map *const *maps = state->maps;
	struct burst burst;

	if (!find_flows(&burst, state, maps[CONNECTIONS], mbufs, count))
		return;

	uint8_t *const services = xdpb_hash_table_of(maps[SERVICES])->elements;
	const uint64_t(*backends)[2] = (const void *)maps[BACKENDS]->array.values;
	const uint32_t backend_count = maps[BACKENDS]->def.max_entries;
	struct traffic *traffic = (struct traffic *)maps[BACKEND_TRAFFIC]->array.values;
	const uint32_t from = xdpb_load32(maps[TUNNEL]->array.values);

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];
		const struct pool *pool = find_pool(state, services, burst.frames[i]);
		const uint32_t *known = find_flow_value(&burst, state, maps[CONNECTIONS], i);

		if (unlikely(pool == NULL || pool->count == 0 || known == NULL ||
		             *known >= backend_count))
			return;

		size_t slot = *known;
		uint64_t to = backends[slot][1];

		if (unlikely(backends[slot][0] != 0 || (uint32_t)to != RTE_BE32(0xffff) ||
		             mbuf->data_off < OUTER_HEADER))
			return;
		add_traffic(&traffic[slot], 1, mbuf->data_len);
		wrap(mbuf, burst.frames[i], from, to >> 32);
		actions[i] = XDPB_TX;
	}
}

const struct ceiling balancer_ceiling = {
	.run = run,
	.maps = {"tunnel", "services", "backends", "connections", "backend_traffic"},
};
