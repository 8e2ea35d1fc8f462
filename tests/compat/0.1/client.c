/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An application written against 0.1, which calls every function of that release. Never edit it.
 * Usage: client EAL-OPTIONS -- SAMPLE_DIRECTORY, with a null port, in a directory to write to.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include <xdpburst.h>

#define REQUIRE(condition) require(condition, #condition)

enum {
	SOURCE_OFFSET = 26,
	FRAME_SIZE = 60,
};

static const uint8_t bounced[] = {192, 0, 2, 1};
static const uint8_t passed[] = {192, 0, 2, 2};
static const uint8_t blocked[] = {198, 51, 100, 7};
static const uint8_t redirected[] = {203, 0, 113, 7};

static struct rte_mempool *pool;

static struct {
	uint32_t sunk[XDPB_REDIRECT + 1];
	uint32_t watched;
	uint32_t drop_cause;
	uint32_t events[XDPB_EVENT_PERF + 1];
} seen;

static void
require(bool condition, const char *text)
{
	if (!condition)
		rte_exit(EXIT_FAILURE, "not so: %s (%s)\n", text, xdpb_last_error());
}

static const char *
path_of(const char *directory, const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return path;
}

static int
count_entry(const void *key __rte_unused, const void *value __rte_unused, void *count)
{
	++*(uint32_t *)count;
	return 0;
}

static void
use_names(struct xdpb_object *object)
{
	struct xdpb_program *program = xdpb_object_find_program(object, "sample");
	struct xdpb_program *first = xdpb_object_next_program(object, NULL);
	char safe[8];

	REQUIRE(xdpb_version()[0] != '\0');
	REQUIRE(strcmp(xdpb_text_escape(safe, sizeof(safe), "a\n", 2), "a\\x0a") == 0);
	REQUIRE(xdpb_object_open_memory("text", "no ELF", 6, NULL) == NULL && errno == EINVAL);
	REQUIRE(strstr(xdpb_object_name(object), "sample.o") != NULL);
	REQUIRE(xdpb_object_find_program(object, NULL) == NULL && errno == EINVAL);
	REQUIRE(strcmp(xdpb_program_name(program), "sample") == 0 && xdpb_program_id(program) != 0);
	REQUIRE(xdpb_program_object(first) == object && xdpb_object_next_map(object, NULL) != NULL);
	REQUIRE(xdpb_object_find_map(object, "none") == NULL && errno == ENOENT);
}

static void
use_maps(struct xdpb_object *object)
{
	struct xdpb_map *map = xdpb_object_find_map(object, "last_seen");
	struct xdpb_map *outer = xdpb_object_find_map(object, "tenants");
	struct xdpb_map_info info = {.size = sizeof(info)};
	uint32_t key = 1;
	uint32_t count = 0;
	uint64_t value = 5;

	REQUIRE(xdpb_map_get_info(map, &info) == 0 && strcmp(info.type_name, "lru_hash") == 0);
	REQUIRE(xdpb_map_update(map, &key, sizeof(key), &value, sizeof(value), 0) == 0);
	REQUIRE(xdpb_map_for_each(map, count_entry, &count) == 0 && count == 1);
	key = 0;
	REQUIRE(xdpb_map_next_key(map, NULL, &key, sizeof(key)) == 0 && key == 1);
	value = 0;
	REQUIRE(xdpb_map_lookup(map, &key, sizeof(key), &value, sizeof(value), 0) == 0 &&
	        value == 5);
	REQUIRE(xdpb_map_lookup_and_delete(map, &key, sizeof(key), &value, sizeof(value), 0) == 0);
	REQUIRE(xdpb_map_delete(map, &key, sizeof(key)) == -ENOENT);
	REQUIRE(xdpb_object_create_inner_map(object, outer, "made", 0) != NULL);
}

static void
use_map_files(struct xdpb_object *object, const char *directory)
{
	static const char *const only[] = {"jumps", NULL};
	const struct xdpb_dump_opts opts = {.size = sizeof(opts), .only = only};
	struct xdpb_mapfile *file = xdpb_mapfile_open(path_of(directory, "maps.json"));
	char text[1024] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	REQUIRE(file != NULL && xdpb_mapfile_cpus(file, object) == 2);
	REQUIRE(xdpb_mapfile_apply_except(file, object, file) == 0);
	REQUIRE(xdpb_mapfile_apply(file, object) == 0);
	xdpb_mapfile_close(file);
	REQUIRE(xdpb_object_set_global(object, "mark", "9") == 0);
	REQUIRE(xdpb_object_dump_maps(object, out, &opts) == 0 && fclose(out) == 0);
	REQUIRE(strstr(text, "\"bounce\"") != NULL);
}

static uint32_t
sink(const struct xdpb_batch *batch, void *arg __rte_unused)
{
	seen.sunk[batch->action] += batch->count;
	rte_pktmbuf_free_bulk(batch->mbufs, batch->count);
	return batch->count;
}

static void
note_drop(const struct rte_mbuf *mbuf __rte_unused, uint32_t counter, void *arg __rte_unused)
{
	seen.drop_cause = counter;
}

static void
note_trace(const struct xdpb_trace *trace, void *arg __rte_unused)
{
	seen.watched += trace->action == XDPB_TX && *rte_pktmbuf_mtod(trace->mbuf, uint8_t *) == 9;
}

static void
note_event(const struct xdpb_event *event, void *arg __rte_unused)
{
	seen.events[event->kind]++;
}

static struct rte_mbuf *
frame_from(const uint8_t *source)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	char *bytes = memset(rte_pktmbuf_append(mbuf, FRAME_SIZE), 0, FRAME_SIZE);

	memcpy(bytes + SOURCE_OFFSET, source, sizeof(bounced));
	return mbuf;
}

static void
start_null_port(void)
{
	const struct xdpb_pool_opts opts = {.size = sizeof(opts), .ring_slots = 256};
	const struct rte_eth_conf conf = {0};

	pool = xdpb_pool_create("client", SOCKET_ID_ANY, &opts);
	REQUIRE(pool != NULL && xdpb_pool_bytes(&opts) >= (uint64_t)pool->size * pool->elt_size);
	REQUIRE(rte_eth_dev_configure(0, 1, 1, &conf) == 0);
	REQUIRE(rte_eth_rx_queue_setup(0, 0, 64, SOCKET_ID_ANY, NULL, pool) == 0);
	REQUIRE(rte_eth_tx_queue_setup(0, 0, 64, SOCKET_ID_ANY, NULL) == 0);
	REQUIRE(rte_eth_dev_start(0) == 0);
}

static uint64_t
read_counter(const struct xdpb_datapath *datapath, const char *name)
{
	uint64_t *values = calloc(xdpb_counter_count(), sizeof(*values));
	int index = xdpb_counter_find(name);

	REQUIRE(values != NULL && index >= 0 && strcmp(xdpb_counter_at(index)->name, name) == 0);
	xdpb_datapath_read_counters(datapath, NULL, NULL, values, xdpb_counter_count());

	uint64_t value = values[index];
	free(values);
	return value;
}

static void
use_queue(struct xdpb_datapath *datapath, struct xdpb_queue *queue, struct xdpb_port *egress)
{
	struct rte_mbuf *mbufs[] = {frame_from(bounced), frame_from(passed), frame_from(blocked),
	                            frame_from(redirected)};
	const struct xdpb_watch_opts opts = {.size = sizeof(opts), .actions = 1 << XDPB_TX};
	uint8_t actions[RTE_DIM(mbufs)];

	xdpb_queue_run(queue, mbufs, actions, RTE_DIM(mbufs));
	REQUIRE(actions[0] == XDPB_TX && actions[1] == XDPB_PASS && actions[2] == XDPB_DROP);

	struct xdpb_watch *watch = xdpb_watch_start(datapath, note_trace, NULL, &opts);
	xdpb_queue_process(queue, mbufs, RTE_DIM(mbufs));
	xdpb_watch_stop(watch);
	REQUIRE(seen.watched == 1 && seen.sunk[XDPB_PASS] == 1 && seen.sunk[XDPB_REDIRECT] == 1);
	REQUIRE(strcmp(xdpb_counter_at(seen.drop_cause)->name, "program_dropped") == 0);
	REQUIRE(read_counter(datapath, "transmitted") == 1);

	xdpb_port_set_up(egress, false);
	mbufs[0] = frame_from(redirected);
	mbufs[1] = frame_from(passed);
	REQUIRE(xdpb_queue_rx_callback(0, 0, mbufs, 2, 2, queue) == 1);
	rte_pktmbuf_free(mbufs[0]);
	REQUIRE(read_counter(datapath, "port_down") == 1);
}

static void
use_control(struct xdpb_datapath *datapath, struct xdpb_port *port, struct xdpb_program *program)
{
	static const char request[] = "{\"command\": \"port.list\", \"port\": 7}\n";
	const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "control"};
	const struct xdpb_control_opts opts = {
		.size = sizeof(opts), .path = address.sun_path, .state_path = "state"};
	struct xdpb_control *control = xdpb_control_create(datapath, &opts);
	int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	char answer[4096] = "";

	REQUIRE(control != NULL && xdpb_control_fd(control) >= 0 && client >= 0);
	REQUIRE(xdpb_control_name_port(control, port, "edge", 7) == 0);
	REQUIRE(xdpb_control_program(control, port) == program);
	REQUIRE(connect(client, (const struct sockaddr *)&address, sizeof(address)) == 0);
	REQUIRE(write(client, request, strlen(request)) > 0);
	while (read(client, answer, sizeof(answer) - 1) < 0)
		REQUIRE(xdpb_control_serve(control, 10) >= 0);
	REQUIRE(strstr(answer, "\"edge\"") != NULL);
	REQUIRE(xdpb_control_save(control) == 0 && access("state", R_OK) == 0);
	close(client);
	xdpb_control_destroy(control);
}

static void
use_datapath(struct xdpb_object *object, struct xdpb_program *program)
{
	const struct xdpb_datapath_opts opts = {.size = sizeof(opts), .on_drop = note_drop};
	const struct xdpb_port_opts port_opts = {.size = sizeof(port_opts), .pass = sink};
	struct xdpb_datapath *datapath = xdpb_datapath_create(&opts);
	struct xdpb_port *port = xdpb_datapath_add_ethdev(datapath, 1, 0, &port_opts);
	struct xdpb_port *egress = xdpb_datapath_add_sink(datapath, 2, sink, NULL, NULL);
	struct xdpb_worker *worker = xdpb_datapath_add_worker(datapath, 0, NULL);
	struct xdpb_xsk *xsk = xdpb_port_add_xsk(port, 0, NULL);
	struct rte_mbuf *mbuf;

	REQUIRE(xdpb_xsk_id(xsk) == 1 && xdpb_xsk_receive(xsk, &mbuf, 1) == 0);
	REQUIRE(xdpb_port_attach(port, program) == 0);
	use_queue(datapath, xdpb_worker_add_queue(worker, port, 0, NULL), egress);
	REQUIRE(xdpb_worker_drain(worker) == 0);
	REQUIRE(xdpb_object_poll_events(object, note_event, NULL) == 22);
	REQUIRE(seen.events[XDPB_EVENT_PRINTK] == 2 && seen.events[XDPB_EVENT_RINGBUF] == 10);
	use_control(datapath, port, program);
	REQUIRE(xdpb_datapath_release_object(datapath, object) == -EBUSY);
	REQUIRE(xdpb_port_attach(port, NULL) == 0);
	REQUIRE(xdpb_datapath_release_object(datapath, object) == 0);
	xdpb_datapath_destroy(datapath);
}

int
main(int argc, char **argv)
{
	const struct xdpb_object_opts opts = {
		.size = sizeof(opts), .cpus = 2, .auto_llvm = XDPB_AUTO_LLVM_NEVER};
	const char *directory = argv[argc - 1];

	REQUIRE(rte_eal_init(argc, argv) >= 0);
	start_null_port();

	struct xdpb_object *object = xdpb_object_open(path_of(directory, "sample.o"), &opts);
	REQUIRE(object != NULL);
	use_names(object);
	use_maps(object);
	use_map_files(object, directory);

	struct xdpb_program *program = xdpb_object_find_program(object, "sample");
	REQUIRE(xdpb_program_load(program) == 0);
	REQUIRE(xdpb_object_set_global(object, "mark", "1") == -EPERM);

	char *description = xdpb_program_describe(program);
	REQUIRE(strstr(description, "\"bounce\"") != NULL);
	free(description);

	use_datapath(object, program);
	xdpb_object_close(object);
	REQUIRE(rte_mempool_in_use_count(pool) == 0);
	return rte_eth_dev_stop(0) == 0 && rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
