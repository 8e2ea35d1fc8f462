/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket in an application of its own. The end-to-end tests cover the protocol. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <xdpburst.h>

#include "harness.h"

static char directory[] = "/tmp/xdpburst-test-XXXXXX";
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct xdpb_datapath *datapath;
static struct xdpb_port *port;

static uint32_t
take_nothing(const struct xdpb_batch *batch, void *arg)
{
	(void)batch;
	(void)arg;
	return 0;
}

static struct xdpb_control *
create(struct xdpb_control_opts opts)
{
	opts.size = sizeof(opts);
	return xdpb_control_create(datapath, &opts);
}

static int
connect_client(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	REQUIRE(fd >= 0);
	REQUIRE(connect(fd, (const void *)&address, sizeof(address)) == 0);
	return fd;
}

static bool
is_answered_with(struct xdpb_control *control, int fd, const char *words)
{
	char answer[4096] = "";

	while (recv(fd, answer, sizeof(answer) - 1, MSG_DONTWAIT) < 0)
		REQUIRE(errno == EAGAIN && xdpb_control_serve(control, -1) == 0);
	if (strstr(answer, words) == NULL)
		printf("\nthe answer was: %s\n", answer);
	return strstr(answer, words) != NULL;
}

static void
send_load(int fd)
{
	static char bytes[32 * 1024];
	FILE *file = fopen(COUNTER_OBJECT, "rb");

	REQUIRE(file != NULL);

	size_t size = fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
	dprintf(fd, "{\"command\": \"prog.load\", \"object_file\": {\"size\": %zu}}\n", size);
	CU_ASSERT(write(fd, bytes, size) == (ssize_t)size);
}

static void
the_socket_has_the_chosen_mode_and_wakes_only_for_work(void)
{
	struct xdpb_control *control =
		create((struct xdpb_control_opts){.path = address.sun_path, .mode = 0660});
	struct stat status;

	REQUIRE(control != NULL);
	CU_ASSERT(stat(address.sun_path, &status) == 0 && (status.st_mode & ACCESSPERMS) == 0660);

	struct pollfd work = {.fd = xdpb_control_fd(control), .events = POLLIN};
	CU_ASSERT(poll(&work, 1, 0) == 0);

	int fd = connect_client();
	dprintf(fd, "{\"command\": \"port.list\"}\n");
	CU_ASSERT(poll(&work, 1, 0) == 1);
	CU_ASSERT(is_answered_with(control, fd, "\"name\":\"if7\""));
	CU_ASSERT(poll(&work, 1, 0) == 0);
	xdpb_control_destroy(control);
	CU_ASSERT(access(address.sun_path, F_OK) != 0);
	close(fd);
}

static void
bad_options_are_refused(void)
{
	char long_path[200] = "";

	memset(long_path, 'x', sizeof(long_path) - 1);
	CU_ASSERT(create((struct xdpb_control_opts){.path = long_path}) == NULL);
	CU_ASSERT(errno == ENAMETOOLONG);
	CU_ASSERT(create((struct xdpb_control_opts){.path = directory}) == NULL && errno == EEXIST);
	CU_ASSERT(create((struct xdpb_control_opts){.state_path = directory}) == NULL);
	CU_ASSERT(strstr(xdpb_last_error(), "not a regular file") != NULL);

	struct xdpb_control *control = xdpb_control_create(datapath, NULL);
	REQUIRE(control != NULL);
	CU_ASSERT(xdpb_control_save(control) == -EINVAL);
	xdpb_control_destroy(control);
}

static void
the_callers_object_outlives_its_replacements(void)
{
	const struct xdpb_object_opts opts = {.size = sizeof(opts), .engine = "rte", .cpus = 1};
	struct xdpb_object *object = xdpb_object_open(COUNTER_OBJECT, &opts);
	struct xdpb_control *control = create((struct xdpb_control_opts){.path = address.sun_path});
	const uint32_t key = 0;
	uint64_t value[2] = {41, 42};

	REQUIRE(object != NULL && control != NULL);

	struct xdpb_program *program = xdpb_object_find_program(object, NULL);
	struct xdpb_map *totals = xdpb_object_find_map(object, "totals");
	int fd = connect_client();
	REQUIRE(xdpb_port_attach(port, program) == 0);
	for (int i = 0; i < 2; i++) {
		send_load(fd);
		CU_ASSERT(is_answered_with(control, fd, "\"carried\":[\"totals\"]"));
	}
	CU_ASSERT(xdpb_program_object(xdpb_control_program(control, port)) != object);

	CU_ASSERT(xdpb_map_update(totals, &key, sizeof(key), value, sizeof(value), 0) == 0);
	dprintf(fd, "{\"command\": \"map.lookup\", \"map\": \"totals\", \"key\": 0}\n");
	CU_ASSERT(is_answered_with(control, fd, "\"packets\":41"));

	/* It can take the port back, and keeps its map when the others are gone. */
	CU_ASSERT(xdpb_port_attach(port, program) == 0);
	xdpb_control_destroy(control);
	value[1] = 0;
	CU_ASSERT(xdpb_map_lookup(totals, &key, sizeof(key), value, sizeof(value), 0) == 0);
	CU_ASSERT(value[1] == 42);
	CU_ASSERT(xdpb_port_attach(port, NULL) == 0 &&
	          xdpb_datapath_release_object(datapath, object) == 0);
	xdpb_object_close(object);
	close(fd);
}

static void
count_warning(const char *text, void *count)
{
	(void)text;
	++*(int *)count;
}

/* One run of an application, which never saves. Returns the counter's value at its start. */
static uint64_t
run_with_state(const char *path, const char *request)
{
	int warnings = 0;
	const struct xdpb_statefile_opts opts = {sizeof(opts), count_warning, &warnings};
	struct xdpb_statefile *state = xdpb_statefile_open(path, &opts);
	struct xdpb_object *object = xdpb_object_open(
		COUNTER_OBJECT, &(struct xdpb_object_opts){.size = sizeof(struct xdpb_object_opts),
	                                                   .engine = "rte",
	                                                   .cpus = 1});
	const uint32_t key = 0;
	uint64_t totals[2];

	REQUIRE(state != NULL && object != NULL);
	CU_ASSERT(xdpb_statefile_open(path, NULL) == NULL && errno == EBUSY);
	CU_ASSERT(xdpb_statefile_restore(state, object, NULL) == -ENODEV);
	REQUIRE(xdpb_statefile_add_port(state, "if7", 7) == 0);
	CU_ASSERT(xdpb_statefile_cpus(state, NULL) == (access(path, F_OK) == 0));
	REQUIRE(xdpb_statefile_restore(state, object, NULL) == 0);
	CU_ASSERT(xdpb_statefile_restore(state, object, NULL) == -EEXIST);
	REQUIRE(xdpb_map_lookup(xdpb_object_find_map(object, "totals"), &key, sizeof(key), totals,
	                        sizeof(totals), 0) == 0);
	REQUIRE(xdpb_port_attach(port, xdpb_object_find_program(object, NULL)) == 0);

	struct xdpb_control *control =
		create((struct xdpb_control_opts){.path = address.sun_path, .state = state});
	REQUIRE(control != NULL);

	int fd = connect_client();
	dprintf(fd, "%s\n", request);
	CU_ASSERT(is_answered_with(control, fd, "result"));
	close(fd);
	xdpb_control_destroy(control);
	xdpb_statefile_close(state);
	CU_ASSERT(xdpb_port_attach(port, NULL) == 0 &&
	          xdpb_datapath_release_object(datapath, object) == 0);
	xdpb_object_close(object);
	CU_ASSERT(warnings == 0);
	return totals[0];
}

static void
an_application_restores_what_its_clients_changed(void)
{
	char path[sizeof(directory) + sizeof("/state")];

	snprintf(path, sizeof(path), "%s/state", directory);
	CU_ASSERT(run_with_state(path,
	                         "{\"command\": \"map.update\", \"map\": \"totals\", \"key\": 0, "
	                         "\"value\": {\"packets\": 5}}") == 0);
	CU_ASSERT(run_with_state(path, "{\"command\": \"state.save\"}") == 5);
	CU_ASSERT(unlink(path) == 0);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(the_socket_has_the_chosen_mode_and_wakes_only_for_work),
		UNIT_TEST(bad_options_are_refused),
		UNIT_TEST(the_callers_object_outlives_its_replacements),
		UNIT_TEST(an_application_restores_what_its_clients_changed),
	};

	datapath = xdpb_datapath_create(NULL);
	if (datapath == NULL || mkdtemp(directory) == NULL)
		return EXIT_FAILURE;
	port = xdpb_datapath_add_sink(datapath, 7, take_nothing, NULL, NULL);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/control", directory);

	int status = UNIT_RUN("control", tests);
	xdpb_datapath_destroy(datapath);
	rmdir(directory);
	return status;
}
