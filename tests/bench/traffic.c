/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of a benchmark's traffic, on the socket that is its standard input:
 *
 *	traffic receive|send|ask|answer SECONDS
 *
 * Prints the bytes a second that it received or sent.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define BATCH 32
#define BUFFER_SIZE 65536

static char buffers[BATCH][BUFFER_SIZE];

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static ssize_t
receive_batch(void)
{
	struct mmsghdr messages[BATCH];
	struct iovec pieces[BATCH];
	ssize_t bytes = 0;
	int count;

	for (int i = 0; i < BATCH; i++) {
		pieces[i] = (struct iovec){buffers[i], BUFFER_SIZE};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &pieces[i], .msg_iovlen = 1};
	}
	count = recvmmsg(STDIN_FILENO, messages, BATCH, MSG_WAITFORONE, NULL);
	for (int i = 0; i < count; i++)
		bytes += messages[i].msg_len;
	return bytes;
}

static ssize_t
send_block(void)
{
	return send(STDIN_FILENO, buffers[0], BUFFER_SIZE, MSG_NOSIGNAL);
}

static ssize_t
ask(void)
{
	if (send(STDIN_FILENO, buffers[0], 1, MSG_NOSIGNAL) != 1)
		return 0;
	return recv(STDIN_FILENO, buffers[0], 1, 0);
}

static ssize_t
answer(void)
{
	if (recv(STDIN_FILENO, buffers[0], 1, 0) != 1)
		return 0;
	return send(STDIN_FILENO, buffers[0], 1, MSG_NOSIGNAL);
}

static double
measure(ssize_t (*step)(void), double seconds)
{
	const struct timeval patience = {.tv_usec = 100000};
	double start = now();
	uint64_t bytes = 0;

	setsockopt(STDIN_FILENO, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(STDIN_FILENO, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	while (now() - start < seconds) {
		ssize_t moved = step();

		bytes += moved > 0 ? (uint64_t)moved : 0;
	}
	return (double)bytes / (now() - start);
}

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		ssize_t (*step)(void);
	} roles[] = {
		{"receive", receive_batch}, {"send", send_block}, {"ask", ask}, {"answer", answer}};

	for (size_t i = 0; argc == 3 && i < sizeof(roles) / sizeof(roles[0]); i++) {
		if (strcmp(argv[1], roles[i].name) == 0) {
			printf("%f\n", measure(roles[i].step, strtod(argv[2], NULL)));
			return 0;
		}
	}
	fputs("usage: traffic receive|send|ask|answer SECONDS\n", stderr);
	return 2;
}
