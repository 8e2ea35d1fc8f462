/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * The data path: runs programs over bursts of mbufs and acts on their verdicts. It needs the EAL.
 *
 * A data path has ports, named by ifindex, and workers. The application owns the threads and
 * receives the packets: each thread takes a worker, and hands bursts to that worker's queues.
 *
 *     count = rte_eth_rx_burst(port_id, 0, mbufs, 32);
 *     xdpb_queue_process(queue, mbufs, count);
 *     xdpb_worker_drain(worker);
 *
 * One thread at a time may use a worker and its queues. All other calls are safe from any thread
 * and beside running packets, but not from a callback. Ports, workers, queues and sockets live as
 * long as their data path.
 */
#ifndef XDPBURST_DATAPATH_H
#define XDPBURST_DATAPATH_H

#include <stdbool.h>

#include "base.h"

struct rte_mbuf;
struct rte_mempool;

struct xdpb_datapath;
struct xdpb_port;
struct xdpb_queue;
struct xdpb_xsk;
struct xdpb_watch;
struct xdpb_worker;

/** The kernel's verdicts, with the kernel's values. */
enum xdpb_action {
	XDPB_ABORTED = 0,
	XDPB_DROP = 1,
	XDPB_PASS = 2,
	XDPB_TX = 3,
	XDPB_REDIRECT = 4,
};

/**
 * Frames for a sink. Valid during the callback only. Members are only added.
 *
 * A frame that GRO has merged is a chain of at most XDPB_MAX_MERGED_SEGMENTS mbufs, and has
 * RTE_MBUF_F_TX_TCP_SEG or RTE_MBUF_F_TX_UDP_SEG, RTE_MBUF_F_TX_IPV4 or RTE_MBUF_F_TX_IPV6, and
 * `tso_segsz`, `l2_len`, `l3_len` and `l4_len`. Its IP header and UDP length describe the whole.
 * Its L4 checksum field holds the pseudo-header's sum, length included, as virtio's NEEDS_CSUM
 * expects: to finish it, store there the complement of the sum from the L4 header to the end.
 */
struct xdpb_batch {
	struct rte_mbuf **mbufs;
	uint32_t count;          /**< 1 to XDPB_MAX_BURST. */
	enum xdpb_action action; /**< What sent them here: XDPB_PASS, XDPB_TX or XDPB_REDIRECT. */
	uint32_t ifindex;        /**< The port that they leave by or, for `pass`, arrived on. */
	uint32_t queue;          /**< The TX queue or, for `pass`, the worker's number from 0. */
	uint32_t xsk;            /**< For `stand_in`: an XSKMAP's value, when `ifindex` is 0. */
};

#define XDPB_MAX_MERGED_SEGMENTS 64

/**
 * Takes frames, as rte_eth_tx_burst() does. It may reorder the array.
 *
 * @return How many, from the first, it now owns. The library counts the rest and frees them.
 */
typedef uint32_t (*xdpb_sink_fn)(const struct xdpb_batch *batch, void *arg);

/** Where a program was stopped. The text is the object's own: escape it before showing it. */
struct xdpb_fault {
	const char *check; /**< What failed, such as "packet read". */
	const char *function;
	const char *file; /**< NULL without line information, as is `source`. */
	const char *source;
	uint32_t line;
	uint32_t instruction;
};

/** A packet as the ingress program left it. Valid during the callback. Members are only added. */
struct xdpb_trace {
	const struct rte_mbuf *mbuf;
	const struct xdpb_fault *fault; /**< NULL unless a guard or the loop budget aborted it. */
	enum xdpb_action action;        /**< Faults and invalid verdicts read XDPB_ABORTED. */
	uint32_t ifindex;
	uint32_t meta_length; /**< Bytes of metadata just before the frame. */
	uint32_t rx_queue;
	uint32_t cpu;
	uint32_t worker; /**< The worker's number from 0, in the order added. */
};

typedef void (*xdpb_trace_fn)(const struct xdpb_trace *trace, void *arg);

/** Sees a frame that is about to be freed. `counter` is the cause, for xdpb_counter_at(). */
typedef void (*xdpb_drop_fn)(const struct rte_mbuf *mbuf, uint32_t counter, void *arg);

#define XDPB_COOKIE_SECRET_SIZE 16

struct xdpb_datapath_opts {
	size_t size;
	/** Sees each frame that the library frees, wherever and why ever it was dropped. */
	xdpb_drop_fn on_drop;
	/**
	 * Simulates whatever a program names. This sink takes the frames for every ifindex without
	 * a port and every XSKMAP value without a socket. Every CPU exists too: cpumap rings lose
	 * nothing, and xdpb_queue_process() drains each as its CPU. Allows one worker only.
	 */
	xdpb_sink_fn stand_in;
	void *arg; /**< For these two callbacks. */
	/** How many workers will be added. Default: 1. */
	uint32_t workers;
	/**
	 * The offset of a dynamic mbuf field: a uint64_t of nanoseconds, which programs see as the
	 * time while they run that packet. Timers follow it, and expire before the first packet
	 * at or after their time. While a program has timers, each packet is a burst of its own.
	 * Default: the real clock.
	 */
	uint32_t clock_field;
	/**
	 * XDPB_COOKIE_SECRET_SIZE bytes, which are copied: the key of this data path's SYN cookies.
	 * Whoever knows them can forge cookies. Default: the process's own, which is random, and
	 * which a state file keeps.
	 */
	const void *cookie_secret;
};

/** Errors: EINVAL; ENOMEM. */
XDPB_API struct xdpb_datapath *xdpb_datapath_create(const struct xdpb_datapath_opts *opts);

/**
 * Frees the data path and the frames still in its rings. No thread may be using it. Call it before
 * freeing mempools. Takes NULL.
 */
XDPB_API void xdpb_datapath_destroy(struct xdpb_datapath *datapath);

enum xdpb_port_flag {
	/** Merge the frames for `pass`. Frames that leave by a port are never merged. */
	XDPB_PORT_GRO = 1 << 0,
	/** The port can send chains. Otherwise they are made linear, or dropped if too long. */
	XDPB_PORT_CHAINS = 1 << 1,
	/** With XDPB_PORT_GRO, leave UDP alone: a TAP device takes it merged from Linux 6.2 on. */
	XDPB_PORT_GRO_TCP_ONLY = 1 << 2,
};

/**
 * XDP_PASS, also after a cpumap, goes where the port of arrival says: to `pass`, out of the port
 * `pass_ifindex`, or with neither, nowhere.
 */
struct xdpb_port_opts {
	size_t size;
	xdpb_sink_fn pass; /**< Several workers may call it at once. */
	void *pass_arg;
	uint32_t pass_ifindex; /**< That port may be added later. */
	uint32_t flags;        /**< xdpb_port_flag values. */
	/**
	 * The library sends on this many queues, and locks those that workers share.
	 * Default: all that an ethdev has from `first_tx_queue` on; 1 for a sink.
	 */
	uint32_t tx_queues;
	/** Passed and redirected frames may be 18 bytes longer. Default: the ethdev's, or none. */
	uint32_t mtu;
	/** Queues below this one are left to the application. */
	size_t first_tx_queue;
};

/**
 * Adds a configured ethdev port, up and with no program. RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE is safe
 * on it if all queues of the data path have the same `pool`.
 *
 * Errors: EINVAL; EEXIST, the ifindex or the ethdev is taken; ENODEV; E2BIG, more than 256 ports.
 */
XDPB_API struct xdpb_port *xdpb_datapath_add_ethdev(struct xdpb_datapath *datapath,
                                                    uint32_t ifindex, uint16_t port_id,
                                                    const struct xdpb_port_opts *opts);

/** As xdpb_datapath_add_ethdev(), for a port that transmits by calling `sink`. */
XDPB_API struct xdpb_port *xdpb_datapath_add_sink(struct xdpb_datapath *datapath, uint32_t ifindex,
                                                  xdpb_sink_fn sink, void *arg,
                                                  const struct xdpb_port_opts *opts);

/**
 * Loads a program if need be, and runs it on the port from the next burst on. With NULL, every
 * packet passes. On return the old program has finished; after a failure it stays. If that takes
 * over half a second, the old object's packets get only 16,384 loop turns each for the rest of it.
 *
 * The port keeps the program and its object until another takes their place. The devmaps, cpumaps
 * and XSKMAPs that they lead to now belong to this data path. Their entries, present and future,
 * must name ports, workers and sockets that exist: add those first.
 *
 * Errors: those of xdpb_program_load(); EINVAL, a program for a map's entries, an object with too
 * few CPU ids for the workers, or an entry with no port or socket; ENODEV, a cpumap entry with no
 * worker; EBUSY, such a map belongs to another data path; EXDEV, the data path has run a program of
 * another context; EEXIST, the entries of a resized map do not fit, or the object lacks a callback
 * that the timers of a carried map have.
 */
XDPB_API int xdpb_port_attach(struct xdpb_port *port, struct xdpb_program *program);

/**
 * Lets go of the maps of an object whose programs are on no port any more, so that it can go to
 * another data path. No queued frame is lost. Closing an object does not need this.
 *
 * Errors: EBUSY, a port runs one of its programs; EAGAIN, frames are still queued for its cpumap
 * programs: try again when the workers have drained them.
 */
XDPB_API int xdpb_datapath_release_object(struct xdpb_datapath *datapath,
                                          struct xdpb_object *object);

/** Frames for a port that is down are dropped. On return no worker is still sending to it. */
XDPB_API void xdpb_port_set_up(struct xdpb_port *port, bool up);

struct xdpb_worker_opts {
	size_t size;
	uint64_t random_seed; /**< For bpf_get_prandom_u32(). Default: unpredictable. */
};

/**
 * Adds a worker. `cpu` is its id for programs, per-CPU maps and cpumap keys. Any thread can use it;
 * one with an lcore id recycles mbufs through its mempool caches, which is faster.
 *
 * Errors: EEXIST, the id is taken; EINVAL, an attached object lacks the id; E2BIG, more than
 * `workers`; ENOMEM.
 */
XDPB_API struct xdpb_worker *xdpb_datapath_add_worker(struct xdpb_datapath *datapath, uint32_t cpu,
                                                      const struct xdpb_worker_opts *opts);

/**
 * Takes a few bursts from each cpumap ring of this worker's CPU, and sees them to their end. Call
 * it once a poll and, after the last packet, on all workers until each returns 0. On the first
 * worker it also gives bonds the empty transmit calls that LACP needs.
 *
 * It also runs the callbacks of up to 64 timers that are due, so call it while idle too.
 *
 * @return The number of frames taken.
 */
XDPB_API uint32_t xdpb_worker_drain(struct xdpb_worker *worker);

/**
 * For a loop that sleeps: the nanoseconds until xdpb_worker_drain() may have a timer to run. It is
 * 0 if one is due, and UINT64_MAX if none is armed. Attaching a program can add timers meanwhile.
 */
XDPB_API uint64_t xdpb_worker_next_timer(struct xdpb_worker *worker);

/**
 * Sees every packet received to its end, soon even if a program spins. It calls `join`, which must
 * end the application's polling and return once no other thread uses a worker, and then drains all
 * workers. If that takes over half a second, the remaining packets get only 16,384 loop turns each.
 *
 * `join` may be NULL. No program may be attached, and no object released, during the call.
 * Afterwards the workers can be used again.
 */
XDPB_API void xdpb_datapath_stop(struct xdpb_datapath *datapath, void (*join)(void *arg),
                                 void *arg);

struct xdpb_queue_opts {
	size_t size;
	/**
	 * A promise that every mbuf is from this pool, direct, single and referenced once. Drops
	 * are then freed without being touched. Default: any mbufs.
	 */
	struct rte_mempool *pool;
};

/** Adds a source of packets, which programs see as RX queue `index` of `port`. */
XDPB_API struct xdpb_queue *xdpb_worker_add_queue(struct xdpb_worker *worker,
                                                  struct xdpb_port *port, uint32_t index,
                                                  const struct xdpb_queue_opts *opts);

/**
 * Runs the port's program and acts on the verdicts. Takes the mbufs, and leaves the array as it is.
 * On return each has been sent, handed over, put in a ring or freed. More than XDPB_MAX_BURST
 * packets run as several bursts.
 */
XDPB_API void xdpb_queue_process(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs,
                                 uint32_t count);

/** Only runs the program, and stores an xdpb_action for each packet. The caller keeps the mbufs. */
XDPB_API void xdpb_queue_run(struct xdpb_queue *queue, struct rte_mbuf *const *mbufs,
                             uint8_t *actions, uint32_t count);

/**
 * For rte_eth_add_rx_callback(), with a struct xdpb_queue as its argument. rte_eth_rx_burst() then
 * returns only the packets that pass, in order and not merged. The rest are acted on as by
 * xdpb_queue_process(), and the queue's worker is drained.
 *
 * Remove the callback, and let its last call end, before destroying the data path.
 */
XDPB_API uint16_t xdpb_queue_rx_callback(uint16_t port_id, uint16_t queue_id,
                                         struct rte_mbuf **mbufs, uint16_t count, uint16_t room,
                                         void *queue);

struct xdpb_watch_opts {
	size_t size;
	uint32_t actions; /**< 1 << xdpb_action, for each to show. Default: all. */
	uint32_t ifindex; /**< The port of arrival. Default: all. */
};

/**
 * Shows `callback` each chosen packet, in order, after its burst has run and before any of it is
 * acted on. Several workers may call it at once. With no watch, a burst pays for one branch.
 *
 * Errors: EINVAL; ENODEV, no port has the ifindex; ENOMEM.
 */
XDPB_API struct xdpb_watch *xdpb_watch_start(struct xdpb_datapath *datapath, xdpb_trace_fn callback,
                                             void *arg, const struct xdpb_watch_opts *opts);

/** Frees a watch, as xdpb_datapath_destroy() would, once its last call has ended. Takes NULL. */
XDPB_API void xdpb_watch_stop(struct xdpb_watch *watch);

struct xdpb_xsk_opts {
	size_t size;
	size_t frames; /**< The ring's capacity. Default: 2,048. */
};

/**
 * Adds a ring in the role of an AF_XDP socket. As in the kernel, it takes only packets that
 * arrived on RX queue `index` of `port`.
 */
XDPB_API struct xdpb_xsk *xdpb_port_add_xsk(struct xdpb_port *port, uint32_t index,
                                            const struct xdpb_xsk_opts *opts);

/** The value that stands for the socket in an XSKMAP. A data path's sockets count from 1. */
XDPB_API uint32_t xdpb_xsk_id(const struct xdpb_xsk *socket);

/** Takes up to `count` frames, which the caller then owns. For one thread at a time. */
XDPB_API uint32_t xdpb_xsk_receive(struct xdpb_xsk *socket, struct rte_mbuf **mbufs,
                                   uint32_t count);

/**
 * With no frame in a cpumap ring, "received" equals the sum of the verdicts, and also the sum of
 * the delivered and the dropped.
 */
enum xdpb_counter_kind {
	XDPB_COUNTER_RECEIVED = 1,
	XDPB_COUNTER_VERDICT = 2, /**< Of the ingress program: "xdp_drop", "xdp_pass" and so on. */
	XDPB_COUNTER_DELIVERED = 3, /**< A packet's end. */
	XDPB_COUNTER_DROPPED = 4,   /**< A packet's end. */
	XDPB_COUNTER_DETAIL = 5,    /**< Broadcast copies, bulk sizes, GRO, recycling, timers. */
};

/** Owned by the library. Members are only added. */
struct xdpb_counter {
	const char *name;
	const char *description;
	enum xdpb_counter_kind kind;
};

/** How many counters there are. Names are permanent; indexes may differ between versions. */
XDPB_API uint32_t xdpb_counter_count(void);

/** NULL past the last. */
XDPB_API const struct xdpb_counter *xdpb_counter_at(uint32_t index);

/** @return The index, or -ENOENT. */
XDPB_API int xdpb_counter_find(const char *name);

/**
 * Reads the first `count` counters. A non-NULL `port` or `worker` narrows them to its share. What
 * happens on the way out of a port is counted on that port, the rest on the port of arrival.
 */
XDPB_API void xdpb_datapath_read_counters(const struct xdpb_datapath *datapath,
                                          const struct xdpb_port *port,
                                          const struct xdpb_worker *worker, uint64_t *values,
                                          uint32_t count);

#define XDPB_POOL_NO_CACHE UINT32_MAX

enum xdpb_pool_flag {
	/**
	 * Each mbuf fills one small page, and the pages adjoin. The af_xdp driver needs this: it
	 * shows Linux only as much of a pool as its mbufs would take without gaps.
	 */
	XDPB_POOL_PAGE_PER_MBUF = 1 << 0,
};

struct xdpb_pool_opts {
	size_t size;
	/** The sum of all RX and TX descriptors, cpumap qsizes and socket capacities. */
	uint32_t ring_slots;
	uint32_t workers;    /**< Default: 1. */
	uint32_t frame_size; /**< The longest frame in one mbuf. Default: 2,048. */
	uint32_t cache_size; /**< Or XDPB_POOL_NO_CACHE. Default: 256. Less in a small pool. */
	size_t mbufs;        /**< Their number, if it is not to follow from the above. */
	uint64_t flags;      /**< xdpb_pool_flag values. */
};

/** At most how much of the EAL's memory such a pool takes. Needs no EAL. 0 for bad options. */
XDPB_API uint64_t xdpb_pool_bytes(const struct xdpb_pool_opts *opts);

/**
 * Creates an mbuf pool that the rings, caches and workers together cannot empty, with room for
 * the kernel's 216 bytes of head growth. Free it with rte_mempool_free().
 *
 * Errors: EINVAL; EEXIST, the name is taken; ENOMEM, with the bytes needed in the message.
 */
XDPB_API struct rte_mempool *xdpb_pool_create(const char *name, int numa_node,
                                              const struct xdpb_pool_opts *opts);

#endif
