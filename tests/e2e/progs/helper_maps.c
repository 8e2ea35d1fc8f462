/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

#define TABLE(name, kind, value_type)              \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, 4);            \
		__type(key, __u32);                \
		__type(value, value_type);         \
	} name SEC(".maps")

#define SEQUENCE(name, kind)                       \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, 4);            \
		__type(value, __s64);              \
	} name SEC(".maps")

struct locked {
	__u32 count;
	struct bpf_spin_lock lock;
};

struct bpf_map {
	int opaque;
};

__s64 bpf_map_sum_elem_count(struct bpf_map *map) __ksym;

TABLE(array, ARRAY, __s64);
TABLE(hash, HASH, __s64);
TABLE(cpu_array, PERCPU_ARRAY, __s64);
TABLE(cpu_hash, PERCPU_HASH, __s64);
TABLE(guarded, HASH, struct locked);
TABLE(devices, DEVMAP, __u32);
TABLE(hashed_devices, DEVMAP_HASH, __u32);
TABLE(cpus, CPUMAP, __u32);
TABLE(sockets, XSKMAP, __u32);
SEQUENCE(queue, QUEUE);
SEQUENCE(stack, STACK);
SEQUENCE(bloom, BLOOM_FILTER);

enum {
	WHICH,
	REMOVES,
	KEY,
	VALUE,
	FLAGS
};

static long
add_up(void *map, const __u32 *key, const __s64 *value, __s64 *sum)
{
	*sum += *value * (*key + 1);
	return 0;
}

static long
stop(void *map, const void *key, const void *value, void *context)
{
	return 1;
}

static __always_inline void
use_table(void *map, const __s64 *in, __s64 *out)
{
	__u32 key = in[KEY];
	__s64 sum = 0;

	if (in[REMOVES])
		out[0] = bpf_map_delete_elem(map, &key);
	else
		out[0] = bpf_map_update_elem(map, &key, &in[VALUE], in[FLAGS]);

	const __s64 *value = bpf_map_lookup_elem(map, &key);

	out[1] = value ? *value : -1;
	out[2] = bpf_map_sum_elem_count(map);
	out[3] = bpf_for_each_map_elem(map, add_up, &sum, 0);
	out[4] = sum;
	out[5] = bpf_for_each_map_elem(map, stop, NULL, in[FLAGS]);
}

PROBE(tables)
{
	__u32 key = in[KEY];

	if (in[WHICH] == 0)
		use_table(&array, in, out);
	else if (in[WHICH] == 1)
		use_table(&hash, in, out);
	else if (in[WHICH] == 2)
		use_table(&cpu_array, in, out);
	else
		use_table(&cpu_hash, in, out);

	const __s64 *own = bpf_map_lookup_percpu_elem(&cpu_hash, &key, bpf_get_smp_processor_id());

	out[6] = own ? *own : -1;
	out[7] = bpf_map_lookup_percpu_elem(&cpu_array, &key, 1 << 20) != NULL;
}

static __always_inline void
use_sequence(void *map, const __s64 *in, __s64 *out)
{
	out[1] = out[3] = -1;
	if (in[REMOVES])
		out[0] = bpf_map_pop_elem(map, &out[1]);
	else
		out[0] = bpf_map_push_elem(map, &in[VALUE], in[FLAGS]);
	out[2] = bpf_map_peek_elem(map, &out[3]);
}

/* A Bloom filter is only read by bpf_map_peek_elem(), so that may be given a constant. */
const volatile __s64 member = 5;

PROBE(sequences)
{
	if (in[WHICH] % 2 == 0)
		use_sequence(&queue, in, out);
	else
		use_sequence(&stack, in, out);
	out[4] = bpf_map_push_elem(&bloom, (void *)&member, in[FLAGS]);
	out[5] = bpf_map_peek_elem(&bloom, (void *)&member);
}

PROBE(locks)
{
	struct locked fresh = {.count = in[VALUE]};
	__u32 key = in[KEY];

	out[0] = bpf_map_update_elem(&guarded, &key, &fresh, in[FLAGS]);

	struct locked *value = bpf_map_lookup_elem(&guarded, &key);

	if (!value)
		return;
	bpf_spin_lock(&value->lock);
	out[1] = ++value->count;
	bpf_spin_unlock(&value->lock);
}

PROBE(redirect_entries)
{
	__u32 key = in[0];
	__u32 known = 1;
	__u32 beyond = ~0U;
	const __u32 *ifindex = bpf_map_lookup_elem(&devices, &key);
	const struct bpf_xdp_sock *socket = bpf_map_lookup_elem(&sockets, &key);

	out[0] = ifindex ? *ifindex : 0;
	out[1] = socket ? socket->queue_id : 0;
	ifindex = bpf_map_lookup_elem(&devices, &known);
	out[2] = ifindex ? *ifindex : 0;
	out[3] = bpf_map_lookup_elem(&devices, &beyond) != NULL;
}

PROBE(redirects)
{
	out[0] = bpf_redirect_map(&devices, in[0], in[1]);
	out[1] = bpf_redirect_map(&hashed_devices, in[0], in[1]);
	out[2] = bpf_redirect_map(&cpus, in[0], in[1]);
	out[3] = bpf_redirect_map(&sockets, in[0], in[1]);
	out[4] = bpf_redirect(in[0], in[1]);

	__u32 key = in[0];
	const __u32 *ifindex = bpf_map_lookup_elem(&hashed_devices, &key);

	if (ifindex)
		out[5] = *ifindex;
	out[6] = bpf_map_lookup_elem(&sockets, &key) != NULL;
}
