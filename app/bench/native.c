/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Includes the examples' sources, with a context and helpers that the compiler can inline. A map's
 * declaration serves only as its name: the compiler folds each comparison of addresses, and is
 * left with an array's arithmetic, or a call to the lookup that the map chose for its key size.
 */
#include "native.h"

#include <errno.h>
#include <string.h>

#include <linux/bpf.h>
#include <linux/if_ether.h>

#include <bpf/bpf_helpers.h>
#include <rte_mbuf.h>
#include <xdpburst_internal.h>

#include "clock.h"

/* An IP header lies 2 bytes off its alignment, which BPF allows and C does not. */
#include <linux/in6.h>
#pragma pack(push, 2)
#include <linux/ip.h>
#include <linux/ipv6.h>
#pragma pack(pop)

#define INLINE static inline __attribute__((always_inline))

struct native_context {
	uint8_t *data;
	uint8_t *data_end;
	struct rte_mbuf *mbuf;
};

INLINE void *native_lookup(const void *declaration, const void *key);
INLINE long native_update(const void *declaration, const void *key, const void *value,
                          uint64_t flags);

INLINE long
native_adjust_head(struct native_context *context, int delta)
{
	struct rte_mbuf *mbuf = context->mbuf;

	if (mbuf->data_off + delta < 0 || mbuf->data_len - delta < ETH_HLEN)
		return -EINVAL;
	mbuf->data_off += delta;
	mbuf->data_len -= delta;
	mbuf->pkt_len -= delta;
	context->data += delta;
	return 0;
}

#define xdp_md native_context
#define bpf_ktime_get_ns clock_now_ns
#define bpf_map_lookup_elem native_lookup
#define bpf_map_update_elem native_update
#define bpf_xdp_adjust_head native_adjust_head
#undef __always_inline
#define __always_inline inline __attribute__((always_inline))
#undef SEC
#define SEC(name)

INLINE int balancer(struct xdp_md *ctx);
INLINE int blocklist(struct xdp_md *ctx);
INLINE int firewall(struct xdp_md *ctx);
INLINE int ratelimit(struct xdp_md *ctx);

/* NOLINTBEGIN(bugprone-suspicious-include) */
#define LICENSE balancer_license
#include "balancer.c"
#undef LICENSE
#define LICENSE blocklist_license
#include "blocklist.c"
#undef LICENSE
#define LICENSE firewall_license
#define totals firewall_totals
#include "firewall.c"
#undef LICENSE
#undef totals
#define LICENSE ratelimit_license
#include "ratelimit.c"
/* NOLINTEND(bugprone-suspicious-include) */

/* Each declaration, and the name of its map. */
#define MAPS(MAP)                               \
	MAP(backend_traffic, "backend_traffic") \
	MAP(backends, "backends")               \
	MAP(blocked_v4, "blocked_v4")           \
	MAP(blocked_v6, "blocked_v6")           \
	MAP(connections, "connections")         \
	MAP(firewall_totals, "totals")          \
	MAP(limits, "limits")                   \
	MAP(rules_v4, "rules_v4")               \
	MAP(rules_v6, "rules_v6")               \
	MAP(services, "services")               \
	MAP(sources, "sources")                 \
	MAP(totals, "totals")                   \
	MAP(tunnel, "tunnel")

#define DEFINE(declared, name) static struct xdpb_map_access bound_##declared;
MAPS(DEFINE)

/* What __uint() has put into a declaration. */
#define ATTRIBUTE(member) (sizeof(*(member)) / sizeof(int))

struct shape {
	const struct xdpb_map_access *access;
	uint32_t type;
	uint32_t max_entries;
};

INLINE struct shape
shape_of(const void *declaration)
{
#define MATCH(declared, name)                                                        \
	if (declaration == &(declared))                                              \
		return (struct shape){&bound_##declared, ATTRIBUTE((declared).type), \
		                      ATTRIBUTE((declared).max_entries)};
	MAPS(MATCH)
	__builtin_trap();
}

INLINE void *
native_lookup(const void *declaration, const void *key)
{
	struct shape shape = shape_of(declaration);
	uint32_t index;

	if (shape.type != BPF_MAP_TYPE_ARRAY && shape.type != BPF_MAP_TYPE_PERCPU_ARRAY)
		return shape.access->lookup(shape.access->map, key, 0);
	memcpy(&index, key, sizeof(index));
	if (index >= shape.max_entries)
		return NULL;
	return shape.access->values + index * shape.access->stride;
}

INLINE long
native_update(const void *declaration, const void *key, const void *value, uint64_t flags)
{
	const struct xdpb_map_access *access = shape_of(declaration).access;

	return access->update(access->map, key, value, flags, 0);
}

#define DEFINE_LOOP(name, program)                                                               \
	void name(void *unused, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count) \
	{                                                                                        \
		(void)unused;                                                                    \
		for (uint32_t i = 0; i < count; i++) {                                           \
			uint8_t *data = rte_pktmbuf_mtod(mbufs[i], uint8_t *);                   \
			struct xdp_md context = {data, data + mbufs[i]->data_len, mbufs[i]};     \
                                                                                                 \
			actions[i] = program(&context);                                          \
		}                                                                                \
	}

INLINE int
empty(const struct xdp_md *context)
{
	(void)context;
	return XDP_DROP;
}

/* clang-format off */
DEFINE_LOOP(native_empty, empty)
static DEFINE_LOOP(run_balancer, balancer)
static DEFINE_LOOP(run_blocklist, blocklist)
static DEFINE_LOOP(run_firewall, firewall)
static DEFINE_LOOP(run_ratelimit, ratelimit)

static const struct {
	const char *name;
	native_fn run;
} programs[] = {
	{"balancer", run_balancer},
	{"blocklist", run_blocklist},
	{"firewall", run_firewall},
	{"ratelimit", run_ratelimit},
};
/* clang-format on */

native_fn
native_bind(struct xdpb_object *object, const char *program)
{
#define BIND(declared, name) \
	bound_##declared = xdpb_map_get_access(xdpb_object_find_map(object, name));
	MAPS(BIND)
	for (size_t i = 0; i < RTE_DIM(programs); i++) {
		if (strcmp(programs[i].name, program) == 0)
			return programs[i].run;
	}
	return NULL;
}
