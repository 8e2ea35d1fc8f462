/* SPDX-License-Identifier: BSD-3-Clause */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include <rte_common.h>

#include "message.h"
#include "progress.h"

#define MAX_PAGES 256
#define DRAIN_PATIENCE_MS 2000

/* No more than a pipe takes at once, to tell a slow reader from one that has stopped. */
struct page {
	STAILQ_ENTRY(page) link;
	size_t length;
	char bytes[PIPE_BUF];
};

struct spool {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	pthread_t thread;
	STAILQ_HEAD(, page) waiting;
	struct page *open;       /* The last that waits, if any. */
	unsigned int page_count; /* With the one that is being written. */
	uint64_t pages_written;
	bool ready; /* For threads that are older than the spool. */
	int fd;
	int error;
	bool stuck;     /* A wait has passed with nothing read, and nothing has been since. */
	bool abandoned; /* The same for spool_drain(), which waits longer. */
	bool closing;
};

static int
write_page(int fd, const struct page *page)
{
	for (size_t done = 0; done < page->length;) {
		ssize_t written = write(fd, page->bytes + done, page->length - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

static void *
write_pages(void *arg)
{
	struct spool *spool = arg;

	pthread_mutex_lock(&spool->lock);
	while (!spool->closing) {
		struct page *page = STAILQ_FIRST(&spool->waiting);

		if (page == NULL) {
			pthread_cond_wait(&spool->changed, &spool->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&spool->waiting, link);
		if (page == spool->open)
			spool->open = NULL;
		pthread_mutex_unlock(&spool->lock);

		int error = write_page(spool->fd, page);
		free(page);

		pthread_mutex_lock(&spool->lock);
		spool->error = error ?: spool->error;
		__atomic_fetch_sub(&spool->page_count, 1, __ATOMIC_RELAXED);
		spool->pages_written++;
		spool->stuck = spool->abandoned = false;
		pthread_cond_broadcast(&spool->changed);
	}
	pthread_mutex_unlock(&spool->lock);
	return NULL;
}

struct spool *
spool_create(int fd)
{
	struct spool *spool = must(malloc(sizeof(*spool)));

	*spool = (struct spool){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.waiting = STAILQ_HEAD_INITIALIZER(spool->waiting),
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
	};

	int error =
		spool->fd < 0 ? errno : pthread_create(&spool->thread, NULL, write_pages, spool);
	if (error == 0)
		return spool;
	if (spool->fd >= 0)
		close(spool->fd);
	free(spool);
	errno = error;
	return NULL;
}

static struct page *
page_with_room(struct spool *spool)
{
	if (spool->open == NULL || spool->open->length == PIPE_BUF) {
		spool->open = must(malloc(sizeof(*spool->open)));
		spool->open->length = 0;
		STAILQ_INSERT_TAIL(&spool->waiting, spool->open, link);
		__atomic_fetch_add(&spool->page_count, 1, __ATOMIC_RELAXED);
		pthread_cond_broadcast(&spool->changed);
	}
	return spool->open;
}

static ssize_t
append(void *cookie, const char *bytes, size_t length)
{
	struct spool *spool = cookie;

	/* Pairs with the store in spool_stream(). */
	(void)__atomic_load_n(&spool->ready, __ATOMIC_SEQ_CST);
	pthread_mutex_lock(&spool->lock);
	for (size_t done = 0; done < length;) {
		struct page *page = page_with_room(spool);
		size_t part = RTE_MIN(length - done, PIPE_BUF - page->length);

		memcpy(page->bytes + page->length, bytes + done, part);
		page->length += part;
		done += part;
	}
	pthread_mutex_unlock(&spool->lock);
	return (ssize_t)length;
}

FILE *
spool_stream(struct spool *spool)
{
	FILE *stream = must(fopencookie(spool, "w", (cookie_io_functions_t){.write = append}));

	__atomic_store_n(&spool->ready, true, __ATOMIC_SEQ_CST);
	return stream;
}

/* Under the lock. Returns whether a page was written in time. */
static bool
await_progress(struct spool *spool, const struct timespec *deadline)
{
	const uint64_t before = spool->pages_written;

	while (spool->pages_written == before &&
	       pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, deadline) ==
	               0)
		continue;
	return spool->pages_written != before;
}

bool
spool_has_room(struct spool *spool, const struct timespec *deadline)
{
	/* Workers ask on every poll, with no deadline, and take no lock. */
	if (deadline != NULL) {
		pthread_mutex_lock(&spool->lock);
		while (spool->page_count >= MAX_PAGES && !spool->stuck)
			spool->stuck = !await_progress(spool, deadline);
		pthread_mutex_unlock(&spool->lock);
	}
	return __atomic_load_n(&spool->page_count, __ATOMIC_RELAXED) < MAX_PAGES;
}

int
spool_error(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	int error = spool->error;
	pthread_mutex_unlock(&spool->lock);
	return error;
}

bool
spool_drain(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	while (spool->page_count != 0 && !spool->abandoned) {
		const struct timespec deadline = clock_timespec_in(DRAIN_PATIENCE_MS);

		spool->abandoned = !await_progress(spool, &deadline);
	}

	bool drained = spool->page_count == 0;
	pthread_mutex_unlock(&spool->lock);
	return drained;
}

void
spool_destroy(struct spool *spool)
{
	if (!spool_drain(spool)) {
		pthread_detach(spool->thread);
		return;
	}
	pthread_mutex_lock(&spool->lock);
	spool->closing = true;
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	pthread_join(spool->thread, NULL);
	close(spool->fd);
	free(spool);
}
