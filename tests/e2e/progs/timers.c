/* SPDX-License-Identifier: BSD-3-Clause */
/* Each packet is an order for a timer, and gets the result. test_timers.py has the numbers too. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#ifndef KIND
#define KIND BPF_MAP_TYPE_HASH
#endif
#ifndef ENTRIES
#define ENTRIES 1024
#endif
#ifndef VERSION
#define VERSION 1
#endif

enum operation {
	UPDATE,
	DELETE,
	INIT,
	SET_CALLBACK,
	START,
	CANCEL,
	NEXT_CALL
};

/* What a callback does. */
enum action {
	LINGER,
	NOTHING,
	DELETE_ITSELF,
	REPEAT,
	CANCEL_ITSELF,
	CANCEL_NEXT,
	REPLACE_ITSELF,
	RENEW_ITSELF
};

struct order {
	__u32 operation;
	__u32 key;
	__u64 first;
	__u64 second;
	__s64 result;
};

struct session {
	__u64 action;
	struct bpf_timer timer;
#ifdef LOCK
	struct bpf_spin_lock lock;
#endif
};

struct table {
	__uint(type, KIND);
	__uint(max_entries, ENTRIES);
	__type(key, __u32);
	__type(value, struct session);
} table SEC(".maps");

#ifdef INNER
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct table);
} tables SEC(".maps") = {.values = {&table}};
#endif

/* The key, the time, which callback it was, and what its action gave. */
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4096);
	__type(value, struct order);
} calls SEC(".maps");

/* For LINGER, which goes on until `closing` is set. */
__u64 closing, closed, last_version, repeats;

static int expire(void *map, __u32 *key, struct session *session);

static __always_inline long
arm(void *map, __u32 key, __u64 action, __u64 delay)
{
	struct session *session;

	bpf_map_update_elem(map, &key, &(struct session){action}, BPF_ANY);
	session = bpf_map_lookup_elem(map, &key);
	if (!session)
		return 1;
	return bpf_timer_init(&session->timer, map, 1)
	               ?: bpf_timer_set_callback(&session->timer, expire)
	               ?: bpf_timer_start(&session->timer, delay, 0);
}

static __always_inline long
act(void *map, __u32 key, struct session *session)
{
	switch (session->action) {
	case DELETE_ITSELF:
		return bpf_map_delete_elem(map, &key);
	case REPEAT:
		return ++repeats < 3 ? bpf_timer_start(&session->timer, 1000000, 0) : 0;
	case CANCEL_ITSELF:
		return bpf_timer_cancel(&session->timer);
	case CANCEL_NEXT:
		session = bpf_map_lookup_elem(map, &(__u32){key + 1});
		return session ? bpf_timer_cancel(&session->timer) : 2;
	case REPLACE_ITSELF:
		return bpf_map_update_elem(map, &key, &(struct session){NOTHING}, BPF_ANY);
	case RENEW_ITSELF:
		return arm(map, key, NOTHING, 1000);
	default:
		return 0;
	}
}

static int
expire(void *map, __u32 *key, struct session *session)
{
	struct order call = {.key = *key, .first = bpf_ktime_get_ns()};

	if (session->action != LINGER) {
		call.result = act(map, *key, session);
		bpf_map_push_elem(&calls, &call, 0);
	} else if (closing) {
		bpf_map_delete_elem(map, key);
		__sync_fetch_and_add(&closed, 1);
	} else {
		last_version = VERSION;
		bpf_timer_start(&session->timer, 2000000, 0);
	}
	return 0;
}

static int
other(void *map, __u32 *key, struct session *session)
{
	bpf_map_push_elem(&calls, &(struct order){0, *key, bpf_ktime_get_ns(), 1}, 0);
	return 0;
}

static __always_inline long
obey_with_timer(void *map, const struct order *order)
{
	struct session *session = bpf_map_lookup_elem(map, &order->key);

	if (!session)
		return 2;
	switch (order->operation) {
	case INIT:
		return bpf_timer_init(&session->timer, map, order->first);
	case SET_CALLBACK:
		return bpf_timer_set_callback(&session->timer, order->first ? other : expire);
	case START:
		return bpf_timer_start(&session->timer, order->first, order->second);
	default:
		return bpf_timer_cancel(&session->timer);
	}
}

SEC("xdp")
int
obey(struct xdp_md *ctx)
{
	struct order *packet = (void *)(long)ctx->data;
	struct order order;
#ifdef INNER
	void *map = bpf_map_lookup_elem(&tables, &(__u32){0});
#else
	void *map = &table;
#endif

	if ((void *)(packet + 1) > (void *)(long)ctx->data_end || !map)
		return XDP_ABORTED;
	order = *packet;
	if (order.operation == UPDATE)
		order.result = bpf_map_update_elem(map, &order.key, &(struct session){order.first},
		                                   order.second);
	else if (order.operation == DELETE)
		order.result = bpf_map_delete_elem(map, &order.key);
	else if (order.operation == NEXT_CALL)
		bpf_map_pop_elem(&calls, &order);
	else
		order.result = obey_with_timer(map, &order);
	*packet = order;
	return XDP_DROP;
}

/* Sessions come and go on every worker, and their callbacks cancel one another. */
SEC("xdp")
int
churn(struct xdp_md *ctx)
{
	__u32 random = bpf_get_prandom_u32();
	__u32 key = random % 16;

	if (closing)
		return XDP_DROP;
	if (random >> 28 == 0)
		bpf_map_delete_elem(&table, &key);
	else if (random >> 28 == 1)
		obey_with_timer(&table, &(struct order){CANCEL, key});
	else if (obey_with_timer(&table, &(struct order){START, key, random >> 20}) != 0)
		arm(&table, key, (random >> 8) % 8, 0);
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
