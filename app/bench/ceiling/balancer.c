/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_progs/balancer.c by hand, for IPv4 backends. */
#include "ceiling.h"
#include "stages.h"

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

XDPB_INLINE bool
have_services(struct xdpb_map *services, uint8_t *const *frames, uint32_t count)
{
	struct lookups pools;

	find_buckets(&pools, services, service_key, frames, count, false);
	find_elements(&pools, services, count, false);
	if (!find_values(&pools, services, service_key, frames, count))
		return false;
	for (uint32_t i = 0; i < count; i++) {
		if (unlikely(((const struct pool *)pools.found[i])->count == 0))
			return false;
	}
	return true;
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
	struct xdpb_map *const *maps = arg;
	const bool prefetch = xdpb_map_prefetch_pays(maps[CONNECTIONS]);
	uint8_t *frames[XDPB_MAX_BURST];
	struct lookups connections;

	if (!find_frames(mbufs, frames, count))
		return;
	find_buckets(&connections, maps[CONNECTIONS], flow_key, frames, count, prefetch);
	if (!have_services(maps[SERVICES], frames, count))
		return;
	find_elements(&connections, maps[CONNECTIONS], count, prefetch);
	if (!find_values(&connections, maps[CONNECTIONS], flow_key, frames, count))
		return;

	const uint64_t(*backends)[2] = (const void *)maps[BACKENDS]->array.values;
	const uint32_t backend_count = maps[BACKENDS]->def.max_entries;
	struct traffic *traffic = (struct traffic *)maps[BACKEND_TRAFFIC]->array.values;
	const uint32_t from = xdpb_load32(maps[TUNNEL]->array.values);

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];
		size_t slot = *(const uint32_t *)connections.found[i];

		if (unlikely(slot >= backend_count))
			return;

		uint64_t to = backends[slot][1];

		if (unlikely(backends[slot][0] != 0 || (uint32_t)to != RTE_BE32(0xffff) ||
		             mbuf->data_off < OUTER_HEADER))
			return;
		add_traffic(&traffic[slot], 1, mbuf->data_len);
		wrap(mbuf, frames[i], from, to >> 32);
		actions[i] = XDPB_TX;
	}
}

const struct ceiling balancer_ceiling = {
	run,
	{"tunnel", "services", "backends", "connections", "backend_traffic"},
};
