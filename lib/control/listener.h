/* SPDX-License-Identifier: BSD-3-Clause */
/* A listening Unix socket and its name in the file system. */
#ifndef XDPB_CONTROL_LISTENER_H
#define XDPB_CONTROL_LISTENER_H

#include <sys/stat.h>
#include <sys/un.h>

struct xdpb_listener {
	int fd;    /* non-blocking; -1 for none */
	int spare; /* a descriptor to give up when the process has run out of them */
	struct sockaddr_un address;
	struct stat file; /* zeroed until the name is ours */
};

#define XDPB_NO_LISTENER ((struct xdpb_listener){.fd = -1, .spare = -1})

/* Close it whatever the result. Errors: as xdpb_control_create(). */
int xdpb_listener_open(struct xdpb_listener *listener, const char *path, mode_t mode);

/* A non-blocking connection, or -1 if none is waiting. */
int xdpb_listener_accept(struct xdpb_listener *listener);

void xdpb_listener_close(struct xdpb_listener *listener);

#endif
