/* SPDX-License-Identifier: BSD-3-Clause */
/* The network in which the forwarder's programs look routes up. */
#ifndef XDPBURST_APP_FWD_ROUTING_H
#define XDPBURST_APP_FWD_ROUTING_H

#include <pthread.h>

#include <xdpburst.h>

#include "message.h"

struct forwarder;

/* The mirror has a thread, so that neither it nor a client that loads a program waits for the
 * other. */
struct routing {
	struct xdpb_network *saved; /* From a file. */
	struct xdpb_mirror *mirror;
	bool is_used; /* A program that the ports start with follows Linux's routes. */
	bool has_thread;
	pthread_t thread;
	int stop_fd;
	char *failure; /* Exchanged atomically, for the main thread to print. */
};

/* These are steps of the forwarder's start: one after its programs, and two after its ports. */
enum status routing_open(struct forwarder *forwarder);
enum status routing_connect(struct forwarder *forwarder);
enum status routing_follow(struct forwarder *forwarder);

/* Returns whether it printed anything. */
bool routing_report(struct routing *routing);

/* At any stage, once the control and the devices are gone. */
void routing_close(struct routing *routing);

#endif
