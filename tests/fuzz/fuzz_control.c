/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the input as one client. Every line that comes back must be JSON. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/client.h"
#include "fuzz.h"

enum {
	/* So that lines and files arrive in parts. */
	PIECE_SIZE = 1000,
};

static uint32_t
take_nothing(const struct xdpb_batch *batch, void *arg)
{
	(void)batch;
	(void)arg;
	return 0;
}

static void
serve_until_idle(struct xdpb_control *control, int fd, FILE *answers)
{
	struct pollfd work = {.fd = xdpb_control_fd(control), .events = POLLIN};
	char piece[4096];
	ssize_t count;

	do {
		CHECK(xdpb_control_serve(control, 0) >= 0);
		while ((count = recv(fd, piece, sizeof(piece), 0)) > 0)
			fwrite(piece, 1, count, answers);
	} while (poll(&work, 1, 0) != 0);
}

static void
converse(struct xdpb_control *control, const uint8_t *data, size_t size, FILE *answers)
{
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	xdpb_control_add_client(control, ends[0]);
	for (size_t sent = 0; sent < size; sent += PIECE_SIZE) {
		if (send(ends[1], data + sent, MIN(size - sent, PIECE_SIZE), MSG_NOSIGNAL) < 0)
			break;
		serve_until_idle(control, ends[1], answers);
	}
	shutdown(ends[1], SHUT_WR);
	serve_until_idle(control, ends[1], answers);
	close(ends[1]);
}

/* Returns whether none is an error. */
static bool
check_answers(const char *text, size_t length)
{
	static const char error[] = "\"error\":{";

	for (const char *line = text, *end; line < text + length; line = end + 1) {
		end = memchr(line, '\n', text + length - line);
		CHECK(end != NULL);
		check_json(line, end - line);
	}
	return length > 0 && memmem(text, length, error, strlen(error)) == NULL;
}

/* Opening the object is most of a run, so inputs that cannot change it share one. */
static bool
may_change_object(const uint8_t *data, size_t size)
{
	static const char *const signs[] = {".update\"", ".delete\"", ".load\"", ".set\"", "\\u"};

	for (size_t i = 0; i < sizeof(signs) / sizeof(signs[0]); i++)
		if (memmem(data, size, signs[i], strlen(signs[i])) != NULL)
			return true;
	return false;
}

bool
fuzz_one(const uint8_t *data, size_t size)
{
	static struct xdpb_object *shared;

	if (shared == NULL)
		shared = open_every_map();

	struct xdpb_object *object = may_change_object(data, size) ? open_every_map() : shared;
	/* The program that uses maps is slow to compile, so few inputs get it. */
	struct xdpb_program *program = xdpb_object_find_program(
		object, object == shared || size % 16 == 0 ? "filter" : "reflect");
	struct xdpb_datapath *datapath = xdpb_datapath_create(NULL);

	CHECK(program != NULL && datapath != NULL);
	for (uint32_t ifindex = 1; ifindex <= 2; ifindex++) {
		struct xdpb_port *port =
			xdpb_datapath_add_sink(datapath, ifindex, take_nothing, NULL, NULL);

		CHECK(port != NULL && xdpb_port_attach(port, program) == 0);
	}

	struct xdpb_control *control = xdpb_control_create(datapath, NULL);
	char *text;
	size_t length;
	FILE *answers = open_memstream(&text, &length);

	CHECK(control != NULL && answers != NULL);
	converse(control, data, size, answers);
	CHECK(fclose(answers) == 0);

	bool accepted = check_answers(text, length);
	free(text);
	xdpb_control_destroy(control);
	xdpb_datapath_destroy(datapath);
	if (object != shared)
		xdpb_object_close(object);
	return accepted;
}
