/* SPDX-License-Identifier: BSD-3-Clause */
#include "second.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_lcore.h>

#include "machine.h"

/* It is answered twice: with anything as the work begins, and then with its result. */
struct order {
	size_t variant;
	uint64_t packets;
};

static enum status
fail_to_start(int error)
{
	return FAIL(STATUS_MACHINE, "cannot start a second worker: %s", strerror(error));
}

void
second_serve(const struct second *second, second_fn work, void *arg)
{
	int fd = second->sockets[1];
	struct order order;
	uint64_t answer = 0;

	while (recv(fd, &order, sizeof(order), 0) == sizeof(order)) {
		send(fd, &answer, sizeof(answer), MSG_NOSIGNAL);
		answer = work(arg, order.variant, order.packets);
		send(fd, &answer, sizeof(answer), MSG_NOSIGNAL);
	}
}

static void *
be_thread(void *arg)
{
	const struct second *second = arg;

	/* An lcore id gives the thread its own cache in the pool. */
	if (rte_thread_register() == 0) {
		second_serve(second, second->work, second->arg);
		rte_thread_unregister();
	}
	close(second->sockets[1]);
	return NULL;
}

enum status
second_start_thread(struct second *second, uint32_t cpu, second_fn work, void *arg)
{
	*second = (struct second){.work = work, .arg = arg};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, second->sockets) != 0)
		return fail_to_start(errno);

	int error = start_thread_on(cpu, &second->thread, be_thread, second);

	second->has_thread = error == 0;
	return error == 0 ? STATUS_OK : fail_to_start(error);
}

enum status
second_fork(struct second *second)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, second->sockets) != 0)
		return fail_to_start(errno);
	second->process = fork();
	if (second->process < 0)
		return fail_to_start(errno);
	second->is_this_process = second->process == 0;
	close(second->sockets[second->is_this_process ? 0 : 1]);
	return STATUS_OK;
}

/* It polls, since a CPU that has gone idle would start late and slowly. */
enum status
second_finish(const struct second *second, uint64_t *nanoseconds)
{
	ssize_t size;

	do {
		size = recv(second->sockets[0], nanoseconds, sizeof(*nanoseconds), MSG_DONTWAIT);
	} while (size < 0 && errno == EAGAIN);
	return size > 0 ? STATUS_OK : FAIL(STATUS_MACHINE, "the second worker has stopped");
}

enum status
second_begin(const struct second *second, size_t variant, uint64_t packets)
{
	const struct order order = {variant, packets};
	uint64_t ignored;

	send(second->sockets[0], &order, sizeof(order), MSG_NOSIGNAL);
	return second_finish(second, &ignored);
}

void
second_stop(struct second *second)
{
	if (second->has_thread || second->process > 0) {
		shutdown(second->sockets[0], SHUT_WR);
		if (second->has_thread)
			pthread_join(second->thread, NULL);
		else
			waitpid(second->process, NULL, 0);
		close(second->sockets[0]);
	}
	*second = (struct second){0};
}
