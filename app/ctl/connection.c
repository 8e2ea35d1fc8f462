/* SPDX-License-Identifier: BSD-3-Clause */
#include "connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sockets.h"

#define RESULT_START "{\"result\":"
#define READ_SIZE ((size_t)256 * 1024)

static volatile sig_atomic_t signalled;

static void
note_signal(int number)
{
	signalled = number;
}

void
connection_catch_signals(struct connection *connection)
{
	const struct sigaction action = {.sa_handler = note_signal};
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, &connection->open_mask);
	sigdelset(&connection->open_mask, SIGINT);
	sigdelset(&connection->open_mask, SIGTERM);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	connection->interruptible = true;
}

/* ppoll() delivers no signal while there is something to read, so this asks first. */
static bool
take_signal(const struct connection *connection)
{
	sigset_t closed_mask;

	if (!connection->interruptible)
		return false;
	sigprocmask(SIG_SETMASK, &connection->open_mask, &closed_mask);
	sigprocmask(SIG_SETMASK, &closed_mask, NULL);

	bool taken = signalled != 0;
	signalled = 0;
	return taken;
}

/* Whether there is something to read. */
static bool
await(const struct connection *connection, const struct timespec *timeout)
{
	struct pollfd wanted = {.fd = connection->fd, .events = POLLIN};

	return ppoll(&wanted, 1, timeout,
	             connection->interruptible ? &connection->open_mask : NULL) > 0;
}

static enum arrival
receive(struct connection *connection)
{
	if (connection->buffer != NULL && connection->start != 0) {
		connection->end -= connection->start;
		memmove(connection->buffer, connection->buffer + connection->start,
		        connection->end);
		connection->start = 0;
	}
	if (connection->capacity - connection->end < READ_SIZE) {
		connection->capacity = (connection->capacity * 2) + READ_SIZE;
		connection->buffer = must(realloc(connection->buffer, connection->capacity));
	}
	do {
		if (take_signal(connection))
			return INTERRUPTED;
	} while (!await(connection, NULL));

	ssize_t count = recv(connection->fd, connection->buffer + connection->end, READ_SIZE, 0);
	if (count <= 0)
		return CLOSED;
	connection->end += (size_t)count;
	return ARRIVED;
}

static enum arrival
read_line(struct connection *connection, FILE *output, char **line)
{
	for (size_t seen = 0;;) {
		size_t length = connection->end - connection->start;
		char *start = length > seen ? connection->buffer + connection->start : NULL;
		char *newline = start != NULL ? memchr(start + seen, '\n', length - seen) : NULL;

		if (newline != NULL) {
			*newline = '\0';
			*line = start;
			connection->start += (size_t)(newline + 1 - start);
			return ARRIVED;
		}
		seen = length;
		if (output != NULL)
			fflush(output);

		enum arrival arrival = receive(connection);
		if (arrival != ARRIVED)
			return arrival;
	}
}

/* A server that stops reading has said why, or has closed: the next read tells. */
static void
send_all(int fd, const char *bytes, size_t size)
{
	while (size > 0) {
		ssize_t count = send(fd, bytes, size, MSG_NOSIGNAL);

		if (count < 0)
			return;
		bytes += count;
		size -= (size_t)count;
	}
}

enum status
connection_send(struct connection *connection, struct request *request)
{
	enum status status = request->status;

	fputs("}\n", request->out);
	if (fclose(request->out) != 0)
		out_of_memory();
	if (status == STATUS_OK && connection->fd < 0)
		status = sockets_connect(connection->socket, &connection->fd);
	if (status == STATUS_OK)
		send_all(connection->fd, request->line, request->length);
	for (unsigned int i = 0; i < request->attachment_count; i++) {
		if (status == STATUS_OK)
			send_all(connection->fd, request->attachments[i].bytes,
			         request->attachments[i].size);
		free(request->attachments[i].bytes);
	}
	free(request->attachments);
	free(request->line);
	return status;
}

static enum status
fail_to_understand(void)
{
	return FAIL(STATUS_MACHINE, "the socket does not speak xdpburst's control protocol");
}

static enum status
report_error(const char *line)
{
	json_t *reply = json_loads(line, 0, NULL);
	const char *kind = NULL;
	const char *message = NULL;
	enum status status = STATUS_MACHINE;

	if (json_unpack(reply, "{s:{s:s, s:s}}", "error", "kind", &kind, "message", &message) !=
	    0) {
		fail_to_understand();
	} else {
		message_error("%s", message);
		if (strcmp(kind, "refused") == 0)
			status = STATUS_NO;
		else if (strcmp(kind, "invalid") == 0)
			status = STATUS_USAGE;
	}
	json_decref(reply);
	return status;
}

enum status
connection_call_raw(struct connection *connection, struct request *request, const char **result)
{
	enum status status = connection_send(connection, request);
	char *line = NULL;

	if (status != STATUS_OK)
		return status;

	/* A signal here is kept for the next wait, unless it comes twice. */
	enum arrival arrival = read_line(connection, NULL, &line);
	if (arrival == INTERRUPTED) {
		arrival = read_line(connection, NULL, &line);
		signalled = SIGINT;
	}
	if (arrival != ARRIVED)
		return FAIL(STATUS_MACHINE, "the forwarder %s",
		            arrival == CLOSED ? "closed the connection" : "has not answered");
	if (strncmp(line, RESULT_START, strlen(RESULT_START)) != 0)
		return report_error(line);
	line[strlen(line) - 1] = '\0';
	*result = line + strlen(RESULT_START);
	return STATUS_OK;
}

enum status
connection_call(struct connection *connection, struct request *request, json_t **result)
{
	const char *text = NULL;
	enum status status = connection_call_raw(connection, request, &text);

	*result = NULL;
	if (status != STATUS_OK)
		return status;
	*result = json_loads(text, 0, NULL);
	return *result != NULL ? STATUS_OK : fail_to_understand();
}

enum arrival
connection_next(struct connection *connection, FILE *output, json_t **message)
{
	char *line = NULL;
	enum arrival arrival = read_line(connection, output, &line);

	*message = arrival == ARRIVED ? json_loads(line, 0, NULL) : NULL;
	return arrival;
}

enum arrival
connection_pause(struct connection *connection, uint32_t milliseconds)
{
	const struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000L};

	if (take_signal(connection))
		return INTERRUPTED;
	if (await(connection, &timeout))
		return CLOSED;
	return take_signal(connection) ? INTERRUPTED : ARRIVED;
}

void
connection_close(struct connection *connection)
{
	if (connection->fd >= 0)
		close(connection->fd);
	free(connection->buffer);
}
