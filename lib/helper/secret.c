/* SPDX-License-Identifier: BSD-3-Clause */
#include "helper/secret.h"

#include <pthread.h>
#include <string.h>
#include <sys/random.h>

#include "common/error.h"

struct xdpb_secret xdpb_process_secret;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_value;

int
xdpb_secret_make(void)
{
	const ssize_t size = sizeof(xdpb_process_secret);
	int err = 0;

	pthread_mutex_lock(&lock);
	while (!has_value && err == 0) {
		has_value = getrandom(&xdpb_process_secret, size, 0) == size;
		if (!has_value && errno != EINTR)
			err = xdpb_fail(errno, "cannot get a secret for SYN cookies: %s",
			                strerror(errno));
	}
	pthread_mutex_unlock(&lock);
	return err;
}

void
xdpb_secret_set(const struct xdpb_secret *secret)
{
	pthread_mutex_lock(&lock);
	__atomic_store_n(&xdpb_process_secret.words[0], secret->words[0], __ATOMIC_RELAXED);
	__atomic_store_n(&xdpb_process_secret.words[1], secret->words[1], __ATOMIC_RELAXED);
	has_value = true;
	pthread_mutex_unlock(&lock);
}

bool
xdpb_secret_get(struct xdpb_secret *secret)
{
	pthread_mutex_lock(&lock);
	bool exists = has_value;
	*secret = xdpb_process_secret;
	pthread_mutex_unlock(&lock);
	return exists;
}
