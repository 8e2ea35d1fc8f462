/* SPDX-License-Identifier: BSD-3-Clause */
/* The binary interface of 0.1, as declarations that the headers must agree with. Never edit it. */
#include <xdpburst.h>

/* Offsets are those of a 64-bit machine. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define MEMBER(tag, type, name, offset)                                                         \
	_Static_assert(_Generic(((struct tag *)0)->name, type: 1) &&                            \
	                       (sizeof(void *) != 8 || offsetof(struct tag, name) == (offset)), \
	               #tag "." #name)
#define VALUE(name, value) _Static_assert((name) == (value), #name)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NOLINTBEGIN(readability-redundant-declaration, readability-named-parameter) */
typedef void (*xdpb_event_fn)(const struct xdpb_event *, void *);
typedef int (*xdpb_map_entry_fn)(const void *, const void *, void *);
typedef uint32_t (*xdpb_sink_fn)(const struct xdpb_batch *, void *);
typedef void (*xdpb_trace_fn)(const struct xdpb_trace *, void *);
typedef void (*xdpb_drop_fn)(const struct rte_mbuf *, uint32_t, void *);
typedef bool (*xdpb_device_fn)(const struct xdpb_port *, struct xdpb_device_counters *, void *);

/* clang-format off */
const char *xdpb_version(void);
const char *xdpb_last_error(void);
char *xdpb_text_escape(char *, size_t, const char *, size_t);
struct xdpb_object *xdpb_object_open(const char *, const struct xdpb_object_opts *);
struct xdpb_object *xdpb_object_open_memory(const char *, const void *, size_t, const struct
	xdpb_object_opts *);
void xdpb_object_close(struct xdpb_object *);
const char *xdpb_object_name(const struct xdpb_object *);
struct xdpb_program *xdpb_object_next_program(struct xdpb_object *, struct xdpb_program *);
struct xdpb_program *xdpb_object_find_program(struct xdpb_object *, const char *);
const char *xdpb_program_name(const struct xdpb_program *);
struct xdpb_object *xdpb_program_object(const struct xdpb_program *);
uint32_t xdpb_program_id(const struct xdpb_program *);
int xdpb_program_load(struct xdpb_program *);
char *xdpb_program_describe(const struct xdpb_program *);
int xdpb_object_poll_events(struct xdpb_object *, xdpb_event_fn, void *);
struct xdpb_map *xdpb_object_next_map(struct xdpb_object *, struct xdpb_map *);
struct xdpb_map *xdpb_object_find_map(struct xdpb_object *, const char *);
struct xdpb_map *xdpb_object_create_inner_map(struct xdpb_object *, const struct xdpb_map *,
	const char *, uint32_t);
int xdpb_map_get_info(const struct xdpb_map *, struct xdpb_map_info *);
int xdpb_map_lookup(struct xdpb_map *, const void *, size_t, void *, size_t, uint64_t);
int xdpb_map_update(struct xdpb_map *, const void *, size_t, const void *, size_t,
	uint64_t);
int xdpb_map_delete(struct xdpb_map *, const void *, size_t);
int xdpb_map_lookup_and_delete(struct xdpb_map *, const void *, size_t, void *, size_t,
	uint64_t);
int xdpb_map_next_key(struct xdpb_map *, const void *, void *, size_t);
int xdpb_map_for_each(struct xdpb_map *, xdpb_map_entry_fn, void *);
struct xdpb_mapfile *xdpb_mapfile_open(const char *);
void xdpb_mapfile_close(struct xdpb_mapfile *);
uint32_t xdpb_mapfile_cpus(const struct xdpb_mapfile *, const struct xdpb_object *);
int xdpb_mapfile_apply(const struct xdpb_mapfile *, struct xdpb_object *);
int xdpb_mapfile_apply_except(const struct xdpb_mapfile *, struct xdpb_object *, const
	struct xdpb_mapfile *);
int xdpb_object_dump_maps(struct xdpb_object *, FILE *, const struct xdpb_dump_opts *);
int xdpb_object_set_global(struct xdpb_object *, const char *, const char *);
struct xdpb_datapath *xdpb_datapath_create(const struct xdpb_datapath_opts *);
void xdpb_datapath_destroy(struct xdpb_datapath *);
struct xdpb_port *xdpb_datapath_add_ethdev(struct xdpb_datapath *, uint32_t, uint16_t, const
	struct xdpb_port_opts *);
struct xdpb_port *xdpb_datapath_add_sink(struct xdpb_datapath *, uint32_t, xdpb_sink_fn,
	void *, const struct xdpb_port_opts *);
int xdpb_port_attach(struct xdpb_port *, struct xdpb_program *);
int xdpb_datapath_release_object(struct xdpb_datapath *, struct xdpb_object *);
void xdpb_port_set_up(struct xdpb_port *, bool);
struct xdpb_worker *xdpb_datapath_add_worker(struct xdpb_datapath *, uint32_t, const struct
	xdpb_worker_opts *);
uint32_t xdpb_worker_drain(struct xdpb_worker *);
struct xdpb_queue *xdpb_worker_add_queue(struct xdpb_worker *, struct xdpb_port *, uint32_t,
	const struct xdpb_queue_opts *);
void xdpb_queue_process(struct xdpb_queue *, struct rte_mbuf *const *, uint32_t);
void xdpb_queue_run(struct xdpb_queue *, struct rte_mbuf *const *, uint8_t *, uint32_t);
uint16_t xdpb_queue_rx_callback(uint16_t, uint16_t, struct rte_mbuf **, uint16_t, uint16_t,
	void *);
struct xdpb_watch *xdpb_watch_start(struct xdpb_datapath *, xdpb_trace_fn, void *, const
	struct xdpb_watch_opts *);
void xdpb_watch_stop(struct xdpb_watch *);
struct xdpb_xsk *xdpb_port_add_xsk(struct xdpb_port *, uint32_t, const struct xdpb_xsk_opts
	*);
uint32_t xdpb_xsk_id(const struct xdpb_xsk *);
uint32_t xdpb_xsk_receive(struct xdpb_xsk *, struct rte_mbuf **, uint32_t);
uint32_t xdpb_counter_count(void);
const struct xdpb_counter *xdpb_counter_at(uint32_t);
int xdpb_counter_find(const char *);
void xdpb_datapath_read_counters(const struct xdpb_datapath *, const struct xdpb_port *,
	const struct xdpb_worker *, uint64_t *, uint32_t);
uint64_t xdpb_pool_bytes(const struct xdpb_pool_opts *);
struct rte_mempool *xdpb_pool_create(const char *, int, const struct xdpb_pool_opts *);
struct xdpb_control *xdpb_control_create(struct xdpb_datapath *, const struct
	xdpb_control_opts *);
void xdpb_control_destroy(struct xdpb_control *);
int xdpb_control_name_port(struct xdpb_control *, const struct xdpb_port *, const char *,
	int);
int xdpb_control_fd(const struct xdpb_control *);
int xdpb_control_serve(struct xdpb_control *, int);
int xdpb_control_save(struct xdpb_control *);
struct xdpb_program *xdpb_control_program(const struct xdpb_control *, const struct
	xdpb_port *);
/* clang-format on */
/* NOLINTEND(readability-redundant-declaration, readability-named-parameter) */

MEMBER(xdpb_object_opts, size_t, size, 0);
MEMBER(xdpb_object_opts, const char *, engine, 8);
MEMBER(xdpb_object_opts, uint32_t, cpus, 16);
MEMBER(xdpb_object_opts, uint32_t, auto_llvm, 20);
MEMBER(xdpb_object_opts, uint64_t, loop_budget, 24);

MEMBER(xdpb_event, enum xdpb_event_kind, kind, 0);
MEMBER(xdpb_event, uint32_t, cpu, 4);
MEMBER(xdpb_event, struct xdpb_map *, map, 8);
MEMBER(xdpb_event, const void *, data, 16);
MEMBER(xdpb_event, size_t, length, 24);
MEMBER(xdpb_event, uint64_t, lost, 32);

MEMBER(xdpb_map_info, size_t, size, 0);
MEMBER(xdpb_map_info, const char *, name, 8);
MEMBER(xdpb_map_info, const char *, type_name, 16);
MEMBER(xdpb_map_info, const char *, unsupported, 24);
MEMBER(xdpb_map_info, uint32_t, id, 32);
MEMBER(xdpb_map_info, uint32_t, type, 36);
MEMBER(xdpb_map_info, uint32_t, key_size, 40);
MEMBER(xdpb_map_info, uint32_t, value_size, 44);
MEMBER(xdpb_map_info, uint32_t, value_buffer_size, 48);
MEMBER(xdpb_map_info, uint32_t, max_entries, 52);
MEMBER(xdpb_map_info, uint32_t, flags, 56);
MEMBER(xdpb_map_info, uint32_t, cpus, 60);

MEMBER(xdpb_dump_opts, size_t, size, 0);
MEMBER(xdpb_dump_opts, const char *const *, only, 8);

MEMBER(xdpb_batch, struct rte_mbuf **, mbufs, 0);
MEMBER(xdpb_batch, uint32_t, count, 8);
MEMBER(xdpb_batch, enum xdpb_action, action, 12);
MEMBER(xdpb_batch, uint32_t, ifindex, 16);
MEMBER(xdpb_batch, uint32_t, queue, 20);
MEMBER(xdpb_batch, uint32_t, xsk, 24);

MEMBER(xdpb_fault, const char *, check, 0);
MEMBER(xdpb_fault, const char *, function, 8);
MEMBER(xdpb_fault, const char *, file, 16);
MEMBER(xdpb_fault, const char *, source, 24);
MEMBER(xdpb_fault, uint32_t, line, 32);
MEMBER(xdpb_fault, uint32_t, instruction, 36);

MEMBER(xdpb_trace, const struct rte_mbuf *, mbuf, 0);
MEMBER(xdpb_trace, const struct xdpb_fault *, fault, 8);
MEMBER(xdpb_trace, enum xdpb_action, action, 16);
MEMBER(xdpb_trace, uint32_t, ifindex, 20);
MEMBER(xdpb_trace, uint32_t, meta_length, 24);
MEMBER(xdpb_trace, uint32_t, rx_queue, 28);
MEMBER(xdpb_trace, uint32_t, cpu, 32);
MEMBER(xdpb_trace, uint32_t, worker, 36);

MEMBER(xdpb_datapath_opts, size_t, size, 0);
MEMBER(xdpb_datapath_opts, xdpb_drop_fn, on_drop, 8);
MEMBER(xdpb_datapath_opts, xdpb_sink_fn, stand_in, 16);
MEMBER(xdpb_datapath_opts, void *, arg, 24);
MEMBER(xdpb_datapath_opts, uint32_t, workers, 32);
MEMBER(xdpb_datapath_opts, uint32_t, clock_field, 36);

MEMBER(xdpb_port_opts, size_t, size, 0);
MEMBER(xdpb_port_opts, xdpb_sink_fn, pass, 8);
MEMBER(xdpb_port_opts, void *, pass_arg, 16);
MEMBER(xdpb_port_opts, uint32_t, pass_ifindex, 24);
MEMBER(xdpb_port_opts, uint32_t, flags, 28);
MEMBER(xdpb_port_opts, uint32_t, tx_queues, 32);
MEMBER(xdpb_port_opts, uint32_t, mtu, 36);
MEMBER(xdpb_port_opts, size_t, first_tx_queue, 40);

MEMBER(xdpb_worker_opts, size_t, size, 0);
MEMBER(xdpb_worker_opts, uint64_t, random_seed, 8);

MEMBER(xdpb_queue_opts, size_t, size, 0);
MEMBER(xdpb_queue_opts, struct rte_mempool *, pool, 8);

MEMBER(xdpb_watch_opts, size_t, size, 0);
MEMBER(xdpb_watch_opts, uint32_t, actions, 8);
MEMBER(xdpb_watch_opts, uint32_t, ifindex, 12);

MEMBER(xdpb_xsk_opts, size_t, size, 0);
MEMBER(xdpb_xsk_opts, size_t, frames, 8);

MEMBER(xdpb_counter, const char *, name, 0);
MEMBER(xdpb_counter, const char *, description, 8);
MEMBER(xdpb_counter, enum xdpb_counter_kind, kind, 16);

MEMBER(xdpb_pool_opts, size_t, size, 0);
MEMBER(xdpb_pool_opts, uint32_t, ring_slots, 8);
MEMBER(xdpb_pool_opts, uint32_t, workers, 12);
MEMBER(xdpb_pool_opts, uint32_t, frame_size, 16);
MEMBER(xdpb_pool_opts, uint32_t, cache_size, 20);
MEMBER(xdpb_pool_opts, size_t, mbufs, 24);
MEMBER(xdpb_pool_opts, uint64_t, flags, 32);

MEMBER(xdpb_device_counters, uint64_t, rx_missed, 0);
MEMBER(xdpb_device_counters, uint64_t, rx_no_mbuf, 8);
MEMBER(xdpb_device_counters, uint64_t, rx_errors, 16);
MEMBER(xdpb_device_counters, uint64_t, tx_errors, 24);

MEMBER(xdpb_control_opts, size_t, size, 0);
MEMBER(xdpb_control_opts, const char *, path, 8);
MEMBER(xdpb_control_opts, const char *, state_path, 16);
MEMBER(xdpb_control_opts, xdpb_event_fn, on_event, 24);
MEMBER(xdpb_control_opts, void *, arg, 32);
MEMBER(xdpb_control_opts, uint32_t, mode, 40);
MEMBER(xdpb_control_opts, uint32_t, cpus, 44);
MEMBER(xdpb_control_opts, xdpb_device_fn, read_device, 48);

VALUE(XDPB_AUTO_LLVM_IN_BACKGROUND, 0);
VALUE(XDPB_AUTO_LLVM_AT_LOAD, 1);
VALUE(XDPB_AUTO_LLVM_NEVER, 2);
VALUE(XDPB_EVENT_PRINTK, 1);
VALUE(XDPB_EVENT_RINGBUF, 2);
VALUE(XDPB_EVENT_PERF, 3);
VALUE(XDPB_ABORTED, 0);
VALUE(XDPB_DROP, 1);
VALUE(XDPB_PASS, 2);
VALUE(XDPB_TX, 3);
VALUE(XDPB_REDIRECT, 4);
VALUE(XDPB_PORT_GRO, 1);
VALUE(XDPB_PORT_CHAINS, 2);
VALUE(XDPB_PORT_GRO_TCP_ONLY, 4);
VALUE(XDPB_COUNTER_RECEIVED, 1);
VALUE(XDPB_COUNTER_VERDICT, 2);
VALUE(XDPB_COUNTER_DELIVERED, 3);
VALUE(XDPB_COUNTER_DROPPED, 4);
VALUE(XDPB_COUNTER_DETAIL, 5);
VALUE(XDPB_POOL_PAGE_PER_MBUF, 1);
VALUE(XDPB_MAX_BURST, 64);
VALUE(XDPB_MAX_MERGED_SEGMENTS, 64);
VALUE(XDPB_POOL_NO_CACHE, UINT32_MAX);
