/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps and programs without a file, through the public interface alone. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <bpf/btf.h>
#include <linux/bpf.h>
#include <rte_mbuf.h>
#include <xdpburst.h>

#include "eal.h"
#include "harness.h"

#define INSN(opcode, dst, src, offset, value) \
	{.code = (opcode), .dst_reg = (dst), .src_reg = (src), .off = (offset), .imm = (value)}
#define MOVE(dst, value) INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value)
#define WIDE(dst, kind, index) INSN(BPF_LD | BPF_IMM | BPF_DW, dst, kind, 0, index), {0}
#define CALL(helper) INSN(BPF_JMP | BPF_CALL, 0, 0, 0, helper)
#define RETURN(verdict) MOVE(0, verdict), INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
#define COUNT_IN(index)                                       \
	WIDE(4, BPF_PSEUDO_MAP_IDX_VALUE, index), MOVE(5, 1), \
		INSN(BPF_STX | BPF_ATOMIC | BPF_DW, 4, 5, 0, BPF_ADD)

enum {
	BURST = 8,
	ROUNDS = 10000,
};

static const char *steer_path;
static struct rte_mempool *pool;
static struct xdpb_context *context;
static struct xdpb_datapath *datapath;
static struct xdpb_port *port;
static struct xdpb_worker *worker;
static struct xdpb_queue *queue;

static uint32_t
free_all(const struct xdpb_batch *batch, void *arg __rte_unused)
{
	rte_pktmbuf_free_bulk(batch->mbufs, batch->count);
	return batch->count;
}

static struct xdpb_context_info
info(void)
{
	struct xdpb_context_info found = {.size = sizeof(found)};

	REQUIRE(xdpb_context_get_info(context, &found) == 0);
	return found;
}

static void
start(void)
{
	const struct xdpb_port_opts opts = {.size = sizeof(opts), .pass = free_all};

	context = xdpb_context_create(
		&(struct xdpb_context_opts){sizeof(struct xdpb_context_opts), 1});
	datapath = xdpb_datapath_create(NULL);
	REQUIRE(context != NULL && datapath != NULL);
	port = xdpb_datapath_add_sink(datapath, 1, free_all, NULL, &opts);
	worker = xdpb_datapath_add_worker(datapath, 0, NULL);
	queue = xdpb_worker_add_queue(worker, port, 0, NULL);
	REQUIRE(queue != NULL);
}

static void
stop(void)
{
	xdpb_datapath_destroy(datapath);

	const struct xdpb_context_info left = info();
	CU_ASSERT(left.maps + left.programs + left.btfs + left.map_bytes + left.waiting == 0);
	CU_ASSERT(rte_mempool_in_use_count(pool) == 0);
	xdpb_context_put(context);
}

static void
send_burst(void)
{
	struct rte_mbuf *mbufs[BURST];

	if (rte_pktmbuf_alloc_bulk(pool, mbufs, BURST) != 0)
		return;
	for (int i = 0; i < BURST; i++)
		rte_pktmbuf_append(mbufs[i], 64);
	xdpb_queue_process(queue, mbufs, BURST);
}

static uint64_t
counter(const char *name)
{
	uint64_t values[256];

	xdpb_datapath_read_counters(datapath, NULL, NULL, values,
	                            RTE_MIN(xdpb_counter_count(), 256U));
	return values[xdpb_counter_find(name)];
}

static struct xdpb_map_opts
definition(const char *name, uint32_t type, uint32_t value_size)
{
	return (struct xdpb_map_opts){.size = sizeof(struct xdpb_map_opts),
	                              .name = name,
	                              .type = type,
	                              .key_size = 4,
	                              .value_size = value_size,
	                              .max_entries = 1};
}

static struct xdpb_map *
make_map(const char *name, uint32_t type, uint32_t value_size)
{
	const struct xdpb_map_opts opts = definition(name, type, value_size);
	struct xdpb_map *map = xdpb_context_create_map(context, &opts);

	REQUIRE(map != NULL);
	return map;
}

static uint32_t
id_of(const struct xdpb_map *map)
{
	struct xdpb_map_info about = {.size = sizeof(about)};

	xdpb_map_get_info(map, &about);
	return about.id;
}

static void
set(struct xdpb_map *map, const void *value, size_t size)
{
	REQUIRE(xdpb_map_update(map, &(uint32_t){0}, 4, value, size, BPF_ANY) == 0);
}

static void
set_id(struct xdpb_map *map, uint32_t id)
{
	set(map, &id, sizeof(id));
}

static uint64_t
count_of(struct xdpb_map *map)
{
	uint64_t count = 0;

	REQUIRE(xdpb_map_lookup(map, &(uint32_t){0}, 4, &count, sizeof(count), 0) == 0);
	return count;
}

static struct xdpb_program *
try_program(const struct bpf_insn *insns, size_t size, struct xdpb_map *first,
            struct xdpb_map *second, uint32_t kind)
{
	const struct xdpb_object_opts load = {.size = sizeof(load), .engine = "rte"};
	struct xdpb_map *const maps[] = {first, second};
	const struct xdpb_program_opts opts = {
		.size = sizeof(opts),
		.insns = insns,
		.insn_count = (uint32_t)(size / sizeof(*insns)),
		.maps = maps,
		.map_count = (first != NULL) + (second != NULL),
		.kind = kind,
		.load = &load,
	};

	return xdpb_context_create_program(context, &opts);
}

/* Counts the packet, and drops it. */
static struct xdpb_program *
make_counting(struct xdpb_map *count, uint32_t kind)
{
	static const struct bpf_insn insns[] = {COUNT_IN(0), RETURN(XDP_DROP)};
	struct xdpb_program *program = try_program(insns, sizeof(insns), count, NULL, kind);

	REQUIRE(program != NULL);
	return program;
}

/* Passes the packet if the slot is empty. */
static struct xdpb_program *
make_root(struct xdpb_map *jumps)
{
	static const struct bpf_insn insns[] = {WIDE(2, BPF_PSEUDO_MAP_IDX, 0), MOVE(3, 0),
	                                        CALL(BPF_FUNC_tail_call), RETURN(XDP_PASS)};
	struct xdpb_program *program =
		try_program(insns, sizeof(insns), jumps, NULL, XDPB_PROGRAM_PORT);

	REQUIRE(program != NULL);
	return program;
}

static struct xdpb_program *
make_redirecting(struct xdpb_map *targets)
{
	static const struct bpf_insn insns[] = {WIDE(1, BPF_PSEUDO_MAP_IDX, 0), MOVE(2, 0),
	                                        MOVE(3, 0), CALL(BPF_FUNC_redirect_map),
	                                        INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)};
	struct xdpb_program *program =
		try_program(insns, sizeof(insns), targets, NULL, XDPB_PROGRAM_PORT);

	REQUIRE(program != NULL);
	return program;
}

static void
attach_and_put(struct xdpb_program *program)
{
	REQUIRE(xdpb_port_attach(port, program) == 0);
	xdpb_program_put(program);
}

static void
a_port_keeps_all_that_it_can_reach(void)
{
	start();

	struct xdpb_map *count = make_map("count", BPF_MAP_TYPE_ARRAY, 8);
	struct xdpb_map *jumps = make_map("jumps", BPF_MAP_TYPE_PROG_ARRAY, 4);
	struct xdpb_program *target = make_counting(count, XDPB_PROGRAM_PORT);
	const uint32_t count_id = id_of(count);

	attach_and_put(make_root(jumps));
	set_id(jumps, xdpb_program_id(target));
	xdpb_program_put(target);
	xdpb_map_put(jumps);
	xdpb_map_put(count);
	send_burst();
	CU_ASSERT(info().maps == 2 && info().programs == 2);
	CU_ASSERT(xdpb_context_next_map_id(context, 0) == count_id);
	count = xdpb_context_get_map(context, count_id);
	REQUIRE(count != NULL && xdpb_port_attach(port, NULL) == 0);
	CU_ASSERT(info().maps == 1 && info().programs == 0 && count_of(count) == BURST);
	xdpb_map_put(count);
	CU_ASSERT(xdpb_context_get_map(context, count_id) == NULL && errno == ENOENT);
	stop();
}

static void
a_circle_is_freed(void)
{
	start();

	struct xdpb_map *jumps = make_map("jumps", BPF_MAP_TYPE_PROG_ARRAY, 4);
	struct xdpb_program *root = make_root(jumps);

	set_id(jumps, xdpb_program_id(root));
	xdpb_map_put(jumps);
	CU_ASSERT(info().maps == 1);
	xdpb_program_put(root);
	CU_ASSERT(info().maps == 0 && info().programs == 0);
	stop();
}

static void
queued_frames_keep_their_program(void)
{
	start();

	struct xdpb_map *count = make_map("count", BPF_MAP_TYPE_ARRAY, 8);
	struct xdpb_map *cpus = make_map("cpus", BPF_MAP_TYPE_CPUMAP, 8);
	struct xdpb_program *second = make_counting(count, XDPB_PROGRAM_CPUMAP);

	set(cpus, (uint32_t[]){64, xdpb_program_id(second)}, 8);
	xdpb_program_put(second);
	attach_and_put(make_redirecting(cpus));
	xdpb_map_put(cpus);
	send_burst();
	REQUIRE(xdpb_port_attach(port, NULL) == 0);
	CU_ASSERT(info().programs == 0 && info().waiting == 3);
	CU_ASSERT(xdpb_worker_drain(worker) == BURST && count_of(count) == BURST);
	CU_ASSERT(info().waiting == 0);
	xdpb_map_put(count);
	stop();
}

static void
a_cpumap_that_comes_late_is_served(void)
{
	static const struct bpf_insn insns[] = {
		INSN(BPF_ST | BPF_MEM | BPF_W, 10, 0, -4, 0),
		INSN(BPF_ALU64 | BPF_MOV | BPF_X, 2, 10, 0, 0),
		INSN(BPF_ALU64 | BPF_ADD | BPF_K, 2, 0, 0, -4),
		WIDE(1, BPF_PSEUDO_MAP_IDX, 0),
		CALL(BPF_FUNC_map_lookup_elem),
		INSN(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 4, 0),
		INSN(BPF_ALU64 | BPF_MOV | BPF_X, 1, 0, 0, 0),
		MOVE(2, 0),
		MOVE(3, 0),
		CALL(BPF_FUNC_redirect_map),
		INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
	};
	const struct xdpb_map_opts inner = definition(NULL, BPF_MAP_TYPE_CPUMAP, 4);
	struct xdpb_map_opts opts = definition("outer", BPF_MAP_TYPE_ARRAY_OF_MAPS, 4);

	start();
	opts.inner = &inner;

	struct xdpb_map *outer = xdpb_context_create_map(context, &opts);
	REQUIRE(outer != NULL);
	attach_and_put(try_program(insns, sizeof(insns), outer, NULL, XDPB_PROGRAM_PORT));

	struct xdpb_map *cpus = make_map("cpus", BPF_MAP_TYPE_CPUMAP, 4);
	set_id(cpus, 64);
	set_id(outer, id_of(cpus));
	send_burst();
	CU_ASSERT(xdpb_worker_drain(worker) == BURST && counter("passed") == BURST);
	xdpb_map_put(cpus);
	xdpb_map_put(outer);
	stop();
}

static void
types_need_only_btf(void)
{
	struct btf *types = btf__new_empty();
	const int word = btf__add_int(types, "unsigned int", 4, 0);
	const int pair = btf__add_struct(types, "pair", 8);
	uint32_t size = 0;
	char *text = NULL;
	size_t length;

	btf__add_field(types, "low", word, 0, 0);
	btf__add_field(types, "high", word, 32, 0);
	start();

	const void *bytes = btf__raw_data(types, &size);
	struct xdpb_map_opts opts = definition("pairs", BPF_MAP_TYPE_HASH, 8);
	opts.btf = xdpb_context_create_btf(context, bytes, size);
	btf__free(types);
	REQUIRE(opts.btf != NULL && xdpb_btf_id(opts.btf) != 0);
	opts.btf_key_type = opts.btf_value_type = (uint32_t)pair;
	CU_ASSERT(xdpb_context_create_map(context, &opts) == NULL && errno == EINVAL);
	opts.btf_key_type = (uint32_t)word;

	struct xdpb_map *map = xdpb_context_create_map(context, &opts);
	struct xdpb_object *names = xdpb_object_create(
		"names",
		&(struct xdpb_object_opts){sizeof(struct xdpb_object_opts), .context = context});
	FILE *out = open_memstream(&text, &length);

	xdpb_btf_put(opts.btf);
	REQUIRE(map != NULL && names != NULL && xdpb_object_share_map(names, map) == 0);
	set(map, (uint32_t[]){1, 2}, 8);
	CU_ASSERT(xdpb_object_dump_maps(names, out, NULL) == 0);
	fclose(out);
	CU_ASSERT(strstr(text, "{\"key\":0,\"value\":{\"low\":1,\"high\":2}}") != NULL);
	free(text);
	xdpb_map_put(map);
	xdpb_object_close(names);
	stop();
}

static void
what_does_not_fit_is_refused(void)
{
	static const struct bpf_insn no_such_map[] = {COUNT_IN(1), RETURN(XDP_DROP)};
	static const struct bpf_insn far_call[] = {
		INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 9), RETURN(0)};
	static const struct bpf_insn call[] = {INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 1),
	                                       INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
	                                       RETURN(XDP_TX)};
	const struct xdpb_map_opts sockets = definition("sockets", BPF_MAP_TYPE_SOCKMAP, 4);
	const struct xdpb_map_opts array = definition("other", BPF_MAP_TYPE_ARRAY, 8);

	start();

	struct xdpb_map *count = make_map("count", BPF_MAP_TYPE_ARRAY, 8);
	struct xdpb_map *other = xdpb_context_create_map(NULL, &array);

	CU_ASSERT(xdpb_context_create_map(context, &sockets) == NULL && errno == ENOTSUP);
	CU_ASSERT(!try_program(no_such_map, sizeof(no_such_map), count, NULL, 0) &&
	          errno == EINVAL);
	CU_ASSERT(!try_program(no_such_map, sizeof(no_such_map), count, other, 0) &&
	          errno == EXDEV);
	CU_ASSERT(!try_program(far_call, sizeof(far_call), NULL, NULL, 0) && errno == EINVAL);
	CU_ASSERT(!try_program(call, 0, NULL, NULL, 0) && errno == EINVAL);
	attach_and_put(try_program(call, sizeof(call), NULL, NULL, 0));
	send_burst();
	CU_ASSERT(counter("transmitted") == BURST);
	xdpb_map_put(other);
	xdpb_map_put(count);
	stop();
}

static void
a_program_outlasts_its_object(void)
{
	start();

	const struct xdpb_object_opts opts = {sizeof(opts), "rte", .context = context};
	struct xdpb_object *object = xdpb_object_open(steer_path, &opts);
	REQUIRE(object != NULL);

	struct xdpb_program *program = xdpb_program_get(xdpb_object_find_program(object, "steer"));
	const uint64_t all = info().programs;

	xdpb_object_close(object);
	CU_ASSERT(xdpb_program_object(program) == NULL && info().programs < all);
	attach_and_put(program);
	send_burst();
	CU_ASSERT(counter("received") == BURST);
	stop();
}

static void
a_program_runs_from_an_object_with_deferred_maps(void)
{
	start();

	const struct xdpb_object_opts opts = {sizeof(opts), "rte", .context = context,
	                                      .flags = XDPB_OBJECT_DEFER_MAPS};
	struct xdpb_object *object = xdpb_object_open(steer_path, &opts);
	struct xdpb_map *count = make_map("count", BPF_MAP_TYPE_ARRAY, 8);
	struct xdpb_program *program = make_counting(count, XDPB_PROGRAM_PORT);

	REQUIRE(object != NULL && xdpb_object_share_program(object, program) == 0);
	CU_ASSERT(xdpb_port_attach(port, xdpb_object_find_program(object, "steer")) == -EINVAL);
	attach_and_put(program);
	send_burst();
	CU_ASSERT(count_of(count) == BURST);
	xdpb_object_close(object);
	xdpb_map_put(count);
	stop();
}

static atomic_bool stopping;

static void *
send_traffic(void *arg __rte_unused)
{
	while (!atomic_load(&stopping)) {
		send_burst();
		xdpb_worker_drain(worker);
		/* The other thread waits for each burst, perhaps on the same CPU. */
		sched_yield();
	}
	return NULL;
}

static pthread_t
start_traffic(void)
{
	pthread_t thread;

	atomic_store(&stopping, false);
	REQUIRE(pthread_create(&thread, NULL, send_traffic, NULL) == 0);
	return thread;
}

static void
stop_traffic(pthread_t thread)
{
	atomic_store(&stopping, true);
	pthread_join(thread, NULL);
	while (xdpb_worker_drain(worker) != 0)
		continue;
}

static bool
runs_on(const struct xdpb_program *program, const char *engine)
{
	char *text = xdpb_program_describe(program);
	char wanted[32];

	snprintf(wanted, sizeof(wanted), "\"engine\": \"%s\"", engine);

	const bool found = strstr(text, wanted) != NULL;
	free(text);
	return found;
}

/* LLVM compiles the target before anything tail-calls it. */
static void
code_is_replaced_under_traffic(void)
{
	static const char *const engines[] = {"rte-interp", "llvm", "rte"};

	start();

	struct xdpb_map *count = make_map("count", BPF_MAP_TYPE_ARRAY, 8);
	struct xdpb_map *jumps = make_map("jumps", BPF_MAP_TYPE_PROG_ARRAY, 4);
	struct xdpb_program *programs[] = {make_counting(count, XDPB_PROGRAM_PORT),
	                                   make_root(jumps)};
	struct xdpb_compile_opts opts = {sizeof(opts), "llvm"};

	xdpb_program_compile(programs[0], &opts);
	set_id(jumps, xdpb_program_id(programs[0]));
	REQUIRE(xdpb_port_attach(port, programs[1]) == 0);

	const pthread_t thread = start_traffic();
	for (size_t turn = 0; turn < 12; turn++) {
		opts.engine = engines[turn % RTE_DIM(engines)];

		const int err = xdpb_program_compile(programs[turn % 2], &opts);
		CU_ASSERT(err == 0 ? runs_on(programs[turn % 2], opts.engine)
		                   : err == -ENOTSUP && strcmp(opts.engine, "llvm") == 0);
	}
	stop_traffic(thread);
	CU_ASSERT(count_of(count) == counter("received") && counter("received") > 0);
	xdpb_program_put(programs[0]);
	xdpb_program_put(programs[1]);
	xdpb_map_put(jumps);
	xdpb_map_put(count);
	stop();
}

/* Puts a new program in the slot: one that counts, or one that sends to a CPU whose program does.
 */
static void
replace_target(struct xdpb_map *jumps, struct xdpb_map *count, bool redirects)
{
	struct xdpb_program *program =
		make_counting(count, redirects ? XDPB_PROGRAM_CPUMAP : XDPB_PROGRAM_PORT);

	if (redirects) {
		struct xdpb_map *cpus = make_map("cpus", BPF_MAP_TYPE_CPUMAP, 8);

		set(cpus, (uint32_t[]){64, xdpb_program_id(program)}, 8);
		xdpb_program_put(program);
		program = make_redirecting(cpus);
		xdpb_map_put(cpus);
	}
	set_id(jumps, xdpb_program_id(program));
	if (!redirects)
		CU_ASSERT(xdpb_program_compile(program, NULL) == 0);
	xdpb_program_put(program);
}

static size_t
mappings(void)
{
	FILE *list = fopen("/proc/self/statm", "re");
	char line[128] = "";

	REQUIRE(list != NULL);
	CU_ASSERT(fgets(line, sizeof(line), list) != NULL);
	fclose(list);
	return strtoul(line, NULL, 10) * 4096;
}

static void
many_rounds_leave_memory_flat(void)
{
	start();

	struct xdpb_map *count = make_map("count", BPF_MAP_TYPE_ARRAY, 8);
	struct xdpb_map *jumps = NULL;
	size_t allocated = 0, mapped = 0;

	attach_and_put(make_counting(count, XDPB_PROGRAM_PORT));

	const pthread_t thread = start_traffic();
	for (int round = 0; round < ROUNDS; round++) {
		if (round % 4 == 0) {
			xdpb_map_put(jumps);
			jumps = make_map("jumps", BPF_MAP_TYPE_PROG_ARRAY, 4);
		}
		replace_target(jumps, count, round % 3 == 0);
		if (round % 4 == 0)
			attach_and_put(make_root(jumps));
		if (round == ROUNDS / 10) {
			allocated = mallinfo2().uordblks;
			mapped = mappings();
		}
	}
	stop_traffic(thread);
	CU_ASSERT(info().waiting == 0 && info().programs <= 3 && info().maps <= 3);
	printf("\n%d rounds: the heap grew by %zd bytes, and all mappings by %zd\n", ROUNDS,
	       (ssize_t)(mallinfo2().uordblks - allocated), (ssize_t)(mappings() - mapped));
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	CU_ASSERT(mallinfo2().uordblks < allocated + (256 << 10) &&
	          mappings() < mapped + (16 << 20));
#endif
	CU_ASSERT(count_of(count) == counter("received") && counter("received") > 0);
	xdpb_map_put(jumps);
	xdpb_map_put(count);
	stop();
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_port_keeps_all_that_it_can_reach),
		UNIT_TEST(a_circle_is_freed),
		UNIT_TEST(queued_frames_keep_their_program),
		UNIT_TEST(a_cpumap_that_comes_late_is_served),
		UNIT_TEST(types_need_only_btf),
		UNIT_TEST(what_does_not_fit_is_refused),
		UNIT_TEST(a_program_outlasts_its_object),
		UNIT_TEST(a_program_runs_from_an_object_with_deferred_maps),
		UNIT_TEST(code_is_replaced_under_traffic),
		UNIT_TEST(many_rounds_leave_memory_flat),
	};

	if (argc != 2 || !eal_start())
		return 1;
	steer_path = argv[1];
	pool = xdpb_pool_create(
		"context", SOCKET_ID_ANY,
		&(struct xdpb_pool_opts){sizeof(struct xdpb_pool_opts), .ring_slots = 1024});
	return pool != NULL ? UNIT_RUN("context", tests) : 1;
}
